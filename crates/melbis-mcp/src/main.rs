//! The `melbis-mcp` executable.

fn main() -> std::process::ExitCode {
    melbis_cli::main()
}
