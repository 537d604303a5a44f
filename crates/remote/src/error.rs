//! SSH errors. Each message includes a hint for the user or the model.

use std::path::PathBuf;

use crate::{Address, HostKey};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("SSH to {address} failed: {cause}. The owner must check the address, and that the server is up.")]
    Unreachable { address: Address, cause: String },
    #[error(
        "SSH to {0} failed: authentication was rejected. The owner must check the user and the password or \
         key."
    )]
    AuthenticationFailed(Address),
    #[error("{address} presents the unknown host key {key}. The owner must confirm it in a terminal.")]
    UnknownHostKey { address: Address, key: Box<HostKey> },
    #[error(
        "{address} presents the host key {key}, which differs from the stored key, so this may be another \
         machine. Nothing was sent. If the server was reinstalled, the owner must delete line {line} of {}.",
        file.display()
    )]
    HostKeyMismatch { address: Address, key: Box<HostKey>, file: PathBuf, line: usize },
    #[error("{} is protected by a passphrase, which is missing or incorrect.", .0.display())]
    EncryptedKey(PathBuf),
    #[error("cannot use {}: {cause}.", file.display())]
    LocalFile { file: PathBuf, cause: String },
    #[error("the command did not run: {0}. It is safe to send it again.")]
    NotExecuted(String),
    #[error("{0} has no SFTP. Read the file with a command, or the owner can enable SFTP in sshd_config.")]
    SftpUnavailable(Address),
    #[error("cannot load {path}: {cause}.")]
    Load { path: String, cause: String },
    #[error("cannot save {path}: {cause}.")]
    Save { path: String, cause: String },
    #[error("the command was stopped, because its output could not be written: {0}.")]
    Output(std::io::Error),
}

impl Error {
    pub(crate) fn from_local_file(file: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::LocalFile { file: file.into(), cause: cause.to_string() }
    }
}
