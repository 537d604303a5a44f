//! A SQLite table's description, in MySQL's terms.

use std::collections::HashMap;

use melbis_sql::sqlite::{AUTOINCREMENT, CHECK_NAME_SEPARATOR, REAL_SUFFIX};

use super::Sqlite;
use crate::backend::query_rows;
use crate::{Column, ColumnKind, Result, Table, cells};

/// Outlives a request, because describing a table takes longer than a small query on it.
#[derive(Default)]
pub(super) struct DescriptionCache {
    schema_version: i64,
    tables: HashMap<String, Table>,
}

pub(super) fn describe_cached(sqlite: &mut Sqlite, name: &str) -> Result<Option<Table>> {
    let schema_version = query_rows(sqlite, "SELECT schema_version FROM pragma_schema_version", &[])?
        .pop()
        .unwrap_or_default();
    let cache = &sqlite.descriptions;
    if let Some(table) = cache.tables.get(name).filter(|_| cache.schema_version == schema_version) {
        return Ok(Some(table.clone()));
    }
    let table = describe_table(sqlite, name)?;
    // After a rollback, another schema can get the version that a transaction had.
    if sqlite.conn.is_autocommit() {
        if sqlite.descriptions.schema_version != schema_version {
            sqlite.descriptions = DescriptionCache { schema_version, ..DescriptionCache::default() };
        }
        sqlite.descriptions.tables.extend(table.clone().map(|table| (name.to_owned(), table)));
    }
    Ok(table)
}

fn describe_table(sqlite: &mut Sqlite, name: &str) -> Result<Option<Table>> {
    let table_rows: Vec<(String, String, bool, bool)> = query_rows(
        sqlite,
        "SELECT name, sql, type = 'view', EXISTS (SELECT 1 FROM sqlite_schema AS other \
         WHERE other.type = 'trigger' AND other.tbl_name = own.name) \
         FROM sqlite_schema AS own WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
        cells![name],
    )?;
    let Some((name, sql, is_view, has_triggers)) = table_rows.into_iter().next() else { return Ok(None) };
    let column_rows: Vec<(String, String, bool, u32, bool)> = query_rows(
        sqlite,
        r#"SELECT name, lower(type), "notnull", pk, hidden FROM pragma_table_xinfo(?, 'main')"#,
        cells![&name],
    )?;
    let mut primary_key: Vec<_> = column_rows.iter().filter(|column| column.3 > 0).collect();
    primary_key.sort_by_key(|column| column.3);
    let primary_key: Vec<_> = primary_key.into_iter().map(|column| column.0.clone()).collect();
    let indexes = load_indexes(sqlite, &name)?;

    let to_column = |(name, declared_type, is_not_null, key_position, is_generated): (
        String,
        String,
        bool,
        u32,
        bool,
    )| {
        let is_row_id = key_position > 0 && declared_type == "integer" && primary_key.len() == 1;
        let leading_indexes = indexes.iter().filter(|(_, columns)| columns[0] == name);
        let key = match leading_indexes.map(|(is_unique, columns)| *is_unique && columns.len() == 1).max() {
            _ if key_position > 0 => "PRI",
            Some(true) => "UNI",
            Some(false) => "MUL",
            None => "",
        };
        let (kind, sql_type) = match is_row_id.then(|| find_mysql_type(&sql, &name)) {
            Some(Some(mysql_type)) if !sql.contains(AUTOINCREMENT) => (ColumnKind::Regular, mysql_type),
            Some(mysql_type) => (ColumnKind::AutoIncrement, mysql_type.unwrap_or("bigint")),
            None if is_generated => (ColumnKind::Generated, declared_type.as_str()),
            None => (ColumnKind::Regular, declared_type.trim_end_matches(REAL_SUFFIX)),
        };
        Column {
            sql_type: sql_type.to_owned(),
            name,
            character_set: String::new(),
            key: key.to_owned(),
            is_nullable: !is_not_null && key_position == 0,
            kind,
        }
    };
    let columns = column_rows.into_iter().map(to_column).collect();
    let secondary_keys = indexes.into_iter().filter(|(is_unique, _)| *is_unique).map(|(_, columns)| columns);
    let unique = [primary_key].into_iter().filter(|key| !key.is_empty()).chain(secondary_keys).collect();
    let engine = if is_view { "VIEW" } else { "SQLite" }.to_owned();
    Ok(Some(Table { name, engine, columns, unique_indexes: unique, has_triggers, has_cascading_keys: false }))
}

/// Returns each index except the primary key: whether it is unique, and its columns.
fn load_indexes(sqlite: &mut Sqlite, table: &str) -> Result<Vec<(bool, Vec<String>)>> {
    let index_columns: Vec<(String, bool, String)> = query_rows(
        sqlite,
        r#"SELECT list.name, list."unique", COALESCE(part.name, '') FROM pragma_index_list(?, 'main') AS list,
           pragma_index_info(list.name) AS part WHERE list.origin <> 'pk' ORDER BY list.name, part.seqno"#,
        cells![table],
    )?;
    let indexes = index_columns.chunk_by(|previous, next| previous.0 == next.0);
    Ok(indexes
        .map(|index| (index[0].1, index.iter().map(|index_column| index_column.2.clone()).collect()))
        .collect())
}

/// A rowid must be declared `INTEGER`, so its MySQL type is read from the name of its `CHECK` constraint.
fn find_mysql_type<'a>(sql: &'a str, column: &str) -> Option<&'a str> {
    Some(sql.split_once(&format!("`{column}{CHECK_NAME_SEPARATOR}"))?.1.split_once('`')?.0)
}
