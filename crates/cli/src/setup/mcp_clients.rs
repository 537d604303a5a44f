//! The supported MCP clients and the paths of their configuration files.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// An MCP client application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum McpClient {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Opencode,
    Goose,
    #[value(alias = "cherry")]
    CherryStudio,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    #[value(alias = "gemini-cli")]
    Gemini,
}

impl McpClient {
    pub fn get_display_name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Opencode => "opencode",
            Self::Goose => "Goose",
            Self::CherryStudio => "Cherry Studio",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// Returns the MCP clients that have a configuration directory for the current OS user.
    pub fn list_installed() -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|client| client.get_user_directory().is_dir()).collect()
    }

    /// Joins the command-line names of `clients` with spaces.
    pub fn format_names(clients: &[Self]) -> String {
        let names =
            clients.iter().filter_map(|client| Some(client.to_possible_value()?.get_name().to_owned()));
        names.collect::<Vec<_>>().join(" ")
    }

    pub fn has_project_files(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Goose | Self::CherryStudio)
    }

    /// The key under which the client's configuration lists its servers.
    pub fn get_servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Opencode => "mcp",
            Self::Goose => "extensions",
            Self::Vscode => "servers",
            _ => "mcpServers",
        }
    }

    /// The file that lists the servers: that of `project`, or the user-level file if `project` is `None`.
    pub fn get_config_path(self, project: Option<&Path>) -> Option<PathBuf> {
        let directory = self.get_config_directory(project);
        Some(match (self, project) {
            (Self::ClaudeCode, Some(project)) => project.join(".mcp.json"),
            (Self::ClaudeCode, None) => read_path_variable("CLAUDE_CONFIG_DIR")
                .unwrap_or_else(get_home_directory)
                .join(".claude.json"),
            (Self::ClaudeDesktop, _) => directory.join("claude_desktop_config.json"),
            (Self::Codex, _) => directory.join("config.toml"),
            (Self::Opencode, _) if directory.join("opencode.jsonc").exists() => {
                directory.join("opencode.jsonc")
            }
            (Self::Opencode, _) => directory.join("opencode.json"),
            (Self::Goose, _) => directory.join("config.yaml"),
            (Self::CherryStudio, _) => return None,
            (Self::Cursor | Self::Vscode, _) => directory.join("mcp.json"),
            (Self::Gemini, _) => directory.join("settings.json"),
        })
    }

    pub(super) fn get_config_directory(self, project: Option<&Path>) -> PathBuf {
        match (self, project) {
            (Self::ClaudeCode, Some(project)) => project.join(".claude"),
            (Self::Codex, Some(project)) => project.join(".codex"),
            (Self::Opencode, Some(project)) => project.into(),
            (Self::Cursor, Some(project)) => project.join(".cursor"),
            (Self::Vscode, Some(project)) => project.join(".vscode"),
            (Self::Gemini, Some(project)) => project.join(".gemini"),
            _ => self.get_user_directory(),
        }
    }

    pub(super) fn get_user_directory(self) -> PathBuf {
        let app_data_directory = read_path_variable("APPDATA")
            .filter(|_| cfg!(windows))
            .or_else(dirs::config_dir)
            .unwrap_or_default();
        let dot_config =
            read_path_variable("XDG_CONFIG_HOME").unwrap_or_else(|| get_home_directory().join(".config"));
        match self {
            Self::ClaudeCode => read_path_variable("CLAUDE_CONFIG_DIR")
                .unwrap_or_else(|| get_home_directory().join(".claude")),
            Self::ClaudeDesktop => {
                find_packaged_claude_directory().unwrap_or_else(|| app_data_directory.join("Claude"))
            }
            Self::Codex => {
                read_path_variable("CODEX_HOME").unwrap_or_else(|| get_home_directory().join(".codex"))
            }
            Self::Opencode => dot_config.join("opencode"),
            Self::Goose if cfg!(windows) => app_data_directory.join(r"Block\goose\config"),
            Self::Goose => dot_config.join("goose"),
            Self::CherryStudio => app_data_directory.join("CherryStudio"),
            Self::Cursor => get_home_directory().join(".cursor"),
            Self::Vscode => app_data_directory.join("Code").join("User"),
            Self::Gemini => get_home_directory().join(".gemini"),
        }
    }
}

fn read_path_variable(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn get_home_directory() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// Claude Desktop from the Microsoft Store reads a private copy of its configuration directory.
fn find_packaged_claude_directory() -> Option<PathBuf> {
    let mut packages = read_path_variable("LOCALAPPDATA")?.join("Packages").read_dir().ok()?.flatten();
    let package = packages.find(|package| package.file_name().to_string_lossy().starts_with("Claude_"))?;
    Some(package.path().join("LocalCache").join("Roaming").join("Claude"))
}
