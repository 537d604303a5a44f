//! The time from process start to the tool list, and the idle memory after it.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::baselines;
use crate::measure::{print_comparison, print_row, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Process, Store, json};

#[derive(Default)]
pub struct IdleStats {
    pub megabytes: f64,
    bytes_per_tool: f64,
}

pub fn run_benchmarks() {
    let store = Store::new_demo();
    let (mut stats, mut baseline_stats) = (IdleStats::default(), IdleStats::default());
    let [startup_time, baseline_startup_time] = run_interleaved(
        101,
        [&mut || time_startup(store.build_server_command("admin"), &mut stats), &mut || {
            time_startup(baselines::build_rust_filesystem_command(&store), &mut baseline_stats)
        }],
    );
    let baseline_name = "rust-mcp-filesystem";
    print_comparison("Start to tool list", startup_time, baseline_name, baseline_startup_time);
    print_row("Idle memory", stats.megabytes, baseline_name, baseline_stats.megabytes, |size| {
        format!("{size:.1} MiB")
    });
    print_row(
        "Tool list, per tool",
        stats.bytes_per_tool,
        baseline_name,
        baseline_stats.bytes_per_tool,
        |size| format!("{size:.0} bytes"),
    );
}

pub fn time_startup(command: Command, stats: &mut IdleStats) -> Duration {
    let start_time = Instant::now();
    let mut client = StdioClient::spawn_server(command);
    let handshake_time = start_time.elapsed();
    let (list, list_time) = client.send_request("tools/list", json!({}));
    stats.megabytes = Process::from_child(&client.child).get_memory_mib("VmRSS").unwrap();
    stats.bytes_per_tool = list.to_string().len() as f64 / list["tools"].as_array().unwrap().len() as f64;
    handshake_time + list_time
}
