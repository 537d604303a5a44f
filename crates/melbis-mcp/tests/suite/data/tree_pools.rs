//! Pools of several tree steps, which share one loaded tree.

use super::*;

fn build_add(parent_id: impl Into<Value>) -> Value {
    json!({"do": "tree_add", "table": "info", "parent_id": parent_id.into()})
}

/// Asserts that `steps` have the same effect on `table` in one pool as in one pool each, and can be undone.
#[track_caller]
fn assert_equal_to_separate_pools(table: &str, setup_sql: &[&str], steps: Value) {
    let [pooled, separate] = [Store::new(), Store::new()];
    for store in [&pooled, &separate] {
        setup_sql.iter().for_each(|sql| store.run_sql(sql));
    }
    let before = pooled.dump_table(table);
    let (mut pooled_agent, mut separate_agent) = (pooled.start_agent(), separate.start_agent());
    let result = pooled_agent.execute_pool(steps.clone());
    for (index, step) in steps.as_array().unwrap().iter().enumerate() {
        let mut expected_step = separate_agent.execute_pool(json!([step])).data["steps"][0].take();
        expected_step["num"] = json!(index + 1);
        assert_eq!(result.data["steps"][index], expected_step);
    }
    assert_eq!(pooled.dump_table(table), separate.dump_table(table));
    pooled_agent.undo_change(&result);
    assert_eq!(pooled.dump_table(table), before);
}

#[test]
fn consecutive_tree_steps_equal_separate_pools() {
    let steps = json!([
        build_add(2),
        build_add(5),
        build_add(0),
        {"do": "tree_move", "table": "info", "id": 3, "parent_id": 6},
        {"do": "tree_up", "table": "info", "id": 7},
        build_add(1),
        {"do": "tree_up", "table": "info", "id": 8},
        {"do": "tree_move", "table": "info", "id": 4, "parent_id": 1},
        {"do": "tree_down", "table": "info", "id": 8},
        {"do": "tree_remove", "table": "info", "id": 6},
    ]);
    assert_equal_to_separate_pools("info", &[], steps);
}

#[test]
fn other_steps_and_tree_steps_see_each_others_writes() {
    let steps = json!([
        build_add(2),
        build_select("SELECT id, tindex, tlevel, absindex FROM ms_info ORDER BY id"),
        build_modify("UPDATE ms_info SET tindex = 4 WHERE id = 5"),
        build_add(5),
        {"do": "update", "table": "info", "key": "id", "rows": [{"id": 6, "name": "Six"}]},
        build_add(6),
        {"do": "update", "table": "info", "key": "id", "rows": [{"id": 3, "tindex": 7}]},
        build_add(3),
        {"do": "insert", "table": "info", "rows": [{"id": 90, "tindex": 1, "absindex": 99}]},
        build_add(90),
    ]);
    assert_equal_to_separate_pools("info", &[], steps);
}

#[test]
fn added_nodes_inherit_catalogue_within_pool() {
    let setup_sql = [
        "DELETE FROM ms_topic_alt",
        "INSERT INTO ms_topic_alt (id, tindex, tlevel, absindex, kind_key) VALUES (1, 0, 0, 0, 'kBrand'), (2, 0, 0, 1, '')",
        "UPDATE ms_generator SET gen_value = 2 WHERE table_name = 'topic_alt'",
    ];
    let steps = json!([
        {"do": "tree_add", "table": "topic_alt", "parent_id": 1},
        {"do": "tree_add", "table": "topic_alt", "parent_id": 3},
        {"do": "tree_add", "table": "topic_alt", "parent_id": 0},
        {"do": "tree_up", "table": "topic_alt", "id": 5},
        {"do": "tree_add", "table": "topic_alt", "parent_id": 5},
        build_select("SELECT id, kind_key FROM ms_topic_alt ORDER BY absindex"),
    ]);
    assert_equal_to_separate_pools("topic_alt", &setup_sql, steps);
}

#[test]
fn pool_loads_and_writes_its_tree_once() {
    // The demo's engine logs to the server's standard error.
    let store = Store::new_demo();
    let mut command = store.build_server_command("admin");
    command.env("MELBIS_LOG", "trace");
    let mut agent = Agent::start_server(command);
    agent.connect_session("trees");
    let mut steps = vec![build_add(2); 20];
    steps.push(json!({"do": "update", "table": "info", "key": "id", "rows": [{"id": 5, "name": "Five"}]}));
    steps.push(build_add(0));
    agent.execute_pool(json!(steps));
    let log = agent.read_stderr();
    // The records: shifted nodes, 20 added nodes, the name, and the last node.
    assert_eq!((log.matches("loaded a tree").count(), log.matches(" recorded ").count()), (1, 4), "{log}");
}

#[test]
fn failure_is_reported_at_its_tree_step() {
    let store = Store::new();
    let before = store.dump_table("info");
    let mut agent = store.start_agent();
    agent.expect_step_error(EXECUTE, json!([build_add(2), build_add(999)]), "NOT_FOUND");
    lock_table_as_desktop_app(&store, "info");
    let result = agent.call_tool(EXECUTE, json!({"pool": [build_add(2), build_add(2)]}));
    assert!(result.data["steps"][0]["error"].as_str().unwrap().starts_with("TABLE_BUSY"), "{result:?}");
    assert_eq!(store.dump_table("info"), before);
}
