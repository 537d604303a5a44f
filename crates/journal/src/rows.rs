//! Writes of rows whose values the caller supplies.

use std::ops::Range;

use melbis_store_db::{
    Cell, ChunkSizer, RowWrite, STAGING_TABLE, StagingSpec, StagingTable, StatementResult, Table,
    quote_identifier, quote_identifiers,
};
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::image_buffer::WriteSummary;
use crate::layout::{build_layout, get_recordable_key};
use crate::row_image::Layout;
use crate::staged_write::MAX_ATOMIC_ROWS;
use crate::transaction::Transaction;

impl Transaction<'_> {
    /// Inserts `rows` into `table` (an unprefixed name). `insert_id` is the first auto-increment id.
    pub fn insert_rows<Row: AsRef<[Cell]>>(
        &mut self,
        table: &str,
        columns: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        let table = self.journal.writers.db.resolve_table(table)?;
        let columns = table.resolve_column_names(columns)?;
        if table.find_non_null_key().is_some() && table.find_grouped_id_index().is_none() {
            return self.write_rows(&table, RowWrite::Insert, &columns, rows);
        }
        // A staging table cannot identify these rows, or generate their ids.
        let tuple = format!("({})", vec![":value"; columns.len()].join(","));
        let (mut rows, mut total) = (rows.into_iter().peekable(), StatementResult::default());
        while rows.peek().is_some() {
            let batch = Vec::from_iter(rows.by_ref().take(MAX_ATOMIC_ROWS));
            let (name, tuples) = (quote_identifier(&table.name), vec![tuple.as_str(); batch.len()].join(","));
            let sql = format!("INSERT INTO {name} ({}) VALUES {tuples}", quote_identifiers(&columns));
            let params = Vec::from_iter(batch.iter().flat_map(|row| row.as_ref()).cloned());
            total.add_result(&self.execute_engine_sql(&sql, &params)?);
        }
        Ok(total)
    }

    /// Sets `columns`, which must include the table's key, in the rows with those keys. `affected` counts
    /// only the rows whose values changed.
    pub fn update_rows<Row: AsRef<[Cell]>>(
        &mut self,
        table: &str,
        columns: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        let table = self.journal.writers.db.resolve_table(table)?;
        let columns = table.resolve_column_names(columns)?;
        if !get_recordable_key(&table)?.iter().all(|name| columns.contains(name)) {
            return Err(Refusal::from_internal_error(
                "the columns of an update must include the table's key",
            ));
        }
        self.write_rows(&table, RowWrite::Update, &columns, rows)
    }

    /// Deletes the rows with these keys.
    pub fn delete_rows<Row: AsRef<[Cell]>>(
        &mut self,
        table: &str,
        keys: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        let table = self.journal.writers.db.resolve_table(table)?;
        self.write_rows(&table, RowWrite::Delete, get_recordable_key(&table)?, keys)
    }

    /// Like [`Self::allocate_ids`], for the per-user `u_*` table `table`.
    pub fn allocate_user_ids(&mut self, table: &str, user_id: u32, count: u64) -> Result<Range<u64>> {
        self.journal.writers.db.allocate_user_ids(table, user_id, count)
    }

    /// Allocates `count` ids. Rollback and undo do not release them. A dry run only predicts them.
    pub fn allocate_ids(&mut self, table: &str, count: u64) -> Result<Range<u64>> {
        if !self.state.is_dry_run {
            return self.journal.writers.db.allocate_ids(table, count);
        }
        let next_id = self.journal.writers.db.peek_next_id(table)?;
        let allocated_count = self.state.simulated_id_counts.entry(table.to_owned()).or_default();
        *allocated_count += count;
        Ok(next_id + *allocated_count - count..next_id + *allocated_count)
    }

    /// A large write is applied in chunks, and the table is released between them.
    fn write_rows<Row: AsRef<[Cell]>>(
        &mut self,
        table: &Table,
        write: RowWrite,
        columns: &[String],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        let db = self.journal.writers.db;
        let mut rows = rows.into_iter();
        let first_rows = Vec::from_iter(rows.by_ref().take(MAX_ATOMIC_ROWS + 1));
        if first_rows.is_empty() {
            return Ok(StatementResult::default());
        }
        let layout = build_layout(table, get_recordable_key(table)?, write, columns);
        let lock = self.prepare_table_lock(&[table], &[])?;
        let is_chunked =
            first_rows.len() > MAX_ATOMIC_ROWS && db.do_reads_block_writers() && !self.state.is_dry_run;
        let mut rows = first_rows.into_iter().chain(rows).peekable();
        let (mut sizer, mut summary, mut total) =
            (ChunkSizer::default(), WriteSummary::default(), StatementResult::default());
        while rows.peek().is_some() {
            let chunk =
                Vec::from_iter(rows.by_ref().take(if is_chunked { sizer.start_chunk() } else { usize::MAX }));
            let write_chunk = || self.write_chunk(table, &layout, columns, &chunk);
            let (chunk_summary, insert_id) = if is_chunked {
                lock.run_locked_with_retries(write_chunk)
            } else {
                lock.run_locked(write_chunk)
            }?;
            total.add_result(&StatementResult { affected_rows: chunk_summary.row_count, insert_id });
            summary.add_summary(chunk_summary);
        }
        self.preview_rows(table, vec![(write, summary)], &[]);
        Ok(total)
    }

    /// Also returns the insert id.
    fn write_chunk(
        &mut self,
        table: &Table,
        layout: &Layout,
        columns: &[String],
        rows: &[impl AsRef<[Cell]>],
    ) -> Result<(WriteSummary, u64)> {
        let (db, write) = (self.journal.writers.db, layout.write);
        let staged_columns = match write {
            RowWrite::Insert => table.list_column_names(),
            RowWrite::Update => layout.columns.clone(),
            RowWrite::Delete => Vec::new(),
        };
        let spec = StagingSpec {
            table,
            key: &layout.key,
            columns: &staged_columns,
            write,
            max_rows: Some(rows.len()),
        };
        let staging_table = db.create_staging_table(spec)?;
        let reported_id = db.with_strict_mode(|| staging_table.insert_rows(columns, rows))?.insert_id;
        if write != RowWrite::Delete {
            db.normalize_values(table, STAGING_TABLE, columns)?;
        }
        self.check_staged_rows(&staging_table, layout)?;
        let insert_id =
            if write == RowWrite::Insert { db.get_insert_id(table, STAGING_TABLE, reported_id)? } else { 0 };
        Ok((self.apply_staged_rows(&staging_table, layout)?.0, insert_id))
    }

    fn check_staged_rows(&self, staging_table: &StagingTable, layout: &Layout) -> Result<()> {
        let table = staging_table.table;
        let name = self.journal.store.db.to_unprefixed_name(&table.name);
        if let Some(column) = staging_table.find_null_key_column()? {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "a row of {name} has NULL in {column}, a column of its key. Write such rows with a modify step."
                ),
            ));
        }
        // Also rejects rows that exchange values: one statement can neither apply nor revert that.
        let mut duplicated_index = None;
        if layout.write == RowWrite::Update && !self.is_table_stale(table) {
            staging_table
                .find_collisions(&layout.columns, |_, index| duplicated_index = Some(index.join(", ")))?;
        }
        if let Some(index) = duplicated_index {
            return Err(Refusal::new(
                Code::SqlError,
                format!(
                    "Duplicate entry: another row of {name} has the same {index}. Change that row first, in its own step."
                ),
            ));
        }
        self.check_keys_unused(staging_table, layout)
    }
}
