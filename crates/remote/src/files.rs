//! Streaming file download and upload.

use std::time::Duration;

use russh_sftp::client::SftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::client::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use crate::exec::{BoundedWriter, Process, parse_request_reply};
use crate::server::SSH_TIMEOUT;
use crate::{Error, ExecStatus, Server};

/// A transfer fails if it makes no progress within this timeout.
const STALL_TIMEOUT: Duration = Duration::from_secs(45);
const CHUNK_BYTES: usize = 128 << 10;

/// How an upload replaced the file's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveMethod {
    /// By an atomic rename, so readers never get partial content.
    AtomicRename,
    /// Overwritten from a completed upload, because the file has hard links, is mounted into a container, or
    /// has an owner that cannot be set on a new file.
    InPlace,
}

impl Server {
    /// Copies the regular file at `path` to `output`, and returns its size.
    pub async fn download_file(
        &self,
        path: &str,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<u64, Error> {
        let build_error = |cause: String| Error::Load { path: path.into(), cause };
        let sftp = self.open_sftp_session().await?;
        let mut file = open_regular_file(&sftp, path).await.map_err(|error| match error {
            SftpError::Status(status) => build_error(status.error_message.to_lowercase()),
            error => build_error(error.to_string()),
        })?;
        let mut file = tokio::io::BufReader::with_capacity(CHUNK_BYTES, &mut file);
        tokio::io::copy_buf(&mut file, output).await.map_err(|cause| build_error(cause.to_string()))
    }

    async fn open_sftp_session(&self) -> Result<SftpSession, Error> {
        let mut channel = self.open_channel().await?;
        let subsystem_request = async {
            channel.request_subsystem(true, "sftp").await.ok()?;
            loop {
                if let Some(is_accepted) = parse_request_reply(channel.wait().await) {
                    return is_accepted.then_some(());
                }
            }
        };
        let is_accepted = timeout(SSH_TIMEOUT, subsystem_request).await == Ok(Some(()));
        // Unlike the channel, the stream closes it when dropped.
        let stream = channel.into_stream();
        let sftp = if is_accepted { SftpSession::new(stream).await.ok() } else { None };
        let sftp = sftp.ok_or_else(|| Error::SftpUnavailable(self.address().clone()))?;
        sftp.set_timeout(STALL_TIMEOUT.as_secs());
        Ok(sftp)
    }

    /// Writes the next `size` bytes of `content` to `path`, preserving the file's owner and mode. A new file
    /// gets its directory's owner. An interrupted upload changes nothing and leaves no temporary file, which
    /// requires a server-side script instead of SFTP.
    pub async fn upload_file(
        &self,
        path: &str,
        size: u64,
        content: impl AsyncRead + Unpin,
    ) -> Result<SaveMethod, Error> {
        let build_error =
            |cause: &str| Error::Save { path: path.into(), cause: cause.trim().replace('\n', "; ") };
        let mut process = self.spawn_script(include_str!("save.sh"), &[path, &size.to_string()]).await?;
        let (mut script_output, input) = (Vec::new(), process.get_input().make_writer());
        let mut writer = BoundedWriter { output: &mut script_output, max_bytes: 2000, total_bytes: 0 };
        let status = send_content(&mut process, content.take(size), input, &mut writer).await?;
        let script_output = String::from_utf8_lossy(&script_output);
        match status {
            ExecStatus::Exited(0) if script_output.ends_with("melbis: in place\n") => Ok(SaveMethod::InPlace),
            ExecStatus::Exited(0) => Ok(SaveMethod::AtomicRename),
            ExecStatus::Exited(_) => Err(build_error(&script_output)),
            _ => Err(build_error(
                "the connection dropped or stalled, and the file has either its old or its new content",
            )),
        }
    }
}

/// Opens `path` only if it is a regular file, because a device or a pipe may never reach EOF.
async fn open_regular_file(sftp: &SftpSession, path: &str) -> Result<File, SftpError> {
    let file_type = sftp.metadata(path).await?.file_type();
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => sftp.open(path).await,
        (_, true) => Err(SftpError::UnexpectedBehavior("it is a directory".into())),
        _ => Err(SftpError::UnexpectedBehavior("it is not a regular file".into())),
    }
}

/// Sends `content` while reading the script's output, because the script may fail before reading any input.
async fn send_content(
    process: &mut Process,
    mut content: impl AsyncRead + Unpin,
    input: impl AsyncWrite,
    writer: &mut BoundedWriter<'_, Vec<u8>>,
) -> Result<ExecStatus, Error> {
    let send = async {
        let (mut input, mut chunk) = (std::pin::pin!(input), vec![0; CHUNK_BYTES]);
        while let Ok(Ok(length @ 1..)) = timeout(STALL_TIMEOUT, content.read(&mut chunk)).await
            && let Ok(Ok(())) = timeout(STALL_TIMEOUT, input.write_all(&chunk[..length])).await
        {}
        let _ = timeout(STALL_TIMEOUT, input.shutdown()).await;
        tokio::time::sleep(STALL_TIMEOUT).await;
    };
    tokio::select! {
        status = process.forward_output(Instant::now() + Duration::from_hours(24), writer) => status,
        () = send => Ok(ExecStatus::TimedOut),
    }
}
