//! `session_*`, and store selection.

mod conversations;
mod default_schema;

use std::fs;

use crate::support::*;

#[test]
fn demo_is_created_on_connect_and_not_on_startup() {
    let store = Store::new_demo();
    let demo_directory = store.root().join("Новый магазин");
    let mut command = store.build_command();
    command.arg("--demo").arg(&demo_directory);
    let mut agent = Agent::start_server(command);
    agent.call_method("tools/list", json!({}));
    assert_eq!(agent.call_ok("session_init", json!({})).data["connect"], true);
    assert!(!demo_directory.exists() && !store.root().join("home").exists());

    let connected = agent.call_ok("session_connect", json!({"topic": "first"}));
    assert_eq!(
        connected.data["folder"],
        json!(demo_directory.join("local").join("mcp").join("test").join("first"))
    );
    assert_eq!((&connected.data["demo"], &connected.data["user"]["login"]), (&json!(true), &json!("admin")));
    assert!(connected.text.contains("no licence is checked"));
}

#[test]
fn demo_does_not_overwrite_an_existing_site() {
    let store = Store::new_demo();
    let existing_project = store.root().join("project");
    fs::create_dir_all(existing_project.join("site")).unwrap();
    fs::write(existing_project.join("site/index.php"), "mine").unwrap();
    let mut command = store.build_command();
    command.arg("--demo").arg(&existing_project);
    Agent::start_server(command).call_refused("session_connect", json!({"topic": "t"}), "LOCAL_FILE");
    assert_eq!(fs::read_to_string(existing_project.join("site/index.php")).unwrap(), "mine");
}

#[test]
fn connect_returns_the_user_profile() {
    let store = Store::new();
    let data = store.start_server("clerk").call_ok("session_connect", json!({"topic": "t"})).data;
    let user = json!({"id": 2, "login": "clerk", "name": "Sales clerk", "options": {"DESK": "north"}, "from": "settings"});
    assert_eq!(data["user"], user);
    assert_eq!((&data["group"]["skey"], &data["tools"]), (&json!("SALES"), &json!(3)));
    assert_eq!(data["memory"], json!({"notes": 4, "critical": 1}));
    let granted = data["granted"].as_array().unwrap();
    assert!(granted.contains(&json!("memory_save")) && granted.contains(&json!("shop_page")));
    assert!(!granted.contains(&json!("engine_php_load")));
}

#[test]
fn open_tasks_are_counted_by_responsible_user() {
    let store = Store::new();
    store.run_sql("DELETE FROM {DBNICK}_user_task");
    store.run_sql(
        "INSERT INTO {DBNICK}_user_task (user_id, exec_id, state_key) VALUES \
         (1, 2, 'kNew'), (1, 2, 'kNew'), (1, 2, 'kHold'), (2, 1, 'kDone'), (2, 1, 'kClose')",
    );
    let build_entry = |state, name, count| json!({"state": state, "name": name, "count": count});
    let expected = json!({
        "waiting": [build_entry("kDone", "Done", 1), build_entry("kNew", "New", 2)],
        "given": [build_entry("kDone", "Done", 1)],
    });
    assert_eq!(store.start_agent_as("clerk").session["tasks"], expected);
}

#[test]
fn connect_reports_missing_memory_and_tool_permissions() {
    let store = Store::new();
    store.run_sql("DELETE FROM {DBNICK}_oper_right WHERE group_id = 2");
    let mut clerk = store.start_server("clerk");
    let connected = clerk.call_ok("session_connect", json!({"topic": "t", "prepare": ["memory"]}));
    assert!(connected.data["memory"].is_null() && connected.data["tools"].is_null());
    assert!(
        connected.text.contains("AI Assistant -> Memory -> Load")
            && connected.text.contains("Tools -> Get list")
    );
    assert!(!connected.text.contains("pprice"), "the critical note leaked");
    clerk.call_ok("session_clear", json!({}));
}

