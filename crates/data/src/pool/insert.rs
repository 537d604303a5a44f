//! The `insert` step.

use indexmap::IndexMap;
use melbis_store_db::{ColumnKind, Table};
use melbis_wire::db::{Insert, StepResult};
use melbis_wire::{Cell, Refusal};

use super::Pool;
use melbis_import::ColumnValidator;
use melbis_import::{ColumnMapping, Row, RowSet};

impl Pool<'_, '_> {
    pub(super) fn run_insert(&mut self, step: Insert) -> Result<StepResult, Refusal> {
        let (table, unprefixed_name) = self.load_writable_table(&step.table)?;
        let mapping = ColumnMapping::new(&table, self.store.db.dialect(), step.columns.as_ref());
        let mut row_set = self.read_row_set(step.rows, &mapping)?;
        row_set.rows.retain(|row| row.cells.iter().any(Option::is_some));
        row_set.rows.iter_mut().try_for_each(|row| validate_row(row, &row_set.validators))?;
        let mut first_id = match table.find_column("id").filter(|id| id.kind == ColumnKind::Regular) {
            Some(id) => self.allocate_missing_ids(
                &unprefixed_name,
                ColumnValidator::new(id, mapping.dialect),
                &mut row_set,
            )?,
            None => None,
        };
        let RowSet { validators, rows, .. } = row_set;
        let mut rows = Vec::from_iter(rows.into_iter().map(|row| row.cells));
        // The database assigns AUTO_INCREMENT ids in the order of insertion, so rows must not be regrouped.
        let is_ordered = table.find_auto_increment_column().is_some_and(|column| {
            let id_index = validators.iter().position(|validator| validator.column == *column);
            id_index.is_none_or(|index| rows.iter().any(|row| row[index].is_none()))
        });
        if is_ordered {
            self.fill_empty_cells(&table, &validators, &mut rows)?;
        }
        let batches = rows.chunk_by_mut(|previous, next| {
            !is_ordered || previous.iter().map(Option::is_some).eq(next.iter().map(Option::is_some))
        });
        self.unload_tree(&unprefixed_name);
        let mut affected = 0;
        for (columns, rows) in
            batches.flat_map(|batch| group_by_columns(&validators, batch.iter_mut().map(std::mem::take)))
        {
            let executed = self.require_transaction()?.insert_rows(&unprefixed_name, &columns, rows)?;
            affected += executed.affected_rows;
            first_id.get_or_insert(executed.insert_id);
        }
        Ok(StepResult::Written { affected, insert_id: first_id.unwrap_or(0) })
    }

    /// Puts the default into the empty cells of each partly filled column, so that `rows` share one column
    /// list. A cell stays empty if only the database can compute its default.
    fn fill_empty_cells(
        &self,
        table: &Table,
        validators: &[ColumnValidator],
        rows: &mut [Vec<Option<Cell>>],
    ) -> Result<(), Refusal> {
        let is_partly_filled =
            |&index: &usize| rows.iter().any(|row| row[index].is_some() != rows[0][index].is_some());
        let indexes = Vec::from_iter((0..validators.len()).filter(is_partly_filled));
        if indexes.is_empty() {
            return Ok(());
        }
        let defaults = self.store.db.load_column_defaults(table)?;
        for index in indexes {
            let column = &validators[index].column;
            let Some(default) = defaults.get(&column.name) else { continue };
            // A first row without an id is inserted apart from explicit ids, so that `insert_id` is its id.
            for row in rows.iter_mut().skip(usize::from(column.kind == ColumnKind::AutoIncrement)) {
                row[index].get_or_insert_with(|| default.clone());
            }
        }
        Ok(())
    }

    /// Allocates ids for rows without one, which would get id 0. A file cannot reference a `generate` step.
    fn allocate_missing_ids(
        &mut self,
        table: &str,
        id_validator: ColumnValidator,
        row_set: &mut RowSet,
    ) -> Result<Option<u64>, Refusal> {
        let id_index =
            row_set.validators.iter().position(|validator| validator.column == id_validator.column);
        let missing_count =
            row_set.rows.iter().filter(|row| id_index.is_none_or(|index| row.cells[index].is_none())).count();
        if missing_count == 0 || self.store.db.get_last_id(table)?.is_none() {
            return Ok(None);
        }
        let index = id_index.unwrap_or_else(|| {
            row_set.rows.iter_mut().for_each(|row| row.cells.push(None));
            row_set.validators.push(id_validator);
            row_set.validators.len() - 1
        });
        let ids = self.require_transaction()?.allocate_ids(table, missing_count as u64)?;
        let empty_cells =
            row_set.rows.iter_mut().map(|row| &mut row.cells[index]).filter(|cell| cell.is_none());
        empty_cells.zip(ids.clone()).for_each(|(cell, id)| *cell = Some(id.into()));
        Ok(Some(ids.start))
    }
}

fn validate_row(row: &mut Row, validators: &[ColumnValidator]) -> Result<(), Refusal> {
    if row.is_caption {
        return Err(row.location.build_error(
            "it looks like a subheading, a note or a total, and would be inserted as a row. Remove it; or, \
             if it is data, pass it in `rows`.",
        ));
    }
    for (cell, validator) in row.cells.iter_mut().zip(validators) {
        // With AUTO_INCREMENT, NULL requests a new id, the same as omitting the column.
        cell.take_if(|cell| *cell == Cell::Null && validator.column.kind == ColumnKind::AutoIncrement);
        if let Some(cell) = cell {
            *cell = validator.validate_value(cell).map_err(|message| row.location.build_error(message))?;
        }
    }
    Ok(())
}

/// Groups `rows` by the set of columns that have a value, because one statement has one column list.
pub(super) fn group_by_columns(
    validators: &[ColumnValidator],
    rows: impl Iterator<Item = Vec<Option<Cell>>>,
) -> impl Iterator<Item = (Vec<&str>, Vec<Vec<Cell>>)> {
    let (mut groups, mut value_mask) = (IndexMap::<Vec<bool>, Vec<_>>::new(), Vec::new());
    for row in rows {
        value_mask.clear();
        value_mask.extend(row.iter().map(Option::is_some));
        let index = groups
            .get_index_of(&value_mask)
            .unwrap_or_else(|| groups.insert_full(value_mask.clone(), Vec::new()).0);
        groups[index].push(row.into_iter().flatten().collect());
    }
    groups.into_iter().map(|(value_mask, rows)| {
        let provided = validators.iter().zip(value_mask).filter(|(_, has_value)| *has_value);
        (provided.map(|(validator, _)| validator.column.name.as_str()).collect(), rows)
    })
}
