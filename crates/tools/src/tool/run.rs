//! `tool_run`.

use std::time::Instant;

use melbis_wire::files::NewFile;
use melbis_wire::frame::Parts;
use melbis_wire::tool::{self, Attachment, Fields};

use super::step::{Step, format_report, format_run_as};
use super::tables::TableWriter;
use crate::local::InlineOrFile;
use crate::prelude::*;

/// Run a command of one of the store's AI tools. This cannot be undone.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    unit: String,
    command: String,
    params: Option<Fields>,
    params_source: Option<String>,
    files: Option<Vec<LocalAttachment>>,
    files_source: Option<String>,
    debug: Option<bool>,
    /// Job that collects rows over many calls
    into: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object with file, entity and elem_id")]
struct LocalAttachment {
    file: String,
    entity: String,
    elem_id: u32,
    kind_key: Option<String>,
    real_name: Option<String>,
    #[serde(flatten)]
    extra: Fields,
}

impl Tool for Run {
    const NAME: &str = "tool_run";
    const ACCESS: Access = Access::from_command::<tool::Run>().with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { unit, command, params, params_source, files, files_source, debug, into } = self;
        let (step, job) =
            Step { name: None, unit, command, params, params_source, debug, into }.into_wire_step(call)?;
        let files =
            InlineOrFile::from_arguments("files", files.filter(|files| !files.is_empty()), files_source)?;
        let files =
            files.map(|files| files.into_value(&LocalFiles::new(call))).transpose()?.unwrap_or_default();
        let (files, uploads) = load_attachments(files, call)?;

        let (started, mut streams) = (Instant::now(), Parts::default());
        let command = tool::Run { steps: vec![tool::Step { files, ..step }], earlier: Fields::new() };
        let mut reply = call
            .exchange_streams(&command, &Vec::from_iter(uploads.iter().map(Vec::as_slice)), &mut streams)
            .await?;
        let report =
            reply.steps.pop().ok_or_else(|| Refusal::from_internal_error("the engine ran no step"))??;
        let (has_failed, run_as) = (!report.result, format_run_as(&report));
        let mut formatted =
            format_report(report, "", job.as_ref(), &mut streams, &mut TableWriter::new(call));
        formatted["time"]["trip"] = json!(started.elapsed().as_millis());
        formatted.extend(reply.changes.first().map(|change| ("change".into(), json!(change))));
        Ok(ToolOutput::from_data(&formatted).with_text(run_as.unwrap_or_default()).with_failure(has_failed))
    }
}

/// Returns `files` in the engine's format, and their contents.
fn load_attachments(
    files: Vec<LocalAttachment>,
    call: &Call,
) -> Result<(Vec<Attachment>, Vec<Vec<u8>>), Refusal> {
    let local_files = LocalFiles::new(call);
    let sizes = files.iter().map(|entry| Ok(local_files.resolve_input(&entry.file)?.1));
    let max_bytes = call.get_session().max_file_size;
    if sizes.sum::<Result<u64, Refusal>>()? > max_bytes && files.len() > 1 {
        return Err(Refusal::new(
            Code::TooLarge,
            format!(
                "these files total more than {} KB, and nothing was sent. Split them over several calls.",
                max_bytes / 1024
            ),
        ));
    }
    let load_attachment = |LocalAttachment { file, entity, elem_id, kind_key, real_name, extra }| {
        let path = std::path::Path::new(&file);
        let new_file = NewFile::from_source_path(entity, elem_id, path, kind_key, real_name);
        Ok((Attachment { file: new_file, extra }, local_files.read_bytes(path)?))
    };
    files.into_iter().map(load_attachment).collect()
}
