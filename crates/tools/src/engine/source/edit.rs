use melbis_wire::source::{self as wire, ExpectedDigests, Replacement};

use super::{SourcePath, digests, write};
use crate::prelude::*;

/// Replace literal text in PHP files, templates and statics: all edits, in order, or none. Shows a diff.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceEdit {
    edits: Vec<Edit>,
    /// Make browsers refetch unbundled css and js
    build: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: SourcePath,
    /// Must match once, unless all
    old: String,
    new: String,
    all: Option<bool>,
}

impl Tool for SourceEdit {
    const NAME: &str = "engine_source_edit";
    const ACCESS: Access = Access::from_command::<wire::Edit>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let _write_guard = digests::lock_writes().await;
        let to_replacement = |Edit { path: SourcePath(path), old, new, all }| Replacement {
            seen: digests::get_known(call, &path).body,
            path,
            old,
            new,
            all: all.unwrap_or_default(),
        };
        let edits = self.edits.into_iter().map(to_replacement).collect();
        let reply = call.send_command(&wire::Edit { edits, build: self.build.unwrap_or_default() }).await?;
        for (path, state) in &reply.states {
            // An edit does not count as a read: the body digest is updated only if it was known.
            let known = digests::get_known(call, path);
            digests::set_known(
                call,
                path,
                ExpectedDigests { body: known.body.and(Some(state.body)), ..known },
            );
        }
        let paths: Vec<_> = reply.states.iter().map(|(path, _)| path).collect();
        Ok(write::build_output(call, json!({"paths": paths}), reply))
    }
}
