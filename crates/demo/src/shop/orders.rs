//! Customers and their orders. The data is computed from the ids, so every demo store is identical.

use jiff::ToSpan;
use jiff::civil::date;
use melbis_store_db::{Db, cells};
use melbis_wire::Refusal;

use super::RowBatch;
use super::catalogue::Product;

const CUSTOMER_COUNT: usize = 40;
const ORDER_COUNT: usize = 120;
/// Orders up to this id have been processed by staff, and therefore have a second version.
const PROCESSED_ORDER_COUNT: usize = 108;
const CLERK_USER_ID: usize = 2;
const CITIES: [&str; 6] = ["Київ", "Berlin", "Львів", "Kraków", "Одеса", "Wien"];

/// Inserts customers, order versions and order lines. `derived.sql` adds the derived rows.
pub fn insert_orders(db: &Db, products: &[Product]) -> Result<(), Refusal> {
    build_customer_rows()
        .into_iter()
        .chain(build_order_rows(products))
        .try_for_each(|rows| rows.insert_into(db))
}

fn build_customer_rows() -> [RowBatch; 2] {
    let mut clients = RowBatch::new("client", "id login reg_date");
    let mut fields = RowBatch::new("client_field", "id client_id field_id value_txt");
    for id in 1..=CUSTOMER_COUNT {
        clients.push_row(cells![id, format!("customer{id}@example.com"), format_timestamp(0)]);
        fields.push_row(cells![id * 2 - 1, id, 1, format!("Customer {id}")]);
        fields.push_row(cells![id * 2, id, 2, CITIES[id % CITIES.len()]]);
    }
    [clients, fields]
}

fn build_order_rows(products: &[Product]) -> [RowBatch; 2] {
    let mut versions = RowBatch::new("orders_version", "id order_id user_id client_id date_time");
    let mut lines = RowBatch::new(
        "orders_store",
        "version_id store_id store_name store_code_shop store_pprice store_price out_price amount pos",
    );
    let initial_versions = (1..=ORDER_COUNT).map(|order| (order, None, 0));
    let processed_versions = (1..=PROCESSED_ORDER_COUNT).map(|order| (order, Some(CLERK_USER_ID), 5));
    for ((order, user, offset_hours), version) in initial_versions.chain(processed_versions).zip(1..) {
        versions.push_row(cells![
            version,
            order,
            user,
            order * 7 % CUSTOMER_COUNT + 1,
            format_timestamp(order * 17 + offset_hours)
        ]);
        for pos in 1..=order % 3 + 1 {
            // A family has five products; orders use only its two smallest packs.
            let product = &products[(order * order + pos * 13) % 59 * 5 + (order + pos) % 2];
            let (name, price, amount) = (product.name.as_str(), product.format_price(), order * pos % 4 + 1);
            lines.push_row(cells![
                version,
                product.id,
                name,
                product.format_code(),
                product.format_cost(),
                &price,
                &price,
                amount,
                pos
            ]);
        }
    }
    [versions, lines]
}

/// Formats the time `hours` hours after the shop's opening time.
fn format_timestamp(hours: usize) -> String {
    (date(2026, 9, 1).at(9, 0, 0, 0) + (hours as i64).hours()).strftime("%F %T").to_string()
}
