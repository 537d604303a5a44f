//! `engine_change_list` and `engine_change_undo`.

use std::fs;

use super::*;

const MODULE: &str = "units/leaf_page_home.php";

fn list_change_states(agent: &mut Agent) -> Vec<Value> {
    get_column(&agent.call_ok("engine_change_list", json!({})).data["changes"], "state")
}

fn save_bestseller_count(agent: &mut Agent, store: &Store, count: u32) -> ToolResult {
    let body = fs::read_to_string(store.get_site_root().join(MODULE)).unwrap();
    let (prefix, rest) = body.split_once("MAX_BESTSELLERS = ").unwrap();
    let content = format!("{prefix}MAX_BESTSELLERS = {count};{}", rest.split_once(';').unwrap().1);
    agent.call_ok("engine_php_load", json!({"path": MODULE}));
    agent.call_ok("engine_php_save", json!({"path": MODULE, "content": content}))
}

#[test]
fn change_list_returns_author_summary_and_optional_diff() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let save_result = save_bestseller_count(&mut agent, &store, 12);
    execute_statements(
        &mut agent,
        &["UPDATE ms_store SET price = 5 WHERE id = 1", "DELETE FROM ms_user WHERE id = 2"],
    );

    let change_list = agent.call_ok("engine_change_list", json!({}));
    let changes = &change_list.data["changes"];
    assert_eq!(
        (get_column(changes, "user"), get_column(changes, "topic")),
        (vec![json!("admin"); 2], vec![json!("test"); 2])
    );
    assert!(get_column(changes, "what")[1].as_str().unwrap().contains("leaf_page_home"));
    assert_eq!(change_list.text, "");

    let diff =
        agent.call_ok("engine_change_list", json!({"id": save_result.data["change"], "diff": true})).text;
    assert!(diff.contains("\n-const MAX_BESTSELLERS = 8;\n+const MAX_BESTSELLERS = 12;\n"), "{diff}");
    let page = agent.call_ok("engine_change_list", json!({"limit": 1, "diff": true})).text;
    assert!(
        page.starts_with("update store: 1 row(s)\n  id=1 price: \"4.50\" -> \"5.00\"\ndelete user"),
        "{page}"
    );
    assert!(page.contains("pass_key: \"(hidden)\"") && page.ends_with("`before`: 2."), "{page}");
    assert_eq!(
        get_column(&agent.call_ok("engine_change_list", json!({"before": 2})).data["changes"], "id"),
        [1]
    );
    assert_eq!(
        agent.call_ok("engine_change_list", json!({"topic": "other"})).data["changes"]["rows"],
        json!([])
    );
    agent.call_refused("engine_change_list", json!({"id": 3}), "NOT_FOUND");
}

#[test]
fn undo_can_be_undone() {
    let store = Store::new();
    let (before, mut agent) = (store.snapshot_site(), store.start_agent());
    let save_result = save_bestseller_count(&mut agent, &store, 12);
    let after = store.snapshot_site();
    let undo_result = agent.undo_change(&save_result);
    assert!(store.snapshot_site() == before);
    agent.call_refused("engine_change_undo", json!({"id": 1}), "CONFLICT");
    let redo_result = agent.undo_change(&undo_result);
    assert!(store.snapshot_site() == after);
    assert_eq!(list_change_states(&mut agent), ["done", "undone by 3", "done"]);
    agent.undo_change(&redo_result);
    assert_eq!(list_change_states(&mut agent), ["done", "undone by 4", "done", "undone by 2"]);

    agent.call_refused("engine_change_undo", json!({"id": 99}), "NOT_FOUND");
    agent.call_refused("engine_change_undo", json!({}), "BAD_ARGUMENT");
    agent.call_refused("engine_change_undo", json!({"id": 1, "topic": "test"}), "BAD_ARGUMENT");
}

