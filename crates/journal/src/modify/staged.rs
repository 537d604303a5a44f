//! A statement that changes only the rows that it names, each independently. Under a table lock, it runs on a
//! staging table that has those rows. A large one does so for one key range after another, so it always
//! computes a row from its current values.

use melbis_sql::{RowFilter, WriteTarget};
use melbis_store_db::{KeyRange, RowWrite, STAGING_TABLE, StagingSpec, StatementResult};
use melbis_wire::Code;

use super::plan::WritePlan;
use super::time_budget::TimeBudget;
use crate::image_buffer::WriteSummary;
use crate::layout::{build_layout, list_updated_columns};
use crate::row_image::Layout;
use crate::staged_write::MAX_ATOMIC_ROWS;
use crate::table_locks::PreparedLock;
use crate::{Result, Transaction};

pub struct StagedRun<'a> {
    plan: &'a WritePlan,
    target: &'a WriteTarget,
    layout: Layout,
    /// The staging table's columns.
    columns: Vec<String>,
    budget: TimeBudget,
}

impl<'a> StagedRun<'a> {
    /// `None` if the statement may affect rows that it does not name, or cannot identify its rows.
    pub fn from_plan(plan: &'a WritePlan) -> Option<Self> {
        let statement = &plan.statement;
        let [target] = statement.targets.as_slice() else { return None };
        let (table, write) = (&target.table, statement.operation);
        let layout = build_layout(
            table,
            table.find_non_null_key()?,
            write,
            &list_updated_columns(table, &target.assigned_columns),
        );
        let columns = match write {
            _ if !statement.allows_partial_copy(target) => return None,
            RowWrite::Insert
                if statement.resolves_duplicates() || table.find_grouped_id_index().is_some() =>
            {
                return None;
            }
            RowWrite::Insert => table.list_column_names(),
            RowWrite::Update if statement.is_ignore() || table.has_unique_column(&layout.columns) => {
                return None;
            }
            RowWrite::Update if table.has_unique_column(&target.assigned_columns) => return None,
            RowWrite::Update => {
                statement.list_used_columns(table, &[layout.key.as_slice(), &layout.columns].concat())
            }
            RowWrite::Delete => layout.key.clone(),
        };
        Some(Self { plan, target, layout, columns, budget: TimeBudget::default() })
    }

    /// Returns `None`, having written nothing, if the statement is large and cannot run by key ranges.
    /// `irreversible_sql` describes the statement if the caller allows it to exceed the journal's size limit.
    pub fn run_statement(
        &self,
        transaction: &mut Transaction,
        irreversible_sql: Option<&str>,
    ) -> Result<Option<StatementResult>> {
        let (db, statement, table) =
            (transaction.journal.writers.db, &self.plan.statement, &*self.target.table);
        let max_rows = db.do_reads_block_writers().then_some(MAX_ATOMIC_ROWS);
        let is_possibly_large = match statement.find_max_rows() {
            Some(row_count) => row_count > MAX_ATOMIC_ROWS,
            // A selection is tried first, which would assign its variables twice.
            None => self.layout.write == RowWrite::Insert || statement.selection_assigns_variables(),
        };
        if is_possibly_large && max_rows.is_some() {
            return Ok(None);
        }
        let lock = transaction.prepare_table_lock(&[table], &self.plan.source_locks)?;
        let filter = RowFilter { format_condition: None, max_rows: max_rows.map(|row_count| row_count + 1) };
        let (summary, insert_id) =
            match lock.run_locked(|| self.run_chunk(transaction, filter, filter.max_rows))? {
                Some(result) => result,
                None if statement.is_row_local() && db.find_range_column(table).is_some() => {
                    let mut summary = WriteSummary::default();
                    for range in db.iter_key_ranges(table) {
                        summary.add_summary(self.run_range(transaction, &lock, &range?, irreversible_sql)?);
                    }
                    (summary, 0)
                }
                None => return Ok(None),
            };
        let affected_rows = summary.row_count;
        transaction.preview_rows(table, vec![(self.layout.write, summary)], &self.plan.source_names);
        Ok(Some(StatementResult { affected_rows, insert_id }))
    }

    fn run_range(
        &self,
        transaction: &mut Transaction,
        lock: &PreparedLock,
        range: &KeyRange,
        irreversible_sql: Option<&str>,
    ) -> Result<WriteSummary> {
        let filter =
            RowFilter { format_condition: Some(&|alias| range.format_condition(alias)), max_rows: None };
        let max_rows = (self.layout.key.len() == 1).then_some(range.row_count);
        match (
            lock.run_locked_with_retries(|| self.run_chunk(transaction, filter, max_rows)),
            irreversible_sql,
        ) {
            // Earlier ranges are applied, so the statement cannot start again without records.
            (Err(refusal), Some(sql)) if refusal.code == Code::TooLarge => {
                let name = transaction.journal.store.db.to_unprefixed_name(&self.target.table.name);
                transaction.record_irreversible_write(sql, &[name.to_owned()])?;
                transaction.state.is_statement_irreversible = true;
                self.run_range(transaction, lock, range, None)
            }
            (result, _) => Ok(result?.unwrap_or_default().0),
        }
    }

    /// Also returns the insert id. `None`, having written nothing, if the selection reaches `filter.max_rows`.
    fn run_chunk(
        &self,
        transaction: &mut Transaction,
        filter: RowFilter,
        max_rows: Option<usize>,
    ) -> Result<Option<(WriteSummary, u64)>> {
        let Self { plan: WritePlan { statement, .. }, target, layout, columns, budget } = self;
        let (db, table, write) = (transaction.journal.writers.db, &*target.table, layout.write);
        let staging_table =
            db.create_staging_table(StagingSpec { table, key: &layout.key, columns, write, max_rows })?;
        let reported_id = budget.run_timed(db, || {
            if let Some(sql) = statement.format_copy(target, STAGING_TABLE, columns, filter) {
                let row_count = db.execute_untrusted(&sql, &[])?.affected_rows;
                if filter.max_rows.is_some_and(|max_rows| row_count >= max_rows as u64) {
                    return Ok(None);
                }
                budget.add_progress(row_count);
            }
            super::run_writes(db, statement, target, STAGING_TABLE).map(|result| Some(result.insert_id))
        })?;
        let Some(reported_id) = reported_id else { return Ok(None) };
        transaction.check_keys_unused(&staging_table, layout)?;
        let insert_id =
            if write == RowWrite::Insert { db.get_insert_id(table, STAGING_TABLE, reported_id)? } else { 0 };
        Ok(Some((transaction.apply_staged_rows(&staging_table, layout)?.0, insert_id)))
    }
}
