//! `cargo xtask codegen`: writes or checks the files that `crates/tools/examples/codegen.rs` generates.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::cargo::{build_cargo_command, build_executable};
use crate::shell::build_command;

/// Writes only the stale files, because a write of `descriptions.json` triggers a rebuild.
pub fn write_files() -> Result<()> {
    for (path, content) in generate_stale_files()? {
        fs::write(&path, content).with_context(|| format!("cannot write {path}"))?;
        eprintln!("Wrote {path}");
    }
    Ok(())
}

pub fn check_files() -> Result<()> {
    let paths = Vec::from_iter(generate_stale_files()?.into_keys());
    ensure!(paths.is_empty(), "stale generated files: {}. Run `cargo xtask codegen`.", paths.join(", "));
    Ok(())
}

/// Returns the generated content of each file that is missing or differs from it, by path.
fn generate_stale_files() -> Result<BTreeMap<String, String>> {
    // `cargo run` has no `--workspace`, without which the features would differ from those of the tests.
    let generator =
        build_executable(&mut build_cargo_command("build --quiet --workspace --example codegen"))?;
    let output = build_command(generator, "").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the generator failed ({})", output.status);
    let mut files: BTreeMap<String, String> = serde_json::from_slice(&output.stdout)?;
    files.retain(|path, content| !fs::read_to_string(path).is_ok_and(|current| current == *content));
    Ok(files)
}