#[test]
fn undo_conflicts_with_later_file_change() {
    let store = Store::new();
    let (before, mut agent) = (store.snapshot_site(), store.start_agent());
    save_bestseller_count(&mut agent, &store, 12);
    save_bestseller_count(&mut agent, &store, 16);
    let after = store.snapshot_site();
    assert!(agent.call_refused("engine_change_undo", json!({"id": 1}), "CONFLICT").contains(MODULE));
    assert!(store.snapshot_site() == after);
    assert_eq!(agent.call_ok("engine_change_undo", json!({"ids": [1, 2]})).data["undone"], json!([2, 1]));
    assert!(store.snapshot_site() == before);
}

#[test]
fn undo_restores_and_conflicts_per_cell() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let state_sql = "SELECT price, how FROM ms_store WHERE id <= 2 ORDER BY id";
    store.run_sql("UPDATE ms_store SET price = id, how = 10");
    let write_result = execute_statements(
        &mut agent,
        &["UPDATE ms_store SET price = price * 2", "UPDATE ms_store SET price = price + 1"],
    );
    store.run_sql("UPDATE ms_store SET how = how - 1");
    agent.undo_change(&write_result);
    assert_eq!(format_rows(&store, state_sql), "1.00,9 2.00,9");

    let id = execute_statements(&mut agent, &["UPDATE ms_store SET price = 7, how = 50 WHERE id <= 3"]).data
        ["change"]
        .take();
    store.run_sql("UPDATE ms_store SET how = 49 WHERE id = 2");
    store.run_sql("DELETE FROM ms_store WHERE id = 3");
    let refusal = agent.call_refused("engine_change_undo", json!({"id": id}), "CONFLICT");
    let expected_conflicts =
        [r#"store id=2 how is now "49"; the change wrote "50""#, "store id=3 has been deleted since"];
    assert!(refusal.contains(&expected_conflicts.join("\n")), "{refusal}");
    assert_eq!(format_rows(&store, state_sql), "7.00,50 7.00,49");
    assert_eq!(
        agent.call_ok("engine_change_undo", json!({"id": id, "skip_conflicts": true})).data["kept"],
        json!(expected_conflicts)
    );
    assert_eq!(format_rows(&store, state_sql), "1.00,9 2.00,49");
}

#[test]
fn undo_preserves_externally_modified_rows_and_tables() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for (pool_sql, external_sql, expected_conflict) in [
        (
            "INSERT INTO ms_brand (id) VALUES (70)",
            "UPDATE ms_brand SET pos = 3 WHERE id = 70",
            "brand id=70 pos is now",
        ),
        (
            "DELETE FROM ms_brand WHERE id = 1",
            "INSERT INTO ms_brand (id) VALUES (1)",
            "brand id=1 exists again",
        ),
        (
            "UPDATE ms_brand SET seo_code = 'x'",
            "ALTER TABLE ms_brand DROP COLUMN seo_code",
            "ms_brand has been altered",
        ),
    ] {
        let id = execute_statements(&mut agent, &[pool_sql]).data["change"].take();
        store.run_sql(external_sql);
        let before = store.dump_table("brand");
        let refusal = agent.call_refused("engine_change_undo", json!({"id": id}), "CONFLICT");
        assert!(refusal.contains(expected_conflict) && store.dump_table("brand") == before, "{refusal}");
    }
}

#[test]
fn external_write_between_two_changes_refuses_undo_of_both() {
    let store = Store::new();
    let mut agent = store.start_agent();
    execute_statements(&mut agent, &["UPDATE ms_brand SET pos = 20 WHERE id = 1"]);
    store.run_sql("UPDATE ms_brand SET pos = 25 WHERE id = 1");
    execute_statements(&mut agent, &["UPDATE ms_brand SET pos = 30"]);
    let before = store.dump_table("brand");
    agent.call_refused("engine_change_undo", json!({"topic": "test"}), "CONFLICT");
    assert_eq!((store.dump_table("brand"), list_change_states(&mut agent)), (before, vec![json!("done"); 2]));
}

