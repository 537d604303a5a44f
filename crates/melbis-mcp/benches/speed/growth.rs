//! Scaling of the data and change tools: each job at 10 times the size, and each call on a long journal.

use std::fs;
use std::time::Duration;

use melbis_store_db::Db;

use crate::measure::{print_comparison, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Store, Value, get_peak_memory_mib, json};

const LONG_JOURNAL_LENGTH: u32 = 200_000;

/// Prepares a job of the specified size and returns its duration.
type Job = fn(&Store, &mut StdioClient, u32) -> Duration;

pub const JOBS: &[(&str, u32, Job)] = &[
    ("rows inserted from a CSV", 10_000, time_insert),
    ("rows updated from a CSV", 10_000, time_update),
    ("rows with a two-column key undone", 10_000, time_undo_rows),
    ("steps in a pool", 200, time_pool_steps),
    ("tree nodes before one insert", 5_000, time_tree_add),
    ("changes in one undo", 100, time_undo_changes),
    ("files attached", 200, time_attach),
];

pub fn run_benchmarks() {
    for (kind, new_store) in [("Demo", Store::new_demo as fn() -> Store), ("Hosted", Store::new_hosted)] {
        for (name, size, job) in JOBS {
            let [(small_time, _), (large_time, peak_memory)] = [*size, size * 10].map(|size| {
                let store = new_store();
                let mut client = StdioClient::spawn_melbis(&store);
                (job(&store, &mut client, size), get_peak_memory_mib(&client.child))
            });
            print_comparison(
                &format!("{kind}: {} {name}, {peak_memory:.0} MiB", size * 10),
                large_time,
                "a tenth of them",
                small_time,
            );
        }
        measure_long_journal(kind, new_store);
    }
}

fn execute_pool(client: &mut StdioClient, pool: Value) -> (Value, Duration) {
    let (text, elapsed) = client.call_tool("engine_db_execute", json!({"pool": pool}));
    let change = text.split_once("\"change\":").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
    (change.expect("a change"), elapsed)
}

fn build_modify_step(sql: &str) -> Value {
    json!({"do": "modify", "sql": sql})
}

/// Builds a subquery for the integers from 1 to `count`, in the column `n`.
fn build_sequence_sql(count: u32) -> String {
    let digits = "(SELECT id - 1 AS d FROM ms_store WHERE id <= 100)";
    format!(
        "(SELECT a.d * 10000 + b.d * 100 + c.d + 1 AS n FROM {digits} a, {digits} b, {digits} c \
         WHERE a.d * 10000 < {count} AND a.d * 10000 + b.d * 100 + c.d < {count}) AS numbers"
    )
}

fn create_pairs(db: &Db, row_count: u32) {
    let columns = "item INT NOT NULL, lang CHAR(2) NOT NULL, price DECIMAL(10,2), PRIMARY KEY (item, lang)";
    db.create_table(&format!("CREATE TABLE ms_pair ({columns}) ENGINE=MyISAM")).unwrap();
    db.execute_sql(
        &format!("INSERT INTO ms_pair SELECT n, 'en', 1 FROM {}", build_sequence_sql(row_count)),
        &[],
    )
    .unwrap();
}

fn time_csv_import(store: &Store, client: &mut StdioClient, row_count: u32, mut step: Value) -> Duration {
    let lines: String = (1..=row_count).map(|item| format!("{item};en;{item},50\n")).collect();
    fs::write(store.get_store_directory().join("pairs.csv"), format!("item;lang;price\n{lines}")).unwrap();
    (step["table"], step["rows_source"]) = (json!("pair"), json!("pairs.csv"));
    let (_, elapsed) = execute_pool(client, json!([step]));
    assert_eq!(
        store.open_db().query_first("SELECT COUNT(*) FROM ms_pair WHERE price > item", &[]),
        Ok(Some(row_count))
    );
    elapsed
}

fn time_insert(store: &Store, client: &mut StdioClient, row_count: u32) -> Duration {
    create_pairs(&store.open_db(), 0);
    time_csv_import(store, client, row_count, json!({"do": "insert"}))
}

