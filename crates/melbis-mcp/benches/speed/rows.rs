//! Reading and repricing rows, compared with DBHub and with direct SQL as the lower bound.

use std::fs;
use std::time::Duration;

use crate::baselines;
use crate::inputs::{self, PRODUCT_ID_OFFSET};
use crate::journal::{checkpoint_wal, time_direct_sql};
use crate::measure::{print_comparison, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Store, Value, json};

const REPRICED_ROW_COUNT: usize = 3000;

pub fn run_benchmarks() {
    for (store, database) in [(Store::new_demo(), "SQLite"), (Store::new_hosted(), "MySQL")] {
        inputs::add_products(&store, 10_000);
        let (mut client, mut baseline) = (
            StdioClient::spawn_melbis(&store),
            StdioClient::spawn_server(baselines::build_dbhub_command(&store)),
        );
        let [read_time, baseline_time, direct_time] = measure_read(&store, &mut client, &mut baseline);
        print_comparison(&format!("10,000 rows on {database}"), read_time, "DBHub", baseline_time);
        print_comparison("Lower bound: direct SQL, discarding the rows", direct_time, "DBHub", baseline_time);
        let [reprice_time, direct_time, baseline_times @ ..] =
            measure_reprice(&store, &mut client, &mut baseline, database);
        let label = format!("Reprice 3,000 products from a CSV on {database}, journalled");
        let baseline_time = baseline_times.into_iter().min().unwrap();
        print_comparison(&label, reprice_time, "DBHub, fastest method", baseline_time);
        print_comparison(
            "Lower bound: direct update of those rows by id",
            direct_time,
            "DBHub, fastest method",
            baseline_time,
        );
    }
}

fn measure_read(store: &Store, client: &mut StdioClient, baseline: &mut StdioClient) -> [Duration; 3] {
    let sql = format!("SELECT id, code_shop, name, price, how FROM ms_store WHERE id > {PRODUCT_ID_OFFSET}");
    let last_name = "Чай Blend 9999, 100 g";
    let mut time_read = || {
        let (result, elapsed) = client
            .call_tool("engine_db_select", json!({"pool": [{"do": "select", "sql": sql, "big": true}]}));
        let result: Value = serde_json::from_str(result.lines().next().unwrap()).unwrap();
        let rows = fs::read_to_string(result["steps"][0]["file"].as_str().unwrap()).unwrap();
        assert!(rows.lines().count() == 10_000 && rows.contains(last_name));
        elapsed
    };
    let db = store.open_db();
    let mut time_direct = || time_direct_sql(&db, &sql, 0);
    run_interleaved(
        31,
        [
            &mut time_read,
            &mut || baseline.time_call(last_name, "execute_sql", json!({"sql": sql})),
            &mut time_direct,
        ],
    )
}

/// Returns the durations of melbis-mcp, direct SQL, DBHub with a join, and DBHub with a `CASE`.
fn measure_reprice(
    store: &Store,
    client: &mut StdioClient,
    baseline: &mut StdioClient,
    database: &str,
) -> [Duration; 4] {
    let (db, round, baseline) =
        (store.open_db(), std::cell::Cell::new(100), std::cell::RefCell::new(baseline));
    let time_write = |write: &mut dyn FnMut(Vec<(String, String)>) -> Duration| {
        round.set(round.get() + 1);
        let build_price = |index| {
            (
                format!("B-{}", PRODUCT_ID_OFFSET + 1 + index * 3),
                format!("{}.{:02}", round.get(), index % 100),
            )
        };
        checkpoint_wal(&db);
        let elapsed = write((0..REPRICED_ROW_COUNT).map(build_price).collect());
        let repriced_count = db.query_first(
            &format!(
                "SELECT COUNT(*) FROM ms_store WHERE id > {PRODUCT_ID_OFFSET} AND price >= {}",
                round.get()
            ),
            &[],
        );
        assert_eq!(repriced_count, Ok(Some(REPRICED_ROW_COUNT)));
        elapsed
    };
    let join_prices = |prices: &[(String, String)], format_price: fn(&str, &str) -> String, separator| {
        prices.iter().map(|(code, price)| format_price(code, price)).collect::<Vec<_>>().join(separator)
    };
    let send_sql = |sql: String| baseline.borrow_mut().call_tool("execute_sql", json!({"sql": sql})).1;
    let mut update_from_csv = |prices: Vec<_>| {
        let rows = join_prices(&prices, |code, price| format!("{code};{}", price.replace('.', ",")), "\r\n");
        fs::write(store.get_store_directory().join("prices.csv"), format!("code_shop;price\r\n{rows}"))
            .unwrap();
        let step = json!({"do": "update", "table": "store", "key": "code_shop", "rows_source": "prices.csv"});
        client.call_tool("engine_db_execute", json!({"pool": [step]})).1
    };
    let mut update_with_join = |prices: Vec<_>| {
        send_sql(if database == "MySQL" {
            let rows = join_prices(&prices, |code, price| format!("ROW('{code}',{price})"), ",");
            format!("UPDATE ms_store JOIN (VALUES {rows}) v ON code_shop = v.column_0 SET price = v.column_1")
        } else {
            let rows = join_prices(&prices, |code, price| format!("('{code}',{price})"), ",");
            format!(
                "UPDATE ms_store SET price = v.column2 FROM (VALUES {rows}) v WHERE code_shop = v.column1"
            )
        })
    };
    let mut update_with_case = |prices: Vec<_>| {
        let cases = join_prices(&prices, |code, price| format!("WHEN '{code}' THEN {price}"), " ");
        let codes = join_prices(&prices, |code, _| format!("'{code}'"), ",");
        send_sql(format!(
            "UPDATE ms_store SET price = CASE code_shop {cases} END WHERE code_shop IN ({codes})"
        ))
    };
    let mut update_directly = |prices: Vec<_>| {
        let ids = join_prices(&prices, |code, _| code.replace("B-", ""), ",");
        let sql = format!("UPDATE ms_store SET price = {} WHERE id IN ({ids})", round.get());
        time_direct_sql(&db, &sql, REPRICED_ROW_COUNT as u64)
    };
    run_interleaved(
        11,
        [
            &mut || time_write(&mut update_from_csv),
            &mut || time_write(&mut update_directly),
            &mut || time_write(&mut update_with_join),
            &mut || time_write(&mut update_with_case),
        ],
    )
}
