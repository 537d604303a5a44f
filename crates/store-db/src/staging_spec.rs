//! What a backend needs to know of a staged write: its temporary tables, and the table locks around it.

use crate::{Column, RowWrite, Table, quote_identifier};

/// A statement can name a locked table once for each alias.
fn get_target_alias(table: &Table) -> String {
    format!("_mcp_target_{}", table.name)
}

pub(crate) fn format_target_alias(table: &Table) -> String {
    quote_identifier(&get_target_alias(table))
}

pub(crate) fn format_target(table: &Table) -> String {
    format!("{} AS {}", quote_identifier(&table.name), format_target_alias(table))
}

/// SQLite compares with the collation of the left operand, so only the index of `indexed_alias` is usable.
pub(crate) fn format_key_equality(key: &[String], indexed_alias: &str, other_alias: &str) -> String {
    let format_equality =
        |name: &String| format!("{indexed_alias}.{0} = {other_alias}.{0}", quote_identifier(name));
    key.iter().map(format_equality).collect::<Vec<_>>().join(" AND ")
}

/// A table that statements reference while tables are locked. MySQL requires a lock for each alias.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableLock {
    /// The prefixed table name.
    pub table: String,
    /// The alias that statements use.
    pub alias: String,
    /// Whether statements write to the table.
    pub is_write: bool,
}

impl TableLock {
    /// Creates a write lock on `table`, without an alias.
    pub fn for_write(table: &str) -> Self {
        Self { table: table.to_owned(), alias: table.to_owned(), is_write: true }
    }

    /// Returns the locks that a [`StagingTable`] needs on its target `table`.
    pub fn for_staging(table: &Table) -> [Self; 2] {
        [
            Self::for_write(&table.name),
            Self { alias: get_target_alias(table), ..Self::for_write(&table.name) },
        ]
    }
}

/// The parameters of a [`StagingTable`].
#[derive(Clone, Copy)]
pub struct StagingSpec<'a> {
    /// The target table.
    pub table: &'a Table,
    /// The columns of its key. Empty if only their values identify rows.
    pub key: &'a [String],
    /// The other columns to stage.
    pub columns: &'a [String],
    /// The operation that is applied to the staged rows.
    pub write: RowWrite,
    /// The maximum number of staged rows, if known.
    pub max_rows: Option<usize>,
}

impl StagingSpec<'_> {
    pub(crate) fn includes_column(&self, column: &Column) -> bool {
        self.key.contains(&column.name) || self.columns.contains(&column.name)
    }
}

/// The indexes and constraints of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyIndexes {
    /// None, so that it accepts every row.
    None,
    /// Those that decide a write's result.
    Unique,
    /// Also those that make a query fast.
    All,
}

/// The parameters of a [`crate::TableCopy`].
#[derive(Clone, Copy)]
pub struct CopySpec<'t, 'a> {
    /// The name of the copy. It must start with `_mcp_` and need no quoting.
    pub name: &'a str,
    /// The original.
    pub table: &'t Table,
    /// The copied columns. An index or a constraint on another column is omitted.
    pub columns: &'a [String],
    /// The copied indexes.
    pub indexes: CopyIndexes,
    /// Whether an insert into the copy generates `AUTO_INCREMENT` ids, which continue the original's.
    pub generates_ids: bool,
}
