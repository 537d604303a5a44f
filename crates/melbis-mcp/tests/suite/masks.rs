//! Text that contains a masked secret cannot be written back.

use std::fs;

use crate::support::*;

const TEXT: &str = "Pay with sk-live-0123456789.";
const TABLES: [&str; 4] = ["agent_memory", "agent_repo_topic", "agent_repo_store", "store"];

#[test]
fn every_write_tool_rejects_masked_text() {
    let store = Store::new();
    store.set_config("PAYMENT_KEY", "sk-live-0123456789");
    store.run_sql(&format!("UPDATE {{DBNICK}}_agent_memory SET body = '{TEXT}' WHERE id = 5"));
    store.run_sql(&format!("UPDATE {{DBNICK}}_store SET descr = '{TEXT}' WHERE id = 1"));
    let mut agent = store.start_agent();
    let read_state = || (store.snapshot_site(), TABLES.map(|table| store.dump_table(table)));
    let before = read_state();

    let masked = agent.call_ok("memory_load", json!({"id": 5})).data["notes"][0]["body"].take();
    assert_eq!(masked, "Pay with <hidden secret>.");
    let sql = "SELECT id, descr FROM {DBNICK}_store WHERE id = 1";
    agent
        .call_ok("engine_db_select", json!({"pool": [{"do": "select", "sql": sql, "output": "rows.jsonl"}]}));
    fs::write(store.get_store_directory().join("copy.txt"), masked.as_str().unwrap()).unwrap();

    let update = json!({"do": "update", "table": "store", "key": "id", "rows_source": "rows.jsonl"});
    let modify =
        json!({"do": "modify", "sql": "UPDATE {DBNICK}_store SET descr = :D", "params": {"d": masked}});
    for (tool, arguments) in [
        ("memory_save", json!({"id": 5, "body": masked})),
        ("memory_save", json!({"id": 5, "body_source": "copy.txt"})),
        ("repo_write", json!({"action": "topic_update", "topic": 1, "descr": masked})),
        ("repo_write", json!({"action": "store_write", "topic": 1, "author": "test", "body": masked})),
        ("engine_db_execute", json!({"pool": [update]})),
        ("engine_db_execute", json!({"pool": [modify]})),
        ("engine_static_save", json!({"path": "robots.txt", "content": masked})),
        ("engine_static_add", json!({"path": "moved.txt", "content_source": "copy.txt"})),
        (
            "tool_run",
            json!({"unit": "LEAF_AGENT_PRODUCTS", "command": "CmdFind", "params": {"text": masked}}),
        ),
        ("shop_page", json!({"post": {"descr": [masked]}})),
        ("shop_module", json!({"url": "/?mod=leaf_web_orders", "post": {"descr": masked}})),
        ("shop_agent", json!({"mod": "agent_sample", "params": {"descr": masked}})),
        ("remote_exec", json!({"command": format!("echo {masked} > keys.txt")})),
        ("remote_save", json!({"path": "/tmp/keys.txt", "content": masked})),
        ("remote_save", json!({"path": "/tmp/keys.txt", "content_source": "copy.txt"})),
    ] {
        let refusal = agent.call_refused(tool, arguments, "BAD_ARGUMENT");
        assert!(refusal.contains("a placeholder that would overwrite a secret"), "{tool}: {refusal}");
    }
    assert!(read_state() == before);
}

#[test]
fn text_around_a_secret_can_be_modified() {
    let store = Store::new();
    store.set_config("PAYMENT_KEY", "sk-live-0123456789");
    store.run_sql(&format!("UPDATE {{DBNICK}}_store SET descr = '{TEXT}' WHERE id = 1"));
    let sql = "UPDATE {DBNICK}_store SET descr = REPLACE(descr, 'Pay', '<hidden>Buy</hidden>') WHERE id = 1";
    store.start_agent().call_ok("engine_db_execute", json!({"pool": [{"do": "modify", "sql": sql}]}));
    assert_eq!(
        store.open_db().query_first("SELECT descr FROM {DBNICK}_store WHERE id = 1", &[]),
        Ok(Some("<hidden>Buy</hidden> with sk-live-0123456789.".to_owned()))
    );
}
