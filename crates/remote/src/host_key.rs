//! The host key of an SSH server.

use russh::keys::{HashAlg, PublicKey};

/// A server's host key. It displays as the fingerprint that `ssh-keygen -l` prints.
#[derive(Clone, Debug)]
pub struct HostKey(pub(crate) PublicKey);

impl std::fmt::Display for HostKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.0.algorithm(), self.0.fingerprint(HashAlg::Sha256))
    }
}
