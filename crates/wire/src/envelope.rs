//! The signed metadata of a request, which is sent in two HTTP headers.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Code, Digest, Key, PublicKey, Refusal, VERSION};

/// The metadata of a request. The signature covers all fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    /// The protocol [`VERSION`].
    pub version: u32,
    /// The store's hostname, without the port, which proxies remove.
    pub host: String,
    /// The user's login.
    pub login: String,
    /// When the request was signed.
    pub time: Timestamp,
    /// Unique per request, including retries.
    pub nonce: Nonce,
    /// The idempotency key: identical for a call and its retries.
    pub call: Nonce,
    /// The command's name.
    pub command: String,
    /// The digest of the body.
    pub body: Digest,
    /// Today's licence token, if the client has one.
    pub token: Option<TokenInfo>,
    /// The topic of the conversation that makes the call.
    pub topic: String,
    /// The store event that started a dispatcher run.
    pub event: Option<u64>,
    /// Whether large frames of the reply should be deflated.
    pub deflate: bool,
    /// The client's name for the operation, which the store's action log records beside the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

impl Envelope {
    /// Signs the envelope.
    pub fn to_signed_headers(&self, key: &Key) -> SignedHeaders {
        let envelope = BASE64_STANDARD.encode(serde_json::to_vec(self).expect("an envelope serializes"));
        SignedHeaders { signature: key.sign_text(&build_signed_text(&envelope)), envelope }
    }
}

/// The prefix separates request signatures from web sign-in signatures, which use the same key.
fn build_signed_text(envelope: &str) -> String {
    format!("melbis-engine\n{envelope}")
}

/// The values of the envelope header and the signature header.
#[derive(Clone, Debug)]
pub struct SignedHeaders {
    /// The envelope's JSON, in base64.
    pub envelope: String,
    /// Its signature.
    pub signature: String,
}

impl SignedHeaders {
    /// The header for [`SignedHeaders::envelope`].
    pub const ENVELOPE_HEADER: &str = "melbis-envelope";
    /// The header for [`SignedHeaders::signature`].
    pub const SIGNATURE_HEADER: &str = "melbis-signature";

    /// Decodes the envelope. It is untrusted until [`SignedHeaders::is_signed_by`] succeeds.
    pub fn decode_envelope(&self) -> Result<Envelope, Refusal> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let json = BASE64_STANDARD.decode(&self.envelope).map_err(build_malformed_envelope_error)?;
        let Versioned { version } = serde_json::from_slice(&json).map_err(build_malformed_envelope_error)?;
        let (code, hint) = match version.cmp(&VERSION) {
            std::cmp::Ordering::Equal => {
                return serde_json::from_slice(&json).map_err(build_malformed_envelope_error);
            }
            std::cmp::Ordering::Less => (Code::VersionClient, "Update melbis-mcp on this computer"),
            std::cmp::Ordering::Greater => {
                (Code::VersionServer, "The owner must run `melbis-mcp install` again")
            }
        };
        Err(Refusal::new(
            code,
            format!("the client uses protocol version {version} and the engine version {VERSION}. {hint}."),
        ))
    }

    /// Whether the signature is valid for the envelope and `key`.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        key.is_valid_signature(&build_signed_text(&self.envelope), &self.signature)
    }
}

fn build_malformed_envelope_error(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Code::BadRequest,
        format!(
            "the request has no readable envelope ({cause}). Check that no proxy drops the Melbis-* headers."
        ),
    )
}

/// Sixteen random bytes, as 32 lower-case hex digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Nonce(String);

impl Nonce {
    /// Generates a random nonce.
    pub fn new_random() -> Self {
        Self(hex::encode(crate::key::generate_random_bytes::<16>()))
    }

    /// The hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Nonce {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid =
            text.len() == 32 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        is_valid.then_some(Self(text)).ok_or("a nonce is 32 lower-case hex digits")
    }
}

/// The metadata of a licence token that is sent to the engine. The token's content is opaque.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenInfo {
    /// The token's file name, `<login>-<date>.lic`.
    pub name: String,
    /// The digest of its content.
    pub digest: Digest,
}

impl TokenInfo {
    /// Whether `name` is `<login>-<date>.lic`, with the digits of `day` year first or year last.
    pub fn is_valid_name(name: &str, login: &str, day: Date) -> bool {
        let name = name.to_lowercase();
        let prefix = format!("{}-", login.to_lowercase());
        let Some(date) = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(".lic")) else {
            return false;
        };
        // Only separators are removed, so that `anna-k-<date>` does not match the login `anna`.
        let digits = date.replace(['-', '.', '_', ' '], "");
        ["%Y%m%d", "%d%m%Y", "%m%d%Y"]
            .iter()
            .any(|date_format| day.strftime(date_format).to_string() == digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_name_matches_login_and_day_in_each_date_format() {
        let is_match = |name| TokenInfo::is_valid_name(name, "clerk", jiff::civil::date(2027, 1, 14));
        for name in
            ["clerk-2027-01-14.lic", "clerk-20270114.lic", "Clerk-14.01.2027.LIC", "clerk-01_14_2027.lic"]
        {
            assert!(is_match(name), "{name}");
        }
        for name in
            ["clerk-2027-01-13.lic", "clerk-b-2027-01-14.lic", "admin-2027-01-14.lic", "clerk-2027-01-14"]
        {
            assert!(!is_match(name), "{name}");
        }
    }
}
