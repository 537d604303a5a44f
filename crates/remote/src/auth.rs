//! SSH authentication methods.

use std::path::Path;
use std::sync::Arc;

use russh::client::{Handle, Handler, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::client::{AgentClient, AgentStream};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};

use crate::Error;

/// An SSH credential. It is stored only in memory and omits `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub enum Credential {
    /// Any key in the user's SSH agent.
    Agent,
    Key(Arc<PrivateKey>),
    Password(String),
}

impl Credential {
    /// Reads a private key in OpenSSH, PEM or PuTTY format.
    pub fn from_key_file(file: &Path, passphrase: Option<&str>) -> Result<Self, Error> {
        let text = std::fs::read_to_string(file).map_err(|cause| Error::from_local_file(file, cause))?;
        match keys::decode_secret_key(text.trim_start_matches('\u{feff}').trim(), passphrase) {
            Ok(key) => Ok(Self::Key(Arc::new(key))),
            Err(keys::Error::KeyIsEncrypted) => Err(Error::EncryptedKey(file.into())),
            Err(_)
                if passphrase.is_some() || text.contains("ENCRYPTED") || text.contains("Encryption: aes") =>
            {
                Err(Error::EncryptedKey(file.into()))
            }
            Err(cause) => Err(Error::from_local_file(file, format!("it is not a private SSH key ({cause})"))),
        }
    }

    /// Returns whether the server accepts this credential for `user`.
    pub(crate) async fn authenticate_user(
        &self,
        connection: &mut Handle<impl Handler>,
        user: &str,
    ) -> Result<bool, russh::Error> {
        match self {
            Self::Agent => authenticate_with_agent(connection, user).await,
            Self::Key(key) => {
                let key = PrivateKeyWithHashAlg::new(
                    key.clone(),
                    select_rsa_hash(connection, key.public_key()).await?,
                );
                Ok(connection.authenticate_publickey(user, key).await?.success())
            }
            Self::Password(password) => authenticate_with_password(connection, user, password).await,
        }
    }
}

async fn select_rsa_hash(
    connection: &Handle<impl Handler>,
    key: &PublicKey,
) -> Result<Option<HashAlg>, russh::Error> {
    if !key.algorithm().is_rsa() {
        return Ok(None);
    }
    Ok(connection.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)))
}

async fn authenticate_with_agent(
    connection: &mut Handle<impl Handler>,
    user: &str,
) -> Result<bool, russh::Error> {
    let Ok(mut agent) = connect_agent().await else { return Ok(false) };
    for identity in agent.request_identities().await.unwrap_or_default() {
        let key = identity.public_key().into_owned();
        let hash = select_rsa_hash(connection, &key).await?;
        if connection
            .authenticate_publickey_with(user, key, hash, &mut agent)
            .await
            .is_ok_and(|result| result.success())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn connect_agent() -> Result<AgentClient<impl AgentStream + Send + Unpin + 'static>, keys::Error> {
    #[cfg(unix)]
    return AgentClient::connect_env().await;
    #[cfg(windows)]
    return AgentClient::connect_named_pipe(r"\\.\pipe\openssh-ssh-agent").await;
}

/// Falls back to keyboard-interactive authentication, the only way that some servers accept a password.
async fn authenticate_with_password(
    connection: &mut Handle<impl Handler>,
    user: &str,
    password: &str,
) -> Result<bool, russh::Error> {
    use russh::{MethodKind, client::AuthResult};

    let methods = match connection.authenticate_password(user, password).await? {
        AuthResult::Success => return Ok(true),
        AuthResult::Failure { remaining_methods, .. } => remaining_methods,
    };
    if methods.contains(&MethodKind::Password) || !methods.contains(&MethodKind::KeyboardInteractive) {
        return Ok(false);
    }
    let mut password = Some(password.to_owned());
    let mut challenge = connection.authenticate_keyboard_interactive_start(user, None).await?;
    while let Challenge::InfoRequest { prompts, .. } = challenge {
        let responses = prompts.iter().map(|_| password.take().unwrap_or_default()).collect();
        challenge = connection.authenticate_keyboard_interactive_respond(responses).await?;
    }
    Ok(matches!(challenge, Challenge::Success))
}
