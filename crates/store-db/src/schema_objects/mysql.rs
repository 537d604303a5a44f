//! Schema objects on MySQL. Each definition is a line of `SHOW CREATE TABLE`, which preserves every attribute.

use melbis_sql::ddl::find_default_expression;

use super::{ObjectKind, SchemaEdit, SchemaObject};
use crate::{Column, DbReader, Result, Table, cells, quote_identifier};

pub(super) fn list_objects(db: &DbReader, table: &Table) -> Result<Vec<SchemaObject>> {
    let sql = format!("SHOW CREATE TABLE {}", quote_identifier(&table.name));
    let (_, definition): (String, String) = db.query_first(&sql, &[])?.unwrap_or_default();
    let mut lines = definition.lines().skip(1).map(|line| line.trim().trim_end_matches(','));
    let mut objects = vec![SchemaObject::new(ObjectKind::Table, &table.name, vec![definition.clone()])];
    let mut position = "FIRST".to_owned();
    for (column, line) in table.columns.iter().zip(&mut lines) {
        objects.push(SchemaObject::new(ObjectKind::Column, &column.name, vec![format!("{line} {position}")]));
        position = format!("AFTER {}", quote_identifier(&column.name));
    }
    let key_parts: Vec<(String, String)> = db.query_rows(
        "SELECT index_name, COALESCE(column_name, '') FROM information_schema.statistics \
         WHERE table_schema = DATABASE() AND table_name = ? ORDER BY index_name, seq_in_index",
        cells![&table.name],
    )?;
    for index in key_parts.chunk_by(|previous, next| previous.0 == next.0) {
        let name = &index[0].0;
        // `ANSI_QUOTES` selects the second style.
        let quoted_names = [quote_identifier(name), format!("\"{name}\"")];
        let is_definition = |line: &&str| {
            line.split_once("KEY ")
                .is_some_and(|(_, rest)| quoted_names.iter().any(|name| rest.starts_with(name)))
        };
        let columns = index.iter().map(|(_, column)| column.clone()).collect();
        objects.extend(
            lines
                .clone()
                .find(is_definition)
                .map(|line| SchemaObject::from_index(name, columns, line.into())),
        );
    }
    Ok(objects)
}

/// Returns the condition for a value other than the one that `ADD COLUMN` assigns. Text is compared as bytes,
/// because its collation ignores case and trailing spaces.
pub(super) fn format_data_condition(
    db: &DbReader,
    table: &Table,
    column: &Column,
    object: &SchemaObject,
) -> Result<String> {
    let has_default = db.query_first(
        "SELECT column_default IS NOT NULL FROM information_schema.columns \
         WHERE table_schema = DATABASE() AND table_name = ? AND column_name = ?",
        cells![&table.name, &column.name],
    )?;
    let (name, base_type) = (quote_identifier(&column.name), column.get_base_type());
    let is_text = base_type.ends_with("char") || base_type.ends_with("text");
    let default = find_default_expression(&object.definition.concat())
        .or_else(|| (has_default == Some(true)).then(|| format!("DEFAULT({name})")));
    let to_bytes = |value: &str| format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY)");
    Ok(match (default, base_type) {
        (Some(default), _) if is_text => format!("NOT ({} <=> {})", to_bytes(&name), to_bytes(&default)),
        (Some(default), "json") => format!("NOT ({name} <=> CAST({default} AS JSON))"),
        (Some(default), _) => format!("NOT ({name} <=> {default})"),
        (None, _) if column.is_nullable => format!("{name} IS NOT NULL"),
        // The implicit default of each type.
        (None, "enum") => format!("{name} + 0 <> 1"),
        (None, "json") => format!("JSON_TYPE({name}) <> 'NULL'"),
        (None, "binary") => format!("HEX({name}) REGEXP '[^0]'"),
        (None, _) if is_text || base_type == "varbinary" || base_type.ends_with("blob") => {
            format!("LENGTH({name}) > 0")
        }
        (None, _) => format!("{name} + 0 <> 0"),
    })
}

pub(super) fn format_alteration(table: &str, SchemaEdit { dropped, added }: &SchemaEdit) -> String {
    let drops = dropped.iter().map(|object| {
        let keyword = if object.kind == ObjectKind::Index { "INDEX" } else { "COLUMN" };
        format!("DROP {keyword} {}", quote_identifier(&object.name))
    });
    let additions = added.iter().map(|object| {
        let keyword = if object.kind == ObjectKind::Index { "ADD" } else { "ADD COLUMN" };
        format!("{keyword} {}", object.definition.concat())
    });
    format!("ALTER TABLE {} {}", quote_identifier(table), Vec::from_iter(drops.chain(additions)).join(", "))
}
