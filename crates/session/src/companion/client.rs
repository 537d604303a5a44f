//! The IPC client, which the MCP server uses.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use interprocess::local_socket::tokio::{Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ToFsName};
use melbis_wire::{Code, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncRead;
use tokio::time::timeout;

use super::lockfile::CompanionInfo;
use super::protocol::{Credentials, Frame, Handshake, Job, Request, receive_frame, receive_json, send_json};
use crate::Store;

/// Timeout for connecting to the companion and receiving its [`Handshake`].
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// Maximum time between two frames from the companion, heartbeats included.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// The companion's status.
#[derive(Debug, Serialize)]
pub struct CompanionStatus {
    pub state: CompanionState,
    /// With [`CompanionState::Other`], the directory of the store that is open.
    pub store: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CompanionState {
    Running,
    /// It has a different store open.
    Other,
    /// It has this store open and does not respond.
    #[serde(rename = "silent")]
    Unresponsive,
    Closed,
}

/// Returns the companion's status with respect to the store in `store_directory`.
pub async fn get_status(store_directory: Option<&Path>) -> CompanionStatus {
    connect_for_store(store_directory)
        .await
        .err()
        .unwrap_or(CompanionStatus { state: CompanionState::Running, store: PathBuf::new() })
}

/// Requests the login and key for `store` from the companion.
pub(crate) async fn fetch_credentials(store: &Store) -> Option<Credentials> {
    let (stream, _) = connect_for_store(Some(&store.directory)).await.ok()?;
    send_request(&stream, &Request::Credentials, tokio::io::empty(), |_| Ok(())).await.ok()?.ok()?
}

/// Runs `job` on the server of `store` through the companion. `on_output` receives the streamed output, and
/// an empty chunk for each idle second. Dropping the future cancels the job.
pub async fn run_remote_job<T: DeserializeOwned>(
    store: &Store,
    requester: String,
    job: Job,
    upload: impl AsyncRead + Unpin,
    on_output: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<T, Refusal> {
    let (stream, handshake) = connect_for_store(Some(&store.directory))
        .await
        .map_err(|status| build_unreachable_error(store, &status))?;
    if handshake.version != env!("CARGO_PKG_VERSION") {
        return Err(Refusal::new(
            Code::NoServer,
            format!(
                "the companion is melbis-mcp {}, and this server is {}. The user must restart the older one.",
                handshake.version,
                env!("CARGO_PKG_VERSION")
            ),
        ));
    }
    send_request(&stream, &Request::Server { requester, job }, upload, on_output).await.unwrap_or_else(|_| {
        Err(Refusal::new(
            Code::NoServer,
            "the companion was closed or stopped responding during the call, which may be partly done. \
                 The user must restart `melbis-mcp open --server`; check the server before you repeat the \
                 call.",
        ))
    })
}

fn build_unreachable_error(store: &Store, status: &CompanionStatus) -> Refusal {
    let cause = match status.state {
        CompanionState::Other => format!("the companion has another store open, {}", status.store.display()),
        CompanionState::Unresponsive => {
            "the companion does not respond; its terminal may be suspended".into()
        }
        CompanionState::Closed | CompanionState::Running => "the companion is not running".into(),
    };
    Refusal::new(
        Code::NoServer,
        format!(
            "{cause}. To enable access, the user must run `melbis-mcp open \"{}\" --server HOST` in a \
             terminal and leave it open. Until then, give them the commands to run.",
            store.directory.display()
        ),
    )
}

/// Connects to the companion, and verifies from its handshake that the store in `store_directory` is open.
async fn connect_for_store(store_directory: Option<&Path>) -> Result<(Stream, Handshake), CompanionStatus> {
    let to_status = |state| CompanionStatus { state, store: PathBuf::new() };
    let check_store = |open_store: &Store| match store_directory == Some(&open_store.directory) {
        true => Ok(()),
        false => Err(CompanionStatus { state: CompanionState::Other, store: open_store.directory.clone() }),
    };
    let info = CompanionInfo::read_current().ok_or_else(|| to_status(CompanionState::Closed))?;
    check_store(&info.store)?;
    let (stream, handshake) =
        connect_to_socket(&info).await.map_err(|_| to_status(CompanionState::Unresponsive))?;
    check_store(&handshake.store)?;
    Ok((stream, handshake))
}

pub(super) async fn connect_to_socket(info: &CompanionInfo) -> io::Result<(Stream, Handshake)> {
    let connect = async {
        let stream = Stream::connect(info.socket.as_path().to_fs_name::<GenericFilePath>()?).await?;
        let handshake = receive_json(&stream).await?;
        Ok((stream, handshake))
    };
    timeout(HANDSHAKE_TIMEOUT, connect).await?
}

async fn send_request<T: DeserializeOwned>(
    stream: &Stream,
    request: &Request,
    upload: impl AsyncRead + Unpin,
    mut on_output: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> io::Result<Result<T, Refusal>> {
    // A send error is ignored: the companion may have rejected the request early, and sent the cause.
    let send = async {
        if send_json(stream, request).await.is_ok() {
            let mut upload = tokio::io::BufReader::with_capacity(128 << 10, upload);
            let _ = tokio::io::copy_buf(&mut upload, &mut &*stream).await;
        }
        std::future::pending().await
    };
    let listen = async {
        loop {
            match timeout(READ_TIMEOUT, receive_frame(stream)).await?? {
                Frame::Json(result) => return Ok(result),
                Frame::Data(bytes) => {
                    if let Err(refusal) = on_output(&bytes) {
                        return Ok(Err(refusal));
                    }
                }
            }
        }
    };
    tokio::select! {
        never = send => never,
        result = listen => result,
    }
}
