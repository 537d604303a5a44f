//! Table names, table descriptions and table creation.

use std::sync::Arc;

use melbis_sql::is_internal_table;
use melbis_wire::{Code, Hint, Refusal};

use crate::{Db, DbReader, Dialect, Result, Table};

/// MySQL's limit on identifier length.
const MAX_NAME_CHARS: usize = 64;
const MAX_SUGGESTIONS: usize = 5;
const MIN_SIMILARITY: f64 = 0.5;

impl DbReader {
    /// Returns the prefixed names of this store's tables and views, without the engine's.
    pub fn list_store_tables(&self) -> Result<Vec<String>> {
        let mut names = self.list_table_names()?;
        names.retain(|name| self.to_unprefixed_name(name) != name && !is_internal_table(name));
        Ok(names)
    }

    /// Returns whether `table` (an unprefixed name) exists and has `column`.
    pub fn has_column(&self, table: &str, column: &str) -> Result<bool> {
        let table = self.describe_table(&self.to_prefixed_name(table))?;
        Ok(table.is_some_and(|table| table.find_column(column).is_some()))
    }

    /// `ms_brand` for `brand`.
    pub fn to_prefixed_name(&self, unprefixed_name: &str) -> String {
        format!("{}_{unprefixed_name}", self.prefix())
    }

    /// `brand` for `ms_brand`. A name without the prefix is returned unchanged.
    pub fn to_unprefixed_name<'a>(&self, prefixed_name: &'a str) -> &'a str {
        prefixed_name
            .strip_prefix(self.prefix())
            .and_then(|rest| rest.strip_prefix('_'))
            .unwrap_or(prefixed_name)
    }

    /// Returns the prefixed names of all tables and views, sorted, including the engine's internal tables.
    pub fn list_table_names(&self) -> Result<Vec<String>> {
        let mut names = self.backend().list_table_names()?;
        names.sort_unstable();
        Ok(names)
    }

    /// Describes the table or view `prefixed_name`. Temporary tables are not found.
    pub fn describe_table(&self, prefixed_name: &str) -> Result<Option<Arc<Table>>> {
        if prefixed_name.chars().nth(MAX_NAME_CHARS).is_some() {
            return Ok(None);
        }
        if let Some(table) = self.table_cache.borrow().get(prefixed_name) {
            return Ok(Some(table.clone()));
        }
        let table = self.backend().describe_table(prefixed_name)?.map(Arc::new);
        self.table_cache.borrow_mut().extend(table.clone().map(|table| (prefixed_name.to_owned(), table)));
        Ok(table)
    }

    /// Resolves `brand`, `ms_brand` or `_brand` to a table. Fails with `NOT_FOUND` and suggests similar names.
    pub fn resolve_table(&self, name: &str) -> Result<Arc<Table>> {
        for prefixed_name in [self.to_prefixed_name(name.strip_prefix('_').unwrap_or(name)), name.to_owned()]
        {
            if let Some(table) = self.describe_table(&prefixed_name)? {
                return Ok(table);
            }
        }
        Err(self.build_unknown_table_error(name)?)
    }

    /// Returns the number of rows in the table `prefixed_name`.
    pub fn count_rows(&self, prefixed_name: &str) -> Result<u64> {
        Ok(self
            .query_first(&format!("SELECT COUNT(*) FROM {}", crate::quote_identifier(prefixed_name)), &[])?
            .unwrap_or_default())
    }

    /// Clears the cached table descriptions. Call it after DDL.
    pub fn invalidate_table_cache(&self) {
        self.table_cache.borrow_mut().clear();
    }

    fn build_unknown_table_error(&self, name: &str) -> Result<Refusal> {
        let name = format!("{name:.MAX_NAME_CHARS$}");
        let requested = self.to_unprefixed_name(&name).to_lowercase();
        let names = self.list_table_names()?;
        let mut suggestions: Vec<_> = names
            .iter()
            .filter(|prefixed_name| !is_internal_table(prefixed_name))
            .map(|prefixed_name| self.to_unprefixed_name(prefixed_name))
            .map(|unprefixed_name| (strsim::sorensen_dice(&requested, unprefixed_name), unprefixed_name))
            .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
            .collect();
        suggestions.sort_by(|left, right| right.0.total_cmp(&left.0));
        let suggestions: Vec<_> =
            suggestions.iter().take(MAX_SUGGESTIONS).map(|(_, unprefixed_name)| *unprefixed_name).collect();
        let hint = if suggestions.is_empty() {
            String::new()
        } else {
            format!(" Similar: {}.", suggestions.join(", "))
        };
        Ok(Refusal::new(Code::NotFound, format!("there is no table {name}.{hint}"))
            .with_hint(Hint::ListTables))
    }
}

impl Db {
    /// Runs one `CREATE TABLE` written for MySQL, on either database. Types, defaults, `NOT NULL`,
    /// `AUTO_INCREMENT`, `PRIMARY KEY`, `UNIQUE KEY` and `KEY` mean the same on both.
    pub fn create_table(&self, definition: &str) -> Result<()> {
        let statements = match self.dialect() {
            Dialect::Mysql => vec![self.expand_prefix(definition)],
            Dialect::Sqlite => melbis_sql::sqlite::translate_definition(definition, self.prefix())?,
        };
        self.execute_each(&statements, &[]).map(drop)
    }
}