#[test]
fn undo_keeps_later_modified_tree_consistent() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let build_tree_add =
        |parent_id: &Value| json!({"pool": [{"do": "tree_add", "table": "topic", "parent_id": parent_id}]});
    store.run_sql("UPDATE ms_topic SET absindex = absindex * 2");
    let before = store.dump_table("topic");
    let parent = agent.call_ok("engine_db_execute", build_tree_add(&json!(0)));
    let child = agent.call_ok("engine_db_execute", build_tree_add(&parent.data["steps"][0]["value"]));
    let refusal = agent.call_refused("engine_change_undo", json!({"id": parent.data["change"]}), "CONFLICT");
    assert!(refusal.contains("tree topic"), "{refusal}");
    let forced_undo =
        agent.call_ok("engine_change_undo", json!({"id": parent.data["change"], "skip_conflicts": true}));
    assert_eq!(format_rows(&store, "SELECT tindex, tlevel, absindex FROM ms_topic WHERE id > 11"), "0,0,11");
    for write_result in [forced_undo, child, parent] {
        agent.undo_change(&write_result);
    }
    assert_eq!(store.dump_table("topic"), before);
}

#[test]
fn undo_by_topic_reverts_all_and_only_its_changes() {
    let store = Store::new();
    let mut other_agent = store.start_server("admin");
    other_agent.connect_session("other");
    execute_statements(&mut other_agent, &["UPDATE ms_provider SET pos = 9"]);
    let take_snapshot = || {
        (store.snapshot_site(), ["brand", "provider", "agent_memory"].map(|table| store.dump_table(table)))
    };
    let (before, mut agent) = (take_snapshot(), store.start_agent());

    save_bestseller_count(&mut agent, &store, 12);
    execute_statements(
        &mut agent,
        &["UPDATE ms_brand SET pos = pos + 1", "INSERT INTO ms_brand (id) VALUES (70)"],
    );
    let delete_result = execute_statements(&mut agent, &["DELETE FROM ms_brand"]);
    agent.undo_change(&delete_result);
    agent.call_ok("memory_save", json!({"name": "Plan", "body": "More brands"}));
    execute_statements(&mut agent, &["UPDATE ms_brand SET pos = pos * 2, name = 'same'"]);

    assert_eq!(
        agent.call_ok("engine_change_undo", json!({"topic": "test"})).data["undone"],
        json!([7, 6, 3, 2])
    );
    assert!(take_snapshot() == before);
    agent.call_refused("engine_change_undo", json!({"topic": "test"}), "NOT_FOUND");
}

#[test]
fn permissions_restrict_listing_and_undo() {
    let store = Store::new();
    let (mut owner, mut clerk) = (store.start_agent(), store.start_agent_as("clerk"));
    execute_statements(&mut owner, &["UPDATE ms_brand SET pos = 9"]);
    save_bestseller_count(&mut owner, &store, 12);
    for agent in [&mut owner, &mut clerk] {
        agent.call_ok("memory_save", json!({"name": "Own", "body": "Private"}));
    }
    clerk.call_ok("memory_save", json!({"name": "Second", "body": "Private"}));
    assert_eq!(get_column(&clerk.call_ok("engine_change_list", json!({})).data["changes"], "id"), [5, 4]);
    for id in 1..=3 {
        clerk.call_refused("engine_change_list", json!({"id": id, "diff": true}), "NOT_FOUND");
        clerk.call_refused("engine_change_undo", json!({"id": id}), "ACCESS_DENIED");
    }

    let undo_result = owner.call_ok("engine_change_undo", json!({"id": 5}));
    clerk.call_refused("engine_change_undo", json!({"id": undo_result.data["change"]}), "ACCESS_DENIED");
    store.run_sql("DELETE FROM ms_oper_right WHERE oper_id IN (SELECT id FROM ms_oper WHERE command = 'AGENT_MEMORY_SAVE')");
    assert!(
        clerk
            .call_refused("engine_change_undo", json!({"id": 4}), "ACCESS_DENIED")
            .contains("AGENT_MEMORY_SAVE")
    );
}

