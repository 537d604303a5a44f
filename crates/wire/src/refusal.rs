//! The error type shared by all crates and the wire protocol.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Code, Hint};

/// The error of a call. Its text is `CODE: message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {message}", code.name())]
#[non_exhaustive]
pub struct Refusal {
    /// The machine-readable kind of refusal.
    pub code: Code,
    /// The cause, for users and models. It is complete without the hint.
    pub message: String,
    /// The operation that helps next. Each interface renders it with its own names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<Hint>,
    /// The state of a refused write.
    #[serde(default, skip_serializing_if = "Outcome::is_not_applied")]
    pub outcome: Outcome,
}

/// The state of a refused write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The write was not started, or was rolled back.
    #[default]
    NotApplied,
    /// Part of the write is still applied. The next request resumes the rollback.
    RollbackPending,
    /// The write may have been applied.
    #[serde(other)]
    Unknown,
}

impl Outcome {
    fn is_not_applied(&self) -> bool {
        *self == Self::NotApplied
    }
}

thread_local! {
    /// Serde flattens a custom error to text, so the typed refusal bypasses it.
    static VALIDATION_REFUSAL: Cell<Option<Refusal>> = const { Cell::new(None) };
}

impl Refusal {
    /// Creates a refusal. `message` states the cause, and who can fix it.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, outcome: Outcome::NotApplied }
    }

    /// Creates the refusal for an internal error, which no input should be able to cause.
    pub fn from_internal_error(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Error, format!("melbis-mcp failed: {cause}. Report this to its developers."))
    }

    /// Converts a panic in `operation` to a refusal, so that it fails only the current request.
    pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|payload| Err(Self::from_panic(payload)))
    }

    /// Creates the refusal for a caught panic.
    pub fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Self::from_internal_error(text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic"))
    }

    /// Sets the hint.
    pub fn with_hint(self, hint: impl Into<Option<Hint>>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Sets the outcome.
    pub fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// Replaces the message, and keeps the code, the hint and the outcome.
    pub fn map_message(self, map: impl FnOnce(String) -> String) -> Self {
        Self { message: map(self.message), ..self }
    }

    /// Sets the outcome to [`Outcome::Unknown`], and states that at the end of the message.
    pub fn with_unknown_outcome(mut self) -> Self {
        if self.outcome != Outcome::Unknown {
            self.message +=
                " The write may have been applied: look at the list of changes before you repeat it.";
        }
        Self { outcome: Outcome::Unknown, ..self }
    }

    /// Implements `Deserialize` for a string type that `parse` validates, so that
    /// [`Refusal::catch_validation`] can return the refusal of `parse`.
    pub fn deserialize_validated<'de, D: Deserializer<'de>, T>(
        deserializer: D,
        parse: impl FnOnce(String) -> Result<T, Self>,
    ) -> Result<T, D::Error> {
        parse(String::deserialize(deserializer)?).map_err(|refusal| {
            let error = de::Error::custom(&refusal);
            VALIDATION_REFUSAL.set(Some(refusal));
            error
        })
    }

    /// Runs `deserialize`. A failure is the refusal of a validated type, or else is converted by `convert`.
    pub fn catch_validation<T, E>(
        deserialize: impl FnOnce() -> Result<T, E>,
        convert: impl FnOnce(E) -> Self,
    ) -> Result<T, Self> {
        VALIDATION_REFUSAL.take();
        deserialize().map_err(|error| VALIDATION_REFUSAL.take().unwrap_or_else(|| convert(error)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::StorePath;

    #[test]
    fn hint_and_outcome_are_absent_unless_set() {
        let refusal = Refusal::new(Code::NotFound, "gone.");
        assert_eq!(json!(refusal), json!({"code": "NOT_FOUND", "message": "gone."}));
        let refusal = refusal.with_hint(Hint::ListFiles).with_unknown_outcome().with_unknown_outcome();
        assert_eq!(json!([refusal.hint, refusal.outcome]), json!(["list_files", "unknown"]));
        assert_eq!(refusal.message.matches("The write may have been applied").count(), 1);
    }

    #[test]
    fn hint_and_outcome_of_a_newer_engine_are_read_conservatively() {
        let refusal: Refusal =
            from_value(json!({"code": "CONFLICT", "message": "", "hint": "new", "outcome": "new"})).unwrap();
        assert_eq!((refusal.hint, refusal.outcome), (Some(Hint::Unknown), Outcome::Unknown));
    }

    #[test]
    fn validation_keeps_its_code_and_hint_through_serde() {
        let parse = |value| {
            Refusal::catch_validation(|| from_value::<Vec<StorePath>>(value), Refusal::from_internal_error)
        };
        let refusal = parse(json!(["config.json"])).unwrap_err();
        assert_eq!((refusal.code, refusal.hint), (Code::AccessDenied, Some(Hint::ShowConfig)));
        assert_eq!(parse(json!([1])).unwrap_err().code, Code::Error);
    }
}
