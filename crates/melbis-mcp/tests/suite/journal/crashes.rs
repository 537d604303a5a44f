//! `kill -9` of the engine at random points. `MELBIS_TEST_KILLS` sets the number of kills.

mod large_writes;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use melbis_store_db::{Db, MysqlSettings};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

const STOCK_SQL: &str = "SELECT how FROM ms_store WHERE id = 1";

/// Kills the server of `agent` and, on a hosted store, the engine processes of this test's site.
pub(super) fn kill_server(store: &Store, agent: Agent) {
    drop(agent);
    for engine in store.find_engines() {
        engine.send_signal("KILL");
    }
}

fn query_last_change(db: &Db) -> u64 {
    db.query_first("SELECT last_change FROM ms_mcp_state", &[]).unwrap().unwrap()
}

/// Polls more often than `wait_until`, so that a kill can hit the start of a write.
fn wait_for_new_change(db: &Db, last_change_id: u64) {
    let deadline = Instant::now() + TEST_TIMEOUT;
    while query_last_change(db) == last_change_id {
        assert!(Instant::now() < deadline, "timed out waiting for the write to start");
        sleep(Duration::from_micros(200));
    }
}

/// Returns a random fraction of `duration`.
fn sample_fraction(rng: &mut TestRng, duration: Duration) -> Duration {
    duration.mul_f64(f64::from(rng.next_u32()) / f64::from(u32::MAX))
}

pub(super) fn wait_for_recovery(store: &Store, agent: &mut Agent) -> ToolResult {
    wait_until("the change is rolled back", || {
        agent.call_ok("engine_change_list", json!({"limit": 1}));
        format_rows(store, "SELECT open_change FROM ms_mcp_state") == "NULL"
    });
    agent.call_ok("engine_change_list", json!({"limit": 1, "diff": true}))
}

/// All files and rows that the writes modify, except the cell that the simulated order also updates.
#[derive(PartialEq)]
struct StoreSnapshot(BTreeMap<PathBuf, Option<Vec<u8>>>, Vec<Vec<Vec<Cell>>>);

fn take_snapshot(store: &Store) -> StoreSnapshot {
    let products = query_rows(store, "SELECT id, price, IF(id = 1, 0, how) FROM ms_store ORDER BY id");
    let tables = ["brand", "store_info", "topic_store", "oper_block"].map(|table| store.dump_table(table));
    StoreSnapshot(store.snapshot_site(), tables.into_iter().chain([products]).collect())
}

/// A write call with its measured duration and the resulting store state.
struct WriteCase {
    tool: &'static str,
    arguments: Value,
    duration: Duration,
    after: StoreSnapshot,
    stock_after: i64,
}

fn query_stock(store: &Store) -> i64 {
    format_rows(store, STOCK_SQL).parse().unwrap()
}

fn measure_write_cases(store: &Store, agent: &mut Agent) -> Vec<WriteCase> {
    let steps = json!([
        {"do": "lock", "tables": ["brand"]},
        build_step("UPDATE ms_store SET how = how - 1, price = price + 1"),
        build_step("INSERT INTO ms_brand (id, name) SELECT id + 100, name FROM ms_store"),
        build_step("DELETE FROM ms_store_info WHERE store_id % 2 = 0"),
        build_step("UPDATE ms_topic_store SET pos = pos + 1"),
        build_step("UPDATE ms_brand SET pos = id"),
    ]);
    let rename = json!({"path": "units/leaf_page_home.php", "new_path": "units/leaf_page_start.php"});
    let modules = store.snapshot_site().into_keys().filter(|path| path.parent() == Some("units".as_ref()));
    let modules = modules
        .filter(|path| path.to_string_lossy().contains("leaf_page") && path.extension().unwrap() == "php");
    let edits: Vec<_> =
        modules.map(|path| json!({"path": path, "old": "<?php", "new": "<?php // edited"})).collect();
    assert!(edits.len() > 2);
    let measure_case = |(tool, arguments): (_, Value)| {
        let start_time = Instant::now();
        let write_result = agent.call_ok(tool, arguments.clone());
        let write = WriteCase {
            tool,
            arguments,
            duration: start_time.elapsed(),
            after: take_snapshot(store),
            stock_after: query_stock(store),
        };
        agent.undo_change(&write_result);
        write
    };
    [
        ("engine_db_execute", json!({"pool": steps})),
        ("engine_source_edit", json!({"edits": edits})),
        ("engine_php_rename", rename),
    ]
    .into_iter()
    .map(measure_case)
    .collect()
}

