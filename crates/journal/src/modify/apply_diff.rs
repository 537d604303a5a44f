//! Applies a diff to its table. Each cell is first compared with the value that the diff expects.

use std::collections::HashSet;

use melbis_store_db::{Cell, RowWrite, Table};

use crate::image_buffer::EncodedImage;
use crate::row_image::{CellConflict, RowImage, encode_key};
use crate::storage::JournalRecord;
use crate::{Result, Transaction};

/// The result of applying one record of a diff.
pub struct AppliedImage {
    pub records: Vec<JournalRecord>,
    /// The keys of the rows that were skipped, because others have written them since they were copied.
    pub conflicting_keys: Vec<Vec<Cell>>,
    /// Whether a row was skipped because it has been deleted, or inserted, since.
    pub has_presence_conflict: bool,
}

impl Transaction<'_> {
    /// `table` must be locked. An insert is skipped entirely if one of its rows conflicts.
    pub(super) fn apply_image(
        &mut self,
        table: &Table,
        write: RowWrite,
        image: &EncodedImage,
    ) -> Result<AppliedImage> {
        let db = self.journal.writers.db;
        // Applying an image is reverting its inverse.
        let inverse = RowImage::from_bytes(write, image.row_count, &image.bytes)?.into_inverse();
        let (mut conflicting_keys, mut encoded_keys) = (Vec::new(), HashSet::new());
        let mut reversal = inverse.compute_reversal(db, table, |CellConflict { row, column, .. }| {
            if column.is_some() && encoded_keys.insert(encode_key(row.key)) {
                conflicting_keys.push(row.key.to_vec());
            }
        })?;
        let key_length = reversal.layout.key.len();
        reversal.rows.retain(|row| !encoded_keys.contains(&encode_key(&row[..key_length])));
        let has_presence_conflict = reversal.rows.len() + conflicting_keys.len() < image.row_count;
        let mut records = Vec::new();
        if !(reversal.rows.is_empty() || (write == RowWrite::Insert && has_presence_conflict)) {
            records = self.apply_staged_rows(&reversal.stage_rows(db, table)?, &reversal.layout)?.1;
        }
        Ok(AppliedImage { records, conflicting_keys, has_presence_conflict })
    }
}
