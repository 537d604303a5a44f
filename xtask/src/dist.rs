//! `cargo xtask dist`: the release archives and their checksums, in `target/dist/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cargo::build_cargo_command;
use crate::shell::{self, build_command};
use crate::{tools, windows};

const OUTPUT_DIRECTORY: &str = "target/dist";
/// `install` copies this executable to a store's server, so every archive contains the Linux build.
const ENGINE: &str = "target/release/melbis-engine";
const DOCUMENTATION_PATHS: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE", "docs"];

/// `windows_executable` is a `melbis-mcp.exe` built on Windows. If `None`, it is cross-compiled if possible.
pub fn build_release(windows_executable: Option<&str>) -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "the archives are built on x86-64 Linux");
    shell::run_command(&mut build_cargo_command("build --release --locked"))?;
    if Path::new(OUTPUT_DIRECTORY).exists() {
        fs::remove_dir_all(OUTPUT_DIRECTORY)?;
    }
    let mut archives = vec![create_archive(
        "linux",
        "target/release/melbis-mcp",
        "tar.gz",
        ("tar", "--owner=0 --group=0 -czf"),
    )?];
    let windows_executable = match windows_executable {
        None if windows::has_target() => {
            shell::run_command(&mut windows::build_cross_command(
                "build --release --locked --bin melbis-mcp",
            )?)?;
            Some(format!("target/{}/release/melbis-mcp.exe", windows::TARGET))
        }
        native_build => native_build.map(str::to_owned),
    };
    if let Some(executable) = windows_executable {
        tools::install_packages(&["zip"])?;
        archives.push(create_archive("windows", &executable, "zip", ("zip", "-qr"))?);
    } else {
        eprintln!(
            "Skipped the Windows archive: the toolchain lacks the target {}. Add it with rustup, or run \
             `cargo xtask dist EXE` with a melbis-mcp.exe that was built on Windows.",
            windows::TARGET
        );
    }
    let checksum_file = fs::File::create(Path::new(OUTPUT_DIRECTORY).join("SHA256SUMS"))?;
    shell::run_command(
        build_command("sha256sum", "").args(archives).current_dir(OUTPUT_DIRECTORY).stdout(checksum_file),
    )
}

fn create_archive(
    system: &str,
    executable: &str,
    extension: &str,
    (archiver, flags): (&str, &str),
) -> Result<PathBuf> {
    let name = format!("melbis-mcp-{}-{system}-x86_64", env!("CARGO_PKG_VERSION"));
    let staging_directory = Path::new(OUTPUT_DIRECTORY).join(&name);
    fs::create_dir_all(&staging_directory)?;
    shell::run_command(
        build_command("cp", "-R")
            .args([executable, ENGINE])
            .args(DOCUMENTATION_PATHS)
            .arg(&staging_directory),
    )?;
    let archive = format!("{name}.{extension}");
    shell::run_command(build_command(archiver, flags).args([&archive, &name]).current_dir(OUTPUT_DIRECTORY))?;
    fs::remove_dir_all(staging_directory)?;
    Ok(archive.into())
}
