//! `memory_*`.

use std::fs;

use crate::support::*;

#[test]
fn notes_are_filtered_by_user_and_ordered_by_level() {
    let store = Store::new();
    store.run_sql("UPDATE {DBNICK}_agent_memory SET user_id = 0, group_id = 0 WHERE id = 2");
    let notes = store.start_agent_as("clerk").call_ok("memory_list", json!({})).data["notes"].take();
    assert_eq!(get_column(&notes, "id"), [1, 2, 4, 6]);
    assert_eq!(get_column(&notes, "level"), ["all", "all", "group", "own"]);
    assert_eq!(get_column(&notes, "group"), ["", "", "Sales", ""]);

    let loaded =
        store.start_agent_as("clerk").call_ok("memory_load", json!({"ids": [5, 6, 70], "id": 6})).data;
    assert_eq!(loaded["missed"], json!([5, 70]));
    assert_eq!(loaded["notes"].as_array().unwrap().len(), 1);
    assert_eq!(loaded["notes"][0]["body"], "<p>Tea arrives on Tuesdays, coffee on Fridays.</p>");
}

#[test]
fn for_skip_hides_a_note_by_login_or_group_and_waives_its_precondition() {
    let store = Store::new();
    store.run_sql("UPDATE {DBNICK}_agent_memory SET for_skip = 'agent; Clerk' WHERE id = 1");
    store.run_sql("UPDATE {DBNICK}_agent_memory SET for_skip = 'clerks,SALES' WHERE id = 2");
    store.run_sql("UPDATE {DBNICK}_agent_memory SET for_skip = 'clerks' WHERE id = 4");
    let mut clerk = store.start_server("clerk");
    assert_eq!(
        clerk.call_ok("session_connect", json!({"topic": "t"})).data["memory"],
        json!({"notes": 2, "critical": 0})
    );
    assert_eq!(get_column(&clerk.call_ok("memory_list", json!({})).data["notes"], "id"), [4, 6]);
    clerk.call_ok("session_clear", json!({}));
}

#[test]
fn find_is_case_insensitive_and_escapes_wildcards() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let id =
        agent.call_ok("memory_save", json!({"name": "Скидки", "body": "Не больше 20%"})).data["id"].take();
    for text in ["скидки", "20%"] {
        assert_eq!(
            get_column(&agent.call_ok("memory_list", json!({"find": text})).data["notes"], "id"),
            std::slice::from_ref(&id)
        );
    }
    let empty_result = agent.call_ok("memory_list", json!({"find": "_"}));
    assert_eq!(
        (&empty_result.data["notes"]["rows"], empty_result.text.as_str()),
        (&json!([]), "No note contains \"_\".")
    );
    assert_eq!(
        get_column(&agent.call_ok("memory_list", json!({"find": "скидки"})).data["notes"], "size"),
        [21]
    );
}

#[test]
fn output_writes_bodies_to_files_but_returns_critical_notes_inline() {
    let store = Store::new();
    let notes = store
        .start_agent()
        .call_ok("memory_load", json!({"ids": [1, 2], "output": "notes/all"}))
        .data["notes"]
        .take();
    assert!(notes[0]["body"].is_string() && notes[1].get("body").is_none());
    let file = store.get_store_directory().join("notes").join("all").join("2.html");
    assert_eq!(notes[1]["file"], json!(file));
    assert!(fs::read_to_string(file).unwrap().starts_with("<p>One sentence on taste"));
}

#[test]
fn note_create_update_and_remove_can_be_undone() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let before = store.dump_table("agent_memory");
    for (tool, arguments, field, value) in [
        ("memory_save", json!({"name": "photo-sizes", "body": "<p>800 px</p>"}), "saved", json!("created")),
        ("memory_save", json!({"id": 5, "kind_key": "kDirect", "info": "Ёлка"}), "saved", json!("updated")),
        ("memory_remove", json!({"id": 5}), "removed", json!(1)),
    ] {
        let result = agent.call_ok(tool, arguments);
        assert_eq!(result.data[field], value);
        assert_ne!(store.dump_table("agent_memory"), before);
        agent.undo_change(&result);
        assert_eq!(store.dump_table("agent_memory"), before);
    }
}

#[test]
fn update_modifies_only_provided_fields() {
    let store = Store::new();
    let mut agent = store.start_agent();
    agent.call_ok(
        "memory_save",
        json!({"id": "5", "name": "", "body": "", "info": null, "category": " ", "kind_key": "kDirect"}),
    );
    let note = agent.call_ok("memory_load", json!({"id": 5})).data["notes"][0].take();
    let expected = json!({
        "id": 5, "name": "report-format", "kind_key": "kDirect", "level": "own", "group": "", "category": "",
        "info": "How I like reports", "body": "<p>Totals first, then a table. Sums in euros.</p>",
    });
    assert_eq!(note, expected);
}

