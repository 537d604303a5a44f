//! The products of the soak test: agents add to their stock in large writes, while a shopper orders.

use std::time::Duration;

use melbis_store_db::Db;

use crate::support::*;

/// Enough for several chunks.
const PRODUCT_COUNT: usize = 2500;
/// The shopper orders the products whose id is a multiple of this.
const ORDERED_ID_STEP: usize = 250;
/// What a delivery adds to `how`. No number of orders can be mistaken for it.
const DELIVERY: usize = 1_000_000;
const ORDER_INTERVAL: Duration = Duration::from_millis(50);

pub struct Order {
    product_id: usize,
    /// An order that a MySQL restart interrupted may or may not be applied.
    is_acknowledged: bool,
}

pub fn create_products(store: &Store) {
    let db = store.open_db();
    db.create_table(
        "CREATE TABLE ms_soak_stock (id INT PRIMARY KEY, how BIGINT NOT NULL DEFAULT 0, sold INT NOT NULL DEFAULT 0) \
         ENGINE=MyISAM",
    )
    .unwrap();
    db.insert_rows("soak_stock", &["id"], (1..=PRODUCT_COUNT).map(|id| [id.into()])).unwrap();
}

/// Returns a statement that adds `DELIVERY` to every product.
pub fn format_delivery(is_upsert: bool) -> String {
    let prefix = if is_upsert {
        "INSERT INTO ms_soak_stock (id) SELECT id FROM (SELECT id FROM ms_soak_stock) AS delivered ON DUPLICATE KEY UPDATE"
    } else {
        "UPDATE ms_soak_stock SET"
    };
    format!("{prefix} how = how + {DELIVERY}")
}

/// Runs `operation` while a shopper orders. As in the storefront, each order opens a connection.
pub fn run_with_orders<T>(store: &Store, operation: impl FnOnce() -> T) -> (T, Vec<Order>) {
    let database = &store.hosting().database;
    let order_product = |index: usize| {
        let product_id = (index % (PRODUCT_COUNT / ORDERED_ID_STEP) + 1) * ORDERED_ID_STEP;
        let sql = format!("UPDATE ms_soak_stock SET how = how - 1, sold = sold + 1 WHERE id = {product_id}");
        let mut connection = database.connect_bare().ok()?;
        Some(Order { product_id, is_acknowledged: connection.try_sql(&sql).is_ok() })
    };
    let (result, orders) = repeat_during(ORDER_INTERVAL, order_product, operation);
    (result, orders.into_iter().flatten().collect())
}

/// Asserts that no order is lost, and that each product has received `delivery_count` deliveries. An ordered
/// product may also retain one from each partial rollback.
pub fn check_stock(db: &Db, orders: &[Order], delivery_count: usize, partial_rollback_count: usize) {
    eprintln!(
        "{} orders, {delivery_count} deliveries, {partial_rollback_count} partly rolled back",
        orders.len()
    );
    let products: Vec<(usize, i64, usize)> =
        db.query_rows("SELECT id, how, sold FROM ms_soak_stock", &[]).unwrap();
    assert_eq!(products.len(), PRODUCT_COUNT);
    for (id, how, sold) in products {
        let product_orders = Vec::from_iter(orders.iter().filter(|order| order.product_id == id));
        let acknowledged_count = product_orders.iter().filter(|order| order.is_acknowledged).count();
        assert!(
            (acknowledged_count..=product_orders.len()).contains(&sold),
            "product {id} has sold = {sold} after {acknowledged_count} acknowledged orders"
        );
        let max_delivery_count = delivery_count + if sold > 0 { partial_rollback_count } else { 0 };
        assert!(
            (delivery_count..=max_delivery_count).any(|count| how + sold as i64 == (count * DELIVERY) as i64),
            "product {id} has how = {how} after {sold} orders and {delivery_count} deliveries"
        );
    }
}
