//! Row operations on a store: pools of steps, and element files. All writes go through a journal transaction.
//!
//! It does not check permissions, and accesses the request only through [`PoolHost`].

mod files;
mod pool;
mod relations;
mod tables;

pub use files::{Entity, MAX_FILES_PER_REQUEST, add_files, attach_files, remove_files};
pub use pool::{PoolHost, run_pool};
pub use relations::Relations;
pub use tables::{load_accessible_table, resolve_unprefixed_names, validate_row};
