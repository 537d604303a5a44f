//! Parses rows from JSON Lines or from one JSON array of objects.

use std::collections::BTreeMap;
use std::fmt;

use melbis_wire::db::Values;
use melbis_wire::{Cell, Code, Refusal};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_HEADERS, MAX_ROWS, RowLocation};

pub fn iter_objects(text: &str) -> impl Iterator<Item = Result<(RowLocation, Values), Refusal>> {
    let raw: Box<dyn Iterator<Item = serde_json::Result<Object>>> = if text.trim_start().starts_with('[') {
        match serde_json::from_str(text) {
            Ok(Array(items)) => Box::new(items.into_iter().map(|item| serde_json::from_str(item.get()))),
            Err(error) => Box::new([Err(error)].into_iter()),
        }
    } else {
        Box::new(serde_json::Deserializer::from_str(text).into_iter())
    };
    (1..).map(RowLocation::Row).zip(raw).map(|(location, object)| {
        let Object(fields) = object.map_err(|error| {
            Refusal::new(
                Code::BadArgument,
                format!("the file is not JSON objects, from {location} on: {error}."),
            )
        })?;
        let parse_field = |(name, raw): (String, &RawValue)| match parse_cell(raw) {
            Ok(cell) => Ok((name, cell)),
            Err(_) => {
                Err(location.build_error(format!("{name} is a list or an object. Write it as a string.")))
            }
        };
        Ok((location, Values(fields.into_iter().map(parse_field).collect::<Result<_, _>>()?)))
    })
}

/// The unparsed items of an array. At most `MAX_ROWS + 1` are retained, enough to detect an overflow.
#[derive(Default)]
struct Array<'a>(Vec<&'a RawValue>);

impl<'de> Deserialize<'de> for Array<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Array<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            if self.0.len() <= MAX_ROWS {
                self.0.push(item);
            }
        }
        Ok(self)
    }
}

/// The fields of an object, unparsed.
#[derive(Default)]
struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = fields.next_entry()? {
            self.0.insert(name, value);
            if self.0.len() > MAX_HEADERS {
                return Err(A::Error::custom(format!("an object has over {MAX_HEADERS} fields")));
            }
        }
        Ok(self)
    }
}

/// Keeps a number as text, because conversion to `f64` could lose digits.
fn parse_cell(raw: &RawValue) -> serde_json::Result<Cell> {
    let text = raw.get();
    if text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)) {
        return Ok(text.into());
    }
    serde_json::from_str(text)
}
