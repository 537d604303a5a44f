//! The journal: free-form SQL, dry runs, rollback, recovery and undo.

mod concurrent_writes;
#[cfg(target_os = "linux")]
mod crashes;
#[cfg(target_os = "linux")]
mod differential;
mod dry_runs;
#[cfg(target_os = "linux")]
mod dump;
#[cfg(target_os = "linux")]
mod exact_values;
#[cfg(target_os = "linux")]
mod fixture;
mod modify;
#[cfg(target_os = "linux")]
mod mysql_results;
#[cfg(target_os = "linux")]
mod obstructed_rollback;
mod random_pools;
mod references;
mod retention;
mod schema;
#[cfg(target_os = "linux")]
mod server_settings;
mod undo;

use melbis_store_db::{Cell, FromCell};

use crate::support::*;

fn build_step(sql: &str) -> Value {
    json!({"do": "modify", "sql": sql})
}

fn build_pool(statements: &[&str]) -> Value {
    json!({"pool": statements.iter().map(|sql| build_step(sql)).collect::<Vec<_>>()})
}

#[track_caller]
fn execute_statements(agent: &mut Agent, statements: &[&str]) -> ToolResult {
    agent.call_ok("engine_db_execute", build_pool(statements))
}

/// Asserts that the pool of `result` failed at a step with `code`, and returns the step's error text.
#[track_caller]
fn expect_step_error(result: &ToolResult, code: &str) -> String {
    let error = result.data["steps"].as_array().and_then(|steps| steps.last()?["error"].as_str());
    let error =
        error.unwrap_or_else(|| panic!("no step failed with {code}: {} {}", result.data, result.text));
    assert!(error.starts_with(code), "{error}");
    error.to_owned()
}

/// Creates a MyISAM table, the storage engine of the vendor's tables.
fn create_table(store: &Store, name: &str, columns: &str) {
    let definition = format!("CREATE TABLE ms_{name} ({columns}) ENGINE=MyISAM DEFAULT CHARSET=utf8mb4");
    store.open_db().create_table(&definition).unwrap();
}

/// Creates the table `ms_number`, whose `i` counts from 1 to `count`.
#[cfg(target_os = "linux")]
fn create_number_table(connection: &mut hosted::BareConnection, count: usize) {
    connection.run_sql("CREATE TABLE ms_number (i INT PRIMARY KEY) ENGINE=MyISAM");
    let rows = Vec::from_iter((1..=count).map(|number| format!("({number})")));
    connection.run_sql(&format!("INSERT INTO ms_number VALUES {}", rows.join(",")));
}

/// Returns the rows of `sql`, with floats at full precision.
fn query_rows(store: &Store, sql: &str) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    let collect_row = |_: &[String], row: &[Cell]| {
        rows.push(row.to_vec());
        Ok(())
    };
    store.open_db().stream_rows(sql, &[], collect_row).unwrap();
    rows
}

/// Formats the rows of `sql` as `1,a 2,NULL`.
fn format_rows(store: &Store, sql: &str) -> String {
    let format_cell = |cell: Cell| String::from_cell(cell).unwrap_or("NULL".into());
    let format_row = |row: Vec<Cell>| row.into_iter().map(format_cell).collect::<Vec<_>>().join(",");
    query_rows(store, sql).into_iter().map(format_row).collect::<Vec<_>>().join(" ")
}
