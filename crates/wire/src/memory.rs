//! The store's memory: notes that persist across conversations.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::change::ChangeId;
use crate::command::commands;

commands! {
    List "memory.list" Read needs MemoryList -> Vec<NoteSummary>;
    Load "memory.load" Read needs MemoryLoad -> Vec<Note>;
    Save "memory.save" Destroy needs MemorySave -> WriteReply;
    Remove "memory.remove" Destroy needs MemoryRemove -> Option<WriteReply>;
}

/// The kind of note that applies to every session, and must be read before any other operation.
pub const CRITICAL_KIND: &str = "kCritical";
/// The other kinds of note that instruct an agent.
pub const INSTRUCTION_KINDS: [&str; 2] = ["kDirect", "kSkill"];

/// The visibility of a note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    /// Every user.
    All,
    /// The members of one group.
    Group,
    /// One user, who alone can change it.
    #[serde(rename = "own")]
    Private,
}

/// A note without its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoteSummary {
    /// The note id.
    pub id: u32,
    /// Its short name.
    pub name: String,
    /// Its kind, such as [`CRITICAL_KIND`].
    pub kind_key: String,
    /// Its visibility.
    pub level: Visibility,
    /// The group's name, on a group note.
    pub group: String,
    /// A free-form category.
    pub category: String,
    /// A one-line summary.
    pub info: String,
    /// The size of the body in bytes.
    pub size: u64,
    /// The modification time, by the store's clock.
    pub edit_time: String,
}

/// A note with its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// Everything but the body.
    #[serde(rename = "heading")]
    pub summary: NoteSummary,
    /// Simple HTML.
    pub body: String,
    /// The digest of this version of the note, for [`Save::seen`].
    #[serde(rename = "state")]
    pub digest: Digest,
}

/// Lists the notes visible to the user.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct List {
    /// Only the notes that contain this text, case-insensitively.
    pub find: Option<String>,
}

/// Loads notes. Those that do not exist or are hidden from the user are omitted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    /// The note ids.
    pub ids: Vec<u32>,
}

/// Creates a note that the user owns, or updates the given fields of one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Save {
    /// The note to change. Without it, one is created.
    pub id: Option<u32>,
    /// The expected digest of the note, for optimistic locking. The save is refused if it differs.
    pub seen: Option<Digest>,
    /// Required for a new note.
    pub name: Option<String>,
    /// A free-form category.
    pub category: Option<String>,
    /// A one-line summary.
    pub info: Option<String>,
    /// One of the store's kinds of note.
    pub kind_key: Option<String>,
    /// Simple HTML.
    pub body: Option<String>,
}

/// A note that was written or removed.
#[derive(Debug, Serialize, Deserialize)]
pub struct WriteReply {
    /// The note id.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// Its digest after a save, or before a removal.
    #[serde(rename = "state")]
    pub digest: Digest,
    /// The id of the change. `None` if nothing changed.
    pub change: Option<ChangeId>,
}

/// Removes a note that the user owns, if `id` exists.
#[derive(Debug, Serialize, Deserialize)]
pub struct Remove {
    /// The note id.
    pub id: u32,
}
