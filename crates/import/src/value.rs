//! Validates a value against its column, so that the database neither truncates nor coerces it.
//!
//! A valid value is normalized to the format that the database returns, so equal values are equal cells.

use std::ops::RangeInclusive;

use jiff::civil::{DateTime, Time};
use melbis_sql::{Column, Dialect, Table};
use melbis_wire::{Cell, Code, Refusal};

/// The number of significant digits that survive a round trip through `f64`.
const DOUBLE_DIGITS: usize = 15;
const MAX_DISPLAYED_CHARS: usize = 40;

/// The type and limits of a column's values.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    Integer {
        min: i128,
        max: i128,
    },
    Decimal {
        integer_digits: usize,
        scale: usize,
    },
    Float {
        is_single_precision: bool,
    },
    /// `CHAR` (`is_padded`, which drops trailing spaces) or `VARCHAR`.
    Varchar {
        max: usize,
        is_padded: bool,
    },
    Text {
        max_bytes: usize,
    },
    Binary {
        min: usize,
        max: usize,
    },
    Date,
    DateTime {
        fraction_digits: usize,
    },
    Time {
        fraction_digits: usize,
    },
    Enum(Vec<String>),
    /// Validated only by the database's strict mode.
    Other,
}

impl ValueType {
    pub fn from_column(column: &Column) -> Self {
        if let Some((min, max)) = column.get_integer_range().map(RangeInclusive::into_inner) {
            return Self::Integer { min, max };
        }
        let (sql_type, base) = (column.sql_type.as_str(), column.get_base_type());
        let arguments =
            sql_type.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')).map_or("", |split| split.0);
        let parse_size =
            |index| arguments.split(',').nth(index).and_then(|text: &str| text.trim().parse::<usize>().ok());
        let get_capacity = |kind| match base.strip_suffix(kind) {
            Some("tiny") => 0xff,
            Some("") => 0xffff,
            Some("medium") => 0xff_ffff,
            _ => u32::MAX as usize,
        };
        match (base, parse_size(0)) {
            ("year", _) => Self::Integer { min: 1901, max: 2155 },
            ("decimal", Some(digits)) => {
                let scale = parse_size(1).unwrap_or(0);
                Self::Decimal { integer_digits: digits.saturating_sub(scale), scale }
            }
            ("float" | "double", _) => Self::Float { is_single_precision: base == "float" },
            ("char" | "varchar", Some(max)) => Self::Varchar { max, is_padded: base == "char" },
            ("binary", Some(max)) => Self::Binary { min: max, max },
            ("varbinary", Some(max)) => Self::Binary { min: 0, max },
            ("date", _) => Self::Date,
            ("datetime" | "timestamp", fraction_digits) => {
                Self::DateTime { fraction_digits: fraction_digits.unwrap_or(0) }
            }
            ("time", fraction_digits) => Self::Time { fraction_digits: fraction_digits.unwrap_or(0) },
            ("enum", _) => {
                let variants =
                    arguments.get(1..arguments.len().saturating_sub(1)).unwrap_or_default().split("','");
                Self::Enum(variants.map(|variant| variant.replace("''", "'")).collect())
            }
            _ if base.ends_with("text") => Self::Text { max_bytes: get_capacity("text") },
            _ if base.ends_with("blob") => Self::Binary { min: 0, max: get_capacity("blob") },
            _ => Self::Other,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Decimal { .. } | Self::Float { .. })
    }

    fn validate_text(&self, text: &str) -> Result<Cell, String> {
        match *self {
            Self::Integer { min, max } => {
                let number = normalize_decimal(text, usize::MAX, 0)
                    .ok()
                    .and_then(|digits| digits.parse::<i128>().ok());
                match number.ok_or("is not an integer")? {
                    number if !(min..=max).contains(&number) => Err(format!("is outside {min} to {max}")),
                    number => Ok(i64::try_from(number).map_or_else(|_| number.to_string().into(), Cell::Int)),
                }
            }
            Self::Decimal { integer_digits, scale } => {
                normalize_decimal(text, integer_digits, scale).map(Cell::Text)
            }
            Self::Float { is_single_precision } => {
                validate_float(text.parse().map_err(|_| "is not a number")?, is_single_precision)
            }
            Self::Varchar { is_padded: true, .. } if text.ends_with(' ') => {
                Err("ends in a space, which would be dropped".into())
            }
            Self::Varchar { max, .. } if text.chars().count() > max => {
                Err(format!("has {} characters; the maximum is {max}", text.chars().count()))
            }
            Self::Text { max_bytes } if text.len() > max_bytes => {
                Err(format!("has {} bytes; the maximum is {max_bytes}", text.len()))
            }
            Self::Binary { .. } => self.validate_bytes(text.as_bytes()),
            Self::Date => match parse_datetime(text) {
                Some(datetime) if datetime.time() == Time::midnight() => {
                    Ok(datetime.date().to_string().into())
                }
                _ => Err("is not a date like 2027-03-08".into()),
            },
            Self::DateTime { fraction_digits } => {
                let datetime = parse_datetime(text).ok_or("is not a time like 2027-03-08 09:05:41")?;
                Ok(format!("{} {}", datetime.date(), format_time(datetime.time(), fraction_digits)?).into())
            }
            Self::Time { fraction_digits } => {
                let time = parse_datetime(&format!("2000-01-01 {text}"))
                    .ok_or("is not a time of day like 09:05:41")?;
                format_time(time.time(), fraction_digits).map(Cell::Text)
            }
            Self::Enum(ref variants) if !variants.iter().any(|variant| variant == text) => {
                Err("is not one of its enum values".into())
            }
            _ => Ok(text.into()),
        }
    }

