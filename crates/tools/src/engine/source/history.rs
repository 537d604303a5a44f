//! The version history, which is shared with the Melbis desktop application.

use std::num::NonZeroU64;

use melbis_wire::source::{self as wire, LoadedVersion, Version};

use super::{SourcePath, load};
use crate::prelude::*;

/// List a file's saved versions, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    path: SourcePath,
}

impl Tool for List {
    const NAME: &str = "engine_history_list";
    const ACCESS: Access = Access::from_command::<wire::ListVersions>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = wire::ListVersions { path: self.path.0 };
        let versions = call.send_command(&command).await?;
        Ok(ToolOutput::from_data(
            &json!({"path": command.path, "versions": to_columnar_json(&["id", "time", "user"], versions)}),
        ))
    }
}

/// Read a saved version.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Content {
    id: NonZeroU64,
    line: Option<usize>,
    lines: Option<usize>,
    column: Option<usize>,
}

impl Tool for Content {
    const NAME: &str = "engine_history_content";
    const ACCESS: Access = Access::from_command::<wire::LoadVersion>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let window = load::create_window(self.line, self.lines, self.column);
        let (loaded, body) =
            load::fetch_with_body(call, &wire::LoadVersion { id: self.id.get(), window }).await?;
        let LoadedVersion { path, version: Version { id, time, user }, page } = loaded;
        Ok(load::build_paged_output(json!({"id": id, "path": path, "time": time, "user": user}), page, body))
    }
}
