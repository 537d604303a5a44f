//! A MySQL table's description, from `information_schema`.

use super::Mysql;
use crate::backend::query_rows;
use crate::{Column, ColumnKind, Result, Table, cells, quote_identifier};

pub(super) fn describe_table(mysql: &mut Mysql, name: &str) -> Result<Option<Table>> {
    let table_rows: Vec<(String, String, bool)> = query_rows(
        mysql,
        "SELECT table_name, COALESCE(engine, IF(table_type = 'VIEW', 'VIEW', 'unknown')), EXISTS (SELECT 1 FROM \
         information_schema.triggers WHERE event_object_schema = DATABASE() AND event_object_table = ?) \
         FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
        cells![name, name],
    )?;
    let Some((name, engine, has_triggers)) = table_rows.into_iter().next() else { return Ok(None) };
    let columns = load_columns(mysql, &name)?;
    Ok(Some(Table {
        unique_indexes: load_unique_indexes(mysql, &name, &columns)?,
        columns: columns.into_iter().map(|(column, _)| column).collect(),
        has_cascading_keys: engine == "InnoDB" && has_cascading_keys(mysql, &name)?,
        name,
        engine,
        has_triggers,
    }))
}

/// Returns each column with the expression that generates it.
fn load_columns(mysql: &mut Mysql, table: &str) -> Result<Vec<(Column, String)>> {
    let columns = query_rows(
        mysql,
        "SELECT column_name, column_type, COALESCE(character_set_name, ''), column_key, is_nullable = 'YES', extra, \
         generation_expression FROM information_schema.columns \
         WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position",
        cells![table],
    )?;
    let to_column =
        |(name, sql_type, character_set, key, is_nullable, extra, expression): (_, _, _, _, _, String, _)| {
            let kinds = [
                ("auto_increment", ColumnKind::AutoIncrement),
                ("on update", ColumnKind::AutoUpdated),
                (" GENERATED", ColumnKind::Generated),
            ];
            let kind = kinds
                .iter()
                .find(|(keyword, _)| extra.contains(keyword))
                .map_or(ColumnKind::Regular, |entry| entry.1);
            (Column { name, sql_type, character_set, key, is_nullable, kind }, expression)
        };
    Ok(columns.into_iter().map(to_column).collect())
}

/// See [`Table::unique_indexes`].
fn load_unique_indexes(
    mysql: &mut Mysql,
    table: &str,
    columns: &[(Column, String)],
) -> Result<Vec<Vec<String>>> {
    let parts: Vec<(String, String, String, bool)> = query_rows(
        mysql,
        "SELECT index_name, COALESCE(column_name, ''), COALESCE(expression, ''), sub_part IS NOT NULL \
         FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0 \
         ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
        cells![table],
    )?;
    let list_columns = |parts: &[(String, String, String, bool)]| {
        let mut names =
            Vec::from_iter(parts.iter().map(|part| part.1.clone()).filter(|name| !name.is_empty()));
        let mut expressions = String::from_iter(parts.iter().map(|part| part.2.as_str()));
        // A generated column refers only to earlier generated columns.
        for (column, expression) in columns.iter().rev() {
            if names.contains(&column.name) || expressions.contains(&quote_identifier(&column.name)) {
                expressions += expression;
            }
        }
        let operands = columns.iter().map(|(column, _)| column.name.clone());
        names.extend(operands.filter(|name| expressions.contains(&quote_identifier(name))));
        names.extend((!expressions.is_empty() || parts.iter().any(|part| part.3)).then(String::new));
        names
    };
    Ok(parts.chunk_by(|previous, next| previous.0 == next.0).map(list_columns).collect())
}

fn has_cascading_keys(mysql: &mut Mysql, table: &str) -> Result<bool> {
    let constraint_rows: Vec<u32> = query_rows(
        mysql,
        "SELECT 1 FROM information_schema.referential_constraints \
         WHERE unique_constraint_schema = DATABASE() AND referenced_table_name = ? \
         AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))",
        cells![table],
    )?;
    Ok(!constraint_rows.is_empty())
}
