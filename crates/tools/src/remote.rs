//! `remote_*`: the store's server. The companion owns the SSH connection and runs the jobs.

use std::io::Cursor;
use std::path::PathBuf;
use std::time::Instant;

use melbis_session::companion::{self, ExecReply, Job, Termination, TransferResult};
use melbis_session::{build_file_error, is_device_name};
use melbis_wire::frame::{MAX_REQUEST_BYTES, Sink};
use melbis_wire::{Effect, Secrets, StreamMasker};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, empty};

use crate::local::{Download, InlineOrFile};
use crate::prelude::*;

pub const TOOLS: &[ToolEntry] =
    &[ToolEntry::new::<Exec>(), ToolEntry::new::<Load>(), ToolEntry::new::<Save>()];

/// The maximum size of a command's output in the tool result.
const MAX_INLINE_BYTES: usize = 8000;
/// The maximum size of a command's output in the saved file.
const MAX_SAVED_BYTES: u64 = 64 << 20;

/// Run bash as root on the store's server. No undo.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Exec {
    command: String,
    /// Seconds, default 60
    #[schemars(range(min = 1, max = 600))]
    timeout: Option<i64>,
}

impl Tool for Exec {
    const NAME: &str = "remote_exec";
    const ACCESS: Access = Access::from_effect(Effect::Destroy).with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let timeout = self.timeout.unwrap_or(60);
        let Ok(seconds @ 1..=600) = u64::try_from(timeout) else {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("timeout is {timeout}; it must be 1 to 600 seconds."),
            ));
        };
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Refusal::new(Code::BadArgument, "command must be non-empty, with no NUL bytes."));
        }
        Secrets::check_no_mask(&self.command)?;
        let name = jiff::ZonedDateTime::now().strftime("exec-%Y%m%d-%H%M%S-%3f.txt").to_string();
        let directory = call.get_session().directory.join("remote");
        let mut download = Download::new(LocalFiles::new(call).resolve_output(directory.join(name))?)?;
        let (started, mut head) = (Instant::now(), Vec::new());
        let site_root = call.get_session().welcome.site_root.clone();
        let job = Job::Exec { script: self.command, seconds, max_output_bytes: MAX_SAVED_BYTES, site_root };
        // The companion masks the store's secrets. The session's secrets are known only here.
        let secrets = call.get_session().secrets();
        let mut masker = StreamMasker::new(&secrets);
        let mut write_masked = |masked: Vec<u8>| {
            head.extend(masked.iter().take((MAX_INLINE_BYTES + 1).saturating_sub(head.len())));
            download.write(0, &masked)
        };
        let result: ExecReply = run_job(call, job, empty(), |output| {
            call.progress.report_progress(started.elapsed().as_secs(), Some(seconds));
            write_masked(masker.push_chunk(output))
        })
        .await?;
        write_masked(masker.finish_truncated())?;

        // Calls that start within one millisecond would share a name.
        let file = download.persist_with_unique_name()?;
        let text = decode_head(&head);
        let is_truncated = head.len() > MAX_INLINE_BYTES || text.is_none();
        let elapsed_ms = started.elapsed().as_millis();
        let data = json!({"exit": result.exit, "bytes": result.bytes, "time": elapsed_ms, "file": file, "cut": is_truncated});
        let warnings = format_warnings(&result, text.is_some());
        Ok(ToolOutput::from_data(&data).with_text(text.unwrap_or_default()).with_text(warnings))
    }
}

/// Decodes the first [`MAX_INLINE_BYTES`] of `head`. Returns `None` if they are not UTF-8.
fn decode_head(head: &[u8]) -> Option<String> {
    let prefix = &head[..head.len().min(MAX_INLINE_BYTES)];
    match std::str::from_utf8(prefix) {
        Ok(text) => Some(text.into()),
        Err(error) if error.error_len().is_none() && head.len() > MAX_INLINE_BYTES => {
            Some(String::from_utf8_lossy(&prefix[..error.valid_up_to()]).into())
        }
        Err(_) => None,
    }
}

