//! The global flags that select the store and restrict the server.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use melbis_demo::Demo;
use melbis_session::Target;
use melbis_tools::{Caller, Family, Options, ToolRouter};

#[derive(Args, Clone, Default)]
pub(crate) struct ServerOptions {
    /// Use the store in this directory, even if another store is opened later
    // An MCP client's configuration may omit the value. The server still starts, so the agent can report it.
    #[arg(long, global = true, value_name = "DIR", num_args = 0..=1, default_missing_value = "")]
    pub store: Option<OsString>,
    /// Use the demo store in this directory, creating it if it does not exist
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "store")]
    pub demo: Option<PathBuf>,
    /// The store user to act as
    #[arg(long, global = true, value_name = "LOGIN")]
    pub user: Option<String>,
    /// Serve only the read-only tools
    #[arg(long, global = true)]
    pub read_only: bool,
    /// Serve only these tool families: memory, repo, tool, engine, shop, remote
    #[arg(long, global = true, value_name = "FAMILY,…", value_delimiter = ',')]
    pub tools: Vec<Family>,
    /// Also allow the agent to read and write this local directory
    #[arg(long, global = true, value_name = "DIR")]
    pub allow_dir: Vec<PathBuf>,
}

impl ServerOptions {
    pub fn to_target(&self) -> Target {
        match (&self.demo, &self.store) {
            (Some(directory), _) => Target::Embedded(Arc::new(Demo::new(directory))),
            (None, Some(directory)) => Target::Pinned(directory.into()),
            (None, None) => Target::LastOpened,
        }
    }

    pub fn into_router(self, caller: Caller) -> ToolRouter {
        ToolRouter::new(Options {
            target: self.to_target(),
            login: self.user,
            read_only: self.read_only,
            families: self.tools,
            allowed_directories: self.allow_dir,
            caller,
        })
    }

    pub async fn serve_stdio(self) -> Result<()> {
        if std::io::stdin().is_terminal() {
            eprintln!("Waiting for an MCP client on stdin. For the setup wizard, pass no arguments.");
        }
        Ok(melbis_protocol::serve_stdio(
            "melbis-mcp",
            env!("CARGO_PKG_VERSION"),
            self.into_router(Caller::Agent),
        )
        .await?)
    }
}
