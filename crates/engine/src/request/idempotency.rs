//! Idempotent writes: the call id is the idempotency key, so a repeated call is applied only once.

use std::time::{Duration, Instant};

use melbis_journal::Transaction;
use melbis_store_db::{Db, cells};
use melbis_wire::{Code, Outcome, Refusal};
use serde_json::value::RawValue;

use crate::context::ReadContext;
use crate::handler::Reply;

/// How long a repeated call waits for the outcome of an irreversible first attempt.
const REPLAY_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Passes `transaction` to `run_command`, or returns the stored outcome of an earlier attempt of the call.
///
/// `run_command` saves its reply atomically with the commit. A call with no row was therefore never applied or
/// was rolled back, and a call whose row has no outcome started an irreversible write.
pub(super) fn run_idempotently<'a>(
    context: &ReadContext,
    db: &Db,
    transaction: Transaction<'a>,
    run_command: impl FnOnce(Transaction<'a>) -> Result<Reply, Refusal>,
) -> Result<Reply, Refusal> {
    let earlier_attempt = load_outcome(context);
    if !matches!(earlier_attempt, Ok(None)) {
        transaction.roll_back();
        return earlier_attempt.and_then(|_| replay_outcome(context));
    }
    run_command(transaction).map_err(|refusal| match load_outcome(context) {
        Ok(None) => refusal,
        Ok(Some(None)) => {
            let refusal = refusal.with_unknown_outcome();
            // Otherwise a retry would wait for `REPLAY_TIMEOUT` and then report the same uncertainty.
            save_outcome(context, db, Err(&refusal)).ok();
            refusal
        }
        // The commit may have succeeded before the database connection was lost.
        Ok(Some(Some(_))) | Err(_) => refusal.with_unknown_outcome(),
    })
}

/// Returns `None` if the call has no row, and `Some(None)` if its row has no outcome yet.
fn load_outcome(context: &ReadContext) -> Result<Option<Option<String>>, Refusal> {
    let sql = "SELECT outcome FROM {DBNICK}_mcp_call WHERE id = ? AND user_id = ?";
    context.db.query_first(sql, cells![context.envelope.call.as_str(), context.user.id])
}

pub(super) fn save_outcome(
    context: &ReadContext,
    db: &Db,
    outcome: Result<&Reply, &Refusal>,
) -> Result<(), Refusal> {
    let outcome = serde_json::to_string(&outcome).map_err(Refusal::from_internal_error)?;
    let row = cells![context.envelope.call.as_str(), context.user.id, context.now.as_second(), outcome];
    db.execute_sql("REPLACE INTO {DBNICK}_mcp_call (id, user_id, at, outcome) VALUES (?, ?, ?, ?)", row)
        .map(drop)
}

fn replay_outcome(context: &ReadContext) -> Result<Reply, Refusal> {
    context.is_unapplied.set(true);
    let deadline = Instant::now() + REPLAY_TIMEOUT;
    while Instant::now() < deadline {
        if let Some(Some(outcome)) = load_outcome(context)? {
            context.add_warning(
                "The first reply was lost in transit. This is its stored copy, without rows or files.".into(),
            );
            return serde_json::from_str::<Result<Box<RawValue>, Refusal>>(&outcome)
                .map_err(Refusal::from_internal_error)?;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Err(Refusal::new(
        Code::Timeout,
        "this call started a write that cannot be undone, and has not reported its outcome. It was not run \
         again. Check its effects before you repeat it.",
    )
    .with_outcome(Outcome::Unknown))
}
