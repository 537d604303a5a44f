//! The functions that the engine's own SQL calls, and those that depend on the connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error};

use super::callback_state::CallbackState;
use super::emulation::collation::get_weights;
use super::like::Pattern;
use super::values;
use crate::FromCell;

const SLEEP_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) fn register_functions(conn: &Connection, state: &Arc<CallbackState>) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_INNOCUOUS;
    for arity in 1..=2 {
        conn.create_scalar_function("round", arity, flags, |call| Ok(evaluate_round(call)))?;
        conn.create_scalar_function("like", arity + 1, flags, |call| Ok(evaluate_like(call)))?;
    }
    let sleep_state = state.clone();
    conn.create_scalar_function("sleep", 1, flags, move |call| {
        evaluate_sleep(get_argument(call, 0).unwrap_or(0.0), &sleep_state)
    })?;
    for arity in 0..=1 {
        let state = state.clone();
        conn.create_scalar_function("last_insert_id", arity, flags, move |call| {
            if !call.is_empty() {
                state.last_insert_id.store(call.get(0)?, Relaxed);
                state.is_insert_id_set.store(true, Relaxed);
            }
            Ok(state.last_insert_id.load(Relaxed))
        })?;
    }
    Ok(())
}

fn get_argument<T: FromCell>(call: &Context, index: usize) -> Option<T> {
    T::from_cell(values::to_cell(call.get_raw(index), None))
}

fn get_text_argument(call: &Context, index: usize) -> Option<String> {
    get_argument(call, index)
}

/// Rounds half away from zero as decimal arithmetic would: in binary, 1.005 is slightly below the half.
fn evaluate_round(call: &Context) -> Option<Value> {
    const TOLERANCE_FACTOR: f64 = 1.0 + 4.0 * f64::EPSILON;
    let digits = if call.len() > 1 { get_argument::<i32>(call, 1)?.clamp(-30, 30) } else { 0 };
    let number = match call.get_raw(0) {
        ValueRef::Integer(integer) if digits >= 0 => return Some(integer.into()),
        ValueRef::Real(number) => number,
        _ => get_argument(call, 0)?,
    };
    let scale_factor = 10_f64.powi(digits.abs());
    let round_scaled =
        |scaled: f64| if scaled.fract() == 0.0 { scaled } else { (scaled * TOLERANCE_FACTOR).round() };
    Some(
        if digits < 0 {
            round_scaled(number / scale_factor) * scale_factor
        } else {
            round_scaled(number * scale_factor) / scale_factor
        }
        .into(),
    )
}

fn evaluate_like(call: &Context) -> Option<bool> {
    let escape = if call.len() > 2 { get_text_argument(call, 2)?.chars().next()? } else { '\\' };
    Some(
        Pattern::new(&get_text_argument(call, 0)?, escape, get_weights)
            .is_match(&get_text_argument(call, 1)?),
    )
}

fn evaluate_sleep(seconds: f64, state: &CallbackState) -> rusqlite::Result<i64> {
    let started_at = Instant::now();
    while started_at.elapsed().as_secs_f64() < seconds {
        if let Some(refusal) = state.get_stop_reason() {
            return Err(Error::UserFunctionError(refusal.into()));
        }
        sleep(SLEEP_POLL_INTERVAL);
    }
    Ok(0)
}
