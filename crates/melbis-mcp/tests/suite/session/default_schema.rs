//! The data that `session_connect` reads from the default schema.

use crate::support::*;

#[test]
fn a_schema_older_than_build_536_is_refused_with_the_missing_column() {
    for (table, column) in [("agent_memory", "for_skip"), ("user_event", "princ_id")] {
        let store = Store::new();
        store.run_sql(&format!("ALTER TABLE ms_{table} DROP COLUMN {column}"));
        let refusal = store.start_server("admin").call_refused(
            "session_connect",
            json!({"topic": "t"}),
            "VERSION_SERVER",
        );
        assert!(refusal.contains("6.5.1.536") && refusal.contains(&format!("{table}.{column}")), "{refusal}");
    }
}

#[test]
fn group_options_are_read_and_doctor_checks_their_tables() {
    let store = Store::new();
    store.run_sql("INSERT INTO ms_user_group_key (id, skey) VALUES (1, 'REGION')");
    store.run_sql(
        "INSERT INTO ms_user_group_key_set (id, user_group_id, key_id, value_txt) VALUES (1, 2, 1, 'north')",
    );
    assert_eq!(store.start_agent_as("clerk").session["group"]["options"], json!({"REGION": "north"}));

    store.run_sql("ALTER TABLE ms_user_group_key_set RENAME COLUMN user_group_id TO owner_id");
    let report =
        String::from_utf8(store.build_server_command("admin").arg("doctor").output().unwrap().stdout)
            .unwrap();
    let check_line = report.lines().find(|line| line.contains(" options ")).unwrap();
    assert!(check_line.starts_with("warning") && check_line.contains("user_group_id"), "{check_line}");
}

#[test]
fn tasks_are_null_without_the_scheduler_permission() {
    let store = Store::new();
    assert!(store.start_agent_as("clerk").session["tasks"].is_object());
    store.run_sql("DELETE FROM ms_oper_right WHERE oper_id IN (SELECT id FROM ms_oper WHERE command = 'GET_SCHED_TASK')");
    assert_eq!(store.start_agent_as("clerk").session.get("tasks"), Some(&Value::Null));
    assert!(store.start_agent().session["tasks"].is_object());
}
