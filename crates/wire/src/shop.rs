//! Commands that support storefront requests, and store downloads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::command::commands;
use crate::{Digest, StorePath};

commands! {
    DebugCode "shop.debug_code" Read needs DevConfig -> String;
    Mask "shop.mask" Read -> Vec<u32>;
    IssueAgentKey "shop.agent_key" Read -> AgentKey;
    Download "shop.download" Read needs ShopDownload -> FileArchive;
}

/// The storefront's charset and language.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Locale {
    /// The encoding of pages, and so of their forms.
    pub charset: String,
    /// The default language.
    pub language: String,
}

/// Returns the debugger's code, which is a secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct DebugCode {}

/// Masks the secrets of `config.json`, which no client can read, in storefront responses. The reply lists and
/// returns only the parts that contained a secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mask {
    /// The number of texts, sent as parts numbered from 0.
    pub parts: u8,
}

/// Returns the user's key for `agent.php`, and extends its validity by one day.
#[derive(Debug, Serialize, Deserialize)]
pub struct IssueAgentKey {}

/// The two form fields that `agent.php` checks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentKey {
    /// The login, in the format that the script expects.
    pub login: String,
    /// The key.
    pub secret: String,
}

/// Sends a copy of one part of the store.
#[derive(Debug, Serialize, Deserialize)]
pub struct Download {
    /// The part.
    pub contents: Contents,
}

/// A part of the store that can be downloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Contents {
    /// `units/`, `templates/` and the files in the site root.
    Modules,
    /// `profiles/`.
    Profiles,
    /// The store's tables, as `dump.sql`.
    Database,
}

/// Files whose contents are concatenated in part 0, with the store's secrets masked.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileArchive {
    /// Each file and its size, in order.
    pub files: Vec<(StorePath, u64)>,
    /// The omitted files, each with the reason.
    #[serde(rename = "left_out")]
    pub omitted: Vec<(StorePath, String)>,
    /// The digest of each source file before masking, by path, for the conflict check of a later save.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<String, Digest>,
}
