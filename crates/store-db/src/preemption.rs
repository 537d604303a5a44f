//! Stops a slow statement that makes the shop wait. On MyISAM, one order that waits for a read blocks every
//! later reader of the table.

use crate::{DbReader, Result};

/// How an operation that gives way to other connections has ended.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Preemptible<T> {
    /// No other connection waited for it.
    Completed(T),
    /// Its statement was stopped. Whatever it has produced is incomplete or wrong.
    Preempted,
}

impl DbReader {
    /// Runs `operation`, and stops its statement if another connection waits for a lock on one of `tables`
    /// (prefixed names). The check starts after 150 ms, so a faster operation causes no extra query.
    ///
    /// `operation` may write to temporary tables only: a stopped write remains partially applied on MyISAM.
    pub fn with_preemption<T>(
        &self,
        tables: &[String],
        operation: impl FnOnce() -> Result<T>,
    ) -> Result<Preemptible<T>> {
        let monitor = if tables.is_empty() { None } else { self.backend().start_waiter_monitor(tables) };
        let result = operation();
        // The result is irrelevant: some functions return an arbitrary value when interrupted, and succeed.
        if monitor.is_some_and(|stop_monitoring| stop_monitoring()) {
            return Ok(Preemptible::Preempted);
        }
        result.map(Preemptible::Completed)
    }
}
