//! Which columns a row write records, and which tables can be journalled.

use melbis_store_db::{ColumnKind, RowWrite, Table};
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::row_image::Layout;

/// Returns the layout recorded for a write to `columns`. An insert or a delete records entire rows. `key` is
/// empty if only their values identify the rows.
pub fn build_layout(table: &Table, key: &[String], write: RowWrite, columns: &[String]) -> Layout {
    let recorded = table.columns.iter().filter(|column| {
        let is_written = write != RowWrite::Update || columns.contains(&column.name);
        is_written && column.kind != ColumnKind::Generated && !key.contains(&column.name)
    });
    Layout { write, columns: recorded.map(|column| column.name.clone()).collect(), key: key.to_vec() }
}

/// Returns the columns that a statement changes by assigning `assigned_columns`.
pub fn list_updated_columns(table: &Table, assigned_columns: &[String]) -> Vec<String> {
    let auto_updated = table.columns.iter().filter(|column| column.kind == ColumnKind::AutoUpdated);
    assigned_columns.iter().cloned().chain(auto_updated.map(|column| column.name.clone())).collect()
}

/// Fails if a write to `table` may have side effects.
pub fn check_recordable(table: &Table) -> Result<()> {
    let name = &table.name;
    let (reason, hint) = if table.is_view() {
        (format!("{name} is a view"), "Write to its underlying table")
    } else if table.has_triggers {
        (format!("{name} has triggers, which may write anywhere"), "Ask the owner")
    } else if table.has_cascading_keys {
        (format!("a foreign key cascades writes from {name} to other tables"), "Ask the owner")
    } else {
        return Ok(());
    };
    Err(build_irreversible_error(&reason, hint))
}

/// Returns the key of `table`, for a write that addresses rows by key.
pub fn get_recordable_key(table: &Table) -> Result<&[String]> {
    check_recordable(table)?;
    table.find_row_key().ok_or_else(|| {
        Refusal::new(
            Code::BadArgument,
            format!("{} has no unique key. Write to it with a modify step.", table.name),
        )
    })
}

pub fn build_irreversible_error(reason: &str, hint: &str) -> Refusal {
    Refusal::new(
        Code::Irreversible,
        format!(
            "this could not be undone, because {reason}. {hint}; or, if the user accepts that, run it as a \
             modify step with \"irreversible\": true."
        ),
    )
}
