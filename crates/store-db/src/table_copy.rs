//! A copy of a table under another name. It is a temporary table, so not even a crash leaves it behind.

use melbis_sql::qualify_columns;
use melbis_wire::Cell;

use crate::backend::{Scope, SqlOrigin};
use crate::exact::{Selected, format_exact_equality};
use crate::staging_spec::{CopySpec, format_key_equality, format_target, format_target_alias};
use crate::{DbReader, Result, Table, quote_identifier, quote_identifiers};

/// Returns a condition on a table's rows, given its quoted alias.
pub type RowCondition<'a> = &'a dyn Fn(&str) -> String;

/// Dropping it drops the table.
pub struct TableCopy<'a> {
    db: &'a DbReader,
    table: &'a Table,
    name: String,
    /// The copied columns, except the generated ones.
    stored_columns: Vec<String>,
}

impl DbReader {
    /// Creates an empty copy.
    pub fn create_table_copy<'a>(&'a self, spec: CopySpec<'a, '_>) -> Result<TableCopy<'a>> {
        self.backend().create_table_copy(&spec)?;
        let stored_columns = spec.table.filter_stored_columns(spec.columns);
        Ok(TableCopy { db: self, table: spec.table, name: spec.name.into(), stored_columns })
    }
}

impl Drop for TableCopy<'_> {
    fn drop(&mut self) {
        self.db.backend().drop_temporary_table(&self.name);
    }
}

