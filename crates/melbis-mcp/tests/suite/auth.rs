//! Authentication and authorization of engine requests.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

/// Formats the time of day `minutes` from now in UTC, the store's time zone.
fn format_time_in_minutes(minutes: i64) -> String {
    (Timestamp::now() + SignedDuration::from_mins(minutes)).strftime("%H:%M:%S").to_string()
}

fn update_memory_list_operation(store: &Store, assignments: &str) {
    store.run_sql(&format!("UPDATE {{DBNICK}}_oper SET {assignments} WHERE command = 'AGENT_MEMORY_LIST'"));
}

#[test]
fn blocked_user_or_revoked_permission_is_denied_on_next_call() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    store.run_sql("DELETE FROM {DBNICK}_oper_right WHERE oper_id = 409");
    assert!(
        clerk
            .call_refused("memory_list", json!({}), "ACCESS_DENIED")
            .contains("lacks the permission AGENT_MEMORY_LIST")
    );
    store.start_agent().call_ok("memory_list", json!({}));

    store.run_sql("INSERT INTO {DBNICK}_oper_right (id, oper_id, user_id) VALUES (900, 409, 2)");
    clerk.call_ok("memory_list", json!({}));
    store.run_sql("UPDATE {DBNICK}_user SET is_blocked = 1 WHERE id = 2");
    assert!(clerk.call_refused("memory_list", json!({}), "ACCESS_DENIED").contains("blocked"));
    clerk.call_refused("session_connect", json!({"topic": "again"}), "ACCESS_DENIED");
}

#[test]
fn new_permission_requires_new_session_and_code_write_implies_read() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    store.run_sql("INSERT INTO {DBNICK}_oper_right (id, oper_id, group_id) VALUES (900, 431, 2)");
    clerk.call_refused("engine_map_tree", json!({}), "ACCESS_DENIED");
    clerk.connect_session("again");
    clerk.call_ok("engine_map_tree", json!({}));
}

#[test]
fn allowed_hours_apply_to_administrators_and_can_span_midnight() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let format_allowed_hours = |from, to| {
        format!(
            "allow_from = '2000-01-01 {}', allow_to = '2000-01-01 {}'",
            format_time_in_minutes(from),
            format_time_in_minutes(to)
        )
    };
    for (from, to) in [(60, 120), (60, -60)] {
        update_memory_list_operation(&store, &format_allowed_hours(from, to));
        agent.call_refused("memory_list", json!({}), "COMMAND_TIMEOUT");
    }
    for (from, to) in [(-60, 60), (120, 60)] {
        update_memory_list_operation(&store, &format_allowed_hours(from, to));
        agent.call_ok("memory_list", json!({}));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn operation_is_refused_above_load_limit() {
    let store = Store::new();
    let mut agent = store.start_agent();
    update_memory_list_operation(&store, "load_max_1 = 99999");
    agent.call_ok("memory_list", json!({}));
    // The load average of an idle machine also exceeds -1.
    update_memory_list_operation(&store, "load_max_15 = -1");
    agent.call_refused("memory_list", json!({}), "COMMAND_LOAD_MAX");
}

#[test]
fn ip_allowlist_exempts_administrators() {
    let store = Store::new();
    let (mut admin, mut clerk) = (store.start_agent(), store.start_agent_as("clerk"));
    store.set_config("MELBIS_IP_LIST", "192.0.2.*");
    assert!(clerk.call_refused("memory_list", json!({}), "IP_BLOCKED").contains("127.0.0.1"));
    admin.call_ok("memory_list", json!({}));
    store.set_config("MELBIS_IP_LIST", "192.0.2.*, 127.0.0.0-127");
    clerk.call_ok("memory_list", json!({}));
}

#[test]
fn calls_warn_before_backup_window_and_are_refused_during_it() {
    let store = Store::new();
    let mut agent = store.start_agent();
    store.set_config("MELBIS_BACKUP_TIME_END", format_time_in_minutes(60));
    store.set_config("MELBIS_BACKUP_TIME_BEGIN", format_time_in_minutes(20));
    let result = agent.call_ok("memory_list", json!({}));
    assert!(result.text.starts_with("BACKUP_SOON: ") && result.data["notes"].is_object());
    store.set_config("MELBIS_BACKUP_TIME_BEGIN", format_time_in_minutes(-5));
    agent.call_refused("memory_list", json!({}), "BACKUP_TIME");
}

#[test]
fn request_requires_current_licence_token_outside_demo_mode() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let token_directory = store.get_store_directory().join("tokens");
    fs::remove_file(store.get_site_root().join("admin.here")).ok();
    fs::remove_dir_all(&token_directory).ok();
    let refusal = agent.call_refused("memory_list", json!({}), "LICENCE_NONE");
    assert!(
        refusal.contains("Only the Melbis desktop application issues tokens")
            && refusal.contains(token_directory.to_str().unwrap())
    );

    let get_token_path = |login, days: i64| {
        let day = Timestamp::now() + SignedDuration::from_hours(24 * days);
        token_directory.join(format!("{login}-{}.lic", day.strftime("%d.%m.%Y")))
    };
    fs::create_dir(&token_directory).unwrap();
    fs::write(get_token_path("admin", -2), "placeholder").unwrap();
    fs::write(get_token_path("clerk", 0), "placeholder").unwrap();
    agent.call_refused("memory_list", json!({}), "LICENCE_NONE");
    fs::write(get_token_path("admin", 0), "").unwrap();
    agent.call_refused("memory_list", json!({}), "LICENCE_ERROR");
    fs::write(get_token_path("admin", 0), "placeholder").unwrap();
    agent.call_ok("memory_list", json!({}));
}

