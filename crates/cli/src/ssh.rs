//! Interactive SSH authentication.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use melbis_remote::{Address, Credential, Error, KnownHosts, Server};
use melbis_session::get_home_directory;

use crate::terminal::{prompt_secret, prompt_yes_no};

const DEFAULT_KEY_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

#[derive(Args)]
pub(crate) struct SshOptions {
    /// The store's SSH server; USER defaults to root
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    pub server: Option<Address>,
    /// The SSH private key [default: try ssh-agent, then the keys in ~/.ssh, then a password]
    #[arg(long, value_name = "FILE", requires = "server")]
    identity: Option<PathBuf>,
}

impl SshOptions {
    /// Authenticates if `--server` is set. Saves a new host key under `store`, or else under `MELBIS_HOME`.
    pub async fn sign_in(&self, store: Option<&Path>) -> Result<Option<Server>> {
        let Some(address) = &self.server else { return Ok(None) };
        let global_known_hosts = get_home_directory().join("known_hosts");
        let known_hosts = match store {
            Some(store) => KnownHosts::new(store.join("mcp").join("known_hosts"), [global_known_hosts]),
            None => KnownHosts::new(global_known_hosts, []),
        };
        let mut server = Server::new(address.clone(), known_hosts.clone());
        if let Err(error) = server.verify_host().await {
            let Error::UnknownHostKey { key, .. } = &error else { return Err(error.into()) };
            eprintln!("{address} is not a known host. Its host key is\n  {key}");
            ensure!(
                prompt_yes_no("Is that your server's key?", false)?,
                "The key was not confirmed, so nothing was sent"
            );
            known_hosts.add_host_key(address, key)?;
        }
        match &self.identity {
            Some(file) => server.authenticate_user(load_key_file(file)?).await?,
            None => try_default_credentials(&mut server).await?,
        }
        Ok(Some(server))
    }
}

fn load_key_file(file: &Path) -> Result<Credential> {
    Ok(match Credential::from_key_file(file, None) {
        Err(Error::EncryptedKey(_)) => Credential::from_key_file(
            file,
            Some(&prompt_secret(&format!("Passphrase of {}", file.display()))?),
        )?,
        result => result?,
    })
}

async fn try_default_credentials(server: &mut Server) -> Result<()> {
    let directory = std::env::home_dir().unwrap_or_default().join(".ssh");
    let keys = DEFAULT_KEY_FILES
        .iter()
        .filter_map(|name| Credential::from_key_file(&directory.join(name), None).ok());
    for secret in [Credential::Agent].into_iter().chain(keys) {
        match server.authenticate_user(secret).await {
            Err(Error::AuthenticationFailed(_)) => {}
            result => return Ok(result?),
        }
    }
    let mut remaining_attempts = if std::io::stdin().is_terminal() { 3 } else { 1 };
    loop {
        remaining_attempts -= 1;
        let password = prompt_secret(&format!("SSH password of {}", server.address()))?;
        match server.authenticate_user(Credential::Password(password)).await {
            Err(Error::AuthenticationFailed(_)) if remaining_attempts > 0 => {
                eprintln!("The server rejected that password.")
            }
            result => return Ok(result?),
        }
    }
}
