//! One value of a database row.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const BINARY_KEY: &str = "base64";

/// An exact database value. In JSON a number is a string, so that JavaScript cannot round it, and binary
/// data is `{"base64": "…"}`.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// SQL `NULL`.
    Null,
    /// An integer.
    Int(i64),
    /// A `FLOAT` or `DOUBLE`.
    Float(f64),
    /// Text, and values that are exact only as text: decimals, dates, integers outside `i64`.
    Text(String),
    /// Binary data.
    Bytes(Vec<u8>),
}

macro_rules! cell_from {
    ($($source:ty => |$value:ident| $cell:expr;)*) => {
        $(impl From<$source> for Cell {
            fn from($value: $source) -> Self {
                $cell
            }
        })*
    };
}

cell_from! {
    bool => |flag| Self::Int(flag.into());
    i32 => |number| Self::Int(number.into());
    u32 => |number| Self::Int(number.into());
    i64 => |number| Self::Int(number);
    u64 => |number| i64::try_from(number).map_or_else(|_| Self::Text(number.to_string()), Self::Int);
    usize => |number| Self::from(number as u64);
    f64 => |number| Self::Float(number);
    &str => |text| Self::Text(text.to_owned());
    &String => |text| Self::Text(text.clone());
    String => |text| Self::Text(text);
    Vec<u8> => |bytes| Self::Bytes(bytes);
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Int(number) => serializer.collect_str(number),
            Self::Float(number) => serializer.collect_str(number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => {
                let mut map = serializer.serialize_map(Some(1))?;
                map.serialize_entry(BINARY_KEY, &BASE64_STANDARD.encode(bytes))?;
                map.end()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CellVisitor)
    }
}

struct CellVisitor;

macro_rules! visit_scalars {
    ($($method:ident $source:ty;)*) => {
        $(fn $method<E>(self, value: $source) -> Result<Cell, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for CellVisitor {
    type Value = Cell;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, r#"a string, a number, a boolean, null or {{"{BINARY_KEY}": "…"}}"#)
    }

    visit_scalars! {
        visit_bool bool;
        visit_i64 i64;
        visit_u64 u64;
        visit_f64 f64;
        visit_str &str;
        visit_string String;
    }

    fn visit_unit<E>(self) -> Result<Cell, E> {
        Ok(Cell::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Cell, A::Error> {
        if map.next_key::<String>()?.as_deref() != Some(BINARY_KEY) {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        BASE64_STANDARD.decode(map.next_value::<String>()?).map(Cell::Bytes).map_err(de::Error::custom)
    }
}
