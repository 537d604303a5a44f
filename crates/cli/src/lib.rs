//! The subcommands of `melbis-mcp`. This crate only assembles the other crates and does terminal I/O.
#![allow(clippy::print_stdout, reason = "only `serve` has the protocol on stdout, and it prints nothing")]

mod call;
mod demo;
mod doctor;
mod install;
mod login;
mod open;
mod options;
mod setup;
mod ssh;
mod terminal;
mod wizard;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgAction, Parser, Subcommand};

use options::ServerOptions;

/// How long shutdown waits for a blocking thread of the engine or of a credential store.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Lets an AI agent work in a Melbis Shop store. With no command, serves MCP on stdio.
#[derive(Parser)]
#[command(name = "melbis-mcp", version)]
struct Arguments {
    #[command(flatten)]
    options: ServerOptions,
    /// Log to standard error: -v calls and requests, -vv steps, -vvv journal records. Overrides MELBIS_LOG
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Call(call::Call),
    Install(install::Install),
    Login(login::Login),
    Logout(login::Logout),
    Open(open::Open),
    Setup(setup::Setup),
    Doctor(doctor::Doctor),
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    melbis_engine::init_logging(arguments.verbose);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(dispatch_command(arguments));
        runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        result
    });
    result.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    })
}

async fn dispatch_command(Arguments { options, command, .. }: Arguments) -> Result<ExitCode> {
    match command {
        None if wizard::should_run() => wizard::run_wizard().await?,
        None => options.serve_stdio().await?,
        Some(Command::Demo(demo)) => demo.run_command().await?,
        Some(Command::Call(call)) => return call.run_command(options).await,
        Some(Command::Install(install)) => install.run_command().await?,
        Some(Command::Doctor(doctor)) => return Ok(doctor.run_command(options).await),
        Some(Command::Login(login)) => login.run_command(options).await?,
        Some(Command::Logout(logout)) => logout.run_command(options)?,
        Some(Command::Open(open)) => open.run_command(options).await?,
        Some(Command::Setup(setup)) => setup.run_command(options)?,
    }
    Ok(ExitCode::SUCCESS)
}