    fn validate_bytes(&self, bytes: &[u8]) -> Result<Cell, String> {
        match *self {
            Self::Binary { min, max } if (min..=max).contains(&bytes.len()) => Ok(bytes.to_vec().into()),
            Self::Binary { .. } => Err(format!("has {} bytes", bytes.len())),
            _ => Err("is binary".into()),
        }
    }
}

/// A column with its parsed type, for validating many values.
#[derive(Clone)]
pub struct ColumnValidator {
    pub column: Column,
    pub value_type: ValueType,
    dialect: Dialect,
}

impl ColumnValidator {
    pub fn new(column: &Column, dialect: Dialect) -> Self {
        Self { column: column.clone(), value_type: ValueType::from_column(column), dialect }
    }

    /// Returns `cell` as the column would store it, or an error message.
    pub fn validate_value(&self, cell: &Cell) -> Result<Cell, String> {
        let Column { name, sql_type, .. } = &self.column;
        let converted = self.convert_value(cell).and_then(|converted| self.check_precision(converted));
        converted.map_err(|message| format!("{name} is {sql_type}, and {} {message}.", format_cell(cell)))
    }

    fn convert_value(&self, cell: &Cell) -> Result<Cell, String> {
        match (cell, &self.value_type) {
            (Cell::Null, _) if !self.column.is_nullable => Err("is not allowed in it".into()),
            (Cell::Null, _) | (_, ValueType::Other) => Ok(cell.clone()),
            (Cell::Int(number), value_type) => value_type.validate_text(&number.to_string()),
            (Cell::Float(number), ValueType::Float { is_single_precision }) => {
                validate_float(*number, *is_single_precision)
            }
            (Cell::Float(number), value_type) if value_type.is_number() && is_exact(*number) => {
                value_type.validate_text(&number.to_string())
            }
            (Cell::Float(_), _) => Err("may have lost digits as a JSON number. Send it as a string".into()),
            (Cell::Text(text), value_type) => value_type.validate_text(text),
            (Cell::Bytes(bytes), value_type) => value_type.validate_bytes(bytes),
        }
    }

    fn check_precision(&self, converted: Cell) -> Result<Cell, String> {
        match &converted {
            Cell::Text(digits)
                if self.dialect.stores_decimals_as_floats()
                    && self.value_type.is_number()
                    && count_digits(digits) > DOUBLE_DIGITS =>
            {
                Err("has more digits than the demo's SQLite stores".into())
            }
            _ => Ok(converted),
        }
    }
}

/// Validates and normalizes `row` against `columns` of `table`.
pub fn validate_row(
    table: &Table,
    dialect: Dialect,
    columns: &[&str],
    row: &[Cell],
) -> Result<Vec<Cell>, Refusal> {
    let validate_cell = |(name, cell): (&&str, &Cell)| match table.find_column(name) {
        Some(column) => ColumnValidator::new(column, dialect)
            .validate_value(cell)
            .map_err(|message| Refusal::new(Code::BadArgument, message)),
        None => Err(Refusal::new(
            Code::StoreBroken,
            format!("{} has no column {name}. The owner must update the store.", table.name),
        )),
    };
    columns.iter().zip(row).map(validate_cell).collect()
}

/// Returns whether `number` has few enough digits for JSON parsing to have been lossless.
pub fn is_exact(number: f64) -> bool {
    count_digits(&number.to_string()) <= DOUBLE_DIGITS
}

fn count_digits(number: &str) -> usize {
    number.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

/// Formats `cell` for an error message or a list of keys.
pub fn format_cell(cell: &Cell) -> String {
    match cell {
        Cell::Null => "null".to_owned(),
        Cell::Int(number) => number.to_string(),
        Cell::Float(number) => number.to_string(),
        Cell::Text(text) => match text.char_indices().nth(MAX_DISPLAYED_CHARS) {
            Some((offset, _)) => format!("[{}…]", &text[..offset]),
            None => format!("[{text}]"),
        },
        Cell::Bytes(_) => "the value".to_owned(),
    }
}

/// Formats `text` with exactly `scale` digits after the point.
fn normalize_decimal(text: &str, integer_digits: usize, scale: usize) -> Result<String, String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (leading_digits, fraction_digits) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if leading_digits.len() + fraction_digits.len() == 0
        || !leading_digits.bytes().chain(fraction_digits.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return Err("is not a number".into());
    }
    let (leading_digits, fraction_digits) =
        (leading_digits.trim_start_matches('0'), fraction_digits.trim_end_matches('0'));
    if fraction_digits.len() > scale {
        return Err(format!("has more than {scale} digits after the point. Round it first"));
    }
    if leading_digits.len() > integer_digits {
        return Err(format!("has more than {integer_digits} digits before the point"));
    }
    let sign =
        if text.starts_with('-') && leading_digits.len() + fraction_digits.len() > 0 { "-" } else { "" };
    let point = if scale > 0 { "." } else { "" };
    Ok(format!("{sign}{leading_digits:0>1}{point}{fraction_digits:0<scale$}"))
}

