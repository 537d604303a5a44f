//! Database commands: table structure, pools of steps, and table locks.

mod step;

use serde::{Deserialize, Serialize};

pub use self::step::*;
use crate::Refusal;
use crate::change::{ChangeId, Preview};
use crate::command::commands;

commands! {
    Tables "db.tables" Read needs DbTables -> Vec<String>;
    Describe "db.describe" Read needs DbTables -> TableStructure;
    Read "db.read" Read needs DbSelect -> Report;
    Execute "db.execute" Destroy needs DbExecute -> Report;
    Locks "db.locks" Read needs DbLocks -> Vec<Lock>;
    Unlock "db.unlock" Destroy needs DbUnlocks -> Vec<Lock>;
}

/// Lists the prefixed names of all tables and views.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tables {}

/// Describes one table.
#[derive(Debug, Serialize, Deserialize)]
pub struct Describe {
    /// The table name, with or without the prefix.
    pub name: String,
}

/// The structure of a table.
#[derive(Debug, Serialize, Deserialize)]
pub struct TableStructure {
    /// The prefixed table name.
    pub name: String,
    /// Its storage engine, or `VIEW`.
    pub engine: String,
    /// Whether its ids come from the store's generators.
    pub has_generator: bool,
    /// The name, MySQL type and key type of each column.
    pub columns: Vec<[String; 3]>,
}

/// Runs read-only steps.
#[derive(Debug, Serialize, Deserialize)]
pub struct Read {
    /// The steps, in order.
    pub steps: Vec<Step>,
}

/// Runs steps of any kind atomically, as one change.
#[derive(Debug, Serialize, Deserialize)]
pub struct Execute {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// Previews the steps without applying them.
    pub dry_run: bool,
}

/// The result of a pool.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The result of each completed step.
    pub steps: Vec<StepResult>,
    /// The error of the next step. The writes of the earlier steps are then rolled back.
    pub error: Option<Refusal>,
    /// The effects of the entire pool.
    pub effects: Effects,
}

/// The effects of a pool on the store.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Effects {
    /// The tables that were marked as changed.
    pub changed: Vec<String>,
    /// The tables that the pool locked and unlocked.
    pub unlocked: Vec<String>,
    /// The id of the pool's change, if it wrote anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
    /// Whether the engine rolled back the earlier steps after a failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// What a dry run would write, by table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<Vec<Preview>>,
    /// Milliseconds spent in the engine.
    pub ms: u64,
}

/// Lists the table locks that can block the user.
#[derive(Debug, Serialize, Deserialize)]
pub struct Locks {}

/// A table lock.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    /// The unprefixed table name.
    pub table: String,
    /// The name of the lock's owner.
    pub user: String,
    /// The command of the operation that owns the lock.
    pub command: String,
    /// That operation's path in the permission tree.
    pub operation: String,
    /// The acquisition time, by the store's clock.
    pub since: String,
}

/// Releases the user's locks that belong to no operation.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unlock {
    /// Only the locks on these tables.
    pub tables: Option<Vec<String>>,
}
