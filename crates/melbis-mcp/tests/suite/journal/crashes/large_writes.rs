//! `kill -9` of the engine during chunked writes and writes through copies, while a shopper orders.

use super::*;

const PRODUCT_COUNT: usize = 4000;
/// The shopper orders the products whose id is a multiple of this, so every chunk has some.
const ORDERED_ID_STEP: usize = 200;
/// What each write adds to `how`. No number of orders can be mistaken for it.
const DELIVERY: i64 = 1_000_000;
const ORDER_INTERVAL: Duration = Duration::from_millis(2);

/// Each statement adds `DELIVERY` to every ordered product. The last has too few rows to be chunked.
fn build_statements() -> [String; 3] {
    let format_upsert = |condition: &str| {
        format!(
            "INSERT INTO ms_product (id, price) SELECT i, 7 FROM ms_number WHERE {condition} \
             ON DUPLICATE KEY UPDATE how = how + {DELIVERY}, price = price + 1"
        )
    };
    [
        format!("UPDATE ms_product SET how = how + {DELIVERY}, price = price + 1"),
        format_upsert("TRUE"),
        format_upsert(&format!("i % {ORDERED_ID_STEP} = 0")),
    ]
}

fn reset_products(store: &Store) {
    store.run_sql("TRUNCATE ms_product");
    store
        .run_sql(&format!("INSERT INTO ms_product SELECT i, i, 0 FROM ms_number WHERE i <= {PRODUCT_COUNT}"));
}

/// Returns a digest of all cells except the stock of the ordered products.
fn query_digest(store: &Store) -> String {
    let how = format!("IF(id % {ORDERED_ID_STEP} = 0 AND id <= {PRODUCT_COUNT}, 0, how)");
    format_rows(
        store,
        &format!("SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',', id, price, {how}))) FROM ms_product"),
    )
}

/// Runs `operation` while a shopper orders. Returns the stock of each ordered product, with its orders added back.
fn run_with_orders(store: &Store, operation: impl FnOnce()) -> Vec<i64> {
    let db = store.open_db();
    let order_product = move |index: usize| {
        let id = (index * 7 % (PRODUCT_COUNT / ORDERED_ID_STEP) + 1) * ORDERED_ID_STEP;
        let result = db.execute_sql(&format!("UPDATE ms_product SET how = how - 1 WHERE id = {id}"), &[]);
        assert_eq!(result.unwrap().affected_rows, 1, "product {id} is missing");
        id
    };
    let ((), ordered_ids) = repeat_during(ORDER_INTERVAL, order_product, operation);
    let sql =
        format!("SELECT id, how FROM ms_product WHERE id % {ORDERED_ID_STEP} = 0 AND id <= {PRODUCT_COUNT}");
    let stocks: Vec<(usize, i64)> = store.open_db().query_rows(&sql, &[]).unwrap();
    let count_orders = |id| ordered_ids.iter().filter(|ordered_id| **ordered_id == id).count() as i64;
    stocks.into_iter().map(|(id, how)| how + count_orders(id)).collect()
}

#[test]
#[ignore = "needs a hosted store"]
fn large_writes_are_atomic_and_lose_no_order_under_sigkill() {
    let store = Store::new_hosted();
    create_number_table(
        &mut store.hosting().database.connect_bare().unwrap(),
        PRODUCT_COUNT + 2 * ORDERED_ID_STEP,
    );
    create_table(&store, "product", "id INT PRIMARY KEY, price INT NOT NULL, how INT NOT NULL DEFAULT 0");
    reset_products(&store);
    let (before, mut observer, db) = (query_digest(&store), store.start_agent(), store.open_db());
    let initial_tables = db.list_table_names().unwrap();

    let writes = build_statements().map(|sql| {
        let start_time = Instant::now();
        let stocks = run_with_orders(&store, || drop(execute_statements(&mut observer, &[&sql])));
        let (duration, after) = (start_time.elapsed(), query_digest(&store));
        assert!(
            stocks.iter().all(|stock| *stock == DELIVERY),
            "{sql} lost an order or a delivery: {stocks:?}"
        );
        reset_products(&store);
        (sql, duration, after)
    });

    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (min_kill_count, mut kill_count, mut rollback_count) = (get_test_size("MELBIS_TEST_KILLS", 12), 0, 0);
    while kill_count < min_kill_count || rollback_count == 0 {
        let ((sql, duration, after), is_undo) = (&writes[kill_count % writes.len()], kill_count % 4 == 3);
        let (tool, arguments) = if is_undo {
            let change_id = execute_statements(&mut observer, &[sql]).data["change"].take();
            ("engine_change_undo", json!({"id": change_id, "skip_conflicts": true}))
        } else {
            ("engine_db_execute", build_pool(&[sql]))
        };
        let (mut writer, last_change_id) = (store.start_agent(), query_last_change(&db));
        let stocks = run_with_orders(&store, || {
            writer.start_call(tool, arguments);
            wait_for_new_change(&db, last_change_id);
            sleep(sample_fraction(&mut rng, *duration / (1 + kill_count as u32 % 2)));
            kill_server(&store, writer);
            wait_for_recovery(&store, &mut observer);
        });
        kill_count += 1;

        let context = format!("kill {kill_count}, in {tool} of {sql}");
        let digest = query_digest(&store);
        let is_written = digest == *after;
        assert!(is_written || digest == before, "{context}, left it partially applied");
        assert!(
            stocks.iter().all(|stock| [0, DELIVERY].contains(stock)),
            "{context}, lost an order: {stocks:?}"
        );
        let is_rolled_back = is_written == is_undo;
        rollback_count += usize::from(is_rolled_back);
        // An undo skips an ordered product as a conflict. A rollback keeps it too, but must report that.
        let expected_stock = if is_written { DELIVERY } else { 0 };
        if (is_rolled_back || !is_undo) && stocks.iter().any(|stock| *stock != expected_stock) {
            let change_list = observer.call_ok("engine_change_list", json!({"id": last_change_id + 1}));
            let states = get_column(&change_list.data["changes"], "state");
            assert_eq!(states, ["partly rolled back"], "{context}: {stocks:?}");
        }
        assert_eq!(db.list_table_names().unwrap(), initial_tables, "{context}, left a copy");
        reset_products(&store);
    }
    // Temporary tables are not listed, but they end with their connection.
    store.hosting().wait_for_connection_count(1);
    eprintln!("{kill_count} kills, of which {rollback_count} were rolled back");
}
