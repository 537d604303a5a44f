//! The staging table: a temporary copy of some rows of a write's target, on which the write runs first.

/// The name of the temporary table.
pub const STAGING_TABLE: &str = "_mcp_stage";

/// The operation that is applied to the staged rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowWrite {
    /// Inserts them into the target table.
    Insert,
    /// Updates the staged columns of the rows with the same keys.
    Update,
    /// Deletes the rows with the same keys.
    Delete,
}

/// A statement that writes to the staging table.
#[derive(Debug)]
pub struct StagedWrite {
    /// In the database's dialect, without placeholders.
    pub sql: String,
    /// The columns that it sets.
    pub columns: Vec<String>,
}

/// Restricts the rows that an `UPDATE` or `DELETE` selects.
#[derive(Clone, Copy, Default)]
pub struct RowFilter<'a> {
    /// Returns a further condition, given the quoted alias of the target.
    pub format_condition: Option<&'a dyn Fn(&str) -> String>,
    /// The `LIMIT`, unless the statement has its own.
    pub max_rows: Option<usize>,
}
