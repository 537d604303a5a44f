//! The server's startup options, and the tools that they enable.

use std::path::PathBuf;

use melbis_session::Target;
use melbis_wire::{Code, Refusal};

use crate::access::ToolMetadata;
use crate::family::Family;

/// The server's startup options.
pub struct Options {
    pub target: Target,
    /// Overrides the login in the store's settings.
    pub login: Option<String>,
    pub read_only: bool,
    /// The families to serve in addition to `session`. Empty means all.
    pub families: Vec<Family>,
    /// Directories that the agent may read and write in addition to the store directory.
    pub allowed_directories: Vec<PathBuf>,
    pub caller: Caller,
}

impl Options {
    pub(crate) fn serves_tool(&self, tool: ToolMetadata) -> bool {
        self.serves_family(tool) && self.allows_effect(tool)
    }

    pub(crate) fn serves_family(&self, tool: ToolMetadata) -> bool {
        self.families.is_empty()
            || [Family::Session].iter().chain(&self.families).any(|&family| family == Family::from_tool_name(tool.name))
            // Without it, a store's unread critical notes would block every other family.
            || tool.name == "memory_load"
    }

    pub(crate) fn allows_effect(&self, tool: ToolMetadata) -> bool {
        !(self.read_only && tool.access.effect.is_write())
    }
}

/// The kind of caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A model, which must read the critical notes and accept the rules.
    Agent,
    /// A user or a script, exempt from the critical notes and the rules.
    Terminal,
}

/// Builds the refusal for `operation` on a server that was started with `--read-only`.
pub(crate) fn build_read_only_error(operation: &str) -> Refusal {
    Refusal::new(
        Code::ReadOnly,
        format!("{operation} writes, and this server runs with --read-only. Only the user can change that."),
    )
}

/// Returns the directory of the current executable.
pub(crate) fn get_install_directory() -> PathBuf {
    std::env::current_exe().ok().and_then(|executable| Some(executable.parent()?.into())).unwrap_or_default()
}
