//! The store event that triggers a dispatcher run.

use serde::{Deserialize, Serialize};

/// A row of `user_event`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// The event id.
    pub id: u64,
    /// The user who caused it. `None` is the store itself.
    pub user_id: Option<u32>,
    /// Its kind, such as `kNewOrder`.
    pub key: String,
    /// Its state, such as `ALONE`.
    pub state: String,
    /// When it happened, by the store's clock.
    pub time: String,
    /// The payload: JSON, or else a string. It is `null` for a user to whom the event is not addressed.
    pub data: serde_json::Value,
}

/// The second user that an event names, whose grants of AI tools the run may use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    /// The user id.
    pub id: u32,
    /// The login.
    pub login: String,
    /// The display name.
    pub name: String,
    /// The symbolic name of the account's group.
    pub group: Option<String>,
}
