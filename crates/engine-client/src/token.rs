//! Licence tokens. The Melbis desktop application obtains them; this crate only reads them.

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use melbis_wire::{Digest, TokenInfo};

/// The source of the daily licence token. It is queried for every request.
pub trait TokenSource: Send + Sync + 'static {
    /// Today's token of `login`, if there is one.
    fn today(&self, login: &str) -> Option<TokenInfo>;

    /// The location that is searched, for the error message when there is no token.
    fn place(&self) -> String;

    /// The access code with which a licensed client passes the store's CDN.
    fn access_code(&self) -> Option<String> {
        None
    }
}

/// The directory `tokens`, where the Melbis desktop application writes `<login>-<date>.lic`.
#[derive(Clone, Debug)]
pub struct TokenFolder(PathBuf);

impl TokenFolder {
    /// Uses the directory `path`. It need not exist: a store in demo mode requires no token.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }
}

impl TokenSource for TokenFolder {
    fn today(&self, login: &str) -> Option<TokenInfo> {
        let entries = std::fs::read_dir(&self.0).ok()?;
        let now = Timestamp::now();
        let days = [TimeZone::UTC, TimeZone::system()].map(|zone| now.to_zoned_datetime(zone).date());
        entries
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| days.iter().any(|&day| TokenInfo::is_valid_name(name, login, day)))
            .filter_map(|name| Some((std::fs::read(self.0.join(&name)).ok()?, name)))
            .max_by_key(|(content, _)| !content.is_empty())
            .map(|(content, name)| TokenInfo { name, digest: Digest::from_content(content) })
    }

    fn place(&self) -> String {
        self.0.display().to_string()
    }
}
