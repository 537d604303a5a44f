//! JSON functions. A JSON value is text in MySQL's output format.

use std::collections::BTreeMap;
use std::fmt;

use melbis_wire::Cell;
use rusqlite::types::ValueRef;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Function;
use super::arguments::{Arguments, Failure, Result, to_optional};
use super::numbers::format_double;

/// MySQL's limit.
const MAX_DEPTH: usize = 100;

pub(super) const FUNCTIONS: &[Function] = &[
    ("parse_json", |call| Json::from_text(&call.get_text(0)?, 0, true)?.to_cell()),
    ("json_string", |call| Ok(Value::from(call.get_text(0)?).to_string().into())),
    ("json_double", |call| Ok(format_json_double(call.get_double(0)?).into())),
    ("json_unquote", |call| match call.get_text(0)? {
        text if text.len() > 1 && text.starts_with('"') && text.ends_with('"') => {
            serde_json::from_str::<String>(&text).map(Cell::from).map_err(build_parse_error)
        }
        text => Ok(text.into_owned().into()),
    }),
    ("json_valid", |call| {
        let is_text = matches!(call.get_value(0), ValueRef::Text(_));
        Ok((serde_json::from_str::<Value>(&call.get_text(0)?).is_ok() && is_text).into())
    }),
    ("json_extract", |call| get_selected(call, 1)?.to_cell()),
    ("json_array", |call| {
        Json::Array((0..call.len()).map(|index| get_element(call, index)).collect::<Result<_>>()?).to_cell()
    }),
    ("json_object", |call| {
        Json::Object((0..call.len()).step_by(2).map(|index| get_member(call, index)).collect::<Result<_>>()?)
            .to_cell()
    }),
    ("json_length", |call| match get_selected(call, 1)? {
        Json::Scalar(_) => Ok(1.into()),
        Json::Array(elements) => Ok(elements.len().into()),
        Json::Object(members) => Ok(members.len().into()),
    }),
    ("json_keys", |call| match get_selected(call, 1)? {
        Json::Object(members) => Json::Array(
            members.into_keys().map(|(_, key)| Json::Scalar(Value::from(key).to_string())).collect(),
        )
        .to_cell(),
        _ => Err(Failure::Null),
    }),
    ("json_contains", |call| Ok(get_selected(call, 2)?.contains_value(&get_document(call, 1)?).into())),
    ("json_set", |call| {
        let mut document = get_document(call, 0)?;
        for index in (1..call.len()).step_by(2) {
            document.set_path(&get_path(call, index)?, get_element(call, index + 1)?);
        }
        document.to_cell()
    }),
    ("json_remove", |call| {
        let mut document = get_document(call, 0)?;
        (1..call.len()).try_for_each(|index| document.remove_path(&get_path(call, index)?))?;
        document.to_cell()
    }),
];

/// MySQL orders an object's keys by length, then by bytes.
pub(super) type Key = (usize, String);

#[derive(Clone)]
pub(super) enum Json {
    /// As text, so that a `DECIMAL` keeps its trailing zeros.
    Scalar(String),
    Array(Vec<Json>),
    Object(BTreeMap<Key, Json>),
}

enum PathStep {
    Member(Key),
    Element(usize),
}

fn build_parse_error(error: serde_json::Error) -> Failure {
    Failure::Error(format!("invalid JSON text: {error}"))
}

