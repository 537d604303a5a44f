//! Stages the recorded rows that an ordinary `INSERT` would change or that exceed `max_allowed_packet`.

use std::collections::BTreeMap;

use melbis_sql::{LiteralStyle, STAGING_TABLE};
use melbis_wire::Cell;
use serde_json::value::RawValue;

use crate::db::estimate_byte_size;
use crate::exact::is_invalid_enum;
use crate::{Column, Db, Result, quote_identifiers};

/// Its literal, which may be twice as long, is below any `max_allowed_packet` in use.
const MAX_CHUNK_BYTES: usize = 256 << 10;
/// MySQL parses a longer number inexactly.
const MAX_DOUBLE_DIGITS: usize = 17;

/// Whether `row`, whose cells belong to `columns`, needs [`insert_row`].
pub(crate) fn needs_exact_insert(columns: &[&Column], row: &[Cell]) -> bool {
    row.iter().map(estimate_byte_size).sum::<usize>() > MAX_CHUNK_BYTES
        || columns
            .iter()
            .zip(row)
            .any(|(column, cell)| is_invalid_enum(column, cell) || !list_decimals(column, cell).is_empty())
}

/// Sends each value in chunks, through a variable.
pub(crate) fn insert_row(db: &Db, columns: &[&Column], row: &[Cell]) -> Result<()> {
    let (style, mut values) = (db.get_literal_style(), Vec::new());
    for (index, (column, cell)) in columns.iter().zip(row).enumerate() {
        let (mut value, invalid_index) = (String::new(), Cell::Int(0));
        let cell = if is_invalid_enum(column, cell) { &invalid_index } else { cell };
        for (chunk_index, chunk) in split_cell(cell).into_iter().enumerate() {
            value = format!("@_mcp_value_{index}");
            let expression = if chunk_index == 0 { "?".into() } else { format!("CONCAT({value}, ?)") };
            db.execute_sql(&format!("SET {value} = {expression}"), &[chunk])?;
        }
        values.push(restore_decimals(style, value, &list_decimals(column, cell)));
    }
    // Only `IGNORE` stores an invalid `ENUM` value.
    let has_invalid_enum = columns.iter().zip(row).any(|(column, cell)| is_invalid_enum(column, cell));
    let (modifier, names) = (
        if has_invalid_enum { "IGNORE" } else { "" },
        quote_identifiers(columns.iter().map(|column| &column.name)),
    );
    db.execute_untrusted(
        &format!("INSERT {modifier} INTO {STAGING_TABLE} ({names}) VALUES ({})", values.join(", ")),
        &[],
    )
    .map(drop)
}

fn split_cell(cell: &Cell) -> Vec<Cell> {
    match cell {
        Cell::Bytes(bytes) if !bytes.is_empty() => {
            bytes.chunks(MAX_CHUNK_BYTES).map(|chunk| chunk.to_vec().into()).collect()
        }
        Cell::Text(text) if !text.is_empty() => {
            let mut rest = text.as_str();
            let split_chunk = || {
                let chunk;
                (chunk, rest) = rest.split_at(rest.floor_char_boundary(MAX_CHUNK_BYTES));
                (!chunk.is_empty()).then(|| chunk.into())
            };
            std::iter::from_fn(split_chunk).collect()
        }
        _ => vec![cell.clone()],
    }
}

/// Returns the path and the text of each number in a JSON cell that only a `DECIMAL` prints, such as `4.50`.
fn list_decimals<'a>(column: &Column, cell: &'a Cell) -> Vec<(String, &'a str)> {
    let mut decimals = Vec::new();
    if let ("json", Cell::Text(json)) = (column.get_base_type(), cell) {
        collect_decimals(json, "$", &mut decimals);
    }
    decimals
}

fn collect_decimals<'a>(json: &'a str, path: &str, decimals: &mut Vec<(String, &'a str)>) {
    match json.as_bytes().first() {
        _ if !json.contains('.') && json.len() <= MAX_DOUBLE_DIGITS => {}
        Some(b'{') => {
            for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json).unwrap_or_default()
            {
                collect_decimals(value.get(), &format!("{path}.{}", serde_json::Value::from(name)), decimals);
            }
        }
        Some(b'[') => {
            for (index, value) in
                serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().into_iter().enumerate()
            {
                collect_decimals(value.get(), &format!("{path}[{index}]"), decimals);
            }
        }
        Some(b'-' | b'0'..=b'9') if !json.contains('e') => {
            let is_exact_double = json.parse::<f64>().is_ok_and(|number| format!("{number:?}") == json);
            let is_integer = json.parse::<i64>().is_ok() || json.parse::<u64>().is_ok();
            decimals.extend((!is_exact_double && !is_integer).then(|| (path.to_owned(), json)));
        }
        _ => {}
    }
}

fn restore_decimals(style: LiteralStyle, value: String, decimals: &[(String, &str)]) -> String {
    if decimals.is_empty() {
        return value;
    }
    let arguments =
        decimals.iter().map(|(path, number)| format!(", {}, {number}", style.format_literal(&path.into())));
    format!("JSON_REPLACE({value}{})", String::from_iter(arguments))
}
