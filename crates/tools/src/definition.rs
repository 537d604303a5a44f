//! The tool definition, from which its `tools/list` entry, annotations and reference entry are derived.

use std::pin::Pin;

use melbis_wire::Refusal;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::{Access, ToolMetadata};
use crate::call::Call;
use crate::output::ToolOutput;
use crate::schema::Description;
use crate::{arguments, schema};

/// Implemented by a tool's argument type, whose doc comments are the descriptions sent to the model.
pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const ACCESS: Access;

    fn handle_call(self, call: &Call) -> impl Future<Output = Result<ToolOutput, Refusal>> + Send;
}

type ToolFuture<'a> = Pin<Box<dyn Future<Output = Result<ToolOutput, Refusal>> + Send + 'a>>;

/// A type-erased tool.
pub(crate) struct ToolEntry {
    pub name: &'static str,
    pub access: Access,
    pub describe: fn() -> Description<String, Value>,
    pub handler: fn(Value, &Call) -> ToolFuture,
}

impl ToolEntry {
    pub const fn new<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            access: T::ACCESS,
            describe: schema::describe_type::<T>,
            handler: |value, call| {
                Box::pin(async move { arguments::deserialize_arguments::<T>(value)?.handle_call(call).await })
            },
        }
    }

    pub fn to_metadata(&self) -> ToolMetadata {
        ToolMetadata { name: self.name, access: self.access }
    }
}