#[test]
fn write_and_undo_are_atomic_under_sigkill() {
    let store = Store::new();
    store.run_sql("UPDATE ms_store SET how = 10");
    let (before, mut observer) = (take_snapshot(&store), store.start_agent());
    let write_cases = measure_write_cases(&store, &mut observer);
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (db, min_kill_count, mut kill_count, mut rollback_count) =
        (store.open_db(), get_test_size("MELBIS_TEST_KILLS", 16), 0, 0);

    while kill_count < min_kill_count || rollback_count == 0 {
        let (write, is_undo, should_kill_recovery) =
            (&write_cases[[0, 1, 0, 2][kill_count % 4]], kill_count % 8 >= 4, kill_count % 3 == 0);
        let (mut writer, recovery_agent) =
            (store.start_agent(), should_kill_recovery.then(|| store.start_agent()));
        let write_result = is_undo.then(|| observer.call_ok(write.tool, write.arguments.clone()));
        let (last_change_id, initial_stock) = (query_last_change(&db), query_stock(&store));
        match &write_result {
            Some(write_result) => {
                writer.start_call("engine_change_undo", json!({"id": write_result.data["change"]}))
            }
            None => writer.start_call(write.tool, write.arguments.clone()),
        };
        wait_for_new_change(&db, last_change_id);
        sleep(sample_fraction(&mut rng, write.duration / (1 + kill_count as u32 % 5)));
        kill_server(&store, writer);
        kill_count += 1;

        // This order decrements `how` as the pool's step does, so the value cannot distinguish the two.
        store.run_sql("UPDATE ms_store SET how = how - 1 WHERE id = 1");
        let stock_after_order = query_stock(&store);
        if let Some(mut recovery_agent) = recovery_agent {
            recovery_agent.start_call("engine_change_list", json!({}));
            sleep(sample_fraction(&mut rng, write.duration));
            kill_server(&store, recovery_agent);
        }
        let change_list = wait_for_recovery(&store, &mut observer);

        let actual = take_snapshot(&store);
        let is_written = actual == write.after;
        assert!(
            is_written || actual == before,
            "kill {kill_count} left {} partially applied: {}",
            write.tool,
            change_list.text
        );
        assert_eq!(query_stock(&store), stock_after_order, "kill {kill_count} lost an order");
        if is_written == is_undo {
            rollback_count += 1;
            assert!(
                stock_after_order == initial_stock - 1 || change_list.text.contains("store id=1 how is now"),
                "{}",
                change_list.text
            );
        }
        store.run_sql(&format!(
            "UPDATE ms_store SET how = {} WHERE id = 1",
            if is_written { write.stock_after } else { 10 }
        ));
        if is_written {
            observer.call_ok(
                "engine_change_undo",
                json!({"id": if is_undo { last_change_id } else { last_change_id + 1 }}),
            );
        }
    }
    eprintln!("{kill_count} kills, of which {rollback_count} were rolled back");
}

#[test]
#[ignore = "needs a hosted store"]
fn corrupt_table_defers_recovery_until_repaired() {
    let store = Store::new_hosted();
    let (before, mut observer, mut writer) =
        (store.dump_table("brand"), store.start_agent(), store.start_agent());
    let sleep_steps = vec![json!({"do": "select", "sql": "SELECT SLEEP(0.1)"}); 200];
    writer.start_call(
        "engine_db_execute",
        json!({"pool": ([vec![build_step("UPDATE ms_brand SET pos = 77")], sleep_steps].concat())}),
    );
    wait_until("the first step is applied", || store.dump_table("brand") != before);
    kill_server(&store, writer);

    // Simulates a MySQL crash during a write by truncating the index file.
    let host = std::env::var("MELBIS_TEST_MYSQL").unwrap();
    let database = format_rows(&store, "SELECT DATABASE()");
    let root_settings = MysqlSettings { host, database, user: "root".into(), ..Default::default() };
    Db::connect_mysql(&root_settings).unwrap().execute_sql("FLUSH TABLES ms_brand", &[]).unwrap();
    let index_path = format_rows(&store, "SELECT CONCAT(@@datadir, DATABASE(), '/ms_brand.MYI')");
    fs::File::options().write(true).open(index_path).unwrap().set_len(1024).unwrap();
    let write_pool = build_pool(&["UPDATE ms_provider SET pos = 9"]);
    let refusal = observer.call_refused("engine_db_execute", write_pool.clone(), "STORE_BROKEN");
    assert!(refusal.contains("ms_brand") && refusal.contains("REPAIR TABLE"), "{refusal}");
    observer.call_ok("memory_list", json!({}));
    observer.call_refused("engine_db_execute", write_pool.clone(), "STORE_BROKEN");

    store.run_sql("REPAIR TABLE ms_brand");
    assert!(observer.call_ok("engine_db_execute", write_pool).text.contains("has been rolled back"));
    assert_eq!(store.dump_table("brand"), before);
}
