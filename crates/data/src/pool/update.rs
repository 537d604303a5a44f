//! The `update` step: sets new values in many rows, each matched by a key.
//!
//! Keys are matched here, not in the database, whose collation would treat `AB-1` and `ab-1` as equal.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexMap;
use melbis_store_db::{DbReader, FromCell, Table, format_placeholders, quote_identifier, quote_identifiers};
use melbis_wire::db::{StepResult, Update, UpdateReport, Values};
use melbis_wire::{Cell, Code, Refusal};

use super::Pool;
use super::insert::group_by_columns;
use melbis_import::ColumnValidator;
use melbis_import::{ColumnMapping, Row, RowSet};

/// The maximum number of keys that one query looks up.
const KEYS_PER_QUERY: usize = 2_000;
/// One key lookup costs about as much as scanning this many rows.
const ROWS_PER_LOOKUP: usize = 6;

/// The bytes of each key column, each followed by its length.
type Key = Vec<u8>;

/// The requested update of one key, and the result of matching it.
struct PendingUpdate {
    /// The key cells come first.
    row: Row,
    /// Whether every value is valid for its column.
    is_valid: bool,
    is_duplicate: bool,
    match_count: usize,
    /// The unique key of the matched table row, followed by its current values.
    matched_cells: Vec<Cell>,
}

impl Pool<'_, '_> {
    pub(super) fn run_update(&mut self, step: Update) -> Result<StepResult, Refusal> {
        let (table, unprefixed_name) = self.load_writable_table(&step.table)?;
        let mapping = ColumnMapping::new(&table, self.store.db.dialect(), step.columns.as_ref());
        let mut row_set = self.read_row_set(step.rows, &mapping)?;
        let key_width = move_key_columns_first(&mut row_set, &step.key)?;
        let (key_validators, value_validators) = row_set.validators.split_at(key_width);
        let row_key_validators = load_row_key_validators(&mapping, value_validators)?;
        let (constant_validators, constants): (Vec<_>, Vec<_>) =
            self.validate_values(&mapping, &step.set, "set")?.into_iter().unzip();
        let is_used = |validator: &&ColumnValidator| {
            row_set.validators.iter().chain(&row_key_validators).any(|used| used.column == validator.column)
        };
        if let Some(ColumnValidator { column, .. }) = constant_validators.iter().find(is_used) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("`set` has {}, which is a key or a column of the rows.", column.name),
            ));
        }
        let mut report = UpdateReport::default();
        let mut pending_updates = group_by_key(row_set.rows, &row_set.validators, key_width, &mut report);

        self.warn_if_stale_read(&unprefixed_name);
        let (condition, params) = self.build_condition(&mapping, &step.among)?;
        let names = [key_validators, &row_key_validators, value_validators]
            .into_iter()
            .flatten()
            .map(|validator| &validator.column.name);
        let sql = format!(
            "SELECT {} FROM {} WHERE {condition}",
            quote_identifiers(names),
            quote_identifier(&table.name)
        );
        KeyQuery { db: self.store.db, table: &table, key: key_validators, sql, params }
            .match_keys(&mut pending_updates)?;
        let mut changes = Vec::new();
        for pending in pending_updates.into_values() {
            match pending {
                PendingUpdate { is_duplicate: true, .. } => {
                    report.duplicate.push(format_key(&pending.row, key_width))
                }
                PendingUpdate { match_count: 0, .. } => {
                    report.unmatched.push(format_key(&pending.row, key_width))
                }
                PendingUpdate { match_count: 1, .. } => match build_changed_row(pending, value_validators)? {
                    Some(mut cells) => {
                        cells.extend(constants.iter().cloned().map(Some));
                        changes.push(cells);
                    }
                    None => report.unchanged += 1,
                },
                _ => report.ambiguous.push(format_key(&pending.row, key_width)),
            }
        }
        let (change_count, validators) =
            (changes.len() as u64, [&row_key_validators, value_validators, &constant_validators].concat());
        for (columns, rows) in group_by_columns(&validators, changes.into_iter()) {
            self.unload_tree_if_restructured(&unprefixed_name, &columns);
            report.changed +=
                self.require_transaction()?.update_rows(&unprefixed_name, &columns, rows)?.affected_rows;
        }
        report.unchanged += change_count.saturating_sub(report.changed);
        Ok(StepResult::Updated(report))
    }

    /// Resolves and validates `values`, the object in the step's `field`.
    fn validate_values(
        &self,
        mapping: &ColumnMapping,
        values: &Values,
        field: &str,
    ) -> Result<Vec<(ColumnValidator, Cell)>, Refusal> {
        let validate_value = |(name, value): (&String, &Cell)| {
            let validator = mapping.create_validator(name)?;
            let value = validator
                .validate_value(&self.references.resolve_cell(value, || Ok(validator.value_type.clone()))?);
            Ok((
                validator,
                value.map_err(|message| Refusal::new(Code::BadArgument, format!("in {field}, {message}")))?,
            ))
        };
        values.0.iter().map(validate_value).collect()
    }

    /// Builds the SQL condition for `filter`, and its parameters.
    fn build_condition(
        &self,
        mapping: &ColumnMapping,
        filter: &Values,
    ) -> Result<(String, Vec<Cell>), Refusal> {
        let (mut condition, mut params) = ("TRUE".to_owned(), Vec::new());
        for (ColumnValidator { column, .. }, value) in self.validate_values(mapping, filter, "where")? {
            condition += &format!(
                " AND {} {}",
                quote_identifier(&column.name),
                if value == Cell::Null { "IS NULL" } else { "= ?" }
            );
            params.extend(Some(value).filter(|value| *value != Cell::Null));
        }
        Ok((condition, params))
    }
}

