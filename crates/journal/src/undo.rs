//! Undo: reverts finished changes by journalled writes, so that the undo can itself be undone.

use melbis_store_db::{Cell, SchemaEdit, Table};
use melbis_wire::change::ChangeId;
use melbis_wire::{Code, Refusal, StorePath};

use crate::conflict_scan::ConflictScanner;
use crate::conflicts::Conflicts;
use crate::entry::ChangeEntry;
use crate::file_image::FileOperation;
use crate::journal::Journal;
use crate::layout::check_recordable;
use crate::references::{ListRelations, ReferenceChecker, RowSet};
use crate::revert::{RevertTarget, revert_records};
use crate::row_image::{CellConflict, Reversal, encode_key};
use crate::storage::{self, JournalRecord, RecordKind};
use crate::transaction::Transaction;
use crate::{Result, trees};

/// The result of [`Transaction::undo_changes`].
pub struct UndoResult {
    /// The changes that had a reversible write, newest first.
    pub undone_ids: Vec<ChangeId>,
    /// The writes that were skipped.
    pub conflicts: Conflicts,
    /// Derived files that were not restored, and must be rebuilt.
    pub outdated_files: Vec<StorePath>,
}

impl Transaction<'_> {
    /// Reverts `newest_first`. Unless `skip_conflicts` is set, a conflict or an irreversible write is an error.
    pub fn undo_changes(
        &mut self,
        newest_first: &[ChangeEntry],
        skip_conflicts: bool,
        list_relations: ListRelations,
    ) -> Result<UndoResult> {
        let Journal { store, writers, .. } = self.journal;
        let mut records = Vec::new();
        for entry in newest_first {
            records.extend(storage::load_records(store.db, entry.id)?.into_iter().rev());
        }
        if !skip_conflicts {
            check_reversible(&records)?;
        }
        let references = ReferenceChecker::load(store, &records, list_relations)?;
        let (mut conflicts, mut conflicting_rows) = Default::default();
        if !skip_conflicts || references.has_deleted_parents() {
            (conflicts, conflicting_rows) =
                ConflictScanner::new(store, writers.db).find_conflicts(&records)?;
        }
        if skip_conflicts {
            // The revert reports them again.
            conflicts = Conflicts::default();
        }
        let referenced_rows = references.find_referenced_rows(&conflicting_rows, &mut conflicts)?;
        if !skip_conflicts {
            check_no_conflicts(&conflicts)?;
        }

        let is_reversible = |record: &&JournalRecord| {
            !matches!(record.kind, RecordKind::Irreversible | RecordKind::TableLock)
        };
        let mut undone_ids: Vec<_> =
            records.iter().filter(is_reversible).map(|record| record.change_id).collect();
        undone_ids.dedup();
        self.state.undoes.clone_from(&undone_ids);
        self.state.permissions = newest_first.iter().flat_map(|entry| entry.permissions.clone()).collect();

        let trees = trees::list_consistent_trees(store.db, &records)?;
        let mut undo = Undo {
            transaction: self,
            skip_conflicts,
            referenced_rows,
            conflicts,
            outdated_files: Vec::new(),
        };
        revert_records(&store, writers, &records, &mut undo)?;
        trees::repair_trees(store.db, undo.transaction, &trees, &mut undo.conflicts)?;
        references.report_dangling_references(&mut undo.conflicts)?;
        undo.check_conflicts()?;
        Ok(UndoResult { undone_ids, conflicts: undo.conflicts, outdated_files: undo.outdated_files })
    }
}

/// Writes through the transaction.
struct Undo<'t, 'a> {
    transaction: &'t mut Transaction<'a>,
    skip_conflicts: bool,
    /// Inserted rows that stay, because other rows reference them.
    referenced_rows: RowSet,
    conflicts: Conflicts,
    outdated_files: Vec<StorePath>,
}

impl Undo<'_, '_> {
    fn check_conflicts(&self) -> Result<()> {
        if self.skip_conflicts { Ok(()) } else { check_no_conflicts(&self.conflicts) }
    }
}

impl RevertTarget for Undo<'_, '_> {
    fn run_revert(&mut self, record: &JournalRecord, revert: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        match (record.kind, revert(self)) {
            // The table has been altered or dropped, or rejects the inverse schema edit.
            (RecordKind::Rows(_) | RecordKind::Schema, result) => {
                self.conflicts.catch_conflict(result).map(drop)?
            }
            (_, result) => result?,
        }
        self.check_conflicts()
    }

    fn was_interrupted(&self, _record: &JournalRecord) -> bool {
        false
    }

    fn with_table_locked(
        &mut self,
        table: &Table,
        operation: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        check_recordable(table)?;
        self.transaction.prepare_table_lock(&[table], &[])?.run_locked(|| operation(self))
    }

    fn is_row_retained(&self, record: &JournalRecord, key: &[Cell]) -> bool {
        !self.referenced_rows.is_empty()
            && self.referenced_rows.contains(&(record.subject.clone(), encode_key(key)))
    }

    fn write_rows(&mut self, _record: &JournalRecord, table: &Table, reversal: &Reversal) -> Result<()> {
        let staging_table = reversal.stage_rows(self.transaction.journal.writers.db, table)?;
        self.transaction.apply_staged_rows(&staging_table, &reversal.layout).map(drop)
    }

    fn write_schema(&mut self, record: &JournalRecord, inverse: &SchemaEdit) -> Result<()> {
        self.transaction.apply_inverse_edit(&record.subject, inverse)
    }

    fn write_file(&mut self, operation: &FileOperation) -> Result<()> {
        self.transaction.apply_file_operation(operation)
    }

    fn report_cell_conflict(&mut self, conflict: CellConflict) {
        if !conflict.has_old_value {
            self.conflicts.add_conflict(|| (conflict.describe)(self.transaction.journal.store.secrets));
        }
    }

    fn report_conflict(&mut self, description: String) {
        self.conflicts.add_conflict(|| description);
    }

    fn skip_record(&mut self, record: &JournalRecord) -> Result<()> {
        match record.kind {
            RecordKind::Irreversible => self.conflicts.add_conflict(|| describe_irreversible(record)),
            RecordKind::Derived => self.outdated_files.extend(record.parse_paths()),
            _ => {}
        }
        Ok(())
    }
}

fn check_reversible(records: &[JournalRecord]) -> Result<()> {
    records.iter().find(|record| record.kind == RecordKind::Irreversible).map_or(Ok(()), |record| {
        Err(Refusal::new(
            Code::Irreversible,
            format!(
                "{}. Nothing was undone. Undo the other changes by `ids`; or `skip_conflicts` undoes all \
                 reversible writes, and also skips real conflicts.",
                describe_irreversible(record)
            ),
        ))
    })
}

fn describe_irreversible(record: &JournalRecord) -> String {
    format!("change {} has a step that cannot be undone: {}", record.change_id, record.subject)
}

fn check_no_conflicts(conflicts: &Conflicts) -> Result<()> {
    if conflicts.count() == 0 {
        return Ok(());
    }
    Err(Refusal::new(
        Code::Conflict,
        format!(
            "nothing was undone, because of what has changed since:\n{}\nUndo the later changes first, or \
             ask the user whether to keep these and undo the rest with `skip_conflicts`.",
            conflicts.to_lines().join("\n")
        ),
    ))
}
