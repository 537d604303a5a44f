//! How long a large write or a slow read blocks shoppers, compared with the bare statement, on a MySQL
//! server at its default durability.

use std::time::Duration;

use melbis_store_db::Cell;

use crate::measure::{compute_median, measure_time, print_comparison, print_measurement};
use crate::stdio_client::StdioClient;
use crate::support::hosted::{BareConnection, PrivateMysql};
use crate::support::{MysqlOptions, Store, Value, json, repeat_during};

const ROUND_COUNT: usize = 3;
const READ_INTERVAL: Duration = Duration::from_millis(2);
const ORDER_INTERVAL: Duration = Duration::from_millis(50);
const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(25);
const DESCRIPTION_BYTES: usize = 1500;
/// The error number of a query that exceeded `max_execution_time`.
const EXECUTION_TIME_EXCEEDED: u16 = 3024;
/// Runs until the default `select` timeout of 10 s.
const SLOW_READ_SQL: &str =
    "SELECT COUNT(*) FROM ms_store a JOIN ms_store b ON a.price * b.price % 7 = a.id + b.id";

struct Catalogue {
    product_count: usize,
    /// The goal for the shoppers' longest wait, as a multiple of that under the bare statement.
    max_wait_ratio: f64,
}

struct Write {
    name: &'static str,
    sql: &'static str,
    /// The goal for the duration, as a multiple of the bare statement's.
    max_duration_ratio: f64,
}

const CATALOGUES: [Catalogue; 2] = [
    Catalogue { product_count: 20_000, max_wait_ratio: 0.25 },
    Catalogue { product_count: 100_000, max_wait_ratio: 0.1 },
];
const WRITES: [Write; 2] = [
    Write { name: "Reprice", sql: "UPDATE ms_store SET price = price + 1", max_duration_ratio: 3.0 },
    Write {
        name: "Description rewrite",
        sql: "UPDATE ms_store SET descr = CONCAT(REPLACE(descr, 'kalo', 'Kalo tea'), '.')",
        max_duration_ratio: 5.0,
    },
];

struct Sample {
    duration: Duration,
    max_wait: Duration,
    /// Zero for a bare statement.
    engine_memory_mib: f64,
}

pub fn run_benchmarks() {
    let mysql =
        PrivateMysql::start_server(MysqlOptions { has_binary_log: true, has_flushes: true, time_zone: None });
    for (index, catalogue) in CATALOGUES.iter().enumerate() {
        let store = Store::new_hosted_on(mysql.create_database(), 1);
        let shop = Shop::new(&store, catalogue.product_count);
        let mut client = StdioClient::spawn_melbis(&store);
        if index == 0 {
            compare_slow_read(&shop, &mut client);
        }
        for write in &WRITES {
            compare_write(&shop, &mut client, write, catalogue.max_wait_ratio);
        }
    }
}

fn compare_write(shop: &Shop, client: &mut StdioClient, write: &Write, max_wait_ratio: f64) {
    let (mut connection, mut journalled, mut bare) = (shop.connect_bare(), Vec::new(), Vec::new());
    for _ in 0..ROUND_COUNT {
        journalled.push(shop.measure_operation(|| {
            let (text, _) =
                client.call_tool("engine_db_execute", json!({"pool": [{"do": "modify", "sql": write.sql}]}));
            let result: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(result["steps"][0]["affected"], shop.product_count);
        }));
        bare.push(
            shop.measure_operation(|| assert_eq!(connection.run_sql(write.sql), shop.product_count as u64)),
        );
    }
    let label = format!("{} of {},000 products", write.name, shop.product_count / 1000);
    let print_medians = |metric: &str, max_ratio: f64, get_value: fn(&Sample) -> Duration| {
        let [measured, baseline] =
            [&journalled, &bare].map(|samples| compute_median(samples.iter().map(get_value).collect()));
        print_comparison(
            &format!("{label}: {metric} (goal: at most {max_ratio}×)"),
            measured,
            "bare SQL",
            baseline,
        );
    };
    print_medians("shoppers' longest wait", max_wait_ratio, |sample| sample.max_wait);
    print_medians("duration", write.max_duration_ratio, |sample| sample.duration);
    let peak_memory = journalled.iter().map(|sample| sample.engine_memory_mib).fold(0.0, f64::max);
    print_measurement(&format!("{label}: the engine's peak memory"), format!("{peak_memory:.0} MiB"));
}

