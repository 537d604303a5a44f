//! The write handle of a connection.

use std::ops::Deref;

use melbis_sql::{Statement, format_placeholders, quote_identifier, quote_identifiers};
use melbis_wire::Cell;

use crate::backend::SqlOrigin;
use crate::{DbReader, Dialect, Result, StatementResult};

/// The target size of a multi-row insert: below any common `max_allowed_packet`, and small in memory.
const MAX_INSERT_BYTES: usize = 1 << 20;

/// One connection to a store's database. It dereferences to its read handle.
pub struct Db(pub(crate) DbReader);

impl Deref for Db {
    type Target = DbReader;

    fn deref(&self) -> &DbReader {
        &self.0
    }
}

impl Db {
    /// Resets a pooled connection: clears its transaction, locks, modes and temporary tables.
    pub fn reset_session(&self) -> Result<()> {
        self.invalidate_table_cache();
        self.is_in_transaction.set(false);
        self.open_scope_count.set(0);
        self.backend().reset_session()
    }

    /// Runs a statement that returns no rows.
    pub fn execute_sql(&self, sql: &str, params: &[Cell]) -> Result<StatementResult> {
        self.backend().run_statement(&self.expand_prefix(sql), params, SqlOrigin::Engine, &mut |_, _| Ok(()))
    }

    /// Runs a caller's `statement`, which has a placeholder for each of `params`.
    pub fn execute_statement(&self, statement: &Statement, params: &[Cell]) -> Result<StatementResult> {
        if let Some(refusal) = &statement.direct_refusal {
            return Err(refusal.clone());
        }
        match &statement.replacement_sql {
            Some(statements) => self.execute_each(statements, params),
            None => self.execute_untrusted(&statement.sql, params),
        }
    }

    /// Returns the result of the last of `statements`, which is the one that takes `params`.
    pub(crate) fn execute_each(&self, statements: &[String], params: &[Cell]) -> Result<StatementResult> {
        let Some((last, earlier)) = statements.split_last() else { return Ok(StatementResult::default()) };
        earlier.iter().try_for_each(|sql| self.execute_untrusted(sql, &[]).map(drop))?;
        self.execute_untrusted(last, params)
    }

    /// Runs one statement that may be untrusted, verbatim: `{DBNICK}` is not replaced, nothing is translated,
    /// and a second statement is rejected.
    pub fn execute_untrusted(&self, sql: &str, params: &[Cell]) -> Result<StatementResult> {
        self.stream_untrusted(sql, params, |_, _| Ok(()))
    }

    /// Like [`DbReader::stream_rows`], for a statement that may write.
    pub fn stream_untrusted(
        &self,
        sql: &str,
        params: &[Cell],
        mut sink: impl FnMut(&[String], &[Cell]) -> Result<()>,
    ) -> Result<StatementResult> {
        self.backend()
            .run_statement(sql, params, SqlOrigin::Untrusted, &mut |columns, row| sink(columns, row))
    }

    /// Inserts `rows` in batches into `table`, an unprefixed name. Returns the row count.
    pub fn insert_rows<Row: AsRef<[Cell]>>(
        &self,
        table: &str,
        columns: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<u64> {
        Ok(self.insert_into(&self.to_prefixed_name(table), columns, rows)?.affected_rows)
    }

    pub(crate) fn insert_into<Row: AsRef<[Cell]>>(
        &self,
        prefixed_name: &str,
        columns: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        let statement_prefix = format!(
            "INSERT INTO {} ({}) VALUES ",
            quote_identifier(prefixed_name),
            quote_identifiers(columns)
        );
        let tuple = format!("({})", format_placeholders(columns.len()));
        let mut rows = rows.into_iter().peekable();
        let mut inserted = StatementResult::default();
        // MySQL has a fixed cost per statement. SQLite's cost is parsing, and it caches short statements.
        let max_values = if self.dialect() == Dialect::Mysql { 8_000 } else { 256 };
        while rows.peek().is_some() {
            let (mut values, mut byte_count, mut row_count) = (Vec::new(), 0, 0);
            while values.len() < max_values
                && byte_count < MAX_INSERT_BYTES
                && let Some(row) = rows.next()
            {
                byte_count += row.as_ref().iter().map(estimate_byte_size).sum::<usize>();
                values.extend_from_slice(row.as_ref());
                row_count += 1;
            }
            let sql = statement_prefix.clone() + &vec![tuple.as_str(); row_count].join(",");
            let batch = self.backend().run_statement(&sql, &values, SqlOrigin::Engine, &mut |_, _| Ok(()))?;
            inserted.add_result(&batch);
        }
        Ok(inserted)
    }

    /// Inserts `row` unless its key exists, and returns whether it did. `target` has the form
    /// `{DBNICK}_table (column, …)`.
    pub fn insert_if_absent(&self, target: &str, row: &[Cell]) -> Result<bool> {
        let ignore = match self.dialect() {
            Dialect::Mysql => "IGNORE",
            Dialect::Sqlite => "OR IGNORE",
        };
        Ok(self
            .execute_sql(
                &format!("INSERT {ignore} INTO {target} VALUES ({})", format_placeholders(row.len())),
                row,
            )?
            .affected_rows
            > 0)
    }
}

/// Estimates the number of bytes that `cell` adds to a statement.
pub fn estimate_byte_size(cell: &Cell) -> usize {
    match cell {
        Cell::Text(text) => text.len(),
        Cell::Bytes(bytes) => bytes.len(),
        _ => size_of::<i64>(),
    }
}
