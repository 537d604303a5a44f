//! Runs a caller's query so that it gives way to the shop, and then finishes on copies of its tables.

use std::sync::Arc;

use melbis_sql::{Statement, StatementText, TableReference};
use melbis_wire::{Cell, Code, Refusal};

use crate::backend::SqlOrigin;
use crate::{CopyIndexes, CopySpec, DbReader, Preemptible, Result, Table, TableCopy};

/// One execution of a query, on its own tables or on their copies.
pub struct ReadAttempt<'a> {
    db: &'a DbReader,
    sql: &'a str,
    /// Set on copies, because an expression without an alias is named after its rewritten text.
    original_names: Option<Vec<String>>,
}

impl ReadAttempt<'_> {
    /// Whether an earlier attempt was stopped.
    pub fn is_repeat(&self) -> bool {
        self.original_names.is_some()
    }

    /// Like [`DbReader::stream_rows`].
    pub fn stream_rows(
        &self,
        params: &[Cell],
        mut sink: impl FnMut(&[String], &[Cell]) -> Result<()>,
    ) -> Result<()> {
        let original_names = self.original_names.as_deref().filter(|names| !names.is_empty());
        self.db
            .stream_rows(self.sql, params, |names, row| sink(original_names.unwrap_or(names), row))
            .map(drop)
    }
}

impl DbReader {
    /// Calls `read` to run `statement`. If another connection waits for it, stops it, discards its result, and
    /// calls `read` again on copies. `read` must therefore buffer its rows.
    pub fn run_preemptible_read<T>(
        &self,
        statement: &Statement,
        mut read: impl FnMut(&ReadAttempt) -> Result<T>,
    ) -> Result<T> {
        let first_attempt = ReadAttempt { db: self, sql: &statement.sql, original_names: None };
        // Without values the placeholders remain, so both attempts bind their parameters alike.
        let text = self
            .do_reads_block_writers()
            .then(|| StatementText::new(statement, &[], self.get_literal_style()));
        let Some(mut text) = text.filter(StatementText::reads_rows) else { return read(&first_attempt) };
        let references = text.list_references();
        let table_names = Vec::from_iter(references.iter().map(|reference| reference.name.clone()));
        let variables = text.list_assigned_variables();
        let saved_variables =
            Vec::from_iter((0..variables.len()).map(|index| format!("@_mcp_saved_{index}")));
        self.assign_variables(&saved_variables, &variables)?;
        if let Preemptible::Completed(value) = self.with_preemption(&table_names, || read(&first_attempt))? {
            return Ok(value);
        }
        self.assign_variables(&variables, &saved_variables)?;

        let sources = self.list_locking_sources(&text, references)?;
        let mut copies = Vec::new();
        for source in &sources {
            copies.push(self.create_table_copy(CopySpec {
                name: &source.copy_name,
                table: &source.table,
                columns: &source.columns,
                indexes: CopyIndexes::All,
                generates_ids: false,
            })?);
            text.substitute_table(&source.reference, &source.copy_name);
        }
        let sql = text.format_sql();
        let original_names = Some(self.backend().list_result_columns(&statement.sql)?);
        // MySQL rejects some queries on temporary tables. Find out before the rows are copied.
        self.backend().list_result_columns(&sql).map_err(|refusal| match refusal.code {
            Code::SqlError => build_preempted_error(
                "MySQL cannot run it on temporary tables, for example because it uses a WITH subquery twice",
            ),
            _ => refusal,
        })?;
        fill_copies(&sources, &copies)?;
        read(&ReadAttempt { db: self, sql: &sql, original_names })
    }

    /// Each reference gets its own copy, because a statement can open a temporary table only once.
    fn list_locking_sources(
        &self,
        text: &StatementText,
        references: Vec<TableReference>,
    ) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for reference in references {
            let table = self.describe_table(&reference.name)?;
            let Some(table) = table.filter(|table| !table.is_view() && table.engine != "InnoDB") else {
                continue;
            };
            if text.defines_subquery(&reference.name) {
                return Err(build_preempted_error(&format!(
                    "its WITH subquery {} hides a table",
                    reference.name
                )));
            }
            let copy_name = format!("_mcp_read_{}", sources.len());
            sources.push(Source { reference, columns: table.list_column_names(), table, copy_name });
        }
        Ok(sources)
    }

    fn assign_variables(&self, targets: &[String], values: &[String]) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        let assignments =
            Vec::from_iter(targets.iter().zip(values).map(|(target, value)| format!("{target} = {value}")));
        let sql = format!("SET {}", assignments.join(", "));
        self.backend().run_statement(&sql, &[], SqlOrigin::Untrusted, &mut |_, _| Ok(())).map(drop)
    }
}

/// A reference to a table whose readers block writers.
struct Source {
    reference: TableReference,
    table: Arc<Table>,
    columns: Vec<String>,
    copy_name: String,
}

/// Reads each table once, so that both sides of a self-join have the same rows.
fn fill_copies(sources: &[Source], copies: &[TableCopy]) -> Result<()> {
    for (index, (source, copy)) in sources.iter().zip(copies).enumerate() {
        match sources[..index].iter().position(|earlier| earlier.table.name == source.table.name) {
            Some(earlier_index) => copy.copy_rows_from(&copies[earlier_index])?,
            None => copy.copy_live_rows()?,
        }
    }
    Ok(())
}

/// The error of a read that has given way and cannot be repeated, because of `reason`.
pub fn build_preempted_error(reason: &str) -> Refusal {
    Refusal::new(
        Code::TableBusy,
        format!(
            "the statement was stopped because the shop waited for one of its tables, and it cannot continue \
             on a copy: {reason}. Rewrite it, narrow it, or try again."
        ),
    )
}
