//! The JSON-RPC types that incoming and outgoing messages share.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A request id or a progress token. It is echoed with its original JSON type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    Signed(i64),
    Unsigned(u64),
    Text(String),
}

impl Id {
    pub(crate) fn from_raw(raw: &RawValue) -> Option<Self> {
        serde_json::from_str(raw.get()).ok()
    }
}

/// A JSON-RPC error. It reports a protocol error, never a tool failure.
#[derive(Debug, Serialize)]
pub struct JsonRpcError {
    code: i32,
    pub message: String,
}

impl JsonRpcError {
    pub fn parse_error(error: serde_json::Error) -> Self {
        Self::new(-32700, format!("The line is not valid JSON: {error}."))
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, message.into())
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(-32601, format!("This server has no method `{method}`."))
    }

    pub fn invalid_params(cause: impl Display) -> Self {
        Self::new(-32602, format!("Bad `params`: {cause}."))
    }

    /// Truncates `message` to 400 bytes, because it may quote megabytes of input.
    fn new(code: i32, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(400));
        Self { code, message }
    }
}
