//! Several conversations in one server process.

use crate::support::*;

fn build_brand_rename(id: u32) -> Value {
    json!({"pool": [{"do": "update", "table": "brand", "key": "id", "rows": [{"id": id, "name": "Renamed"}]}]})
}

fn list_renamed_brands(store: &Store) -> Vec<u32> {
    store.open_db().query_rows("SELECT id FROM ms_brand WHERE name = 'Renamed' ORDER BY id", &[]).unwrap()
}

#[test]
fn undo_by_topic_does_not_affect_other_conversations() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    agent.connect_session("first");
    agent.connect_session("second");
    agent.call_ok("engine_db_execute", with_argument(build_brand_rename(1), "session", "first"));
    agent.call_ok("engine_db_execute", with_argument(build_brand_rename(2), "session", "second"));
    agent.call_ok("engine_change_undo", json!({"topic": "second", "session": "second"}));
    assert_eq!(list_renamed_brands(&store), [1]);
}

#[test]
fn with_multiple_sessions_writes_require_a_session_and_reads_default_to_the_latest() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    agent.connect_session("first");
    assert!(
        agent.call_ok("session_connect", json!({"topic": "second"})).text.contains(r#""session": "second""#)
    );
    for (tool, arguments) in
        [("engine_db_execute", build_brand_rename(1)), ("session_clear", json!({"session": ""}))]
    {
        assert!(agent.call_refused(tool, arguments, "BAD_ARGUMENT").contains("first, second"));
    }
    // Rules are accepted per session.
    agent.call_refused(
        "engine_db_execute",
        with_argument(build_brand_rename(1), "session", "second"),
        "NOTES_UNREAD",
    );
    agent.connect_session("second");
    agent.call_refused("shop_page", json!({"post": {"func": "order"}}), "BAD_ARGUMENT");
    agent.call_refused(
        "engine_db_execute",
        with_argument(build_brand_rename(1), "session", "third"),
        "NOT_CONNECTED",
    );
    assert!(agent.call_ok("memory_list", json!({})).text.contains("this call used second"));
    assert_eq!(agent.call_ok("session_clear", json!({"session": "first"})).data["current"], "first");
    assert!(list_renamed_brands(&store).is_empty());
}

#[test]
fn mcp_client_thread_id_selects_the_session() {
    let store = Store::new_demo();
    store.run_sql("DELETE FROM ms_agent_memory");
    let mut agent = store.start_server("admin");
    let mut call_in_thread = |thread_id: &str, tool: &str, arguments: Value| {
        let id = agent.send_request(
            "tools/call",
            json!({"name": tool, "arguments": arguments, "_meta": {"threadId": thread_id}}),
        );
        agent.finish_call(id)
    };
    call_in_thread("a", "session_connect", json!({"topic": "first"}));
    call_in_thread("b", "session_connect", json!({"topic": "second"}));
    assert_eq!(call_in_thread("a", "session_clear", json!({})).data["current"], "first");
    assert_eq!(call_in_thread("b", "session_clear", json!({})).data["current"], "second");
    assert!(call_in_thread("c", "session_clear", json!({})).text.starts_with("BAD_ARGUMENT"));
}
