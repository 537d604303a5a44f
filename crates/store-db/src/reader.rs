//! The read handle of a connection.

use std::cell::{Cell as Flag, RefCell, RefMut};
use std::collections::HashMap;
use std::sync::Arc;

use melbis_sql::{AccessRules, Catalog, format_placeholders};
use melbis_wire::{Cell, PASSWORD_COLUMNS, Refusal, TablePrefix};

use crate::backend::{self, Backend, SqlOrigin};
use crate::{Dialect, FromRow, Result, StatementResult, Table};

const MAX_IDS_PER_QUERY: usize = 5_000;
const QUERY_VERBS: [&str; 9] = ["SELECT", "SHOW", "WITH", "EXPLAIN", "DESC", "CHECK", "TABLE", "VALUES", "("];

const MYSQL_METADATA_QUERY: &str = "\
    SELECT 'keyed', table_name, '' FROM information_schema.columns \
    WHERE table_schema = DATABASE() AND column_name IN (?, ?, ?) \
    UNION ALL SELECT 'defined', table_name, view_definition FROM information_schema.views WHERE table_schema = DATABASE() \
    UNION ALL SELECT 'defined', routine_name, routine_definition FROM information_schema.routines \
    WHERE routine_schema = DATABASE() \
    UNION ALL SELECT 'database', schema_name, '' FROM information_schema.schemata WHERE schema_name <> DATABASE()";

const SQLITE_METADATA_QUERY: &str = "SELECT IIF(type = 'view', 'defined', 'keyed'), name, sql FROM sqlite_schema \
    WHERE type = 'view' OR (type = 'table' AND sql GLOB '*[Pp][Aa][Ss][Ss]*' \
    AND EXISTS (SELECT 1 FROM pragma_table_xinfo(sqlite_schema.name) c WHERE lower(c.name) IN (?, ?, ?)))";

/// The read handle of a connection to a store's database. [`crate::Db`] adds the methods that write.
pub struct DbReader {
    backend: RefCell<Box<dyn Backend>>,
    dialect: Dialect,
    prefix: TablePrefix,
    pub(crate) table_cache: RefCell<HashMap<String, Arc<Table>>>,
    pub(crate) is_in_transaction: Flag<bool>,
    pub(crate) open_scope_count: Flag<u32>,
}

impl DbReader {
    pub(crate) fn new(backend: Box<dyn Backend>, dialect: Dialect, prefix: TablePrefix) -> Self {
        Self {
            backend: RefCell::new(backend),
            dialect,
            prefix,
            table_cache: RefCell::default(),
            is_in_transaction: Flag::new(false),
            open_scope_count: Flag::new(0),
        }
    }

    /// The kind of database.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The table prefix that replaces `{DBNICK}`.
    pub fn prefix(&self) -> &str {
        self.prefix.as_str()
    }

    /// Returns all rows of a query, each as a tuple, a single value or a `Vec<Cell>`.
    pub fn query_rows<T: FromRow>(&self, sql: &str, params: &[Cell]) -> Result<Vec<T>> {
        check_is_query(sql)?;
        backend::query_rows(self.backend().as_mut(), &self.expand_prefix(sql), params)
    }

    /// Returns the first row of a query.
    pub fn query_first<T: FromRow>(&self, sql: &str, params: &[Cell]) -> Result<Option<T>> {
        Ok(self.query_rows(sql, params)?.into_iter().next())
    }

    /// Passes each row to `sink` with the column names, buffering one row at a time. An error from `sink`
    /// aborts the query. `sink` must not use this connection.
    ///
    /// `sql` may be untrusted: `{DBNICK}` is not replaced, and a second statement is rejected.
    pub fn stream_rows(
        &self,
        sql: &str,
        params: &[Cell],
        mut sink: impl FnMut(&[String], &[Cell]) -> Result<()>,
    ) -> Result<StatementResult> {
        check_is_query(sql)?;
        self.backend()
            .run_statement(sql, params, SqlOrigin::Untrusted, &mut |columns, row| sink(columns, row))
    }

