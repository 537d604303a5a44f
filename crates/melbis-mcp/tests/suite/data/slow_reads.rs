//! Slow reads and dumps on MyISAM, while the shop writes to the same tables.

use std::fs;
use std::time::{Duration, Instant};

use melbis_store_db::cells;

use super::*;

/// Sleeps at the last item until `ORDER_SQL` has run, which it cannot while the statement locks the table.
const SLEEP_UNTIL_ORDER: &str = "SLEEP(IF(a.id = 3000 AND a.how = 9, 200, 0))";
const ORDER_SQL: &str = "UPDATE ms_item SET how = how - 1 WHERE id = 3000";

fn create_item_store(row_count: u32) -> Store {
    let store = Store::new_hosted();
    let db = store.open_db();
    db.create_table(
        "CREATE TABLE ms_item (id INT NOT NULL, how INT NOT NULL, name VARCHAR(200) NOT NULL, PRIMARY KEY (id), \
         FULLTEXT KEY name (name)) ENGINE=MyISAM",
    )
    .unwrap();
    let rows = (1..=row_count).map(|id| cells![id, 9, format!("item{id} {}", "x".repeat(90))].clone());
    db.insert_rows("item", &["id", "how", "name"], rows).unwrap();
    store
}

/// Runs `steps`, and orders an item while one of them sleeps. A blocked order fails after 20 s.
fn call_with_order(store: &Store, tool: &str, steps: Value) -> ToolResult {
    let mut agent = store.start_agent();
    let call_id = agent.start_call(tool, json!({"pool": steps}));
    store.hosting().wait_for_sleeping_statements(1);
    store.run_sql(ORDER_SQL);
    agent.finish_call(call_id)
}

fn build_slow_select(sql: &str) -> Value {
    with_argument(build_select(sql), "timeout", 300)
}

#[test]
#[ignore = "needs a hosted store"]
fn preempted_select_writes_each_row_once_under_its_original_names() {
    let store = create_item_store(3000);
    let sql = format!(
        "SELECT a.id, b.name, {SLEEP_UNTIL_ORDER}, :tag, (SELECT COUNT(*) FROM ms_item), \
         (SELECT id FROM ms_item WHERE MATCH (name) AGAINST ('item77')) AS found, \
         (SELECT login FROM ms_user WHERE id = 1) AS login \
         FROM ms_item a STRAIGHT_JOIN ms_item b ON b.id = a.id"
    );
    let build_pool = |output: &str| json!([{"do": "select", "sql": sql, "params": {"tag": "x"}, "output": output, "timeout": 300}]);
    let read_file = |result: ToolResult| {
        let path = result.data["steps"][0]["file"].as_str().unwrap_or_else(|| panic!("{result:?}"));
        fs::read_to_string(path).unwrap()
    };
    let lines = read_file(call_with_order(&store, SELECT, build_pool("preempted.jsonl")));
    let expected_lines =
        read_file(store.start_agent().call_ok(SELECT, json!({"pool": build_pool("direct.jsonl")})));
    assert_eq!(lines.lines().count(), 3000);
    assert_eq!(lines.lines().zip(expected_lines.lines()).find(|(line, expected)| line != expected), None);
}

#[test]
#[ignore = "needs a hosted store"]
fn preempted_select_sees_its_pools_state_and_later_steps_run() {
    let store = create_item_store(3000);
    let steps = json!([
        build_modify("UPDATE ms_item SET name = 'renamed' WHERE id = 3000"),
        build_modify("SET @total = 100"),
        build_slow_select(&format!(
            "SELECT MAX(@total := @total + 1 + {SLEEP_UNTIL_ORDER}) AS total, MAX(name) AS name FROM ms_item a"
        )),
        build_modify("UPDATE ms_item SET how = how + 10 WHERE id = 3000"),
    ]);
    let result = call_with_order(&store, EXECUTE, steps.clone());
    assert_eq!(query_scalar(&store, "SELECT how FROM ms_item WHERE id = 3000"), "18", "{result:?}");
    let expected_result = store.start_agent().execute_pool(steps);
    assert_eq!(result.data["steps"][2], expected_result.data["steps"][2]);
}

