//! The part of the router that tool handlers can use. It has no reference to a handler.

use melbis_rules::Library;
use melbis_wire::{Code, Refusal};
use tokio::sync::RwLock;

use crate::access::ToolMetadata;
use crate::options::{Options, get_install_directory};
use crate::sessions::Sessions;

pub(crate) struct RouterState {
    options: Options,
    library: Library,
    /// A fair lock, so that calls sent immediately after a sign-in wait for it.
    sessions: RwLock<Sessions>,
    /// All tools in `tools/list` order, including those that `options` excludes.
    tools: Vec<ToolMetadata>,
}

impl RouterState {
    pub fn new(options: Options, tools: Vec<ToolMetadata>) -> Self {
        let library = Library::new([melbis_session::get_home_directory(), get_install_directory()]);
        Self { options, library, sessions: RwLock::default(), tools }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn sessions(&self) -> &RwLock<Sessions> {
        &self.sessions
    }

    pub fn iter_tools(&self) -> impl Iterator<Item = ToolMetadata> {
        self.tools.iter().copied()
    }

    pub fn find_tool(&self, name: &str) -> Result<ToolMetadata, Refusal> {
        self.iter_tools().find(|tool| tool.name == name).ok_or_else(|| build_unknown_tool_error(name))
    }
}

pub(crate) fn build_unknown_tool_error(name: &str) -> Refusal {
    Refusal::new(Code::UnknownTool, format!("there is no tool {name:.64}. Use one from the tool list."))
}
