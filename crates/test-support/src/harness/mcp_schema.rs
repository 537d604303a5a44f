//! Validation of server messages against the official MCP schemas.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::Value;

use crate::shell::get_workspace_root;

/// Panics if `message` violates the schema of `revision`. For a response, `method` is the request's method.
pub fn validate_message(revision: &str, message: &Value, method: Option<&str>) {
    validate_definition(revision, "JSONRPCMessage", message);
    if message.get("method").is_some() {
        validate_definition(revision, "ServerNotification", message);
    }
    if let Some(result) = message.get("result") {
        let definition = match method.expect("the result's id matches no request") {
            "initialize" => "InitializeResult",
            "tools/list" => "ListToolsResult",
            "tools/call" => "CallToolResult",
            "resources/list" => "ListResourcesResult",
            "resources/templates/list" => "ListResourceTemplatesResult",
            "prompts/list" => "ListPromptsResult",
            _ => "EmptyResult",
        };
        validate_definition(revision, definition, result);
    }
}

fn validate_definition(revision: &str, definition: &str, value: &Value) {
    static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let validator = (VALIDATORS.lock().unwrap().entry(format!("{revision} {definition}")))
        .or_insert_with(|| compile_validator(revision, definition).into())
        .clone();
    if let Err(error) = validator.validate(value) {
        panic!("not a {definition} of {revision}: {error}");
    }
}

fn compile_validator(revision: &str, definition: &str) -> Validator {
    let file = get_workspace_root().join(format!("fixtures/mcp-schema/{revision}.json"));
    let mut schema: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let section = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
    schema["$ref"] = format!("#/{section}/{definition}").into();
    jsonschema::validator_for(&schema).unwrap()
}
