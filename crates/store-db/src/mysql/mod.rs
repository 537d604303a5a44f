//! The MySQL back end.

mod describe;
mod errors;
mod table_locks;
mod temporary_table;
mod values;
mod waiter_monitor;
mod watchdog;

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use melbis_sql::LiteralStyle;
use melbis_wire::{Cell, Code, Digest, Refusal, TablePrefix};
use mysql::prelude::{Protocol, Queryable};
use mysql::{Conn, Opts, OptsBuilder, QueryResult};
use mysql_common::named_params::ParsedNamedParams;

use crate::backend::{self, Backend, RowSink, Scope, SqlOrigin};
use crate::staging_spec::CopySpec;
use crate::{Result, StagingSpec, StatementResult, Table, cells};
use errors::map_database_error;
use table_locks::PartialLock;
use waiter_monitor::WaiterMonitor;
use watchdog::Watchdog;

const DEFAULT_PORT: u16 = 3306;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The protocol's maximum. Setting it avoids a query to the server, which still enforces its own limit.
const MAX_PACKET_BYTES: usize = 1 << 30;
/// The default `sql_mode` truncates an invalid value in every row of a MyISAM write except the first.
const SESSION_SETUP_SQL: &str = "SET NAMES utf8mb4, autocommit = 1, lock_wait_timeout = 20, \
                       sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')";

/// The `MELBIS_DB_*` keys of a store's `config.json`. The connection always uses UTF-8, and MySQL
/// converts to and from the tables' character set.
#[derive(Clone, Default)]
pub struct MysqlSettings {
    /// `host` or `host:port`.
    pub host: String,
    /// The database name.
    pub database: String,
    /// The MySQL user name.
    pub user: String,
    /// The MySQL user's password.
    pub password: String,
    /// The prefix of table names.
    pub prefix: TablePrefix,
    /// SQL to run on every new connection. May be empty.
    pub command: String,
    /// The time zone of `NOW()`, unless `command` sets one. `None` keeps the server's.
    pub time_zone: Option<TimeZone>,
}

pub(crate) struct Mysql {
    conn: Conn,
    options: Opts,
    init_sql: String,
    watchdog: Option<Watchdog>,
    /// Statements to send together with the next one.
    deferred: Vec<String>,
    partial_lock: Option<PartialLock>,
    second: Option<Box<Self>>,
}

impl Mysql {
    /// Connects, and reads a number with `probe_sql` in the round trip that initializes the session.
    pub fn connect_and_probe(settings: &MysqlSettings, probe_sql: &str) -> Result<(Self, Option<u32>)> {
        let (host, port) = parse_host_and_port(&settings.host)?;
        let options: Opts = OptsBuilder::new()
            .ip_or_hostname(Some(host))
            .tcp_port(port)
            .db_name(Some(&settings.database))
            .user(Some(&settings.user))
            .pass(Some(&settings.password))
            .prefer_socket(false)
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
            .stmt_cache_size(0)
            .into();
        let command = settings.command.trim().trim_end_matches(';');
        let setup_sql =
            format!("{SESSION_SETUP_SQL}, {}", format_time_zone_settings(settings.time_zone.as_ref()));
        let init_sql = if command.is_empty() { setup_sql } else { format!("{command}\n;{setup_sql}") };
        Self::connect_with_options(options, init_sql, probe_sql)
    }

    fn connect_with_options(options: Opts, init_sql: String, probe_sql: &str) -> Result<(Self, Option<u32>)> {
        let mut conn = Conn::new(options.clone()).map_err(errors::build_connect_error)?;
        let probe_result = match query_last_number(&mut conn, &format!("{init_sql};{probe_sql}")) {
            Err(error) if errors::is_missing_table(&error) => None,
            other => other.map_err(errors::build_connect_error)?,
        };
        let (watchdog, deferred, partial_lock, second) = Default::default();
        Ok((Self { conn, options, init_sql, watchdog, deferred, partial_lock, second }, probe_result))
    }

    /// Sends engine-written statements in one round trip.
    fn execute_batch(&mut self, sql: &str) -> Result<()> {
        let sql = prepend_deferred(&mut self.deferred, sql.to_owned());
        query_last_number(&mut self.conn, &sql)
            .map(drop)
            .map_err(|error| self.check_connection_lost(map_database_error(error)))
    }

