//! Storage of a user's key. Only the derived key is saved, never the password.

use std::path::PathBuf;

use melbis_engine_client::Address;
use melbis_wire::{Code, Key, Refusal};

use crate::{build_file_error, decode_text};

const SERVICE: &str = "melbis-mcp";

/// Returns the path in `MELBIS_PASSWORD_FILE`, for machines with no credential store.
pub fn get_password_path() -> Option<PathBuf> {
    std::env::var_os("MELBIS_PASSWORD_FILE").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Reads the first line of the file in `MELBIS_PASSWORD_FILE`, if that variable is set.
pub fn read_password_file() -> Result<Option<String>, Refusal> {
    let Some(path) = get_password_path() else { return Ok(None) };
    let (text, is_malformed) =
        decode_text(&std::fs::read(&path).map_err(|error| build_file_error("read", &path, error))?);
    match text.lines().next() {
        _ if is_malformed || text.contains('\0') => {
            Err(build_file_error("use", &path, "it is not UTF-8 text"))
        }
        None | Some("") => {
            Err(build_file_error("use", &path, "its first line, which is the password, is empty"))
        }
        Some(password) => Ok(Some(password.into())),
    }
}

/// Loads the key of `login` from the OS credential store, or else derives it from the password file.
/// This blocks, since a credential store may prompt the user and key derivation is slow.
pub fn load_key(login: &str, address: &Address) -> Result<Key, Refusal> {
    let cause = match open_entry(login, address).and_then(|entry| entry.get_password()) {
        Ok(saved) => match Key::from_secret_hex(&saved) {
            Some(key) => return Ok(key),
            None => "the credential store's entry is not a key".into(),
        },
        Err(keyring::Error::NoEntry) => "the credential store has no key".into(),
        Err(error) => format!("the credential store cannot be used ({error})"),
    };
    let password = read_password_file().map_err(|refusal| Refusal::new(Code::NoSettings, refusal.message))?;
    password.map(|password| Key::derive(login, address.get_authority(), &password)).ok_or_else(|| {
        Refusal::new(
            Code::NoSettings,
            format!(
                "nobody is signed in as {login} on {address}: {cause}, and MELBIS_PASSWORD_FILE is not set. \
                 The user must run `melbis-mcp login {address} --user {login}` in a terminal."
            ),
        )
    })
}

/// Whether the OS credential store exists and responds.
pub fn is_store_available(address: &Address) -> bool {
    matches!(
        open_entry("-", address).and_then(|entry| entry.get_password()),
        Ok(_) | Err(keyring::Error::NoEntry)
    )
}

/// Saves `key` in the OS credential store.
pub fn save_key(login: &str, address: &Address, key: &Key) -> Result<(), Refusal> {
    open_entry(login, address)
        .and_then(|entry| entry.set_password(&key.to_secret_hex()))
        .map_err(build_credential_store_error)
}

/// Deletes the key of `login` from the OS credential store. Returns whether it existed.
pub fn delete_key(login: &str, address: &Address) -> Result<bool, Refusal> {
    match open_entry(login, address).and_then(|entry| entry.delete_credential()) {
        Ok(()) => Ok(true),
        Err(keyring::Error::NoEntry) => Ok(false),
        Err(error) => Err(build_credential_store_error(error)),
    }
}

fn open_entry(login: &str, address: &Address) -> keyring::Result<keyring::Entry> {
    keyring::Entry::new(SERVICE, &format!("{login}@{}", address.get_authority()))
}

fn build_credential_store_error(error: keyring::Error) -> Refusal {
    Refusal::new(
        Code::NoSettings,
        format!(
            "the credential store cannot be used ({error}). Put the password in a file, and set \
             MELBIS_PASSWORD_FILE to its path."
        ),
    )
}
