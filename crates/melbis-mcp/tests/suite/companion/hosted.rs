//! Store selection through the companion, and access to the companion's key.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::support::hosted::PASSWORD;
use crate::support::*;

/// Builds a command that has no saved key, trusts the certificates of `stores` and uses the settings of
/// `stores[0]`.
fn build_command(stores: &[&Store]) -> Command {
    let certificates =
        stores.iter().flat_map(|store| fs::read(store.hosting().web.get_certificate_path()).unwrap());
    let ca_bundle_path = stores[0].root().join("trusted.pem");
    if !ca_bundle_path.exists() {
        fs::write(&ca_bundle_path, certificates.collect::<Vec<_>>()).unwrap();
    }
    let mut command = stores[0].build_command();
    command.env("SSL_CERT_FILE", ca_bundle_path).env("TMPDIR", stores[0].root());
    command
}

fn start_companion(stores: &[&Store], directory: &Path) -> Console {
    Console::spawn_companion(build_command(stores).arg("open").arg(directory), &format!("{PASSWORD}\n"))
}

fn build_note(name: &str) -> Value {
    json!({"name": name, "body": "text"})
}

fn load_note_names(store: &Store) -> Vec<String> {
    store
        .open_db()
        .query_rows("SELECT name FROM {DBNICK}_agent_memory WHERE id > 6 ORDER BY id", &[])
        .unwrap()
}

#[test]
#[ignore = "needs a hosted store"]
fn unpinned_server_follows_companion_without_calling_wrong_store() {
    let (first, second) = (Store::new_hosted(), Store::new_hosted());
    let stores = [&first, &second];
    let start_pinned_agent = |store: &Store| {
        let mut command = build_command(&stores);
        command.arg("--store").arg(store.get_store_directory());
        let mut agent = Agent::start_server(command);
        agent.connect_session("pinned");
        agent
    };
    let first_companion = start_companion(&stores, &first.get_store_directory());
    let (mut unpinned, mut pinned_first) =
        (Agent::start_server(build_command(&stores)), start_pinned_agent(&first));
    unpinned.connect_session("following");
    unpinned.call_ok("memory_save", build_note("before"));

    let mut second_companion = start_companion(&stores, &second.get_store_directory());
    assert!(first_companion.expect_success().contains("another terminal"));
    let refusal = unpinned.call_refused("memory_save", build_note("switched"), "STORE_SWITCHED");
    let has_both_paths =
        stores.iter().all(|store| refusal.contains(store.get_store_directory().to_str().unwrap()));
    assert!(has_both_paths, "{refusal}");
    unpinned.call_refused("remote_exec", json!({"command": "true"}), "STORE_SWITCHED");
    let init = pinned_first.call_ok("session_init", json!({})).data;
    assert_eq!(init["program"], json!({"state": "other", "store": second.get_store_directory()}));
    let mut pinned_second = start_pinned_agent(&second);
    pinned_first.call_ok("memory_save", build_note("pinned"));
    pinned_second.call_ok("memory_save", build_note("also pinned"));

    second_companion.child.kill().unwrap();
    second_companion.child.wait().unwrap();
    assert_eq!(unpinned.call_ok("session_init", json!({})).data["program"]["state"], "closed");
    let _first_companion = start_companion(&stores, &first.get_store_directory());
    unpinned.call_ok("memory_save", build_note("revived"));

    let _second_companion = start_companion(&stores, &second.get_store_directory());
    unpinned.connect_session("following");
    unpinned.call_ok("memory_save", build_note("moved"));
    assert_eq!(load_note_names(&first), ["before", "pinned", "revived"]);
    assert_eq!(load_note_names(&second), ["also pinned", "moved"]);
    let socket_directories = first
        .root()
        .read_dir()
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().join("companion").exists());
    assert_eq!(
        socket_directories.count(),
        2,
        "expected only MELBIS_HOME and the running companion's directory"
    );
}

#[test]
#[ignore = "needs a hosted store"]
fn companion_key_takes_precedence_only_for_matching_login() {
    let store = Store::new_hosted();
    let mut keyless_agent = Agent::start_server(build_command(&[&store]));
    assert!(keyless_agent.call_ok("session_init", json!({})).text.contains("saved"));
    keyless_agent.call_refused("session_connect", json!({"topic": "none"}), "NO_SETTINGS");
    assert!(
        Console::spawn_command(build_command(&[&store]).arg("open"), "wrong\n")
            .expect_failure()
            .contains("WRONG_PASSWORD")
    );
    let _keyless_companion = Console::spawn_companion(build_command(&[&store]).arg("open"), "\n");
    keyless_agent.call_refused("session_connect", json!({"topic": "none"}), "NO_SETTINGS");

    let companion = Console::spawn_companion(
        build_command(&[&store]).args(["open", "--user", "clerk"]),
        &format!("{PASSWORD}\n"),
    );
    let init = keyless_agent.call_ok("session_init", json!({}));
    assert_eq!((&init.data["program"], init.text.as_str()), (&json!({"state": "running", "store": ""}), ""));
    let get_identity =
        |agent: Agent| (agent.session["user"]["login"].clone(), agent.session["user"]["from"].clone());
    keyless_agent.connect_session("held");
    assert_eq!(get_identity(keyless_agent), (json!("clerk"), json!("program")));
    assert_eq!(get_identity(store.start_agent_as("clerk")), (json!("clerk"), json!("program")));
    assert_eq!(get_identity(store.start_agent_as("admin")), (json!("admin"), json!("settings")));
    companion.send_signal("STOP");
    assert_eq!(get_identity(store.start_agent_as("clerk")), (json!("clerk"), json!("settings")));
}

#[test]
#[ignore = "needs a hosted store"]
fn other_os_user_cannot_read_companion_key() {
    let store = Store::new_hosted();
    let _companion = start_companion(&[&store], &store.get_store_directory());
    let info_path = store.root().join("home/companion/open.json");
    let companion_info: Value = serde_json::from_slice(&fs::read(&info_path).unwrap()).unwrap();
    let socket_directory =
        Path::new(companion_info["socket"].as_str().unwrap()).parent().unwrap().metadata().unwrap();
    assert_eq!(
        (socket_directory.mode() & 0o777, socket_directory.uid()),
        (0o700, info_path.metadata().unwrap().uid())
    );
    if socket_directory.uid() != 0 {
        return eprintln!("switching uid requires root; only the socket's permissions were checked");
    }

    // The other user can access the executable, the settings and `open.json`, but not the socket.
    let executable_copy = store.root().join("melbis-mcp");
    fs::copy(env!("CARGO_BIN_EXE_melbis-mcp"), &executable_copy).unwrap();
    fs::set_permissions(store.root(), fs::Permissions::from_mode(0o755)).unwrap();
    Console::spawn_command(
        Command::new("chmod").args(["-R", "a+rwX", "home", "local"]).current_dir(store.root()),
        "",
    )
    .expect_success();
    let call_as = |uid, tool| {
        let mut command = Command::new(&executable_copy);
        command.envs(build_command(&[&store]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        Console::spawn_command(
            command.env_remove("MELBIS_PASSWORD_FILE").uid(uid).gid(uid).args(["call", tool]),
            "",
        )
    };
    assert!(call_as(65534, "session_init").expect_success().contains(r#""state":"silent""#));
    assert!(call_as(65534, "memory_list").expect_failure().starts_with("NO_SETTINGS: "));
    call_as(0, "memory_list").expect_success();
}
