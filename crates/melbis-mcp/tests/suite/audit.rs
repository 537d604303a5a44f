//! Records of a pool in the audit trail, the store's action log and its event table.

use crate::support::*;

fn build_pool(kind: &str, sql: &str) -> Value {
    json!({"pool": [{"do": kind, "sql": sql}]})
}

#[test]
fn failed_pool_is_logged_with_error_code() {
    let store = Store::new();
    let mut agent = store.start_agent();
    agent.call_tool("engine_db_execute", build_pool("modify", "UPDATE ms_store SET absent = 1"));
    agent.call_tool("engine_db_select", build_pool("select", "SELECT pass_key FROM ms_user"));
    agent.call_ok("engine_db_select", build_pool("select", "SELECT 1"));
    let sql = "SELECT command, refusal FROM ms_mcp_log WHERE command LIKE 'db.%' ORDER BY id";
    let rows: Vec<(String, Option<String>)> = store.open_db().query_rows(sql, &[]).unwrap();
    assert_eq!(json!(rows), json!([["db.execute", "SQL_ERROR"], ["db.read", "ACCESS_DENIED"]]));
}

#[test]
fn only_applied_pool_raises_event() {
    let store = Store::new();
    store.run_sql("UPDATE ms_oper SET event_key = 'kWritten' WHERE command = 'AGENT_ENGINE_DB_EXECUTE'");
    let mut agent = store.start_agent();
    let valid_pool = build_pool("modify", "UPDATE ms_store SET how = 7 WHERE id = 1");
    agent.call_tool("engine_db_execute", build_pool("modify", "UPDATE ms_store SET absent = 1"));
    agent.call_ok("engine_db_execute", with_argument(valid_pool.clone(), "dry_run", true));
    assert_eq!(store.dump_table("user_event").len(), 0);
    agent.call_ok("engine_db_execute", valid_pool);
    assert_eq!(store.dump_table("user_event").len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn event_invalidates_cache_of_event_table() {
    let store = Store::new();
    store.run_sql("UPDATE ms_oper SET event_key = 'kNoteSaved' WHERE command = 'AGENT_MEMORY_SAVE'");
    let list_cache_keys_php = "echo implode(' ', array_column(apcu_cache_info()['cache_list'], 'info'));";
    crate::shop::write_php_script(&store, "marks.php", list_cache_keys_php);
    let mut agent = store.start_agent();
    assert!(!agent.call_ok("shop_page", json!({"url": "/marks.php"})).text.contains("user_event"));
    agent.call_ok("memory_save", json!({"name": "note", "body": "text"}));
    assert!(agent.call_ok("shop_page", json!({"url": "/marks.php"})).text.contains("user_event"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a hosted store"]
fn action_log_records_tool_name() {
    let store = Store::new_hosted();
    let mut agent = store.start_agent();
    store.set_config("MELBIS_USER_LOG", true);
    let template = "templates/default/units/leaf_page_home/new.htm";
    let calls = [
        ("engine_html_add", json!({"path": template})),
        ("engine_html_save", json!({"path": template, "content": "Tea"})),
        ("engine_source_edit", json!({"edits": [{"path": template, "old": "Tea", "new": "Coffee"}]})),
        ("engine_whole_load", json!({"path": template, "output": "new.htm"})),
        ("engine_static_dir_add", json!({"path": "templates/default/statics/new"})),
        ("engine_db_select", build_pool("select", "SELECT 1")),
        ("engine_change_list", json!({})),
        ("repo_list", json!({})),
    ];
    let expected = calls.map(|(tool, arguments)| {
        agent.call_ok(tool, arguments);
        format!("AGENT_{}", tool.to_uppercase())
    });
    assert_eq!(
        store.open_db().query_rows::<String>("SELECT command FROM ms_user_log ORDER BY id", &[]).unwrap(),
        expected
    );
}
