//! Rollback of a change that failed or whose process crashed. It can be interrupted and rerun at any point.

use std::time::Duration;

use indexmap::IndexSet;
use melbis_store_db::{SchemaEdit, Table, cells};
use melbis_wire::change::ChangeId;
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::conflicts::Conflicts;
use crate::file_image::FileOperation;
use crate::journal::{Journal, WRITER_LOCK};
use crate::observer::WriteSet;
use crate::revert::{RevertTarget, revert_records};
use crate::row_image::{CellConflict, Reversal};
use crate::schema_image::apply_inverse;
use crate::storage::{self, JournalRecord, JournalTotals, RecordKind};

/// Each attempt waits one second for the table lock, then lets queued storefront queries proceed.
const MAX_LOCK_ATTEMPTS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The request that wrote the change is rolling it back.
    Failure,
    Crash,
    /// One statement failed. Its table is still locked, so every difference is that statement's.
    FailedStatement,
}

impl Journal<'_> {
    /// Rolls back the open change of a crashed request, if any, without waiting for a running writer.
    pub fn recover_after_crash(&self) -> Result<()> {
        // A failed rollback is only a warning: the owner needs reads to diagnose it.
        if let Err(refusal) = self.recover_unless_locked()? {
            self.store.add_warning(refusal.to_string());
        }
        Ok(())
    }

    /// The inner result is that of the rollback.
    fn recover_unless_locked(&self) -> Result<Result<()>> {
        let db = self.writers.db;
        if storage::load_journal_totals(db)?.open_change.is_none()
            || !db.acquire_lock(WRITER_LOCK, Duration::ZERO)?
        {
            return Ok(Ok(()));
        }
        let result = self.recover_open_change().map(drop);
        db.release_lock(WRITER_LOCK).map(|()| result)
    }

    /// Requires the writer lock, under which an open change can only belong to a crashed request.
    pub(crate) fn recover_open_change(&self) -> Result<JournalTotals> {
        let totals = storage::load_journal_totals(self.store.db)?;
        let Some(id) = totals.open_change else { return Ok(totals) };
        tracing::warn!(change = id, "rolling back an interrupted change");
        let unreverted = self.roll_back_change(id, Cause::Crash).map_err(|refusal| {
            refusal.map_message(|message| {
                format!(
                    "change {id} was interrupted, and nothing can be written until it is rolled back. Its \
                     records are retained, and each call retries. The rollback failed with: {message}"
                )
            })
        })?;
        // The caller may lack permission to view the values.
        let details = if unreverted.is_empty() { "" } else { " Some writes remain: its diff lists them." };
        self.store.add_warning(format!("Change {id} was interrupted, and has been rolled back.{details}"));
        storage::load_journal_totals(self.store.db)
    }

    /// Rolls back the current request's change, if it has one, and releases the writer lock.
    pub(crate) fn roll_back_and_unlock(&self, id: Option<ChangeId>) -> Result<()> {
        let db = self.writers.db;
        // A panic has left the connection in a transaction or with tables locked.
        if db.is_in_scope() {
            db.reset_session()?;
            return self.recover_unless_locked()?;
        }
        let unreverted = id.map(|id| self.roll_back_change(id, Cause::Failure)).transpose();
        db.release_lock(WRITER_LOCK)?;
        for line in unreverted?.unwrap_or_default() {
            self.store.add_warning(format!("Not rolled back: {line}."));
        }
        Ok(())
    }

    /// Reverts and deletes the `records` of a statement that has just failed, while its table is still locked.
    pub(crate) fn revert_failed_statement(&self, records: &[JournalRecord]) -> Result<()> {
        let mut rollback = Rollback::new(self, Cause::FailedStatement);
        revert_records(&self.store, self.writers, records.iter().rev(), &mut rollback)
    }

    /// Returns a description of each write that could not be reverted.
    fn roll_back_change(&self, id: ChangeId, cause: Cause) -> Result<Vec<String>> {
        let _span = tracing::debug_span!("rollback", change = id).entered();
        let db = self.writers.db;
        let sql = "SELECT user_id, applied, COALESCE(report, '') FROM {DBNICK}_mcp_change WHERE id = ?";
        let (user_id, applied_count, previous_report) = db.query_first(sql, cells![id])?.unwrap_or_default();
        let mut rollback = Rollback { user_id, applied_count, previous_report, ..Rollback::new(self, cause) };
        let records = storage::load_records(db, id)?;
        let applied = records.iter().rev().filter(|record| record.seq < applied_count);
        revert_records(&self.store, self.writers, applied, &mut rollback)?;

        let written = self.collect_write_set(&records)?;
        if cause == Cause::Crash {
            for directory in written.files.iter().map(|path| path.get_parent()).collect::<IndexSet<_>>() {
                let _ = self.writers.site.remove_stale_temp_files(directory.as_ref());
            }
        }
        self.notify_after_writes(&written);

        let unreverted = rollback.format_report();
        db.with_transaction(|| match unreverted.as_slice() {
            [] => storage::discard_change(db, id),
            _ => storage::close_change(db, id, storage::ROLLED_BACK, "", storage::load_change_size(db, id)?),
        })?;
        Ok(unreverted)
    }

    fn collect_write_set(&self, records: &[JournalRecord]) -> Result<WriteSet> {
        let (db, mut written) = (self.store.db, WriteSet::default());
        for record in records {
            match record.kind {
                RecordKind::Rows(_) | RecordKind::Schema => {
                    written.tables.extend([db.to_unprefixed_name(&record.subject).to_owned()])
                }
                RecordKind::Irreversible => written
                    .tables
                    .extend(String::from_utf8_lossy(&record.load_image(db)?).lines().map(str::to_owned)),
                _ => written.files.extend(record.parse_paths()),
            }
        }
        Ok(written)
    }
}

