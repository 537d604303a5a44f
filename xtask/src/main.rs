//! The project's development tasks. `cargo xtask` lists them.

mod bench;
mod cargo;
mod codegen;
mod dist;
mod fuzz;
mod layers;
mod test;
mod tools;
mod windows;

use anyhow::Result;
use clap::Parser;
use melbis_test_support::shell;

/// Build, test and release tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, then run every check and every test
    Test,
    /// Only install what the tests need
    Prepare,
    /// Check the dependencies between crates, and between the modules of each crate
    Layers,
    /// Write the tool list, and the tool and refusal references
    Codegen {
        /// Write nothing, and fail if a generated file is stale
        #[arg(long)]
        check: bool,
    },
    /// Run the benchmarks against the baselines
    Bench {
        /// The benchmark groups to run [default: all]
        groups: Vec<String>,
    },
    /// Fuzz each parser for ten minutes
    Fuzz {
        /// The fuzz targets to run [default: all]
        targets: Vec<String>,
    },
    /// Test the Windows build under Wine
    Wine {
        /// Test name filters and other arguments of the test executable
        #[arg(allow_hyphen_values = true)]
        filters: Vec<String>,
    },
    /// Build the release archives
    Dist {
        /// A melbis-mcp.exe that was built on Windows [default: cross-compile it]
        #[arg(value_name = "EXE")]
        windows_executable: Option<String>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(shell::get_workspace_root())?;
    match task {
        Task::Test => test::run_all_tests(),
        Task::Prepare => tools::Tools::find_or_install().map(drop),
        Task::Layers => layers::check_layers(),
        Task::Codegen { check: true } => codegen::check_files(),
        Task::Codegen { check: false } => codegen::write_files(),
        Task::Bench { groups } => bench::run_benchmarks(&groups),
        Task::Fuzz { targets } => fuzz::run_targets(targets),
        Task::Wine { filters } => windows::run_wine_tests(&filters),
        Task::Dist { windows_executable } => dist::build_release(windows_executable.as_deref()),
    }
}
