//! A hosted store with an agent, for tests of one statement's exact result.

use super::dump::Dump;
use super::*;
use crate::support::hosted::BareConnection;

pub struct Fixture {
    pub agent: Agent,
    pub connection: BareConnection,
    tables: Vec<String>,
    pub store: Store,
}

impl Fixture {
    pub fn new() -> Self {
        Self::from_store(Store::new_hosted())
    }

    pub fn from_store(store: Store) -> Self {
        let connection = store.hosting().database.connect_bare().unwrap();
        Self { agent: store.start_agent(), connection, tables: Vec::new(), store }
    }

    /// Creates the table `ms_<name>`, and fills it with `rows`, a `VALUES` list or a query.
    pub fn add_table(&mut self, name: &str, columns: &str, rows: &str) {
        self.connection.run_sql(&format!("CREATE TABLE ms_{name} ({columns}) ENGINE=MyISAM"));
        self.connection.run_sql(&format!("INSERT INTO ms_{name} {rows}"));
        self.tables.push(format!("ms_{name}"));
    }

    /// Dumps the tables that `add_table` created.
    pub fn dump_tables(&mut self) -> Dump {
        Dump::from_tables(&mut self.connection, &Vec::from_iter(self.tables.iter().map(String::as_str)))
    }

    #[track_caller]
    pub fn assert_tables_equal(&mut self, expected: &Dump, context: &str) {
        if let Err(difference) = self.dump_tables().compare_with(expected, context) {
            panic!("{difference}");
        }
    }

    /// Asserts that `query` returns `expected_rows` after the step `sql`, and that an undo restores the tables.
    #[track_caller]
    pub fn assert_write_and_undo(&mut self, sql: &str, query: &str, expected_rows: &str) {
        let before = self.dump_tables();
        let write_result = execute_statements(&mut self.agent, &[sql]);
        assert_eq!(format_rows(&self.store, query), expected_rows, "{sql}");
        self.agent.undo_change(&write_result);
        self.assert_tables_equal(&before, &format!("after the undo of {sql}"));
    }

    /// Runs a pool of `sql` and a failing step. Calls `interleave` between the two, and returns the pool's result.
    pub fn run_failing_pool(
        &mut self,
        sql: &str,
        interleave: impl FnOnce(&mut BareConnection),
    ) -> ToolResult {
        create_table(&self.store, "signal", "id INT PRIMARY KEY");
        self.store.run_sql("INSERT INTO ms_signal VALUES (1)");
        let wait_step = json!({"do": "select", "sql": "SELECT SLEEP(0.1) FROM ms_signal"});
        let steps = [
            vec![build_step(sql)],
            vec![wait_step; 200],
            vec![build_step("UPDATE ms_signal SET nothing = 1")],
        ];
        let call_id = self.agent.start_call("engine_db_execute", json!({"pool": steps.concat()}));
        self.store.hosting().wait_for_sleeping_statements(1);
        interleave(&mut self.connection);
        self.store.run_sql("DELETE FROM ms_signal");
        let result = self.agent.finish_call(call_id);
        assert!(
            result.is_error && format!("{} {}", result.data, result.text).contains("nothing"),
            "{result:?}"
        );
        result
    }
}
