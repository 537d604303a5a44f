//! Runs started by a store event, and delegation from the event's principal.

use std::path::Path;

use jiff::SignedDuration;

use crate::support::*;

/// Starts a server as the vendor's Dispatcher does, logged in as `clerk` (user 2, group 2).
fn start_event_run(store: &Store, event_id: &str) -> Agent {
    let mut command = store.build_server_command("clerk");
    command.env("MELBIS_ID", event_id);
    Agent::start_server(command)
}

fn insert_event(store: &Store, event_id: u32, principal_id: u32, users: &str, groups: &str) -> String {
    let time = format_time_ago(SignedDuration::ZERO);
    store.run_sql(&format!(
        "INSERT INTO {{DBNICK}}_user_event (id, princ_id, key_name, data, for_users, for_groups, date_time) \
         VALUES ({event_id}, {principal_id}, 'kNewOrder', '{{\"order\": 7}}', '{users}', '{groups}', '{time}')"
    ));
    time
}

#[test]
fn run_receives_event_and_exclusive_directory() {
    let store = Store::new();
    let time = insert_event(&store, 41, 1, "2", "");
    let mut agent = start_event_run(&store, "41 ");
    let init = agent.call_ok("session_init", json!({}));
    assert!(init.data["event"] == 41 && init.text.contains("No user is present"), "{init:?}");

    let session = agent.call_ok("session_connect", json!({"topic": "anything"})).data;
    let expected_event = json!({"id": 41, "user_id": null, "key": "kNewOrder", "state": "ALONE", "time": time, "data": {"order": 7}});
    assert_eq!(session["event"], expected_event);
    assert_eq!(
        (&session["user"]["login"], &session["princ"]["login"], &session["princ"]["group"]),
        (&json!("clerk"), &json!("admin"), &json!("ADMIN"))
    );
    let (directory, events_directory) =
        (Path::new(session["folder"].as_str().unwrap()), store.get_store_directory().join("mcp/test/event"));
    assert!(
        directory.is_dir()
            && directory.ends_with("41")
            && directory.ancestors().nth(2) == Some(&events_directory)
    );

    let earlier_day_directory = events_directory.join("2027-01-01");
    std::fs::rename(directory.parent().unwrap(), &earlier_day_directory).unwrap();
    let mut second_run = start_event_run(&store, "41");
    second_run.call_refused("session_connect", json!({"topic": "event"}), "TOPIC_TAKEN");
    second_run.connect_session("event");
    assert_eq!(Path::new(second_run.session["folder"].as_str().unwrap()), earlier_day_directory.join("41"));
    // The principal delegates AI tool grants only, never MCP tool permissions or access to notes.
    assert_eq!(second_run.session["granted"], store.start_agent_as("clerk").session["granted"]);
    assert!(
        !get_column(&second_run.call_ok("memory_list", json!({})).data["notes"], "id").contains(&json!(5))
    );
}

#[test]
fn principal_applies_only_if_event_is_addressed_to_user() {
    let store = Store::new();
    let cases = [
        (1, "7, 2", "", true, true),
        (1, "", "1,2", true, true),
        (1, "", "", false, true),
        (1, "12,21", "22", false, false),
        (99, "2", "", false, true),
    ];
    for (id, (principal_id, users, groups, has_principal, has_data)) in (50..).zip(cases) {
        insert_event(&store, id, principal_id, users, groups);
        let session = start_event_run(&store, &id.to_string())
            .call_ok("session_connect", json!({"topic": "event"}))
            .data;
        assert_eq!(
            (session["princ"].is_object(), session["event"]["data"].is_object()),
            (has_principal, has_data),
            "{id}"
        );
    }
    store.run_sql("UPDATE {DBNICK}_user SET is_blocked = 1 WHERE id = 1");
    let mut agent = start_event_run(&store, "50");
    agent.connect_session("event");
    assert!(agent.session["princ"].is_null());
}

#[test]
fn test_run_can_reconnect_and_is_read_only() {
    let store = Store::new();
    let mut agent = start_event_run(&store, "0");
    let init = agent.call_ok("session_init", json!({}));
    assert!(init.data["event"] == 0 && init.text.contains("test run"), "{init:?}");
    agent.connect_session("event");
    agent.call_refused("memory_remove", json!({"id": 6}), "READ_ONLY");
    agent.call_refused("shop_page", json!({"post": {"func": "order"}}), "READ_ONLY");
    let session = agent.call_ok("session_connect", json!({"topic": "event"})).data;
    assert!(session["event"].is_null() && Path::new(session["folder"].as_str().unwrap()).ends_with("0"));
}

#[test]
fn invalid_missing_or_oversized_event_is_reported() {
    let store = Store::new();
    let mut agent = start_event_run(&store, "%MELBIS_ID%");
    assert!(agent.call_ok("session_init", json!({})).text.contains("not an event id"));
    agent.call_refused("session_connect", json!({"topic": "event"}), "BAD_ARGUMENT");
    let missing_event_result =
        start_event_run(&store, &u64::MAX.to_string()).call_ok("session_connect", json!({"topic": "event"}));
    assert!(
        missing_event_result.data["event"].is_null() && missing_event_result.text.contains("has no event")
    );
    assert!(start_event_run(&store, "").call_ok("session_init", json!({})).data["event"].is_null());

    insert_event(&store, 60, 1, "", "");
    store.run_sql(&format!("UPDATE {{DBNICK}}_user_event SET data = '[\"{}\"]'", "x".repeat(40_000)));
    let mut agent = start_event_run(&store, "60");
    agent.connect_session("event");
    let file = agent.session["event"]["data"]["too_long_to_show"].as_str().unwrap();
    assert_eq!(std::fs::read(file).unwrap().len(), 40_004);
}

#[test]
fn principal_expires_after_24_hours_in_store_time() {
    let store = Store::new();
    store.set_config("MELBIS_TIME_ZONE", "Asia/Tokyo");
    let zone_offset = SignedDuration::from_hours(9);
    for (id, age_minutes, has_principal) in [(70, 23 * 60 + 50, true), (71, 24 * 60 + 10, false)] {
        insert_event(&store, id, 1, "2", "");
        let time = format_time_ago(SignedDuration::from_mins(age_minutes) - zone_offset);
        store.run_sql(&format!("UPDATE ms_user_event SET date_time = '{time}' WHERE id = {id}"));
        let result =
            start_event_run(&store, &id.to_string()).call_ok("session_connect", json!({"topic": "event"}));
        assert_eq!(result.data["princ"].is_object(), has_principal);
        assert_eq!(result.text.contains("more than 24 hours old"), !has_principal);
    }
}
