//! The staging table: a temporary copy of some of a table's rows, on which a write runs before it is applied.
//! MyISAM has no transactions, so this is how a write is validated, previewed and recorded.

use std::time::Duration;

use melbis_sql::{LiteralStyle, RowWrite, STAGING_TABLE, qualify_columns};
use melbis_wire::Cell;

use crate::backend::Scope;
use crate::exact::{Selected, format_exact_equality};
use crate::exact_insert;
use crate::staging_spec::{StagingSpec, TableLock, format_key_equality, format_target, format_target_alias};
use crate::{
    Db, DbReader, Dialect, Result, StatementResult, Table, keyless, quote_identifier, quote_identifiers,
    sqlite,
};

/// The staged rows of one table. A connection has one staging table at a time.
pub struct StagingTable<'a> {
    db: &'a Db,
    /// The target table.
    pub table: &'a Table,
    key: &'a [String],
    write: RowWrite,
}

impl DbReader {
    /// Aborts `operation` after `timeout`, even during a write. Use it only for writes to temporary tables.
    pub fn with_timeout<T>(&self, timeout: Duration, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_scope(Scope::Deadline(timeout), operation)
    }

    /// Formats `cell` as an SQL literal.
    pub fn format_literal(&self, cell: &Cell) -> String {
        self.get_literal_style().format_literal(cell)
    }

    /// Returns how the connection reads string literals, which depends on its `sql_mode`.
    pub fn get_literal_style(&self) -> LiteralStyle {
        self.backend().get_literal_style()
    }
}

impl Db {
    /// Runs `operation` with `locks` acquired, or fails with `TABLE_BUSY` after one second. A nested call
    /// acquires nothing. Values are copied verbatim meanwhile, including zero dates and zero ids; see
    /// [`Db::with_strict_mode`].
    pub fn with_tables_locked<T>(
        &self,
        locks: &[TableLock],
        operation: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.with_transaction_scope(Scope::Locked(locks), operation)
    }

    /// While tables are locked, runs `operation` under the store's `sql_mode`, which validates new values.
    pub fn with_strict_mode<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_scope(Scope::Strict, operation)
    }

    /// While tables are locked, runs `first` and `second` so that a client crash cannot separate them. If
    /// `first` fails, `second` does not run.
    pub fn execute_pair(&self, first: &str, second: &str) -> Result<()> {
        self.backend().execute_pair(first, second)
    }

    /// Creates an empty staging table with the target table's column types, defaults and next
    /// `AUTO_INCREMENT` id.
    pub fn create_staging_table<'a>(&'a self, spec: StagingSpec<'a>) -> Result<StagingTable<'a>> {
        self.backend().create_staging_table(&spec)?;
        Ok(StagingTable { db: self, table: spec.table, key: spec.key, write: spec.write })
    }

    /// Streams `key` and `columns` of the rows that match one of `keys`. It joins the staging table, because
    /// neither database reliably uses an index for a long `IN` list.
    pub fn stream_rows_by_key(
        &self,
        table: &Table,
        (key, columns): (&[String], &[String]),
        keys: &[&[Cell]],
        sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        self.with_tables_locked(&[], || self.stage_keys(table, key, keys)?.stream_comparison(columns, sink))
    }

    /// Creates a staging table that contains only `keys`. Tables must be locked.
    pub fn stage_keys<'a>(
        &'a self,
        table: &'a Table,
        key: &'a [String],
        keys: &[impl AsRef<[Cell]>],
    ) -> Result<StagingTable<'a>> {
        let spec =
            StagingSpec { table, key, columns: &[], write: RowWrite::Delete, max_rows: Some(keys.len()) };
        let staging_table = self.create_staging_table(spec)?;
        staging_table.insert_recorded_rows(key, keys).map(|()| staging_table)
    }

    /// Normalizes `columns` in `copy`, a staging table or a copy of `table`, to what MySQL would have stored.
    pub fn normalize_values(&self, table: &Table, copy: &str, columns: &[String]) -> Result<()> {
        match self.dialect() {
            Dialect::Mysql => Ok(()),
            Dialect::Sqlite => {
                sqlite::staging::normalize_values(self.backend().as_mut(), table, copy, columns)
            }
        }
    }

    /// Returns the insert id of an insert into `copy` that is yet to be applied, given the reported one.
    pub fn get_insert_id(&self, table: &Table, copy: &str, reported_id: u64) -> Result<u64> {
        match self.dialect() {
            Dialect::Mysql => Ok(reported_id),
            Dialect::Sqlite => sqlite::staging::publish_insert_id(self.backend().as_mut(), table, copy),
        }
    }

    /// Returns MySQL's affected-row count of a write: `reported_count` there, and `derived_count` on SQLite.
    pub fn count_affected_rows(&self, reported_count: u64, derived_count: u64) -> u64 {
        if self.dialect() == Dialect::Mysql { reported_count } else { derived_count }
    }

    /// Returns the connection's `LAST_INSERT_ID()`.
    pub fn get_last_insert_id(&self) -> Result<Cell> {
        Ok(self.query_first("SELECT LAST_INSERT_ID()", &[])?.unwrap_or(Cell::Int(0)))
    }

    /// Sets the connection's `LAST_INSERT_ID()`.
    pub fn set_last_insert_id(&self, id: &Cell) -> Result<()> {
        self.execute_sql("SELECT LAST_INSERT_ID(?)", std::slice::from_ref(id)).map(drop)
    }

    /// Makes the next `AUTO_INCREMENT` id of `table` follow its highest one.
    pub fn reset_auto_increment(&self, table: &Table) -> Result<()> {
        self.with_tables_locked(&[], || match self.dialect() {
            Dialect::Mysql => self.execute_sql(
                &format!("ALTER TABLE {} AUTO_INCREMENT = 1", quote_identifier(&table.name)),
                &[],
            ),
            Dialect::Sqlite => {
                self.execute_sql("DELETE FROM main.sqlite_sequence WHERE name = ?", &[(&table.name).into()])
            }
        })
        .map(drop)
    }
}

