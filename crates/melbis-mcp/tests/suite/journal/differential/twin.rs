//! Runs a case on a store and on a twin database, and compares the results.

use super::*;
use crate::journal::dump::Dump;
use crate::support::hosted::{BareConnection, Database, SqlError};

const DUPLICATE_ENTRY: u16 = 1062;
/// The errors that a value can cause. Any other means that the generator wrote an invalid statement.
const DATA_ERRORS: &[u16] =
    &[1048, DUPLICATE_ENTRY, 1264, 1265, 1292, 1364, 1366, 1406, 1416, 1441, 1690, 1869, 3140, 3643, 3819];
const SET_SETUP_MODE: &str = "SET sql_mode = 'ALLOW_INVALID_DATES'";
/// The server's mode, with the one flag that the engine adds.
const SET_STATEMENT_MODE: &str = "SET sql_mode = CONCAT(@@GLOBAL.sql_mode, ',STRICT_ALL_TABLES')";

pub struct Twin {
    agent: Agent,
    store_connection: BareConnection,
    twin_connection: BareConnection,
    _twin_database: Database,
    modifying_case_count: usize,
}

impl Twin {
    /// Creates the twin database, and in both databases the table `ms_number`, whose `i` counts from 1.
    pub fn new(store: &Store) -> Self {
        let twin_database = Database::create_on_default_server();
        let mut twin = Self {
            agent: store.start_agent(),
            store_connection: store.hosting().database.connect_bare().unwrap(),
            twin_connection: twin_database.connect_bare().unwrap(),
            _twin_database: twin_database,
            modifying_case_count: 0,
        };
        for connection in [&mut twin.store_connection, &mut twin.twin_connection] {
            create_number_table(connection, LARGE_ROW_COUNT + 100);
        }
        twin
    }

    /// The number of cases whose statement succeeded on bare MySQL and changed a row.
    pub fn modifying_case_count(&self) -> usize {
        self.modifying_case_count
    }

    pub fn run_on_both(&mut self, sql: &str) {
        self.store_connection.run_sql(sql);
        self.twin_connection.run_sql(sql);
    }

    /// Returns a description of the first mismatch of `case`.
    pub fn compare_case(&mut self, case: &Case) -> Result<(), String> {
        self.run_on_both(SET_SETUP_MODE);
        self.run_on_both(&format!("DROP TABLE IF EXISTS {}", case.tables.join(", ")));
        for sql in &case.setup {
            self.twin_connection
                .try_sql(sql)
                .map_err(|error| format!("the generated setup is invalid: {error:?}"))?;
            self.store_connection.run_sql(sql);
        }
        self.run_on_both(SET_STATEMENT_MODE);
        let before = Dump::from_tables(&mut self.store_connection, &case.tables);

        let expected = self.twin_connection.try_sql(&case.statement);
        if let Err(error) = &expected
            && !DATA_ERRORS.contains(&error.code)
        {
            return Err(format!("the generated statement is invalid: {error:?}"));
        }
        let result = self.agent.call_tool("engine_db_execute", build_pool(&[&case.statement]));
        let after = Dump::from_tables(&mut self.store_connection, &case.tables);
        let affected_row_count = match expected {
            Ok(affected_row_count) => affected_row_count,
            Err(error) => {
                compare_error(&error, &result)?;
                return after.compare_with(&before, "after the failed step");
            }
        };
        let expected_rows = Dump::from_tables(&mut self.twin_connection, &case.tables);
        self.modifying_case_count += usize::from(expected_rows != before);
        if result.is_error {
            return Err(format!("MySQL succeeded, but the step failed: {}", format_result(&result)));
        }
        after.compare_with(&expected_rows, "after the step")?;
        if after != before {
            let undo_result =
                self.agent.call_tool("engine_change_undo", json!({"id": result.data["change"]}));
            if undo_result.is_error {
                return Err(format!("the undo failed: {}", format_result(&undo_result)));
            }
            Dump::from_tables(&mut self.store_connection, &case.tables)
                .compare_with(&before, "after the undo")?;
        }
        // MySQL reports no row count for `TRUNCATE`.
        if result.data["steps"][0]["affected"] != affected_row_count
            && !case.statement.starts_with("TRUNCATE")
        {
            return Err(format!(
                "MySQL affected {affected_row_count} rows, but the step returned {}",
                format_result(&result)
            ));
        }
        Ok(())
    }
}

fn compare_error(expected: &SqlError, result: &ToolResult) -> Result<(), String> {
    let actual = result.data["steps"][0]["error"].as_str().unwrap_or_default();
    // The row number depends on the query plan, and some messages name the database.
    let message = expected.message.split(" at row ").next().unwrap().split('`').next().unwrap();
    let is_same_error = actual.starts_with("SQL_ERROR: ") && actual.contains(message.trim_end_matches('.'))
        // All rows are validated before any is compared with the table, so a later invalid row is reported first.
        || expected.code == DUPLICATE_ENTRY
            && ["ALREADY_EXISTS: ", "SQL_ERROR: Duplicate entry", " at row ", "GEOMETRY field"].iter().any(|text| actual.contains(text));
    // A row can both violate a check and duplicate a key.
    let is_other_violation =
        expected.message.starts_with("Check constraint") && actual.starts_with("ALREADY_EXISTS: ");
    if (is_same_error || is_other_violation) && !actual.contains("_mcp_") {
        return Ok(());
    }
    Err(format!("MySQL failed with {expected:?}, but the step returned {}", format_result(result)))
}

fn format_result(result: &ToolResult) -> String {
    format!("{} {}", result.data, result.text)
}
