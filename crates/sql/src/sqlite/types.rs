//! The MySQL type of an expression, and the SQL that converts between types.
//!
//! SQLite has only integers, floats, text and blobs. A computed `DECIMAL` is therefore text with all of its
//! digits, and a date is text in ISO format.

use super::{Result, build_unsupported_error};
use crate::schema::{parse_base_type, parse_integer_range};

/// The collation that orders text as `utf8mb4_0900_ai_ci` does.
pub const TEXT_COLLATION: &str = "mysql_text";
/// The collation that orders computed decimals by value.
pub const DECIMAL_COLLATION: &str = "mysql_decimal";
/// MySQL's `div_precision_increment`: the fractional digits that a division adds.
pub const DIVISION_SCALE_INCREMENT: u32 = 4;
const MAX_PRECISION: u32 = 65;
pub(super) const MAX_SCALE: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// `NULL`, or a placeholder without a value.
    Null,
    Integer,
    /// A `DECIMAL` column with its scale. SQLite stores it as a float.
    StoredDecimal(u32),
    /// A computed `DECIMAL` with its display scale. A quotient has more digits than it displays.
    Decimal(u32),
    /// The `DECIMAL` result of `IF` or `CASE`, which displays only the digits that the chosen branch has.
    BranchDecimal(u32),
    Double,
    Text,
    /// Text in the collation `utf8mb4_bin`.
    CaseSensitiveText,
    Binary,
    Date,
    DateTime,
    Time,
    Json,
    /// A column that can be selected, but not computed with.
    Unknown,
}

/// The SQL before and after an expression.
#[derive(Default)]
pub(super) struct Wrapper {
    pub prefix: String,
    pub suffix: String,
}

impl Wrapper {
    pub fn new(prefix: impl Into<String>, suffix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), suffix: suffix.into() }
    }

    /// Calls the emulation `function` with the expression as its only argument.
    pub fn from_function(function: &str) -> Self {
        Self::new(format!("mysql_{function}("), ")")
    }

    /// Rounds the expression to a decimal with `scale` fractional digits.
    pub fn from_scale(scale: u32) -> Self {
        Self::new("mysql_decimal(", format!(", {scale})"))
    }

    /// Casts a number or text to `DECIMAL(precision, scale)`.
    pub fn from_cast(precision: u32, scale: u32) -> Self {
        Self::new("mysql_decimal(", format!(", {scale}, {precision})"))
    }

    pub fn is_empty(&self) -> bool {
        self.prefix.is_empty() && self.suffix.is_empty()
    }

    /// Returns the wrapper that applies `self`, then `outer`.
    pub fn chain(self, outer: Self) -> Self {
        Self::new(outer.prefix + &self.prefix, self.suffix + &outer.suffix)
    }

    pub fn wrap_sql(&self, sql: &str) -> String {
        [&self.prefix, sql, &self.suffix].concat()
    }
}

/// Returns the scale of a `DECIMAL` type: 2 for `decimal(10,2)`.
pub fn parse_scale(sql_type: &str) -> Option<usize> {
    let (size, _) = sql_type.strip_prefix("decimal(")?.split_once(')')?;
    size.split_once(',').map_or(Some(0), |(_, scale)| scale.trim().parse().ok())
}

impl Type {
    pub fn from_sql_type(sql_type: &str) -> Self {
        match parse_base_type(sql_type) {
            _ if parse_integer_range(sql_type).is_some() => Self::Integer,
            "bool" | "boolean" => Self::Integer,
            "decimal" => Self::StoredDecimal(parse_scale(sql_type).unwrap_or(0) as u32),
            "double" | "float" | "real" => Self::Double,
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => Self::Text,
            "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Self::Binary,
            "date" => Self::Date,
            "datetime" | "timestamp" => Self::DateTime,
            "time" => Self::Time,
            "json" => Self::Json,
            _ => Self::Unknown,
        }
    }

    /// Returns the type of a column that `CREATE TABLE … SELECT` creates for this type.
    pub fn to_sql_type(self) -> String {
        match self {
            Self::StoredDecimal(scale) | Self::Decimal(scale) | Self::BranchDecimal(scale) => {
                return format!("decimal({MAX_PRECISION},{scale})");
            }
            Self::Integer => "bigint",
            Self::Double => "double",
            Self::Text => "longtext",
            Self::Null | Self::Binary => "longblob",
            Self::Date => "date",
            Self::DateTime => "datetime",
            Self::Time => "time",
            Self::Json => "json",
            Self::CaseSensitiveText | Self::Unknown => "blob_of_unknown_type",
        }
        .to_owned()
    }