fn validate_float(number: f64, is_single_precision: bool) -> Result<Cell, String> {
    let narrowed = number as f32;
    let is_lossless =
        !is_single_precision || f64::from(narrowed) == number || narrowed.to_string().parse() == Ok(number);
    if number.is_finite() && is_lossless { Ok(number.into()) } else { Err("would lose digits".into()) }
}

/// Rejects the other ISO 8601 forms, whose time zone or offset would be dropped.
fn parse_datetime(text: &str) -> Option<DateTime> {
    let has_allowed_chars = text.bytes().all(|byte| byte.is_ascii_digit() || b"-:. T".contains(&byte));
    let has_complete_time = text.len() <= 10 || text.contains(':');
    (has_allowed_chars && has_complete_time && text.matches('-').count() == 2).then(|| text.parse().ok())?
}

fn format_time(time: Time, fraction_digits: usize) -> Result<String, String> {
    let nanoseconds = format!("{:09}", time.subsec_nanosecond());
    let (retained, dropped) = nanoseconds.split_at(fraction_digits.min(nanoseconds.len()));
    if dropped.bytes().any(|digit| digit != b'0') {
        return Err("has more fractional-second digits than the column stores".into());
    }
    let point = if retained.is_empty() { "" } else { "." };
    Ok(format!("{:02}:{:02}:{:02}{point}{retained}", time.hour(), time.minute(), time.second()))
}

#[cfg(test)]
mod tests {
    use melbis_sql::ColumnKind;

    use super::*;

    fn validate_as_type(sql_type: &str, cell: impl Into<Cell>) -> Result<Cell, String> {
        let column = Column {
            name: "it".into(),
            sql_type: sql_type.into(),
            character_set: String::new(),
            key: String::new(),
            is_nullable: false,
            kind: ColumnKind::Regular,
        };
        ColumnValidator::new(&column, Dialect::Mysql).validate_value(&cell.into())
    }

    #[test]
    fn values_are_normalized_to_database_format() {
        assert_eq!(validate_as_type("int unsigned", "007.0"), Ok(Cell::Int(7)));
        assert_eq!(validate_as_type("bigint unsigned", "18446744073709551615"), Ok(u64::MAX.into()));
        assert_eq!(validate_as_type("decimal(10,2)", 19.9), Ok("19.90".into()));
        assert_eq!(validate_as_type("decimal(10,2)", "-0.000"), Ok("0.00".into()));
        assert_eq!(validate_as_type("decimal(10,2)", "-.5"), Ok("-0.50".into()));
        assert_eq!(validate_as_type("char(3)", "ёжи"), Ok("ёжи".into()));
        assert_eq!(validate_as_type("char(3)", 12), Ok("12".into()));
        assert_eq!(validate_as_type("datetime", "2027-03-08"), Ok("2027-03-08 00:00:00".into()));
        assert_eq!(
            validate_as_type("datetime(3)", "2027-03-08T09:05:41.5"),
            Ok("2027-03-08 09:05:41.500".into())
        );
        assert_eq!(validate_as_type("time", "09:05"), Ok("09:05:00".into()));
        assert_eq!(validate_as_type("float", "0.1"), Ok(0.1.into()));
        assert_eq!(validate_as_type("enum('a','it''s')", "it's"), Ok("it's".into()));
        assert_eq!(validate_as_type("blob", "ab"), Ok(b"ab".to_vec().into()));
    }

    #[test]
    fn values_that_mysql_would_truncate_or_coerce_are_rejected() {
        let invalid_values: [(&str, Cell); 20] = [
            ("int", "12abc".into()),
            ("int", "".into()),
            ("int", 1.5.into()),
            ("int", Cell::Null),
            ("int unsigned", (-1).into()),
            ("tinyint", 128.into()),
            ("bigint", 9_007_199_254_740_994.0.into()),
            ("decimal(10,2)", "1.005".into()),
            ("decimal(10,2)", "123456789".into()),
            ("decimal(10,2)", "1,5".into()),
            ("float", "16777217".into()),
            ("double", "inf".into()),
            ("char(3)", "four".into()),
            ("char(3)", "a ".into()),
            ("char(9)", 1.5.into()),
            ("date", "2027-03-08 09:05:41".into()),
            ("datetime", "2027-02-30".into()),
            ("datetime", "2027-03-08 09:05:41+02:00".into()),
            ("datetime", "2027-03-08 09:05:41.5".into()),
            ("binary(4)", "ab".into()),
        ];
        for (sql_type, cell) in invalid_values {
            assert!(validate_as_type(sql_type, cell.clone()).is_err(), "{sql_type} accepted {cell:?}");
        }
    }
}
