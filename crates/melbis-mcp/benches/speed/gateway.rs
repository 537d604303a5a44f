//! The gateway's overhead per request, and the latency of cancelling a MySQL query.

use std::time::Duration;

use melbis_engine::StorePhp;
use melbis_wire::memory::List;

use crate::measure::{measure_time, print_comparison, print_measurement, run_interleaved};
use crate::support::{Store, json};

pub fn run_benchmarks() {
    let store = Store::new_hosted();
    measure_small_read(&store);
    measure_cancellation(&store);
}

fn measure_small_read(store: &Store) {
    std::fs::write(store.get_site_root().join("empty.php"), "<?php").unwrap();
    let (apache, client) = (store.hosting().web.get_server().unwrap(), store.create_client("admin"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let time_get = |path| measure_time(|| assert_eq!(apache.fetch_page(path).unwrap().status, 200));
    let mut time_list =
        || measure_time(|| assert!(!runtime.block_on(client.send(&List::default())).unwrap().is_empty()));
    let [list_time, startup_time, empty_script_time] = run_interleaved(
        201,
        [&mut time_list, &mut || time_get("mcp-engine/"), &mut || time_get("empty.php")],
    );
    print_comparison("Hosted: list the notes", list_time, "an empty PHP script", empty_script_time);
    print_comparison("Hosted: only start the engine", startup_time, "an empty PHP script", empty_script_time);
}

fn measure_cancellation(store: &Store) {
    let (mut agent, hosting) = (store.start_agent(), store.hosting());
    let sleep = json!({"pool": [{"do": "select", "sql": "SELECT SLEEP(60)"}]});
    let [elapsed]: [Duration; 1] = run_interleaved(
        9,
        [&mut || {
            let call = agent.start_call("engine_db_select", sleep.clone());
            hosting.wait_for_sleeping_statements(1);
            measure_time(|| {
                agent.cancel_call(call);
                hosting.wait_for_sleeping_statements(0);
            })
        }],
    );
    print_measurement("Hosted: cancel `SELECT SLEEP(60)` in MySQL", format!("{elapsed:.0?}"));
}
