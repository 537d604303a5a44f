//! Finds the conflicts of an undo before it writes, so that the storefront never sees a rejected undo.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::iter::successors;

use melbis_store_db::{Db, RowWrite};
use melbis_wire::StorePath;

use crate::Result;
use crate::conflicts::Conflicts;
use crate::file_image::{self, InverseOperation};
use crate::references::RowSet;
use crate::row_image::{CellConflict, RowImage, encode_key};
use crate::schema_image;
use crate::storage::{JournalRecord, RecordKind};
use crate::store::Store;

/// Finds conflicts without writing. Only the newest write of each path, row or cell can be compared with
/// the current state; the undo checks older writes when it reverts them.
pub struct ConflictScanner<'a> {
    store: Store<'a>,
    /// The comparison fills a temporary table.
    db: &'a Db,
    /// Hashes of the paths, rows and cells that newer records wrote.
    written_hashes: HashSet<u64>,
    hasher: RandomState,
    conflicts: Conflicts,
    conflicting_rows: RowSet,
}

impl<'a> ConflictScanner<'a> {
    pub fn new(store: Store<'a>, db: &'a Db) -> Self {
        Self {
            store,
            db,
            written_hashes: HashSet::new(),
            hasher: RandomState::new(),
            conflicts: Conflicts::default(),
            conflicting_rows: RowSet::new(),
        }
    }

    /// Also returns the inserted rows that have a conflict, which the undo therefore cannot delete.
    pub fn find_conflicts(mut self, newest_first: &[JournalRecord]) -> Result<(Conflicts, RowSet)> {
        let (mut written_tables, mut altered_tables) = (HashSet::new(), HashSet::new());
        for record in newest_first {
            match record.kind {
                RecordKind::TableLock | RecordKind::Irreversible | RecordKind::Derived => {}
                // The table does not yet have the schema that this record wrote to.
                RecordKind::Rows(_) if altered_tables.contains(&record.subject) => {}
                RecordKind::Rows(write) => {
                    written_tables.insert(&record.subject);
                    self.scan_rows(record, write)?;
                }
                RecordKind::Schema => {
                    altered_tables.insert(&record.subject);
                    if written_tables.insert(&record.subject) {
                        self.scan_schema(record)?;
                    }
                }
                _ => self.scan_files(record)?,
            }
        }
        Ok((self.conflicts, self.conflicting_rows))
    }

    fn scan_schema(&mut self, record: &JournalRecord) -> Result<()> {
        let edit = schema_image::decode_edit(&record.load_image(self.db)?)?;
        let (_, conflicts) = schema_image::compute_inverse(self.db, &record.subject, &edit)?;
        conflicts.into_iter().for_each(|conflict| self.conflicts.add_conflict(|| conflict));
        Ok(())
    }

    fn scan_files(&mut self, record: &JournalRecord) -> Result<()> {
        let paths = record.parse_paths();
        let mut with_ancestors =
            paths.iter().flat_map(|path| successors(Some(path.clone()), StorePath::get_parent));
        if !with_ancestors.any(|path| self.is_written(path))
            && let InverseOperation::Conflict(conflict) = file_image::compute_inverse(
                self.store.site,
                record,
                &record.load_image(self.store.db)?,
                false,
            )?
        {
            self.conflicts.add_conflict(|| conflict);
        }
        self.written_hashes.extend(paths.iter().map(|path| self.hasher.hash_one(path)));
        Ok(())
    }

    fn scan_rows(&mut self, record: &JournalRecord, write: RowWrite) -> Result<()> {
        let db = self.db;
        let image = RowImage::from_bytes(write, record.row_count, &record.load_image(db)?)?;
        let (mut conflicts, mut conflicting_rows) = (std::mem::take(&mut self.conflicts), Vec::new());
        if let Some(table) = conflicts.catch_conflict(image.load_matching_table(db, &record.subject))? {
            image.compute_reversal(db, &table, |CellConflict { row, column, has_old_value, describe }| {
                let is_written = |column| self.is_written((&record.subject, encode_key(row.key), column));
                if !has_old_value && !is_written(None) && !is_written(column) {
                    conflicts.add_conflict(|| describe(self.store.secrets));
                    if write == RowWrite::Insert {
                        conflicting_rows.push((record.subject.clone(), encode_key(row.key)));
                    }
                }
            })?;
        }
        self.conflicts = conflicts;
        self.conflicting_rows.extend(conflicting_rows);
        for row in image.iter_rows() {
            let key = encode_key(row.key);
            let columns = image.layout.columns.iter().enumerate();
            let cells = columns
                .filter(|(index, _)| write == RowWrite::Update && row.before[*index] != row.after[*index]);
            let written_columns =
                cells.map(|(_, name)| Some(name.as_str())).chain((write != RowWrite::Update).then_some(None));
            self.written_hashes
                .extend(written_columns.map(|column| self.hasher.hash_one((&record.subject, &key, column))));
        }
        Ok(())
    }

    fn is_written(&self, target: impl Hash) -> bool {
        self.written_hashes.contains(&self.hasher.hash_one(target))
    }
}
