//! A store's site files: directory layout, access restrictions and file formats.
//!
//! This crate is synchronous and has no database, journal or user logic.

mod bundle;
mod config;
mod layout;
mod manifest;
mod map;
mod parallel;
mod php;
mod php_json;
mod search;
mod site;
mod syntax_error;

pub mod syntax;
pub mod text;

pub use bundle::{Bundle, BundleMembers, BundleReport, BundleVariables, Descriptor};
pub use config::{BackupWindow, Config, DatabaseSettings, IpList, extract_secrets};
pub use layout::{AssetTree, GROUP_DIRECTORIES, Module, PathKind, get_group_path};
pub use manifest::Manifest;
pub use php::{Outline, check_includes};
pub use site::{
    DiskCache, Entry, EntryKind, Marker, Mode, Site, SiteWriter, build_file_not_found_error,
    build_path_exists_error, map_io_error,
};
pub use text::{Charsets, MAX_TEXT_BYTES, Text};
