//! The interface between the server and the product's tools.

use std::sync::Arc;

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::value::RawValue;

use crate::Progress;

/// The tools of one server.
pub trait ToolProvider: Send + Sync + 'static {
    /// Returns the instructions that a model reads before its first call. MCP clients truncate them at 2,048
    /// characters.
    fn get_instructions(&self) -> String;

    /// Returns all tool definitions in a stable order.
    fn list_tools(&self) -> Vec<ToolDefinition>;

    /// Executes one call. Calls start in arrival order and then run concurrently.
    /// Cancelling a call drops its future.
    fn call_tool(&self, tool_call: ToolCall) -> impl Future<Output = CallToolResult> + Send;
}

/// One entry of the `tools/list` result.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolDefinition {
    pub name: &'static str,
    /// A JSON string.
    pub description: &'static RawValue,
    pub input_schema: &'static RawValue,
    #[serde(rename = "annotations")]
    pub hints: ToolAnnotations,
}

/// The hints from which an MCP client decides whether a call needs the user's confirmation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ToolAnnotations {
    #[serde(rename = "readOnlyHint")]
    pub read_only: bool,
    #[serde(rename = "destructiveHint")]
    pub destructive: bool,
    #[serde(rename = "idempotentHint")]
    pub idempotent: bool,
    #[serde(rename = "openWorldHint")]
    pub open_world: bool,
}

/// One `tools/call` request.
#[derive(Debug)]
pub struct ToolCall {
    pub tool: String,
    /// Well-formed JSON of any type and depth. `null` becomes `None`.
    pub arguments: Option<Box<RawValue>>,
    /// `clientInfo.name` from the `initialize` request, or an empty string.
    pub client_name: Arc<str>,
    /// The conversation's id in `_meta.threadId`, which Codex sends.
    pub thread_id: Option<String>,
    pub progress: Progress,
}

/// The result of a successful or failed call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallToolResult {
    #[serde(rename = "content")]
    pub blocks: Vec<ContentBlock>,
    #[serde(rename = "isError")]
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContentBlock {
    Text(String),
    Image { mime_type: &'static str, base64: String },
}

impl Serialize for ContentBlock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut block = serializer.serialize_map(None)?;
        match self {
            Self::Text(text) => {
                block.serialize_entry("type", "text")?;
                block.serialize_entry("text", text)?;
            }
            Self::Image { mime_type, base64 } => {
                block.serialize_entry("type", "image")?;
                block.serialize_entry("mimeType", mime_type)?;
                block.serialize_entry("data", base64)?;
            }
        }
        block.end()
    }
}
