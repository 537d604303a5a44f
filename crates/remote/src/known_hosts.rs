//! The host keys that the user has confirmed, in OpenSSH's `known_hosts` format.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::hmac;
use russh::keys::ssh_key::known_hosts::{HostPatterns, Marker};
use russh::keys::{Algorithm, PublicKey, parse_public_key_base64};

use crate::{Address, Error, HostKey};

/// A list of `known_hosts` files. The first file with an entry for a server takes precedence.
#[derive(Clone, Debug)]
pub struct KnownHosts {
    writable_file: PathBuf,
    read_only_files: Vec<PathBuf>,
}

impl KnownHosts {
    /// Appends the user's `~/.ssh/known_hosts` to `read_only_files`.
    pub fn new(writable_file: PathBuf, read_only_files: impl IntoIterator<Item = PathBuf>) -> Self {
        let user_file = std::env::home_dir().map(|home| home.join(".ssh").join("known_hosts"));
        Self { writable_file, read_only_files: read_only_files.into_iter().chain(user_file).collect() }
    }

    /// Appends `key`, which the user has confirmed, to `writable_file`.
    pub fn add_host_key(&self, address: &Address, key: &HostKey) -> Result<(), Error> {
        let contents = read_known_hosts_file(&self.writable_file)?;
        let line_break = if contents.is_empty() || contents.ends_with('\n') { "" } else { "\n" };
        let append = || {
            let key = key.0.to_openssh().map_err(io::Error::other)?;
            self.writable_file.parent().map(fs::create_dir_all).transpose()?;
            let mut file = OpenOptions::new().append(true).create(true).open(&self.writable_file)?;
            file.write_all(format!("{line_break}{} {key}\n", address.to_known_hosts_name()).as_bytes())
        };
        append().map_err(|cause| Error::from_local_file(&self.writable_file, cause))
    }

    pub(crate) fn load_host_keys(&self, address: &Address) -> Result<KnownHostKeys, Error> {
        let mut entries_by_file = [&self.writable_file]
            .into_iter()
            .chain(&self.read_only_files)
            .map(|file| read_entries(file, address));
        let first = entries_by_file.find(|file_entries| !file_entries.as_ref().is_ok_and(Vec::is_empty));
        let entries = first.transpose()?.unwrap_or_default();
        Ok(KnownHostKeys { address: address.clone(), entries })
    }
}

/// The `known_hosts` entries of one server.
pub(crate) struct KnownHostKeys {
    address: Address,
    entries: Vec<Entry>,
}

struct Entry {
    file: PathBuf,
    line: usize,
    /// `None` if the key is malformed or has an unsupported algorithm. The host still counts as known.
    key: Option<PublicKey>,
    is_revoked: bool,
}

impl KnownHostKeys {
    pub fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        self.entries.iter().filter_map(|entry| entry.key.as_ref()).any(|key| match key.algorithm() {
            Algorithm::Rsa { .. } => matches!(algorithm, Algorithm::Rsa { .. }),
            key_algorithm => key_algorithm == *algorithm,
        })
    }

    /// A key with a different algorithm is also a mismatch, because an impersonator can choose the algorithm.
    pub fn verify_host_key(&self, server_key: PublicKey) -> Result<(), Error> {
        let has_server_key =
            |entry: &&Entry| entry.key.as_ref().is_some_and(|key| key.key_data() == server_key.key_data());
        let revoked_entry = self.entries.iter().filter(has_server_key).find(|entry| entry.is_revoked);
        if revoked_entry.is_none() && self.entries.iter().any(|entry| has_server_key(&entry)) {
            return Ok(());
        }
        let (address, key) = (self.address.clone(), Box::new(HostKey(server_key)));
        Err(match revoked_entry.or(self.entries.iter().find(|entry| !entry.is_revoked)) {
            Some(entry) => {
                Error::HostKeyMismatch { address, key, file: entry.file.clone(), line: entry.line }
            }
            None => Error::UnknownHostKey { address, key },
        })
    }
}

