//! The life cycle of a transaction: begin, record, commit or roll back.

use std::collections::HashMap;

use indexmap::IndexSet;
use melbis_store_db::{SchemaObject, cells};
use melbis_wire::change::{ChangeId, Preview};
use melbis_wire::{Code, Outcome, Permission, Refusal, StorePath};

use crate::Result;
use crate::change_ids::allocate_change_id;
use crate::journal::{Journal, WRITER_LOCK};
use crate::observer::WriteSet;
use crate::storage::{self, Author, JournalRecord, JournalTotals, RecordKind};
use crate::store::Writers;

/// The maximum total size of one change's records.
const MAX_CHANGE_BYTES: u64 = 256 << 20;
const MAX_SUMMARY_CHARS: usize = 200;

/// Atomic writes to files and rows, which are stored as one change that can be undone.
///
/// Unless it is a dry run, it owns the store's writer lock, so no other request of the engine can modify what
/// this one reads.
#[must_use = "a transaction keeps the writer lock until it is committed or rolled back"]
pub struct Transaction<'a> {
    pub(crate) journal: Journal<'a>,
    pub(crate) author: Author,
    /// The journal's totals when the writer lock was acquired.
    initial_totals: JournalTotals,
    pub(crate) state: TransactionState,
}

#[derive(Default)]
pub(crate) struct TransactionState {
    /// The change id, once the change has a row.
    open_id: Option<ChangeId>,
    /// Whether there is a record other than a table lock.
    pub has_writes: bool,
    pub record_count: u32,
    byte_count: u64,
    summary: String,
    abort_cause: Option<Refusal>,
    /// The permissions that the change requires, if its command declares none.
    pub permissions: Vec<Permission>,
    pub undoes: Vec<ChangeId>,
    /// In a dry run, what would have been written.
    pub written: WriteSet,
    pub locked_tables: IndexSet<String>,
    /// Tables that the author locked before this transaction. They stay locked after it.
    pub prelocked_tables: Vec<String>,
    pub is_dry_run: bool,
    /// Whether the running statement has exceeded the size limit, and continues without records.
    pub is_statement_irreversible: bool,
    pub previews: Vec<Preview>,
    /// The number of ids that a dry run would have allocated, per table.
    pub simulated_id_counts: HashMap<String, u64>,
    /// Temporary tables that a dry run filled from tables that it would have modified.
    pub stale_temp_tables: Vec<String>,
    /// The objects that a dry run would have created or dropped, each with its prefixed table name.
    pub planned_objects: Vec<(String, SchemaObject)>,
}

impl<'a> Journal<'a> {
    /// Waits for the writer lock, and rolls back the change of a crashed request, if any.
    pub fn begin_transaction(self, author: Author) -> Result<Transaction<'a>> {
        self.acquire_writer_lock()?;
        let initial_totals = self
            .recover_open_change()
            .or_else(|refusal| self.writers.db.release_lock(WRITER_LOCK).and(Err(refusal)))?;
        Ok(Transaction { journal: self, author, initial_totals, state: TransactionState::default() })
    }

    /// Begins a transaction whose writes produce previews only. It stores nothing, so it needs neither the
    /// writer lock nor crash recovery.
    pub fn begin_dry_run(self, author: Author) -> Transaction<'a> {
        let state = TransactionState { is_dry_run: true, ..TransactionState::default() };
        Transaction { journal: self, author, initial_totals: JournalTotals::default(), state }
    }
}

