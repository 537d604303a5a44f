//! Before and after images of written rows, and their cell-by-cell reversal.

use std::collections::HashMap;
use std::sync::Arc;

use melbis_store_db::{
    Cell, Column, ColumnKind, Db, FromCell, RowWrite, StagingSpec, StagingTable, Table, cells, is_same_value,
};
use melbis_store_site::text::count_common_prefix;
use melbis_wire::change::RowPreview;
use melbis_wire::{Code, Refusal, Secrets, is_password_column};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::codec::{self, Reader};

/// The characters of a value that a preview, diff or conflict displays, and how many precede a difference.
const MAX_DISPLAYED_CHARS: usize = 120;
const LEADING_CONTEXT_CHARS: usize = 20;
/// The number of columns that name a row without a key.
const MAX_IDENTIFYING_COLUMNS: usize = 3;

/// The cell order of a record's rows: the key, the other columns' old values, then their new values. Without
/// a key, rows are only inserted and deleted.
#[derive(Clone)]
pub struct Layout {
    pub write: RowWrite,
    pub key: Vec<String>,
    pub columns: Vec<String>,
}

/// An inserted row has no `before`, and a deleted one no `after`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a [Cell],
    pub before: &'a [Cell],
    pub after: &'a [Cell],
}

impl Layout {
    /// Returns the header of each image with this layout.
    pub fn encode_header(&self) -> Vec<u8> {
        let mut image = Vec::new();
        codec::encode_cells(&mut image, cells![self.key.len(), self.columns.len()]);
        codec::encode_cells(
            &mut image,
            &self.key.iter().chain(&self.columns).map(Cell::from).collect::<Vec<_>>(),
        );
        image
    }

    pub fn split_row<'a>(&self, cells: &'a [Cell]) -> Row<'a> {
        let (key, rest) = cells.split_at(self.key.len());
        let (before, after) =
            rest.split_at(if self.write == RowWrite::Insert { 0 } else { self.columns.len() });
        Row { key, before, after }
    }

    fn count_row_cells(&self) -> usize {
        self.key.len() + self.columns.len() * if self.write == RowWrite::Update { 2 } else { 1 }
    }

    /// Formats `row` for display, with long values truncated and secrets masked.
    pub fn preview_row(&self, row: Row, secrets: &Secrets) -> RowPreview {
        let format_side = |side_cells: &[Cell], other: &[Cell]| -> Map<String, Value> {
            let is_displayed = |index: usize, cell: &Cell| match other.get(index) {
                Some(other) => other != cell,
                None => *cell != Cell::Null && *cell != Cell::from(""),
            };
            let cells = self
                .columns
                .iter()
                .zip(side_cells)
                .enumerate()
                .filter(|(index, (_, cell))| is_displayed(*index, cell));
            cells
                .map(|(index, (name, cell))| {
                    (name.clone(), format_cell(name, cell, other.get(index), secrets))
                })
                .collect()
        };
        let key = self
            .key
            .iter()
            .zip(row.key)
            .map(|(name, cell)| (name.clone(), format_cell(name, cell, None, secrets)));
        RowPreview {
            key: key.collect(),
            before: format_side(row.before, row.after),
            after: format_side(row.after, row.before),
        }
    }

    /// Formats the key of `row` as `id=5` or `store_id=5 lang="ru"`.
    pub fn format_key(&self, row: Row, secrets: &Secrets) -> String {
        let format_pair = |(name, cell): (&String, &Cell)| match cell {
            Cell::Int(number) => format!("{name}={number}"),
            _ => format!("{name}={}", format_cell(name, cell, None, secrets)),
        };
        let first_values =
            self.columns.iter().zip(row.before.iter().chain(row.after)).take(MAX_IDENTIFYING_COLUMNS);
        let pairs = self.key.iter().zip(row.key).chain(first_values.filter(|_| self.key.is_empty()));
        pairs.map(format_pair).collect::<Vec<_>>().join(" ")
    }
}