#[test]
fn changes_beyond_retention_age_or_size_are_pruned() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let mut write_and_list = || {
        execute_statements(&mut agent, &["UPDATE ms_brand SET pos = pos + 1"]);
        get_column(&agent.call_ok("engine_change_list", json!({})).data["changes"], "id")
    };
    write_and_list();
    store.run_sql("UPDATE ms_mcp_change SET at = at - 29 * 86400");
    assert_eq!(write_and_list(), [2, 1]);
    store.run_sql("UPDATE ms_mcp_change SET at = at - 2 * 86400");
    assert_eq!(write_and_list(), [3, 2]);
    store.run_sql("UPDATE ms_mcp_state SET bytes_so_far = bytes_so_far + 1073741824");
    assert_eq!(write_and_list(), [4]);
    assert_eq!(format_rows(&store, "SELECT DISTINCT change_id FROM ms_mcp_part"), "4");
}

/// Inserts copies of change 1, without journal records, with ids up to `last_id`.
fn duplicate_first_change(store: &Store, last_id: u32) {
    store.run_sql(&format!(
        "INSERT INTO ms_mcp_change (id, user_id, at, topic, command, rights, summary, state) \
         SELECT (a.id - 1) * 100 + b.id + 1, user_id, at, topic, command, rights, summary, state \
         FROM ms_mcp_change, ms_store a, ms_store b WHERE b.id <= 100 AND (a.id - 1) * 100 + b.id < {last_id}"
    ));
    store.run_sql(&format!("UPDATE ms_mcp_state SET last_change = {last_id}"));
}

#[test]
fn one_write_prunes_at_most_100_expired_changes() {
    let store = Store::new();
    let mut agent = store.start_agent();
    execute_statements(&mut agent, &["UPDATE ms_brand SET pos = 9"]);
    duplicate_first_change(&store, 150);
    store.run_sql("UPDATE ms_mcp_change SET at = at - 31 * 86400");
    for expected_oldest_id in ["101", "151"] {
        execute_statements(&mut agent, &["UPDATE ms_brand SET pos = pos + 1"]);
        assert_eq!(format_rows(&store, "SELECT MIN(id) FROM ms_mcp_change"), expected_oldest_id);
    }
}

#[test]
fn change_list_bounds_scan_of_hidden_changes_and_returns_cursor() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    clerk.call_ok("memory_save", json!({"name": "Own", "body": "Private"}));
    duplicate_first_change(&store, 3000);
    store.run_sql("UPDATE ms_mcp_change SET user_id = 1 WHERE id > 1");
    let first_page = clerk.call_ok("engine_change_list", json!({}));
    assert_eq!(first_page.data["changes"]["rows"], json!([]));
    let before: u32 =
        first_page.text.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap();
    let second_page = clerk.call_ok("engine_change_list", json!({"before": before}));
    assert_eq!(
        (get_column(&second_page.data["changes"], "id"), second_page.text.as_str()),
        (vec![json!(1)], "")
    );
}

#[test]
fn undo_restores_value_larger_than_journal_chunk() {
    let store = Store::new();
    let long_text = "Ёлка '\\ ".repeat(300_000);
    store.open_db().execute_sql("UPDATE ms_brand SET descr = ? WHERE id = 1", &[long_text.into()]).unwrap();
    let (before, mut agent) = (store.dump_table("brand"), store.start_agent());
    let write_result = execute_statements(&mut agent, &["UPDATE ms_brand SET descr = CONCAT(descr, 'end')"]);
    let diff = agent.call_ok("engine_change_list", json!({"diff": true})).text;
    assert!(diff.len() < 4000 && diff.contains("end\"\n  id=2"), "{diff}");
    agent.undo_change(&write_result);
    assert!(store.dump_table("brand") == before);
}
