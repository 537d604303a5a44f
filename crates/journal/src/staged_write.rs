//! Applies a staging table: under a table lock, its rows are compared with the table, recorded, and then
//! written by one statement.

use melbis_store_db::{Cell, RowWrite, StagingTable, Table};
use melbis_wire::change::{Preview, RowPreview};
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::image_buffer::{ImageBuffer, Images, RecordLimits, WriteSummary};
use crate::row_image::Layout;
use crate::storage::{self, JournalRecord, RecordKind};
use crate::transaction::Transaction;

/// A write of at most this many rows is applied under one lock, so the storefront sees all of it or nothing.
pub(crate) const MAX_ATOMIC_ROWS: usize = 1_000;
const STORED_RECORD_LIMITS: RecordLimits = RecordLimits { row_count: 2_000, byte_count: 1 << 20 };

impl Transaction<'_> {
    /// Records and applies the staged rows, unless this is a dry run. Also returns the stored records.
    pub(crate) fn apply_staged_rows(
        &mut self,
        staging_table: &StagingTable,
        layout: &Layout,
    ) -> Result<(WriteSummary, Vec<JournalRecord>)> {
        let (db, table) = (self.journal.writers.db, staging_table.table);
        let images = self.collect_images(staging_table, layout)?;
        if self.state.is_dry_run || images.is_empty() {
            return Ok((images.summary, Vec::new()));
        }
        let write_sql = staging_table.prepare_write(&layout.columns)?;
        let mut records = Vec::new();
        if !self.state.is_statement_irreversible {
            self.check_size_limit(images.count_bytes())?;
            for image in images.iter_records() {
                let image = image?;
                records.push(self.append_record(
                    RecordKind::Rows(layout.write),
                    &table.name,
                    image.row_count,
                    &image.bytes,
                )?);
            }
        }
        let previous_count = layout.key.is_empty().then(|| db.count_rows(&table.name)).transpose()?;
        // Values alone cannot distinguish our `how - 1` from a shopper's, so recovery uses the count.
        let applied_sql = storage::format_set_applied(db, self.open_change()?, self.state.record_count);
        if let Err(refusal) = db.execute_pair(&applied_sql, &write_sql) {
            // Without a key, a row that was not written is indistinguishable from an identical older one.
            if let Some(previous_count) = previous_count {
                truncate_records(&mut records, db.count_rows(&table.name)?.abs_diff(previous_count) as usize);
            }
            // On MyISAM the write is partial, and every difference is ours only while the lock lasts.
            let _ = self.journal.revert_failed_statement(&records);
            return Err(refusal);
        }
        self.mark_table_dirty(db.to_unprefixed_name(&table.name));
        Ok((images.summary, records))
    }

    /// Encodes the rows that differ.
    fn collect_images(&self, staging_table: &StagingTable, layout: &Layout) -> Result<Images> {
        let mut buffer = ImageBuffer::new(layout, self.journal.store.secrets, STORED_RECORD_LIMITS);
        staging_table.stream_comparison(&layout.columns, |cells| {
            let row = layout.split_row(cells);
            if layout.write != RowWrite::Update || row.before != row.after {
                buffer.add_row(cells)?;
            }
            if self.state.is_statement_irreversible {
                Ok(())
            } else {
                self.check_size_limit(buffer.count_bytes())
            }
        })?;
        buffer.into_images()
    }

    /// Fails if a staged row of an insert has an existing key.
    pub(crate) fn check_keys_unused(&self, staging_table: &StagingTable, layout: &Layout) -> Result<()> {
        if layout.write == RowWrite::Insert
            && !self.is_table_stale(staging_table.table)
            && let Some(values) = staging_table.find_existing_key()?
        {
            return Err(self.build_duplicate_error(staging_table.table, &layout.key, &values));
        }
        Ok(())
    }

    pub(crate) fn build_duplicate_error(&self, table: &Table, index: &[String], values: &[Cell]) -> Refusal {
        let db = self.journal.store.db;
        let name = db.to_unprefixed_name(&table.name);
        let values = Vec::from_iter(values.iter().map(|cell| db.format_literal(cell))).join(", ");
        let entry = format!("{} = {values}", index.join(", "));
        if table.find_row_key() == Some(index) {
            let hint = "Take a new id from a generate step, or update that row.";
            Refusal::new(
                Code::AlreadyExists,
                format!("{name} already has a row with the key {entry}. {hint}"),
            )
        } else {
            Refusal::new(
                Code::SqlError,
                format!("Duplicate entry {entry} in {name}. Correct the statement or its values."),
            )
        }
    }

    pub(crate) fn is_table_stale(&self, table: &Table) -> bool {
        self.is_read_stale(self.journal.store.db.to_unprefixed_name(&table.name))
    }

    /// In a dry run, previews the `writes` of one step to `table`. `sources` are the unprefixed names of the other
    /// tables that the step has read.
    pub(crate) fn preview_rows(
        &mut self,
        table: &Table,
        writes: Vec<(RowWrite, WriteSummary)>,
        sources: &[String],
    ) {
        if !self.state.is_dry_run {
            return;
        }
        let name = self.journal.store.db.to_unprefixed_name(&table.name);
        let has_rows = writes.iter().any(|(_, summary)| summary.row_count > 0);
        for (write, WriteSummary { row_count, sample }) in writes {
            self.add_preview(name, RecordKind::Rows(write), row_count, sample, sources);
        }
        if has_rows {
            self.mark_table_dirty(name);
        }
    }

    pub(crate) fn add_preview(
        &mut self,
        table: &str,
        kind: RecordKind,
        row_count: u64,
        sample: Vec<RowPreview>,
        sources: &[String],
    ) {
        let target = (kind != RecordKind::Rows(RowWrite::Insert)).then_some(table);
        let stale_table =
            sources.iter().map(String::as_str).chain(target).find(|table| self.is_read_stale(table));
        let inexact = match stale_table {
            _ if kind == RecordKind::Irreversible => {
                Some("A dry run never runs a step that cannot be undone.".to_owned())
            }
            Some(table) => {
                Some(format!("An earlier step would change {table}, and this one read it unchanged."))
            }
            None => None,
        };
        if stale_table.is_some() && kind != RecordKind::Irreversible {
            self.mark_table_dirty(table);
        }
        self.state.previews.push(Preview {
            table: table.into(),
            action: kind.as_str().into(),
            rows: row_count,
            sample,
            inexact,
        });
    }
}

/// Makes `records` read as only their first `row_count` rows.
fn truncate_records(records: &mut [JournalRecord], mut row_count: usize) {
    for record in records {
        record.row_count = record.row_count.min(row_count);
        row_count -= record.row_count;
    }
}