#[test]
#[ignore = "needs a hosted store"]
fn select_on_copy_blocks_no_order_and_can_be_cancelled() {
    let store = create_item_store(3000);
    let mut agent = store.start_agent();
    let call_id =
        agent.start_call(SELECT, json!({"pool": [build_slow_select("SELECT SLEEP(200) FROM ms_item")]}));
    store.hosting().wait_for_sleeping_statements(1);
    store.run_sql(ORDER_SQL);
    let count_sql = "SELECT COUNT(*) FROM information_schema.processlist \
                     WHERE db = DATABASE() AND state = 'User sleep' AND info LIKE '%_mcp_read%'";
    wait_until("the select runs on a copy", || query_scalar(&store, count_sql) == "1");
    store.run_sql(ORDER_SQL);
    assert_eq!(query_scalar(&store, count_sql), "1");
    agent.cancel_call(call_id);
    store.hosting().wait_for_sleeping_statements(0);
}

#[test]
#[ignore = "needs a hosted store"]
fn waiter_for_another_table_preempts_nothing() {
    let store = create_item_store(3000);
    let mut lock_owner = store.hosting().database.connect_bare().unwrap();
    lock_owner.run_sql("LOCK TABLES ms_brand READ");
    let count_threads = |state: &str| {
        let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE";
        query_scalar(&store, &format!("{sql} '{state}'"))
    };
    let waiter = store.open_db();
    let waiter_thread =
        std::thread::spawn(move || waiter.execute_sql("UPDATE ms_brand SET pos = pos + 1", &[]).unwrap());
    wait_until("the update waits", || count_threads("Waiting for table%") == "1");
    // The process list is denied to a step, but the session's counters show whether it made a copy.
    let steps = json!([
        build_select("SELECT SLEEP(1) FROM ms_item LIMIT 1"),
        build_select("SHOW SESSION STATUS LIKE 'Com_create_table'"),
    ]);
    let result = store.start_agent().call_ok(SELECT, json!({"pool": steps}));
    assert_eq!(result.data["steps"][1]["data"][0]["Value"], "0", "{result:?}");
    drop(lock_owner);
    waiter_thread.join().unwrap();
}

#[test]
#[ignore = "needs a hosted store"]
fn select_that_cannot_run_on_copy_still_gives_way() {
    for sql in [
        format!("WITH ms_item AS (SELECT * FROM ms_item) SELECT MAX({SLEEP_UNTIL_ORDER}) FROM ms_item a"),
        format!(
            "WITH i AS (SELECT * FROM ms_item) SELECT MAX({SLEEP_UNTIL_ORDER}) FROM i a JOIN i b USING (id)"
        ),
    ] {
        let result = call_with_order(&create_item_store(3000), SELECT, json!([build_slow_select(&sql)]));
        let error = result.data["steps"][0]["error"].as_str().unwrap_or_default();
        assert!(error.starts_with("TABLE_BUSY"), "{result:?}");
    }
}

/// `MELBIS_TEST_JOIN_ROWS=12000` makes the read take over 10 s.
#[test]
#[ignore = "needs a hosted store"]
fn self_join_under_constant_orders_has_exact_result() {
    let row_count: u32 = get_test_size("MELBIS_TEST_JOIN_ROWS", 3000);
    let store = create_item_store(row_count);
    let (mut agent, db) = (store.start_agent(), store.open_db());
    let measure_order = move |_| {
        let started_at = Instant::now();
        db.execute_sql(ORDER_SQL, &[]).unwrap();
        started_at.elapsed()
    };
    let step =
        build_slow_select("SELECT COUNT(*) AS pairs FROM ms_item a JOIN ms_item b ON a.id + 0 < b.id + 0");
    let started_at = Instant::now();
    let (result, waits) =
        repeat_during(Duration::from_millis(20), measure_order, || agent.run_read_step(step));
    eprintln!("the read took {:?}, and the slowest order {:?}", started_at.elapsed(), waits.iter().max());
    assert_eq!(result["data"][0]["pairs"], (u64::from(row_count) * u64::from(row_count - 1) / 2).to_string());
}

#[test]
#[ignore = "needs a hosted store"]
fn dump_under_constant_orders_has_each_row_once() {
    let store = create_item_store(20_000);
    let (mut agent, db) = (store.start_agent(), store.open_db());
    let run_order = move |_| db.execute_sql(ORDER_SQL, &[]).unwrap();
    let download = || agent.call_ok("shop_download", json!({"action": "database"}));
    let (result, _) = repeat_during(Duration::from_millis(5), run_order, download);
    let dump = fs::read_to_string(format!("{}/dump.sql", result.data["folder"].as_str().unwrap())).unwrap();
    let ids = dump.split(",'item").skip(1).filter_map(|rest| rest.split_once(" xxx")?.0.parse().ok());
    let mut ids: Vec<u32> = ids.collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(1..=20_000));
}