/// The query for the rows that the keys may match. It selects the key columns first.
struct KeyQuery<'a> {
    db: &'a DbReader,
    table: &'a Table,
    key: &'a [ColumnValidator],
    sql: String,
    params: Vec<Cell>,
}

impl KeyQuery<'_> {
    fn match_keys(&self, pending_updates: &mut IndexMap<Key, PendingUpdate>) -> Result<(), Refusal> {
        if !self.is_lookup_cheaper(pending_updates.len())? {
            return self.match_batch(&self.sql, &self.params, 0..pending_updates.len(), pending_updates);
        }
        let first_key_column = &self.key[0];
        for start in (0..pending_updates.len()).step_by(KEYS_PER_QUERY) {
            let batch = start..pending_updates.len().min(start + KEYS_PER_QUERY);
            let keys = pending_updates[batch.clone()]
                .values()
                .filter_map(|pending| first_key_column.validate_value(pending.row.cells[0].as_ref()?).ok());
            let params: Vec<_> = self.params.iter().cloned().chain(keys).collect();
            let placeholder_list = format_placeholders(params.len() - self.params.len());
            self.match_batch(
                &format!(
                    "{} AND {} IN ({placeholder_list})",
                    self.sql,
                    quote_identifier(&first_key_column.column.name)
                ),
                &params,
                batch,
                pending_updates,
            )?;
        }
        Ok(())
    }

    /// Without an index every query is a full table scan, so a single scan is cheaper.
    fn is_lookup_cheaper(&self, key_count: usize) -> Result<bool, Refusal> {
        if key_count <= KEYS_PER_QUERY {
            return Ok(true);
        }
        let count_sql = format!("SELECT COUNT(*) FROM {}", quote_identifier(&self.table.name));
        Ok(self.table.is_indexed_by(&self.key[0].column)
            && self
                .db
                .query_first(&count_sql, &[])?
                .is_some_and(|row_count: usize| row_count / ROWS_PER_LOOKUP > key_count))
    }

    /// Several queries may return the same row, so it counts only for the updates in `batch`.
    fn match_batch(
        &self,
        sql: &str,
        params: &[Cell],
        batch: Range<usize>,
        pending_updates: &mut IndexMap<Key, PendingUpdate>,
    ) -> Result<(), Refusal> {
        let mut buffer = Key::new();
        let match_row = |_: &[String], row: &[Cell]| {
            let (key, rest) = row.split_at(self.key.len());
            let entry = encode_key(key.iter().map(Some), &mut buffer)
                .and_then(|key| pending_updates.get_full_mut(key));
            if let Some((.., pending)) = entry.filter(|(index, ..)| batch.contains(index)) {
                (pending.match_count, pending.matched_cells) = (pending.match_count + 1, rest.to_vec());
            }
            Ok(())
        };
        self.db.stream_rows(sql, params, match_row).map(drop)
    }
}

/// Moves the columns in `key` to the front of `row_set`, and returns their count.
fn move_key_columns_first(row_set: &mut RowSet, key: &[String]) -> Result<usize, Refusal> {
    for (target_index, name) in key.iter().enumerate() {
        let is_named = |index: &usize| row_set.validators[*index].column.name.eq_ignore_ascii_case(name);
        let index = (target_index..row_set.validators.len()).find(is_named).ok_or_else(|| {
            Refusal::new(
                Code::BadArgument,
                format!(
                    "key is [{name}], but the rows have no such column. Use the column's name in the table."
                ),
            )
        })?;
        row_set.validators.swap(target_index, index);
        row_set.rows.iter_mut().for_each(|row| row.cells.swap(target_index, index));
    }
    if key.is_empty() || key.len() == row_set.validators.len() {
        return Err(Refusal::new(
            Code::BadArgument,
            "the rows need a key column and at least one column to set.",
        ));
    }
    Ok(key.len())
}

