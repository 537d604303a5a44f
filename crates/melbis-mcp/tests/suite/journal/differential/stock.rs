//! Statements over the tables of the default schema, with the demo's rows.

use super::random::{Random, expand_placeholders};
use super::{Case, LARGE_ROW_COUNT, Twin};
use crate::support::Store;

const TABLES: [&str; 5] = ["ms_store", "ms_brand", "ms_store_info", "ms_topic_store", "ms_u_store"];

/// `$N` is a number from 2 to 6, and `$LARGE` is `LARGE_ROW_COUNT`.
pub const TEMPLATES: &[&str] = &[
    "UPDATE ms_store SET price = ROUND(price * 1.0$N, 1), price2 = price WHERE id % $N = 0",
    "UPDATE ms_store SET descr = CONCAT(REPLACE(descr, 'e', 'é'), '.'), how = how + $N",
    "UPDATE ms_store SET rating = id % 100 + IF(id > 2000, 100, 0)",
    "UPDATE IGNORE ms_store SET rating = id, meas = REPEAT(name, $N) WHERE id < 300",
    "UPDATE ms_store s JOIN ms_brand b ON b.id = s.brand_id SET s.seo_title = CONCAT(b.name, ': ', s.name)",
    "UPDATE ms_store s JOIN ms_topic_store t ON t.store_id = s.id SET s.how = s.how + 1, t.pos = t.pos + $N",
    "WITH ranked AS (SELECT id, ROW_NUMBER() OVER (ORDER BY price, id) AS pos FROM ms_store) \
     UPDATE ms_store JOIN ranked USING (id) SET min_order = pos",
    "UPDATE ms_store_info SET id = id + 100000 WHERE store_id % $N = 0",
    "UPDATE ms_u_store SET id = id + 1, price = price + 1 ORDER BY id DESC",
    "INSERT INTO ms_store (id, name, price) VALUES ($N, 'Known', 1.5), (9000, 'New', 2.5) AS new \
     ON DUPLICATE KEY UPDATE price = new.price, how = how + 1",
    "INSERT INTO ms_store (id, how) SELECT i * 2, i FROM ms_number WHERE i <= $LARGE ON DUPLICATE KEY UPDATE how = how + i",
    "INSERT IGNORE INTO ms_brand (id, name) SELECT id, name FROM ms_store WHERE id < 40",
    "INSERT INTO ms_brand (id, name) VALUES (900, 'New'), ($N, 'Known')",
    "INSERT INTO ms_store_info (store_id, info_id, value_txt) SELECT id, $N, name FROM ms_store ORDER BY id",
    "INSERT INTO ms_store_info (id, store_id) VALUES (NULL, 1), (50000, 2), (0, 3)",
    "REPLACE INTO ms_brand (id, name) VALUES ($N, 'Replaced'), (900, 'New'), (900, 'Newer')",
    "REPLACE INTO ms_u_store (id, user_id, name) SELECT id, NULLIF(id % $N, 0), name FROM ms_store WHERE id < 60 ORDER BY id",
    "DELETE s, i FROM ms_store s LEFT JOIN ms_store_info i ON i.store_id = s.id WHERE s.id % $N > 0",
    "DELETE FROM ms_brand WHERE name SOUNDS LIKE name AND id % $N = 0",
    "DELETE FROM ms_u_store WHERE user_id IS NULL ORDER BY id LIMIT $N",
    "TRUNCATE ms_topic_store",
];

/// Extends the products, and saves each of `TABLES` in both databases with the prefix `seed_`.
pub fn save_seed_tables(store: &Store, twin: &mut Twin) {
    store.run_sql(&format!(
        "INSERT INTO ms_store (id, name, descr, price) SELECT i, CONCAT('Blend ', i), 'Green tea', i / 7 FROM ms_number \
         WHERE i > 1000 AND i <= {LARGE_ROW_COUNT}"
    ));
    store.run_sql("INSERT INTO ms_u_store (id, user_id, price) SELECT i DIV 2, NULLIF(i % 3, 0), 1 FROM ms_number WHERE i < 40");
    let database = store.hosting().database.name();
    for table in TABLES {
        twin.run_on_both(&format!("CREATE TABLE seed_{table} LIKE {database}.{table}"));
        twin.run_on_both(&format!("INSERT INTO seed_{table} SELECT * FROM {database}.{table}"));
    }
}

pub fn generate_case(index: usize, random: &mut Random) -> Case {
    let template = TEMPLATES[index % TEMPLATES.len()];
    let statement = expand_placeholders(template, |name| match name {
        "N" => (2 + random.pick_index(5)).to_string(),
        "LARGE" => LARGE_ROW_COUNT.to_string(),
        _ => panic!("unknown placeholder ${name} in {template}"),
    });
    let is_referenced = |table: &&str| statement.split([' ', ')']).any(|token| token == *table);
    let tables = Vec::from_iter(TABLES.into_iter().filter(is_referenced));
    let setup = tables.iter().flat_map(|table| {
        [
            format!("CREATE TABLE {table} LIKE seed_{table}"),
            format!("INSERT INTO {table} SELECT * FROM seed_{table}"),
        ]
    });
    Case { setup: setup.collect(), tables, statement }
}
