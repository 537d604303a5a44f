//! `tool_export`.

use std::io::{Cursor, Write};

use md5::{Digest, Md5};
use melbis_wire::frame::Parts;
use melbis_wire::tool::{self, AiTool, Fields};
use zip::ZipWriter;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;

use crate::local::sanitize_file_name;
use crate::prelude::*;
use crate::shop::format_skipped_files;

/// Pack the store's AI tools, with their modules and without grants, into a local ZIP.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// Local file
    output: Option<String>,
}

impl Tool for Export {
    const NAME: &str = "tool_export";
    const ACCESS: Access = Access::from_command::<tool::Export>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let default_name = || format!("melbis-tools-{}.zip", jiff::ZonedDateTime::now().date());
        let file = LocalFiles::new(call).resolve_path(self.output.unwrap_or_else(default_name))?;
        let mut streams = Parts::default();
        let exported = call.exchange_streams(&tool::Export {}, &[], &mut streams).await?;

        let mut entries = Vec::from_iter(exported.tools.iter().map(serialize_declaration));
        let mut bytes = streams.take_part(0).into_iter();
        for (path, size) in &exported.archive.files {
            entries.push((path.as_str().into(), bytes.by_ref().take(*size as usize).collect()));
        }
        let to_checksum_entry =
            |(path, bytes): &(String, Vec<u8>)| (path.clone(), hex::encode(Md5::digest(bytes)).into());
        let made_by = json!({"made_by": concat!("melbis-mcp ", env!("CARGO_PKG_VERSION"))});
        let index = json!({"melbis": made_by, "tree": exported.tree, "files": Fields::from_iter(entries.iter().map(to_checksum_entry))});
        entries.insert(0, ("index.json".into(), format!("{index:#}").into()));

        let archive = create_archive(&entries).map_err(Refusal::from_internal_error)?;
        let file = LocalFiles::new(call).write_file(file, &archive)?;
        Ok(ToolOutput::from_data(&json!({"file": file, "bytes": archive.len(), "index": index}))
            .with_text(format_skipped_files(&exported.archive.omitted)))
    }
}

fn serialize_declaration(AiTool { unit, path, descr, commands }: &AiTool) -> (String, Vec<u8>) {
    let commands = commands
        .iter()
        .map(|command| json!({"name": command.name, "descr": command.descr, "params": command.params}));
    let declaration =
        json!({"unit": unit, "path": path, "descr": descr, "commands": Vec::from_iter(commands)});
    (format!("tools/{}.json", sanitize_file_name(&unit.to_lowercase())), format!("{declaration:#}").into())
}

fn create_archive(entries: &[(String, Vec<u8>)]) -> ZipResult<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in entries {
        archive.start_file(path, SimpleFileOptions::default())?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}