#[test]
fn saving_a_note_modified_since_its_load_is_a_conflict() {
    let store = Store::new();
    let (mut first, mut second) = (store.start_agent(), store.start_agent());
    first.call_ok("memory_load", json!({"id": 5}));
    second.call_ok("memory_save", json!({"id": 5, "body": "second"}));
    first.call_refused("memory_save", json!({"id": 5, "body": "first"}), "CONFLICT");
    assert_eq!(first.call_ok("memory_load", json!({"id": 5})).data["notes"][0]["body"], "second");
    first.call_ok("memory_save", json!({"id": 5, "body": "first"}));
    first.call_ok("memory_save", json!({"id": 5, "body": "and again"}));
}

#[test]
fn body_source_decodes_utf8_and_utf16() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let utf16: Vec<u8> = "\u{feff}чай é".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encoded in ["чай é".as_bytes(), "\u{feff}чай é".as_bytes(), &utf16] {
        fs::write(store.get_store_directory().join("note.html"), encoded).unwrap();
        agent.call_ok("memory_save", json!({"id": 5, "body_source": "note.html"}));
        assert_eq!(agent.call_ok("memory_load", json!({"id": 5})).data["notes"][0]["body"], "чай é");
    }
    fs::write(store.get_store_directory().join("note.html"), b"\xf7\xe0\xe9").unwrap();
    assert!(
        agent
            .call_refused("memory_save", json!({"id": 5, "body_source": "note.html"}), "LOCAL_FILE")
            .contains("UTF-8")
    );
}

#[test]
fn invalid_calls_report_the_cause_and_write_nothing() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let before = store.dump_table("agent_memory");
    for (tool, arguments, code, expected_text) in [
        ("memory_load", json!({}), "BAD_ARGUMENT", "`ids` is required"),
        ("memory_load", json!({"ids": [1, 0]}), "BAD_ARGUMENT", "`ids[1]`"),
        ("memory_save", json!({"id": -1}), "BAD_ARGUMENT", "above 0"),
        ("memory_save", json!({"body": "x"}), "BAD_ARGUMENT", "`name`"),
        ("memory_save", json!({"id": 5}), "BAD_ARGUMENT", "nothing to change"),
        ("memory_save", json!({"name": "я".repeat(101)}), "BAD_ARGUMENT", "100 characters"),
        ("memory_save", json!({"name": "n", "info": "a\nb"}), "BAD_ARGUMENT", "one line"),
        ("memory_save", json!({"name": "n", "kind_key": "kLoud"}), "BAD_ARGUMENT", "kDefault, kCritical"),
        ("memory_save", json!({"name": "n", "body": "x", "body_source": "f"}), "BAD_ARGUMENT", "not both"),
        ("memory_save", json!({"name": "n", "body_source": "absent.html"}), "LOCAL_FILE", "absent.html"),
        ("memory_save", json!({"id": 3, "body": "x"}), "NOT_FOUND", "no personal note 3"),
        ("memory_save", json!({"id": 6, "body": "x"}), "NOT_FOUND", "no personal note 6"),
        ("memory_remove", json!({}), "BAD_ARGUMENT", "`id`"),
    ] {
        let refusal = agent.call_refused(tool, arguments, code);
        assert!(refusal.contains(expected_text), "{refusal}");
    }
    assert_eq!(agent.call_ok("memory_remove", json!({"id": 3})).data, json!({"id": 3, "removed": 0}));
    assert_eq!(store.dump_table("agent_memory"), before);
}

#[test]
fn table_locked_by_the_desktop_app_is_read_only() {
    let store = Store::new();
    let mut agent = store.start_agent();
    store.run_sql(
        "INSERT INTO {DBNICK}_oper_block (table_name, oper_id, user_id) VALUES ('agent_memory', 418, 1)",
    );
    let before = store.dump_table("agent_memory");
    agent.call_refused("memory_save", json!({"id": 5, "body": "x"}), "TABLE_BUSY");
    agent.call_refused("memory_remove", json!({"id": 5}), "TABLE_BUSY");
    agent.call_ok("memory_load", json!({"id": 5}));
    assert_eq!(store.dump_table("agent_memory"), before);
}

#[test]
fn a_note_can_be_saved_again_after_undoing_its_save() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let save_result = agent.call_ok("memory_save", json!({"id": 5, "body": "first"}));
    agent.undo_change(&save_result);
    agent.call_ok("memory_save", json!({"id": 5, "body": "second"}));
    assert_eq!(agent.call_ok("memory_load", json!({"id": 5})).data["notes"][0]["body"], "second");
}
