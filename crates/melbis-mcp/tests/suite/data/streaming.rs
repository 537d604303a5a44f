//! Streaming of a result that exceeds the memory limit. `MELBIS_TEST_ROWS=1000000` runs it at full size.

use std::fs;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

const MAX_MEMORY_MIB: f64 = 64.0;
const RESULT_BYTES: usize = 80 << 20;

#[test]
fn rows_stream_to_file_in_bounded_memory() {
    let row_count: usize = get_test_size("MELBIS_TEST_ROWS", 50_000);
    let store = Store::new();
    let padding = "x".repeat(RESULT_BYTES / row_count);
    let sql = format!(
        "SELECT a.id, b.name, '{padding}' AS padding FROM ms_store a, ms_store b, ms_store c LIMIT {row_count}"
    );
    let mut agent = store.start_agent();
    let is_done = AtomicBool::new(false);
    let (result, engine_peak) = std::thread::scope(|scope| {
        let memory_sampler = scope.spawn(|| {
            let mut peak = None;
            wait_until("the select finishes", || {
                let peaks =
                    store.find_engines().into_iter().filter_map(|engine| engine.get_memory_mib("VmHWM"));
                peak = peaks.chain(peak).reduce(f64::max);
                is_done.load(Relaxed)
            });
            peak
        });
        let result = agent
            .call_tool(SELECT, json!({"pool": [{"do": "select", "sql": sql, "big": true, "timeout": 300}]}));
        is_done.store(true, Relaxed);
        (result, memory_sampler.join().unwrap())
    });

    let file = result.data["steps"][0]["file"].as_str().unwrap_or_else(|| panic!("{result:?}"));
    assert_eq!(BufReader::new(fs::File::open(file).unwrap()).split(b'\n').count(), row_count);
    // On the demo store the engine runs in the server's process.
    assert_eq!(engine_peak.is_some(), is_mysql(&store));
    let peaks = [get_peak_memory_mib(&agent.child), engine_peak.unwrap_or(0.0)];
    eprintln!("{row_count} rows: the server and the engine peaked at {peaks:.0?} MiB");
    assert!(peaks.iter().all(|peak| *peak < MAX_MEMORY_MIB));
}