    pub(crate) fn backend(&self) -> RefMut<'_, Box<dyn Backend>> {
        self.backend.borrow_mut()
    }

    pub(crate) fn expand_prefix(&self, sql: &str) -> String {
        sql.replace("{DBNICK}", self.prefix())
    }

    /// Runs `query`, which must end in `… IN`, for `ids` in batches.
    pub fn query_rows_by_ids<T: FromRow>(
        &self,
        query: &str,
        ids: impl IntoIterator<Item = impl Into<Cell>>,
    ) -> Result<Vec<T>> {
        let ids: Vec<Cell> = ids.into_iter().map(Into::into).collect();
        let mut rows = Vec::new();
        for chunk in ids.chunks(MAX_IDS_PER_QUERY) {
            rows.extend(self.query_rows(&format!("{query} ({})", format_placeholders(chunk.len())), chunk)?);
        }
        Ok(rows)
    }

    /// Loads the metadata against which a caller's statements are checked.
    pub fn load_access_rules(&self) -> Result<AccessRules> {
        let query = if self.dialect == Dialect::Mysql { MYSQL_METADATA_QUERY } else { SQLITE_METADATA_QUERY };
        let mut rules = AccessRules::default();
        for (kind, name, sql) in
            self.query_rows::<(String, String, Option<String>)>(query, &PASSWORD_COLUMNS.map(Cell::from))?
        {
            match kind.as_str() {
                "keyed" => rules.add_password_table(name),
                "defined" => rules.add_definition(&name, sql.unwrap_or_default()),
                _ => rules.add_other_database(&name),
            }
        }
        Ok(rules)
    }

    /// Returns one of `names` that is a stored function, if any.
    pub fn find_stored_function<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<String>> {
        let names: Vec<_> = names.into_iter().map(Cell::from).collect();
        if names.is_empty() || self.dialect == Dialect::Sqlite {
            return Ok(None);
        }
        let sql = format!(
            "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' \
             AND routine_name IN ({})",
            format_placeholders(names.len())
        );
        self.query_first(&sql, &names)
    }

    /// Returns the clause that makes a query use `index`, or nothing if the database needs none.
    pub fn format_index_hint(&self, index: &str) -> String {
        if self.dialect == Dialect::Mysql { format!("FORCE INDEX ({index})") } else { String::new() }
    }

    /// Returns the join operator whose left table drives the join.
    pub(crate) fn get_ordered_join(&self) -> &'static str {
        if self.dialect == Dialect::Mysql { "STRAIGHT_JOIN" } else { "CROSS JOIN" }
    }

    /// Fails as MySQL would for the untrusted `sql`, without running it.
    pub fn validate_statement(&self, sql: &str) -> Result<()> {
        self.backend().validate_statement(sql)
    }

    /// Whether writers wait for as long as a query streams its rows, as they do on MyISAM.
    pub fn do_reads_block_writers(&self) -> bool {
        self.dialect == Dialect::Mysql
    }

    /// Returns the name and version of the database. Fails if the account cannot create temporary tables.
    pub fn check_temporary_tables(&self) -> Result<String> {
        if self.dialect == Dialect::Sqlite {
            return Ok("SQLite".into());
        }
        for sql in ["CREATE TEMPORARY TABLE _mcp_trial (id INT)", "DROP TEMPORARY TABLE _mcp_trial"] {
            self.backend().run_statement(sql, &[], SqlOrigin::Engine, &mut |_, _| Ok(()))?;
        }
        let version: String = self.query_first("SELECT VERSION()", &[])?.unwrap_or_default();
        Ok(format!("MySQL {version}, table prefix {}", self.prefix()))
    }
}

impl Catalog for DbReader {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn prefix(&self) -> &str {
        self.prefix.as_str()
    }

    fn describe_table(&self, prefixed_name: &str) -> Result<Option<Arc<Table>>> {
        self.describe_table(prefixed_name)
    }

    fn list_temporary_columns(&self, name: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT info.name, lower(info.type) FROM sqlite_temp_schema AS own, \
                   pragma_table_xinfo(own.name, 'temp') AS info WHERE own.name = ? COLLATE NOCASE";
        self.query_rows(sql, &[name.into()])
    }
}

/// SQL is text, so the type system cannot keep a write out of a query method. A caller's SQL is also run
/// under [`DbReader::with_read_only`].
fn check_is_query(sql: &str) -> Result<()> {
    let sql = sql.trim_start();
    let starts_with =
        |verb: &&str| sql.get(..verb.len()).is_some_and(|start| start.eq_ignore_ascii_case(verb));
    if QUERY_VERBS.iter().any(starts_with) {
        return Ok(());
    }
    Err(Refusal::from_internal_error(format!("a read handle was given the statement {sql:.20}")))
}
