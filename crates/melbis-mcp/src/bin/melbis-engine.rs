//! The executable that a store's gateway starts for each request.

fn main() -> std::process::ExitCode {
    melbis_engine::gateway::run_gateway()
}
