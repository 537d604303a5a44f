//! The interface that hides the differences between MySQL and SQLite.

use std::time::Duration;

use melbis_sql::LiteralStyle;
use melbis_wire::{Cell, Code, Hint, Refusal};

use crate::staging_spec::CopySpec;
use crate::{Result, StagingSpec, Table, TableLock};

/// The result of executing a statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatementResult {
    /// The number of rows written. A row updated to its current values counts on SQLite, but not on MySQL.
    pub affected_rows: u64,
    /// The `AUTO_INCREMENT` id of a single-row insert.
    pub insert_id: u64,
}

impl StatementResult {
    /// Adds the result of a later part of the same write.
    pub fn add_result(&mut self, part: &Self) {
        if self.affected_rows == 0 {
            self.insert_id = part.insert_id;
        }
        self.affected_rows += part.affected_rows;
    }
}

/// The origin of a statement, which determines how it is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SqlOrigin {
    /// Written by the engine: sent in one round trip, and cacheable.
    Engine,
    /// Arbitrary SQL: the database accepts a single statement only.
    Untrusted,
}

/// A connection mode that applies to a sequence of statements.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Transaction,
    ReadOnly(Duration),
    Interruptible(&'a str),
    Locked(&'a [TableLock]),
    Strict,
    FixedClock,
    Deadline(Duration),
}

/// Receives the column names and one row. It may move the cells out of the row.
pub(crate) type RowSink<'a> = &'a mut dyn FnMut(&[String], &mut [Cell]) -> Result<()>;

/// Stops a monitor, and returns whether it has stopped a statement.
pub(crate) type StopMonitoring = Box<dyn FnOnce() -> bool>;

pub(crate) trait Backend: Send {
    fn run_statement(
        &mut self,
        sql: &str,
        params: &[Cell],
        origin: SqlOrigin,
        sink: RowSink,
    ) -> Result<StatementResult>;
    fn validate_statement(&mut self, sql: &str) -> Result<()>;
    fn execute_pair(&mut self, first: &str, second: &str) -> Result<()>;
    fn get_literal_style(&self) -> LiteralStyle;
    fn enter_scope(&mut self, scope: Scope) -> Result<()>;
    fn leave_scope(&mut self, scope: Scope, has_succeeded: bool) -> Result<()>;
    fn reset_session(&mut self) -> Result<()>;

    fn list_table_names(&mut self) -> Result<Vec<String>>;
    fn describe_table(&mut self, name: &str) -> Result<Option<Table>>;
    fn create_staging_table(&mut self, spec: &StagingSpec) -> Result<()>;
    fn create_table_copy(&mut self, spec: &CopySpec) -> Result<()>;
    /// A failure only delays the drop until the connection is reset.
    fn drop_temporary_table(&mut self, name: &str);

    fn acquire_lock(&mut self, name: &str, timeout: Duration) -> Result<bool>;
    fn release_lock(&mut self, name: &str) -> Result<()>;
    fn interrupt_statement(&mut self, name: &str) -> Result<bool>;

    /// Prepares the query `sql` without running it. The list is empty if the database does not tell.
    fn list_result_columns(&mut self, _sql: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Returns `None` if readers do not block writers.
    fn start_waiter_monitor(&self, _tables: &[String]) -> Option<StopMonitoring> {
        None
    }
}

/// Runs the engine-written query `sql` on `backend` and collects its rows.
pub(crate) fn query_rows<T: crate::FromRow>(
    backend: &mut dyn Backend,
    sql: &str,
    params: &[Cell],
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    backend.run_statement(sql, params, SqlOrigin::Engine, &mut |_, row| {
        T::from_row(row).map(|row| rows.push(row))
    })?;
    Ok(rows)
}

pub(crate) fn build_table_busy_error() -> Refusal {
    Refusal::new(
        Code::TableBusy,
        "timed out waiting for another connection to unlock the table. Try again shortly.",
    )
}

pub(crate) fn build_read_only_error() -> Refusal {
    Refusal::new(Code::ReadOnly, "the statement would write, and this step is read-only.")
        .with_hint(Hint::UseWritePool)
}

pub(crate) fn build_timeout_error() -> Refusal {
    Refusal::new(
        Code::Timeout,
        "the statement exceeded its timeout and was stopped. Narrow it, or split it up.",
    )
}

pub(crate) fn build_cancelled_error() -> Refusal {
    Refusal::new(Code::Cancelled, "the statement was cancelled on request. No action is needed.")
}

pub(crate) fn build_unknown_table_error(message: &str) -> Refusal {
    Refusal::new(Code::SqlError, format!("{message}. Write a table as {{DBNICK}}_name."))
        .with_hint(Hint::ListTables)
}

pub(crate) fn build_sql_error(message: &str) -> Refusal {
    Refusal::new(
        Code::SqlError,
        format!("{}. Correct the statement or its values.", message.trim_end_matches('.')),
    )
}
