//! Rollback and undo while a second connection inserts orders.

use std::time::Duration;

use melbis_store_db::cells;

use super::*;

const INITIAL_STOCK: usize = 1_000_000;
const ORDERED_PRODUCT_COUNT: usize = 5;

/// Runs `action` while a thread orders the first `ORDERED_PRODUCT_COUNT` products. Returns the order count.
fn run_with_concurrent_orders(store: &Store, action: impl FnOnce()) -> usize {
    store.run_sql(&format!("UPDATE ms_store SET how = {INITIAL_STOCK}"));
    let db = store.open_db();
    let insert_order = move |order_index: usize| {
        let product_id = order_index % ORDERED_PRODUCT_COUNT + 1;
        db.execute_sql("UPDATE ms_store SET how = how - 1 WHERE id = ?", cells![product_id]).unwrap();
        db.execute_sql(
            "INSERT INTO ms_orders_store (version_id, store_id) VALUES (9999, ?)",
            cells![product_id],
        )
        .unwrap();
    };
    repeat_during(Duration::from_millis(3), insert_order, action).1.len()
}

/// Returns the total decrease in stock and the number of order lines that the order thread inserted.
fn query_sales_totals(store: &Store) -> (i64, usize) {
    let sql = format!(
        "SELECT SUM({INITIAL_STOCK} - how), (SELECT COUNT(*) FROM ms_orders_store WHERE version_id = 9999) FROM ms_store"
    );
    store.open_db().query_first(&sql, &[]).unwrap().unwrap()
}

#[test]
fn concurrent_orders_are_preserved_and_dry_run_values_are_invisible() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let query_pool_data = || {
        query_rows(
            &store,
            "SELECT id, price, (SELECT COUNT(*) FROM ms_orders_store WHERE version_id < 9999) FROM ms_store",
        )
    };
    let before = query_pool_data();
    let statements = [
        "UPDATE ms_store SET price = price * 2",
        "INSERT INTO ms_orders_store (version_id, store_id) SELECT 1, id FROM ms_store LIMIT 20",
        "DELETE FROM ms_orders_store WHERE version_id = 2",
        "UPDATE ms_store SET nothing = 1",
    ];
    let order_count = run_with_concurrent_orders(&store, || {
        for _ in 0..8 {
            let dry_run_id = agent.start_call(
                "engine_db_execute",
                json!({"pool": [build_step(statements[0])], "dry_run": true}),
            );
            assert!((0..5).all(|_| query_pool_data() == before) && !agent.finish_call(dry_run_id).is_error);
            expect_step_error(&agent.call_tool("engine_db_execute", build_pool(&statements)), "SQL_ERROR");
            let write_result = execute_statements(&mut agent, &statements[..3]);
            agent.undo_change(&write_result);
        }
    });
    assert!(order_count > 0 && query_pool_data() == before);
    assert_eq!(query_sales_totals(&store), (order_count as i64, order_count));
}

#[test]
fn rollback_preserves_and_reports_concurrently_modified_cell() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let stock_sql = "SELECT how FROM ms_store WHERE id <= 2 ORDER BY id";
    store.run_sql("UPDATE ms_store SET how = 10");
    // The pool polls with short selects until the order is written, and then fails.
    let wait_step =
        json!({"do": "select", "sql": "SELECT SLEEP(IF(how = 49, 0, 0.1)) FROM ms_store WHERE id = 1"});
    let steps = [
        vec![build_step("UPDATE ms_store SET how = 50")],
        vec![wait_step; 200],
        vec![build_step("UPDATE ms_store SET nothing = 1")],
    ];
    let call_id = agent.start_call("engine_db_execute", json!({"pool": steps.concat()}));
    wait_until("the first step is applied", || format_rows(&store, stock_sql) == "50 50");
    store.run_sql("UPDATE ms_store SET how = how - 1 WHERE id = 1");

    let expected_conflict = r#"store id=1 how is now "49"; the change wrote "50""#;
    let result = agent.finish_call(call_id);
    assert!(result.text.contains(expected_conflict), "{result:?}");
    assert_eq!(format_rows(&store, stock_sql), "49 10");
    let change_list = agent.call_ok("engine_change_list", json!({"diff": true}));
    assert_eq!(get_column(&change_list.data["changes"], "state"), ["partly rolled back"]);
    assert!(change_list.text.contains(expected_conflict));
}