    fn prepare_untrusted(&mut self, sql: &str) -> Result<mysql::Statement> {
        if let Some(last) = self.deferred.pop() {
            self.execute_batch(&last)?;
        }
        // The driver would replace anything that it parses as a named placeholder with `?`, even in a literal.
        if !ParsedNamedParams::parse(sql.as_bytes()).is_ok_and(|parsed| parsed.params().is_empty()) {
            return Err(backend::build_sql_error("the statement has a :name placeholder with no value"));
        }
        self.conn.prep(sql).map_err(map_database_error)
    }

    /// Returns another connection with the same settings, which is opened once.
    fn connect_second(&mut self) -> Result<&mut Self> {
        let second = match self.second.take() {
            Some(second) => second,
            None => {
                Box::new(Self::connect_with_options(self.options.clone(), self.init_sql.clone(), "DO 0")?.0)
            }
        };
        Ok(self.second.insert(second))
    }

    /// Distinguishes a server shutdown from a cancellation: both interrupt, but only a shutdown disconnects.
    fn check_connection_lost(&mut self, cause: Refusal) -> Refusal {
        let ping_error = (cause.code == Code::Cancelled).then(|| self.conn.ping().err()).flatten();
        ping_error.map_or(cause, map_database_error)
    }

    /// Queues `sql` to save a round trip. It must return no rows and affect only later statements. If it
    /// fails, the next statement returns its error and is not run.
    fn defer_statement(&mut self, sql: impl Into<String>) {
        self.deferred.push(sql.into());
    }

    fn query_number(&mut self, sql: &str, params: &[Cell]) -> Result<Option<u32>> {
        Ok(backend::query_rows::<Option<u32>>(self, sql, params)?.pop().flatten())
    }

    /// MySQL lock names are server-wide and limited to 64 characters.
    fn to_server_lock_name(&self, name: &str) -> String {
        let qualified_name = format!("{}/{name}", self.options.get_db_name().unwrap_or_default());
        format!("mcp-{:.48}", Digest::from_content(qualified_name).to_string())
    }
}

impl Backend for Mysql {
    fn run_statement(
        &mut self,
        sql: &str,
        params: &[Cell],
        origin: SqlOrigin,
        sink: RowSink,
    ) -> Result<StatementResult> {
        if origin == SqlOrigin::Engine
            && self.partial_lock.as_ref().is_some_and(|lock| lock.needs_other_connection(sql))
        {
            return self.connect_second()?.run_statement(sql, params, origin, sink);
        }
        let prepared = (origin == SqlOrigin::Untrusted).then(|| self.prepare_untrusted(sql)).transpose()?;
        let connection_id = self.conn.connection_id();
        // Without `KILL QUERY`, the server would send all remaining rows.
        let abort_query = || drop(kill_query(&self.options, connection_id));
        let Some(statement) = prepared else {
            // Literals save the round trip of preparing the statement.
            let sql = self.get_literal_style().interpolate_params(sql, params)?;
            let deferred_count = self.deferred.len();
            let results =
                self.conn.query_iter(prepend_deferred(&mut self.deferred, sql)).map_err(map_database_error);
            let statement_result = results.and_then(|mut results| {
                for _ in 0..deferred_count {
                    results.next().transpose().map_err(map_database_error)?;
                }
                read_result(results, sink, abort_query)
            });
            return statement_result.map_err(|cause| self.check_connection_lost(cause));
        };
        let params: Vec<_> = params.iter().map(values::to_parameter).collect();
        let statement_result = self
            .conn
            .exec_iter(&statement, params)
            .map_err(map_database_error)
            .and_then(|result| read_result(result, sink, abort_query));
        let close_result = self.conn.close(statement).map_err(map_database_error);
        statement_result
            .map_err(|cause| self.check_connection_lost(cause))
            .and_then(|statement_result| close_result.map(|()| statement_result))
    }

    fn validate_statement(&mut self, sql: &str) -> Result<()> {
        self.list_result_columns(sql).map(drop)
    }

    fn execute_pair(&mut self, first: &str, second: &str) -> Result<()> {
        table_locks::execute_pair(self, first, second)
    }

