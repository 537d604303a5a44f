//! Conversion of MySQL errors to refusals.

use melbis_wire::{Code, Refusal};
use mysql::{DriverError, Error};

use crate::backend;

const SHUTTING_DOWN: u16 = 1053;
const NO_SUCH_TABLE: u16 = 1146;
const PACKET_TOO_LARGE: u16 = 1153;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
const INTERRUPTED: u16 = 1317;
const GTID_UNSAFE_ENGINE_MIX: u16 = 1785;
const READ_ONLY_TRANSACTION: u16 = 1792;
const EXECUTION_TIME_EXCEEDED: u16 = 3024;
/// A corrupt index or data file: MyISAM's error codes, then the server's.
const TABLE_CORRUPT: &[u16] = &[126, 127, 134, 144, 145, 1034, 1035, 1194, 1195, 1712];
/// A full disk or table, or another failure of the storage engine.
const STORAGE_FAILURE: &[u16] = &[3, 1021, 1030, 1114];
/// `disabled_storage_engines`, `sql_require_primary_key` and `sql_generate_invisible_primary_key`.
const TABLE_REJECTED_BY_SETTING: &[u16] = &[3161, 3750, 4108, 4109];
/// A duplicate entry, and values of a wrong type. Their messages quote a row's value, truncated.
const QUOTES_VALUE: &[u16] = &[1062, 1292, 1366, 1411];
/// MySQL truncates no value below this length.
const MIN_TRUNCATED_BYTES: usize = 60;

pub(super) fn map_database_error(error: Error) -> Refusal {
    let error = match error {
        Error::MySqlError(error) => error,
        Error::DriverError(DriverError::MismatchedStmtParams(placeholder_count, value_count)) => {
            return backend::build_sql_error(&format!(
                "the statement has {placeholder_count} placeholders and {value_count} values"
            ));
        }
        other => return build_connection_lost_error(other),
    };
    let message = error.message;
    match error.code {
        LOCK_WAIT_TIMEOUT | DEADLOCK => backend::build_table_busy_error(),
        SHUTTING_DOWN => build_connection_lost_error(message),
        NO_SUCH_TABLE => backend::build_unknown_table_error(&message),
        INTERRUPTED => backend::build_cancelled_error(),
        READ_ONLY_TRANSACTION => backend::build_read_only_error(),
        EXECUTION_TIME_EXCEEDED => backend::build_timeout_error(),
        PACKET_TOO_LARGE => Refusal::new(
            Code::TooLarge,
            "the statement exceeds MySQL's max_allowed_packet. Send less per call.",
        ),
        code if TABLE_CORRUPT.contains(&code) => Refusal::new(
            Code::StoreBroken,
            format!(
                "MySQL reports a damaged table: {message}. The owner must back up the table's files, then run \
                 REPAIR TABLE on it. That can lose rows, so it is never run automatically."
            ),
        ),
        code if STORAGE_FAILURE.contains(&code) => Refusal::new(
            Code::StoreBroken,
            format!(
                "MySQL could not store the data: {message}. The owner must check the database server's disk."
            ),
        ),
        code if QUOTES_VALUE.contains(&code) => backend::build_sql_error(&remove_truncated_token(message)),
        _ => backend::build_sql_error(&message),
    }
}

/// Removes the last token of a long quoted value. It may be a truncated secret, which no mask recognizes.
fn remove_truncated_token(mut message: String) -> String {
    let end = message.rfind("' for ").or_else(|| message.rfind('\''));
    if let Some((quote_index, end)) = message.find('\'').zip(end)
        && end > quote_index + MIN_TRUNCATED_BYTES
    {
        let prefix_length = message[quote_index + 1..end]
            .trim_end_matches(|character: char| !character.is_whitespace())
            .len();
        message.replace_range(quote_index + 1 + prefix_length..end, "…");
    }
    message
}

fn build_connection_lost_error(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the connection to MySQL failed: {cause}. Try again; if it repeats, the owner must check the \
             database server."
        ),
    )
}

pub(super) fn build_connect_error(error: Error) -> Refusal {
    let cause = match error {
        Error::MySqlError(error) => error.message,
        other => other.to_string(),
    };
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the store's database cannot be opened: {cause}. The owner must check that MySQL runs, and the \
             MELBIS_DB_* keys in config.json."
        ),
    )
}

pub(super) fn is_missing_table(error: &Error) -> bool {
    matches!(error, Error::MySqlError(error) if error.code == NO_SUCH_TABLE)
}

pub(super) fn is_mixed_engine_write(error: &Error) -> bool {
    matches!(error, Error::MySqlError(error) if error.code == GTID_UNSAFE_ENGINE_MIX)
}

pub(super) fn is_rejected_by_setting(error: &Error) -> bool {
    matches!(error, Error::MySqlError(error) if TABLE_REJECTED_BY_SETTING.contains(&error.code))
}