fn time_update(store: &Store, client: &mut StdioClient, row_count: u32) -> Duration {
    create_pairs(&store.open_db(), row_count);
    time_csv_import(store, client, row_count, json!({"do": "update", "key": ["item", "lang"]}))
}

fn time_undo_rows(store: &Store, client: &mut StdioClient, row_count: u32) -> Duration {
    create_pairs(&store.open_db(), row_count);
    let (change, _) = execute_pool(client, json!([build_modify_step("UPDATE ms_pair SET price = 2")]));
    client.time_call("\"change\":2", "engine_change_undo", json!({"id": change}))
}

fn build_increment_step(item: u32) -> Value {
    build_modify_step(&format!("UPDATE ms_pair SET price = price + 1 WHERE item = {item}"))
}

fn time_pool_steps(store: &Store, client: &mut StdioClient, step_count: u32) -> Duration {
    create_pairs(&store.open_db(), step_count);
    execute_pool(client, (1..=step_count).map(build_increment_step).collect()).1
}

fn time_tree_add(store: &Store, client: &mut StdioClient, node_count: u32) -> Duration {
    let columns = "ms_info (id, tindex, tlevel, absindex)";
    store.run_sql(&format!(
        "INSERT INTO {columns} SELECT n + 100, 0, 0, n + 3 FROM {}",
        build_sequence_sql(node_count)
    ));
    execute_pool(client, json!([{"do": "tree_add", "table": "info", "parent_id": 1}])).1
}

fn time_undo_changes(store: &Store, client: &mut StdioClient, change_count: u32) -> Duration {
    create_pairs(&store.open_db(), change_count);
    (1..=change_count).for_each(|item| drop(execute_pool(client, json!([build_increment_step(item)]))));
    client.time_call(
        &format!("\"change\":{}", change_count + 1),
        "engine_change_undo",
        json!({"topic": "bench"}),
    )
}

fn time_attach(store: &Store, client: &mut StdioClient, file_count: u32) -> Duration {
    crate::data::time_attach(store, client, file_count, 1_000)
}

fn measure_long_journal(kind: &str, new_store: fn() -> Store) {
    let stores = [LONG_JOURNAL_LENGTH, 20].map(|length| populate_journal(new_store(), length));
    let [long, short] = &mut stores.each_ref().map(StdioClient::spawn_melbis);
    let write = json!({"pool": [build_modify_step("UPDATE ms_brand SET pos = pos + 1 WHERE id = 1")]});
    for (name, tool, arguments) in [
        ("the list", "engine_change_list", json!({})),
        ("the list of an absent topic", "engine_change_list", json!({"topic": "other"})),
        ("the list of the commonest topic", "engine_change_list", json!({"topic": "old"})),
        ("the oldest page of the list", "engine_change_list", json!({"before": 21})),
        ("the oldest page of a topic", "engine_change_list", json!({"before": 21, "topic": "old"})),
        ("a write that prunes", "engine_db_execute", write),
    ] {
        let time_call = |client: &mut StdioClient| client.call_tool(tool, arguments.clone()).1;
        let [long_time, short_time] =
            run_interleaved(21, [&mut || time_call(long), &mut || time_call(short)]);
        print_comparison(
            &format!("{kind}: {name}, after {LONG_JOURNAL_LENGTH} changes"),
            long_time,
            "after 20",
            short_time,
        );
    }
    let [long_time, short_time] =
        [long, short].map(|client| client.call_tool("engine_change_undo", json!({"topic": "bench"})).1);
    print_comparison(
        &format!("{kind}: undo of a topic, after {LONG_JOURNAL_LENGTH} changes"),
        long_time,
        "after 20",
        short_time,
    );
}

/// Inserts `length` changes, of which 1% are older than the retention period.
fn populate_journal(store: Store, length: u32) -> Store {
    let now = jiff::Timestamp::now().as_second();
    store.run_sql(&format!(
        "INSERT INTO ms_mcp_change (id, user_id, at, topic, command, rights, summary, state) \
         SELECT n, 1, IF(n * 100 <= {length}, 0, {now}), 'old', '', '', '', 'done' FROM {}",
        build_sequence_sql(length)
    ));
    store.run_sql(&format!("UPDATE ms_mcp_state SET last_change = {length}"));
    store
}
