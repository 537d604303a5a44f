//! Timing, and the rows of the report.

use std::time::{Duration, Instant};

pub fn measure_time(operation: impl FnOnce()) -> Duration {
    let start = Instant::now();
    operation();
    start.elapsed()
}

/// Returns each candidate's median duration. The runs are interleaved, so that all see the same load.
pub fn run_interleaved<const N: usize>(
    round_count: usize,
    mut candidates: [&mut dyn FnMut() -> Duration; N],
) -> [Duration; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..round_count {
        candidates.iter_mut().zip(&mut times).for_each(|(candidate, times)| times.push(candidate()));
    }
    times.map(compute_median)
}

pub fn compute_median<T: Copy + PartialOrd>(mut samples: Vec<T>) -> T {
    samples.sort_by(|left, right| left.partial_cmp(right).unwrap());
    samples[samples.len() / 2]
}

pub fn to_milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub fn print_comparison(label: &str, measured: Duration, baseline_name: &str, baseline: Duration) {
    print_row(label, to_milliseconds(measured), baseline_name, to_milliseconds(baseline), |value| {
        format!("{value:.2} ms")
    });
}

pub fn print_row(
    label: &str,
    measured: f64,
    baseline_name: &str,
    baseline: f64,
    format_value: fn(f64) -> String,
) {
    println!(
        "| {label} | {} | {baseline_name} | {} | {:.2}× |",
        format_value(measured),
        format_value(baseline),
        measured / baseline
    );
}

/// Prints a row without a baseline.
pub fn print_measurement(label: &str, value: impl std::fmt::Display) {
    println!("| {label} | {value} | | | |");
}