/// Formats `cell` for display. Long text is truncated to a window around its first difference from `other`.
fn format_cell(column: &str, cell: &Cell, other: Option<&Cell>, secrets: &Secrets) -> Value {
    match cell {
        _ if is_password_column(column) => json!("(hidden)"),
        Cell::Bytes(bytes) if bytes.len() > MAX_DISPLAYED_CHARS => json!(format!("({} bytes)", bytes.len())),
        Cell::Bytes(bytes) => json!(Cell::Bytes(secrets.mask_data(bytes).into_owned())),
        Cell::Text(text) if text.chars().count() > MAX_DISPLAYED_CHARS => {
            let other = other.cloned().and_then(String::from_cell).unwrap_or_default();
            let [text, other] = [text.clone(), other].map(|text| secrets.mask_message(text));
            let start =
                count_common_prefix(text.chars(), other.chars()).saturating_sub(LEADING_CONTEXT_CHARS);
            let mut rest = text.chars().skip(start);
            let window: String = rest.by_ref().take(MAX_DISPLAYED_CHARS).collect();
            json!(format!("{}{window}{}", if start > 0 { "…" } else { "" }, rest.next().map_or("", |_| "…")))
        }
        _ => json!(cell),
    }
}

/// The rows of one journal record.
pub struct RowImage {
    pub layout: Layout,
    cells: Vec<Cell>,
}

/// A cell, or an entire row if `column` is `None`, that was modified after the change wrote it.
pub struct CellConflict<'a> {
    pub row: Row<'a>,
    pub column: Option<&'a str>,
    /// Whether the cell has been restored to its old value, which undo does not treat as a conflict.
    pub has_old_value: bool,
    pub describe: &'a dyn Fn(&Secrets) -> String,
}

/// The rows to stage, key first, to revert a record.
pub struct Reversal {
    pub layout: Layout,
    pub rows: Vec<Vec<Cell>>,
}

impl RowImage {
    pub fn from_bytes(write: RowWrite, row_count: usize, image: &[u8]) -> Result<Self> {
        let image = codec::decompress_image(image)?;
        let mut reader = Reader(&image);
        let (key_count, column_count) = (reader.read_value()?, reader.read_value()?);
        let layout =
            Layout { write, key: reader.read_values(key_count)?, columns: reader.read_values(column_count)? };
        Ok(Self { cells: reader.read_values(row_count * layout.count_row_cells())?, layout })
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.cells.chunks(self.layout.count_row_cells()).map(|cells| self.layout.split_row(cells))
    }

    /// Returns the image of the opposite write.
    pub fn into_inverse(mut self) -> Self {
        let (key_length, row_length) = (self.layout.key.len(), self.layout.count_row_cells());
        if self.layout.write == RowWrite::Update {
            self.cells
                .chunks_mut(row_length)
                .for_each(|row| row[key_length..].rotate_left(self.layout.columns.len()));
        }
        self.layout.write = invert_write(self.layout.write);
        self
    }

    /// Returns the image with its `TIMESTAMP`s in UTC, if stored format 1 recorded one in local time.
    fn convert_local_timestamps(&self, db: &Db, table: &Table) -> Result<Option<Self>> {
        let Layout { key, columns, .. } = &self.layout;
        let row_columns = key.iter().chain(columns).chain(columns).take(self.layout.count_row_cells());
        let row_columns = Vec::from_iter(row_columns.filter_map(|name| table.find_column(name)));
        let iter_cells = || row_columns.iter().cycle().zip(&self.cells);
        let has_timestamp = row_columns.iter().any(|column| column.get_base_type() == "timestamp");
        if !has_timestamp || !iter_cells().any(|(column, cell)| db.is_local_timestamp(column, cell)) {
            return Ok(None);
        }
        let cells = iter_cells().map(|(column, cell)| {
            if db.is_local_timestamp(column, cell) {
                db.convert_local_timestamp(cell)
            } else {
                Ok(cell.clone())
            }
        });
        Ok(Some(Self { layout: self.layout.clone(), cells: cells.collect::<Result<_>>()? }))
    }

    /// Loads the table `name` (prefixed). Fails unless it still has the recorded key and columns.
    pub fn load_matching_table(&self, db: &Db, name: &str) -> Result<Arc<Table>> {
        let Layout { key, columns, .. } = &self.layout;
        let matches_layout = |table: &Arc<Table>| {
            let is_key = |index: &Vec<String>| index.iter().filter(|name| !name.is_empty()).eq(key);
            (key.is_empty() || table.unique_indexes.iter().any(is_key))
                && columns.iter().all(|name| table.find_column(name).is_some())
        };
        let build_altered_error = || {
            Refusal::new(
                Code::Conflict,
                format!("the table {name} has been altered or dropped since the change"),
            )
        };
        db.describe_table(name)?.filter(matches_layout).ok_or_else(build_altered_error)
    }