#[test]
fn invalid_or_existing_topic_does_not_affect_the_open_session() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let cached_file = store.get_store_directory().join("mcp/test/test/kept.txt");
    fs::write(&cached_file, "12345").unwrap();
    for topic in [json!(null), json!("a/b"), json!(".."), json!("чай"), json!("NUL"), json!("x".repeat(65))]
    {
        agent.call_refused("session_connect", json!({"topic": topic}), "BAD_ARGUMENT");
    }
    assert!(
        agent.call_refused("session_connect", json!({"topic": "test"}), "TOPIC_TAKEN").contains("5 bytes")
    );
    agent.call_ok("session_clear", json!({}));

    let reconnected = agent.call_ok("session_connect", json!({"topic": "test", "continue": true}));
    assert_eq!(reconnected.data["cache"], json!({"topics": 1, "size": 5}));
    assert!(cached_file.exists());
}

#[test]
fn failed_connect_ends_only_its_session_and_does_not_reserve_the_topic() {
    let store = Store::new();
    let mut agent = store.start_agent();
    fs::write(store.get_site_root().join("shop.lock"), "").unwrap();
    agent.call_refused("session_connect", json!({"topic": "next"}), "SHOP_IS_LOCK");
    agent.call_refused("memory_list", json!({}), "SHOP_IS_LOCK");
    agent.call_refused("session_connect", json!({"topic": "test", "continue": true}), "SHOP_IS_LOCK");
    agent.call_refused("memory_list", json!({}), "NOT_CONNECTED");
    fs::remove_file(store.get_site_root().join("shop.lock")).unwrap();
    agent.call_ok("session_connect", json!({"topic": "next"}));
}

#[test]
fn pipelined_calls_wait_for_connect() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    agent.start_call("session_connect", json!({"topic": "t"}));
    agent.call_ok("memory_list", json!({}));
}

#[test]
fn clear_removes_only_listed_topics_and_none_if_a_name_is_invalid() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let old_topic_directory = store.get_store_directory().join("mcp/test/old");
    fs::create_dir_all(old_topic_directory.join("pages")).unwrap();
    fs::write(old_topic_directory.join("pages/index.html"), "123").unwrap();
    let list_result = agent.call_ok("session_clear", json!({})).data;
    assert_eq!(
        (&list_result["current"], &list_result["size"], &list_result["topics"][0]["topic"]),
        (&json!("test"), &json!(3), &json!("old"))
    );

    agent.call_refused("session_clear", json!({"topics": ["old", ".."]}), "BAD_ARGUMENT");
    agent.call_refused("session_clear", json!({"topics": "old"}), "BAD_ARGUMENT");
    assert!(old_topic_directory.exists());
    let cleared = agent.call_ok("session_clear", json!({"topics": ["old", "test", "no-such"]})).data;
    assert_eq!(cleared, json!({"removed": ["old", "test"], "missing": ["no-such"]}));
    assert!(!old_topic_directory.exists());
    agent.call_ok("memory_load", json!({"id": 2, "output": "mcp/test/test"}));
}

#[test]
fn each_missing_store_setting_has_a_distinct_refusal() {
    let store = Store::new_demo();
    let directory = store.root().join("Чайная лавка");
    let assert_connect_refused = |flags: &[&str], code, can_connect: bool| {
        let mut command = store.build_command();
        command.args(flags);
        let mut agent = Agent::start_server(command);
        let init = agent.call_ok("session_init", json!({}));
        assert!(init.data["connect"] == can_connect && !init.text.is_empty());
        agent.call_refused("session_connect", json!({"topic": "t"}), code)
    };
    assert_connect_refused(&[], "NO_STORE", false);
    assert_connect_refused(&["--store"], "NO_SUCH_STORE", false);
    assert_connect_refused(&["--store", directory.to_str().unwrap()], "NO_SUCH_STORE", false);

    fs::create_dir_all(store.root().join("home")).unwrap();
    fs::create_dir(&directory).unwrap();
    let shop_list = format!("\u{feff}[Stores]\r\nLast={0}\r\n[Tea]\r\nFolder={0}\r\n", directory.display());
    fs::write(store.root().join("home/ShopList.ini"), shop_list).unwrap();
    assert_connect_refused(&[], "NO_SHOP_INI", true);
    fs::write(directory.join("Shop.ini"), "[Connection]\nUrl=localhost:9\n").unwrap();
    assert!(assert_connect_refused(&["--store", "Чайная лавка/"], "NO_SETTINGS", true).contains("no login"));
    assert!(assert_connect_refused(&["--user", "nobody"], "NO_SETTINGS", true).contains("melbis-mcp login"));
}
