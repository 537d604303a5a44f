//! Building for Windows on Linux, and testing that build under Wine.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo::build_cargo_command;
use crate::shell::{self, build_command};
use crate::tools::{self, get_tool_directory};

pub const TARGET: &str = "x86_64-pc-windows-gnu";

/// Rust's standard library calls `ProcessPrng`, which Wine 8 lacks. This forwards it to `RtlGenRandom`.
const RANDOM_SHIM: &str = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n";

/// Whether the toolchain has the standard library for `TARGET`.
pub fn has_target() -> bool {
    let output = build_command("rustc", &format!("--print target-libdir --target {TARGET}")).output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

/// Builds the cargo command `subcommand` for `TARGET`.
pub fn build_cross_command(subcommand: &str) -> Result<Command> {
    ensure!(has_target(), "the toolchain cannot build for Windows. Run `rustup target add {TARGET}`");
    tools::install_packages(&["gcc-mingw-w64-x86-64"])?;
    Ok(build_cargo_command(&format!("{subcommand} --target {TARGET}")))
}

/// Runs the tests that need no Linux service under Wine, using the Windows build.
pub fn run_wine_tests(filters: &[String]) -> Result<()> {
    let mut tests = build_cross_command("test --workspace --test suite")?;
    tools::install_packages(&["wine", "wine64"])?;
    let wine = get_tool_directory("wine");
    let prefix = wine.join("prefix");
    let environment =
        [("WINEPREFIX", prefix.as_os_str()), ("WINEDEBUG", "-all".as_ref()), ("LC_ALL", "C.UTF-8".as_ref())];
    fs::create_dir_all(&wine)?;
    shell::run_command(build_command("wine", "wineboot").envs(environment))?;
    fs::write(wine.join("shim.def"), RANDOM_SHIM)?;
    let shim = "-shared shim.def -o prefix/drive_c/windows/system32/bcryptprimitives.dll";
    shell::run_command(build_command("x86_64-w64-mingw32-gcc", shim).current_dir(&wine))?;
    shell::run_command(
        tests
            .env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine")
            .envs(environment)
            .arg("--")
            .args(filters),
    )
}