    fn get_name(self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Integer => "an integer",
            Self::StoredDecimal(_) | Self::Decimal(_) | Self::BranchDecimal(_) => "a DECIMAL",
            Self::Double => "a DOUBLE",
            Self::Text | Self::CaseSensitiveText => "text",
            Self::Binary => "a binary string",
            Self::Date => "a DATE",
            Self::DateTime => "a DATETIME",
            Self::Time => "a TIME",
            Self::Json => "a JSON value (unquote it with ->> or JSON_UNQUOTE)",
            Self::Unknown => "a column of an unsupported type, or a view's computed column,",
        }
    }

    /// The scale of an exact number, and `None` for other types.
    pub fn get_scale(self) -> Option<u32> {
        match self {
            Self::Null | Self::Integer => Some(0),
            Self::StoredDecimal(scale) | Self::Decimal(scale) | Self::BranchDecimal(scale) => Some(scale),
            _ => None,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Integer | Self::StoredDecimal(_) | Self::Decimal(_) | Self::BranchDecimal(_) | Self::Double
        )
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::CaseSensitiveText)
    }

    pub fn is_date(self) -> bool {
        matches!(self, Self::Date | Self::DateTime)
    }

    /// The type of a value that was passed through a function. Only a column has a declared scale.
    pub fn to_computed(self) -> Self {
        if let Self::StoredDecimal(scale) | Self::BranchDecimal(scale) = self {
            Self::Decimal(scale)
        } else {
            self
        }
    }

    /// The type of `IF` or `CASE`, if this is the merged type of its branches.
    pub fn to_branch_result(self) -> Self {
        if let Self::Decimal(scale) = self { Self::BranchDecimal(scale) } else { self }
    }

    /// The type that arithmetic uses for a value of this type.
    pub fn to_numeric(self) -> Self {
        if self.get_scale().is_some() { self.to_computed() } else { Self::Double }
    }

    /// The type of an expression that yields either type, as `CASE` and `UNION` do.
    pub fn merge_with(self, other: Self) -> Self {
        let includes = |expected| self == expected || other == expected;
        match (self.to_computed(), other.to_computed()) {
            (Self::Null, merged) | (merged, Self::Null) => merged,
            (left, right) if left == right => left,
            _ if let Some((left, right)) = self.get_scale().zip(other.get_scale()) => {
                Self::Decimal(left.max(right))
            }
            _ if self.is_number() && other.is_number() => Self::Double,
            _ if self.is_date() && other.is_date() => Self::DateTime,
            _ if includes(Self::Time) && (self.is_date() || other.is_date()) => Self::Unknown,
            _ if includes(Self::Binary) => Self::Binary,
            _ if includes(Self::CaseSensitiveText) || includes(Self::Json) => Self::CaseSensitiveText,
            _ => Self::Text,
        }
    }

    /// The type in which MySQL compares the two types.
    pub fn get_comparison_type(self, other: Self) -> Result<Self> {
        let is_pair = |first: fn(Self) -> bool, second: fn(Self) -> bool| {
            (first(self) && second(other)) || (first(other) && second(self))
        };
        let is_native_number = |value_type| matches!(value_type, Self::Integer | Self::StoredDecimal(_));
        Ok(match (self, other) {
            (Self::Null, common) | (common, Self::Null) => common,
            _ if self == other => self,
            _ if is_pair(is_native_number, is_native_number) || is_pair(Self::is_number, Self::is_text) => {
                Self::Double
            }
            _ if is_pair(Self::is_date, Self::is_text) => Self::DateTime,
            _ if is_pair(|value_type| value_type == Self::Time, Self::is_text) => Self::Time,
            _ if is_pair(|value_type| value_type == Self::Binary, Self::is_text) => Self::Binary,
            _ if [Self::is_number, Self::is_date, Self::is_text].iter().any(|kind| is_pair(*kind, *kind)) => {
                self.merge_with(other)
            }
            _ => {
                let subject = format!("comparing {} with {}", self.get_name(), other.get_name());
                return Err(build_unsupported_error(&subject));
            }
        })
    }

    /// Returns the SQL that converts a value of this type to `target`.
    pub fn convert_to(self, target: Self) -> Result<Wrapper> {
        let is_formattable = !matches!(self, Self::Binary | Self::Unknown);
        Ok(match (self, target) {
            (Self::Null, _) | (Self::Decimal(_) | Self::BranchDecimal(_), Self::Decimal(_)) => {
                Wrapper::default()
            }
            (Self::BranchDecimal(_), _) if target.is_text() => self.round_for_display(),
            _ if self == target => Wrapper::default(),
            (Self::StoredDecimal(scale), Self::Decimal(_)) => Wrapper::from_scale(scale),
            (Self::Integer, Self::Decimal(_)) => Wrapper::from_scale(0),
            (Self::StoredDecimal(scale) | Self::Decimal(scale), _) if target.is_text() => {
                Wrapper::from_scale(scale)
            }
            (Self::Integer | Self::Double, _) if target.is_text() => Wrapper::from_function("concat"),
            _ if target.is_text() && is_formattable => Wrapper::default(),
            (_, Self::Binary) if is_formattable => {
                self.convert_to(Self::Text)?.chain(Wrapper::new("CAST(", " AS BLOB)"))
            }
            (_, Self::Double) if self.is_number() || self.is_text() => Wrapper::from_function("double"),
            (_, Self::Integer) if self.is_text() => Wrapper::from_function("parse_integer"),
            (_, Self::Integer) if self.is_number() => {
                self.convert_to(self.to_computed())?.chain(Wrapper::from_function("integer"))
            }
            (_, Self::Date) if self.is_text() || self.is_date() => Wrapper::from_function("date"),
            (_, Self::DateTime) if self.is_text() || self.is_date() => Wrapper::from_function("timestamp"),
            (_, Self::Time) if self.is_text() || self.is_date() => Wrapper::from_function("time"),
            (_, Self::Json) if self.is_text() => Wrapper::from_function("parse_json"),
            _ => {
                let subject = format!("using {} as {}", self.get_name(), target.get_name());
                return Err(build_unsupported_error(&subject));
            }
        })
    }

    /// Like [`Self::convert_to`], but leaves the numbers that SQLite compares correctly, so that indexes apply.
    pub fn convert_for_comparison(self, target: Self) -> Result<Wrapper> {
        match (self, target) {
            (Self::Integer | Self::StoredDecimal(_), Self::Double) => Ok(Wrapper::default()),
            _ => self.convert_to(target),
        }
    }

    /// Returns the SQL that converts a value of this type as MySQL does when it stores it in a `column`.
    pub fn convert_for_column(self, column: Self) -> Result<Wrapper> {
        match (self, column) {
            (Self::Decimal(_) | Self::BranchDecimal(_), Self::StoredDecimal(scale)) => {
                Ok(Wrapper::from_scale(scale))
            }
            (Self::Decimal(_) | Self::BranchDecimal(_) | Self::Double, Self::Integer) => {
                self.convert_to(column)
            }
            (Self::Double | Self::StoredDecimal(_), Self::StoredDecimal(scale)) if self != column => {
                Ok(Wrapper::from_cast(MAX_PRECISION, scale))
            }
            (Self::StoredDecimal(_), Self::Integer) => self.convert_to(column),
            // MySQL stores a decimal as text with the digits that it does not display.
            (Self::Decimal(_) | Self::BranchDecimal(_), Self::Text) => Ok(Wrapper::default()),
            (Self::Binary | Self::Unknown, _) | (_, Self::Unknown) => Ok(Wrapper::default()),
            // The column's affinity converts the value, and its `CHECK` constraint rejects an invalid one.
            _ if column.is_number() => Ok(Wrapper::default()),
            _ => self.convert_to(column),
        }
    }

    /// Returns the SQL that drops the digits that a decimal does not display.
    pub fn round_for_display(self) -> Wrapper {
        match self {
            Self::Decimal(scale) => Wrapper::from_scale(scale),
            Self::BranchDecimal(scale) => Wrapper::new("mysql_limit_scale(", format!(", {scale})")),
            _ => Wrapper::default(),
        }
    }

    /// Returns the `COLLATE` clause under which SQLite orders this type as MySQL does. It is explicit for
    /// every textual type, because a function's result otherwise inherits the collation of an argument.
    pub fn get_collation(self) -> Result<Wrapper> {
        let name = match self {
            Self::Decimal(_) | Self::BranchDecimal(_) => DECIMAL_COLLATION,
            Self::Text => TEXT_COLLATION,
            Self::CaseSensitiveText => "RTRIM",
            Self::Date | Self::DateTime | Self::Time => "BINARY",
            Self::Json | Self::Unknown => {
                return Err(build_unsupported_error(&format!("comparing or sorting {}", self.get_name())));
            }
            _ => return Ok(Wrapper::default()),
        };
        Ok(Wrapper::new("", format!(" COLLATE {name}")))
    }
}
