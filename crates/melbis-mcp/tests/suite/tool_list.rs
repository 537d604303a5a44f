//! The tool list, which every MCP client and model API must accept.

use std::fmt::Write;

use crate::support::*;

fn list_tools() -> Vec<Value> {
    let list = Store::new_demo().start_server("admin").call_method("tools/list", json!({}));
    list["result"]["tools"].as_array().unwrap().clone()
}

fn check_schema(schema_path: &str, schema: &Value) {
    let allowed_keywords =
        ["type", "properties", "required", "items", "description", "enum", "minimum", "maximum"];
    assert!(
        schema.as_object().unwrap().keys().all(|keyword| allowed_keywords.contains(&keyword.as_str())),
        "{schema_path}: {schema}"
    );
    let type_name = schema["type"].as_str().unwrap_or_else(|| panic!("{schema_path} has no single type"));
    if type_name == "array" {
        check_schema(
            &format!("{schema_path}[]"),
            schema.get("items").unwrap_or_else(|| panic!("{schema_path} has no items")),
        );
    }
    for variant in schema["enum"].as_array().into_iter().flatten() {
        assert!(variant.as_str().is_some_and(|variant| !variant.is_empty()), "{schema_path}");
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert!(is_valid_name(name), "{schema_path}.{name}");
        check_schema(&format!("{schema_path}.{name}"), property);
    }
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= 40 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

#[test]
fn every_tool_definition_is_compatible_with_all_mcp_clients() {
    let tools = list_tools();
    assert_eq!(tools.len(), 66 + 3);
    for tool in &tools {
        let name = tool["name"].as_str().unwrap();
        assert!(
            is_valid_name(name) && (1..2048).contains(&tool["description"].as_str().unwrap().len()),
            "{name}"
        );
        assert_eq!(tool["annotations"].as_object().unwrap().len(), 4, "{name}");
        assert!(tool["inputSchema"]["properties"].is_object(), "{name}");
        check_schema(name, &tool["inputSchema"]);
    }
    let average_size = json!(tools).to_string().len() / tools.len();
    assert!(average_size <= 600, "the average tool definition has {average_size} bytes; the maximum is 600");
}

/// Omits descriptions, whose changes appear in `docs/tools.md`.
#[test]
fn every_input_schema_matches_its_snapshot() {
    fn remove_descriptions(schema: &mut Value) {
        let schema = schema.as_object_mut().unwrap();
        schema.shift_remove("description");
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        properties.into_iter().flat_map(|properties| properties.values_mut()).for_each(remove_descriptions);
        schema.get_mut("items").into_iter().for_each(remove_descriptions);
    }
    let mut snapshot = String::new();
    for mut tool in list_tools() {
        remove_descriptions(&mut tool["inputSchema"]);
        let Value::Object(hints) = &tool["annotations"] else { panic!("{tool} has no annotations") };
        let hints = Vec::from_iter(hints.iter().filter(|(_, is_set)| **is_set == true).map(|(name, _)| name));
        let required = tool["inputSchema"].get("required").unwrap_or(&json!([])).to_string();
        writeln!(snapshot, "{} {hints:?} requires {required}", tool["name"].as_str().unwrap()).unwrap();
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            writeln!(snapshot, "  {name}: {schema}").unwrap();
        }
    }
    insta::assert_snapshot!("input_schemas", snapshot);
}

#[test]
fn instructions_are_within_the_mcp_client_length_limit() {
    let initialize_result = Agent::spawn_server(Store::new_demo().build_server_command("admin"))
        .initialize_protocol("2025-11-25");
    assert!((1..2048).contains(&initialize_result["instructions"].as_str().unwrap().len()));
}

#[test]
fn no_crate_below_tools_names_a_tool() {
    let tools = list_tools();
    let names = Vec::from_iter(tools.iter().map(|tool| tool["name"].as_str().unwrap()));
    let crates = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let lower_crates = "wire sql import store-db store-site journal data source engine engine-client session storefront remote";
    for entry in lower_crates.split(' ').flat_map(|name| walkdir::WalkDir::new(crates.join(name).join("src")))
    {
        let path = entry.unwrap().into_path();
        let text = if path.is_file() { std::fs::read_to_string(&path).unwrap() } else { String::new() };
        let mut words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        assert_eq!(words.find(|word| names.contains(word)), None, "{}", path.display());
    }
}
