//! Access control for local files on the user's computer.

mod backups;

use std::fs;

use crate::support::*;

fn assert_path_denied(agent: &mut Agent, path: &str) {
    agent.call_refused("memory_save", json!({"name": "n", "body_source": path}), "ACCESS_DENIED");
    agent.call_refused("engine_map_tree", json!({"output": path}), "ACCESS_DENIED");
}

#[test]
fn paths_outside_store_directory_are_denied() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    let outside_path = store.root().join("outside.txt");
    fs::write(&outside_path, "private").unwrap();
    for path in [
        outside_path.to_str().unwrap(),
        "../outside.txt",
        "absent/../../outside.txt",
        "../local-twin/new.txt",
    ] {
        assert_path_denied(&mut agent, path);
    }
    assert_eq!(fs::read_to_string(outside_path).unwrap(), "private");
}

#[cfg(unix)]
#[test]
fn symlinks_to_denied_paths_are_denied() {
    use std::os::unix::fs::symlink;
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    symlink(store.root(), store.get_store_directory().join("up")).unwrap();
    symlink(store.root().join("absent.txt"), store.get_store_directory().join("dangling")).unwrap();
    symlink(
        store.get_store_directory().join("mcp/keys.json"),
        store.get_store_directory().join("harmless.txt"),
    )
    .unwrap();
    for path in ["up/store.sqlite", "up/new.txt", "dangling", "harmless.txt"] {
        assert_path_denied(&mut agent, path);
    }
    assert!(!store.root().join("absent.txt").exists());
}

#[test]
fn settings_keys_tokens_and_mcp_client_config_are_denied() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for path in [
        "Shop.ini",
        "SHOP.INI. ",
        "tokens/admin-2027-01-01.lic",
        "mcp/connection.ini",
        "mcp/keys.json",
        "mcp/test/../keys.json",
        "DATABASE.FDB",
        "claude.bat",
        ".mcp.json",
        "CLAUDE.local.md",
        ".claude/settings.json",
        "mcp/test/test/AGENTS.md",
    ] {
        assert_path_denied(&mut agent, path);
    }
    agent.call_ok("engine_map_tree", json!({"output": "site/tokens/map.ini"}));
}

#[test]
fn allow_dir_permits_directory_except_protected_files() {
    let store = Store::new_demo();
    fs::write(store.root().join("note.html"), "from outside").unwrap();
    let mut command = store.build_server_command("admin");
    command.args(["--allow-dir", "."]);
    let mut agent = Agent::start_server(command);
    agent.connect_session("t");
    agent.call_ok("memory_save", json!({"id": 5, "body_source": "../note.html"}));
    assert_eq!(agent.call_ok("memory_load", json!({"id": 5})).data["notes"][0]["body"], "from outside");
    for path in ["../home/ShopList.ini", "../home/Engine/MCP/engine.md", "../local/mcp/keys.json"] {
        assert_path_denied(&mut agent, path);
    }
}

#[test]
#[cfg(unix)]
fn windows_path_is_refused_on_unix() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    for output in [r"C:\x\a.txt", "C:/x/a.txt", r"x\a.txt"] {
        agent.call_refused(
            "engine_whole_load",
            json!({"path": "robots.txt", "output": output}),
            "BAD_ARGUMENT",
        );
    }
    assert_eq!(
        Vec::from_iter(
            store
                .get_store_directory()
                .read_dir()
                .unwrap()
                .flatten()
                .filter(|entry| entry.file_name() != "mcp" && entry.file_name() != "tokens")
        )
        .len(),
        0
    );
}
