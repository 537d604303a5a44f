//! Dispatcher runs: unattended conversations that a store event starts.

use melbis_wire::{Code, Refusal};
use serde::Serialize;

/// A run, identified by its event id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Run(u64);

impl Run {
    /// Returns the run of this process, whose event id the Dispatcher sets in `MELBIS_ID`.
    pub fn from_env() -> Result<Option<Self>, Refusal> {
        let variable = std::env::var_os("MELBIS_ID").unwrap_or_default();
        match variable.to_string_lossy().trim() {
            "" => Ok(None),
            id => id.parse().map(|id| Some(Self(id))).map_err(|_| {
                Refusal::new(
                    Code::BadArgument,
                    format!(
                        "MELBIS_ID is `{id:.40}`, not an event id. The owner must correct the Dispatcher's \
                         command."
                    ),
                )
            }),
        }
    }

    /// The event id, or `None` for a test run.
    pub fn event_id(self) -> Option<u64> {
        Some(self.0).filter(|id| *id != 0)
    }

    pub fn is_test(self) -> bool {
        self.event_id().is_none()
    }

    pub(crate) fn to_directory_name(self) -> String {
        self.0.to_string()
    }

    /// Returns the instructions for the agent in this run.
    pub fn get_instructions(self) -> &'static str {
        match self.event_id() {
            Some(_) => {
                "A store event started this run. No user is present: ask nothing, and use the topic `event`."
            }
            None => {
                "This is the Dispatcher's test run. No user is present: ask nothing, sign in with the topic \
                 `event`, and write nothing."
            }
        }
    }
}
