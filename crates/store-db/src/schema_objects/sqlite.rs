//! Schema objects on SQLite, where each index is a separate statement.

use melbis_sql::sqlite::{KeyRole, format_column_definition, format_create_index, qualify_index_name};

use super::{ObjectKind, SchemaEdit, SchemaObject};
use crate::backend::build_unknown_table_error;
use crate::{Column, DbReader, Result, Table, cells, quote_identifier, quote_identifiers};

struct Index {
    /// The name in SQLite, which is unique in the database.
    stored_name: String,
    /// The name in MySQL's statements.
    name: String,
    is_unique: bool,
    columns: Vec<String>,
}

impl Index {
    fn format_definition(&self, table: &str) -> String {
        format_create_index(table, &self.name, self.is_unique, &quote_identifiers(&self.columns))
    }
}

pub(super) fn list_objects(db: &DbReader, table: &Table) -> Result<Vec<SchemaObject>> {
    let definition = copy_table_definition(db, &table.name, &table.name)?;
    let mut objects = vec![SchemaObject::new(ObjectKind::Table, &table.name, definition)];
    for column in &table.columns {
        let not_null = if column.is_nullable { "" } else { " NOT NULL" };
        let default = load_default(db, table, column)?.map(|value| format!(" DEFAULT ({value})"));
        let options = format!("{not_null}{}", default.unwrap_or_default());
        let definition =
            format_column_definition(&column.name, &column.sql_type, &options, KeyRole::Other, true);
        objects.push(SchemaObject::new(ObjectKind::Column, &column.name, vec![definition]));
    }
    for index in load_indexes(db, &table.name)? {
        let definition = index.format_definition(&table.name);
        objects.push(SchemaObject::from_index(&index.name, index.columns, definition));
    }
    Ok(objects)
}

/// Returns the statements that create `target` with the columns and indexes of `source`.
pub(super) fn copy_table_definition(db: &DbReader, source: &str, target: &str) -> Result<Vec<String>> {
    let sql: Option<String> =
        db.query_first("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", cells![source])?;
    let Some((_, body)) = sql.as_deref().and_then(|sql| sql.split_once('(')) else {
        return Err(build_unknown_table_error(&format!("no such table: {source}")));
    };
    let indexes = load_indexes(db, source)?.into_iter().map(|index| index.format_definition(target));
    Ok([format!("CREATE TABLE {} ({body}", quote_identifier(target))].into_iter().chain(indexes).collect())
}

/// Returns the condition for a value other than the column's default.
pub(super) fn format_data_condition(db: &DbReader, table: &Table, column: &Column) -> Result<String> {
    let default = load_default(db, table, column)?.unwrap_or_else(|| "NULL".into());
    Ok(format!("{} COLLATE BINARY IS NOT ({default})", quote_identifier(&column.name)))
}

pub(super) fn format_alteration(db: &DbReader, table: &str, edit: &SchemaEdit) -> Result<Vec<String>> {
    let alter_table = format!("ALTER TABLE {}", quote_identifier(table));
    // A column can be dropped only after its indexes.
    let mut statements = Vec::new();
    for index in load_indexes(db, table)? {
        if edit.dropped.iter().any(|object| object.has_identity(ObjectKind::Index, &index.name)) {
            statements.push(format!("DROP INDEX {}", quote_identifier(&index.stored_name)));
        }
    }
    let is_column = |object: &&SchemaObject| object.kind == ObjectKind::Column;
    let (added_columns, added_indexes): (Vec<_>, Vec<_>) = edit.added.iter().partition(is_column);
    let dropped_names = edit.dropped.iter().filter(is_column).map(|column| quote_identifier(&column.name));
    statements.extend(dropped_names.map(|name| format!("{alter_table} DROP COLUMN {name}")));
    statements.extend(
        added_columns.iter().map(|column| format!("{alter_table} ADD COLUMN {}", column.definition.concat())),
    );
    statements.extend(added_indexes.iter().map(|index| index.definition.concat()));
    Ok(statements)
}

fn load_default(db: &DbReader, table: &Table, column: &Column) -> Result<Option<String>> {
    let sql = "SELECT dflt_value FROM pragma_table_xinfo(?, 'main') WHERE name = ?";
    Ok(db.query_first::<Option<String>>(sql, cells![&table.name, &column.name])?.flatten())
}

/// Loads the indexes that have their own statement.
fn load_indexes(db: &DbReader, table: &str) -> Result<Vec<Index>> {
    let key_parts: Vec<(String, bool, String)> = db.query_rows(
        r#"SELECT list.name, list."unique", COALESCE(part.name, '') FROM pragma_index_list(?, 'main') AS list,
           pragma_index_info(list.name) AS part WHERE list.origin = 'c' ORDER BY list.name, part.seqno"#,
        cells![table],
    )?;
    let qualifier = qualify_index_name(table, "");
    let to_index = |parts: &[(String, bool, String)]| {
        let (stored_name, is_unique, _) = parts[0].clone();
        let name = stored_name.strip_prefix(&qualifier).unwrap_or(&stored_name).to_owned();
        Index { stored_name, name, is_unique, columns: parts.iter().map(|part| part.2.clone()).collect() }
    };
    Ok(key_parts.chunk_by(|previous, next| previous.0 == next.0).map(to_index).collect())
}