fn format_json_double(number: f64) -> String {
    let text = format_double(number);
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

impl Json {
    /// With `normalizes_numbers`, a number with a fraction is a `DOUBLE`, as when MySQL parses text.
    fn from_text(text: &str, depth: usize, normalizes_numbers: bool) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Failure::Error(format!("a JSON document nests over {MAX_DEPTH} levels deep")));
        }
        let parse_child = |child: &RawValue| Self::from_text(child.get(), depth + 1, normalizes_numbers);
        Ok(match text.trim_ascii_start().bytes().next() {
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(text).map_err(build_parse_error)?;
                Self::Array(elements.into_iter().map(parse_child).collect::<Result<_>>()?)
            }
            Some(b'{') => {
                let members: BTreeMap<String, &RawValue> =
                    serde_json::from_str(text).map_err(build_parse_error)?;
                let parse_member = |(key, child): (String, _)| Ok(((key.len(), key), parse_child(child)?));
                Self::Object(members.into_iter().map(parse_member).collect::<Result<_>>()?)
            }
            _ => Self::Scalar(match serde_json::from_str::<Value>(text).map_err(build_parse_error)? {
                Value::Number(_) if !normalizes_numbers => text.to_owned(),
                value if value.is_f64() => format_json_double(value.as_f64().unwrap_or_default()),
                value => value.to_string(),
            }),
        })
    }

    pub fn to_cell(&self) -> Result<Cell> {
        Ok(self.to_string().into())
    }

    /// Index 0 of a value that is not an array is that value.
    fn find_path(&mut self, path: &[PathStep]) -> Option<&mut Self> {
        path.iter().try_fold(self, |value, step| match (value, step) {
            (Self::Object(members), PathStep::Member(key)) => members.get_mut(key),
            (Self::Array(elements), PathStep::Element(index)) => elements.get_mut(*index),
            (value, PathStep::Element(0)) => Some(value),
            _ => None,
        })
    }

    fn set_path(&mut self, path: &[PathStep], value: Self) {
        if let Some(existing) = self.find_path(path) {
            *existing = value;
        } else if let Some((step, parent_path)) = path.split_last() {
            match (self.find_path(parent_path), step) {
                (Some(Self::Object(members)), PathStep::Member(key)) => {
                    drop(members.insert(key.clone(), value))
                }
                (Some(Self::Array(elements)), PathStep::Element(_)) => elements.push(value),
                (Some(parent), PathStep::Element(_)) => *parent = Self::Array(vec![parent.clone(), value]),
                _ => {}
            }
        }
    }

    fn remove_path(&mut self, path: &[PathStep]) -> Result<()> {
        let (step, parent_path) = path
            .split_last()
            .ok_or_else(|| Failure::Error("JSON_REMOVE cannot remove the path '$'".into()))?;
        match (self.find_path(parent_path), step) {
            (Some(Self::Object(members)), PathStep::Member(key)) => drop(members.remove(key)),
            (Some(Self::Array(elements)), PathStep::Element(index)) if *index < elements.len() => {
                drop(elements.remove(*index))
            }
            _ => {}
        }
        Ok(())
    }

    fn contains_value(&self, candidate: &Self) -> bool {
        match (self, candidate) {
            (Self::Scalar(left), Self::Scalar(right)) => {
                let has_fraction = left.contains(['.', 'e']) || right.contains(['.', 'e']);
                left == right
                    || (has_fraction && left.parse::<f64>().is_ok_and(|left| right.parse() == Ok(left)))
            }
            (Self::Array(elements), _) => {
                let candidates = if let Self::Array(candidates) = candidate {
                    candidates.as_slice()
                } else {
                    std::slice::from_ref(candidate)
                };
                candidates
                    .iter()
                    .all(|candidate| elements.iter().any(|element| element.contains_value(candidate)))
            }
            (Self::Object(members), Self::Object(candidates)) => candidates.iter().all(|(key, candidate)| {
                members.get(key).is_some_and(|member| member.contains_value(candidate))
            }),
            _ => false,
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(text) => formatter.write_str(text),
            Self::Array(elements) => {
                write!(formatter, "[{}]", Vec::from_iter(elements.iter().map(Self::to_string)).join(", "))
            }
            Self::Object(members) => {
                let members =
                    members.iter().map(|((_, key), value)| format!("{}: {value}", Value::from(key.as_str())));
                write!(formatter, "{{{}}}", Vec::from_iter(members).join(", "))
            }
        }
    }
}

fn get_document(call: &Arguments, index: usize) -> Result<Json> {
    Json::from_text(&call.get_text(index)?, 0, false)
}

/// Returns the value of the first argument at the path in the argument `path_index`, if that is present.
fn get_selected(call: &Arguments, path_index: usize) -> Result<Json> {
    let path = if path_index < call.len() { get_path(call, path_index)? } else { Vec::new() };
    get_document(call, 0)?.find_path(&path).cloned().ok_or(Failure::Null)
}

/// SQL `NULL` is JSON `null`.
pub(super) fn get_element(call: &Arguments, index: usize) -> Result<Json> {
    Ok(to_optional(get_document(call, index))?.unwrap_or_else(|| Json::Scalar("null".into())))
}

/// Returns the key at `index`, and the value after it.
pub(super) fn get_member(call: &Arguments, index: usize) -> Result<(Key, Json)> {
    let key = to_optional(call.get_text(index))?
        .ok_or_else(|| Failure::Error("a JSON key must not be NULL".into()))?;
    Ok(((key.len(), key.into_owned()), get_element(call, index + 1)?))
}

fn get_path(call: &Arguments, index: usize) -> Result<Vec<PathStep>> {
    let text = call.get_text(index)?;
    parse_path(&text).ok_or_else(|| Failure::from_unsupported(&format!("the JSON path '{text:.60}'")))
}

/// Parses `$`, followed by any of `.name`, `."name"` and `[index]`.
fn parse_path(text: &str) -> Option<Vec<PathStep>> {
    let (mut rest, mut steps) = (text.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() <= MAX_DEPTH {
        let name;
        if let Some(inside) = rest.strip_prefix('[') {
            (name, rest) = inside.split_once(']')?;
            steps.push(PathStep::Element(name.parse().ok()?));
            continue;
        } else if let Some(inside) = rest.strip_prefix(".\"") {
            (name, rest) = inside.split_once('"').filter(|(name, _)| !name.contains('\\'))?;
        } else {
            let inside = rest
                .strip_prefix('.')
                .filter(|inside| inside.starts_with(|first: char| first.is_alphabetic() || first == '_'))?;
            let length = inside.find(|character: char| !character.is_alphanumeric() && character != '_');
            (name, rest) = inside.split_at(length.unwrap_or(inside.len()));
        }
        steps.push(PathStep::Member((name.len(), name.to_owned())));
    }
    rest.is_empty().then_some(steps)
}
