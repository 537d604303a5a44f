//! Resolves `@name.path` in a step's fields to a value from the `detail` of an earlier step.

use melbis_wire::frame::MAX_REQUEST_BYTES;
use melbis_wire::tool::Fields;
use melbis_wire::{Code, Refusal};
use serde_json::Value;

/// Replaces each reference in `params`. A string that names no earlier step is left unchanged.
pub(super) fn resolve_references(params: &mut Fields, details: &Fields) -> Result<(), Refusal> {
    let mut remaining_bytes = MAX_REQUEST_BYTES;
    params.values_mut().try_for_each(|value| replace_references(value, details, &mut remaining_bytes))
}

fn replace_references(
    value: &mut Value,
    details: &Fields,
    remaining_bytes: &mut usize,
) -> Result<(), Refusal> {
    match value {
        Value::Array(items) => {
            items.iter_mut().try_for_each(|item| replace_references(item, details, remaining_bytes))
        }
        Value::Object(fields) => {
            fields.values_mut().try_for_each(|field| replace_references(field, details, remaining_bytes))
        }
        Value::String(text) => {
            if let Some(resolved) = look_up_reference(text, details)? {
                // Many references to one large value would otherwise fill the server's memory.
                *remaining_bytes = remaining_bytes
                    .checked_sub(resolved.to_string().len())
                    .ok_or_else(|| melbis_wire::frame::build_too_large_error(MAX_REQUEST_BYTES))?;
                *value = resolved.clone();
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn look_up_reference<'a>(text: &str, details: &'a Fields) -> Result<Option<&'a Value>, Refusal> {
    let reference = text.strip_prefix('@').and_then(|rest| rest.split_once('.'));
    let Some((detail, path)) =
        reference.and_then(|(name, path)| Some((details.get(&name.to_lowercase())?, path)))
    else {
        return Ok(None);
    };
    let get_child =
        |value: &'a Value, key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
    path.split('.').try_fold(detail, get_child).map(Some).ok_or_else(|| {
        Refusal::new(
            Code::NotFound,
            format!("{text:.200} names a field that the detail of that step does not have."),
        )
    })
}
