//! Lenient argument parsing. MCP clients send numbers and arrays as strings, and `null` or `""` for absent.

use melbis_wire::{Code, Refusal};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// An error message quotes the invalid value, which may be very large.
const MAX_ERROR_CHARS: usize = 600;

/// Parses `raw`, and coerces each argument to the type that `schema` declares where that is lossless.
pub(crate) fn decode_arguments(raw: Option<&RawValue>, schema: &Value) -> Result<Value, Refusal> {
    let arguments = raw.map(|raw| serde_json::from_str(raw.get())).transpose().map_err(|error| {
        Refusal::new(
            Code::BadArgument,
            format!("the arguments cannot be parsed: {error}. Reduce their nesting."),
        )
    })?;
    match arguments.and_then(|arguments| coerce_value(arguments, schema)) {
        None => Ok(json!({})),
        Some(object @ Value::Object(_)) => Ok(object),
        Some(_) => {
            Err(Refusal::new(Code::BadArgument, "the arguments are not an object. Specify them by name."))
        }
    }
}

/// Returns `None` for an absent value. A value declared as a string is never reinterpreted.
pub(crate) fn coerce_value(value: Value, schema: &Value) -> Option<Value> {
    let declared_type = schema["type"].as_str().unwrap_or_default();
    let value = match (value, declared_type) {
        (Value::Null, _) => return None,
        (Value::String(text), "string") if text.is_empty() && schema.get("enum").is_some() => return None,
        (Value::String(text), "integer" | "number" | "boolean" | "array" | "object") => match text.trim() {
            "" | "null" => return None,
            "True" => true.into(),
            "False" => false.into(),
            trimmed => serde_json::from_str(trimmed)
                .ok()
                .filter(|value: &Value| !value.is_string())
                .unwrap_or(text.into()),
        },
        (value, _) => value,
    };
    Some(match (value, declared_type) {
        (Value::Number(number), "boolean") if matches!(number.as_u64(), Some(0 | 1)) => {
            (number == 1.into()).into()
        }
        (Value::Number(number), "string") if !number.is_f64() => number.to_string().into(),
        (Value::Number(number), "integer") => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15 => {
                (float as i64).into()
            }
            _ => number.into(),
        },
        (Value::Array(items), "array") => {
            items.into_iter().map(|item| coerce_value(item, &schema["items"]).unwrap_or_default()).collect()
        }
        // An object with no declared properties is free-form data, in which `null` is a value.
        (Value::Object(fields), "object") if schema.get("properties").is_some() => {
            let provided =
                fields.into_iter().filter(|(name, value)| !(value == "" && is_absent_when_empty(name)));
            Value::Object(
                provided
                    .filter_map(|(name, value)| {
                        coerce_value(value, &schema["properties"][&name]).map(|value| (name, value))
                    })
                    .collect(),
            )
        }
        (value, _) => value,
    })
}

/// Removes the string argument `name`, which is not a field of the tool's type. `""` counts as absent.
pub(crate) fn take_string(arguments: &mut Value, name: &str) -> Result<Option<String>, Refusal> {
    match arguments.as_object_mut().and_then(|fields| fields.shift_remove(name)) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
        Some(_) => {
            Err(Refusal::new(Code::BadArgument, format!("in `{name}`, expected a string. Correct the call.")))
        }
    }
}

/// Whether `name` is a filter or a local path, for which `""` can only mean absent.
fn is_absent_when_empty(name: &str) -> bool {
    matches!(name, "find" | "output") || name.ends_with("_source")
}

/// Maps `""` to `None` and `" "` to `""`: some models pass `""` for every unused argument, so `" "` clears.
pub(crate) fn normalize_optional_text(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.is_empty()).map(|text| if text == " " { String::new() } else { text })
}

/// Deserializes a tool's argument type. The error names the invalid argument.
pub(crate) fn deserialize_arguments<T: DeserializeOwned>(value: Value) -> Result<T, Refusal> {
    Refusal::catch_validation(
        || serde_path_to_error::deserialize(value),
        |error| build_argument_error(&error.path().to_string(), error.inner()),
    )
    .map_err(|refusal| refusal.map_message(truncate_error))
}

fn build_argument_error(path: &str, error: &serde_json::Error) -> Refusal {
    let cause = error.to_string();
    let replacements = [
        ("expected u32", "expected an integer, 0 to 4294967295"),
        ("expected u64", "expected a non-negative integer"),
        ("expected usize", "expected a non-negative integer"),
        ("a nonzero u32", "an integer above 0"),
        ("a nonzero u64", "an integer above 0"),
        ("a nonzero usize", "an integer above 0"),
        ("a sequence", "a list"),
        ("a map", "an object"),
    ];
    let cause =
        replacements.iter().fold(cause, |cause, (rust_term, json_term)| cause.replace(rust_term, json_term));
    let location = if path == "." { String::new() } else { format!("in `{path}`, ") };
    Refusal::new(Code::BadArgument, format!("{location}{cause}. Correct the call."))
}

/// An error may quote a whole argument.
fn truncate_error(mut text: String) -> String {
    if let Some((offset, _)) = text.char_indices().nth(MAX_ERROR_CHARS) {
        text.replace_range(offset.., "…");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coerce_field(field_schema: Value, input: Value) -> Option<Value> {
        let schema = json!({"type": "object", "properties": {"x": field_schema}});
        coerce_value(json!({"x": input}), &schema).unwrap().get("x").cloned()
    }

    #[test]
    fn values_are_coerced_to_declared_type_only_if_lossless() {
        for (declared_type, input, expected) in [
            ("integer", json!("7"), json!(7)),
            ("integer", json!(7.0), json!(7)),
            ("integer", json!(7.5), json!(7.5)),
            ("integer", json!("seven"), json!("seven")),
            ("boolean", json!("True"), json!(true)),
            ("boolean", json!("1"), json!(true)),
            ("boolean", json!("false"), json!(false)),
            ("boolean", json!(2), json!(2)),
            ("object", json!(r#"{"a": null}"#), json!({"a": null})),
            ("string", json!(42), json!("42")),
            ("string", json!("null"), json!("null")),
            ("string", json!("[1]"), json!("[1]")),
            ("string", json!(""), json!("")),
        ] {
            assert_eq!(coerce_field(json!({"type": declared_type}), input), Some(expected));
        }
        let ids = json!({"type": "array", "items": {"type": "integer"}});
        assert_eq!(coerce_field(ids, json!(r#"[1, "2"]"#)), Some(json!([1, 2])));
    }

    #[test]
    fn null_and_empty_arguments_are_absent() {
        for input in [json!(null), json!("null"), json!("")] {
            assert_eq!(coerce_field(json!({"type": "integer"}), input), None);
        }
        assert_eq!(coerce_field(json!({"type": "string", "enum": ["a"]}), json!("")), None);
    }
}
