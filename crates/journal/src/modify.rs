//! Free-form SQL in a transaction. The statement runs on a staging table or on a copy, never on its target, and
//! its result is recorded and applied like any other write.

mod apply_diff;
mod compute;
mod copied;
mod moved_keys;
mod plan;
mod staged;
mod table_diff;
mod time_budget;

use melbis_sql::{Statement, StatementText, WriteStatement, WriteTarget};
use melbis_store_db::{Cell, Db, StatementResult, Table, quote_identifier};
use melbis_wire::{Code, Refusal};

use self::copied::CopiedRun;
use self::plan::{Plan, WritePlan};
use self::staged::StagedRun;
use self::time_budget::TimeBudget;
use crate::references::ListRelations;
use crate::storage::RecordKind;
use crate::{Result, Transaction};

impl Transaction<'_> {
    /// Runs `statement`, which has a placeholder for each of `params`. A statement that cannot be undone is
    /// rejected unless `allow_irreversible` is set.
    pub fn execute_sql(
        &mut self,
        statement: &Statement,
        params: &[Cell],
        allow_irreversible: bool,
        list_relations: ListRelations,
    ) -> Result<StatementResult> {
        if self.run_schema_statement(statement, allow_irreversible)? {
            return Ok(StatementResult::default());
        }
        statement.check_translation()?;
        let db = self.journal.writers.db;
        let text = StatementText::new(statement, params, db.get_literal_style());
        let irreversible_sql = allow_irreversible.then(|| statement.format_untranslated());
        let (irreversible_sql, record_count) = (irreversible_sql.as_deref(), self.state.record_count);
        let result =
            match text.find_truncated_table().map(|name| db.describe_table(name)).transpose()?.flatten() {
                Some(table) => self.truncate_table(&table, irreversible_sql),
                None => plan::plan_statement(db, &text).and_then(|plan| match plan {
                    Plan::Write(plan) => self.run_write(&plan, irreversible_sql, list_relations),
                    Plan::Exempt(targets) => self.run_exempt(statement, params, &text, targets),
                }),
            };
        self.state.is_statement_irreversible = false;
        let may_run_again = allow_irreversible && self.state.record_count == record_count;
        match result {
            Err(refusal) if may_run_again && matches!(refusal.code, Code::Irreversible | Code::TooLarge) => {
                self.run_irreversible(statement, params, &text)
            }
            other => other,
        }
    }

    /// Runs an `INSERT` or `DELETE` that the engine wrote in MySQL's syntax, with `:name` placeholders.
    pub(crate) fn execute_engine_sql(&mut self, sql: &str, params: &[Cell]) -> Result<StatementResult> {
        self.run_write(&self.plan_engine_sql(sql, params)?, None, &|_| Ok(Vec::new()))
    }

    fn plan_engine_sql(&self, sql: &str, params: &[Cell]) -> Result<WritePlan> {
        let db = self.journal.store.db;
        match plan::plan_statement(db, &StatementText::from_engine_sql(sql, params, db.get_literal_style())?)?
        {
            Plan::Write(plan) => Ok(*plan),
            Plan::Exempt(_) => {
                Err(Refusal::from_internal_error("an engine statement names no table of the store"))
            }
        }
    }

    fn run_write(
        &mut self,
        plan: &WritePlan,
        irreversible_sql: Option<&str>,
        list_relations: ListRelations,
    ) -> Result<StatementResult> {
        let db = self.journal.writers.db;
        db.with_fixed_clock(|| {
            let staged_result = StagedRun::from_plan(plan)
                .map(|run| run.run_statement(self, irreversible_sql))
                .transpose()?;
            staged_result
                .flatten()
                .map_or_else(|| CopiedRun::new(db, plan, list_relations).run_statement(self), Ok)
        })
    }

    /// Undo restores the rows, and the next id then follows the highest of them.
    fn truncate_table(&mut self, table: &Table, irreversible_sql: Option<&str>) -> Result<StatementResult> {
        let plan = self.plan_engine_sql(&format!("DELETE FROM {}", quote_identifier(&table.name)), &[])?;
        let result = self.run_write(&plan, irreversible_sql, &|_| Ok(Vec::new()))?;
        if table.find_auto_increment_column().is_some() && !self.state.is_dry_run {
            self.journal.writers.db.reset_auto_increment(table)?;
        }
        Ok(result)
    }

    /// Temporary tables and variables are scoped to the connection, so even a dry run executes the statement.
    fn run_exempt(
        &mut self,
        statement: &Statement,
        params: &[Cell],
        text: &StatementText,
        targets: Vec<String>,
    ) -> Result<StatementResult> {
        let db = self.journal.writers.db;
        if self.state.is_dry_run && plan::list_tables(db, text)?.iter().any(|table| self.is_read_stale(table))
        {
            self.state.stale_temp_tables.extend(targets);
        }
        TimeBudget::default().run_timed(db, || db.execute_statement(statement, params))
    }

    fn run_irreversible(
        &mut self,
        statement: &Statement,
        params: &[Cell],
        text: &StatementText,
    ) -> Result<StatementResult> {
        let db = self.journal.writers.db;
        let tables = plan::list_tables(db, text)?;
        tables.iter().try_for_each(|table| self.check_not_locked(table))?;
        tables.iter().for_each(|table| self.mark_table_dirty(table));
        if self.state.is_dry_run {
            self.add_preview(&tables.join(", "), RecordKind::Irreversible, 0, Vec::new(), &[]);
            return Ok(StatementResult::default());
        }
        self.record_irreversible_write(&statement.format_untranslated(), &tables)?;
        db.invalidate_table_cache();
        // With an empty lock list, this only sets a short lock wait timeout.
        db.with_tables_locked(&[], || db.with_strict_mode(|| db.execute_statement(statement, params)))
    }
}

/// Runs `statement` on `copy`, which stands for `target`.
fn run_writes(
    db: &Db,
    statement: &WriteStatement,
    target: &WriteTarget,
    copy: &str,
) -> Result<StatementResult> {
    db.with_strict_mode(|| {
        statement.format_writes(target, copy).iter().try_fold(StatementResult::default(), |_, write| {
            let result = db.execute_untrusted(&write.sql, &[])?;
            db.normalize_values(&target.table, copy, &write.columns).map(|()| result)
        })
    })
}