    fn get_literal_style(&self) -> LiteralStyle {
        if self.conn.no_backslash_escape() {
            LiteralStyle::MysqlNoBackslashEscapes
        } else {
            LiteralStyle::Mysql
        }
    }

    fn enter_scope(&mut self, scope: Scope) -> Result<()> {
        match scope {
            Scope::Transaction => self.defer_statement("BEGIN"),
            Scope::ReadOnly(timeout) => self.defer_statement(format!(
                "SET SESSION transaction_read_only = 1, max_execution_time = {}",
                timeout.as_millis()
            )),
            Scope::Interruptible(name) => {
                self.defer_statement(format!("DO GET_LOCK('{}', 0)", self.to_server_lock_name(name)))
            }
            Scope::Locked(locks) => table_locks::lock_tables(self, locks)?,
            Scope::Strict => self.defer_statement(table_locks::SET_STORE_MODE),
            Scope::FixedClock => self.defer_statement("SET timestamp = @@timestamp"),
            Scope::Deadline(timeout) => {
                self.watchdog =
                    Some(Watchdog::start_timer(self.options.clone(), self.conn.connection_id(), timeout));
            }
        }
        Ok(())
    }

    fn leave_scope(&mut self, scope: Scope, has_succeeded: bool) -> Result<()> {
        match scope {
            Scope::Transaction => self.execute_batch(if has_succeeded { "COMMIT" } else { "ROLLBACK" })?,
            Scope::ReadOnly(_) => {
                self.defer_statement("SET SESSION transaction_read_only = 0, max_execution_time = 0")
            }
            Scope::Interruptible(name) => self.release_lock(name)?,
            Scope::Locked(_) => table_locks::unlock_tables(self)?,
            Scope::Strict => self.defer_statement(table_locks::SET_COPY_MODE),
            Scope::FixedClock => self.defer_statement("SET timestamp = DEFAULT"),
            Scope::Deadline(_) if self.watchdog.take().is_some_and(Watchdog::stop_timer) => {
                return Err(backend::build_timeout_error());
            }
            Scope::Deadline(_) => {}
        }
        Ok(())
    }

    fn reset_session(&mut self) -> Result<()> {
        self.watchdog.take().map(Watchdog::stop_timer);
        self.deferred.clear();
        (self.partial_lock, self.second) = (None, None);
        self.conn.reset().map_err(map_database_error)?;
        self.execute_batch(&self.init_sql.clone())
    }

    fn list_table_names(&mut self) -> Result<Vec<String>> {
        backend::query_rows(self, "SHOW TABLES", &[])
    }

    fn describe_table(&mut self, name: &str) -> Result<Option<Table>> {
        describe::describe_table(self, name)
    }

    fn create_staging_table(&mut self, spec: &StagingSpec) -> Result<()> {
        temporary_table::create_staging_table(self, spec)
    }

    fn create_table_copy(&mut self, spec: &CopySpec) -> Result<()> {
        temporary_table::create_table_copy(self, spec)
    }

    fn drop_temporary_table(&mut self, name: &str) {
        self.defer_statement(temporary_table::format_drop(name));
    }

    fn acquire_lock(&mut self, name: &str, timeout: Duration) -> Result<bool> {
        let seconds = timeout.as_secs_f64().ceil() as u64;
        Ok(self.query_number("SELECT GET_LOCK(?, ?)", cells![self.to_server_lock_name(name), seconds])?
            == Some(1))
    }

    fn release_lock(&mut self, name: &str) -> Result<()> {
        self.query_number("DO RELEASE_LOCK(?)", cells![self.to_server_lock_name(name)]).map(drop)
    }

    fn list_result_columns(&mut self, sql: &str) -> Result<Vec<String>> {
        let statement = self.prepare_untrusted(sql)?;
        let names = statement.columns().iter().map(|column| column.name_str().into_owned()).collect();
        self.conn.close(statement).map_err(map_database_error).map(|()| names)
    }

    fn start_waiter_monitor(&self, tables: &[String]) -> Option<backend::StopMonitoring> {
        let monitor =
            WaiterMonitor::start_monitoring(self.options.clone(), self.conn.connection_id(), tables.to_vec());
        Some(Box::new(|| monitor.stop_monitoring()))
    }

