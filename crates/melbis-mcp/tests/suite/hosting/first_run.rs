//! End-to-end test from an empty store directory to an undone edit, with a real credential store.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use walkdir::WalkDir;

use super::{expect_failure, expect_success, run_command};
use crate::support::hosted::{PASSWORD, Service, wait_for_start};
use crate::support::{Agent, Store, json};

/// An unlocked GNOME Keyring on a private D-Bus session bus.
struct Keyring {
    _services: [Service; 2],
    bus_address: String,
}

impl Keyring {
    fn start_daemons(home: &Path) -> Self {
        fs::create_dir(home).unwrap();
        let (socket, log) = (home.join("bus"), home.join("log"));
        let bus_address = format!("unix:path={}", socket.display());
        let build_isolated_command = |executable| {
            let mut command = Service::build_command(executable);
            command.env_clear().env("PATH", "/usr/bin:/bin").env("DBUS_SESSION_BUS_ADDRESS", &bus_address);
            command.env("HOME", home).env("XDG_RUNTIME_DIR", home);
            command
        };
        let daemon = Service::spawn_command(
            build_isolated_command("dbus-daemon").args(["--session", "--nofork", "--address", &bus_address]),
            &log,
        );
        wait_for_start(&log, || socket.exists());
        let unlock_script = "printf test | gnome-keyring-daemon --foreground --unlock --components=secrets";
        let keyring = Service::spawn_command(build_isolated_command("sh").args(["-c", unlock_script]), &log);
        let mut list_bus_names = Command::new("dbus-send");
        list_bus_names.arg(format!("--bus={bus_address}")).args([
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
        ]);
        list_bus_names.arg("org.freedesktop.DBus.ListNames");
        wait_for_start(&log, || run_command(&mut list_bus_names).1.contains("org.freedesktop.secrets"));
        Self { _services: [daemon, keyring], bus_address }
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn install_login_doctor_edit_and_undo_succeed_over_https() {
    let store = Store::new_hosted_without_engine();
    let keyring = Keyring::start_daemons(&store.root().join("desktop"));
    let build_command = |arguments: &[&str]| {
        let mut command = store.build_command();
        command.env("DBUS_SESSION_BUS_ADDRESS", &keyring.bus_address).args(arguments);
        command
    };
    let build_login_command = || {
        let mut command =
            build_command(&["login", &store.hosting().web.get_url(), "--user", "admin", "--store", "local"]);
        command.stdin(File::open(store.hosting().get_password_path()).unwrap());
        command
    };
    fs::create_dir(store.get_store_directory()).unwrap();

    expect_failure(&mut build_login_command(), "melbis-mcp install");
    expect_success(&mut build_command(&["install", "--root", "site"]));
    assert!(expect_success(&mut build_login_command()).contains("LICENCE_NONE"));
    store.hosting().write_token("admin");
    let doctor_output = expect_success(&mut build_command(&["doctor"]));
    assert!(doctor_output.lines().all(|line| line.starts_with("ok ")), "{doctor_output}");

    let (before, mut agent) = (store.snapshot_site(), Agent::start_server(build_command(&[])));
    agent.connect_session("first");
    assert!(agent.session["store"]["url"].as_str().unwrap().starts_with("https://"));
    let edit =
        json!({"path": "units/leaf_page_home.php", "old": "BESTSELLERS = 8", "new": "BESTSELLERS = 4"});
    let edit_result = agent.call_ok("engine_source_edit", json!({"edits": [edit]}));
    assert!(
        fs::read_to_string(store.get_site_root().join("units/leaf_page_home.php"))
            .unwrap()
            .contains("BESTSELLERS = 4")
    );
    agent.undo_change(&edit_result);
    assert_eq!(store.snapshot_site(), before);

    for entry in
        ["local", "home", "desktop"].into_iter().flat_map(|name| WalkDir::new(store.root().join(name)))
    {
        let content = fs::read(entry.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains(PASSWORD));
    }
    assert!(expect_success(&mut build_command(&["logout"])).contains("was removed"));
    expect_failure(&mut build_command(&["doctor"]), "the credential store has no key");
}
