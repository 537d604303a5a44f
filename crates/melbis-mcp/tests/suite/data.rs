//! `engine_db_*` and `engine_files_*`.

mod bulk;
mod files;
mod insert_order;
mod locks;
mod reads;
mod relations;
#[cfg(target_os = "linux")]
mod slow_reads;
mod sql_restrictions;
#[cfg(target_os = "linux")]
mod streaming;
mod tree_pools;
mod trees;
mod writes;

use melbis_store_db::Dialect;

use crate::support::*;

const SELECT: &str = "engine_db_select";
const EXECUTE: &str = "engine_db_execute";

fn build_select(sql: &str) -> Value {
    json!({"do": "select", "sql": sql})
}

fn build_modify(sql: &str) -> Value {
    json!({"do": "modify", "sql": sql})
}

fn build_irreversible_modify(sql: &str) -> Value {
    json!({"do": "modify", "sql": sql, "irreversible": true})
}

fn is_mysql(store: &Store) -> bool {
    store.open_db().dialect() == Dialect::Mysql
}

/// Returns the first value of `sql`, queried on a direct database connection.
#[track_caller]
fn query_scalar(store: &Store, sql: &str) -> String {
    store.open_db().query_first(sql, &[]).unwrap().unwrap()
}

/// Locks `table` as a window of the Melbis desktop application does.
fn lock_table_as_desktop_app(store: &Store, table: &str) {
    store.run_sql(&format!(
        "INSERT INTO ms_oper_block (table_name, oper_id, user_id, from_time) VALUES ('{table}', 350, 2, '2027-01-02 10:00:00')"
    ));
}

trait PoolCalls {
    /// Executes `steps`, asserts success and returns the result.
    fn execute_pool(&mut self, steps: Value) -> ToolResult;
    /// Runs one read-only `step` and returns its result.
    fn run_read_step(&mut self, step: Value) -> Value;
    /// Asserts that the last of `steps` fails with `code`, and returns the error text.
    fn expect_step_error(&mut self, tool: &str, steps: Value, code: &str) -> String;

    #[track_caller]
    fn select_rows(&mut self, sql: &str) -> Value {
        self.run_read_step(build_select(sql))["data"].take()
    }
}

impl PoolCalls for Agent {
    #[track_caller]
    fn execute_pool(&mut self, steps: Value) -> ToolResult {
        self.call_ok(EXECUTE, json!({"pool": steps}))
    }

    #[track_caller]
    fn run_read_step(&mut self, step: Value) -> Value {
        self.call_ok(SELECT, json!({"pool": [step]})).data["steps"][0].take()
    }

    #[track_caller]
    fn expect_step_error(&mut self, tool: &str, steps: Value, code: &str) -> String {
        let result = self.call_tool(tool, json!({"pool": steps}));
        let last_step =
            result.data["steps"].as_array().and_then(|steps| steps.last()).cloned().unwrap_or_default();
        let error = last_step["error"].as_str().unwrap_or_default();
        let is_expected_error =
            result.is_error && result.data["ok"] == false && error.starts_with(&format!("{code}: "));
        assert!(
            is_expected_error,
            "{:.400} did not fail with {code}: {:.900} {}",
            steps.to_string(),
            result.data.to_string(),
            result.text
        );
        assert_eq!(last_step["num"], steps.as_array().unwrap().len(), "an earlier step failed: {error}");
        error.into()
    }
}