    /// Compares the rows with `table`, which must be locked. Cells modified since the change are left
    /// unchanged and passed to `on_conflict`.
    pub fn compute_reversal(
        &self,
        db: &Db,
        table: &Table,
        mut on_conflict: impl FnMut(CellConflict),
    ) -> Result<Reversal> {
        let converted = self.convert_local_timestamps(db, table)?;
        let image = converted.as_ref().unwrap_or(self);
        let Layout { write, key, columns } = &image.layout;
        let columns_by_index = Vec::from_iter(columns.iter().filter_map(|name| table.find_column(name)));
        let comparison = Comparison {
            layout: &image.layout,
            columns: columns_by_index,
            table_name: db.to_unprefixed_name(&table.name),
        };
        let layout = Layout { write: invert_write(*write), ..image.layout.clone() };
        if key.is_empty() {
            return Ok(Reversal {
                rows: image.list_keyless_rows(db, table, &comparison, on_conflict)?,
                layout,
            });
        }
        let mut current = HashMap::new();
        let keys: Vec<_> = image.iter_rows().map(|row| row.key).collect();
        db.stream_rows_by_key(table, (key, columns), &keys, |row| {
            current.insert(encode_key(&row[..key.len()]), row[key.len()..].to_vec());
            Ok(())
        })?;
        let revert_row = |row: Row| {
            let values = comparison.compute_reverted_values(
                row,
                current.remove(&encode_key(row.key)),
                &mut on_conflict,
            )?;
            Some(row.key.iter().cloned().chain(values).collect())
        };
        Ok(Reversal { rows: image.iter_rows().filter_map(revert_row).collect(), layout })
    }

    /// A deleted row is always restored. An inserted row is deleted if the table has an identical one.
    fn list_keyless_rows(
        &self,
        db: &Db,
        table: &Table,
        comparison: &Comparison,
        mut on_conflict: impl FnMut(CellConflict),
    ) -> Result<Vec<Vec<Cell>>> {
        if self.layout.write == RowWrite::Delete {
            return Ok(self.iter_rows().map(|row| row.before.to_vec()).collect());
        }
        let mut available_counts: HashMap<_, u64> =
            self.iter_rows().map(|row| (encode_key(row.after), 0)).collect();
        db.stream_table(table, &self.layout.columns, |row| {
            available_counts.entry(encode_key(row)).and_modify(|count| *count += 1);
            Ok(())
        })?;
        let mut rows = Vec::new();
        for row in self.iter_rows() {
            match available_counts.get_mut(&encode_key(row.after)).filter(|count| **count > 0) {
                Some(count) => {
                    *count -= 1;
                    rows.push(row.after.to_vec());
                }
                None => {
                    comparison.report_row_conflict(row, "has been changed or deleted since", &mut on_conflict)
                }
            }
        }
        Ok(rows)
    }
}

fn invert_write(write: RowWrite) -> RowWrite {
    match write {
        RowWrite::Insert => RowWrite::Delete,
        RowWrite::Update => RowWrite::Update,
        RowWrite::Delete => RowWrite::Insert,
    }
}

/// Encodes `key` for exact comparison: the database's collation treats `Ёлка` and `елка` as equal.
pub fn encode_key(key: &[Cell]) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec::encode_cells(&mut bytes, key);
    bytes
}

struct Comparison<'a> {
    layout: &'a Layout,
    /// The table's description of each of the layout's columns.
    columns: Vec<&'a Column>,
    table_name: &'a str,
}

