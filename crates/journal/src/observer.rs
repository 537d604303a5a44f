//! Checks and side effects that apply to every transaction, whichever handler wrote it.

use indexmap::IndexSet;
use melbis_wire::StorePath;

use crate::Result;
use crate::store::Writers;

/// The files and tables that a change has written.
#[derive(Default)]
pub struct WriteSet {
    /// Includes the source and the destination of each rename.
    pub files: IndexSet<StorePath>,
    /// Unprefixed names.
    pub tables: IndexSet<String>,
}

/// Observes every change. It is not called for a dry run.
pub trait Observer {
    /// Runs when all writes are applied. An error rolls the transaction back.
    fn before_commit(&self, _written: &WriteSet) -> Result<()> {
        Ok(())
    }

    /// Runs when `written` has its final state, in a commit, a rollback or a recovery. A crash can repeat it.
    fn after_writes(&self, _written: &WriteSet, _writers: Writers) {}
}
