//! Descriptions of tables and columns.

use std::ops::RangeInclusive;
use std::sync::Arc;

use melbis_wire::{Code, Hint, Refusal};

/// The database that a statement is prepared for.
pub trait Catalog {
    /// The kind of database.
    fn dialect(&self) -> Dialect;

    /// The table prefix that replaces `{DBNICK}`.
    fn prefix(&self) -> &str;

    /// Describes the table or view `prefixed_name`, if it exists.
    fn describe_table(&self, prefixed_name: &str) -> Result<Option<Arc<Table>>, Refusal>;

    /// Returns the name and the type of each column of the demo's temporary table `name`, if it exists.
    fn list_temporary_columns(&self, _name: &str) -> Result<Vec<(String, String)>, Refusal> {
        Ok(Vec::new())
    }
}

/// The kind of database that runs a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A real store.
    Mysql,
    /// The demo store.
    Sqlite,
}

impl Dialect {
    /// Whether a `DECIMAL` or an unsigned integer beyond `i64` is stored as a floating-point number.
    pub fn stores_decimals_as_floats(self) -> bool {
        self == Self::Sqlite
    }
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// The prefixed name.
    pub name: String,
    /// `MyISAM`, `InnoDB`, `MEMORY`, `SQLite`, or `VIEW` for a view.
    pub engine: String,
    /// The columns, in order.
    pub columns: Vec<Column>,
    /// The columns of each unique index, the primary key first. An index of values that are derived from
    /// columns (prefixes, expressions, generated columns) lists those columns and an empty name.
    pub unique_indexes: Vec<Vec<String>>,
    /// Whether a write fires a trigger.
    pub has_triggers: bool,
    /// Whether a foreign key cascades a write to another table.
    pub has_cascading_keys: bool,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The name.
    pub name: String,
    /// The type in MySQL syntax: `int unsigned`, `char(100)`, `decimal(10,2)`.
    pub sql_type: String,
    /// The character set of a text column on MySQL. Otherwise empty.
    pub character_set: String,
    /// `PRI`, `UNI`, `MUL` or empty.
    pub key: String,
    /// Whether it may be `NULL`.
    pub is_nullable: bool,
    /// Whether and how the database generates its values.
    pub kind: ColumnKind,
}

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Set by statements only.
    Regular,
    /// `AUTO_INCREMENT`.
    AutoIncrement,
    /// `ON UPDATE CURRENT_TIMESTAMP`.
    AutoUpdated,
    /// `GENERATED ALWAYS AS`.
    Generated,
}

impl Column {
    /// `int` for `int unsigned`, `char` for `char(100)`.
    pub fn get_base_type(&self) -> &str {
        parse_base_type(&self.sql_type)
    }

    /// Returns the range of values of an integer column, and `None` for other types.
    pub fn get_integer_range(&self) -> Option<RangeInclusive<i128>> {
        parse_integer_range(&self.sql_type)
    }
}

/// Returns `int` for `int unsigned`.
pub fn parse_base_type(sql_type: &str) -> &str {
    sql_type.split(['(', ' ']).next().unwrap_or_default()
}

/// Returns the range of `sql_type`, if it is an integer type.
pub fn parse_integer_range(sql_type: &str) -> Option<RangeInclusive<i128>> {
    let bits = match parse_base_type(sql_type) {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" => 32,
        "bigint" | "integer" => 64,
        _ => return None,
    };
    let min_value = if sql_type.contains("unsigned") { 0 } else { -(1 << (bits - 1)) };
    Some(min_value..=min_value + (1 << bits) - 1)
}

/// Returns the name that MySQL gives to an unnamed index: `first_column`, with a number if that is taken.
pub fn choose_index_name(first_column: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = std::iter::once(first_column.to_owned())
        .chain((2..).map(|number| format!("{first_column}_{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

impl Table {
    /// Finds the column `name`, case-insensitively.
    pub fn find_column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The `AUTO_INCREMENT` column.
    pub fn find_auto_increment_column(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.kind == ColumnKind::AutoIncrement)
    }

    /// Returns the columns that identify a row: the first unique index with the fewest nullable columns. It
    /// does not distinguish rows that have `NULL` in it.
    pub fn find_row_key(&self) -> Option<&[String]> {
        let candidates = self.unique_indexes.iter().filter_map(|index| {
            let columns: Vec<_> = index.iter().map(|name| self.find_column(name)).collect::<Option<_>>()?;
            let nullable_count = columns.iter().filter(|column| column.is_nullable).count();
            (nullable_count < index.len()).then_some((nullable_count, index.as_slice()))
        });
        candidates.min_by_key(|(nullable_count, _)| *nullable_count).map(|(_, index)| index)
    }

    /// Like [`Self::find_row_key`], if that key distinguishes all rows.
    pub fn find_non_null_key(&self) -> Option<&[String]> {
        self.find_row_key().filter(|key| !key.iter().any(|name| self.is_nullable(name)))
    }

    /// Returns the columns within whose values MyISAM numbers the `AUTO_INCREMENT` column, if that column is
    /// not the first of any index.
    pub fn find_grouped_id_index(&self) -> Option<&[String]> {
        let id_column = self.find_auto_increment_column()?;
        let position = |index: &Vec<String>| index.iter().position(|name| *name == id_column.name);
        let (index, position) = self
            .unique_indexes
            .iter()
            .filter_map(|index| Some((index, position(index)?)))
            .min_by_key(|entry| entry.1)?;
        (position > 0 && id_column.key != "MUL").then(|| &index[..position])
    }

    /// Whether one of `columns` is part of a unique index.
    pub fn has_unique_column(&self, columns: &[String]) -> bool {
        self.unique_indexes.iter().flatten().any(|name| columns.contains(name))
    }

    /// Whether a unique index has values that are derived from columns.
    pub fn has_derived_unique_index(&self) -> bool {
        self.unique_indexes.iter().flatten().any(String::is_empty)
    }

    /// The names of all columns, in order.
    pub fn list_column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// Returns those of `names` that are not generated columns.
    pub fn filter_stored_columns(&self, names: &[String]) -> Vec<String> {
        let is_stored = |name: &&String| {
            self.find_column(name).is_some_and(|column| column.kind != ColumnKind::Generated)
        };
        names.iter().filter(is_stored).cloned().collect()
    }

    /// Returns the table's spelling of each of `names`.
    pub fn resolve_column_names(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<String>, Refusal> {
        let resolve_name = |name: &str| {
            let build_error = || Refusal::new(Code::SqlError, format!("{} has no column {name}.", self.name));
            let column = self.find_column(name).ok_or_else(|| build_error().with_hint(Hint::ListColumns))?;
            Ok(column.name.clone())
        };
        names.into_iter().map(|name| resolve_name(name.as_ref())).collect()
    }

    /// Whether the column `name` is nullable.
    pub fn is_nullable(&self, name: &str) -> bool {
        self.find_column(name).is_some_and(|column| column.is_nullable)
    }

    /// Whether `column` is the first column of an index.
    pub fn is_indexed_by(&self, column: &Column) -> bool {
        column.key == "MUL" || self.unique_indexes.iter().any(|index| index[0] == column.name)
    }

    /// Whether this is a view.
    pub fn is_view(&self) -> bool {
        self.engine == "VIEW"
    }
}