#[test]
fn missing_password_and_missing_key_column_are_reported() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    store.run_sql("UPDATE {DBNICK}_user SET pass_key = '' WHERE id = 2");
    clerk.call_refused("memory_list", json!({}), "NO_PASSWORD");
    store.run_sql("ALTER TABLE {DBNICK}_user RENAME COLUMN pass_key TO pass_code");
    assert!(
        clerk
            .call_refused("memory_list", json!({}), "VERSION_SERVER")
            .contains("older than Melbis Shop 6.5.1")
    );
}

#[test]
fn malformed_config_is_reported_without_leaking_secrets() {
    let store = Store::new();
    let mut agent = store.start_agent();
    fs::write(store.get_site_root().join("config.json"), r#"{"MELBIS_DB_USER_PASS": "tulip-42-tulip" "#)
        .unwrap();
    let refusal = agent.call_refused("memory_list", json!({}), "STORE_BROKEN");
    assert!(refusal.contains("config.json") && !refusal.contains("tulip"));
}

#[test]
fn calls_are_recorded_in_action_log_audit_trail_and_events() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    let day = Timestamp::now().strftime("%Y-%m-%d");
    fs::create_dir_all(store.get_store_directory().join("tokens")).unwrap();
    fs::write(store.get_store_directory().join(format!("tokens/clerk-{day}.lic")), "placeholder").unwrap();
    fs::remove_file(store.get_site_root().join("admin.here")).ok();
    store.set_config("MELBIS_USER_LOG", "True");
    store.run_sql("UPDATE {DBNICK}_oper SET event_key = 'kNoteSaved' WHERE command = 'AGENT_MEMORY_SAVE'");
    clerk.call_ok("memory_save", json!({"name": "long", "body": "я".repeat(900)}));
    clerk.call_refused("memory_save", json!({"id": 5, "body": "x"}), "NOT_FOUND");

    let db = store.open_db();
    let action_log: Vec<(u32, String, String, String)> = db
        .query_rows("SELECT user_id, command, options, vars FROM {DBNICK}_user_log ORDER BY id", &[])
        .unwrap();
    assert_eq!((action_log.len(), action_log[0].0, action_log[0].1.as_str()), (2, 2, "AGENT_MEMORY_SAVE"));
    assert!(action_log[0].3.chars().count() < 520 && action_log[1].2.starts_with("NOT_FOUND: "));
    let audit_trail: Vec<Option<String>> = db
        .query_rows("SELECT refusal FROM {DBNICK}_mcp_log WHERE command = 'memory.save' ORDER BY id", &[])
        .unwrap();
    assert_eq!(audit_trail, [None, Some("NOT_FOUND".into())]);
    let events: Vec<String> =
        db.query_rows("SELECT data FROM {DBNICK}_user_event WHERE key_name = 'kNoteSaved'", &[]).unwrap();
    assert_eq!(events, [r#"{"user_id":2,"command":"AGENT_MEMORY_SAVE"}"#]);
}

#[test]
fn self_lockout_change_is_rolled_back() {
    let store = Store::new();
    store.run_sql("INSERT INTO {DBNICK}_oper_right (id, oper_id, group_id) VALUES (900, 350, 2)");
    let mut clerk = store.start_agent_as("clerk");
    let dump_tables = || ["user", "oper", "oper_right"].map(|table| store.dump_table(table));
    let (before, build_pool) = (dump_tables(), |sql: &str| json!({"pool": [{"do": "modify", "sql": sql}]}));
    for lockout_sql in [
        "UPDATE ms_user SET is_blocked = 1",
        "UPDATE ms_user SET login = 'staff'",
        "UPDATE ms_user SET group_id = NULL",
        "DELETE FROM ms_user",
        "DELETE FROM ms_oper_right",
        "UPDATE ms_oper SET allow_to = allow_from",
    ] {
        assert!(
            clerk
                .call_refused("engine_db_execute", build_pool(lockout_sql), "ACCESS_DENIED")
                .contains("rolled back"),
            "{lockout_sql}"
        );
        assert_eq!(dump_tables(), before, "{lockout_sql}");
    }
    let block_result =
        clerk.call_ok("engine_db_execute", build_pool("UPDATE ms_user SET is_blocked = 1 WHERE id = 1"));
    clerk.undo_change(&block_result);
}
