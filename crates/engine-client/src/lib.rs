//! A client for the engine of a Melbis Shop store: typed commands over signed HTTP.
//!
//! ```no_run
//! use melbis_engine_client::{Client, TokenFolder, wire};
//!
//! # async fn example() -> Result<(), wire::Refusal> {
//! let tokens = TokenFolder::new("D:/Shops/tea/tokens");
//! let client = Client::connect("tea.example", "clerk", "the password", tokens).await?;
//! for note in client.send(&wire::memory::List::default()).await? {
//!     println!("{}: {}", note.name, note.info);
//! }
//! # Ok(()) }
//! ```
//!
//! The commands are in [`wire`]. Every failure is a [`wire::Refusal`], with a machine-readable `code` and a
//! message that states the cause. A write whose reply is lost is retried idempotently. Dropping a call's
//! future cancels the call on the store.
//!
//! This crate does not depend on MCP, SQL or SSH.
#![warn(missing_docs)]

mod address;
mod client;
mod http;
mod non_engine_response;
mod token;

pub use address::Address;
pub use client::{Account, Client, GATEWAY_ENDPOINT, VENDOR_ENDPOINT};
pub use http::{Http, USER_AGENT};
pub use melbis_wire as wire;
pub use non_engine_response::{describe_page, extract_page_title};
pub use token::{TokenFolder, TokenSource};
