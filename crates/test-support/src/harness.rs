//! Shared test fixtures: an isolated store, and an MCP client for a server on that store.

mod agent;
mod background;
mod console;
#[cfg(target_os = "linux")]
pub mod hosted;
mod mcp_schema;
#[cfg(target_os = "linux")]
mod process;
pub mod raw_request;
#[cfg(target_os = "linux")]
pub mod sshd;
mod store;

pub use agent::{Agent, ToolResult};
pub use background::repeat_during;
pub use console::Console;
#[cfg(target_os = "linux")]
pub use console::apply_client_config;
#[cfg(target_os = "linux")]
pub use process::{Process, get_peak_memory_mib};
pub use serde_json::{Value, json};
pub use store::Store;

use std::fmt::Debug;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

/// Long enough that only a hang exceeds it, even on a heavily loaded machine.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(180);

/// Returns the path of the executable `name`, which cargo built for the running test or benchmark.
fn find_executable(name: &str) -> PathBuf {
    if let Some(path) = std::env::var_os(format!("CARGO_BIN_EXE_{name}")) {
        return path.into();
    }
    // The variable is unset under a debugger, and a runner's shell script drops it because of the hyphen.
    let (test_path, file_name) =
        (std::env::current_exe().unwrap(), [name, std::env::consts::EXE_SUFFIX].concat());
    let path = test_path.ancestors().map(|directory| directory.join(&file_name)).find(|path| path.is_file());
    path.unwrap_or_else(|| panic!("no ancestor of {} contains {file_name}", test_path.display()))
}

/// Polls `condition` until it returns true. Panics with `description` after [`TEST_TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TEST_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out after {TEST_TIMEOUT:?} waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns the size of a stress test: the environment variable `variable` if set, otherwise `default`.
pub fn get_test_size<T: FromStr<Err: Debug>>(variable: &str, default: T) -> T {
    std::env::var(variable).map_or(default, |size| size.parse().expect(variable))
}

/// Sets the modification time of the file or directory `path` to `age_hours` ago.
#[cfg(target_os = "linux")]
pub fn set_file_age(path: &std::path::Path, age_hours: u64) {
    let time = std::time::SystemTime::now() - Duration::from_hours(age_hours);
    std::fs::File::open(path).unwrap().set_modified(time).unwrap();
}

/// Returns the values of column `name` of a `{columns, rows}` table.
#[track_caller]
pub fn get_column(table: &Value, name: &str) -> Vec<Value> {
    let index = table["columns"].as_array().unwrap().iter().position(|column| column == name).unwrap();
    table["rows"].as_array().unwrap().iter().map(|row| row[index].clone()).collect()
}

/// Extracts the acceptance code from a rules text.
#[track_caller]
pub fn extract_rules_code(text: &str) -> &str {
    &text.split_once(" and code ").unwrap_or_else(|| panic!("no code in: {text}")).1[..8]
}

/// Returns `arguments` with `name` set to `value`.
pub fn with_argument(mut arguments: Value, name: &str, value: impl Into<Value>) -> Value {
    arguments[name] = value.into();
    arguments
}

/// Formats the time `age` ago as a DATETIME value in UTC, the demo's time zone.
pub fn format_time_ago(age: jiff::SignedDuration) -> String {
    (jiff::Timestamp::now() - age).strftime("%F %T").to_string()
}
