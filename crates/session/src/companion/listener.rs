//! The IPC server, which runs in the companion.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use interprocess::local_socket::tokio::{self as socket, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use melbis_wire::{Code, Nonce, Refusal};
use tokio::time::{Instant, sleep};

use super::client::connect_to_socket;
use super::lockfile::{CompanionInfo, CompanionLock};
use super::protocol::{CompanionConnection, Request, send_json};
use crate::Store;

/// Timeout for a running companion to shut down and release its lock.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(10);

/// The companion's socket and lock. This process is the companion until the value is dropped.
pub struct Listener {
    store: Store,
    socket: socket::Listener,
    _socket_path: SocketPath,
    _lock: CompanionLock,
}

impl Listener {
    /// Opens `store`. A running companion is shut down, since only one store is open at a time.
    pub async fn open_store(store: Store) -> Result<Self, Refusal> {
        let lock = acquire_lock(&store).await?;
        if let Some(stale_info) = CompanionInfo::read_last() {
            drop(SocketPath(stale_info.socket));
        }
        let (socket_path, socket) = SocketPath::create_listener().map_err(|error| {
            Refusal::new(Code::LocalFile, format!("cannot open the companion's socket: {error}."))
        })?;
        lock.publish_info(&CompanionInfo { store: store.clone(), socket: socket_path.0.clone() })?;
        Ok(Self { store, socket, _socket_path: socket_path, _lock: lock })
    }

    pub async fn accept_connection(&self) -> io::Result<CompanionConnection> {
        Ok(CompanionConnection { stream: self.socket.accept().await?, store: self.store.clone() })
    }
}

async fn acquire_lock(store: &Store) -> Result<CompanionLock, Refusal> {
    let deadline = Instant::now() + HANDOVER_TIMEOUT;
    while Instant::now() < deadline {
        if let Some(lock) = CompanionLock::try_acquire()? {
            return Ok(lock);
        }
        if let Some(info) = CompanionInfo::read_current()
            && let Ok((stream, _)) = connect_to_socket(&info).await
        {
            let _ = send_json(&stream, &Request::Shutdown(store.clone())).await;
        }
        sleep(Duration::from_millis(50)).await;
    }
    Err(Refusal::new(
        Code::Conflict,
        "another companion is running and does not respond. Close its terminal first.",
    ))
}

/// The socket's path. It is random, so that no other OS user can create it first.
struct SocketPath(PathBuf);

#[cfg(unix)]
impl SocketPath {
    /// Binds in a private temporary directory, as `MELBIS_HOME` may exceed the length limit of a socket path.
    fn create_listener() -> io::Result<(Self, socket::Listener)> {
        use std::os::unix::fs::DirBuilderExt;

        let directory = std::env::temp_dir().join(format!("melbis-{}", &Nonce::new_random().as_str()[..16]));
        std::fs::DirBuilder::new().mode(0o700).create(&directory)?;
        let socket_path = Self(directory.join("companion"));
        let socket = socket_path.build_options()?.create_tokio()?;
        Ok((socket_path, socket))
    }
}

#[cfg(windows)]
impl SocketPath {
    fn create_listener() -> io::Result<(Self, socket::Listener)> {
        use interprocess::os::windows::local_socket::ListenerOptionsExt;
        use interprocess::os::windows::security_descriptor::SecurityDescriptor;

        let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
        let socket_path = Self(format!(r"\\.\pipe\melbis-{}", Nonce::new_random().as_str()).into());
        let socket = socket_path.build_options()?.security_descriptor(owner_only).create_tokio()?;
        Ok((socket_path, socket))
    }
}

impl SocketPath {
    fn build_options(&self) -> io::Result<ListenerOptions<'_>> {
        Ok(ListenerOptions::new().name(self.0.as_path().to_fs_name::<GenericFilePath>()?))
    }
}

impl Drop for SocketPath {
    /// Removes a Unix socket's file and directory. The OS removes a named pipe when its process exits.
    fn drop(&mut self) {
        if cfg!(unix) && self.0.ends_with("companion") {
            let _ = std::fs::remove_file(&self.0);
            let _ = self.0.parent().map(std::fs::remove_dir);
        }
    }
}