impl Comparison<'_> {
    /// Returns the values to stage for `row`, or `None` if it must not be written.
    fn compute_reverted_values(
        &self,
        row: Row,
        current: Option<Vec<Cell>>,
        on_conflict: &mut impl FnMut(CellConflict),
    ) -> Option<Vec<Cell>> {
        let is_same =
            |index: usize, left: &Cell, right: &Cell| is_same_value(self.columns[index], left, right);
        let mut report_row_conflict = |reason: &str| {
            self.report_row_conflict(row, reason, on_conflict);
            None
        };
        match (self.layout.write, current) {
            (RowWrite::Insert, None) => None,
            (RowWrite::Update, None) => report_row_conflict("has been deleted since"),
            (RowWrite::Delete, None) => Some(row.before.to_vec()),
            (RowWrite::Delete, Some(current))
                if (0..current.len()).all(|index| is_same(index, &current[index], &row.before[index])) =>
            {
                None
            }
            (RowWrite::Delete, Some(_)) => report_row_conflict("exists again, with other values"),
            (RowWrite::Insert, Some(current)) => {
                let changed =
                    (0..current.len()).filter(|&index| !is_same(index, &current[index], &row.after[index]));
                let conflict_count = changed
                    .filter(|&index| self.report_cell_conflict(row, index, &current[index], on_conflict))
                    .count();
                (conflict_count == 0).then_some(current)
            }
            (RowWrite::Update, Some(mut current)) => {
                let mut is_restored = false;
                for (index, cell) in current.iter_mut().enumerate() {
                    if row.before[index] == row.after[index] {
                        continue;
                    }
                    if is_same(index, cell, &row.after[index]) {
                        (*cell, is_restored) = (row.before[index].clone(), true);
                    } else {
                        self.report_cell_conflict(row, index, cell, on_conflict);
                    }
                }
                is_restored.then_some(current)
            }
        }
    }

    fn report_row_conflict(&self, row: Row, reason: &str, on_conflict: &mut impl FnMut(CellConflict)) {
        let describe = |secrets: &Secrets| {
            format!("{} {} {reason}", self.table_name, self.layout.format_key(row, secrets))
        };
        on_conflict(CellConflict { row, column: None, has_old_value: false, describe: &describe });
    }

    /// Reports a modified cell and returns `true`, unless its column is auto-updated by every write.
    fn report_cell_conflict(
        &self,
        row: Row,
        index: usize,
        current: &Cell,
        on_conflict: &mut impl FnMut(CellConflict),
    ) -> bool {
        let column = &self.layout.columns[index];
        let is_conflict = self.columns[index].kind != ColumnKind::AutoUpdated;
        let describe = |secrets: &Secrets| {
            let (current_value, written_value) = (
                format_cell(column, current, row.after.get(index), secrets),
                format_cell(column, &row.after[index], Some(current), secrets),
            );
            format!(
                "{} {} {column} is now {current_value}; the change wrote {written_value}",
                self.table_name,
                self.layout.format_key(row, secrets)
            )
        };
        if is_conflict {
            on_conflict(CellConflict {
                row,
                column: Some(column),
                has_old_value: row
                    .before
                    .get(index)
                    .is_some_and(|before| is_same_value(self.columns[index], before, current)),
                describe: &describe,
            });
        }
        is_conflict
    }
}

impl Reversal {
    /// Creates a staging table that contains the rows.
    pub fn stage_rows<'a>(&'a self, db: &'a Db, table: &'a Table) -> Result<StagingTable<'a>> {
        let Layout { write, key, columns } = &self.layout;
        let staging_table = db.create_staging_table(StagingSpec {
            table,
            key,
            columns,
            write: *write,
            max_rows: Some(self.rows.len()),
        })?;
        staging_table.insert_recorded_rows(&[key.as_slice(), columns].concat(), &self.rows)?;
        Ok(staging_table)
    }

    /// Removes and reports each row whose unique value another row has taken. It would fail the whole statement.
    pub fn remove_collisions(
        &mut self,
        db: &Db,
        table: &Table,
        mut on_conflict: impl FnMut(CellConflict),
    ) -> Result<()> {
        let Layout { write, key, columns } = &self.layout;
        if *write == RowWrite::Delete || self.rows.is_empty() || !table.has_unique_column(columns) {
            return Ok(());
        }
        let mut indexes_by_key = HashMap::new();
        self.stage_rows(db, table)?.find_collisions(columns, |key, index| {
            indexes_by_key.insert(encode_key(key), index.join(", "));
        })?;
        let comparison = Comparison {
            layout: &self.layout,
            columns: Vec::new(),
            table_name: db.to_unprefixed_name(&table.name),
        };
        self.rows.retain(|cells| {
            let row = Row { key: &cells[..key.len()], before: &[], after: &[] };
            let index = indexes_by_key.get(&encode_key(row.key));
            index
                .inspect(|index| {
                    comparison.report_row_conflict(
                        row,
                        &format!("had a {index} that another row now has"),
                        &mut on_conflict,
                    )
                })
                .is_none()
        });
        Ok(())
    }
}
