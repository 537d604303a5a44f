//! Staging tables and copies on SQLite.

use melbis_sql::sqlite::{KeyRole, format_column_definition};
use rusqlite::Connection;

use super::{Sqlite, values};
use crate::backend::{Backend, query_rows};
use crate::staging_spec::{CopyIndexes, CopySpec};
use crate::{
    Column, ColumnKind, Result, RowWrite, STAGING_TABLE, StagingSpec, Table, cells, quote_identifier,
    quote_identifiers,
};

/// An anonymous database for the staging table. A `TEMPORARY` table would invalidate prepared statements.
const STAGING_SCHEMA: &str = "_mcp_aside";

pub(super) fn attach_staging_schema(conn: &Connection) -> rusqlite::Result<()> {
    conn.execute_batch(&format!("ATTACH '' AS {STAGING_SCHEMA}"))
}

pub(super) fn create_staging_table(sqlite: &mut Sqlite, spec: &StagingSpec) -> Result<()> {
    let StagingSpec { table, key, write, .. } = *spec;
    let is_sole_key_column =
        |column: &Column| matches!(key, [key_column] if *key_column == column.name && !column.is_nullable);
    // SQLite generates a rowid that an insert omits, whereas MySQL would use the column's default.
    let is_row_id = |column: &Column| {
        write != RowWrite::Insert && is_sole_key_column(column) && column.get_integer_range().is_some()
    };
    let get_role = |column: &Column| {
        spec.includes_column(column)
            .then(|| KeyRole::new(column.kind == ColumnKind::AutoIncrement, is_row_id(column)))
    };
    let lines = format_columns(sqlite, table, get_role)?;
    let generates_ids = table.find_auto_increment_column().is_some();
    let body = match quote_identifiers(key) {
        _ if generates_ids || key.is_empty() => format!("({lines})"),
        names if table.columns.iter().any(is_row_id) => format!("({lines}, PRIMARY KEY ({names}))"),
        names if key.iter().any(|name| table.is_nullable(name)) => format!("({lines}, UNIQUE ({names}))"),
        names => format!("({lines}, PRIMARY KEY ({names})) WITHOUT ROWID"),
    };
    create_table(sqlite, STAGING_TABLE, &body, generates_ids.then_some(table))
}

/// Unless it generates ids, no column is the rowid. An update then visits the rows in the order of insertion.
pub(super) fn create_table_copy(sqlite: &mut Sqlite, spec: &CopySpec) -> Result<()> {
    let CopySpec { name, table, columns, indexes, generates_ids } = *spec;
    let get_role = |column: &Column| {
        columns
            .contains(&column.name)
            .then(|| KeyRole::new(generates_ids && column.kind == ColumnKind::AutoIncrement, false))
    };
    let is_copied = |index: &&Vec<String>| {
        indexes != CopyIndexes::None && index.iter().all(|name| columns.contains(name))
    };
    let constraints = table
        .unique_indexes
        .iter()
        .filter(is_copied)
        .map(|index| format!(", UNIQUE ({})", quote_identifiers(index)));
    let body = format!("({}{})", format_columns(sqlite, table, get_role)?, String::from_iter(constraints));
    create_table(
        sqlite,
        name,
        &body,
        table.find_auto_increment_column().filter(|_| generates_ids).map(|_| table),
    )
}

/// Returns the definitions of the columns that have a role.
fn format_columns(
    sqlite: &mut Sqlite,
    table: &Table,
    get_role: impl Fn(&Column) -> Option<KeyRole>,
) -> Result<String> {
    let defaults: Vec<Option<String>> =
        query_rows(sqlite, "SELECT dflt_value FROM pragma_table_xinfo(?, 'main')", cells![&table.name])?;
    let format_line = |(column, default): (&Column, Option<String>)| {
        let role = get_role(column)?;
        let not_null = if column.is_nullable { "" } else { " NOT NULL" };
        let default = default.map(|value| format!(" DEFAULT ({value})")).unwrap_or_default();
        Some(format_column_definition(
            &column.name,
            &column.sql_type,
            &format!("{not_null}{default}"),
            role,
            true,
        ))
    };
    Ok(Vec::from_iter(table.columns.iter().zip(defaults).filter_map(format_line)).join(", "))
}

/// The new table continues the ids of `id_source`.
fn create_table(sqlite: &mut Sqlite, name: &str, body: &str, id_source: Option<&Table>) -> Result<()> {
    drop_table(sqlite, name)?;
    sqlite.execute_batch(&format!("CREATE TABLE {STAGING_SCHEMA}.{name} {body}"))?;
    if let Some(table) = id_source {
        let seed_sql = format!(
            "INSERT INTO {STAGING_SCHEMA}.sqlite_sequence SELECT ?, seq FROM main.sqlite_sequence WHERE name = ?"
        );
        query_rows::<bool>(sqlite, &seed_sql, cells![name, &table.name])?;
    }
    Ok(())
}

pub(super) fn drop_table(sqlite: &mut Sqlite, name: &str) -> Result<()> {
    sqlite.execute_batch(&format!("DROP TABLE IF EXISTS {STAGING_SCHEMA}.{name}"))
}

/// Rounds numbers, trims `CHAR` and completes dates in `columns`, as MySQL does on write and SQLite does not.
pub(crate) fn normalize_values(
    backend: &mut dyn Backend,
    table: &Table,
    copy: &str,
    columns: &[String],
) -> Result<()> {
    let assignments = columns.iter().filter_map(|name| {
        let (column, name) = (table.find_column(name)?, quote_identifier(name));
        let build_rewrite = |value: String| (format!("{name} = {value}"), format!("{name} IS NOT {value}"));
        // The arithmetic test excludes most numbers faster than a call of `round`.
        let build_rounding = |scale: usize| {
            let (assignment, condition) = build_rewrite(format!("round({name}, {scale})"));
            (
                assignment,
                format!("CAST({name} * 1e{scale} + 0.5 AS INT) / 1e{scale} <> {name} AND {condition}"),
            )
        };
        match column.get_base_type() {
            "decimal" => values::parse_scale(&column.sql_type).map(build_rounding),
            "char" => Some(build_rewrite(format!("rtrim({name})"))),
            "datetime" => {
                Some(build_rewrite(format!("IF(length({name}) = 10, {name} || ' 00:00:00', {name})")))
            }
            _ => column.get_integer_range().map(|_| build_rounding(0)),
        }
    });
    let (assignments, conditions): (Vec<_>, Vec<_>) = assignments.unzip();
    if !assignments.is_empty() {
        query_rows::<bool>(
            backend,
            &format!("UPDATE {copy} SET {} WHERE {}", assignments.join(", "), conditions.join(" OR ")),
            &[],
        )?;
    }
    Ok(())
}

/// Returns the first id that was generated in `copy`, and sets `LAST_INSERT_ID()` to it.
pub(crate) fn publish_insert_id(backend: &mut dyn Backend, table: &Table, copy: &str) -> Result<u64> {
    let Some(id_column) = table.find_auto_increment_column() else { return Ok(0) };
    let [id, table] = [&id_column.name, &table.name].map(|name| quote_identifier(name));
    let sql = format!(
        "SELECT LAST_INSERT_ID(MIN({id})) FROM {copy} WHERE {id} NOT IN (SELECT {id} FROM {table}) HAVING COUNT(*) > 0"
    );
    Ok(query_rows(backend, &sql, &[])?.pop().unwrap_or_default())
}
