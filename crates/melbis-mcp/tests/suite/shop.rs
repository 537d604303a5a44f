//! `shop_*`, against the demo's site on real PHP.

mod download;
mod end_to_end;
mod modules;
mod pages;
mod runtime;

use std::fs;

use crate::support::*;

/// Writes `code` as a PHP script to `path`, relative to the site root.
pub fn write_php_script(store: &Store, path: &str, code: &str) {
    fs::write(store.get_site_root().join(path), format!("<?php\n{code}\n")).unwrap();
}

/// Reads the local file at `file`, a path from a tool result.
#[track_caller]
pub fn read_result_file(file: &Value) -> String {
    fs::read_to_string(file.as_str().unwrap()).unwrap()
}

/// Returns the value of `key` in the store's `config.json`.
pub fn read_config_value(store: &Store, key: &str) -> String {
    let config: Value =
        serde_json::from_slice(&fs::read(store.get_site_root().join("config.json")).unwrap()).unwrap();
    config[key].as_str().unwrap().into()
}

/// Returns the keys of `object` in order, separated by spaces.
#[track_caller]
pub fn join_keys(object: &Value) -> String {
    Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str)).join(" ")
}
