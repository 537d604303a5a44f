//! The `images/` tree: images, icons and fonts.

mod preview;

use melbis_session::build_file_error;
use melbis_wire::source::{self as wire, Family};

use self::preview::Preview;
use super::{SourcePath, load, write};
use crate::prelude::*;

/// Download a file under images/, and show it if it is an image.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImageLoad {
    path: SourcePath,
    /// Local file
    output: Option<String>,
}

impl Tool for ImageLoad {
    const NAME: &str = "engine_image_load";
    const ACCESS: Access = Access::from_command::<wire::Download>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let path = self.path.0;
        let output = self.output.map_or_else(|| call.get_session().directory.join(path.as_str()), Into::into);
        let (file, bytes) = load::download_file(call, Some(Family::Image), &path, &output).await?;

        let (preview_path, extension) = (file.clone(), path.get_extension());
        let task_result =
            tokio::task::spawn_blocking(move || preview::create_preview(&preview_path, &extension)).await;
        let (mime, preview) = task_result
            .map_err(Refusal::from_internal_error)?
            .map_err(|error| build_file_error("read", &file, error))?;
        let tool_output =
            ToolOutput::from_data(&json!({"path": path, "file": file, "bytes": bytes, "mime": mime}));
        Ok(match preview {
            Preview::Image { mime, bytes, note } => tool_output.with_text(note).with_image(mime, &bytes),
            Preview::Text(text) => tool_output.with_text(text).with_truncation_hint("Read the local copy."),
        })
    }
}

/// Upload a file to an existing directory under images/.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImageAdd {
    path: SourcePath,
    /// Local file
    content_source: Option<String>,
    /// Or text, such as svg
    content: Option<String>,
    overwrite: Option<bool>,
}

impl Tool for ImageAdd {
    const NAME: &str = "engine_image_add";
    const ACCESS: Access = Access::from_command::<wire::Upload>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let content = self.content.filter(|text| !text.is_empty());
        let (_, body) = write::load_body(call, content, self.content_source)?
            .ok_or_else(write::build_missing_body_error)?;
        let command = wire::Upload { path: self.path.0, overwrite: self.overwrite.unwrap_or_default() };
        let reply = write::send_with_body(call, &command, &body).await?;
        let data = json!({"path": command.path, "bytes": body.len(), "replaced": reply.replaced});
        Ok(write::build_output(call, data, reply))
    }
}
