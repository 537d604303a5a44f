//! The MCP tools: one module per family, one definition per tool, and one router that checks the
//! preconditions of all.
//!
//! A tool validates its argument types and handles local files. The engine decides everything that
//! concerns the store, including permissions.

mod access;
mod arguments;
mod call;
mod catalog;
mod definition;
mod descriptions;
mod family;
mod local;
mod options;
mod output;
mod preconditions;
mod refusal;
mod router;
mod router_state;
mod schema;
mod sessions;

mod engine;
mod memory;
mod remote;
mod repo;
mod session;
mod shop;
mod tool;

pub use catalog::{ToolReference, iter_references};
pub use family::Family;
pub use options::{Caller, Options};
pub use router::ToolRouter;
pub use schema::Description;

/// Imports common to all family modules.
mod prelude {
    pub use melbis_wire::{Code, Refusal};
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;
    pub use serde_json::json;

    pub(crate) use crate::access::Access;
    pub(crate) use crate::call::Call;
    pub(crate) use crate::definition::{Tool, ToolEntry};
    pub(crate) use crate::local::LocalFiles;
    pub(crate) use crate::output::{ToolOutput, to_columnar_json};
    pub(crate) use crate::refusal::format_refusal;
}
