//! The failure to rewrite a statement for the staging table.

use melbis_wire::{Code, Refusal};

/// Why a statement cannot run on the staging table.
#[derive(Debug)]
pub enum WriteError {
    /// The statement may be valid, but its effect cannot be staged.
    Unsupported {
        /// A clause that completes "because …".
        reason: String,
        /// An imperative sentence, without the final period.
        hint: &'static str,
    },
    /// The statement is invalid, or the catalog failed.
    Refused(Refusal),
}

pub type Result<T> = std::result::Result<T, WriteError>;

impl WriteError {
    pub(crate) fn from_reason(reason: impl Into<String>, hint: &'static str) -> Self {
        Self::Unsupported { reason: reason.into(), hint }
    }
}

impl From<Refusal> for WriteError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub fn build_sql_error(message: impl Into<String>) -> WriteError {
    Refusal::new(Code::SqlError, message).into()
}

pub fn build_syntax_error() -> WriteError {
    build_sql_error("the statement is not valid in MySQL. Correct its syntax.")
}
