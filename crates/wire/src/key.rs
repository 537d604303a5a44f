//! The password key: Ed25519, derived from the login, the store's host and the password.

use std::num::NonZeroU32;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ring::pbkdf2;
use ring::rand::SystemRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

const PBKDF2_ITERATIONS: NonZeroU32 = NonZeroU32::new(400_000).unwrap();

/// The private key that signs a user's requests. It is sufficient to authenticate as that user.
#[derive(Clone)]
pub struct Key {
    seed: [u8; 32],
    key_pair: Arc<Ed25519KeyPair>,
}

impl Key {
    /// Derives the key, which is deliberately slow. `host` includes the port unless it is the default.
    pub fn derive(login: &str, host: &str, password: &str) -> Self {
        let salt = format!("{login}@{}", host.to_lowercase());
        let mut seed = [0; 32];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            PBKDF2_ITERATIONS,
            salt.as_bytes(),
            password.as_bytes(),
            &mut seed,
        );
        Self::from_seed(seed)
    }

    /// Generates a random key.
    pub fn new_random() -> Self {
        Self::from_seed(generate_random_bytes())
    }

    fn from_seed(seed: [u8; 32]) -> Self {
        let key_pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
        Self { seed, key_pair: Arc::new(key_pair) }
    }

    /// Returns the secret seed as hex, for a credential store.
    pub fn to_secret_hex(&self) -> String {
        hex::encode(self.seed)
    }

    /// Parses the output of [`Key::to_secret_hex`].
    pub fn from_secret_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text.trim()).ok().map(Self::from_seed)
    }

    /// Returns the public key, which the store saves.
    pub fn to_public_key(&self) -> PublicKey {
        PublicKey(BASE64_STANDARD.encode(self.key_pair.public_key()))
    }

    /// The signature of `text`, in padded base64.
    pub fn sign_text(&self, text: &str) -> String {
        BASE64_STANDARD.encode(self.key_pair.sign(text.as_bytes()))
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Key").field(&self.to_public_key()).finish()
    }
}

/// A public key in the format of `user.pass_key`: padded base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(pub String);

impl PublicKey {
    /// Whether `signature` is this key's signature of `text`.
    pub fn is_valid_signature(&self, text: &str, signature: &str) -> bool {
        let (Ok(key), Ok(signature)) = (BASE64_STANDARD.decode(&self.0), BASE64_STANDARD.decode(signature))
        else {
            return false;
        };
        UnparsedPublicKey::new(&ED25519, key).verify(text.as_bytes(), &signature).is_ok()
    }
}

pub(crate) fn generate_random_bytes<const N: usize>() -> [u8; N]
where
    [u8; N]: ring::rand::RandomlyConstructable,
{
    ring::rand::generate(&SystemRandom::new()).expect("the system RNG is available").expose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cyrillic_password_and_port_derive_the_reference_key() {
        let key = Key::derive("clerk", "LocalHost:8080", "пароль");
        let text = "clerk|2027-01-02 03:04:05|WEB";
        let signature =
            "jHggSjWfjqgLnxDwBQLax1v+Yx9Svv0j4IzROrdQPij9CYpdZWVONSSnasrGZCoF+sKNj30aI5R3TybWqbKkCw==";
        assert_eq!(key.to_public_key().0, "OEKoSj/Ol7AMM6RhxaTUNRN0UzwX4GDjfQOAXU4BuJY=");
        assert_eq!(key.sign_text(text), signature);
        assert!(key.to_public_key().is_valid_signature(text, signature));
        assert!(!key.to_public_key().is_valid_signature("admin|2027-01-02 03:04:05|WEB", signature));
    }

    #[test]
    fn secret_hex_round_trips_and_debug_omits_it() {
        let key = Key::new_random();
        assert_eq!(Key::from_secret_hex(&key.to_secret_hex()).unwrap().to_public_key(), key.to_public_key());
        assert!(!format!("{key:?}").contains(&key.to_secret_hex()));
    }
}
