//! The journal's overhead: a large update compared with direct SQL, and how long it blocks orders.

use std::time::Duration;

use melbis_store_db::{Cell, Db, Dialect};

use crate::measure::{measure_time, print_comparison, print_measurement, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Store, Value, get_peak_memory_mib, json, repeat_during};

const ROW_COUNT: u32 = 100_000;

pub fn run_benchmarks() {
    measure_overhead("SQLite", &Store::new_demo());
    #[cfg(target_os = "linux")]
    measure_overhead("MySQL", &Store::new_hosted());
}

fn measure_overhead(database: &str, store: &Store) {
    let db = store.open_db();
    populate_tables(&db);
    let mut client = StdioClient::spawn_melbis(store);
    let idle_memory = get_peak_memory_mib(&client.child);
    let mut update = |table: &str| {
        checkpoint_wal(&db);
        let (text, elapsed) = client.call_tool(
            "engine_db_execute",
            json!({"pool": [{"do": "modify", "sql": build_increment_sql(table)}]}),
        );
        let result: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(result["steps"][0]["affected"], ROW_COUNT);
        (result["change"].clone(), elapsed)
    };
    for (table, description) in [("narrow", "rows of two columns"), ("store", "products")] {
        let mut time_direct = || {
            checkpoint_wal(&db);
            time_direct_sql(&db, &build_increment_sql(table), ROW_COUNT.into())
        };
        let [journalled_time, direct_time] = run_interleaved(5, [&mut || update(table).1, &mut time_direct]);
        print_comparison(
            &format!("Journalled update of 100,000 {description}, {database}"),
            journalled_time,
            "direct SQL",
            direct_time,
        );
    }

    let ((change, _), wait) = measure_max_wait(store.open_db(), || update("store"));
    print_measurement(&format!("Longest wait of an order during it, {database}"), format!("{wait:.2?}"));
    let ((_, elapsed), wait) =
        measure_max_wait(store.open_db(), || client.call_tool("engine_change_undo", json!({"id": change})));
    print_measurement(
        &format!("Its undo, {database}"),
        format!("{elapsed:.2?}; an order waits {wait:.2?} at most"),
    );
    if database == "SQLite" {
        let growth = get_peak_memory_mib(&client.child) - idle_memory;
        print_measurement("Memory growth of the server with the embedded engine", format!("{growth:.0} MiB"));
    }
}

/// Checkpoints SQLite's WAL. Otherwise the candidate that fills it pays for the other candidates' writes.
pub fn checkpoint_wal(db: &Db) {
    if db.dialect() == Dialect::Sqlite {
        db.execute_sql("PRAGMA main.wal_checkpoint(RESTART)", &[]).unwrap();
    }
}

/// Measures `sql` run directly on `db`, and asserts that it affects `expected_row_count` rows.
pub fn time_direct_sql(db: &Db, sql: &str, expected_row_count: u64) -> Duration {
    measure_time(|| assert_eq!(db.execute_sql(sql, &[]).unwrap().affected_rows, expected_row_count))
}

fn build_increment_sql(table: &str) -> String {
    format!("UPDATE ms_{table} SET price = price + 1")
}

fn populate_tables(db: &Db) {
    let build_product = |id: u32| -> [Cell; 4] {
        let description = "<p>A fine product.</p>".repeat(10);
        [id.into(), format!("Product {id}").into(), format!("SKU-{id}").into(), description.into()]
    };
    db.execute_sql("DELETE FROM ms_store", &[]).unwrap();
    db.with_transaction(|| {
        db.insert_rows("store", &["id", "name", "code_shop", "descr"], (1..=ROW_COUNT).map(build_product))
    })
    .unwrap();
    db.create_table(
        "CREATE TABLE ms_narrow (id INT NOT NULL, price DECIMAL(10,2), PRIMARY KEY (id)) ENGINE=MyISAM",
    )
    .unwrap();
    db.execute_sql("INSERT INTO ms_narrow SELECT id, price FROM ms_store", &[]).unwrap();
}

fn measure_max_wait<T>(shopper_db: Db, operation: impl FnOnce() -> T) -> (T, Duration) {
    let time_order =
        move |_| time_direct_sql(&shopper_db, "UPDATE ms_store SET how = how + 1 WHERE id = 1", 1);
    let (result, waits) = repeat_during(Duration::from_millis(5), time_order, operation);
    (result, waits.into_iter().max().unwrap_or_default())
}
