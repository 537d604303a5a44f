//! Every tool except `remote_*`, over stdio and through `call`, at several store sizes and latencies.

use std::time::Duration;

use crate::measure::{measure_time, to_milliseconds};
use crate::script::CallScript;
use crate::stdio_client::StdioClient;
use crate::support::{Process, Store, Value};
use crate::{inputs, latency};

pub const SCRIPT: CallScript = CallScript {
    source: include_str!("tools.txt"),
    variables: &[
        ("$id", "/id"),
        ("$change", "/change"),
        ("$version", "/versions/rows/0/0"),
        ("$file", "/files/rows/0/2"),
    ],
};

pub fn run_demo_benchmarks() {
    let stores = [("Demo", 1), ("10×", 10), ("100×", 100)]
        .map(|(title, scale_factor)| (title, inputs::scale_store(Store::new_demo(), scale_factor)));
    let columns = |measure: fn(&Store) -> _| stores.each_ref().map(|(title, store)| (*title, measure(store)));
    SCRIPT.print_table("Through `call`, in ms", &columns(measure_cli));
    SCRIPT.print_table("Peak memory, in MiB", &columns(measure_peak_memory));
    let mut times = columns(measure_stdio).to_vec();
    inputs::extend_journal(&stores[0].1);
    times.push(("Long journal", measure_stdio(&stores[0].1)));
    SCRIPT.print_table("Over stdio, in ms", &times);
}

pub fn run_hosted_benchmarks() {
    let store = Store::new_hosted();
    let mut times = vec![("Hosted", measure_stdio(&store))];
    for (title, size) in [("10×", 10), ("100×", 100)] {
        times.push((title, measure_stdio(&inputs::scale_store(Store::new_hosted(), size))));
    }
    inputs::extend_journal(&store);
    times.push(("Long journal", measure_stdio(&store)));
    latency::add_latency(&store);
    times.push(("50 ms RTT", measure_stdio(&store)));
    times.push((
        "`call`, 50 ms RTT",
        SCRIPT.measure_calls(1, |tool, arguments| time_cli_call(&store, tool, &arguments)),
    ));
    SCRIPT.print_table("Hosted, in ms", &times);
}

fn measure_stdio(store: &Store) -> Vec<f64> {
    let mut client = StdioClient::spawn_melbis(store);
    SCRIPT.measure_calls(7, |tool, arguments| to_sample(client.call_tool(tool, arguments)))
}

fn measure_cli(store: &Store) -> Vec<f64> {
    SCRIPT.measure_calls(3, |tool, arguments| time_cli_call(store, tool, &arguments))
}

/// Starts a new server for each call, because a process retains the memory that it has freed.
fn measure_peak_memory(store: &Store) -> Vec<f64> {
    SCRIPT.measure_calls(1, |tool, arguments| {
        let mut client = StdioClient::spawn_melbis(store);
        (
            parse_result_data(&client.call_tool(tool, arguments).0),
            Process::from_child(&client.child).get_memory_mib("VmHWM").unwrap(),
        )
    })
}

pub fn time_cli_call(store: &Store, tool: &str, arguments: &Value) -> (Value, f64) {
    let mut output = None;
    let elapsed = measure_time(|| {
        output =
            store.build_server_command("admin").args(["call", tool, &arguments.to_string()]).output().ok()
    });
    let output = output.filter(|output| output.status.success()).unwrap_or_else(|| panic!("{tool} failed"));
    to_sample((String::from_utf8(output.stdout).unwrap(), elapsed))
}

pub fn to_sample((result_text, elapsed): (String, Duration)) -> (Value, f64) {
    (parse_result_data(&result_text), to_milliseconds(elapsed))
}

fn parse_result_data(result_text: &str) -> Value {
    serde_json::from_str(result_text.lines().next().unwrap()).unwrap_or_default()
}