fn format_warnings(result: &ExecReply, is_text: bool) -> String {
    let termination = match result.termination {
        Termination::Exited => None,
        Termination::LeftRunning => {
            Some("A background job still has the output open. Its further output is discarded.")
        }
        Termination::TimedOut => Some("The command was stopped at its timeout."),
        Termination::ConnectionLost => {
            Some("The connection dropped. Check the command's effects before you repeat it.")
        }
    };
    let binary = (!is_text).then_some("The output is not UTF-8, so it is only in the file.");
    let overflow = format!("The file contains the first {} MiB of the output.", MAX_SAVED_BYTES >> 20);
    let unmasked = (!result.has_config)
        .then_some("No config.json was found on this server, so its secrets are not masked.");
    [termination, binary, unmasked, (result.bytes > MAX_SAVED_BYTES).then_some(&overflow)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Copy a file from the store's server to this computer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Load {
    /// Absolute, on the server
    #[schemars(with = "String")]
    path: RemotePath,
    /// Local file
    output: Option<String>,
}

impl Tool for Load {
    const NAME: &str = "remote_load";
    const ACCESS: Access = Access::from_effect(Effect::Add).with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let default_path = || call.get_session().directory.join("remote").join(self.path.to_local_name());
        let output = self.output.filter(|output| !output.is_empty()).map_or_else(default_path, PathBuf::from);
        let mut download = Download::new(LocalFiles::new(call).resolve_output(output)?)?;
        let mut received_bytes = 0;
        let loaded: TransferResult =
            run_job(call, Job::Load { path: self.path.0.clone() }, empty(), |bytes| {
                received_bytes += bytes.len() as u64;
                call.progress.report_progress(received_bytes, None);
                download.write(0, bytes)
            })
            .await?;
        Ok(ToolOutput::from_data(
            &json!({"path": self.path.0, "file": download.persist_file(&LocalFiles::new(call))?, "bytes": loaded.bytes}),
        ))
    }
}

/// Create or replace a file on the store's server. Keeps owner and mode. No undo.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// Absolute, on the server
    #[schemars(with = "String")]
    path: RemotePath,
    content: Option<String>,
    /// Local file to send instead
    content_source: Option<String>,
}

impl Tool for Save {
    const NAME: &str = "remote_save";
    const ACCESS: Access = Access::from_effect(Effect::Destroy).with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let source = self.content_source.filter(|source| !source.is_empty());
        let content = self.content.filter(|content| !content.is_empty() || source.is_none());
        let (bytes, upload): (_, Box<dyn AsyncRead + Send + Unpin>) =
            match InlineOrFile::from_arguments("content", content, source)? {
                None => return Err(Refusal::new(Code::BadArgument, "specify content or content_source.")),
                Some(InlineOrFile::Inline(text)) => {
                    Secrets::check_no_mask(&text)?;
                    (text.len() as u64, Box::new(Cursor::new(text)))
                }
                Some(InlineOrFile::File(source)) => {
                    let (file, bytes) = LocalFiles::new(call).resolve_input(source)?;
                    // shop_download masks no larger file.
                    if bytes <= MAX_REQUEST_BYTES as u64 {
                        Secrets::check_no_mask(LocalFiles::new(call).read_bytes(&file)?)?;
                    }
                    let opened = tokio::fs::File::open(&file)
                        .await
                        .map_err(|error| build_file_error("read", &file, error))?;
                    (bytes, Box::new(opened))
                }
            };
        let saved: TransferResult =
            run_job(call, Job::Save { path: self.path.0.clone(), bytes }, upload, |_| Ok(())).await?;
        let in_place_warning =
            "It was written in place, as it is linked, mounted into a container, or owned by another user.";
        Ok(ToolOutput::from_data(&json!({"path": self.path.0, "bytes": saved.bytes}))
            .with_text(if saved.in_place { in_place_warning } else { "" }))
    }
}

async fn run_job<T: DeserializeOwned>(
    call: &Call,
    job: Job,
    upload: impl AsyncRead + Unpin,
    output: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<T, Refusal> {
    let session = call.get_session();
    let requester = format!("{}/{}", session.conversations.client_name(), session.topic.as_str());
    companion::run_remote_job(&session.store, requester, job, upload, output).await
}

/// The absolute path of a file on the store's server.
struct RemotePath(String);

impl<'de> Deserialize<'de> for RemotePath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Refusal::deserialize_validated(deserializer, Self::try_from)
    }
}

impl TryFrom<String> for RemotePath {
    type Error = Refusal;

    fn try_from(path: String) -> Result<Self, Refusal> {
        if !path.starts_with('/') || path.contains(['\0', '\n']) || path.len() > 4096 {
            return Err(Refusal::new(
                Code::BadArgument,
                "path must be the absolute path of a file on the server.",
            ));
        }
        if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
            return Err(Refusal::new(
                Code::BadArgument,
                "path names a directory. Name one file, or use remote_exec.",
            ));
        }
        Ok(Self(path))
    }
}

impl RemotePath {
    /// Returns the file name, with the characters and device names that Windows reserves escaped.
    fn to_local_name(&self) -> String {
        let name = self.0.rsplit('/').next().unwrap_or_default();
        let name =
            name.replace(|character: char| character.is_control() || r#"\:*?"<>|"#.contains(character), "_");
        if name.split('.').next().is_some_and(is_device_name) { format!("_{name}") } else { name }
    }
}
