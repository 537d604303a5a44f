//! Reads back the rows that the open change has recorded.

use melbis_store_db::{Cell, FromRow, RowWrite};

use crate::row_image::RowImage;
use crate::storage::{self, RecordKind};
use crate::{Result, Transaction};

impl Transaction<'_> {
    /// Returns `columns` of each row that this transaction wrote to `table` (an unprefixed name), optionally
    /// filtered by `write`. A deleted or updated row yields its old values. A write that did not record all of
    /// `columns` is skipped.
    pub fn read_written_rows<Row: FromRow>(
        &self,
        table: &str,
        write: Option<RowWrite>,
        columns: &[&str],
    ) -> Result<Vec<Row>> {
        let (db, mut rows) = (self.journal.writers.db, Vec::new());
        let Some(change_id) = self.id().filter(|_| self.state.written.tables.contains(table)) else {
            return Ok(rows);
        };
        for record in storage::load_records(db, change_id)?
            .into_iter()
            .filter(|record| db.to_unprefixed_name(&record.subject) == table)
        {
            let RecordKind::Rows(record_write) = record.kind else { continue };
            if write.is_some_and(|write| write != record_write) {
                continue;
            }
            let image = RowImage::from_bytes(record_write, record.row_count, &record.load_image(db)?)?;
            let find_index = |name: &&str| {
                image.layout.key.iter().chain(&image.layout.columns).position(|column| column == name)
            };
            let Some(indexes) = columns.iter().map(find_index).collect::<Option<Vec<_>>>() else { continue };
            for row in image.iter_rows() {
                let cells = Vec::from_iter([row.key, row.before, row.after].into_iter().flatten());
                let mut selected: Vec<Cell> = indexes.iter().map(|&index| cells[index].clone()).collect();
                rows.push(Row::from_row(&mut selected)?);
            }
        }
        Ok(rows)
    }
}
