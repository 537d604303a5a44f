//! Reading files.

use std::path::{Path, PathBuf};

use melbis_wire::frame::Parts;
use melbis_wire::source::{self as wire, BODY_PART, DownloadReply, Family, Page, Window};
use melbis_wire::{Command, StorePath};
use serde_json::Value;

use super::{SourcePath, digests};
use crate::local::Download;
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Load {
    path: SourcePath,
    /// First line
    line: Option<usize>,
    /// Line count
    lines: Option<usize>,
    column: Option<usize>,
}

impl Load {
    pub async fn load_text(self, family: Family, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { path: SourcePath(path), line, lines, column } = self;
        let command = wire::Load { family, path, window: create_window(line, lines, column) };
        let (loaded, body) = fetch_with_body(call, &command).await?;
        if let Some(state) = loaded.state {
            digests::record_read(call, &command.path, state);
        }

        let mut data = json!({"path": command.path});
        match family {
            Family::Php => data["manifest"] = json!(loaded.manifest),
            Family::Static => data["bundle"] = json!(loaded.bundle),
            _ => {}
        }
        for (key, value) in [("encoding", loaded.encoding), ("warning", loaded.warning)] {
            if let Some(value) = value {
                data[key] = value.into();
            }
        }
        Ok(build_paged_output(data, loaded.page, body))
    }
}

/// Treats 0 as absent, since some models pass 0 for every unused number.
pub(super) fn create_window(line: Option<usize>, lines: Option<usize>, column: Option<usize>) -> Window {
    let [line, lines, column] = [line, lines, column].map(|number| number.filter(|&number| number > 0));
    Window { line, column, lines }
}

pub(super) async fn fetch_with_body<C: Command>(
    call: &Call,
    command: &C,
) -> Result<(C::Reply, String), Refusal> {
    let mut streams = Parts::default();
    let reply = call.exchange_streams(command, &[], &mut streams).await?;
    Ok((reply, String::from_utf8(streams.take_part(BODY_PART)).map_err(Refusal::from_internal_error)?))
}

pub(super) fn build_paged_output(mut data: Value, page: Option<Page>, body: String) -> ToolOutput {
    if let Some(page) = page {
        data["page"] = json!(page);
    }
    ToolOutput::from_data(&data).with_text(body)
}

/// Copy any store file to a local file, with secrets masked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WholeLoad {
    path: SourcePath,
    output: String,
}

impl Tool for WholeLoad {
    const NAME: &str = "engine_whole_load";
    const ACCESS: Access = Access::from_command::<wire::Download>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let path = self.path.0;
        let (file, bytes) = download_file(call, None, &path, self.output.as_ref()).await?;
        Ok(ToolOutput::from_data(&json!({"path": path, "file": file, "bytes": bytes})))
    }
}

/// Downloads `path` to `output`. Returns the resolved local path and the size in bytes.
pub(super) async fn download_file(
    call: &Call,
    family: Option<Family>,
    path: &StorePath,
    output: &Path,
) -> Result<(PathBuf, u64), Refusal> {
    let mut download = Download::new(LocalFiles::new(call).resolve_path(output)?)?;
    let command = wire::Download { family, path: path.clone() };
    let DownloadReply { bytes, body } = call.exchange_streams(&command, &[], &mut download).await?;
    let file = download.persist_file(&LocalFiles::new(call))?;
    if let Some(body) = body {
        digests::record_body(call, path, body);
    }
    Ok((file, bytes))
}
