//! Client and server ends of the IPC with the companion, `melbis-mcp open`.
//!
//! One companion runs per `MELBIS_HOME`. Its open store is read from a file, so a tool call needs no round
//! trip for it. Keys and remote jobs use a local socket that only the same OS user can open.

mod client;
mod listener;
mod lockfile;
mod protocol;

pub(crate) use client::fetch_credentials;
pub use client::{CompanionState, CompanionStatus, get_status, run_remote_job};
pub use listener::Listener;
pub(crate) use lockfile::get_open_store;
pub use protocol::{CompanionConnection, Credentials, ExecReply, Job, Request, Termination, TransferResult};
