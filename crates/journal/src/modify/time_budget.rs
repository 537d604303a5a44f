//! The timeout of a statement that runs in several parts.

use std::cell::Cell;
use std::time::{Duration, Instant};

use melbis_store_db::DbReader;

use crate::Result;

/// Other writers wait while a statement runs.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A statement that makes progress is not a runaway one, however large its table.
const TIME_PER_ROW: Duration = Duration::from_micros(200);

pub struct TimeBudget {
    remaining: Cell<Duration>,
}

impl Default for TimeBudget {
    fn default() -> Self {
        Self { remaining: Cell::new(STATEMENT_TIMEOUT) }
    }
}

impl TimeBudget {
    /// Runs `operation`, which writes only to temporary tables, and aborts it when the budget is spent.
    pub fn run_timed<T>(&self, db: &DbReader, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let started_at = Instant::now();
        let result = db.with_timeout(self.remaining.get(), operation);
        self.remaining.update(|remaining| remaining.saturating_sub(started_at.elapsed()));
        result
    }

    /// Credits the time for `row_count` rows.
    pub fn add_progress(&self, row_count: u64) {
        self.remaining
            .update(|remaining| STATEMENT_TIMEOUT.min(remaining + TIME_PER_ROW.mul_f64(row_count as f64)));
    }
}
