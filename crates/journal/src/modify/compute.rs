//! Runs a statement on a copy of one target, and returns the diff.

use melbis_sql::{RowFilter, WriteStatement, WriteTarget};
use melbis_store_db::{Cell, CopyIndexes, CopySpec, Db, RowCondition, RowWrite, StatementResult, TableCopy};

use super::table_diff::{CopyPair, TableDiff};
use super::time_budget::TimeBudget;
use crate::layout::list_updated_columns;
use crate::staged_write::MAX_ATOMIC_ROWS;
use crate::{Result, Transaction};

const BASE_TABLE: &str = "_mcp_base";
const PROBE_TABLE: &str = "_mcp_probe";
const WORK_TABLE: &str = "_mcp_work";

pub struct Computation<'a> {
    pub db: &'a Db,
    pub statement: &'a WriteStatement,
    pub target: &'a WriteTarget,
    pub budget: &'a TimeBudget,
    pub is_locked: bool,
}

impl Computation<'_> {
    /// With `keys`, computes only the rows that have them.
    pub fn compute_diff(
        &self,
        transaction: &Transaction,
        keys: Option<&[Vec<Cell>]>,
    ) -> Result<(TableDiff, StatementResult)> {
        let (db, table) = (self.db, &*self.target.table);
        let key = table.find_row_key().unwrap_or_default();
        let staged_keys = keys.map(|keys| db.stage_keys(table, key, keys)).transpose()?;
        let key_filter = staged_keys.as_ref().map(|keys| |alias: &str| keys.format_key_filter(alias));
        let condition = key_filter.as_ref().map(|filter| filter as RowCondition);
        let compute = || {
            let columns = self.list_copied_columns();
            let (copies, result) = self.budget.run_timed(db, || self.run_on_copy(&columns, condition))?;
            self.check_no_duplicates(transaction, &copies)?;
            let diff = copies.compute_diff(
                transaction,
                &self.list_updated_columns(),
                condition.unwrap_or(&|_| "1".into()),
                result.insert_id,
            )?;
            Ok((diff, result))
        };
        compute().map_err(|refusal: melbis_wire::Refusal| {
            refusal.map_message(|message| message.replace(WORK_TABLE, &table.name))
        })
    }

    fn list_updated_columns(&self) -> Vec<String> {
        let WriteTarget { table, assigned_columns, .. } = self.target;
        let assigns_key =
            table.find_row_key().into_iter().flatten().any(|name| assigned_columns.contains(name));
        // A key that another row takes over differs in any column.
        if assigns_key || self.statement.is_replace() {
            table.list_column_names()
        } else if assigned_columns.is_empty() {
            Vec::new()
        } else {
            list_updated_columns(table, assigned_columns)
        }
    }

    /// A row that is inserted or deleted is recorded whole.
    fn list_copied_columns(&self) -> Vec<String> {
        let (table, updated_columns) = (&self.target.table, self.list_updated_columns());
        match table.find_non_null_key() {
            Some(key)
                if self.statement.operation == RowWrite::Update
                    && !table.has_unique_column(&updated_columns) =>
            {
                self.statement.list_used_columns(table, &[key, &updated_columns].concat())
            }
            _ => table.list_column_names(),
        }
    }

    fn run_on_copy<'c>(
        &'c self,
        columns: &'c [String],
        condition: Option<RowCondition>,
    ) -> Result<(CopyPair<'c>, StatementResult)> {
        let Self { db, statement, target, .. } = *self;
        let (table, is_partial) = (&*target.table, statement.allows_partial_copy(target));
        let spec =
            CopySpec { name: BASE_TABLE, table, columns, indexes: CopyIndexes::Unique, generates_ids: false };
        let is_insert = statement.operation == RowWrite::Insert;
        // Only a query on the copy needs its other indexes.
        let indexes = if is_partial || is_insert { CopyIndexes::Unique } else { CopyIndexes::All };
        let work =
            db.create_table_copy(CopySpec { name: WORK_TABLE, indexes, generates_ids: is_insert, ..spec })?;
        let base = db.create_table_copy(spec)?;
        match statement.format_copy(
            target,
            BASE_TABLE,
            columns,
            RowFilter { format_condition: condition, max_rows: None },
        ) {
            Some(_) if is_partial && condition.is_none() && statement.has_rowwise_selection() => {
                self.copy_selection_by_ranges(columns)?
            }
            Some(sql) if is_partial => db.execute_untrusted(&sql, &[]).map(drop)?,
            _ if is_partial && condition.is_none() => self.copy_duplicated_rows(&base, spec)?,
            _ => condition
                .map_or_else(|| base.copy_live_rows(), |condition| base.copy_original_rows(condition))?,
        }
        let mut result = StatementResult::default();
        if !(is_partial && statement.operation == RowWrite::Delete) {
            work.copy_rows_from(&base)?;
            result = super::run_writes(db, statement, target, WORK_TABLE)?;
        }
        if is_insert {
            result.insert_id = db.get_insert_id(table, WORK_TABLE, result.insert_id)?;
        }
        Ok((CopyPair { table, base, work }, result))
    }

    fn copy_selection_by_ranges(&self, columns: &[String]) -> Result<()> {
        for range in self.db.iter_key_ranges(&self.target.table) {
            let range = range?;
            let filter =
                RowFilter { format_condition: Some(&|alias| range.format_condition(alias)), max_rows: None };
            if let Some(sql) = self.statement.format_copy(self.target, BASE_TABLE, columns, filter) {
                self.db.execute_untrusted(&sql, &[])?;
            }
        }
        Ok(())
    }

    /// Copies the rows that an insert can change, and those that decide its ids.
    fn copy_duplicated_rows(&self, base: &TableCopy, spec: CopySpec) -> Result<()> {
        let table = spec.table;
        let unique_indexes =
            if self.statement.resolves_duplicates() { table.unique_indexes.as_slice() } else { &[] };
        let indexes =
            Vec::from_iter(unique_indexes.iter().map(Vec::as_slice).chain(table.find_grouped_id_index()));
        let Some(sql) = self.statement.format_probe(PROBE_TABLE).filter(|_| !indexes.is_empty()) else {
            return Ok(());
        };
        let probe =
            self.db.create_table_copy(CopySpec { name: PROBE_TABLE, indexes: CopyIndexes::None, ..spec })?;
        self.db.with_strict_mode(|| self.db.execute_untrusted(&sql, &[]))?;
        indexes.into_iter().try_for_each(|index| base.copy_matching_rows(&probe, index))
    }

    /// A partial copy cannot reject the unique values of the rows that it lacks.
    fn check_no_duplicates(
        &self,
        transaction: &Transaction,
        CopyPair { table, base, work }: &CopyPair,
    ) -> Result<()> {
        let statement = self.statement;
        if statement.resolves_duplicates()
            || !statement.allows_partial_copy(self.target)
            || transaction.is_table_stale(table)
        {
            return Ok(());
        }
        // The other row may be newer than the computation. Applying a small diff finds it, and computes again.
        if !self.is_locked && !transaction.is_dry_run() && work.count_rows()? <= MAX_ATOMIC_ROWS as u64 {
            return Ok(());
        }
        let is_written = |name: &String| {
            statement.operation == RowWrite::Insert || self.target.assigned_columns.contains(name)
        };
        for index in table
            .unique_indexes
            .iter()
            .filter(|index| !index.contains(&String::new()) && index.iter().any(is_written))
        {
            if let Some(values) = work.find_collision(base, index)? {
                return Err(transaction.build_duplicate_error(table, index, &values));
            }
        }
        Ok(())
    }
}