/// Parses the fields separately, because ssh-key's `Entry` loses the host of a line whose key is malformed.
/// russh's own parser ignores `@revoked`, fails on CRLF and tabs, and treats an unreadable file as empty.
fn read_entries(file: &Path, address: &Address) -> Result<Vec<Entry>, Error> {
    let name = address.to_known_hosts_name();
    let parse_entry = |(line, text): (usize, &str)| {
        let mut fields = text.split_whitespace().peekable();
        let is_revoked = fields.next_if_eq(&Marker::Revoked.as_str()).is_some();
        let is_match = fields
            .next()?
            .split(',')
            .any(|pattern| matches_host_pattern(pattern, &name) || is_revoked && pattern == "*");
        let parse_key = || parse_public_key_base64(fields.nth(1)?).ok();
        is_match.then(parse_key).map(|key| Entry { file: file.into(), line, key, is_revoked })
    };
    Ok((1..)
        .zip(read_known_hosts_file(file)?.trim_start_matches('\u{feff}').lines())
        .filter_map(parse_entry)
        .collect())
}

fn matches_host_pattern(pattern: &str, name: &str) -> bool {
    match pattern.parse() {
        Ok(HostPatterns::HashedName { salt, hash }) => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
            hmac::verify(&key, name.as_bytes(), &hash).is_ok()
        }
        _ => pattern.eq_ignore_ascii_case(name),
    }
}

fn read_known_hosts_file(file: &Path) -> Result<String, Error> {
    match fs::read(file) {
        Ok(bytes) if bytes.contains(&0) => {
            Err(Error::from_local_file(file, "it is UTF-16 or not text; save it as UTF-8"))
        }
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Error::from_local_file(file, error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqvDTv/E8zOrm4T4VNZDnxGnOaCMzf62obwMEbxADyQ";
    const OTHER_KEY: &str =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICUUHMlFyLNvlaMxIewKijkIaCDkMvWQFOOZfk8xmpgm";
    const HASHED_HOST: &str = "|1|nEFVkDb30z0S6CgIlJfcePhgImI=|F1LOEZVWXVYWQNr35odSD1e7yu4=";

    fn verify_against_files(writable_text: &str, user_text: &str) -> Result<(), Error> {
        let directory = tempfile::tempdir().unwrap();
        let known_hosts = KnownHosts {
            writable_file: directory.path().join("own"),
            read_only_files: vec![directory.path().join("users")],
        };
        fs::write(&known_hosts.writable_file, writable_text).unwrap();
        fs::write(directory.path().join("users"), user_text).unwrap();
        known_hosts
            .load_host_keys(&"shop.test:2222".parse().unwrap())?
            .verify_host_key(PublicKey::from_openssh(KEY).unwrap())
    }

    #[test]
    fn host_key_is_found_in_every_file_format() {
        for text in [
            format!("[shop.test]:2222 {KEY}"),
            format!("\u{feff}[Shop.Test]:2222 {KEY}\r\n"),
            format!("# old\r\n\r\n  other.test,[shop.test]:2222\t{}  note\r\n", KEY.replace(' ', "\t")),
            format!("[shop.test]:2222 {OTHER_KEY}\n{HASHED_HOST} {KEY}\n"),
        ] {
            assert!(verify_against_files(&text, "").is_ok(), "{text}");
            assert!(verify_against_files("", &text).is_ok(), "{text}");
        }
    }

    #[test]
    fn mismatched_host_key_is_not_reported_as_unknown() {
        let matching_line = format!("[shop.test]:2222 {KEY}");
        for writable_text in [
            format!("# first\n[shop.test]:2222 {OTHER_KEY}"),
            "\n[shop.test]:2222 ssh-ed25519 damaged".into(),
            format!("{matching_line}\n@revoked * {KEY}"),
        ] {
            assert!(
                matches!(
                    verify_against_files(&writable_text, &matching_line),
                    Err(Error::HostKeyMismatch { line: 2, .. })
                ),
                "{writable_text}"
            );
        }
        assert!(matches!(verify_against_files("[\0s\0", ""), Err(Error::LocalFile { .. })));
        assert!(matches!(
            verify_against_files(&format!("shop.test {KEY}"), ""),
            Err(Error::UnknownHostKey { .. })
        ));
    }
}
