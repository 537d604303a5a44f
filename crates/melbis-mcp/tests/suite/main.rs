//! End-to-end tests: the real binary over stdio, against the real engine.
//!
//! `MELBIS_TEST_STORE=hosted` runs the same tests on MySQL behind Apache and TLS.

use melbis_test_support as support;

mod audit;
mod auth;
#[cfg(target_os = "linux")]
mod clients;
mod commands;
mod companion;
mod data;
mod dispatcher;
#[cfg(target_os = "linux")]
mod hosting;
mod journal;
#[cfg(target_os = "linux")]
mod limits;
mod local_files;
mod logging;
#[cfg(target_os = "linux")]
mod manual;
mod masks;
mod memory;
mod preconditions;
mod protocol;
#[cfg(target_os = "linux")]
mod recipes;
#[cfg(target_os = "linux")]
mod remote;
mod repo;
mod secrets;
mod session;
#[cfg(target_os = "linux")]
mod setup;
#[cfg(target_os = "linux")]
mod shop;
mod signatures;
#[cfg(target_os = "linux")]
mod soak;
mod source;
mod stored_format;
#[cfg(target_os = "linux")]
mod tool;
mod tool_list;
mod transport;
#[cfg(windows)]
mod windows;
