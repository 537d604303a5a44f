//! Reverts records. Rollback, crash recovery and undo differ only in their [`RevertTarget`].

use melbis_store_db::{Cell, RowWrite, SchemaEdit, Table};

use crate::Result;
use crate::file_image::{self, FileOperation, InverseOperation};
use crate::row_image::{CellConflict, Reversal, RowImage};
use crate::schema_image;
use crate::storage::{JournalRecord, RecordKind};
use crate::store::{Store, Writers};

/// Applies the inverse writes that [`revert_records`] computes, and decides what a conflict means.
pub(crate) trait RevertTarget: Sized {
    /// Runs `revert`, which reverts `record`, and handles its result.
    fn run_revert(&mut self, record: &JournalRecord, revert: impl Fn(&mut Self) -> Result<()>) -> Result<()>;

    /// Whether the write of `record` may have stopped partway.
    fn was_interrupted(&self, record: &JournalRecord) -> bool;

    /// Runs `operation` while nobody else can access `table`.
    fn with_table_locked(
        &mut self,
        table: &Table,
        operation: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()>;

    /// Whether the row with `key`, which `record` inserted, must not be deleted.
    fn is_row_retained(&self, _record: &JournalRecord, _key: &[Cell]) -> bool {
        false
    }

    fn write_rows(&mut self, record: &JournalRecord, table: &Table, reversal: &Reversal) -> Result<()>;

    fn write_schema(&mut self, record: &JournalRecord, inverse: &SchemaEdit) -> Result<()>;

    fn write_file(&mut self, operation: &FileOperation) -> Result<()>;

    /// Reports a row or cell that is left as someone else has written it.
    fn report_cell_conflict(&mut self, conflict: CellConflict);

    /// Reports a file, directory or schema object that is left as someone else has written it.
    fn report_conflict(&mut self, description: String);

    /// Handles a record with no inverse write: a table lock, an irreversible write, or a file to leave as it is.
    fn skip_record(&mut self, record: &JournalRecord) -> Result<()>;
}

/// Reverts `newest_first`. Each file and cell is first compared with the value that its record wrote, so later
/// writes by others are preserved.
pub(crate) fn revert_records<'r>(
    store: &Store,
    writers: Writers,
    newest_first: impl IntoIterator<Item = &'r JournalRecord>,
    target: &mut impl RevertTarget,
) -> Result<()> {
    newest_first.into_iter().try_for_each(|record| {
        tracing::trace!(
            change = record.change_id,
            seq = record.seq,
            kind = record.kind.as_str(),
            "reverting"
        );
        target.run_revert(record, |target| match record.kind {
            RecordKind::Rows(write) => revert_rows(writers, record, write, target),
            RecordKind::Schema => revert_schema(writers, record, target),
            RecordKind::TableLock | RecordKind::Irreversible => target.skip_record(record),
            _ => revert_file(store, record, target),
        })
    })
}

fn revert_rows(
    Writers { db, .. }: Writers,
    record: &JournalRecord,
    write: RowWrite,
    target: &mut impl RevertTarget,
) -> Result<()> {
    let image = RowImage::from_bytes(write, record.row_count, &record.load_image(db)?)?;
    let table = image.load_matching_table(db, &record.subject)?;
    target.with_table_locked(&table, |target| {
        let mut reversal =
            image.compute_reversal(db, &table, |conflict| target.report_cell_conflict(conflict))?;
        if write == RowWrite::Insert {
            reversal.rows.retain(|row| !target.is_row_retained(record, &row[..image.layout.key.len()]));
        }
        reversal.remove_collisions(db, &table, |conflict| target.report_cell_conflict(conflict))?;
        target.write_rows(record, &table, &reversal)
    })
}

fn revert_schema(
    Writers { db, .. }: Writers,
    record: &JournalRecord,
    target: &mut impl RevertTarget,
) -> Result<()> {
    let edit = schema_image::decode_edit(&record.load_image(db)?)?;
    let (inverse, conflicts) = schema_image::compute_inverse(db, &record.subject, &edit)?;
    conflicts.into_iter().for_each(|description| target.report_conflict(description));
    if inverse.is_empty() {
        return Ok(());
    }
    target.write_schema(record, &inverse)
}

fn revert_file(store: &Store, record: &JournalRecord, target: &mut impl RevertTarget) -> Result<()> {
    let image = record.load_image(store.db)?;
    match file_image::compute_inverse(store.site, record, &image, target.was_interrupted(record))? {
        InverseOperation::Apply(operation) => target.write_file(&operation),
        InverseOperation::Noop => target.skip_record(record),
        InverseOperation::Conflict(description) => {
            target.report_conflict(description);
            Ok(())
        }
    }
}
