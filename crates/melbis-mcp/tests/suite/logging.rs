//! Diagnostic logging: `-v`, `MELBIS_LOG`, and the request id that links the client's log to the engine's.

use crate::support::*;

const SECRET: &str = "q7Zk3vXw9TbN5mRc";

/// Makes a write, a failed write and a read that involve `SECRET`, and returns the server's standard error.
fn capture_log(store: &Store, flags: &[&str], level: &str) -> String {
    store.set_config("PAYMENT_KEY", SECRET);
    let mut command = store.build_server_command("admin");
    command.args(flags).env("MELBIS_LOG", level);
    let mut agent = Agent::start_server(command);
    agent.connect_session("logging");
    let modify = |sql: String| json!({"pool": [{"do": "modify", "sql": sql}]});
    agent
        .call_ok("engine_db_execute", modify(format!("UPDATE ms_store SET descr = '{SECRET}' WHERE id = 1")));
    assert!(
        agent.call_tool("engine_db_execute", modify(format!("UPDATE ms_store SET {SECRET} = 1"))).is_error
    );
    agent.call_ok("engine_search", json!({"keyword": SECRET}));
    assert!(agent.call_tool(SECRET, json!({})).is_error);
    agent.read_stderr()
}

/// Checks that the engine logged the commit and the failure under the ids of the client's requests.
fn assert_linked_logs(client_log: &str, engine_log: &str) {
    let requests = client_log.lines().filter(|line| line.contains(r#"command="db.execute""#));
    let requests = requests.filter(|line| line.contains(r#"tool{name="engine_db_execute"}"#));
    let ids = Vec::from_iter(requests.map(|line| &line.split_once("request{id=\"").unwrap().1[..32]));
    assert_eq!(ids.len(), 2, "{client_log}");
    for (id, event) in ids.into_iter().zip(["committed", r#"refused code="SQL_ERROR""#]) {
        assert!(engine_log.lines().any(|line| line.contains(id) && line.contains(event)), "{engine_log}");
    }
    assert!(!client_log.contains(SECRET) && !engine_log.contains(SECRET));
}

#[test]
fn nothing_is_logged_by_default() {
    assert_eq!(capture_log(&Store::new(), &[], ""), "");
}

#[test]
fn trace_log_links_client_and_engine_without_secrets() {
    let log = capture_log(&Store::new_demo(), &[], "trace");
    assert_linked_logs(&log, &log);
}

#[test]
fn verbose_flag_overrides_the_environment() {
    let log = capture_log(&Store::new(), &["-v"], "off");
    assert!(log.contains(" INFO ") && !log.contains("DEBUG"), "{log}");
}

#[test]
fn invalid_level_is_reported_once() {
    let log = capture_log(&Store::new(), &[], "loud");
    assert!(log.lines().count() == 1 && log.contains("MELBIS_LOG is ignored"), "{log}");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a hosted store"]
fn hosted_engine_logs_to_the_web_servers_error_log() {
    let store = Store::new_hosted();
    let htaccess = store.get_site_root().join("mcp-engine/.htaccess");
    std::fs::write(&htaccess, std::fs::read_to_string(&htaccess).unwrap() + "SetEnv MELBIS_LOG trace\n")
        .unwrap();
    let client_log = capture_log(&store, &["-vvv"], "");
    let engine_log =
        String::from_iter(store.hosting().web.apaches.iter().map(|apache| apache.read_error_log()));
    assert_linked_logs(&client_log, &engine_log);
}
