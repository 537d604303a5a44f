//! Conversion between cells and MySQL values.

use melbis_wire::Cell;
use mysql::consts::ColumnType::*;
use mysql::{Column, Value};

const BINARY_CHARSET: u16 = 63;

pub(super) fn to_parameter(cell: &Cell) -> Value {
    match cell {
        Cell::Null => Value::NULL,
        Cell::Int(number) => Value::Int(*number),
        Cell::Float(number) => Value::Double(*number),
        Cell::Text(text) => Value::Bytes(text.clone().into_bytes()),
        Cell::Bytes(bytes) => Value::Bytes(bytes.clone()),
    }
}

/// Converts `value`. The text protocol and the binary protocol yield the same cell.
pub(super) fn to_cell(value: Value, column: &Column) -> Cell {
    match value {
        Value::NULL => Cell::Null,
        Value::Int(number) => Cell::Int(number),
        Value::UInt(number) => number.into(),
        Value::Float(number) => Cell::Float(widen_float(number)),
        Value::Double(number) => Cell::Float(number),
        Value::Bytes(bytes) => from_bytes(bytes, column),
        Value::Date(year, month, day, ..) if column.column_type() == MYSQL_TYPE_DATE => {
            Cell::Text(format!("{year:04}-{month:02}-{day:02}"))
        }
        Value::Date(year, month, day, hour, minute, second, micros) => Cell::Text(format!(
            "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{}",
            format_fraction(micros, column)
        )),
        Value::Time(is_negative, days, hours, minute, second, micros) => Cell::Text(format!(
            "{}{:02}:{minute:02}:{second:02}{}",
            if is_negative { "-" } else { "" },
            days * 24 + u32::from(hours),
            format_fraction(micros, column)
        )),
    }
}

/// Returns the `f64` with the shortest digits of `number`, provided that it converts back to `number`.
fn widen_float(number: f32) -> f64 {
    let shortest = number.to_string().parse::<f64>().ok();
    shortest
        .filter(|shortest| *shortest as f32 == number && shortest.abs() <= f32::MAX.into())
        .unwrap_or(number.into())
}

fn format_fraction(micros: u32, column: &Column) -> String {
    match usize::from(column.decimals()) {
        digits @ 1..=6 => format!(".{micros:06}")[..=digits].to_owned(),
        _ => String::new(),
    }
}

fn from_bytes(bytes: Vec<u8>, column: &Column) -> Cell {
    let column_type = column.column_type();
    let is_string =
        column_type.is_character_type() || matches!(column_type, MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY);
    if is_string && column.character_set() == BINARY_CHARSET {
        return Cell::Bytes(bytes);
    }
    let text = match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) => return Cell::Bytes(error.into_bytes()),
    };
    match column_type {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR => text.parse().map_or(Cell::Text(text), Cell::Int),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => text.parse().map_or(Cell::Text(text), Cell::Float),
        _ => Cell::Text(text),
    }
}
