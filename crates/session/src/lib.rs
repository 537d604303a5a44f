//! Local state: store selection, connection settings, credentials, the open session and its conversation
//! directory.
//!
//! This crate does not depend on MCP or on individual tools.

mod connection;
mod conversation;
mod disk;
mod ini;
mod run;
mod session;
mod store_list;
mod target;

pub mod companion;
pub mod credentials;

pub use connection::Connection;
pub use conversation::{Conversations, Topic, TopicUsage, TotalUsage, is_device_name};
pub use disk::{build_file_error, canonicalize_path, decode_text, write_atomically};
pub use run::Run;
pub use session::{Session, SessionRequest};
pub use store_list::{Store, StoreList, get_home_directory};
pub use target::{ConnectionParams, CredentialSource, EmbeddedStore, Target};
