//! Relations of the default schema, and the catalogues of `topic_alt`.

use super::*;

fn build_cascade_delete(table: &str, id: u32) -> Value {
    json!([build_modify(&format!("DELETE FROM ms_{table} WHERE id = {id}")), {"do": "clear_dependent", "table": table}])
}

#[test]
fn clear_dependent_deletes_personal_data_of_deleted_client() {
    let store = Store::new();
    let (mut agent, before) = (store.start_agent(), store.dump_table("client_field"));
    assert_eq!(
        agent.run_read_step(json!({"do": "dependent", "table": "client", "ids": [1]}))["count"],
        json!({"client_field": 2})
    );
    let deleted = agent.execute_pool(build_cascade_delete("client", 1));
    assert_eq!(deleted.data["steps"][1]["cleared"], json!({"client_field": 2}));
    assert_eq!(query_scalar(&store, "SELECT COUNT(*) FROM ms_client_field WHERE client_id = 1"), "0");
    agent.undo_change(&deleted);
    assert_eq!(store.dump_table("client_field"), before);
}

#[test]
fn clear_dependent_cascades_from_supplier_group_to_locations_and_stock() {
    let store = Store::new();
    store.run_sql("UPDATE ms_provider SET group_id = CASE id WHEN 1 THEN 1 ELSE 2 END");
    store.run_sql("INSERT INTO ms_provider_stock (id, provider_id) VALUES (1, 1), (2, 2)");
    store.run_sql(
        "INSERT INTO ms_store_stock (id, store_id, provider_stock_id) VALUES (1, 1, 1), (2, 2, 1), (3, 1, 2)",
    );
    let cleared = store.start_agent().execute_pool(build_cascade_delete("provider_group", 1)).data["steps"]
        [1]["cleared"]
        .take();
    assert_eq!(cleared, json!({"provider": 1, "provider_brand": 0, "provider_stock": 1, "store_stock": 2}));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a hosted store"]
fn hosted_store_uses_only_relations_listed_by_runtime() {
    let store = Store::new_hosted();
    let relations_path = store.get_site_root().join("core/class/relations.json");
    store
        .open_db()
        .create_table(
            "CREATE TABLE ms_tag (brand INT NOT NULL, word CHAR(9) NOT NULL, PRIMARY KEY (brand, word))",
        )
        .unwrap();
    store.run_sql("INSERT INTO ms_tag VALUES (1, 'tea'), (1, 'green'), (2, 'tea')");
    store.run_sql("UPDATE ms_brand SET pos = CASE id WHEN 2 THEN 1 ELSE 0 END");
    let relations = json!([
        {"main": "brand", "table": "{DBNICK}_tag", "key": "brand", "nullable": "0"},
        {"main": "brand", "table": "brand", "key": "pos", "nullable": 1},
        {"main": "brand", "table": "absent", "key": "brand_id", "nullable": false},
    ]);
    std::fs::write(&relations_path, relations.to_string()).unwrap();
    let mut agent = store.start_agent();
    assert_eq!(
        agent.run_read_step(json!({"do": "dependent", "table": "brand", "ids": [1]}))["count"],
        json!({"brand": 1, "tag": 3})
    );
    agent.call_ok(EXECUTE, json!({"pool": build_cascade_delete("brand", 1), "dry_run": true}));
    assert_eq!(
        agent.execute_pool(build_cascade_delete("brand", 1)).data["steps"][1]["cleared"],
        json!({"brand": 1, "tag": 3})
    );
    assert_eq!(store.dump_table("files_brand").len(), 1);

    std::fs::write(&relations_path, "").unwrap();
    let before = store.dump_table("client");
    assert!(
        agent
            .expect_step_error(EXECUTE, build_cascade_delete("client", 1), "PHP_ERROR")
            .contains("SysDepends")
    );
    assert_eq!(store.dump_table("client"), before);
}

/// Creates the catalogues `kBrand` (`1 > 2 > 3` and `4`) and `kSeason` (`5`). In each, `absindex` starts at 0.
fn create_catalogues() -> Store {
    let store = Store::new();
    store.run_sql(
        "INSERT INTO ms_topic_alt (id, kind_key, topic_id, tindex, tlevel, absindex) VALUES (1, 'kBrand', NULL, 0, 0, 0), \
         (2, 'kBrand', 3, 1, 1, 1), (3, 'kBrand', 4, 2, 2, 2), (4, 'kBrand', 5, 0, 0, 3), (5, 'kSeason', 6, 0, 0, 0)",
    );
    store.run_sql("UPDATE ms_generator SET gen_value = 5 WHERE table_name = 'topic_alt'");
    store
}

/// Returns the `(id, parent, level)` of each node of `catalogue` in pre-order.
fn list_nodes(store: &Store, catalogue: &str) -> Vec<(u32, u32, u32)> {
    let sql = format!(
        "SELECT id, tindex, tlevel FROM ms_topic_alt WHERE kind_key = '{catalogue}' ORDER BY absindex"
    );
    store.open_db().query_rows(&sql, &[]).unwrap()
}

#[test]
fn tree_steps_stay_within_one_catalogue() {
    let store = create_catalogues();
    let (mut agent, before) = (store.start_agent(), store.dump_table("topic_alt"));
    agent.expect_step_error(
        EXECUTE,
        json!([{"do": "tree_move", "table": "topic_alt", "id": 2, "parent_id": 5}]),
        "BAD_ARGUMENT",
    );
    let changed = agent.execute_pool(json!([
        {"do": "tree_up", "table": "topic_alt", "id": 4},
        {"do": "tree_add", "table": "topic_alt", "parent_id": 5},
    ]));
    assert_eq!(list_nodes(&store, "kBrand"), [(4, 0, 0), (1, 0, 0), (2, 1, 1), (3, 2, 2)]);
    assert_eq!(list_nodes(&store, "kSeason"), [(5, 0, 0), (6, 5, 1)]);
    agent.undo_change(&changed);
    assert_eq!(store.dump_table("topic_alt"), before);
}

#[test]
fn clear_dependent_reparents_children_of_deleted_node() {
    let store = create_catalogues();
    let (mut agent, before) = (store.start_agent(), store.dump_table("topic_alt"));
    let result = agent.execute_pool(json!([{"do": "tree_remove", "table": "topic", "id": 3}, {"do": "clear_dependent", "table": "topic"}]));
    assert_eq!(list_nodes(&store, "kBrand"), [(1, 0, 0), (3, 1, 1), (4, 0, 0)]);
    agent.undo_change(&result);
    assert_eq!(store.dump_table("topic_alt"), before);
}
