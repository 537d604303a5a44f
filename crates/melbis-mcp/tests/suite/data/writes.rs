//! `modify`, `insert`, `generate` and `change` steps, and the atomicity of a pool.

use super::*;

#[test]
fn steps_reference_earlier_ids_and_are_undone_in_one_call() {
    let store = Store::new();
    let before = [store.dump_table("brand"), store.dump_table("store_info")];
    let mut agent = store.start_agent();
    let result = agent.execute_pool(json!([
        {"do": "lock", "tables": ["ms_brand"]},
        {"do": "generate", "table": "brand", "name": "b"},
        {"do": "insert", "table": "brand", "rows": [{"id": "@b", "name": "@larch"}]},
        {"do": "modify", "sql": "UPDATE {DBNICK}_brand SET pos = :N WHERE id = :N", "params": {"n": "@b"}},
        {"do": "insert", "table": "store_info", "name": "i", "rows": [{"id": null, "store_id": 1, "value_dec": 0.5}]},
        {"do": "select", "sql": "SELECT value_dec FROM ms_store_info WHERE id = :I", "params": {"i": "@i"}},
        {"do": "change", "tables": ["currency"]},
    ]));
    let steps = result.data["steps"].as_array().unwrap();
    let expected = [
        json!({"num": 1, "do": "lock", "tables": ["brand"]}),
        json!({"num": 2, "do": "generate", "name": "b", "value": 7}),
        json!({"num": 3, "do": "insert", "affected": 1, "insert_id": 0}),
        json!({"num": 4, "do": "modify", "affected": 1, "insert_id": 0}),
    ];
    assert_eq!(steps[..4], expected);
    assert_eq!(steps[5]["data"], json!([{"value_dec": "0.5000"}]));
    assert_eq!(result.data["changed"], json!(["brand", "store_info", "currency"]));
    assert_eq!(result.data["unlocked"], json!(["brand"]));
    assert_eq!(
        agent.select_rows("SELECT name, pos FROM ms_brand WHERE id = 7"),
        json!([{"name": "@larch", "pos": "7"}])
    );

    let change_list = agent.call_ok("engine_change_list", json!({})).data.to_string();
    assert!(change_list.contains("brand, store_info, currency: insert 2, modify 1"), "{change_list}");
    agent.undo_change(&result);
    assert_eq!([store.dump_table("brand"), store.dump_table("store_info")], before);
    let generated = agent.execute_pool(json!([{"do": "generate", "table": "brand"}])).data;
    assert_eq!(generated["steps"][0]["value"], 8, "an id must not be reused after undo");
}

#[test]
fn insert_allocates_missing_ids() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let result = agent.execute_pool(json!([
        {"do": "insert", "table": "brand", "name": "first", "rows": [{"name": "Larch"}, {"name": "Ёлка"}]},
        {"do": "select", "sql": "SELECT id, name FROM ms_brand WHERE id >= :ID ORDER BY id", "params": {"id": "@first"}},
        {"do": "generate", "table": "store_clann"},
    ]));
    assert_eq!(
        result.data["steps"][1]["data"],
        json!([{"id": "7", "name": "Larch"}, {"id": "8", "name": "Ёлка"}])
    );
    assert_eq!(query_scalar(&store, "SELECT gen_value FROM ms_generator WHERE table_name = 'brand'"), "8");
}

#[test]
fn failed_step_rolls_back_earlier_steps() {
    let store = Store::new();
    let before = store.dump_table("brand");
    let pool = json!([
        {"do": "lock", "tables": ["brand"]},
        build_modify("UPDATE ms_brand SET name = 'x'"),
        {"do": "insert", "table": "brand", "rows": [{"id": 1}]},
        build_modify("DELETE FROM ms_brand"),
    ]);
    let result = store.start_agent().call_tool(EXECUTE, json!({"pool": pool}));
    assert!(result.is_error && result.data["ok"] == false && result.data["rolled_back"] == true);
    assert_eq!((result.data["steps"].as_array().unwrap().len(), result.data.get("change")), (3, None));
    assert_eq!((store.dump_table("brand"), store.dump_table("oper_block")), (before, vec![]));
}

