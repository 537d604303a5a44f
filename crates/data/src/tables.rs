//! Resolves the table names in a request.

use std::sync::Arc;

use melbis_store_db::{DbReader, Table};
use melbis_wire::{Cell, Refusal};

/// Loads the table `name`, with or without its prefix. Fails if the access check denies access to it.
pub fn load_accessible_table(db: &DbReader, name: &str) -> Result<Arc<Table>, Refusal> {
    let table = db.resolve_table(name)?;
    melbis_sql::check_name(&table.name.to_lowercase())?;
    Ok(table)
}

/// Returns the unprefixed form of `names`, deduplicated. Fails if a table does not exist.
pub fn resolve_unprefixed_names(db: &DbReader, names: &[String]) -> Result<Vec<String>, Refusal> {
    let resolve_name =
        |name: &String| Ok(db.to_unprefixed_name(&load_accessible_table(db, name)?.name).to_owned());
    Ok(names
        .iter()
        .map(resolve_name)
        .collect::<Result<indexmap::IndexSet<_>, Refusal>>()?
        .into_iter()
        .collect())
}

/// Validates and normalizes `row` against `columns` of `table` (an unprefixed name).
pub fn validate_row(
    db: &DbReader,
    table: &str,
    columns: &[&str],
    row: &[Cell],
) -> Result<Vec<Cell>, Refusal> {
    melbis_import::validate_row(&*db.resolve_table(table)?, db.dialect(), columns, row)
}
