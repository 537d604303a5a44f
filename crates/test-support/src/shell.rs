//! Running subprocesses.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The root of the repository.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/")
}

/// Builds a command for `program` with `arguments` split at whitespace, and with stdin set to null.
pub fn build_command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).stdin(Stdio::null());
    command
}

/// Prints and runs `command`. Fails unless it exits with status 0.
pub fn run_command(command: &mut Command) -> Result<()> {
    let arguments = std::iter::once(command.get_program()).chain(command.get_args());
    let line = arguments.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// Whether `command` starts and its stdout contains `text`.
pub fn stdout_contains(command: &mut Command, text: &str) -> bool {
    command.output().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(text))
}