#[test]
fn invalid_steps_are_refused_with_cause() {
    let store = Store::new();
    let before = store.dump_table("store");
    let mut agent = store.start_agent();
    let build_insert = |rows: Value| json!({"do": "insert", "table": "store", "rows": rows});
    let build_step_with_unknown_id =
        |sql: &str| json!({"do": "modify", "sql": sql, "params": {"id": "@typo"}});
    for (step, code, expected_message) in [
        (json!({"do": "generate", "table": "store_info"}), "NOT_FOUND", "AUTO_INCREMENT"),
        (json!({"do": "generate", "table": "brnd"}), "NOT_FOUND", "no table brnd"),
        (json!({"do": "change", "tables": ["{DBNICK}_brand"]}), "NOT_FOUND", "no table"),
        (json!({"do": "insert", "table": "nothing", "rows": [{"id": 1}]}), "NOT_FOUND", "no table"),
        (json!({"do": "insert", "table": "store"}), "BAD_ARGUMENT", "rows_source"),
        (json!({"do": "generate", "table": "brand", "name": "b"}), "BAD_ARGUMENT", "two steps"),
        (build_insert(json!([])), "BAD_ARGUMENT", "empty"),
        (build_insert(json!({"id": 1})), "BAD_ARGUMENT", "a list"),
        (build_insert(json!([{"name": "a"}, {"meas": "b"}])), "BAD_ARGUMENT", "row 2: its columns differ"),
        (build_insert(json!([{"title": "a"}])), "BAD_ARGUMENT", "no column [title]"),
        (
            build_insert(json!([{"price": "1.00"}, {"price": "1.005"}])),
            "BAD_ARGUMENT",
            "row 2: price is decimal(10,2)",
        ),
        (build_insert(json!([{"meas": "x".repeat(33)}])), "BAD_ARGUMENT", "33 characters"),
        (build_insert(json!([{"how": "12 pcs"}])), "BAD_ARGUMENT", "not an integer"),
        (build_insert(json!([{"name": null}])), "BAD_ARGUMENT", "null"),
        (build_insert(json!([{"brand_id": "@typo"}])), "BAD_ARGUMENT", "no earlier step"),
        (build_insert(json!([{"brand_id": "@read"}])), "BAD_ARGUMENT", "returned no id"),
        (build_step_with_unknown_id("UPDATE ms_store SET brand_id = :ID"), "BAD_ARGUMENT", "no earlier step"),
        (
            build_step_with_unknown_id("DELETE FROM ms_store WHERE id NOT IN (1, :ID)"),
            "BAD_ARGUMENT",
            "no earlier step",
        ),
        (
            build_step_with_unknown_id("INSERT INTO ms_store (id, brand_id) VALUES (999, :ID)"),
            "SQL_ERROR",
            "brand_id",
        ),
    ] {
        let earlier_steps = [
            json!({"do": "generate", "table": "brand", "name": "b"}),
            json!({"do": "select", "sql": "SELECT 1", "name": "read"}),
        ];
        let error = agent.expect_step_error(EXECUTE, json!([earlier_steps[0], earlier_steps[1], step]), code);
        assert!(error.contains(expected_message), "{error}");
    }
    assert_eq!(store.dump_table("store"), before);
    agent.execute_pool(json!([build_step_with_unknown_id("UPDATE ms_store SET name = :ID WHERE id = 1")]));
    assert_eq!(query_scalar(&store, "SELECT name FROM ms_store WHERE id = 1"), "@typo");
}

