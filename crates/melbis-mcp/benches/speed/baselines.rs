//! The baseline servers. `cargo xtask bench` puts them on the PATH.

use std::process::Command;

use crate::support::{Store, Value};

pub fn build_rust_filesystem_command(store: &Store) -> Command {
    let mut command = Command::new("rust-mcp-filesystem");
    command.arg("--allow-write").arg(store.get_site_root());
    command
}

pub fn build_node_filesystem_command(store: &Store) -> Command {
    let mut command = Command::new("mcp-server-filesystem");
    command.arg(store.get_site_root());
    command
}

/// DBHub, connected directly to the store's database.
pub fn build_dbhub_command(store: &Store) -> Command {
    let file = store.root().join("store.sqlite");
    let config: Value =
        serde_json::from_slice(&std::fs::read(store.get_site_root().join("config.json")).unwrap()).unwrap();
    let [user, password, hostname, name] = ["USER_NAME", "USER_PASS", "HOST_NAME", "NAME"]
        .map(|key| config[format!("MELBIS_DB_{key}")].as_str().unwrap());
    let dsn = if file.exists() {
        format!("sqlite://{}", file.display())
    } else {
        format!("mysql://{user}:{password}@{hostname}/{name}")
    };
    let mut command = Command::new("dbhub");
    command.args(["--transport", "stdio", "--dsn", &dsn]).current_dir(store.root());
    command
}
