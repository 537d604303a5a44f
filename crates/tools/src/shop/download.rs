//! `shop_download`.

use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use melbis_session::build_file_error;
use melbis_wire::frame::Sink;
use melbis_wire::shop::{self, Contents, FileArchive};
use melbis_wire::{Secrets, StorePath};

use crate::local;
use crate::prelude::*;

/// Copy the store's code, profiles or database dump to this computer, without secrets.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    action: Option<Action>,
    /// Local directory
    output: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Modules,
    Profiles,
    Database,
}

impl Tool for Download {
    const NAME: &str = "shop_download";
    const ACCESS: Access = Access::from_command::<shop::Download>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let contents = match self.action {
            None | Some(Action::Modules) => Contents::Modules,
            Some(Action::Profiles) => Contents::Profiles,
            Some(Action::Database) => Contents::Database,
        };
        let directory = self.output.map_or_else(|| call.get_session().directory.join("shop"), PathBuf::from);
        let directory = LocalFiles::new(call).resolve_path(directory)?;
        let FileArchive { files, omitted: skipped, .. } = match contents {
            Contents::Database => fetch_dump(&directory, call).await?,
            _ => fetch_files(contents, &directory, call).await?,
        };
        Ok(ToolOutput::from_data(&json!({"action": contents, "folder": directory, "files": files.len()}))
            .with_text(format_skipped_files(&skipped)))
    }
}

async fn fetch_dump(directory: &Path, call: &Call) -> Result<FileArchive, Refusal> {
    let mut dump = local::Download::new(LocalFiles::new(call).resolve_path(directory.join("dump.sql"))?)?;
    let manifest =
        call.exchange_streams(&shop::Download { contents: Contents::Database }, &[], &mut dump).await?;
    dump.persist_file(&LocalFiles::new(call)).map(|_| manifest)
}

/// Downloads `contents` into `directory`. Returns the written files and the skipped ones.
async fn fetch_files(contents: Contents, directory: &Path, call: &Call) -> Result<FileArchive, Refusal> {
    let write_error = |error| build_file_error("write in", directory, error);
    let file =
        fs::create_dir_all(directory).and_then(|()| tempfile::tempfile_in(directory)).map_err(write_error)?;
    let mut spool = Spool { file, directory };
    let mut manifest = call.exchange_streams(&shop::Download { contents }, &[], &mut spool).await?;

    spool.file.rewind().map_err(write_error)?;
    let (mut spooled, local_files, mut bytes) =
        (BufReader::with_capacity(256 << 10, spool.file), LocalFiles::new(call), Vec::new());
    let mask_finder = memchr::memmem::Finder::new(Secrets::MASK);
    local_files.with_writer(|writer| {
        for (path, size) in std::mem::take(&mut manifest.files) {
            bytes.clear();
            spooled.by_ref().take(size).read_to_end(&mut bytes).map_err(write_error)?;
            // The path comes from the store, and must not escape `directory` or replace MCP client settings.
            match local_files.resolve_path(directory.join(path.as_str())) {
                Ok(target) if target.starts_with(directory) => {
                    // The engine hashes a file before masking it.
                    let digest = manifest.digests.get(path.as_str()).copied();
                    writer.replace_file(
                        &target,
                        &bytes,
                        digest.filter(|_| mask_finder.find(&bytes).is_none()),
                    )?;
                    if let Some(digest) = digest {
                        crate::engine::record_body(call, &path, digest);
                    }
                    manifest.files.push((path, size));
                }
                _ => manifest.omitted.push((path, "its local path is protected, or a symlink".into())),
            }
        }
        Ok(())
    })?;
    Ok(manifest)
}

/// Formats the list of skipped `files` with their reasons. Empty if there are none.
pub fn format_skipped_files(files: &[(StorePath, String)]) -> String {
    let reasons = Vec::from_iter(files.iter().map(|(path, reason)| format!("{} ({reason})", path.as_str())));
    if reasons.is_empty() { String::new() } else { format!("Left out: {}.", reasons.join(", ")) }
}

/// Buffers the download in a temporary file until it is complete, so that a failed one replaces nothing.
struct Spool<'a> {
    file: File,
    directory: &'a Path,
}

impl Sink for Spool<'_> {
    fn write(&mut self, _: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.file.write_all(bytes).map_err(|error| build_file_error("write in", self.directory, error))
    }
}