    fn interrupt_statement(&mut self, name: &str) -> Result<bool> {
        let owner_id = self.query_number("SELECT IS_USED_LOCK(?)", cells![self.to_server_lock_name(name)])?;
        // The owner may have disconnected since, which is equivalent to an interruption.
        Ok(owner_id.is_some_and(|id| self.execute_batch(&format!("KILL QUERY {id}")).is_ok()))
    }
}

/// A server without time zone tables knows only offsets, so it gets the current one.
fn format_time_zone_settings(time_zone: Option<&TimeZone>) -> String {
    let assignment = time_zone.map(|zone| {
        let minutes = zone.to_offset(Timestamp::now()).seconds() / 60;
        let offset = format!(
            "{}{:02}:{:02}",
            if minutes < 0 { '-' } else { '+' },
            minutes.abs() / 60,
            minutes.abs() % 60
        );
        let name = zone.iana_name().filter(|name| *name != "UTC").unwrap_or(&offset);
        format!(
            ", time_zone = CASE WHEN @@time_zone <> @@global.time_zone THEN @@time_zone \
             WHEN CONVERT_TZ('2000-01-01', '+00:00', '{name}') IS NULL THEN '{offset}' ELSE '{name}' END"
        )
    });
    format!("@_mcp_server_zone = @@time_zone{}", assignment.unwrap_or_default())
}

/// Drains `deferred` and prepends its statements to `sql`.
fn prepend_deferred(deferred: &mut Vec<String>, sql: String) -> String {
    if deferred.is_empty() { sql } else { deferred.drain(..).chain([sql]).collect::<Vec<_>>().join(";") }
}

fn parse_host_and_port(address: &str) -> Result<(&str, u16)> {
    let address = address.trim();
    match address.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            port.parse().map(|port| (host, port)).map_err(|_| {
                Refusal::new(
                    Code::StoreBroken,
                    format!(
                        "MELBIS_DB_HOST_NAME is {address:?}, not `host` or `host:port`. The owner must correct \
                         it in config.json."
                    ),
                )
            })
        }
        _ => Ok((address, DEFAULT_PORT)),
    }
}

/// Runs several statements and fails if any fails. The driver's helpers check only the first.
fn query_last_number(conn: &mut Conn, sql: &str) -> mysql::Result<Option<u32>> {
    let mut results = conn.query_iter(sql)?;
    let mut number = None;
    while let Some(rows) = results.iter() {
        number = None;
        for row in rows {
            number = row?.get_opt(0).and_then(std::result::Result::ok);
        }
    }
    Ok(number)
}

fn kill_query(options: &Opts, connection_id: u32) -> mysql::Result<()> {
    Conn::new(options.clone())?.query_drop(format!("KILL QUERY {connection_id}"))
}

fn read_result(
    mut result: QueryResult<impl Protocol>,
    sink: RowSink,
    abort_query: impl Fn(),
) -> Result<StatementResult> {
    let columns = result.columns().as_ref().to_vec();
    let statement_result = StatementResult {
        affected_rows: result.affected_rows(),
        insert_id: result.last_insert_id().unwrap_or_default(),
    };
    let names: Vec<_> = columns.iter().map(|column| column.name_str().into_owned()).collect();
    let mut cells = Vec::with_capacity(columns.len());
    for row in result.by_ref() {
        cells.clear();
        let row = row.map_err(map_database_error)?.unwrap();
        cells.extend(row.into_iter().zip(&columns).map(|(value, column)| values::to_cell(value, column)));
        sink(&names, &mut cells).inspect_err(|_| abort_query())?;
    }
    Ok(statement_result)
}

#[cfg(test)]
mod tests {
    use super::parse_host_and_port;

    #[test]
    fn host_accepts_an_optional_port() {
        assert_eq!(parse_host_and_port("db"), Ok(("db", 3306)));
        assert_eq!(parse_host_and_port(" db:3307 "), Ok(("db", 3307)));
        assert_eq!(parse_host_and_port("[::1]:3307"), Ok(("[::1]", 3307)));
        assert!(parse_host_and_port("db:port").is_err());
    }
}
