//! The storefront's source files. A file's body is sent as a raw part, never inside the JSON.

mod browse;
mod settings;
mod write;

use serde::{Deserialize, Serialize};

pub use self::browse::*;
pub use self::settings::*;
pub use self::write::*;
use crate::command::commands;
use crate::{Digest, StorePath};

/// The id of the part that contains a file's body, in a request or a reply.
pub const BODY_PART: u32 = 0;

commands! {
    MapTree "source.map_tree" Read needs DevRead -> Tree;
    MapFunctions "source.map_functions" Read needs DevRead -> Vec<Function>;
    Search "source.search" Read needs DevRead -> SearchReply;
    Load "source.load" Read needs DevRead -> LoadReply;
    Download "source.download" Read needs DevRead -> DownloadReply;
    ListVersions "source.list_versions" Read needs DevRead -> Vec<Version>;
    LoadVersion "source.load_version" Read needs DevRead -> LoadedVersion;
    Add "source.add" Add needs DevWrite -> WriteReply;
    Upload "source.upload" Destroy needs DevWrite -> WriteReply;
    Save "source.save" Destroy needs DevWrite -> WriteReply;
    Edit "source.edit" Destroy needs DevWrite -> WriteReply;
    Rename "source.rename" Destroy needs DevWrite -> WriteReply;
    Remove "source.remove" Destroy needs DevWrite -> WriteReply;
    ShowConfig "source.show_config" Read needs DevConfig -> Vec<(String, String)>;
    ClearCache "source.clear_cache" Destroy needs DevCacheClear -> Option<String>;
}

/// The kind of path that the caller expects. A path of another kind is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// A module, a library or a root script.
    Php,
    /// A module's `.htm` template.
    Html,
    /// A file in `statics/`, or any other file in a module's directory or the root. Loads also accept logs.
    Static,
    /// A file in `images/`.
    Image,
    /// A directory in `statics/`.
    #[serde(rename = "static_folder")]
    StaticDirectory,
    /// A directory in `images/`.
    #[serde(rename = "image_folder")]
    ImageDirectory,
    /// `templates/<group>`.
    Group,
}

/// The digests of one version of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The digest of its content.
    pub body: Digest,
    /// The digest of its manifest or its [`BundleSettings`], excluding values that the storefront writes.
    pub settings: Digest,
}

/// Reads one page of a text file into [`BODY_PART`], as UTF-8.
#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    /// The file's kind.
    pub family: Family,
    /// The file.
    pub path: StorePath,
    /// The range to read.
    pub window: Window,
}

/// A range of a text. Lines and columns count from 1, and a column is a character.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    /// The first line. By default a log is read from its end, and any other file from its start.
    pub line: Option<usize>,
    /// The start column in that line.
    pub column: Option<usize>,
    /// The maximum number of lines.
    pub lines: Option<usize>,
}

/// The range of a text that was returned, if the text is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// Its first line.
    pub line: usize,
    /// Its last line.
    pub last_line: usize,
    /// The line count of the entire text.
    pub total_lines: usize,
    /// The start of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Position>,
}

/// A position in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Its line.
    pub line: usize,
    /// Its column, unless that is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

/// The metadata of a loaded page.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LoadReply {
    /// For a later [`Save`] or [`Edit`]. Logs and built bundles have none.
    pub state: Option<State>,
    /// A module's manifest.
    pub manifest: Option<Manifest>,
    /// A static's bundles.
    pub bundle: Option<BundleSettings>,
    /// The file's encoding, unless it is UTF-8.
    pub encoding: Option<String>,
    /// Absent if the entire text was returned, and for the end of a log.
    pub page: Option<Page>,
    /// The reason why a module's manifest is absent.
    pub warning: Option<String>,
}

/// Streams a file's bytes into [`BODY_PART`]. Secrets are masked.
#[derive(Debug, Serialize, Deserialize)]
pub struct Download {
    /// The file's expected kind, if it must be checked.
    pub family: Option<Family>,
    /// The file.
    pub path: StorePath,
}

/// The metadata of a downloaded file.
#[derive(Debug, Serialize, Deserialize)]
pub struct DownloadReply {
    /// The size in bytes.
    pub bytes: u64,
    /// The digest of the unmasked content, if the text tools can write the file.
    pub body: Option<Digest>,
}

/// Lists a file's saved versions, newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListVersions {
    /// The file, which may have been deleted.
    pub path: StorePath,
}

/// One version in the history that is shared with the Melbis desktop application.
#[derive(Debug, Serialize, Deserialize)]
pub struct Version {
    /// The version id.
    pub id: u64,
    /// When it was saved, by the store's clock.
    pub time: String,
    /// The user who saved it; empty if the account has been deleted.
    pub user: String,
}

/// Reads one page of a version into [`BODY_PART`].
#[derive(Debug, Serialize, Deserialize)]
pub struct LoadVersion {
    /// The version.
    pub id: u64,
    /// The range to read.
    pub window: Window,
}

/// The metadata of a page of a version.
#[derive(Debug, Serialize, Deserialize)]
pub struct LoadedVersion {
    /// The file's path.
    pub path: StorePath,
    /// The version's id, time and user.
    pub version: Version,
    /// Absent if the entire text was returned.
    pub page: Option<Page>,
}
