//! SSH client for a store's server: authentication, host keys, commands with a timeout, and file transfer.
//!
//! It has no store or MCP logic and never prompts; an interactive caller does the prompting.

mod address;
mod auth;
mod error;
mod exec;
mod files;
mod host_key;
mod known_hosts;
mod server;

pub use address::{Address, ParseAddressError};
pub use auth::Credential;
pub use error::Error;
pub use exec::{ExecResult, ExecStatus, quote_shell_argument};
pub use files::SaveMethod;
pub use host_key::HostKey;
pub use known_hosts::KnownHosts;
pub use server::Server;
