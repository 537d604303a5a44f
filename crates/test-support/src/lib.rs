//! The harness shared by the tests, the benchmarks and xtask: subprocesses, a temporary MySQL server and, with
//! the feature `store`, isolated stores and an MCP client. No product crate may depend on it outside its tests.

#[cfg(feature = "store")]
mod harness;
mod mysql_server;
pub mod shell;

#[cfg(feature = "store")]
pub use harness::*;
pub use mysql_server::{Mysql, MysqlOptions};
