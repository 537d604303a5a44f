//! A small sample shop for evaluating melbis-mcp. It runs the real engine in this process, on SQLite,
//! and uses the same signed HTTP protocol as a hosted store.
//!
//! It does not depend on MCP or on individual tools.

mod create;
mod demo;
mod embedded;
mod php;
mod server;
pub mod shop;

pub use demo::Demo;
pub use php::DemoPhp;
