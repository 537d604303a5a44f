//! Engine detection and store health checks.

use serde::{Deserialize, Serialize};

use crate::command::commands;
use crate::{Refusal, VERSION};

commands! {
    Examine "health.examine" Read -> Vec<CheckResult>;
}

/// A hosted engine's response to an unsigned `GET`.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionInfo {
    /// Always `melbis-engine`.
    pub engine: String,
    /// The protocol [`VERSION`].
    pub wire: u32,
}

impl VersionInfo {
    /// Returns the version information of this build.
    pub fn new_current() -> Self {
        Self { engine: "melbis-engine".into(), wire: VERSION }
    }
}

/// Checks the engine's dependencies, without modifying the store.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examine;

/// The result of one check.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckResult {
    /// A short name of the check.
    pub subject: String,
    #[serde(rename = "verdict")]
    pub status: CheckStatus,
    /// The details, with a hint if action is needed.
    pub text: String,
}

/// The status of a health check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// The check passed.
    Ok,
    /// The store is usable, but needs attention.
    Warning,
    /// Some or all operations are unavailable.
    Failed,
}

impl CheckResult {
    /// Creates a passed check from `Ok(details)`, and a failed check from `Err`.
    pub fn from_result(subject: &str, result: Result<String, Refusal>) -> Self {
        let status = if result.is_ok() { CheckStatus::Ok } else { CheckStatus::Failed };
        Self { subject: subject.into(), status, text: result.unwrap_or_else(|refusal| refusal.to_string()) }
    }

    /// Creates a passed check.
    pub fn new_ok(subject: &str, text: impl Into<String>) -> Self {
        Self { subject: subject.into(), status: CheckStatus::Ok, text: text.into() }
    }

    /// Creates a warning, which blocks no operation.
    pub fn new_warning(subject: &str, text: impl Into<String>) -> Self {
        Self { subject: subject.into(), status: CheckStatus::Warning, text: text.into() }
    }
}
