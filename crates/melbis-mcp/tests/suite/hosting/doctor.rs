use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{expect_failure, expect_success, run_command};
use crate::support::Store;

fn build_doctor_command(store: &Store) -> Command {
    let mut command = store.build_server_command("admin");
    command.arg("doctor");
    command
}

/// Returns the subjects of the lines of `output` that start with `status`.
fn find_subjects<'a>(output: &'a str, status: &str) -> Vec<&'a str> {
    let lines = output.lines().filter_map(|line| line.strip_prefix(status));
    lines.map(|line| line.split_whitespace().next().unwrap()).collect()
}

/// Runs `command` and asserts that only the check of `subject` fails, and that the output contains `hint`.
#[track_caller]
fn assert_only_failure(command: &mut Command, subject: &str, hint: &str) {
    let (is_success, output) = run_command(command);
    assert!(
        !is_success && find_subjects(&output, "FAILED") == [subject] && output.contains(hint),
        "{output}"
    );
}

#[test]
fn healthy_store_passes_and_is_not_modified() {
    let store = Store::new();
    let (tree, notes) = (store.snapshot_site(), store.dump_table("agent_memory"));
    let output = expect_success(&mut build_doctor_command(&store));
    for subject in ["directory", "key", "engine", "database", "files", "PHP"] {
        assert!(find_subjects(&output, "ok").contains(&subject), "{output}");
    }
    assert_eq!((store.snapshot_site(), store.dump_table("agent_memory")), (tree, notes));
}

#[test]
fn missing_local_prerequisite_is_reported() {
    expect_failure(Store::new_empty().build_command().arg("doctor"), "NO_STORE");
    expect_failure(build_doctor_command(&Store::new_demo()).env("PATH", ""), "there is no `php` on the PATH");
}

#[test]
#[ignore = "needs a hosted store"]
fn each_failed_check_is_reported_with_hint() {
    let store = Store::new_hosted();
    let backup_path = store.root().join("aside");
    let assert_failure_without = |path: &std::path::Path, subject, hint| {
        fs::rename(path, &backup_path).unwrap();
        assert_only_failure(&mut build_doctor_command(&store), subject, hint);
        fs::rename(&backup_path, path).unwrap();
    };
    assert_failure_without(
        &store.get_store_directory().join("mcp/connection.ini"),
        "directory",
        "melbis-mcp login",
    );
    assert_only_failure(
        build_doctor_command(&store).env_remove("MELBIS_PASSWORD_FILE"),
        "key",
        "melbis-mcp login",
    );
    assert_failure_without(&store.hosting().get_token_directory(), "engine", "LICENCE_NONE");
    assert_only_failure(build_doctor_command(&store).env_remove("SSL_CERT_FILE"), "TLS", "certificate");
    assert_failure_without(&store.get_site_root().join("mcp-engine"), "gateway", "melbis-mcp install");
    assert_failure_without(
        &store.get_site_root().join("mcp-engine/private/melbis-engine"),
        "gateway",
        "melbis-engine cannot run",
    );

    let directory = store.get_site_root().join("templates/default/statics");
    fs::set_permissions(&directory, Permissions::from_mode(0o555)).unwrap();
    assert_only_failure(&mut build_doctor_command(&store), "files", "./templates/default/statics");
    fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();

    store.set_config("MELBIS_DB_USER_PASS", "no-longer-the-password");
    assert_only_failure(&mut build_doctor_command(&store), "engine", "config.json");
}

#[test]
#[ignore = "needs a hosted store"]
fn exposed_directory_and_demo_mode_produce_warnings() {
    let store = Store::new_hosted();
    fs::remove_file(store.get_site_root().join("mcp-engine/private/.htaccess")).unwrap();
    fs::write(store.get_site_root().join("admin.here"), "").unwrap();
    fs::remove_dir_all(store.hosting().get_token_directory()).unwrap();
    assert_eq!(
        find_subjects(&expect_success(&mut build_doctor_command(&store)), "warning"),
        ["token", "gateway", "demo"]
    );
}

#[test]
fn nonexistent_demo_directory_fails_and_is_not_created() {
    let store = Store::new_empty();
    expect_failure(store.build_command().args(["doctor", "--demo", "melbis-dmeo"]), "no demo in melbis-dmeo");
    assert_eq!(store.root().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs a hosted store"]
fn missing_shop_ini_is_reported_as_cause_of_missing_token() {
    let store = Store::new_hosted();
    fs::remove_dir_all(store.hosting().get_token_directory()).unwrap();
    let get_refusal = || {
        store.start_server("admin").call_refused(
            "session_connect",
            serde_json::json!({"topic": "t"}),
            "LICENCE_NONE",
        )
    };
    for text in [get_refusal(), run_command(&mut build_doctor_command(&store)).1] {
        assert!(text.contains("has no Shop.ini") && text.contains("--store DIR"), "{text}");
    }

    fs::write(store.get_store_directory().join("Shop.ini"), "[Connection]\nAddress=shop.example\n").unwrap();
    assert!(!get_refusal().contains("--store"));
    assert!(
        find_subjects(&run_command(&mut build_doctor_command(&store)).1, "warning").contains(&"Shop.ini")
    );
}
