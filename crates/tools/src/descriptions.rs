//! Tool descriptions and input schemas, generated from the definitions by `cargo xtask codegen`.
//!
//! Deriving them at startup would page in code from every module, which costs time and idle memory.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::access::SessionPhase;
use crate::definition::ToolEntry;
use crate::schema::Description;
use crate::sessions::SESSION_ARGUMENT;

type RawDescription = Description<&'static RawValue, &'static RawValue>;

/// Returns the generated description of `tool`, or derives it once if `descriptions.json` lacks the tool.
pub(crate) fn get_description(tool: &ToolEntry) -> RawDescription {
    static DESCRIPTIONS: LazyLock<Mutex<BTreeMap<&str, RawDescription>>> = LazyLock::new(|| {
        Mutex::new(
            serde_json::from_str(include_str!("descriptions.json")).expect("descriptions.json is valid"),
        )
    });
    *DESCRIPTIONS.lock().unwrap().entry(tool.name).or_insert_with(|| {
        serde_json::from_str(json!(derive_description(tool)).to_string().leak()).expect("valid JSON")
    })
}

pub(crate) fn derive_description(tool: &ToolEntry) -> Description<String, Value> {
    let mut description = (tool.describe)();
    if tool.access.required_phase != SessionPhase::Any {
        description.schema["properties"][SESSION_ARGUMENT] = json!({"type": "string"});
    }
    description
}

#[test]
fn description_missing_from_the_generated_file_is_derived() {
    let tool = ToolEntry { name: "memory_new_tool", ..crate::memory::TOOLS[0] };
    assert_eq!(json!(get_description(&tool)), json!(derive_description(&tool)));
}
