//! The protocol between a client and a store's engine: typed commands and replies, refusal codes,
//! permissions, store paths, the password key, and request signing and framing.
//!
//! It does not depend on MCP, HTTP, SQL or the file system.

mod cell;
mod code;
mod command;
mod digest;
mod envelope;
mod hint;
mod key;
mod path;
mod permission;
mod prefix;
mod refusal;
mod secrets;

pub mod change;
pub mod db;
pub mod event;
pub mod files;
pub mod frame;
pub mod health;
pub mod memory;
pub mod repo;
pub mod session;
pub mod shop;
pub mod source;
pub mod tool;

pub use cell::Cell;
pub use code::Code;
pub use command::{Command, Effect, Response};
pub use digest::{Digest, Digester};
pub use envelope::{Envelope, Nonce, SignedHeaders, TokenInfo};
pub use hint::Hint;
pub use key::{Key, PublicKey};
pub use path::StorePath;
pub use permission::Permission;
pub use prefix::TablePrefix;
pub use refusal::{Outcome, Refusal};
pub use secrets::{PASSWORD_COLUMNS, Secrets, StreamMasker, is_password_column};

/// The protocol version. The client and the engine must use the same one.
pub const VERSION: u32 = 1;
