//! Interoperability with the official MCP client SDKs: each edits a module and undoes the edit.

use std::path::Path;
use std::process::Command;

use crate::support::*;

fn assert_client_edits_and_undoes(interpreter: &str, script_arguments: &[&str]) {
    let clients_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/clients");
    let store = Store::new();
    let before = store.snapshot_site();
    let server_command = store.build_server_command("admin");
    let executable =
        if interpreter.contains('/') { clients_directory.join(interpreter) } else { interpreter.into() };
    let output = Command::new(executable)
        .current_dir(&clients_directory)
        .args(script_arguments)
        .arg("units/leaf_basket.php")
        .arg(server_command.get_program())
        .args(server_command.get_args())
        .envs(server_command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .output()
        .expect("cannot start the MCP client; run `cargo xtask prepare`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report, json!({"tools": 69, "edited": "<?php // правка"}));
    assert_eq!(store.snapshot_site(), before);
}

#[test]
fn typescript_sdk_v1_edits_and_undoes() {
    assert_client_edits_and_undoes("node", &["edit-and-undo.mjs", "1"]);
}

#[test]
fn typescript_sdk_v2_edits_and_undoes() {
    assert_client_edits_and_undoes("node", &["edit-and-undo.mjs", "2"]);
}

#[test]
fn python_sdk_edits_and_undoes() {
    assert_client_edits_and_undoes(".venv/bin/python", &["edit_and_undo.py"]);
}