impl StagingTable<'_> {
    /// Inserts `rows` into the staging table.
    pub fn insert_rows<Row: AsRef<[Cell]>>(
        &self,
        columns: &[String],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<StatementResult> {
        self.db.insert_into(STAGING_TABLE, columns, rows)
    }

    /// Like [`Self::insert_rows`], for rows that were read from the table and must be stored identically.
    pub fn insert_recorded_rows(&self, names: &[String], rows: &[impl AsRef<[Cell]>]) -> Result<()> {
        let columns = Vec::from_iter(names.iter().filter_map(|name| self.table.find_column(name)));
        let is_ordinary = |row: &&[Cell]| {
            self.db.dialect() == Dialect::Sqlite || !exact_insert::needs_exact_insert(&columns, row)
        };
        let (ordinary_rows, other_rows): (Vec<_>, Vec<_>) =
            rows.iter().map(AsRef::as_ref).partition(is_ordinary);
        self.insert_rows(names, ordinary_rows)?;
        other_rows.into_iter().try_for_each(|row| exact_insert::insert_row(self.db, &columns, row))
    }

    /// Streams, for each staged row that the write would affect: its key, the current values of `columns`
    /// (except for an insert), and the staged values (except for a delete).
    pub fn stream_comparison(
        &self,
        columns: &[String],
        sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let (db, alias) = (self.db, format_target_alias(self.table));
        if self.write == RowWrite::Insert || self.key.is_empty() {
            let selected = [Selected(STAGING_TABLE, self.key), Selected(STAGING_TABLE, columns)];
            return db.stream_exact_values(self.table, &selected, STAGING_TABLE, sink);
        }
        let staged_columns = if self.write == RowWrite::Update { columns } else { &[] };
        let selected =
            [Selected(&alias, self.key), Selected(&alias, columns), Selected(STAGING_TABLE, staged_columns)];
        db.stream_exact_values(self.table, &selected, &self.format_join(), sink)
    }

    /// Returns the condition that the table with the quoted `alias` has a staged key.
    pub fn format_key_filter(&self, alias: &str) -> String {
        format!(
            "({}) IN (SELECT {} FROM {STAGING_TABLE})",
            qualify_columns(alias, self.key),
            quote_identifiers(self.key)
        )
    }

    /// Passes to `on_collision` the key of each staged row whose `columns` would duplicate a unique value of
    /// another row, and that index. Indexes of derived values are not checked.
    pub fn find_collisions(
        &self,
        columns: &[String],
        mut on_collision: impl FnMut(&[Cell], &[String]),
    ) -> Result<()> {
        let (db, table, key) = (self.db, self.table, self.key);
        let (name, alias, join) =
            (quote_identifier(&table.name), format_target_alias(table), db.get_ordered_join());
        let is_checked = |index: &&Vec<String>| *index != key && !index.contains(&String::new());
        for index in table.unique_indexes.iter().filter(is_checked) {
            let (staged, unstaged): (Vec<_>, Vec<_>) =
                index.iter().cloned().partition(|column| key.contains(column) || columns.contains(column));
            if key.is_empty()
                || (self.write == RowWrite::Update && !index.iter().any(|column| columns.contains(column)))
            {
                continue;
            }
            let mut source = STAGING_TABLE.to_owned();
            let mut condition = format_key_equality(&staged, &alias, STAGING_TABLE);
            if !unstaged.is_empty() {
                source += &format!(" {join} {name} ON {}", format_key_equality(key, &name, STAGING_TABLE));
                condition += &format!(" AND {}", format_key_equality(&unstaged, &alias, &name));
            }
            let is_same_row = format_exact_equality(db, table, key, &alias, STAGING_TABLE);
            source += &format!(" {join} {} ON {condition} WHERE NOT ({is_same_row})", format_target(table));
            db.stream_exact_values(table, &[Selected(STAGING_TABLE, key)], &source, |row| {
                on_collision(row, index);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Returns a key column that is `NULL` in some staged row.
    pub fn find_null_key_column(&self) -> Result<Option<&str>> {
        for name in self.key.iter().filter(|name| self.table.is_nullable(name)) {
            let sql =
                format!("SELECT 1 FROM {STAGING_TABLE} WHERE {} IS NULL LIMIT 1", quote_identifier(name));
            if self.db.query_first::<bool>(&sql, &[])?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Returns a staged key that already exists in the target table.
    pub fn find_existing_key(&self) -> Result<Option<Vec<Cell>>> {
        if self.key.is_empty() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT {} FROM {} LIMIT 1",
            qualify_columns(STAGING_TABLE, self.key),
            self.format_join()
        );
        self.db.query_first(&sql, &[])
    }

    /// Returns the SQL that applies the staged rows to the target table, for [`Db::execute_pair`].
    pub fn prepare_write(&self, columns: &[String]) -> Result<String> {
        let (target, alias) = (format_target(self.table), format_target_alias(self.table));
        let is_bit = |name: &String| {
            self.table.find_column(name).is_some_and(|column| column.get_base_type() == "bit")
        };
        Ok(match (self.write, self.db.dialect()) {
            (RowWrite::Insert, _) => {
                let names = quote_identifiers(self.key.iter().chain(columns));
                format!(
                    "INSERT INTO {} ({names}) SELECT {names} FROM {STAGING_TABLE}",
                    quote_identifier(&self.table.name)
                )
            }
            // MySQL loses the high bits of a `BIT` in MyISAM unless its table drives the join.
            (RowWrite::Update, Dialect::Mysql) if columns.iter().any(is_bit) => format!(
                "UPDATE {target} STRAIGHT_JOIN {STAGING_TABLE} ON {} SET {}",
                format_key_equality(self.key, STAGING_TABLE, &alias),
                self.format_assignments(columns)
            ),
            (RowWrite::Update, Dialect::Mysql) => {
                format!("UPDATE {} SET {}", self.format_join(), self.format_assignments(columns))
            }
            // With `UPDATE … FROM`, SQLite would scan the table however few rows are staged. `OR FAIL`
            // avoids a second copy of each page: the transaction rolls back on failure.
            (RowWrite::Update, Dialect::Sqlite) => format!(
                "UPDATE OR FAIL {target} SET ({0}) = (SELECT {0} FROM {STAGING_TABLE} WHERE {1}) WHERE {2}",
                quote_identifiers(columns),
                format_key_equality(self.key, STAGING_TABLE, &alias),
                self.format_key_filter(&alias)
            ),
            (RowWrite::Delete, _) if self.key.is_empty() => {
                keyless::prepare_delete(self.db, self.table, columns)?
            }
            (RowWrite::Delete, Dialect::Mysql) => format!("DELETE {alias} FROM {}", self.format_join()),
            (RowWrite::Delete, Dialect::Sqlite) => {
                format!("DELETE FROM {target} WHERE {}", self.format_key_filter(&alias))
            }
        })
    }

    /// An `ON UPDATE` column is assigned its current value, or it would change without a journal record.
    fn format_assignments(&self, columns: &[String]) -> String {
        let alias = format_target_alias(self.table);
        let assignments = self.table.columns.iter().filter_map(|column| {
            let name = quote_identifier(&column.name);
            let source = match column.kind {
                _ if columns.contains(&column.name) => STAGING_TABLE,
                crate::ColumnKind::AutoUpdated => &alias,
                _ => return None,
            };
            Some(format!("{alias}.{name} = {source}.{name}"))
        });
        assignments.collect::<Vec<_>>().join(", ")
    }

    /// The staging table drives the join, so that a few staged rows never cause a full table scan.
    fn format_join(&self) -> String {
        format!(
            "{STAGING_TABLE} {} {} ON {}",
            self.db.get_ordered_join(),
            format_target(self.table),
            format_key_equality(self.key, &format_target_alias(self.table), STAGING_TABLE)
        )
    }
}
