//! HTTP client for a Melbis storefront: pages, web modules, `agent.php` and the debugger's report.
//!
//! Requests, cookies and credentials are sent only to the store's site, including on redirects. This crate
//! has no MCP logic and writes no files.

mod agent;
mod charset;
mod client;
mod cookies;
mod form;
mod headers;
mod page;
mod report;
mod signature;
mod site;

pub use client::{PageRequest, Storefront};
pub use cookies::Cookies;
pub use form::Form;
pub use headers::Headers;
pub use page::{Page, TextMatch};
pub use report::DebugReport;
pub use signature::Signature;
pub use site::list_debug_code_variants;

/// A JSON object from a tool's arguments.
type Object = serde_json::Map<String, serde_json::Value>;

/// Formats a scalar `value` as a browser would send it. Returns `None` for an array or an object.
fn format_scalar(value: &serde_json::Value) -> Option<String> {
    use serde_json::Value;
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Null => Some(String::new()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}
