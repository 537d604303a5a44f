//! The defaults of a table's columns, as values that an insert can pass explicitly.

use std::collections::HashMap;

use crate::{Cell, Column, ColumnKind, DbReader, Dialect, Result, Table, cells};

const MYSQL_QUERY: &str = "SELECT column_name, column_default, extra LIKE 'DEFAULT_GENERATED%' \
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?";
const SQLITE_QUERY: &str = "SELECT name, dflt_value, 1 FROM pragma_table_xinfo(?, 'main')";
/// MySQL reports the defaults of these types in an encoded form.
const BINARY_TYPES: [&str; 3] = ["bit", "binary", "varbinary"];

impl DbReader {
    /// Maps column names to the value that has the same effect as omitting the column from an insert. A
    /// column is absent if it has no such value, for example because its default depends on the row.
    pub fn load_column_defaults(&self, table: &Table) -> Result<HashMap<String, Cell>> {
        let query = if self.dialect() == Dialect::Mysql { MYSQL_QUERY } else { SQLITE_QUERY };
        let rows: Vec<(String, Option<String>, bool)> = self.query_rows(query, cells![&table.name])?;
        let mut defaults = HashMap::new();
        for (name, default, is_expression) in rows {
            let Some(column) = table.find_column(&name) else { continue };
            let value = match default {
                _ if column.kind == ColumnKind::Generated => None,
                _ if column.kind == ColumnKind::AutoIncrement => Some(Cell::Null),
                None => column.is_nullable.then_some(Cell::Null),
                Some(expression) if is_expression => self.evaluate_constant(&expression)?,
                Some(text) => is_insertable_text(column, &text).then_some(Cell::Text(text)),
            };
            defaults.extend(value.map(|value| (name, value)));
        }
        Ok(defaults)
    }

    /// Returns the value of a default `expression`, if it is the same for every row of a statement.
    fn evaluate_constant(&self, expression: &str) -> Result<Option<Cell>> {
        let is_literal = expression.starts_with('\'') || !expression.contains('(');
        let is_constant =
            expression.starts_with("CURRENT_TIMESTAMP") || (self.dialect() == Dialect::Sqlite && is_literal);
        let mut value = None;
        if is_constant {
            self.stream_rows(&format!("SELECT {expression}"), &[], |_, row| {
                value = row.first().cloned();
                Ok(())
            })?;
        }
        Ok(value)
    }
}

/// Whether inserting `text`, the default that MySQL reports for `column`, stores that default.
fn is_insertable_text(column: &Column, text: &str) -> bool {
    let base_type = column.get_base_type();
    // Strict mode accepts a zero date as a default only.
    let is_zero_date = ["date", "datetime", "timestamp"].contains(&base_type) && text.contains("-00");
    // `information_schema` has `?` for each character outside utf8mb3.
    !(BINARY_TYPES.contains(&base_type) || is_zero_date || text.contains('?'))
}
