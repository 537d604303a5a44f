//! Tool families.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IntoDeserializer;

// The prefix of a tool's name. A doc comment here would be sent to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Session,
    Memory,
    Repo,
    Tool,
    Engine,
    Shop,
    Remote,
}

impl Family {
    pub(crate) fn from_tool_name(tool_name: &str) -> Self {
        let prefix = tool_name.split('_').next().unwrap_or_default();
        prefix.parse().expect("a tool's name starts with its family")
    }
}

impl std::str::FromStr for Family {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.trim().into_deserializer())
    }
}
