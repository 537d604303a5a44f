//! Validates a call's fields against their declarations. The vendor's modules interpolate integers into
//! SQL, so every value must match its type exactly.

use jiff::civil::{Date, Time};
use melbis_wire::tool::{Fields, Param};
use melbis_wire::{Code, Refusal};
use serde_json::Value;

const MAX_QUOTED_CHARS: usize = 100;

type Cast = fn(&Value) -> Option<Value>;

/// The scalar types: the name, the description for error messages, and the cast function.
const SCALARS: [(&str, &str, Cast); 7] = [
    ("str", "a string", |value| Some(stringify_scalar(value)?.into())),
    ("int", "an integer", cast_integer),
    ("float", "a number", |value| {
        serde_json::Number::from_f64(stringify_scalar(value)?.trim().parse().ok()?).map(Value::from)
    }),
    ("bool", "true or false", cast_boolean),
    ("date", "a date, YYYY-MM-DD", |value| Some(normalize_date(value.as_str()?)?.into())),
    ("time", "a time, HH:MM or HH:MM:SS", |value| Some(normalize_time(value.as_str()?)?.into())),
    ("datetime", "a date with an optional time and no zone, YYYY-MM-DD HH:MM:SS", cast_datetime),
];

/// Returns the module's `$mParam`: `provided`, validated and cast, plus the defaults of absent fields.
pub(super) fn validate_fields(
    command: &str,
    declared: &[Param],
    mut provided: Fields,
) -> Result<Fields, Refusal> {
    let declared = Vec::from_iter(declared.iter().filter(|param| !param.is_files()));
    provided.retain(|_, value| !value.is_null());
    if let Some(unknown) = provided.keys().find(|name| declared.iter().all(|param| param.name != **name)) {
        let names = Vec::from_iter(declared.iter().map(|param| param.name.as_str())).join(", ");
        return Err(Refusal::new(
            Code::BadArgument,
            format!(
                "the command [{command}] has no field [{unknown:.MAX_QUOTED_CHARS$}]. It takes: [{names}]."
            ),
        ));
    }
    let mut fields = Fields::new();
    for param in declared {
        let value = match provided.get(&param.name) {
            Some(value) => cast_value(param, value)?,
            None if param.required => {
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!("the command [{command}] needs [{}]: {}", param.name, param.descr),
                ));
            }
            None if param.default.is_empty() => continue,
            None => parse_default(param)?,
        };
        fields.insert(param.name.clone(), value);
    }
    Ok(fields)
}

fn parse_default(param: &Param) -> Result<Value, Refusal> {
    let parsed_json =
        param.kind.contains("json").then(|| serde_json::from_str(&param.default).ok()).flatten();
    cast_value(param, &parsed_json.unwrap_or_else(|| param.default.as_str().into()))
        .map_err(|_| build_declaration_error(param, &format!("the default [{}]", param.default)))
}

fn cast_value(param: &Param, value: &Value) -> Result<Value, Refusal> {
    let type_error = |expected_type: &str, value: &Value| {
        let actual = stringify_scalar(value).unwrap_or_else(|| value.to_string());
        Refusal::new(
            Code::BadArgument,
            format!(
                "the [{}] takes {expected_type}, and [{actual:.MAX_QUOTED_CHARS$}] is not one.",
                param.name
            ),
        )
    };
    let (kind, is_list) =
        param.kind.strip_suffix("/json").map_or((param.kind.as_str(), false), |kind| (kind, true));
    let Some((_, expected_type, cast_scalar)) = SCALARS.iter().find(|(name, ..)| *name == kind) else {
        return match (param.kind.as_str(), value) {
            ("json", Value::Array(_) | Value::Object(_)) => Ok(value.clone()),
            ("json", _) => Err(type_error("a list or an object", value)),
            ("jsonl", Value::Array(rows)) if rows.iter().all(Value::is_object) => Ok(value.clone()),
            ("jsonl", _) => Err(type_error("a list of objects", value)),
            _ => Err(build_declaration_error(param, &format!("the unknown type [{}]", param.kind))),
        };
    };
    let cast_item = |value: &Value| cast_scalar(value).ok_or_else(|| type_error(expected_type, value));
    match value {
        Value::Array(items) if is_list && !items.is_empty() => items.iter().map(cast_item).collect(),
        _ if is_list => Ok(Value::Array(vec![cast_item(value)?])),
        _ => cast_item(value),
    }
}

fn build_declaration_error(param: &Param, problem: &str) -> Refusal {
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the field [{}] is declared with {problem}, which cannot be used. The owner must correct the \
             tool's declaration.",
            param.name
        ),
    )
}

