//! The steps of a pool and their results.
//!
//! Step `n`, counted from 0, uses raw part `n`: a file of rows in the request, and the rows of a `select`, as
//! JSON Lines, in the reply.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::Cell;

/// The maximum number of steps in one pool.
pub const MAX_STEPS: usize = 10_000;

/// Values by name. A number is serialized as a JSON number, because SQL distinguishes `2` from `'2'`.
#[derive(Debug, Default, Deserialize)]
pub struct Values(pub BTreeMap<String, Cell>);

impl Values {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (name, cell) in &self.0 {
            match cell {
                Cell::Int(number) => map.serialize_entry(name, number)?,
                Cell::Float(number) => map.serialize_entry(name, number)?,
                other => map.serialize_entry(name, other)?,
            }
        }
        map.end()
    }
}

/// One step of a pool.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// Lets later steps reference the id that this step returns as `@name`.
    pub name: Option<String>,
    /// The operation.
    pub action: Action,
}

/// The operation of a step. An id is an integer or an `@name`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Reads rows.
    Select(Select),
    /// Lists the tables that depend on `table`, and counts their rows that reference `ids`.
    Dependent { table: String, ids: Option<Vec<Cell>> },
    /// Runs a statement that writes.
    Modify(Modify),
    /// Inserts rows.
    Insert(Insert),
    /// Sets columns of the rows that match a key.
    Update(Update),
    /// Allocates the next id of `table`.
    Generate { table: String },
    /// Locks all of `tables` until the pool ends.
    Lock { tables: Vec<String> },
    /// Unlocks `tables` early, or all tables that the pool has locked.
    Unlock { tables: Option<Vec<String>> },
    /// Marks `tables` as changed, for the storefront's cache.
    Change { tables: Vec<String> },
    /// Adds an empty node as the last child of `parent_id`, where 0 is the root.
    TreeAdd { table: String, parent_id: Cell },
    /// Makes a branch the last child of `parent_id`.
    TreeMove { table: String, id: Cell, parent_id: Cell },
    /// Swaps a branch with the sibling before it.
    TreeUp { table: String, id: Cell },
    /// Swaps a branch with the sibling after it.
    TreeDown { table: String, id: Cell },
    /// Deletes a branch.
    TreeRemove { table: String, id: Cell },
    /// Deletes the rows of other tables whose parent row in `table` does not exist.
    ClearDependent { table: String },
}

impl Action {
    /// Returns the name of the write operation, or `None` if the step writes no rows.
    pub fn get_write_kind(&self) -> Option<&'static str> {
        match self {
            Self::Modify(_) => Some("modify"),
            Self::Insert(_) => Some("insert"),
            Self::Update(_) => Some("update"),
            Self::TreeAdd { .. } => Some("tree_add"),
            Self::TreeMove { .. } | Self::TreeUp { .. } | Self::TreeDown { .. } => Some("tree_move"),
            Self::TreeRemove { .. } => Some("tree_remove"),
            Self::ClearDependent { .. } => Some("clear_dependent"),
            _ => None,
        }
    }
}

/// A statement that reads.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// One statement, with `{DBNICK}` for the prefix and `:NAME` for each parameter.
    pub sql: String,
    /// The parameters' values.
    #[serde(default)]
    pub params: Values,
    /// Disables the row limit.
    #[serde(default)]
    pub big: bool,
    /// The timeout in seconds.
    pub timeout: Option<u32>,
}

/// A statement that writes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modify {
    /// As in [`Select::sql`].
    pub sql: String,
    /// The parameters' values.
    #[serde(default)]
    pub params: Values,
    /// Allows the statement even if it cannot be undone.
    #[serde(default)]
    pub irreversible: bool,
}

/// Rows to insert.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Insert {
    /// The table name, with or without the prefix.
    pub table: String,
    /// The rows.
    pub rows: Rows,
    /// Maps input headers to table columns. Unmapped headers are then ignored.
    pub columns: Option<BTreeMap<String, String>>,
}

