//! Conversion between cells and SQLite values.

pub(super) use melbis_sql::sqlite::parse_scale;
use melbis_wire::Cell;
use rusqlite::Statement;
use rusqlite::types::ValueRef;

pub(super) fn to_parameter(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Int(number) => ValueRef::Integer(*number),
        Cell::Float(number) => ValueRef::Real(*number),
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

/// Returns the names of the result columns, and the scale of each `DECIMAL` column.
pub(super) fn describe_columns(statement: &Statement) -> (Vec<String>, Vec<Option<usize>>) {
    statement
        .columns()
        .map(|column| (column.name().to_owned(), column.decl_type().and_then(parse_scale)))
        .unzip()
}

pub(super) fn to_cell(value: ValueRef, scale: Option<usize>) -> Cell {
    match (value, scale) {
        (ValueRef::Null, _) => Cell::Null,
        (ValueRef::Real(number), Some(scale)) => Cell::Text(format_decimal(number, scale)),
        (ValueRef::Real(number), None) => Cell::Float(number),
        // A column that `ALTER TABLE` added stores a whole decimal as an integer.
        (ValueRef::Integer(number), Some(scale)) => Cell::Text(format_decimal(number as f64, scale)),
        (ValueRef::Integer(number), None) => Cell::Int(number),
        (ValueRef::Text(text), _) => str::from_utf8(text).map_or_else(|_| text.to_vec().into(), Cell::from),
        (ValueRef::Blob(bytes), _) => Cell::Bytes(bytes.to_vec()),
    }
}

/// Formats `number` with `scale` fractional digits. A stored decimal is an integer multiple of its smallest
/// unit, and formatting that integer is five times as fast as formatting a float.
pub(super) fn format_decimal(number: f64, scale: usize) -> String {
    const EXACT_DIGITS: usize = f64::DIGITS as usize;
    let scale_factor = 10_u64.pow(scale.min(EXACT_DIGITS) as u32) as f64;
    let unscaled = (number * scale_factor + 0.5_f64.copysign(number)) as i64;
    if scale > EXACT_DIGITS
        || unscaled.unsigned_abs() >= 10_u64.pow(f64::DIGITS)
        || unscaled as f64 / scale_factor != number
    {
        return format!("{:.scale$}", number + 0.0);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs());
    let (integer_digits, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    let mut text = String::with_capacity(EXACT_DIGITS + "-0.".len());
    text.extend((unscaled < 0).then_some('-'));
    text += if integer_digits.is_empty() { "0" } else { integer_digits };
    text.extend((scale > 0).then_some('.'));
    text.extend(std::iter::repeat_n('0', scale - fraction.len()));
    text + fraction
}

#[cfg(test)]
mod tests {
    use super::format_decimal;

    #[test]
    fn format_decimal_agrees_with_float_formatting() {
        let numbers = (-1100..1100).map(|number| f64::from(number) / 1000.0);
        for number in numbers.chain([-0.0, 0.1 + 0.2, 9_999_999_999_999.99, 1e15, -1e30, f64::INFINITY]) {
            for scale in [0, 1, 2, 4, 15, 30] {
                assert_eq!(format_decimal(number, scale), format!("{:.scale$}", number + 0.0));
            }
        }
    }
}