fn stringify_scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn cast_integer(value: &Value) -> Option<Value> {
    let text = stringify_scalar(value)?;
    // Some MCP clients can send 3 only as 3.0.
    let digits = if value.is_f64() { text.strip_suffix(".0")? } else { text.trim() };
    digits.parse::<i64>().ok().map(Value::from)
}

fn cast_boolean(value: &Value) -> Option<Value> {
    match stringify_scalar(value)?.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true.into()),
        "false" | "0" | "no" | "off" => Some(false.into()),
        _ => None,
    }
}

/// The parser also accepts other ISO 8601 forms, so `text` must equal the formatted value.
fn normalize_date(text: &str) -> Option<String> {
    Some(text.parse::<Date>().ok()?.to_string())
        .filter(|formatted| formatted == text && text.len() == "YYYY-MM-DD".len())
}

fn normalize_time(text: &str) -> Option<String> {
    let formatted = text.parse::<Time>().ok()?.strftime("%H:%M:%S").to_string();
    (formatted == text || formatted == format!("{text}:00")).then_some(formatted)
}

fn cast_datetime(value: &Value) -> Option<Value> {
    let text = value.as_str()?;
    let (date_text, time_text) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    Some(format!("{} {}", normalize_date(date_text)?, normalize_time(time_text)?).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_param(kind: &str, default: &str) -> Param {
        Param {
            name: "x".into(),
            kind: kind.into(),
            required: false,
            default: default.into(),
            descr: String::new(),
        }
    }

    #[test]
    fn values_are_cast_to_declared_type() {
        for (kind, input, expected) in [
            ("str", json!(7), json!("7")),
            ("int", json!("-12"), json!(-12)),
            ("int", json!(3.0), json!(3)),
            ("float", json!(5), json!(5.0)),
            ("float", json!("0.25"), json!(0.25)),
            ("bool", json!("Off"), json!(false)),
            ("bool", json!(1), json!(true)),
            ("date", json!("2028-02-29"), json!("2028-02-29")),
            ("time", json!("09:30"), json!("09:30:00")),
            ("datetime", json!("2027-01-02"), json!("2027-01-02 00:00:00")),
            ("datetime", json!("2027-01-02T03:04:05"), json!("2027-01-02 03:04:05")),
            ("json", json!({"a": [1]}), json!({"a": [1]})),
            ("jsonl", json!([{"a": 1}]), json!([{"a": 1}])),
            ("int/json", json!(4), json!([4])),
            ("int/json", json!([4, "5"]), json!([4, 5])),
        ] {
            assert_eq!(cast_value(&build_param(kind, ""), &input), Ok(expected), "{kind} {input}");
        }
    }

    #[test]
    fn invalid_values_are_rejected() {
        let invalid_values = [
            ("str", json!([[], {}])),
            ("int", json!(["1 OR 1", "1e3", "0x1F", "", "٣", "3.0", 1.5, 1e300, true, [1], u64::MAX])),
            ("float", json!(["NaN", "inf", "1,5", "", true])),
            ("bool", json!([2, "y", ""])),
            (
                "date",
                json!([
                    "2027-02-29",
                    "20270102",
                    "27-01-02",
                    "2027-1-2",
                    "2027-01-02 10:00",
                    "-002027-01-02",
                    20270102
                ]),
            ),
            ("time", json!(["24:00", "9:30", "09", "0930", "09:30:60", "09:30:00.5"])),
            ("datetime", json!(["2027-01-02T03:04:05Z", "2027-01-02 03:04+02:00", "2027-01-02 "])),
            ("json", json!([1, "[1]"])),
            ("jsonl", json!([{"a": 1}, [1], [[]]])),
            ("int/json", json!([[], [[1]], [1, null], [1, "2) OR (1"], "1,2", {"a": 1}])),
        ];
        for (kind, values) in invalid_values {
            for value in values.as_array().unwrap() {
                assert_eq!(
                    cast_value(&build_param(kind, ""), value).unwrap_err().code,
                    Code::BadArgument,
                    "{kind} {value}"
                );
            }
        }
    }

    #[test]
    fn default_text_is_cast_to_declared_type() {
        for (kind, text, expected) in [
            ("bool", "false", json!(false)),
            ("float", "0.00", json!(0.0)),
            ("str", "0", json!("0")),
            ("int/json", "[1,2]", json!([1, 2])),
        ] {
            assert_eq!(parse_default(&build_param(kind, text)), Ok(expected));
        }
        assert_eq!(parse_default(&build_param("int", "many")).unwrap_err().code, Code::StoreBroken);
    }
}
