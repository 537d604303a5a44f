//! JSON in the format of PHP's pretty printer, so that written files match the store's.

use std::fmt::Write;

use serde::Serialize;
use serde_json::ser::PrettyFormatter;

pub(crate) fn to_vec(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::new();
    let mut serializer =
        serde_json::Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(b"    "));
    value.serialize(&mut serializer).expect("the value serializes to JSON");

    // These characters occur only in JSON strings, so escaping them globally is safe.
    let mut escaped = String::with_capacity(json.len());
    for code_unit in String::from_utf8_lossy(&json).encode_utf16() {
        match u8::try_from(code_unit) {
            Ok(b'/') => escaped.push_str("\\/"),
            Ok(ascii @ ..0x80) => escaped.push(ascii.into()),
            _ => write!(escaped, "\\u{code_unit:04x}").expect("writing to a String cannot fail"),
        }
    }
    escaped.into_bytes()
}

/// Also accepts numeric strings and booleans, because PHP coerces them and the store's files contain them.
pub(crate) fn to_number(value: &serde_json::Value) -> Option<f64> {
    let number = match value {
        serde_json::Value::Bool(flag) => Some(f64::from(u8::from(*flag))),
        serde_json::Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number.filter(|number| number.is_finite())
}

/// Converts `null` to an empty string.
pub(crate) fn to_text(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::String(text) => text.clone(),
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    }
}
