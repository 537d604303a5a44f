//! All tools, by family.

use melbis_protocol::{ToolAnnotations, ToolDefinition};
use melbis_wire::{Permission, Refusal};
use serde_json::Value;

use crate::definition::ToolEntry;
use crate::router_state::build_unknown_tool_error;
use crate::schema::Description;
use crate::{descriptions, engine, memory, remote, repo, session, shop, tool};

/// Iterates over all tools in `tools/list` order.
pub(crate) fn iter_all_tools() -> impl Iterator<Item = &'static ToolEntry> {
    const FAMILIES: &[&[&[ToolEntry]]] = &[
        &[session::TOOLS],
        &[memory::TOOLS],
        &[repo::TOOLS],
        &[tool::TOOLS],
        engine::TOOLS,
        &[shop::TOOLS],
        &[remote::TOOLS],
    ];
    FAMILIES.iter().copied().flatten().copied().flatten()
}

pub(crate) fn find_tool(name: &str) -> Result<&'static ToolEntry, Refusal> {
    iter_all_tools().find(|tool| tool.name == name).ok_or_else(|| build_unknown_tool_error(name))
}

pub(crate) fn build_definition(tool: &ToolEntry) -> ToolDefinition {
    let Description { text, schema } = descriptions::get_description(tool);
    ToolDefinition { name: tool.name, description: text, input_schema: schema, hints: tool.access.to_hints() }
}

/// A tool's metadata, derived from its definition, for the generated files.
pub struct ToolReference {
    pub name: &'static str,
    pub description: Description<String, Value>,
    pub hints: ToolAnnotations,
    pub permission: Option<Permission>,
}

/// Iterates over the metadata of all tools in `tools/list` order.
pub fn iter_references() -> impl Iterator<Item = ToolReference> {
    iter_all_tools().map(|tool| ToolReference {
        name: tool.name,
        description: descriptions::derive_description(tool),
        hints: tool.access.to_hints(),
        permission: tool.access.permission,
    })
}