#[test]
fn temporary_tables_are_scoped_to_pool() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let result = agent.execute_pool(json!([
        build_modify("CREATE TEMPORARY TABLE picked AS SELECT id FROM ms_brand WHERE id < 3"),
        build_select("SELECT COUNT(*) AS n FROM picked"),
    ]));
    assert_eq!((&result.data["steps"][1]["data"], result.data.get("change")), (&json!([{"n": "2"}]), None));
    agent.expect_step_error(SELECT, json!([build_select("SELECT * FROM picked")]), "SQL_ERROR");
    // The temporary table would shadow the real one in the engine's internal statements.
    let shadowing_result = agent
        .call_tool(EXECUTE, json!({"pool": [build_modify("CREATE TEMPORARY TABLE ms_generator (id INT)")]}));
    assert!(shadowing_result.is_error, "{shadowing_result:?}");
}

#[test]
fn dry_run_previews_all_step_types_without_writing() {
    let store = Store::new();
    let dump_tables =
        || ["topic", "store", "brand", "generator", "oper_block"].map(|table| store.dump_table(table));
    let before = dump_tables();
    let pool = json!([
        {"do": "tree_add", "table": "topic", "parent_id": 2, "name": "t"},
        {"do": "tree_add", "table": "topic", "parent_id": "@t"},
        {"do": "insert", "table": "brand", "rows": [{"name": "Larch"}]},
        {"do": "update", "table": "store", "key": "id", "rows": [{"id": 1, "price": 5}]},
        build_select("SELECT price FROM ms_store WHERE id = 1"),
    ]);
    let result = store.start_agent().call_ok(EXECUTE, json!({"pool": pool, "dry_run": true}));
    let last_preview = result.data["dry_run"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&last_preview["table"], &last_preview["sample"][0]["after"]),
        (&json!("store"), &json!({"price": "5.00"}))
    );
    assert_eq!((&result.data["steps"][3]["changed"], &result.data["changed"]), (&json!(1), &json!([])));
    assert!(result.text.contains("Step 5 is not exact"), "{}", result.text);
    assert_eq!(dump_tables(), before);
}

#[test]
fn concurrent_inserts_allocate_unique_ids() {
    let store = Store::new();
    let pool = json!([{"do": "generate", "table": "brand", "name": "b"}, {"do": "insert", "table": "brand", "rows": [{"id": "@b"}]}]);
    let mut agents: Vec<_> = (0..8).map(|_| store.start_agent()).collect();
    std::thread::scope(|scope| {
        for agent in &mut agents {
            scope.spawn(|| (0..4).for_each(|_| drop(agent.execute_pool(pool.clone()))));
        }
        // Simulates the Melbis desktop application allocating ids from the same generator concurrently.
        let db = store.open_db();
        for _ in 0..20 {
            db.insert_rows("brand", &["id"], [[db.allocate_ids("brand", 1).unwrap().start.into()]]).unwrap();
        }
    });
    assert_eq!(query_scalar(&store, "SELECT CONCAT(COUNT(*), ' ', MAX(id)) FROM ms_brand"), "58 58");

    lock_table_as_desktop_app(&store, "brand");
    std::thread::scope(|scope| {
        for agent in &mut agents {
            scope.spawn(|| agent.expect_step_error(EXECUTE, pool.clone(), "TABLE_BUSY"));
        }
    });
    assert_eq!(store.dump_table("brand").len(), 58);
}

#[cfg(target_os = "linux")]
#[test]
fn change_and_update_steps_invalidate_storefront_cache() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let page_contains = |agent: &mut Agent, price: &str| {
        let page = agent.call_ok("shop_page", json!({"url": "/?id=1"}));
        std::fs::read_to_string(page.data["file"].as_str().unwrap()).unwrap().contains(price)
    };
    assert!(page_contains(&mut agent, "€4.50"));
    store.run_sql("UPDATE ms_store SET price = 6.25 WHERE id = 1");
    assert!(page_contains(&mut agent, "€4.50"), "the page is not cached");
    agent.execute_pool(json!([{"do": "change", "tables": ["store"]}]));
    assert!(page_contains(&mut agent, "€6.25"));
    agent.execute_pool(
        json!([{"do": "update", "table": "store", "key": "id", "rows": [{"id": 1, "price": 7.75}]}]),
    );
    assert!(page_contains(&mut agent, "€7.75"));
}
