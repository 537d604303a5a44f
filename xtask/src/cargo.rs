//! Running cargo.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::build_command;

/// Builds a cargo command without the variables that cargo set for xtask. Build scripts watch some of them,
/// and would rerun at each switch between `cargo xtask` and `cargo`.
pub fn build_cargo_command(arguments: &str) -> Command {
    let mut cargo = build_command(env!("CARGO"), arguments);
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs `cargo_build`, which must select one executable target, and returns the path of that executable.
pub fn build_executable(cargo_build: &mut Command) -> Result<PathBuf> {
    let output =
        cargo_build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`cargo build` failed ({})", output.status);
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let executable = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    executable.context("`cargo build` reported no executable")
}
