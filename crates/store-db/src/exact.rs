//! Reads and compares values so that writing them back stores the same bytes.
//!
//! A `TIMESTAMP` is text in UTC with an offset, because local time repeats an hour each autumn. Text that
//! UTF-8 cannot represent is a binary cell in its column's character set.

use std::borrow::Cow;

use melbis_sql::qualify_columns;
use melbis_wire::Cell;

use crate::{Column, DbReader, Dialect, Result, Table, cells, quote_identifier};

const UTC_OFFSET: &str = "+00:00";
/// Precedes bytes that are not converted. UTF-8 never contains it.
const RAW_MARKER: u8 = 0xFF;

/// Columns of the table with a quoted alias.
pub(crate) struct Selected<'a>(pub &'a str, pub &'a [String]);

impl DbReader {
    /// Streams the `selected` values of `table`, or of its copies, from `source`: a `FROM` clause without `FROM`.
    pub(crate) fn stream_exact_values(
        &self,
        table: &Table,
        selected: &[Selected],
        source: &str,
        mut sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let (mut expressions, mut converted_indexes) = (Vec::new(), Vec::new());
        for (alias, name) in
            selected.iter().flat_map(|Selected(alias, names)| names.iter().map(move |name| (alias, name)))
        {
            let value = qualify_columns(alias, [name]);
            let expression = match table.find_column(name).filter(|_| self.dialect() == Dialect::Mysql) {
                Some(column) if column.get_base_type() == "timestamp" => format_utc_value(&value),
                Some(column) if has_empty_member(column) => {
                    converted_indexes.push(expressions.len());
                    format!(
                        "IF({value} + 0 = 0, X'{RAW_MARKER:X}', CAST(CONVERT({value} USING utf8mb4) AS BINARY))"
                    )
                }
                Some(column) if is_converted(column) => {
                    converted_indexes.push(expressions.len());
                    format_lossless_text(&value, &column.character_set)
                }
                _ => value,
            };
            expressions.push(expression);
        }
        let sql = format!("SELECT {} FROM {source}", expressions.join(", "));
        let mut decode_row = |_: &[String], row: &mut [Cell]| {
            converted_indexes.iter().for_each(|&index| decode_lossless_text(&mut row[index]));
            sink(row)
        };
        self.backend()
            .run_statement(&sql, &[], crate::backend::SqlOrigin::Untrusted, &mut decode_row)
            .map(drop)
    }

    /// Streams `columns` of all rows of `table`.
    pub fn stream_table(
        &self,
        table: &Table,
        columns: &[String],
        sink: impl FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let name = quote_identifier(&table.name);
        self.stream_exact_values(table, &[Selected(&name, columns)], &name, sink)
    }

    /// Whether `cell` of `column` is a `TIMESTAMP` as stored format 1 recorded it: in the server's time zone.
    pub fn is_local_timestamp(&self, column: &Column, cell: &Cell) -> bool {
        self.dialect() == Dialect::Mysql
            && column.get_base_type() == "timestamp"
            && matches!(cell, Cell::Text(text) if !text.ends_with(UTC_OFFSET) && !text.starts_with("0000"))
    }

    /// Converts a cell for which [`Self::is_local_timestamp`] is true to UTC.
    pub fn convert_local_timestamp(&self, cell: &Cell) -> Result<Cell> {
        let sql = "SELECT CONCAT(CONVERT_TZ(?, @_mcp_server_zone, ?), ?)";
        Ok(self.query_first(sql, cells![cell.clone(), UTC_OFFSET, UTC_OFFSET])?.unwrap_or(Cell::Null))
    }
}

fn has_empty_member(column: &Column) -> bool {
    column.get_base_type() == "enum"
        && ["('',", ",'',", ",'')", "('')"].iter().any(|member| column.sql_type.contains(member))
}

/// Whether `cell` is the value with which MySQL replaces an invalid one in an `ENUM`. It prints as an empty
/// string, so it is an empty binary cell if that string is also a member.
pub(crate) fn is_invalid_enum(column: &Column, cell: &Cell) -> bool {
    column.get_base_type() == "enum"
        && match cell {
            Cell::Text(text) => text.is_empty() && !has_empty_member(column),
            Cell::Bytes(bytes) => bytes.is_empty(),
            _ => false,
        }
}

fn is_converted(column: &Column) -> bool {
    !column.character_set.is_empty() && !column.character_set.starts_with("utf8")
}

fn format_utc_value(value: &str) -> String {
    format!(
        "IF(UNIX_TIMESTAMP({value}) = 0, CAST({value} AS CHAR), \
         CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({value}) SECOND, '{UTC_OFFSET}'))"
    )
}

fn format_lossless_text(value: &str, character_set: &str) -> String {
    let (utf8, raw) = (format!("CONVERT({value} USING utf8mb4)"), format!("CAST({value} AS BINARY)"));
    format!(
        "IF(CAST(CONVERT({utf8} USING {character_set}) AS BINARY) = {raw}, CAST({utf8} AS BINARY), \
         CONCAT(X'{RAW_MARKER:X}', {raw}))"
    )
}

fn decode_lossless_text(cell: &mut Cell) {
    if let Cell::Bytes(bytes) = cell {
        *cell = match bytes.split_first() {
            Some((&RAW_MARKER, raw)) => Cell::Bytes(raw.to_vec()),
            _ => Cell::Text(String::from_utf8_lossy(bytes).into_owned()),
        };
    }
}

/// Returns an expression that differs for any two values of the column `name` that are stored differently.
pub(crate) fn format_exact_value(db: &DbReader, table: &Table, alias: &str, name: &String) -> String {
    let value = qualify_columns(alias, [name]);
    match (db.dialect(), table.find_column(name).map(Column::get_base_type)) {
        (Dialect::Sqlite, _) => format!("{value} COLLATE BINARY"),
        (_, Some("float")) => format!("CAST({value} AS DOUBLE)"),
        (_, Some("enum" | "set" | "bit")) => format!("{value} + 0"),
        (_, Some("timestamp")) => format!("UNIX_TIMESTAMP({value})"),
        (_, Some("int" | "bigint" | "decimal" | "double")) => value,
        _ => format!("CAST({value} AS BINARY)"),
    }
}

/// Returns a condition that `columns` are stored identically in the tables with the two aliases.
pub(crate) fn format_exact_equality(
    db: &DbReader,
    table: &Table,
    columns: &[String],
    left: &str,
    right: &str,
) -> String {
    let operator = if db.dialect() == Dialect::Mysql { "<=>" } else { "IS" };
    let format_equality = |name| {
        let [left, right] = [left, right].map(|alias| format_exact_value(db, table, alias, name));
        format!("{left} {operator} {right}")
    };
    Vec::from_iter(columns.iter().map(format_equality)).join(" AND ")
}

/// Whether two cells of `column` are one value, even if the column has been given more digits between them.
pub fn is_same_value(column: &Column, left: &Cell, right: &Cell) -> bool {
    left == right
        || (["decimal", "datetime", "timestamp", "time"].contains(&column.get_base_type())
            && trim_fraction(left).is_some_and(|left| Some(left) == trim_fraction(right)))
}

fn trim_fraction(cell: &Cell) -> Option<Cow<'_, str>> {
    match cell {
        Cell::Int(number) => Some(number.to_string().into()),
        Cell::Text(text) => {
            let text = text.strip_suffix(UTC_OFFSET).unwrap_or(text);
            Some(
                if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
                    .into(),
            )
        }
        _ => None,
    }
}