/// New values for existing rows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    /// The table name, with or without the prefix.
    pub table: String,
    /// The columns that identify a row. The others are set.
    pub key: Vec<String>,
    /// The rows.
    pub rows: Rows,
    /// As in [`Insert::columns`].
    pub columns: Option<BTreeMap<String, String>>,
    /// Restricts the update to the rows with these values.
    #[serde(default, rename = "where")]
    pub among: Values,
    /// Additional values for each row that changes, such as its update time.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub set: Values,
}

/// The source of a step's rows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rows {
    /// Inline rows. A value may be an `@name`.
    #[serde(rename = "given")]
    Inline(Vec<Values>),
    /// In the step's part: JSON objects in UTF-8, one per line or in one array.
    Json,
    /// In the step's part: CSV in UTF-8. `decimal` disambiguates `1,234`.
    Csv { decimal: Option<DecimalSeparator> },
}

/// The decimal separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalSeparator {
    /// `1,234.5`
    #[serde(rename = ".")]
    Point,
    /// `1.234,5`
    #[serde(rename = ",")]
    Comma,
}

/// The result of a step. The variants are distinguished by their fields.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StepResult {
    /// The number of rows in the step's part.
    Selected { rows: u64 },
    /// The relations of a table, and per table the number of rows that reference the given ids.
    Dependents {
        depend: Vec<Relation>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        count: Option<BTreeMap<String, u64>>,
    },
    /// The number of rows written, and the first new id or 0.
    Written { affected: u64, insert_id: u64 },
    /// The result of an `update`.
    Updated(UpdateReport),
    /// An allocated id.
    AllocatedId { value: u64 },
    /// The unprefixed names of the tables that were locked, unlocked or marked as changed.
    Tables { tables: Vec<String> },
    /// The number of nodes deleted.
    Deleted { deleted: u64 },
    /// The result of deleting orphan rows, by table.
    Cleared { cleared: BTreeMap<String, OrphanCleanup> },
    /// No result.
    Empty {},
}

/// The rows of `table` belong to a row of `main`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relation {
    /// The parent table.
    pub main: String,
    /// The dependent table.
    pub table: String,
    /// The column of `table` that contains the parent's id.
    pub key: String,
    /// Whether a row may have no parent.
    pub nullable: bool,
}

/// The result of deleting the orphan rows of one table.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OrphanCleanup {
    /// The table was locked, and was skipped.
    Busy,
    /// The number of rows deleted.
    #[serde(untagged)]
    Deleted(u64),
}

impl OrphanCleanup {
    /// Returns the number of rows deleted, or `None` if the table was locked.
    pub fn get_deleted_count(&self) -> Option<u64> {
        if let Self::Deleted(row_count) = self { Some(*row_count) } else { None }
    }
}

/// The result of an `update`. Nothing was written for the keys in the lists.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UpdateReport {
    /// The number of rows that changed.
    pub changed: u64,
    /// The number of rows that already had these values.
    pub unchanged: u64,
    /// Keys that match no row.
    pub unmatched: Vec<String>,
    /// Keys that occur more than once, with different values.
    pub duplicate: Vec<String>,
    /// Keys that match several rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ambiguous: Vec<String>,
    /// Keys that have no value to set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blank: Vec<String>,
    /// The locations of input rows without a key, such as `line 7`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keyless: Vec<String>,
}

impl UpdateReport {
    /// Returns each list with its field name.
    pub fn get_lists_mut(&mut self) -> [(&'static str, &mut Vec<String>); 5] {
        [
            ("unmatched", &mut self.unmatched),
            ("duplicate", &mut self.duplicate),
            ("ambiguous", &mut self.ambiguous),
            ("blank", &mut self.blank),
            ("keyless", &mut self.keyless),
        ]
    }
}
