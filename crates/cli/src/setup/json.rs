//! JSON, with the comments and trailing commas that several MCP clients allow.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::document::Syntax;

const PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Json;

impl Syntax for Json {
    fn parse_text(&self, text: &str) -> Result<Value> {
        Ok(CstRootNode::parse(text, &PARSE_OPTIONS)?.to_serde_value().unwrap_or_default())
    }

    fn set_value(&self, text: &str, path: &[&str], value: &Value) -> Result<String> {
        edit_property(text, path, |object, key| match object.get(key) {
            Some(property) => property.set_value(to_cst_value(value)),
            None => drop(object.append(key, to_cst_value(value))),
        })
    }

    fn extend_list(
        &self,
        text: &str,
        path: &[&str],
        list: &[Value],
        existing_count: usize,
    ) -> Result<String> {
        edit_property(text, path, |object, key| {
            for item in &list[existing_count..] {
                object.array_value_or_set(key).append(to_cst_value(item));
            }
        })
    }
}

fn edit_property(text: &str, path: &[&str], change: impl FnOnce(CstObject, &str)) -> Result<String> {
    let root = CstRootNode::parse(text, &PARSE_OPTIONS)?;
    let (key, parent_keys) = path.split_last().context("the key path is empty")?;
    change(
        parent_keys.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key)),
        key,
    );
    Ok(root.to_string())
}

fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_cst_value(value))).collect(),
        ),
    }
}
