//! Benchmarks of melbis-mcp against baseline servers, on generated inputs, with each result verified.
//!
//! `cargo xtask bench [NAME]…` installs the baselines and runs this, on Linux.
#![allow(clippy::print_stdout, reason = "the measurements are the output")]

use melbis_test_support as support;

mod baselines;
mod inputs;
mod latency;
mod measure;
mod script;
mod stdio_client;

mod data;
mod files;
mod gateway;
mod growth;
mod jobs;
mod journal;
mod library;
mod regression;
mod rows;
#[cfg(target_os = "linux")]
mod shoppers;
mod start;
mod tools;

const GROUPS: &[(&str, fn())] = &[
    ("start", start::run_benchmarks),
    ("files", files::run_benchmarks),
    ("rows", rows::run_benchmarks),
    ("gateway", gateway::run_benchmarks),
    ("data", data::run_benchmarks),
    ("journal", journal::run_benchmarks),
    #[cfg(target_os = "linux")]
    ("shoppers", shoppers::run_benchmarks),
    ("growth", growth::run_benchmarks),
    ("jobs", jobs::run_benchmarks),
    ("tools", tools::run_demo_benchmarks),
    ("hosted", tools::run_hosted_benchmarks),
    ("library", library::run_benchmarks),
    ("regression", regression::run_benchmarks),
];

fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    println!("| Benchmark | Result | Baseline | Baseline result | Ratio |\n|---|---|---|---|---|");
    for (name, run_group) in GROUPS {
        if names.is_empty() || names.iter().any(|requested| requested == name) {
            run_group();
        }
    }
}
