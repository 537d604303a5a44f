//! The demo's PHP server, and the `doctor` checks of the storefront runtime.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::support::*;

const ASSUMPTIONS: [&str; 9] =
    ["history", "options", "start-up", "calls", "marks", "locks", "unit-run", "agent-key", "report"];

/// Runs `doctor` and returns its output line for each assumption that it checked.
fn run_assumption_checks(store: &Store) -> Vec<String> {
    let output = store.build_server_command("admin").arg("doctor").output().unwrap();
    let is_assumption =
        |line: &&str| line.split_whitespace().nth(1).is_some_and(|subject| ASSUMPTIONS.contains(&subject));
    String::from_utf8(output.stdout).unwrap().lines().filter(is_assumption).map(String::from).collect()
}

fn replace_in_file(store: &Store, path: &str, old: &str, new: &str) {
    let (file, text) =
        (store.get_site_root().join(path), fs::read_to_string(store.get_site_root().join(path)).unwrap());
    assert!(text.contains(old), "{path} lacks {old}");
    fs::write(file, text.replace(old, new)).unwrap();
}

#[test]
fn doctor_checks_each_documented_assumption_without_side_effects() {
    let store = Store::new();
    let db = store.open_db();
    let tables =
        Vec::from_iter(db.list_table_names().unwrap().into_iter().filter(|name| !name.contains("_mcp_")));
    let read_state = || {
        (
            store.snapshot_site(),
            Vec::from_iter(tables.iter().map(|table| store.dump_table(db.to_unprefixed_name(table)))),
        )
    };
    let before = read_state();

    let lines = run_assumption_checks(&store);
    assert!(
        lines.len() == ASSUMPTIONS.len() && lines.iter().all(|line| line.starts_with("ok")),
        "{lines:#?}"
    );
    assert!(read_state() == before);
    let documentation = include_str!("../../../../../docs/assumptions.md");
    assert!(ASSUMPTIONS.iter().all(|name| documentation.contains(&format!("`{name}`"))));
}

#[test]
fn doctor_detects_an_incompatible_runtime() {
    let store = Store::new();
    store.run_sql("INSERT INTO {DBNICK}_user_file_version (path) VALUES ('/var/www/html/index.php')");
    store.run_sql("DROP TABLE {DBNICK}_user_key_set");
    replace_in_file(&store, "core/class/CacheCalls.php", "CacheStaticClear", "CacheQueryClear");
    replace_in_file(&store, "core/class/SqlCalls.php", "$checkAffected && ", "");
    replace_in_file(&store, "core/class/SqlCalls.php", ":NOW, 1 FROM", ":NOW, 0 FROM");
    replace_in_file(&store, "core/class/Runtime.php", "$function, $arguments)", "$function, [$arguments])");
    replace_in_file(&store, "core/class/Runtime.php", "'sql_time'", "'db_seconds'");
    replace_in_file(&store, "agent.php", "MELBIS_AGENT_SECRET_", "AGENT_KEY_");
    let lines = run_assumption_checks(&store);
    let passed = Vec::from_iter(lines.iter().filter(|line| line.starts_with("ok")));
    assert!(
        lines.len() == ASSUMPTIONS.len() && passed.len() == 1 && passed[0].contains("start-up"),
        "{lines:#?}"
    );

    replace_in_file(&store, "units/melbis.php", "Runtime::boot();", "exit('No licence');");
    assert!(
        run_assumption_checks(&store).iter().any(|line| line.starts_with("FAILED")
            && line.contains("start-up")
            && line.contains("No licence"))
    );
}

/// Starts the demo with each of `variables` set to a directory without PHP, and asserts that only the
/// tools that require PHP fail, with `expected_text` in the refusal.
fn assert_php_is_required(variables: &[&str], expected_text: &str) {
    let store = Store::new_demo();
    let mut command = store.build_server_command("admin");
    command.envs(variables.iter().map(|name| (name, store.get_site_root())));
    let mut agent = Agent::start_server(command);
    agent.connect_session("test");
    let step = json!({"unit": "LEAF_AGENT_STOCK", "command": "CmdLow"});
    for (tool, arguments) in [
        ("shop_page", json!({})),
        ("shop_module", json!({"url": "/"})),
        ("shop_agent", json!({"mod": "agent_sample"})),
        ("tool_run", step.clone()),
        ("tool_pool", json!({"pool": [step]})),
    ] {
        let refusal = agent.call_refused(tool, arguments, "NO_PHP");
        assert!(refusal.contains(expected_text) && refusal.contains("php-apcu"), "{refusal}");
    }
    let edit = json!({"path": "templates/default/statics/site/base.css", "old": "#2f6b4f", "new": "#000"});
    let price_update = json!({"do": "modify", "sql": "UPDATE {DBNICK}_store SET price = 9 WHERE id = 1"});
    for (tool, arguments) in [
        ("tool_list", json!({})),
        ("tool_export", json!({})),
        ("shop_download", json!({})),
        ("engine_source_edit", json!({"edits": [edit]})),
        ("engine_db_execute", json!({"pool": [price_update]})),
        ("engine_dev_cache_clear", json!({"type": "static"})),
    ] {
        agent.call_ok(tool, arguments);
    }
}

#[test]
fn missing_php_fails_only_the_tools_that_require_it() {
    assert_php_is_required(&["PATH"], "no `php`");
}

#[test]
fn missing_php_extensions_are_reported() {
    // Without ini files PHP loads no shared extension, and APCu is always a shared extension.
    assert_php_is_required(&["PHP_INI_SCAN_DIR", "PHPRC"], "apcu");
}

#[test]
fn demo_server_is_shared_with_the_agent_and_php_exits_when_it_is_killed() {
    let store = Store::new_demo();
    let mut command = store.build_command();
    let mut server =
        command.arg("demo").arg(store.root()).arg("--serve").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines
        .find_map(|line| Some(line.split_once("is at http://")?.1.split('/').next()?.to_owned()))
        .unwrap();

    let mut stream = TcpStream::connect(&address).unwrap();
    stream.write_all(b"GET /?id=1 HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    assert!(page.contains("Sencha, 50 g"));
    assert_eq!(store.start_agent().call_ok("shop_page", json!({})).data["url"], format!("http://{address}/"));

    server.kill().unwrap();
    server.wait().unwrap();
    wait_until("PHP has exited", || !is_php_running(&store));
}

#[test]
fn php_exits_when_the_mcp_server_is_killed() {
    let store = Store::new_demo();
    let mut agent = store.start_agent();
    agent.call_ok("shop_page", json!({}));
    assert!(is_php_running(&store));
    agent.child.kill().unwrap();
    wait_until("PHP has exited", || !is_php_running(&store));
}

/// The supervisor, the server and its workers all have the demo directory in their arguments.
fn is_php_running(store: &Store) -> bool {
    !Process::find_by_path(&store.root().join("php")).is_empty()
}
