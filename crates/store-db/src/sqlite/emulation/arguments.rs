//! The arguments and the result of an emulated function.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use melbis_sql::sqlite::format_unsupported;
use melbis_wire::Cell;
use rusqlite::functions::Context;
use rusqlite::types::{Value, ValueRef};

use super::super::MAX_VALUE_BYTES;
use super::super::callback_state::CallbackState;
use super::decimal::Decimal;
use super::numbers::{Number, format_double};

/// Why a function has no value.
pub(super) enum Failure {
    /// The result is `NULL`.
    Null,
    /// The statement fails with this message.
    Error(String),
}

pub(super) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn from_unsupported(subject: &str) -> Self {
        Self::Error(format_unsupported(subject))
    }
}

pub(super) struct Arguments<'a> {
    pub context: &'a Context<'a>,
    pub state: &'a CallbackState,
}

/// Each getter fails with [`Failure::Null`] if the argument is `NULL` or absent.
impl Arguments<'_> {
    pub fn len(&self) -> usize {
        self.context.len()
    }

    pub fn get_value(&self, index: usize) -> ValueRef<'_> {
        if index < self.len() { self.context.get_raw(index) } else { ValueRef::Null }
    }

    pub fn is_null(&self, index: usize) -> bool {
        self.get_value(index) == ValueRef::Null
    }

    pub fn get_text(&self, index: usize) -> Result<Cow<'_, str>> {
        match self.get_value(index) {
            ValueRef::Null => Err(Failure::Null),
            ValueRef::Integer(number) => Ok(number.to_string().into()),
            ValueRef::Real(number) => Ok(format_double(number).into()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => str::from_utf8(bytes)
                .map(Cow::from)
                .map_err(|_| Failure::from_unsupported("text that is not UTF-8")),
        }
    }

    pub fn get_bytes(&self, index: usize) -> Result<Cow<'_, [u8]>> {
        match self.get_value(index) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Ok(bytes.into()),
            _ => Ok(self.get_text(index)?.into_owned().into_bytes().into()),
        }
    }

    /// Text is a computed `DECIMAL`.
    pub fn get_number(&self, index: usize) -> Result<Number> {
        match self.get_value(index) {
            ValueRef::Integer(number) => Ok(Number::Integer(number)),
            ValueRef::Real(number) => Ok(Number::Double(number)),
            _ => Decimal::from_text(&self.get_text(index)?).map(Number::Decimal),
        }
    }

    pub fn get_integer(&self, index: usize) -> Result<i64> {
        self.get_number(index)?.to_integer()
    }

    /// Returns `default` if the argument is absent.
    pub fn get_integer_or(&self, index: usize, default: i64) -> Result<i64> {
        if index < self.len() { self.get_integer(index) } else { Ok(default) }
    }

    pub fn get_double(&self, index: usize) -> Result<f64> {
        self.get_number(index).map(Number::to_double)
    }

    /// Reports what MySQL treats as a warning in a query, and as an error in a write.
    pub fn report_warning(&self, build_message: impl FnOnce() -> String) -> Result<()> {
        if self.state.is_strict.load(Relaxed) { Err(Failure::Error(build_message())) } else { Ok(()) }
    }

    /// Fails if the statement was cancelled or has timed out. A slow function calls it in its loop.
    pub fn check_not_stopped(&self) -> Result<()> {
        self.state.get_stop_reason().map_or(Ok(()), |refusal| Err(Failure::Error(refusal.message)))
    }
}

/// Fails before a result of `byte_count` bytes is allocated, if SQLite would reject it.
pub(super) fn check_result_size(byte_count: usize) -> Result<()> {
    if byte_count > MAX_VALUE_BYTES as usize {
        Err(Failure::Error("string or blob too big".into()))
    } else {
        Ok(())
    }
}

/// Returns `None` for `NULL`.
pub(super) fn to_optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Failure::Null) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn to_sqlite_result(result: Result<Cell>) -> rusqlite::Result<Value> {
    Ok(match result {
        Err(Failure::Error(message)) => return Err(rusqlite::Error::UserFunctionError(message.into())),
        Err(Failure::Null) | Ok(Cell::Null) => Value::Null,
        Ok(Cell::Int(number)) => Value::Integer(number),
        Ok(Cell::Float(number)) => Value::Real(number),
        Ok(Cell::Text(text)) => Value::Text(text),
        Ok(Cell::Bytes(bytes)) => Value::Blob(bytes),
    })
}