/// Returns validators for the unique key by which the journal identifies a row. Fails if `values` sets it.
fn load_row_key_validators(
    mapping: &ColumnMapping,
    values: &[ColumnValidator],
) -> Result<Vec<ColumnValidator>, Refusal> {
    let name = &mapping.table.name;
    let key = mapping.table.find_row_key().ok_or_else(|| {
        Refusal::new(
            Code::Irreversible,
            format!("{name} has no unique key, so this could not be undone. Use a modify step."),
        )
    })?;
    if let Some(ColumnValidator { column, .. }) =
        values.iter().find(|validator| key.contains(&validator.column.name))
    {
        return Err(Refusal::new(
            Code::BadArgument,
            format!(
                "{} identifies the rows of {name}, and cannot be set. Make it the key, or omit it.",
                column.name
            ),
        ));
    }
    key.iter().map(|column| mapping.create_validator(column)).collect()
}

/// Groups `rows` by key. An invalid value is left unconverted: in a key it matches nothing, and
/// elsewhere it is rejected only if its row is to be written.
fn group_by_key(
    rows: Vec<Row>,
    validators: &[ColumnValidator],
    key_width: usize,
    report: &mut UpdateReport,
) -> IndexMap<Key, PendingUpdate> {
    let (mut pending_updates, mut buffer) =
        (IndexMap::<Key, PendingUpdate>::with_capacity(rows.len()), Key::new());
    for mut row in rows {
        let mut is_valid = true;
        for (cell, validator) in row.cells.iter_mut().zip(validators) {
            *cell = cell.take().map(|cell| {
                validator.validate_value(&cell).inspect_err(|_| is_valid = false).unwrap_or(cell)
            });
        }
        let has_values = row.cells[key_width..].iter().any(Option::is_some);
        match encode_key(row.cells[..key_width].iter().map(Option::as_ref), &mut buffer) {
            None if has_values => report.keyless.push(row.location.to_string()),
            None => {}
            Some(_) if !has_values => report.blank.push(format_key(&row, key_width)),
            Some(key) => match pending_updates.get_mut(key) {
                Some(existing) => existing.is_duplicate |= existing.row.cells != row.cells,
                None => drop(pending_updates.insert(
                    key.to_vec(),
                    PendingUpdate {
                        row,
                        is_valid,
                        is_duplicate: false,
                        match_count: 0,
                        matched_cells: Vec::new(),
                    },
                )),
            },
        }
    }
    pending_updates
}

/// Encodes a key into `buffer`. `None` for an empty or null cell, which would match every row without a code.
fn encode_key<'a, 'b>(
    cells: impl Iterator<Item = Option<&'a Cell>>,
    buffer: &'b mut Key,
) -> Option<&'b [u8]> {
    buffer.clear();
    for cell in cells {
        let bytes = get_cell_bytes(cell?).filter(|bytes| !bytes.is_empty())?;
        buffer.extend_from_slice(&bytes);
        buffer.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    }
    Some(buffer)
}

fn get_cell_bytes(cell: &Cell) -> Option<Cow<'_, [u8]>> {
    match cell {
        Cell::Text(text) => Some(text.as_bytes().into()),
        other => Vec::from_cell(other.clone()).map(Cow::Owned),
    }
}

/// Formats the first `key_width` cells of `row` for the report.
fn format_key(row: &Row, key_width: usize) -> String {
    let components: Vec<_> = row.cells[..key_width].iter().flatten().filter_map(get_cell_bytes).collect();
    format!("{:.100}", String::from_utf8_lossy(&components.join(&b" | "[..])))
}

/// Returns the row's unique key and its requested values, or `None` if no value changes.
fn build_changed_row(
    mut pending: PendingUpdate,
    validators: &[ColumnValidator],
) -> Result<Option<Vec<Option<Cell>>>, Refusal> {
    let current = pending.matched_cells.split_off(pending.matched_cells.len() - validators.len());
    let requested = pending.row.cells.split_off(pending.row.cells.len() - validators.len());
    let mut has_changes = false;
    for ((requested, current), validator) in requested.iter().zip(&current).zip(validators) {
        if let Some(requested) = requested.as_ref().filter(|requested| *requested != current) {
            if !pending.is_valid {
                validator
                    .validate_value(requested)
                    .map_err(|message| pending.row.location.build_error(message))?;
            }
            has_changes = true;
        }
    }
    Ok(has_changes.then(|| pending.matched_cells.into_iter().map(Some).chain(requested).collect()))
}
