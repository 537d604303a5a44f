//! One SSH connection, reused between calls and reopened after it drops.

use std::sync::Arc;
use std::time::Duration;

use russh::Channel;
use russh::client::{self, Config, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::known_hosts::KnownHostKeys;
use crate::{Address, Credential, Error, KnownHosts};

/// The timeout for the handshake, for an authentication attempt, and for opening a channel.
pub(crate) const SSH_TIMEOUT: Duration = Duration::from_secs(15);

/// The delays between attempts to open a channel that the server rejects.
const CHANNEL_RETRY_DELAYS_MS: [u64; 6] = [0, 10, 40, 150, 400, 1000];

/// An SSH server and the connection to it, which may not be authenticated yet.
pub struct Server {
    address: Address,
    known_hosts: KnownHosts,
    /// The credential that the server accepted.
    credential: Option<Credential>,
    connection: Mutex<Option<Handle<HostKeyVerifier>>>,
}

struct HostKeyVerifier(KnownHostKeys);

#[derive(Debug, thiserror::Error)]
enum ConnectError {
    #[error(transparent)]
    HostKey(Error),
    #[error(transparent)]
    Ssh(#[from] russh::Error),
}

impl client::Handler for HostKeyVerifier {
    type Error = ConnectError;

    async fn check_server_key(&mut self, server_key: &PublicKeyOrCertificate) -> Result<bool, ConnectError> {
        self.0.verify_host_key(server_key.public_key()).map(|()| true).map_err(ConnectError::HostKey)
    }
}

impl Server {
    /// Does not open a connection.
    pub fn new(address: Address, known_hosts: KnownHosts) -> Self {
        Self { address, known_hosts, credential: None, connection: Mutex::default() }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Connects and verifies the host key, so that a caller can do so before it prompts for a password.
    pub async fn verify_host(&mut self) -> Result<(), Error> {
        *self.connection.get_mut() = Some(self.open_connection().await?);
        Ok(())
    }

    /// Tries `credential` after verifying the host key. After [`Error::AuthenticationFailed`] the next
    /// attempt reuses the connection, because a default installation bans repeated failed connections.
    pub async fn authenticate_user(&mut self, credential: Credential) -> Result<(), Error> {
        let mut is_new_connection = false;
        loop {
            let mut connection = match self.connection.get_mut().take() {
                Some(connection) => connection,
                None => self.open_connection().await.inspect(|_| is_new_connection = true)?,
            };
            let auth_result = self.try_credential(&mut connection, &credential).await;
            // The server may have closed an idle connection during a prompt; retry on a new one.
            if is_new_connection || !connection.is_closed() {
                *self.connection.get_mut() = Some(connection);
                return auth_result.map(|()| self.credential = Some(credential));
            }
        }
    }

    /// Opens a channel. No command has been sent yet, so a dead connection can safely be replaced.
    pub(crate) async fn open_channel(&self) -> Result<Channel<Msg>, Error> {
        let mut cached_connection = self.connection.lock().await;
        if let Some(connection) = cached_connection.as_ref() {
            match timeout(SSH_TIMEOUT, open_channel_with_retry(connection)).await {
                Ok(Ok(channel)) => return Ok(channel),
                Ok(Err(russh::Error::ChannelOpenFailure(_))) => {
                    return Err(Error::NotExecuted("the server allows no more concurrent commands".into()));
                }
                _ => *cached_connection = None,
            }
        }
        let credential =
            self.credential.as_ref().ok_or_else(|| Error::AuthenticationFailed(self.address.clone()))?;
        let mut connection = self.open_connection().await?;
        self.try_credential(&mut connection, credential).await?;
        let channel = self.run_with_timeout(connection.channel_open_session()).await?;
        *cached_connection = Some(connection);
        channel.map_err(|cause| self.build_unreachable_error(cause))
    }

    async fn open_connection(&self) -> Result<Handle<HostKeyVerifier>, Error> {
        let known_keys = self.known_hosts.load_host_keys(&self.address)?;
        // A server has one host key per algorithm. Prefer the algorithms that have a known key.
        let mut config = Config::default();
        config.preferred.key.to_mut().sort_by_key(|algorithm| !known_keys.has_key_for(algorithm));
        config.keepalive_interval = Some(SSH_TIMEOUT);
        config.nodelay = true;
        let socket_address = (self.address.host.as_str(), self.address.port);
        self.run_with_timeout(client::connect(Arc::new(config), socket_address, HostKeyVerifier(known_keys)))
            .await?
            .map_err(|connect_error| match connect_error {
                ConnectError::HostKey(error) => error,
                ConnectError::Ssh(cause) => self.build_unreachable_error(cause),
            })
    }

    /// A disconnect, which a server performs after too many wrong keys, also counts as a rejection.
    async fn try_credential(
        &self,
        connection: &mut Handle<HostKeyVerifier>,
        credential: &Credential,
    ) -> Result<(), Error> {
        match self.run_with_timeout(credential.authenticate_user(connection, &self.address.user)).await? {
            Ok(true) => Ok(()),
            _ => Err(Error::AuthenticationFailed(self.address.clone())),
        }
    }

    async fn run_with_timeout<T>(&self, future: impl Future<Output = T>) -> Result<T, Error> {
        timeout(SSH_TIMEOUT, future)
            .await
            .map_err(|_| self.build_unreachable_error(format!("no response in {SSH_TIMEOUT:?}")))
    }

    fn build_unreachable_error(&self, cause: impl ToString) -> Error {
        Error::Unreachable { address: self.address.clone(), cause: cause.to_string() }
    }
}

/// sshd counts a finished command against `MaxSessions` until its channel is closed at both ends, which happens
/// after we have its exit status. A rejection can therefore be transient.
async fn open_channel_with_retry(connection: &Handle<HostKeyVerifier>) -> Result<Channel<Msg>, russh::Error> {
    for delay_ms in CHANNEL_RETRY_DELAYS_MS {
        match connection.channel_open_session().await {
            Err(russh::Error::ChannelOpenFailure(_)) => sleep(Duration::from_millis(delay_ms)).await,
            result => return result,
        }
    }
    connection.channel_open_session().await
}