/// Writes directly to the store, and lowers the change's `applied` count with each record.
struct Rollback<'a> {
    journal: &'a Journal<'a>,
    cause: Cause,
    user_id: u64,
    /// The change's `applied` count when this attempt began.
    applied_count: u32,
    /// The report that earlier attempts saved.
    previous_report: String,
    conflicts: Conflicts,
    saved_conflict_count: usize,
}

impl<'a> Rollback<'a> {
    fn new(journal: &'a Journal<'a>, cause: Cause) -> Self {
        let (user_id, applied_count, previous_report, conflicts, saved_conflict_count) = Default::default();
        Self { journal, cause, user_id, applied_count, previous_report, conflicts, saved_conflict_count }
    }

    fn format_report(&self) -> Vec<String> {
        let lines = self.previous_report.lines().map(str::to_owned).chain(self.conflicts.to_lines());
        Vec::from_iter(lines.collect::<IndexSet<_>>())
    }

    /// The report is saved incrementally, because the rollback may crash too.
    fn save_report(&mut self, id: ChangeId) -> Result<()> {
        if self.saved_conflict_count < self.conflicts.count() {
            let sql = "UPDATE {DBNICK}_mcp_change SET report = ? WHERE id = ?";
            self.journal.writers.db.execute_sql(sql, cells![self.format_report().join("\n"), id])?;
            self.saved_conflict_count = self.conflicts.count();
        }
        Ok(())
    }
}

impl RevertTarget for Rollback<'_> {
    fn run_revert(&mut self, record: &JournalRecord, revert: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let db = self.journal.writers.db;
        if self.cause == Cause::FailedStatement {
            return revert(self)
                .and_then(|()| storage::delete_records_from(db, record.change_id, record.seq));
        }
        let mut attempts = 1..MAX_LOCK_ATTEMPTS;
        loop {
            match revert(self) {
                Ok(()) => break,
                Err(refusal) if refusal.code == Code::TableBusy && attempts.next().is_some() => {}
                // A retry or a repair resolves these. Failing on any other error would block writes forever.
                Err(refusal) if is_transient_error(&refusal, record) => {
                    return Err(
                        refusal.map_message(|message| format!("the table {}: {message}", record.subject))
                    );
                }
                Err(refusal) => {
                    self.conflicts
                        .add_conflict(|| format!("{} ({refusal})", record.subject.replace('\n', " to ")));
                    break;
                }
            }
        }
        self.save_report(record.change_id)?;
        storage::set_applied_count(db, record.change_id, record.seq)
    }

    fn was_interrupted(&self, record: &JournalRecord) -> bool {
        record.seq + 1 == self.applied_count
    }

    fn with_table_locked(
        &mut self,
        table: &Table,
        operation: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let db = self.journal.writers.db;
        db.with_tables_locked(&storage::list_write_locks(db, table), || operation(self))
    }

    fn write_rows(&mut self, record: &JournalRecord, table: &Table, reversal: &Reversal) -> Result<()> {
        let db = self.journal.writers.db;
        self.save_report(record.change_id)?;
        if reversal.rows.is_empty() {
            return storage::set_applied_count(db, record.change_id, record.seq);
        }
        let statement = reversal.stage_rows(db, table)?.prepare_write(&reversal.layout.columns)?;
        db.execute_pair(&statement, &storage::format_set_applied(db, record.change_id, record.seq))
    }

    fn write_schema(&mut self, record: &JournalRecord, inverse: &SchemaEdit) -> Result<()> {
        self.save_report(record.change_id)?;
        apply_inverse(self.journal.writers.db, &record.subject, inverse)
    }

    fn write_file(&mut self, operation: &FileOperation) -> Result<()> {
        operation.apply_to_site(self.journal.writers.site)
    }

    fn report_cell_conflict(&mut self, conflict: CellConflict) {
        if self.cause != Cause::FailedStatement {
            self.conflicts.add_conflict(|| (conflict.describe)(self.journal.store.secrets));
        }
    }

    fn report_conflict(&mut self, description: String) {
        self.conflicts.add_conflict(|| description);
    }

    fn skip_record(&mut self, record: &JournalRecord) -> Result<()> {
        let db = self.journal.writers.db;
        match record.kind {
            RecordKind::TableLock => {
                let locked_at = record.load_image(db)?;
                db.release_oper_block(&record.subject, self.user_id, &String::from_utf8_lossy(&locked_at))?;
            }
            RecordKind::Irreversible => self
                .conflicts
                .add_conflict(|| format!("whatever this irreversible step did: {}", record.subject)),
            _ => {}
        }
        Ok(())
    }
}

fn is_transient_error(refusal: &Refusal, record: &JournalRecord) -> bool {
    let is_table_record =
        matches!(record.kind, RecordKind::Rows(_) | RecordKind::Schema | RecordKind::TableLock);
    is_table_record && matches!(refusal.code, Code::TableBusy | Code::StoreBroken | Code::Cancelled)
}
