//! `cargo xtask fuzz`: runs the targets in `crates/fuzz` under libFuzzer, one after another.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cargo::{build_cargo_command, build_executable};
use crate::shell::{self, build_command, get_workspace_root};
use crate::tools;

/// Contains one file per target, with seeds separated by blank lines.
const SEED_DIRECTORY: &str = "crates/fuzz/seeds";

pub fn run_targets(targets: Vec<String>) -> Result<()> {
    tools::install_packages(&["libfuzzer-19-dev"])?;
    let fuzzer = build_fuzzer()?;
    let targets = if targets.is_empty() { list_targets()? } else { targets };
    targets.iter().try_for_each(|target| run_target(&fuzzer, target))
}

fn list_targets() -> Result<Vec<String>> {
    fs::read_dir(SEED_DIRECTORY)?
        .map(|file| Ok(file?.file_name().to_string_lossy().replace(".txt", "")))
        .collect()
}

fn build_fuzzer() -> Result<PathBuf> {
    build_executable(
        build_cargo_command("build --release --workspace --test fuzz --features melbis-fuzz/libfuzzer")
            .env("CARGO_PROFILE_RELEASE_LTO", "false")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16")
            .env("RUSTC_WORKSPACE_WRAPPER", get_workspace_root().join("xtask/src/instrument.sh")),
    )
}

/// The corpus persists across runs. A failing input is written next to the corpus directory.
fn run_target(fuzzer: &Path, target: &str) -> Result<()> {
    let seeds = fs::read_to_string(format!("{SEED_DIRECTORY}/{target}.txt"))
        .with_context(|| format!("there is no target {target}; see {SEED_DIRECTORY}"))?;
    let corpus = get_workspace_root().join("target/fuzz").join(target);
    fs::create_dir_all(&corpus)?;
    for (index, seed) in seeds.split("\n\n").enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed)?;
    }
    let seconds = std::env::var("MELBIS_FUZZ_SECONDS").unwrap_or("600".into());
    let mut fuzzer_command =
        build_command(fuzzer, &format!("-max_total_time={seconds} -max_len=4096 -timeout=20"));
    fuzzer_command.arg(format!("-artifact_prefix={}-", corpus.display())).arg(corpus);
    // Some targets write a file per input. On a disk, that would dominate their run time.
    shell::run_command(fuzzer_command.env("MELBIS_FUZZ_TARGET", target).env("TMPDIR", "/dev/shm"))
}
