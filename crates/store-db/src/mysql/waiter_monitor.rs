//! Polls the process list from a second connection, and stops a statement that another connection waits for.
//! The storefront uses the same MySQL account, so its threads are visible without the `PROCESS` privilege.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use melbis_sql::format_placeholders;
use mysql::prelude::Queryable;
use mysql::{Conn, Opts};

const START_DELAY: Duration = Duration::from_millis(150);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

const WAITING_STATEMENTS_QUERY: &str = "SELECT info FROM information_schema.processlist \
    WHERE db = DATABASE() AND info IS NOT NULL AND state IN \
    ('Waiting for table level lock', 'Waiting for table metadata lock', 'Waiting for table flush')";
/// InnoDB locks rows, and a view has no engine.
const LOCKING_TABLES_QUERY: &str = "SELECT table_name FROM information_schema.tables \
    WHERE table_schema = DATABASE() AND engine <> 'InnoDB' AND table_name IN";

/// Dropping it stops its thread.
pub(super) struct WaiterMonitor {
    stop_sender: Sender<()>,
    thread: JoinHandle<bool>,
}

impl WaiterMonitor {
    /// Monitors the statements of `connection_id`, which access `tables`.
    pub fn start_monitoring(options: Opts, connection_id: u32, tables: Vec<String>) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut has_killed = false;
            // After a failure, such as too many connections, the next iteration connects again.
            while sleep_unless_stopped(&stop_receiver, START_DELAY) {
                let result = Conn::new(options.clone()).and_then(|mut conn| {
                    let tables = list_locking_tables(&mut conn, &tables)?;
                    while !tables.is_empty() {
                        // The kill is repeated, because it has no effect between two statements.
                        if has_killed || has_waiter(&mut conn, connection_id, &tables)? {
                            has_killed = true;
                            conn.query_drop(format!("KILL QUERY {connection_id}"))?;
                        }
                        if !sleep_unless_stopped(&stop_receiver, POLL_INTERVAL) {
                            break;
                        }
                    }
                    Ok(())
                });
                if result.is_ok() {
                    break;
                }
            }
            has_killed
        });
        Self { stop_sender, thread }
    }

    /// Returns whether a statement was stopped. Joins the thread, so that it cannot stop a later statement.
    pub fn stop_monitoring(self) -> bool {
        drop(self.stop_sender);
        self.thread.join().unwrap_or(true)
    }
}

/// Returns `false` as soon as the monitor is stopped.
fn sleep_unless_stopped(stop_receiver: &Receiver<()>, duration: Duration) -> bool {
    stop_receiver.recv_timeout(duration) == Err(RecvTimeoutError::Timeout)
}

/// Returns those of `tables` whose readers block writers.
fn list_locking_tables(conn: &mut Conn, tables: &[String]) -> mysql::Result<Vec<String>> {
    conn.exec(format!("{LOCKING_TABLES_QUERY} ({})", format_placeholders(tables.len())), tables.to_vec())
}

/// The process list does not say which table a thread waits for, so any table that it names counts.
fn has_waiter(conn: &mut Conn, connection_id: u32, tables: &[String]) -> mysql::Result<bool> {
    let statements: Vec<Vec<u8>> =
        conn.query(format!("{WAITING_STATEMENTS_QUERY} AND id <> {connection_id}"))?;
    let mut statements = statements.iter().map(|sql| String::from_utf8_lossy(sql));
    Ok(statements.any(|sql| tables.iter().any(|table| contains_identifier(&sql, table))))
}

/// `sql` is not tokenized, because the process list may have truncated it.
fn contains_identifier(sql: &str, identifier: &str) -> bool {
    let is_identifier_char = |character: char| character.is_alphanumeric() || "_$".contains(character);
    let (sql, identifier) = (sql.to_lowercase(), identifier.to_lowercase());
    sql.match_indices(&identifier).any(|(index, _)| {
        !sql[..index].ends_with(is_identifier_char)
            && !sql[index + identifier.len()..].starts_with(is_identifier_char)
    })
}

#[cfg(test)]
mod tests {
    use super::contains_identifier;

    #[test]
    fn table_name_matches_complete_identifiers_only() {
        assert!(contains_identifier("UPDATE ms_store SET how = 1", "ms_store"));
        assert!(contains_identifier("update ms_store_info, shop.`MS_STORE` set", "ms_store"));
        assert!(!contains_identifier("UPDATE ms_store_info, old_ms_store SET how = 1", "ms_store"));
    }
}
