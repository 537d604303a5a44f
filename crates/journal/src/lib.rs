//! The journal: the only way to write a store's files and rows.
//!
//! A [`Transaction`] records the previous state before each write. Rollback, crash recovery and undo revert
//! those records on one path. A store has at most one open change, whose `applied` count is the number of its
//! records that may have reached the store.
//!
//! It knows nothing of handlers, requests or permission checks.

mod change_ids;
mod codec;
mod conflict_scan;
mod conflicts;
mod diff;
mod entry;
mod file_image;
mod files;
mod image_buffer;
mod journal;
mod layout;
mod modify;
mod observer;
mod references;
mod revert;
mod rollback;
mod row_image;
mod rows;
mod schema_change;
mod schema_image;
mod staged_write;
mod storage;
mod store;
mod table_locks;
#[cfg(test)]
mod tests;
mod transaction;
mod trees;
mod undo;
mod written_rows;

pub use conflicts::Conflicts;
pub use diff::format_diff;
pub use entry::{ChangeEntry, find_entries, find_pruned_ids};
pub use journal::Journal;
pub use observer::{Observer, WriteSet};
pub use references::ListRelations;
pub use storage::{Author, MAX_CHANGE_ID};
pub use store::{Store, Warnings, Writers};
pub use transaction::Transaction;
pub use undo::UndoResult;

type Result<T> = std::result::Result<T, melbis_wire::Refusal>;
