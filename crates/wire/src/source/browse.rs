//! Commands to list and search the source.

use serde::{Deserialize, Serialize};

use crate::StorePath;

/// Lists the site's modules, directories, files and logs.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapTree {
    /// Only the paths that contain this text, case-insensitively.
    pub filter: Option<String>,
}

/// The site as four lists, each in order of path.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tree {
    /// Modules and libraries.
    pub units: Vec<UnitRow>,
    /// Directories, including a module's possible directories that do not exist yet.
    pub dirs: Vec<(String, Branch)>,
    /// Every other file: its path, branch, extension and size.
    pub files: Vec<(String, Branch, String, u64)>,
    /// Logs: path, time of the last write, size.
    pub logs: Vec<(String, String, u64)>,
}

/// Path; whether it is a library; `cache_on`, `entry_point`, `lazy_load`; `tables`, `includes`; size.
pub type UnitRow = (String, bool, u8, u8, u8, String, String, u64);

/// The part of the site that something is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Branch {
    /// The site root.
    Root,
    /// `units/`.
    Unit,
    /// A group's `units/`.
    Html,
    /// A group's `statics/`.
    Static,
    /// A group's `images/`.
    Image,
    /// The rest of a group.
    Template,
}

/// Lists the functions that modules declare.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapFunctions {
    /// Only the module with this name.
    pub module: Option<String>,
}

/// The module, the function's name, and its parameters with their parentheses.
pub type Function = (String, String, String);

/// Searches code, templates, styles and scripts.
#[derive(Debug, Serialize, Deserialize)]
pub struct Search {
    /// The text to find within one line.
    pub keyword: String,
    /// Whether the search is case-sensitive.
    pub sensitive: bool,
    /// Whether `keyword` is a regular expression.
    pub regex: bool,
    /// Only the paths that contain this text, case-insensitively.
    pub filter: Option<String>,
}

/// The first matches, sorted by path, and the total counts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SearchReply {
    /// The files that fit into the reply.
    pub files: Vec<FileMatches>,
    /// The number of files with a match.
    pub total_files: usize,
    /// The number of lines with a match.
    pub total_lines: usize,
    /// Files that are too large or could not be read.
    pub skipped: Vec<StorePath>,
}

/// The matches in one file.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileMatches {
    /// The file.
    pub path: StorePath,
    /// Each `<line number>: <excerpt>`.
    pub lines: Vec<String>,
    /// How many more lines match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more: Option<usize>,
}
