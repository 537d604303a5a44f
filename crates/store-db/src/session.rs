//! Modes and locks that are scoped to the connection.

use std::time::Duration;

use melbis_wire::Code;

use crate::backend::Scope;
use crate::{Db, DbReader, Result};

impl DbReader {
    /// Runs `operation` while the database rejects every write and aborts any statement that exceeds
    /// `timeout`.
    pub fn with_read_only<T>(&self, timeout: Duration, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_scope(Scope::ReadOnly(timeout), operation)
    }

    /// Runs `operation` so that [`Db::interrupt_statement`] with the same `name` aborts its current statement.
    /// For reads only: an aborted write remains partially applied on MyISAM.
    pub fn with_interruption<T>(&self, name: &str, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_scope(Scope::Interruptible(&self.qualify_name(name)), operation)
    }

    /// Prefixes `name`, because several stores may share a database.
    fn qualify_name(&self, name: &str) -> String {
        format!("{}-{name}", self.prefix())
    }

    pub(crate) fn with_transaction_scope<T>(
        &self,
        scope: Scope,
        operation: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.is_in_transaction.get() {
            return operation();
        }
        self.with_scope(scope, || {
            self.is_in_transaction.set(true);
            let result = operation();
            self.is_in_transaction.set(false);
            result
        })
    }

    pub(crate) fn with_scope<T>(&self, scope: Scope, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.backend().enter_scope(scope)?;
        self.open_scope_count.update(|count| count + 1);
        let result = operation();
        self.open_scope_count.update(|count| count - 1);
        let leave_result = self.backend().leave_scope(scope, result.is_ok());
        match leave_result {
            // MySQL reports a deadline as an interruption; only `leave_scope` distinguishes the two.
            Err(refusal) if refusal.code == Code::Timeout => Err(refusal),
            leave_result => result.and_then(|value| leave_result.map(|()| value)),
        }
    }
}

impl Db {
    /// Runs `operation` in a transaction, or in the current one if any. MyISAM tables are not transactional.
    pub fn with_transaction<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_transaction_scope(Scope::Transaction, operation)
    }

    /// Runs `operation` while `NOW()` does not advance, as if all its statements were one.
    pub fn with_fixed_clock<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_scope(Scope::FixedClock, operation)
    }

    /// Aborts the statement of the connection that is interruptible under `name`, and returns whether there
    /// was one. On SQLite it affects only the connections of this process.
    pub fn interrupt_statement(&self, name: &str) -> Result<bool> {
        self.backend().interrupt_statement(&self.qualify_name(name))
    }

    /// Acquires the lock `name` until [`Db::release_lock`], a reset, or the end of this connection.
    /// Returns `false` if another connection still owns it after `timeout`.
    pub fn acquire_lock(&self, name: &str, timeout: Duration) -> Result<bool> {
        self.backend().acquire_lock(&self.qualify_name(name), timeout)
    }

    /// Releases this connection's lock `name`.
    pub fn release_lock(&self, name: &str) -> Result<()> {
        self.backend().release_lock(&self.qualify_name(name))
    }

    /// Whether a transaction or a mode is active. If this is true outside every `with_*` call, a panic
    /// skipped the cleanup and the connection needs a reset.
    pub fn is_in_scope(&self) -> bool {
        self.open_scope_count.get() > 0
    }
}