impl Transaction<'_> {
    /// Commits the change, or rolls it back on failure. `before_commit` runs in the same database transaction
    /// as the commit, even if nothing was written.
    pub fn commit(mut self, before_commit: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.state.is_dry_run {
            return before_commit();
        }
        if let Err(refusal) = Refusal::catch_panic(|| self.try_commit(before_commit)) {
            return Err(refusal.with_outcome(self.roll_back()));
        }
        tracing::debug!(change = self.id(), records = self.state.record_count, "committed");
        // The change is committed, so errors are ignored. The next commit prunes again.
        let (db, total_bytes) =
            (self.journal.writers.db, self.initial_totals.byte_count + self.state.byte_count);
        let _ = storage::prune_changes(db, self.journal.store.now.as_second(), total_bytes);
        let _ = db.release_lock(WRITER_LOCK);
        Ok(())
    }

    fn try_commit(&mut self, before_commit: impl FnOnce() -> Result<()>) -> Result<()> {
        self.journal.observers.iter().try_for_each(|observer| observer.before_commit(&self.state.written))?;
        self.unlock_all_tables()?;
        // Runs before the commit: after a crash in between, the recovery notifies the observers again.
        self.journal.notify_after_writes(&self.state.written);
        self.journal.writers.db.with_transaction(|| self.close_change().and_then(|()| before_commit()))
    }

    fn close_change(&self) -> Result<()> {
        let (db, state) = (self.journal.writers.db, &self.state);
        let Some(id) = state.open_id else { return Ok(()) };
        if !state.has_writes {
            return storage::discard_change(db, id);
        }
        if !state.undoes.is_empty() {
            storage::mark_undone(db, id, &state.undoes)?;
        }
        storage::close_change(db, id, storage::DONE, &state.summary, state.byte_count)
    }

    /// Rolls back all writes. Those that others have overwritten since are reported as warnings.
    pub fn roll_back(self) -> Outcome {
        if self.state.is_dry_run {
            // A panic may have left the connection in a transaction or a mode.
            let db = self.journal.writers.db;
            let _ = db.is_in_scope().then(|| db.reset_session());
            return Outcome::NotApplied;
        }
        let Err(refusal) = self.journal.roll_back_and_unlock(self.state.open_id) else {
            return Outcome::NotApplied;
        };
        tracing::warn!(change = self.state.open_id, code = refusal.code.name(), "the rollback is pending");
        self.journal.store.add_warning(format!(
            "The rollback is not finished, and the next call resumes it. It failed with: {refusal}"
        ));
        if self.state.has_writes { Outcome::RollbackPending } else { Outcome::NotApplied }
    }

    /// Requests a rollback instead of the commit, for a handler whose reply reports `cause` as data.
    pub fn abort_with(&mut self, cause: Refusal) {
        self.state.abort_cause = Some(cause);
    }

    /// The cause given to [`Self::abort_with`].
    pub fn abort_cause(&self) -> Option<&Refusal> {
        self.state.abort_cause.as_ref()
    }

    /// Runs `write` with the store's write handles. Neither rollback nor undo reverts it; `reason` says why
    /// that is correct.
    pub fn write_unjournaled<T>(&mut self, reason: &'static str, write: impl FnOnce(Writers) -> T) -> T {
        tracing::debug!(reason, "writing without a record");
        write(self.journal.writers)
    }

    /// The user and the request that make the change.
    pub fn author(&self) -> &Author {
        &self.author
    }

    pub fn is_dry_run(&self) -> bool {
        self.state.is_dry_run
    }

    /// Returns the previews of a dry run's writes.
    pub fn previews(&self) -> Vec<Preview> {
        self.state.previews.clone()
    }

    /// Returns whether this dry run has skipped a write to `table`, so that reading it returns stale data.
    pub fn is_read_stale(&self, table: &str) -> bool {
        let state = &self.state;
        state.is_dry_run
            && (state.written.tables.contains(table)
                || state.stale_temp_tables.iter().any(|name| name == table))
    }

    /// Returns the change id, or `None` if nothing has been written.
    pub fn id(&self) -> Option<ChangeId> {
        self.state.open_id.filter(|_| self.state.has_writes)
    }

    /// Sets the summary that the change list shows. Returns the change id.
    pub fn set_summary(&mut self, summary: impl AsRef<str>) -> Option<ChangeId> {
        self.state.summary = summary.as_ref().chars().take(MAX_SUMMARY_CHARS).collect();
        self.id()
    }

    /// Schedules cache invalidation for `table`. Row writes do this automatically.
    pub fn mark_table_dirty(&mut self, table: &str) {
        self.state.written.tables.insert(table.to_owned());
    }

    /// Returns the unprefixed names of the modified tables.
    pub fn dirty_tables(&self) -> Vec<String> {
        self.state.written.tables.iter().cloned().collect()
    }

    /// Returns the written paths, including the source and destination of each rename.
    pub fn touched_files(&self) -> Vec<StorePath> {
        self.state.written.files.iter().cloned().collect()
    }

    /// Records an irreversible write. Afterwards the call must not be retried, even after a rollback.
    /// `tables` are the tables that it may modify, for cache invalidation.
    pub fn record_irreversible_write(&mut self, description: &str, tables: &[String]) -> Result<()> {
        let description: String = self
            .journal
            .store
            .secrets
            .mask_message(description.into())
            .chars()
            .take(MAX_SUMMARY_CHARS)
            .collect();
        self.record_write(
            RecordKind::Irreversible,
            &description.replace('\n', " "),
            tables.join("\n").as_bytes(),
        )?;
        self.journal
            .writers
            .db
            .insert_if_absent(
                "{DBNICK}_mcp_call (id, user_id, at)",
                cells![&self.author.call_id, self.author.user_id, self.journal.store.now.as_second()],
            )
            .map(drop)
    }

    /// Allocates the change id and inserts its row, unless the change is already open.
    pub(crate) fn open_change(&mut self) -> Result<ChangeId> {
        if self.state.is_dry_run {
            return Err(Refusal::from_internal_error("a dry run cannot open a change"));
        }
        let JournalTotals { last_change, byte_count, .. } = self.initial_totals;
        if let Some(id) = self.state.open_id {
            return Ok(id);
        }
        let id = allocate_change_id(self.journal.store.site, last_change);
        self.state.permissions.extend(self.author.permission);
        let (db, created_at) = (self.journal.writers.db, self.journal.store.now.as_second());
        storage::insert_open_change(db, id, &self.author, created_at, &self.state.permissions, byte_count)?;
        Ok(*self.state.open_id.insert(id))
    }

    /// Fails if `byte_count` more bytes would exceed [`MAX_CHANGE_BYTES`].
    pub(crate) fn check_size_limit(&self, byte_count: u64) -> Result<()> {
        if self.state.byte_count + byte_count > MAX_CHANGE_BYTES {
            Err(build_size_limit_error())
        } else {
            Ok(())
        }
    }

    /// Stores a record without counting it as applied.
    pub(crate) fn append_record(
        &mut self,
        kind: RecordKind,
        subject: &str,
        row_count: usize,
        image: &[u8],
    ) -> Result<JournalRecord> {
        self.check_size_limit(image.len() as u64)?;
        let change_id = self.open_change()?;
        let state = &mut self.state;
        let record = JournalRecord {
            change_id,
            seq: state.record_count,
            kind,
            subject: subject.to_owned(),
            row_count,
        };
        record.insert_with_image(self.journal.writers.db, image)?;
        state.record_count += 1;
        state.byte_count += image.len() as u64;
        state.has_writes |= kind != RecordKind::TableLock;
        tracing::trace!(change = change_id, seq = record.seq, kind = kind.as_str(), row_count, "recorded");
        state.written.files.extend(record.parse_paths());
        Ok(record)
    }

    /// Stores a record and counts it as applied. The caller performs the write next.
    pub(crate) fn record_write(&mut self, kind: RecordKind, subject: &str, image: &[u8]) -> Result<()> {
        let db = self.journal.writers.db;
        self.check_size_limit(image.len() as u64)?;
        db.with_transaction(|| {
            let record = self.append_record(kind, subject, 0, image)?;
            storage::set_applied_count(db, record.change_id, record.seq + 1)
        })
    }
}

fn build_size_limit_error() -> Refusal {
    Refusal::new(
        Code::TooLarge,
        format!(
            "the undo records would take over {} MiB, the maximum for one change. Split the work into \
             several calls.",
            MAX_CHANGE_BYTES >> 20
        ),
    )
}
