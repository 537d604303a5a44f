//! The row images that turn one copy of a table into another.

use std::collections::HashMap;

use melbis_store_db::{Cell, RowCondition, RowIdentity, RowWrite, Table, TableCopy, quote_identifier};
use melbis_wire::Digest;

use crate::image_buffer::{ImageBuffer, Images, RecordLimits};
use crate::layout::build_layout;
use crate::row_image::{Layout, encode_key};
use crate::{Result, Transaction};

/// Applying a record of a diff costs twice as much as applying staged rows.
const DIFF_RECORD_LIMITS: RecordLimits = RecordLimits { row_count: 500, byte_count: 256 << 10 };

/// Deletes, inserts and updates, in the order in which they apply without a duplicate in a unique index.
pub struct TableDiff {
    /// Empty if only their values identify the rows.
    pub key: Vec<String>,
    pub parts: [(RowWrite, Images); 3],
}

impl TableDiff {
    pub fn count_rows(&self, write: RowWrite) -> u64 {
        self.parts.iter().filter(|part| part.0 == write).map(|(_, images)| images.summary.row_count).sum()
    }

    /// Whether rows are missing between its deletes and its inserts.
    pub fn replaces_rows(&self) -> bool {
        self.count_rows(RowWrite::Delete) > 0 && self.count_rows(RowWrite::Insert) > 0
    }
}

/// Two copies of `table` with the same columns: `base` as it was, and `work` as it must become.
pub struct CopyPair<'a> {
    pub table: &'a Table,
    pub base: TableCopy<'a>,
    pub work: TableCopy<'a>,
}

impl CopyPair<'_> {
    /// Compares the rows that match `condition`. In a row of both, only `updated_columns` can differ.
    /// `first_id` is the first id that `work` generated, or 0.
    pub fn compute_diff(
        &self,
        transaction: &Transaction,
        updated_columns: &[String],
        condition: RowCondition,
        first_id: u64,
    ) -> Result<TableDiff> {
        let Self { table, base, work } = self;
        let key = match table.find_row_key() {
            Some(key) if !base.has_null(key)? && !work.has_null(key)? => key,
            _ => return self.compute_keyless_diff(transaction),
        };
        let identity = RowIdentity { key, fixed_columns: &self.list_chained_columns(key, updated_columns)? };
        let collect_missing = |write, copy: &TableCopy, other: &TableCopy, conditions: &[RowCondition]| {
            let layout = build_layout(table, key, write, &[]);
            let columns = [key, &layout.columns].concat();
            // A copy of some columns belongs to an update that keeps every row.
            let conditions = if copy.has_columns(&columns) { conditions } else { &[] };
            collect_images(transaction, &layout, conditions, |condition, sink| {
                copy.stream_missing_rows(other, identity, &columns, condition, sink)
            })
        };
        let deletes = collect_missing(RowWrite::Delete, base, work, &[condition])?;
        let inserts = match self.format_id_bounds(first_id)? {
            None => collect_missing(RowWrite::Insert, work, base, &[condition])?,
            Some(bounds) => {
                let restrict = |operator| {
                    let bounds = &bounds;
                    move |alias: &str| format!("{} AND {operator} ({alias}.{bounds})", condition(alias))
                };
                collect_missing(RowWrite::Insert, work, base, &[&restrict(""), &restrict("NOT")])?
            }
        };
        let layout = build_layout(table, key, RowWrite::Update, updated_columns);
        let conditions = if layout.columns.is_empty() { &[][..] } else { &[condition] };
        let updates = collect_images(transaction, &layout, conditions, |condition, sink| {
            base.stream_changed_rows(work, identity, &layout.columns, condition, sink)
        })?;
        Ok(TableDiff { key: key.to_vec(), parts: order_parts(deletes, inserts, updates) })
    }

    /// Returns the columns of each unique index in which a row takes the old value of another. No order of
    /// updates may exist for such rows, so they are deleted and inserted.
    fn list_chained_columns(&self, key: &[String], updated_columns: &[String]) -> Result<Vec<String>> {
        let mut columns = Vec::new();
        for index in self.table.unique_indexes.iter().filter(|index| *index != key) {
            let is_updated = index.iter().any(|name| updated_columns.contains(name) && !key.contains(name));
            let is_derived = index.contains(&String::new());
            let is_chained = || {
                if is_derived {
                    Ok(self.base.count_rows()? > 1)
                } else {
                    self.work.takes_unique_value(&self.base, index, key)
                }
            };
            if is_updated && is_chained()? {
                columns.extend(self.table.filter_stored_columns(index));
            }
        }
        Ok(columns)
    }

    /// Returns `id IN (first, last)` for the generated ids of a large insert. Those two rows are applied first:
    /// a storefront insert has then either taken the first id, which is a conflict, or gets one after the last.
    fn format_id_bounds(&self, first_id: u64) -> Result<Option<String>> {
        let Some(column) = self.table.find_auto_increment_column().filter(|_| first_id > 0) else {
            return Ok(None);
        };
        let last_id = self.work.find_max_value(&column.name)?;
        let is_large = last_id > first_id + DIFF_RECORD_LIMITS.row_count as u64;
        Ok(is_large.then(|| format!("{} IN ({first_id}, {last_id})", quote_identifier(&column.name))))
    }

    /// Compares the copies as multisets of rows.
    fn compute_keyless_diff(&self, transaction: &Transaction) -> Result<TableDiff> {
        let [delete_layout, insert_layout] =
            [RowWrite::Delete, RowWrite::Insert].map(|write| build_layout(self.table, &[], write, &[]));
        let compute_digest = |row: &[Cell]| Digest::from_content(encode_key(row));
        let mut surplus_counts = HashMap::<_, i64>::new();
        for (copy, sign) in [(&self.base, -1), (&self.work, 1)] {
            copy.stream_rows(&delete_layout.columns, |row| {
                *surplus_counts.entry(compute_digest(row)).or_default() += sign;
                Ok(())
            })?;
        }
        let mut collect_surplus = |copy: &TableCopy, layout: &Layout, sign: i64| {
            collect_images(transaction, layout, &[&|_| String::new()], |_, sink| {
                copy.stream_rows(&layout.columns, |row| {
                    let Some(count) =
                        surplus_counts.get_mut(&compute_digest(row)).filter(|count| count.signum() == sign)
                    else {
                        return Ok(());
                    };
                    *count -= sign;
                    sink(row)
                })
            })
        };
        let (deletes, inserts) = (
            collect_surplus(&self.base, &delete_layout, -1)?,
            collect_surplus(&self.work, &insert_layout, 1)?,
        );
        Ok(TableDiff { key: Vec::new(), parts: order_parts(deletes, inserts, Images::default()) })
    }
}

fn order_parts(deletes: Images, inserts: Images, updates: Images) -> [(RowWrite, Images); 3] {
    [(RowWrite::Delete, deletes), (RowWrite::Insert, inserts), (RowWrite::Update, updates)]
}

/// Runs `stream_rows` for each of `conditions`. Each run starts a record.
fn collect_images(
    transaction: &Transaction,
    layout: &Layout,
    conditions: &[RowCondition],
    mut stream_rows: impl FnMut(RowCondition, &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()>,
) -> Result<Images> {
    let mut buffer = ImageBuffer::new(layout, transaction.journal.store.secrets, DIFF_RECORD_LIMITS);
    for condition in conditions {
        stream_rows(condition, &mut |row| {
            buffer.add_row(row)?;
            transaction.check_size_limit(buffer.count_bytes())
        })?;
        buffer.finish_record()?;
    }
    buffer.into_images()
}
