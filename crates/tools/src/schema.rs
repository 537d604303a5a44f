//! Input schemas, reduced to the subset that every MCP client and model API accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A tool's description and input schema.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Description<Text, Schema> {
    pub text: Text,
    pub schema: Schema,
}

pub(crate) fn describe_type<T: JsonSchema>() -> Description<String, Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut schema = simplify_schema(T::json_schema(&mut settings.into_generator()).to_value());
    let text = schema.shift_remove("description").and_then(|text| text.as_str().map(str::to_owned));
    schema.entry("properties").or_insert_with(|| json!({}));
    Description { text: text.unwrap_or_default(), schema: schema.into() }
}

fn simplify_schema(schema: Value) -> Map<String, Value> {
    let Value::Object(schema) = schema else { return Map::new() };
    let mut simplified = Map::new();
    for (keyword, value) in schema {
        let value = match (keyword.as_str(), value) {
            ("anyOf" | "oneOf", Value::Array(variants)) => {
                for (keyword, value) in merge_variants(variants) {
                    simplified.entry(keyword).or_insert(value);
                }
                continue;
            }
            ("const", value) => {
                simplified.insert("enum".into(), json!([value]));
                continue;
            }
            ("type", Value::Array(types)) => types.into_iter().find(|kind| kind != "null").into(),
            ("enum", Value::Array(values)) => values.into_iter().filter(Value::is_string).collect(),
            ("properties", Value::Object(properties)) => Value::Object(
                properties.into_iter().map(|(name, schema)| (name, simplify_schema(schema).into())).collect(),
            ),
            ("items", schema) => simplify_schema(schema).into(),
            // Line breaks in a doc comment are only source formatting.
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            // Every unsigned type has `minimum: 0`, which is of no use to a model.
            ("minimum", value) if value == 0 => continue,
            ("type" | "required" | "minimum" | "maximum", value) => value,
            _ => continue,
        };
        simplified.insert(keyword, value);
    }
    simplified
}

/// Merges `variants` into the first that is not `null`, with the values of all if they are enums.
fn merge_variants(variants: Vec<Value>) -> Map<String, Value> {
    let mut variants = variants.into_iter().filter(|variant| variant["type"] != "null").map(simplify_schema);
    let mut first = variants.next().unwrap_or_default();
    if let Some(Value::Array(values)) = first.get_mut("enum") {
        values
            .extend(variants.filter_map(|mut variant| variant.remove("enum")?.as_array().cloned()).flatten());
    }
    // The type's doc comment is for programmers; only the field's is sent to the model.
    first.shift_remove("description");
    first
}
