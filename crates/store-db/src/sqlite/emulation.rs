//! MySQL's functions, operators and collations for SQLite. The translation in `melbis-sql` calls them, and has
//! converted each argument to the type that its parameter expects.

mod aggregates;
mod arguments;
pub(crate) mod collation;
mod dates;
mod decimal;
mod json;
mod numbers;
mod strings;

use std::ops::RangeInclusive;
use std::sync::Arc;

use melbis_sql::sqlite::{DECIMAL_COLLATION, TEXT_COLLATION};
use melbis_wire::Cell;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use self::arguments::{Arguments, Result, to_sqlite_result};
use super::callback_state::CallbackState;

/// The name without the prefix `mysql_`, and the implementation.
type Function = (&'static str, fn(&Arguments) -> Result<Cell>);

/// The functions that are also registered without the prefix, with their argument counts: the engine's SQL
/// and the views and column defaults in existing demo databases call them.
const UNPREFIXED_FUNCTIONS: &[(&str, &[&str], RangeInclusive<i32>)] = &[
    ("now", &["sysdate", "utc_timestamp"], 0..=0),
    ("curdate", &[], 0..=0),
    ("year", &[], 1..=1),
    ("month", &[], 1..=1),
    ("day", &["dayofmonth"], 1..=1),
    ("hour", &[], 1..=1),
    ("datediff", &[], 2..=2),
    ("date_add", &[], 3..=3),
    ("date_sub", &[], 3..=3),
    ("date_format", &[], 2..=2),
    ("unix_timestamp", &[], 0..=1),
    ("from_unixtime", &[], 1..=1),
    ("concat", &[], -1..=-1),
    ("lower", &["lcase"], 1..=1),
    ("upper", &["ucase"], 1..=1),
    ("char_length", &["character_length"], 1..=1),
    ("left", &[], 2..=2),
    ("right", &[], 2..=2),
    ("locate", &[], 2..=2),
    ("find_in_set", &[], 2..=2),
    ("floor", &[], 1..=1),
    ("ceil", &["ceiling"], 1..=1),
    ("pow", &["power"], 2..=2),
    ("rand", &[], 0..=0),
];

pub(super) fn register_emulation(conn: &Connection, state: &Arc<CallbackState>) -> rusqlite::Result<()> {
    conn.create_collation(TEXT_COLLATION, collation::compare_text)?;
    conn.create_collation(DECIMAL_COLLATION, decimal::compare_decimals)?;
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_INNOCUOUS;
    let tables = [numbers::FUNCTIONS, strings::FUNCTIONS, dates::FUNCTIONS, json::FUNCTIONS];
    for &(name, function) in tables.into_iter().flatten() {
        // SQLite evaluates a deterministic call with constant arguments once per statement.
        let flags = if name == "rand" { flags } else { flags | FunctionFlags::SQLITE_DETERMINISTIC };
        let register = |name: &str, argument_count| {
            let state = state.clone();
            conn.create_scalar_function(name, argument_count, flags, move |context| {
                to_sqlite_result(function(&Arguments { context, state: &state }))
            })
        };
        register(&format!("mysql_{name}"), -1)?;
        if let Some((_, aliases, counts)) = UNPREFIXED_FUNCTIONS.iter().find(|entry| entry.0 == name) {
            for alias in aliases.iter().chain([&name]) {
                counts.clone().try_for_each(|count| register(alias, count))?;
            }
        }
    }
    aggregates::register_aggregates(conn, state, flags)
}
