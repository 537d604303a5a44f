//! `cargo xtask bench`: installs the baseline servers, starts MySQL, and runs the benchmarks.

use anyhow::Result;

use crate::cargo::build_cargo_command;
use crate::shell::{self, build_command};
use crate::tools::{self, Tools, get_tool_directory};

const NPM_BASELINES: &str = "@modelcontextprotocol/server-filesystem@2026.8.31 @bytebase/dbhub@2.1.0";
const RUST_BASELINE: &str = "rust-mcp-filesystem --version 0.4.5";

pub fn run_benchmarks(groups: &[String]) -> Result<()> {
    let tools = Tools::find_or_install()?;
    let baseline_directory = tools::install_from_conda_forge("peers", "ripgrep")?;
    let path = format!("{}:{}", baseline_directory.join("bin").display(), std::env::var("PATH")?);
    if !baseline_directory.join("bin/dbhub").exists() {
        let mut npm = build_command("npm", &format!("install --global --no-audit --no-fund {NPM_BASELINES}"));
        shell::run_command(npm.arg("--prefix").arg(&baseline_directory))?;
    }
    if !baseline_directory.join("bin/rust-mcp-filesystem").exists() {
        shell::run_command(
            build_cargo_command(&format!("install --locked {RUST_BASELINE} --root"))
                .arg(get_tool_directory("peers")),
        )?;
    }
    let mysql = tools.start_mysql()?;
    let mut bench = build_cargo_command("bench --workspace --bench speed --");
    bench.env("MELBIS_TEST_MYSQLD", &tools.mysqld);
    shell::run_command(bench.args(groups).env("MELBIS_TEST_MYSQL", mysql.format_address()).env("PATH", path))
}
