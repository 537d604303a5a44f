//! SHA-256 digests of request bodies, licence tokens and the data that a session has read.

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// A SHA-256 digest, serialized as lower-case hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// Computes the digest of `bytes`.
    pub fn from_content(bytes: impl AsRef<[u8]>) -> Self {
        let mut digester = Digester::default();
        digester.add_chunk(bytes.as_ref());
        digester.into_digest()
    }
}

/// Computes a [`Digest`] incrementally.
pub struct Digester(Context);

impl Default for Digester {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Digester {
    /// Hashes the next `chunk`.
    pub fn add_chunk(&mut self, chunk: &[u8]) {
        self.0.update(chunk);
    }

    /// Returns the digest of all chunks.
    pub fn into_digest(self) -> Digest {
        Digest(self.0.finish().as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

impl std::io::Write for Digester {
    fn write(&mut self, chunk: &[u8]) -> std::io::Result<usize> {
        self.add_chunk(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}
