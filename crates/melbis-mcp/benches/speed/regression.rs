//! This build against another one, whose `melbis-mcp` the environment variable `MELBIS_BENCH_BASELINE` names.

use std::path::PathBuf;
use std::time::Duration;

use crate::measure::{compute_median, print_comparison, print_measurement, print_row};
use crate::start::{IdleStats, time_startup};
use crate::stdio_client::StdioClient;
use crate::support::{Store, Value, json};
use crate::tools::{SCRIPT, time_cli_call, to_sample};
use crate::{growth, inputs};

const BASELINE_NAME: &str = "the other build";
const SCRIPT_ROUND_COUNT: usize = 41;
const JOB_ROUND_COUNT: usize = 5;

pub fn run_benchmarks() {
    let Some(baseline) = std::env::var_os("MELBIS_BENCH_BASELINE").map(PathBuf::from) else {
        return print_measurement("Comparison with another build", "MELBIS_BENCH_BASELINE is not set");
    };
    // Both are installed in the same way, so that only the builds differ.
    let create_pair = |new_store: fn() -> Store| {
        [
            new_store().with_executable(env!("CARGO_BIN_EXE_melbis-mcp").as_ref()),
            new_store().with_first_format().with_executable(&baseline),
        ]
    };
    compare_startup(&create_pair(Store::new_demo));
    for (kind, new_store) in [("Demo", Store::new_demo as fn() -> Store), ("Hosted", Store::new_hosted)] {
        let create_stores = || create_pair(new_store);
        compare_tools(kind, &create_stores());
        compare_large_inputs(kind, &create_stores());
        compare_jobs(kind, create_stores);
    }
}

fn compare_startup(stores: &[Store; 2]) {
    let mut stats: [IdleStats; 2] = Default::default();
    compare_times("Start to tool list", 201, |build, _| {
        time_startup(stores[build].build_server_command("admin"), &mut stats[build])
    });
    print_row("Idle memory", stats[0].megabytes, BASELINE_NAME, stats[1].megabytes, |size| {
        format!("{size:.1} MiB")
    });
}

fn compare_tools(kind: &str, stores: &[Store; 2]) {
    let mut clients = stores.each_ref().map(StdioClient::spawn_melbis);
    let rounds = Vec::from_iter((0..SCRIPT_ROUND_COUNT).map(|_| {
        clients.each_mut().map(|client| {
            SCRIPT.measure_calls(1, |tool, arguments| to_sample(client.call_tool(tool, arguments)))
        })
    }));
    for (index, (tool, _)) in SCRIPT.parse_calls().enumerate() {
        let [time, baseline_time] =
            [0, 1].map(|build| compute_median(rounds.iter().map(|round| round[build][index]).collect()));
        print_row(&format!("{kind}: `{tool}`"), time, BASELINE_NAME, baseline_time, |time| {
            format!("{time:.2} ms")
        });
    }
    compare_times(&format!("{kind}: `call memory_list`"), 21, |build, _| {
        Duration::from_secs_f64(time_cli_call(&stores[build], "memory_list", &json!({})).1 / 1e3)
    });
}

fn compare_large_inputs(kind: &str, stores: &[Store; 2]) {
    for store in stores {
        inputs::add_modules(store, 2000);
        inputs::add_products(store, 10_000);
    }
    let (path, text) = ("units/bulk_page_large.php", inputs::generate_module("bulk_page_large", 20_000));
    let mut clients = stores.each_ref().map(StdioClient::spawn_melbis);
    for client in &mut clients {
        client.call_tool("engine_php_add", json!({"path": path, "content": text}));
    }
    let mut compare_calls =
        |label: &str, round_count, tool: &str, build_arguments: &dyn Fn(usize) -> Value| {
            compare_times(&format!("{kind}: {label}"), round_count, |build, round| {
                clients[build].call_tool(tool, build_arguments(round)).1
            })
        };
    compare_calls("load a 20 KB file", 501, "engine_php_load", &|_| json!({"path": path}));
    compare_calls(
        "edit one line of it",
        201,
        "engine_source_edit",
        &|round| json!({"edits": [{"path": path, "old": format!("STEP = {round};"), "new": format!("STEP = {};", round + 1)}]}),
    );
    compare_calls("search 2,000 modules", 51, "engine_search", &|_| json!({"keyword": "needle"}));
    compare_calls("map them", 11, "engine_map_units", &|_| json!({}));
    compare_calls("download them", 9, "shop_download", &|round| json!({"output": format!("copy{round}")}));
    compare_calls("download them again", 9, "shop_download", &|_| json!({"output": "copy0"}));
    compare_calls(
        "10,000 rows to a file",
        31,
        "engine_db_select",
        &|_| json!({"pool": [{"do": "select", "sql": "SELECT id, code_shop, name, price, how FROM ms_store", "big": true}]}),
    );
    compare_calls(
        "update 10,000 products",
        11,
        "engine_db_execute",
        &|_| json!({"pool": [{"do": "modify", "sql": "UPDATE ms_store SET price = price + 1"}]}),
    );
}

/// Each job needs a new store.
fn compare_jobs(kind: &str, create_stores: impl Fn() -> [Store; 2]) {
    for (name, size, job) in growth::JOBS {
        let [time, baseline_time] = measure_medians(JOB_ROUND_COUNT, |_| {
            create_stores().each_ref().map(|store| job(store, &mut StdioClient::spawn_melbis(store), *size))
        });
        print_comparison(&format!("{kind}: {size} {name}"), time, BASELINE_NAME, baseline_time);
    }
}

/// `measure` takes the index of the build, where 0 is this one, and the index of the round.
fn compare_times(label: &str, round_count: usize, mut measure: impl FnMut(usize, usize) -> Duration) {
    let [time, baseline_time] =
        measure_medians(round_count, |round| [0, 1].map(|build| measure(build, round)));
    print_comparison(label, time, BASELINE_NAME, baseline_time);
}

fn measure_medians(round_count: usize, measure_round: impl FnMut(usize) -> [Duration; 2]) -> [Duration; 2] {
    let rounds = Vec::from_iter((0..round_count).map(measure_round));
    [0, 1].map(|build| compute_median(rounds.iter().map(|round| round[build]).collect()))
}