fn compare_slow_read(shop: &Shop, client: &mut StdioClient) {
    let (mut connection, mut outcome) = (shop.connect_bare(), String::new());
    let measured = shop.measure_operation(|| {
        let arguments = json!({"pool": [{"do": "select", "sql": SLOW_READ_SQL}]});
        let (result, _) =
            client.send_request("tools/call", json!({"name": "engine_db_select", "arguments": arguments}));
        let report: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        let error = report["steps"][0]["error"].as_str().expect("the read must not complete");
        outcome = error.split(':').next().unwrap().into();
    });
    connection.run_sql("SET max_execution_time = 10000");
    let bare = shop.measure_operation(|| {
        assert_eq!(connection.try_sql(SLOW_READ_SQL).unwrap_err().code, EXECUTION_TIME_EXCEEDED);
    });
    print_comparison(
        "A 10 s read: shoppers' longest wait (goal: under 1 s)",
        measured.max_wait,
        "bare SQL",
        bare.max_wait,
    );
    print_measurement("A 10 s read: outcome", format!("{outcome} after {:.2?}", measured.duration));
}

/// A hosted store whose products are reset from the table `seed_store` before each measurement.
struct Shop<'a> {
    store: &'a Store,
    product_count: usize,
}

impl<'a> Shop<'a> {
    fn new(store: &'a Store, product_count: usize) -> Self {
        let build_product = |id: usize| -> [Cell; 5] {
            let price = format!("{}.{:02}", 3 + id % 90, id % 100);
            [
                id.into(),
                format!("Product {id}").into(),
                format!("SKU-{id}").into(),
                price.into(),
                generate_description(id).into(),
            ]
        };
        store.run_sql("TRUNCATE ms_store");
        let columns = ["id", "name", "code_shop", "price", "descr"];
        store.open_db().insert_rows("store", &columns, (1..=product_count).map(build_product)).unwrap();
        store.run_sql("CREATE TABLE seed_store ENGINE=MyISAM SELECT * FROM ms_store");
        Self { store, product_count }
    }

    fn connect_bare(&self) -> BareConnection {
        self.store.hosting().database.connect_bare().unwrap()
    }

    /// A rewrite fragments the data file, which would slow down the next measurement.
    fn reset_products(&self) {
        let mut connection = self.connect_bare();
        for sql in [
            "SET sql_log_bin = 0",
            "TRUNCATE ms_store",
            "INSERT INTO ms_store SELECT * FROM seed_store",
            "RESET BINARY LOGS AND GTIDS",
        ] {
            connection.run_sql(sql);
        }
    }

    /// Runs `operation` while one shopper reads products and another orders them.
    fn measure_operation(&self, operation: impl FnOnce()) -> Sample {
        self.reset_products();
        let [mut reader, mut buyer] =
            [(); 2].map(|()| self.store.hosting().database.connect_as_storefront().unwrap());
        let select_product = |index: usize| index * 7919 % self.product_count + 1;
        let time_read = |index| {
            let sql = format!("SELECT descr FROM ms_store WHERE id = {}", select_product(index));
            measure_time(|| assert_eq!(reader.query_column(&sql).len(), 1))
        };
        let time_order = |index| {
            let sql = format!("UPDATE ms_store SET how = how - 1 WHERE id = {}", select_product(index));
            measure_time(|| assert_eq!(buyer.run_sql(&sql), 1))
        };
        // Scanning `/proc` for every sample would take CPU time from the operation.
        let mut engines = Vec::new();
        let sample_memory = |index| {
            if engines.is_empty() && index < 20 {
                engines = self.store.find_engines();
            }
            engines.iter().filter_map(|engine| engine.get_memory_mib("VmHWM")).fold(0.0, f64::max)
        };
        let (((duration, memory_samples), order_waits), read_waits) =
            repeat_during(READ_INTERVAL, time_read, || {
                repeat_during(ORDER_INTERVAL, time_order, || {
                    repeat_during(MEMORY_SAMPLE_INTERVAL, sample_memory, || measure_time(operation))
                })
            });
        let sold_count = self.store.open_db().query_first("SELECT -SUM(how) FROM ms_store", &[]).unwrap();
        assert_eq!(sold_count, Some(order_waits.len()), "an order was lost");
        Sample {
            duration,
            max_wait: read_waits.into_iter().chain(order_waits).max().unwrap(),
            engine_memory_mib: memory_samples.into_iter().fold(0.0, f64::max),
        }
    }
}

/// Generates text from a vocabulary of 4,096 words, so that it compresses about as well as prose.
fn generate_description(id: usize) -> String {
    const SYLLABLES: [&str; 16] = [
        "ka", "lo", "mi", "ren", "sta", "vo", "qui", "der", "an", "tu", "bel", "is", "pro", "ne", "sho", "ul",
    ];
    let (mut text, mut state) = (String::from("<p>"), id as u64);
    while text.len() < DESCRIPTION_BYTES {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        text.extend([60, 56, 52].map(|shift| SYLLABLES[(state >> shift) as usize % SYLLABLES.len()]));
        text.push(' ');
    }
    text + "</p>"
}
