//! The IPC protocol. A connection carries the companion's handshake, one request and its response.
//!
//! A frame is its kind (1 byte), its length (4 bytes, big-endian) and the payload. The content of a
//! [`Job::Save`] follows the request unframed. The client cancels by closing the connection.

use std::io;
use std::time::Duration;

use interprocess::local_socket::tokio::Stream;
use melbis_wire::Refusal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::Store;

const JSON_FRAME: u8 = b'J';
const DATA_FRAME: u8 = b'D';
const CHUNK_BYTES: usize = 128 << 10;
/// Exceeds the longest script that an MCP message can carry.
const MAX_FRAME_BYTES: u32 = 32 << 20;
/// A busy companion sends at least an empty frame at this interval, so a read timeout means that it hangs.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct Handshake {
    pub version: String,
    pub store: Store,
}

/// A request to the companion.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The response is `Option<Credentials>`.
    Credentials,
    /// Runs `job` on the store's server. The companion prints `requester` in its terminal.
    Server {
        #[serde(rename = "by")]
        requester: String,
        job: Job,
    },
    /// Requests shutdown, because another companion is about to open this store.
    #[serde(rename = "MakeWay")]
    Shutdown(Store),
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Streams up to `max_output_bytes` of output; the response is [`ExecReply`]. The secrets of the server's
    /// sites are masked, including those of the site at `site_root`.
    Exec {
        script: String,
        seconds: u64,
        #[serde(rename = "keep")]
        max_output_bytes: u64,
        site_root: Option<String>,
    },
    /// Streams the file; the response is [`TransferResult`].
    Load { path: String },
    /// Reads `bytes` bytes of content; the response is [`TransferResult`].
    Save { path: String, bytes: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub login: String,
    /// The URL authority that the key was derived for.
    pub authority: String,
    pub key: String,
}

#[derive(Serialize, Deserialize)]
pub struct ExecReply {
    pub exit: Option<u32>,
    #[serde(rename = "ending")]
    pub termination: Termination,
    /// The total output size, including bytes beyond `max_output_bytes`.
    pub bytes: u64,
    /// Whether a `config.json` was found, so that its secrets are masked.
    pub has_config: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Termination {
    Exited,
    LeftRunning,
    TimedOut,
    #[serde(rename = "Lost")]
    ConnectionLost,
}

#[derive(Serialize, Deserialize)]
pub struct TransferResult {
    pub bytes: u64,
    /// Whether a save overwrote the file in place instead of renaming a temporary file onto it.
    pub in_place: bool,
}

pub(super) enum Frame<T> {
    Data(Vec<u8>),
    Json(T),
}

pub(super) async fn receive_frame<T: DeserializeOwned>(mut stream: &Stream) -> io::Result<Frame<T>> {
    let mut header = [0; 5];
    stream.read_exact(&mut header).await?;
    let [kind, length @ ..] = header;
    let length = u32::from_be_bytes(length);
    if length > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    Ok(if kind == DATA_FRAME { Frame::Data(bytes) } else { Frame::Json(serde_json::from_slice(&bytes)?) })
}

pub(super) async fn receive_json<T: DeserializeOwned>(stream: &Stream) -> io::Result<T> {
    match receive_frame(stream).await? {
        Frame::Json(value) => Ok(value),
        Frame::Data(_) => Err(io::ErrorKind::InvalidData.into()),
    }
}

pub(super) async fn send_json(stream: &Stream, value: &impl Serialize) -> io::Result<()> {
    send_frame(stream, JSON_FRAME, &serde_json::to_vec(value)?).await
}

async fn send_frame(mut stream: &Stream, kind: u8, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[&[kind][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat()).await
}

/// The server end of one IPC connection.
pub struct CompanionConnection {
    pub(super) stream: Stream,
    pub(super) store: Store,
}

impl CompanionConnection {
    /// Sends the handshake and receives the request. The client sends only after the handshake, so a
    /// companion that resumes from suspension never runs a request that has timed out.
    pub async fn receive_request(&self) -> io::Result<Request> {
        let handshake = Handshake { version: env!("CARGO_PKG_VERSION").into(), store: self.store.clone() };
        send_json(&self.stream, &handshake).await?;
        receive_json(&self.stream).await
    }

    /// Returns a reader of the content that follows a [`Job::Save`].
    pub fn get_upload_reader(&self) -> impl AsyncRead + Unpin {
        &self.stream
    }

    /// Resolves when the client disconnects. Only for requests without trailing content.
    pub async fn wait_for_disconnect(&self) {
        let _ = (&self.stream).read_u8().await;
    }

    /// Runs the task from `start_task`, streams its output as data frames, and then sends its result.
    pub async fn send_response<T: Serialize, TaskFuture: Future<Output = Result<T, Refusal>>>(
        &self,
        start_task: impl FnOnce(DuplexStream) -> TaskFuture,
    ) -> io::Result<()> {
        let (writer, reader) = tokio::io::duplex(CHUNK_BYTES);
        let task = start_task(writer);
        let (result, ()) = tokio::try_join!(async { Ok(task.await) }, self.forward_output(reader))?;
        send_json(&self.stream, &result).await
    }

    async fn forward_output(&self, mut reader: DuplexStream) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let length = match tokio::time::timeout(HEARTBEAT_INTERVAL, reader.read(&mut chunk)).await {
                Ok(Ok(0)) => return Ok(()),
                Ok(length) => length?,
                Err(_) => 0,
            };
            send_frame(&self.stream, DATA_FRAME, &chunk[..length]).await?;
        }
    }
}
