//! `LOCK TABLES`, and the session settings that apply meanwhile.

use melbis_sql::is_internal_table;

use super::errors::{is_mixed_engine_write, map_database_error};
use super::{Mysql, prepend_deferred, query_last_number};
use crate::{Result, TableLock, quote_identifier};

/// Storefront queries block behind a pending table lock, and behind one that a hung engine owns.
const SHORT_TIMEOUTS: &str = "lock_wait_timeout = 1, wait_timeout = 10, net_write_timeout = 10";
const DEFAULT_TIMEOUTS: &str = "lock_wait_timeout = 20, wait_timeout = DEFAULT, net_write_timeout = DEFAULT";
pub(super) const SET_STORE_MODE: &str = "SET sql_mode = @_mcp_mode";
pub(super) const SET_COPY_MODE: &str = "SET sql_mode = CONCAT(REPLACE(REPLACE(REPLACE(@_mcp_mode, 'TRADITIONAL', ''), \
    'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), ',ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO')";

/// Locks without the engine's own tables. `enforce_gtid_consistency` forbids locking those, which are InnoDB,
/// together with a MyISAM table, so a second connection accesses them meanwhile.
pub(super) struct PartialLock {
    lock_sql: String,
    unlocked_tables: Vec<String>,
}

impl PartialLock {
    pub fn needs_other_connection(&self, sql: &str) -> bool {
        self.unlocked_tables.iter().any(|name| sql.contains(name))
    }
}

pub(super) fn lock_tables(mysql: &mut Mysql, locks: &[TableLock]) -> Result<()> {
    mysql.defer_statement(format!("SET @_mcp_mode = @@sql_mode, {SHORT_TIMEOUTS}"));
    mysql.defer_statement(SET_COPY_MODE);
    if locks.is_empty() {
        return Ok(());
    }
    let sql = prepend_deferred(&mut mysql.deferred, format_lock(locks));
    let result = match query_last_number(&mut mysql.conn, &sql) {
        Err(error) if is_mixed_engine_write(&error) => {
            let (internal, store): (Vec<_>, Vec<_>) =
                locks.iter().cloned().partition(|lock| is_internal_table(&lock.table));
            let (lock_sql, unlocked_tables) =
                (format_lock(&store), internal.into_iter().map(|lock| lock.table).collect());
            mysql
                .execute_batch(&lock_sql)
                .map(|()| mysql.partial_lock = Some(PartialLock { lock_sql, unlocked_tables }))
        }
        result => result.map(drop).map_err(|error| mysql.check_connection_lost(map_database_error(error))),
    };
    result.or_else(|refusal| unlock_tables(mysql).and(Err(refusal)))
}

fn format_lock(locks: &[TableLock]) -> String {
    let format_item = |TableLock { table, alias, is_write }: &TableLock| {
        let access = if *is_write { "WRITE" } else { "READ" };
        format!("{} AS {} {access}", quote_identifier(table), quote_identifier(alias))
    };
    format!("LOCK TABLES {}", Vec::from_iter(locks.iter().map(format_item)).join(", "))
}

pub(super) fn unlock_tables(mysql: &mut Mysql) -> Result<()> {
    if let Some(lock) = mysql.partial_lock.take() {
        mysql.deferred.retain(|sql| *sql != lock.lock_sql);
    }
    mysql.execute_batch(&format!("UNLOCK TABLES;{SET_STORE_MODE}, {DEFAULT_TIMEOUTS}"))
}

/// The server executes a received packet completely, even if the client has disconnected.
pub(super) fn execute_pair(mysql: &mut Mysql, first: &str, second: &str) -> Result<()> {
    let Some(lock) = &mysql.partial_lock else { return mysql.execute_batch(&format!("{first};{second}")) };
    // Only this connection keeps the two together, and it must unlock to reach the engine's tables.
    let (write, mark) = if lock.needs_other_connection(first) { (second, first) } else { (first, second) };
    let lock_sql = lock.lock_sql.clone();
    mysql.execute_batch(&format!("{write};UNLOCK TABLES;{mark}"))?;
    mysql.defer_statement(lock_sql);
    Ok(())
}
