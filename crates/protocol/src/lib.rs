//! An MCP tool server over stdio: framing, revision negotiation, concurrent calls, cancellation and progress.
//!
//! This crate is the only writer to stdout. It has no Melbis logic: the product implements [`ToolProvider`].

mod incoming;
mod json_rpc;
mod lines;
mod outgoing;
mod progress;
mod revision;
mod server;
#[cfg(test)]
mod tests;
mod tools;

pub use lines::MAX_LINE_BYTES;
pub use progress::Progress;
pub use server::serve_stdio;
pub use tools::{CallToolResult, ContentBlock, ToolAnnotations, ToolCall, ToolDefinition, ToolProvider};

/// Exported for the fuzz targets.
#[doc(hidden)]
pub mod parsers {
    pub use crate::incoming::{Message, Request};
    pub use crate::json_rpc::Id;
    pub use crate::lines::{Line, read_next_line};
}
