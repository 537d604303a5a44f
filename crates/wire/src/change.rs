//! Commands and types to list, undo and preview the journal's changes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::command::commands;

commands! {
    List "change.list" Read -> ChangePage;
    Undo "change.undo" Destroy -> UndoReply;
}

/// The id of a change in the journal.
pub type ChangeId = u64;

/// Lists changes, newest first. Each requires the permission to read its subject.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct List {
    /// Only this change.
    pub id: Option<ChangeId>,
    /// Only the changes with this topic.
    pub topic: Option<String>,
    /// Only changes older than this one.
    pub before: Option<ChangeId>,
    /// The maximum number of changes.
    pub limit: Option<usize>,
    /// Whether to include the diff of each change.
    pub diff: bool,
}

/// A page of the journal.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangePage {
    /// The changes.
    pub changes: Vec<ChangeSummary>,
    /// The `before` value for the next page, if there may be one.
    pub next: Option<ChangeId>,
    /// The diff of the changes, if requested.
    pub diff: String,
}

/// The summary of one change.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeSummary {
    /// The change id.
    pub id: ChangeId,
    /// The start time, by the store's clock.
    pub time: String,
    /// The author's login.
    pub user: String,
    /// The topic of the conversation that made it.
    pub topic: String,
    /// A one-line description.
    #[serde(rename = "what")]
    pub description: String,
    /// `done`, `irreversible`, `undone by <id>` or `partly rolled back`.
    pub state: String,
}

/// Reverts changes, newest first, as one new change. Each requires the permission that was used to make it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Undo {
    /// The changes to revert.
    pub selection: Selection,
    /// Whether to skip data that has changed since and revert the rest, instead of failing.
    pub skip_conflicts: bool,
}

/// Which changes to undo.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// The changes with these ids.
    Ids(Vec<ChangeId>),
    /// All of the caller's changes with this topic that have not been undone.
    Topic(String),
}

/// The result of an undo.
#[derive(Debug, Serialize, Deserialize)]
pub struct UndoReply {
    /// The id of the undo's change. `None` if nothing had to be written.
    pub change: Option<ChangeId>,
    /// The ids of the reverted changes.
    pub undone: Vec<ChangeId>,
    /// What was not reverted: conflicts skipped by `skip_conflicts`, and the runs of AI tools in a topic.
    #[serde(rename = "kept", default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// The files that were restored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<crate::StorePath>,
    /// The ids of the notes that were restored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub note_ids: Vec<u32>,
    /// The ids of the repository's topics whose records were restored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repo_topic_ids: Vec<u32>,
}

/// What one step of a dry run would do to one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// The unprefixed table name.
    pub table: String,
    /// `insert`, `update`, `delete`, a schema edit such as `create column brand.note`, or `irreversible` or
    /// `skipped` for a step that was not run.
    pub action: String,
    /// How many rows would change.
    pub rows: u64,
    /// The first few of them.
    pub sample: Vec<RowPreview>,
    /// Why a real run may differ, if it may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inexact: Option<String>,
}

/// One row before and after. An update shows the cells that differ; other actions omit empty cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowPreview {
    /// The row's key.
    pub key: Map<String, Value>,
    /// The current cells.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub before: Map<String, Value>,
    /// The cells after the write.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub after: Map<String, Value>,
}
