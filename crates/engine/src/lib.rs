//! The store-side engine: the request pipeline, and one handler per command.
//!
//! The entry point is [`handle_request`], which keeps no state between requests and trusts no client. The
//! engine does not depend on MCP, its tool names, or the user's computer.

mod context;
pub mod gateway;
mod handler;
mod handlers;
mod logging;
mod php;
mod request;

pub use context::ReadContext;
pub use handler::{ReadHandler, WriteHandler};
pub use logging::init_logging;
pub use php::{Php, PhpServer, PhpTask, StorePhp, list_php_files};
pub use request::{Hosting, Request, handle_request};
