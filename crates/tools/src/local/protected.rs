//! Local files that no agent may read or replace: credentials, and settings that control its permissions.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use melbis_session::{Connection, StoreList, canonicalize_path, credentials, get_home_directory};

/// MCP client configuration and similar names, protected in every directory.
const PROTECTED_NAMES: &[&str] = &[
    ".claude",
    ".claude.json",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".git",
    ".mcp.json",
    ".opencode",
    ".ssh",
    ".vscode",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "claude_desktop_config.json",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
    "shop.ini",
];

pub(super) struct ProtectedPaths<'a> {
    store_directory: &'a Path,
    /// The canonical paths of this server's settings.
    settings_paths: Vec<PathBuf>,
}

impl<'a> ProtectedPaths<'a> {
    pub fn new(store_directory: &'a Path) -> Self {
        let in_home =
            ["Engine", "companion", "known_hosts", "passwords"].map(|name| get_home_directory().join(name));
        let settings_paths =
            in_home.into_iter().chain([StoreList::get_path()]).chain(credentials::get_password_path());
        Self {
            store_directory,
            settings_paths: settings_paths.map(|path| canonicalize_path(&path)).collect(),
        }
    }

    /// Whether `path`, which is below the allowed directory `root`, is protected.
    pub fn is_protected(&self, path: &Path, root: &Path) -> bool {
        let names = Vec::from_iter(path.iter().map(normalize_windows_name));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let names_below = |directory: &Path| &names[directory.iter().count()..];
        // The demo's store directory has no connection settings file that would identify it.
        let is_store =
            |directory| directory == self.store_directory || Connection::is_store_directory(directory);
        names_below(root).iter().any(|name| PROTECTED_NAMES.contains(name))
            || self.settings_paths.iter().any(|settings_path| path.starts_with(settings_path))
            || path
                .ancestors()
                .any(|directory| is_store_setting(names_below(directory)) && is_store(directory))
    }
}

/// Whether the path `names`, relative to a store directory, is a desktop application or server setting.
fn is_store_setting(names: &[&str]) -> bool {
    match names {
        ["tokens", ..] | ["mcp", "connection.ini" | "known_hosts" | "keys.json" | "written.log"] => true,
        [name] => [".bat", ".cmd", ".fdb", ".ini"].iter().any(|extension| name.ends_with(extension)),
        _ => false,
    }
}

/// Windows ignores case, an alternate data stream suffix, and trailing dots and spaces.
fn normalize_windows_name(name: &OsStr) -> String {
    let name = name.to_string_lossy().to_lowercase();
    name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']).into()
}
