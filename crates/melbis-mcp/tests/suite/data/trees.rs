//! Tree steps, and the relations between tables.

use super::*;

/// Formats the ids of `table` in pre-order, each prefixed with one dot per level.
fn format_tree(store: &Store, table: &str) -> String {
    let nodes: Vec<(u32, u32, usize, usize)> = store
        .open_db()
        .query_rows(&format!("SELECT id, tindex, tlevel, absindex FROM ms_{table} ORDER BY absindex"), &[])
        .unwrap();
    let mut ancestors = vec![0];
    let lines = nodes.into_iter().enumerate().map(|(index, (id, parent, level, absindex))| {
        ancestors.truncate(level + 1);
        assert_eq!((absindex, parent), (index, ancestors[level]), "node {id}");
        ancestors.push(id);
        format!("{}{id}", ".".repeat(level))
    });
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn tree_steps_preserve_invariants_and_can_be_undone() {
    let store = Store::new();
    let before = store.dump_table("info");
    let mut agent = store.start_agent();
    assert_eq!(format_tree(&store, "info"), "1 .2 .3 4");
    let mut change_ids = Vec::new();
    for (mut step, expected_step, expected_tree) in [
        (json!({"do": "tree_add", "parent_id": 2}), json!({"value": 5}), "1 .2 ..5 .3 4"),
        (json!({"do": "tree_add", "parent_id": "0"}), json!({"value": 6}), "1 .2 ..5 .3 4 6"),
        (json!({"do": "tree_down", "id": 2}), json!({}), "1 .3 .2 ..5 4 6"),
        (json!({"do": "tree_up", "id": 4}), json!({}), "4 1 .3 .2 ..5 6"),
        (json!({"do": "tree_up", "id": 3}), json!({}), "4 1 .3 .2 ..5 6"),
        (json!({"do": "tree_move", "id": 2, "parent_id": 4}), json!({}), "4 .2 ..5 1 .3 6"),
        (json!({"do": "tree_remove", "id": 4}), json!({"deleted": 3}), "1 .3 6"),
    ] {
        step["table"] = json!("info");
        let mut result = agent.execute_pool(json!([step])).data;
        result["steps"][0]
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !["num", "do"].contains(&field.as_str()));
        assert_eq!((&result["steps"][0], &result["changed"]), (&expected_step, &json!(["info"])));
        assert_eq!(format_tree(&store, "info"), expected_tree);
        change_ids.extend(result["change"].as_u64());
    }
    for change_id in change_ids.iter().rev() {
        agent.call_ok("engine_change_undo", json!({"id": change_id}));
    }
    assert_eq!(store.dump_table("info"), before);

    agent.execute_pool(json!([
        {"do": "tree_add", "table": "field", "parent_id": 0, "name": "top"},
        {"do": "tree_add", "table": "field", "parent_id": "@top", "name": "leaf"},
        {"do": "update", "table": "field", "key": "id", "rows": [{"id": "@leaf", "name": "Leaf"}]},
    ]));
    assert_eq!(query_scalar(&store, "SELECT tlevel FROM ms_field WHERE name = 'Leaf'"), "1");
}

#[test]
fn invalid_tree_steps_are_refused() {
    let store = Store::new();
    let before = store.dump_table("topic");
    let mut agent = store.start_agent();
    for (kind, table, id, parent_id, code) in [
        ("tree_add", "oper", json!(null), json!(0), "ACCESS_DENIED"),
        ("tree_add", "orders_client_field", json!(null), json!(0), "ACCESS_DENIED"),
        ("tree_add", "u_store", json!(null), json!(0), "ACCESS_DENIED"),
        ("tree_add", "brand", json!(null), json!(0), "BAD_ARGUMENT"),
        ("tree_add", "nothing", json!(null), json!(0), "NOT_FOUND"),
        ("tree_add", "topic", json!(null), json!(99), "NOT_FOUND"),
        ("tree_add", "topic", json!(null), json!("top"), "BAD_ARGUMENT"),
        ("tree_move", "topic", json!(2), json!(3), "BAD_ARGUMENT"),
        ("tree_move", "topic", json!(2), json!(2), "BAD_ARGUMENT"),
        ("tree_move", "topic", json!(99), json!(2), "NOT_FOUND"),
        ("tree_up", "topic", json!(99), json!(null), "NOT_FOUND"),
        ("tree_down", "topic", json!(1.5), json!(null), "BAD_ARGUMENT"),
        ("tree_remove", "topic", json!("@typo"), json!(null), "BAD_ARGUMENT"),
        ("tree_remove", "topic", json!(1), json!(null), "ACCESS_DENIED"),
    ] {
        agent.expect_step_error(
            EXECUTE,
            json!([{"do": kind, "table": table, "id": id, "parent_id": parent_id}]),
            code,
        );
    }
    assert_eq!(store.dump_table("topic"), before);
}