impl TableCopy<'_> {
    /// The name of the temporary table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Copies the original's rows that match `condition`.
    pub fn copy_original_rows(&self, condition: RowCondition) -> Result<()> {
        let table = quote_identifier(&self.table.name);
        self.insert_selection("IGNORE", &table, &format!("{table} WHERE {}", condition(&table)))
    }

    /// Copies all rows of the original in short chunks, while others may write to it. If a unique value moves to
    /// a later row meanwhile, that row is skipped.
    pub fn copy_live_rows(&self) -> Result<()> {
        self.db.iter_key_ranges(self.table).try_for_each(|range| {
            range.and_then(|range| self.copy_original_rows(&|alias| range.format_condition(alias)))
        })
    }

    /// Copies the original's rows that have the same `columns` as a row of `other`, unless this copy has them.
    pub fn copy_matching_rows(&self, other: &Self, columns: &[String]) -> Result<()> {
        let (names, alias) = (quote_identifiers(columns), format_target_alias(self.table));
        let source = format!(
            "(SELECT DISTINCT {names} FROM {}) AS _mcp_values STRAIGHT_JOIN {} ON {}",
            other.name,
            format_target(self.table),
            format_key_equality(columns, &alias, "_mcp_values")
        );
        self.insert_selection("IGNORE", &alias, &source)
    }

    /// Copies all rows of `other`.
    pub fn copy_rows_from(&self, other: &Self) -> Result<()> {
        self.insert_selection("", &other.name, &other.name)
    }

    fn insert_selection(&self, modifier: &str, alias: &str, source: &str) -> Result<()> {
        let sql = format!(
            "INSERT {modifier} INTO {} ({}) SELECT {} FROM {source}",
            self.name,
            quote_identifiers(&self.stored_columns),
            qualify_columns(alias, &self.stored_columns)
        );
        self.db.with_transaction_scope(Scope::Locked(&[]), || {
            self.db.backend().run_statement(&sql, &[], SqlOrigin::Untrusted, &mut |_, _| Ok(())).map(drop)
        })
    }

    /// Whether the copy stores all of `columns`.
    pub fn has_columns(&self, columns: &[String]) -> bool {
        columns.iter().all(|name| self.stored_columns.contains(name))
    }

    /// The number of rows.
    pub fn count_rows(&self) -> Result<u64> {
        self.db.count_rows(&self.name)
    }

    /// Returns the greatest value of the integer `column`, or 0 if none is positive.
    pub fn find_max_value(&self, column: &str) -> Result<u64> {
        let sql = format!(
            "SELECT {0} FROM {1} WHERE {0} > 0 ORDER BY 1 DESC LIMIT 1",
            quote_identifier(column),
            self.name
        );
        Ok(self.db.query_first(&sql, &[])?.unwrap_or_default())
    }

    /// Whether a row has `NULL` in one of `columns`.
    pub fn has_null(&self, columns: &[String]) -> Result<bool> {
        let nullable = columns.iter().filter(|name| self.table.is_nullable(name));
        let conditions = Vec::from_iter(nullable.map(|name| format!("{} IS NULL", quote_identifier(name))));
        Ok(!conditions.is_empty()
            && self.has_row(&format!("{} WHERE {}", self.name, conditions.join(" OR ")))?)
    }

    /// Whether a row has the values in `index` that a row with another `key` has in `other`.
    pub fn takes_unique_value(&self, other: &Self, index: &[String], key: &[String]) -> Result<bool> {
        self.has_row(&format!(
            "{} JOIN {} ON {} WHERE NOT ({})",
            self.name,
            other.name,
            format_key_equality(index, &other.name, &self.name),
            format_exact_equality(self.db, self.table, key, &other.name, &self.name)
        ))
    }

    fn has_row(&self, source: &str) -> Result<bool> {
        Ok(self.db.query_first::<bool>(&format!("SELECT 1 FROM {source} LIMIT 1"), &[])?.is_some())
    }

    /// Returns values in `index` that this copy shares with a row of the original that `base` lacks.
    pub fn find_collision(&self, base: &Self, index: &[String]) -> Result<Option<Vec<Cell>>> {
        let (name, alias) = (&self.name, format_target_alias(self.table));
        let sql = format!(
            "SELECT {} FROM {name} {} {} ON {} WHERE NOT EXISTS (SELECT 1 FROM {} WHERE {}) LIMIT 1",
            qualify_columns(name, index),
            self.db.get_ordered_join(),
            format_target(self.table),
            format_key_equality(index, &alias, name),
            base.name,
            format_key_equality(index, &base.name, name)
        );
        self.db.query_first(&sql, &[])
    }

    /// Streams `columns` of all rows.
    pub fn stream_rows(&self, columns: &[String], sink: impl FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        self.db.stream_exact_values(self.table, &[Selected(&self.name, columns)], &self.name, sink)
    }

    /// Streams `columns` of each row that matches `condition` and has no counterpart in `other`.
    pub fn stream_missing_rows(
        &self,
        other: &Self,
        identity: RowIdentity,
        columns: &[String],
        condition: RowCondition,
        sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let source = format!(
            "{} WHERE {} AND NOT EXISTS (SELECT 1 FROM {} WHERE {})",
            self.name,
            condition(&self.name),
            other.name,
            self.format_counterpart_condition(other, identity)
        );
        self.db.stream_exact_values(self.table, &[Selected(&self.name, columns)], &source, sink)
    }

    /// Streams the key and `columns` of each row that matches `condition`, then the `columns` of its
    /// counterpart in `other`, if they differ.
    pub fn stream_changed_rows(
        &self,
        other: &Self,
        identity: RowIdentity,
        columns: &[String],
        condition: RowCondition,
        sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let (name, other_name) = (&self.name, &other.name);
        let source = format!(
            "{name} {} {other_name} ON {} WHERE {} AND NOT ({})",
            self.db.get_ordered_join(),
            self.format_counterpart_condition(other, identity),
            condition(name),
            format_exact_equality(self.db, self.table, columns, name, other_name)
        );
        let selected = [Selected(name, identity.key), Selected(name, columns), Selected(other_name, columns)];
        self.db.stream_exact_values(self.table, &selected, &source, sink)
    }

    /// The first equality uses the index. The second one distinguishes `misty` from `MISTY`.
    fn format_counterpart_condition(
        &self,
        other: &Self,
        RowIdentity { key, fixed_columns }: RowIdentity,
    ) -> String {
        format!(
            "{} AND {}",
            format_key_equality(key, &other.name, &self.name),
            format_exact_equality(
                self.db,
                self.table,
                &[key, fixed_columns].concat(),
                &other.name,
                &self.name
            )
        )
    }
}

/// What makes rows of two copies counterparts.
#[derive(Clone, Copy)]
pub struct RowIdentity<'a> {
    /// A unique key without `NULL`s.
    pub key: &'a [String],
    /// Further columns that must be equal.
    pub fixed_columns: &'a [String],
}
