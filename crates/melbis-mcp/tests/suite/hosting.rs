//! The engine on a hosted store: installation, the gateway, the store's PHP runtime and `doctor`.

mod doctor;
mod first_run;
mod gateway;
mod install;
mod interruptions;
mod library;
mod long_calls;
mod store_php;

use std::process::Command;

/// Runs `command`. Returns whether it succeeded, and its stdout followed by its stderr.
fn run_command(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect_success(command: &mut Command) -> String {
    let (is_success, output) = run_command(command);
    assert!(is_success, "{output}");
    output
}

#[track_caller]
fn expect_failure(command: &mut Command, expected_message: &str) {
    let (is_success, output) = run_command(command);
    assert!(
        !is_success && output.contains(expected_message),
        "expected a failure with {expected_message:?}: {output}"
    );
}