#[test]
fn dependent_rows_are_listed_and_counted_transitively() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let brand = agent.run_read_step(json!({"do": "dependent", "table": "brand"}));
    assert_eq!(
        brand["depend"],
        json!([
            {"main": "brand", "table": "provider_brand", "key": "brand_id", "nullable": false},
            {"main": "brand", "table": "files_brand", "key": "elem_id", "nullable": false},
        ])
    );
    assert_eq!(brand.get("count"), None);
    assert_eq!(agent.run_read_step(json!({"do": "dependent", "table": "currency"}))["depend"], json!([]));

    let counts = agent.run_read_step(json!({"do": "dependent", "table": "agent_repo", "ids": [2, "2", 999]}))
        ["count"]
        .take();
    assert_eq!(counts, json!({"agent_repo_right": 1, "agent_repo_store": 2, "agent_repo_topic": 2}));
    let task_count = agent.run_read_step(json!({"do": "dependent", "table": "user", "ids": [1, 2]}))["count"]
        ["user_task"]
        .take();
    assert_eq!(
        task_count,
        store.dump_table("user_task").len(),
        "a row with two references must be counted once"
    );
    agent.expect_step_error(
        SELECT,
        json!([{"do": "dependent", "table": "brand", "ids": ["one"]}]),
        "BAD_ARGUMENT",
    );
}

#[test]
fn clear_dependent_deletes_orphan_rows() {
    let store = Store::new();
    store.run_sql("INSERT INTO ms_store_info (store_id, info_id, value_id) VALUES (1, 1, NULL), (1, 1, 0), (1, 1, 9999)");
    let dump_tables = || {
        ["agent_repo", "agent_repo_topic", "agent_repo_store", "store_info"]
            .map(|table| store.dump_table(table))
    };
    let before = dump_tables();
    lock_table_as_desktop_app(&store, "agent_repo_right");
    let mut agent = store.start_agent();
    let build_clear_dependent = |table: &str| json!({"do": "clear_dependent", "table": table});
    let result = agent.execute_pool(json!([{"do": "tree_remove", "table": "agent_repo", "id": 2}, build_clear_dependent("agent_repo"), build_clear_dependent("info_value")]));
    let steps = &result.data["steps"];
    assert_eq!(
        steps[1]["cleared"],
        json!({"agent_repo_right": "busy", "agent_repo_store": 2, "agent_repo_topic": 2})
    );
    assert_eq!(steps[2]["cleared"], json!({"files_info_value": 0, "store_info": 1}));
    assert_eq!(
        result.data["changed"],
        json!(["agent_repo", "agent_repo_topic", "agent_repo_store", "store_info"])
    );
    agent.undo_change(&result);
    assert_eq!(dump_tables(), before);

    agent.expect_step_error(EXECUTE, json!([build_clear_dependent("user")]), "ACCESS_DENIED");
    agent.expect_step_error(EXECUTE, json!([build_clear_dependent("user_group")]), "ACCESS_DENIED");
    agent.expect_step_error(EXECUTE, json!([build_clear_dependent("currency")]), "NOT_FOUND");
    agent.expect_step_error(
        EXECUTE,
        json!([{"do": "lock", "tables": ["store"]}, build_clear_dependent("brand")]),
        "BAD_ARGUMENT",
    );
}
