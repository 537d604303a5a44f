//! The SQLite back end, which emulates the behaviour of a store's MySQL.

mod callback_state;
mod describe;
pub(crate) mod emulation;
mod functions;
mod like;
mod locks;
pub(crate) mod staging;
mod values;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use melbis_sql::LiteralStyle;
use melbis_wire::{Cell, Code, Refusal};
use rusqlite::limits::Limit;
use rusqlite::{Connection, Error, ErrorCode, Statement};

use crate::backend::{self, Backend, RowSink, Scope, SqlOrigin};
use crate::staging_spec::CopySpec;
use crate::{Result, STAGING_TABLE, StagingSpec, StatementResult, Table, quote_identifier};
use callback_state::CallbackState;
use locks::FileLocks;

/// A connection that waits for SQLite blocks no other connection, so the timeout can be long.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);
/// A write scans its rows three times, and the default cache of 2 MiB would reread them each time.
const SESSION_SETUP_SQL: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8192";
/// Equal to MySQL's default `max_allowed_packet`.
const MAX_VALUE_BYTES: i32 = 64 << 20;
const STATEMENT_CACHE_CAPACITY: usize = 128;
/// Longer statements are bulk inserts, which are seldom sent twice.
const MAX_CACHED_SQL_BYTES: usize = 4096;

pub(crate) struct Sqlite {
    conn: Connection,
    descriptions: describe::DescriptionCache,
    locks: FileLocks,
    state: Arc<CallbackState>,
}

impl Sqlite {
    pub fn open_file(path: &Path) -> Result<Self> {
        let state = Arc::new(CallbackState::default());
        let open_connection = || {
            let mut conn = Connection::open(path)?;
            conn.busy_timeout(BUSY_TIMEOUT)?;
            conn.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
            conn.set_prepared_statement_cache_capacity(STATEMENT_CACHE_CAPACITY);
            conn.execute_batch(SESSION_SETUP_SQL)?;
            staging::attach_staging_schema(&conn)?;
            functions::register_functions(&conn, &state)?;
            emulation::register_emulation(&conn, &state)?;
            state.install_callbacks(&mut conn)?;
            Ok(conn)
        };
        let conn = open_connection()
            .map_err(|error: Error| build_database_error(&format!("{}: {error}", path.display())))?;
        Ok(Self { conn, descriptions: Default::default(), locks: FileLocks::from_database_path(path), state })
    }

    fn execute_batch(&mut self, sql: &str) -> Result<()> {
        self.run_statement(sql, &[], SqlOrigin::Engine, &mut |_, _| Ok(())).map(drop)
    }

    fn execute_prepared(
        &self,
        statement: &mut Statement,
        params: &[Cell],
        sink: RowSink,
    ) -> Result<StatementResult> {
        let map_database_error = |error| self.map_database_error(error);
        if self.state.is_read_only.load(Relaxed) && !statement.readonly() {
            return Err(backend::build_read_only_error());
        }
        let is_write = !statement.readonly();
        let (mut columns, mut scales, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        let mut rows = statement
            .query(rusqlite::params_from_iter(params.iter().map(values::to_parameter)))
            .map_err(map_database_error)?;
        // The first step may prepare the statement again, so its columns are known only then.
        while let Some(row) = rows.next().map_err(map_database_error)? {
            if columns.is_empty() {
                (columns, scales) = values::describe_columns(row.as_ref());
            }
            cells.clear();
            cells.extend(
                scales
                    .iter()
                    .enumerate()
                    .map(|(index, scale)| values::to_cell(row.get_ref_unwrap(index), *scale)),
            );
            sink(&columns, &mut cells)?;
        }
        drop(rows);
        let insert_id = self.state.take_insert_id().unwrap_or_else(|| self.conn.last_insert_rowid());
        Ok(StatementResult {
            affected_rows: if is_write { self.conn.changes() } else { 0 },
            insert_id: insert_id as u64,
        })
    }

    fn map_database_error(&self, error: Error) -> Refusal {
        if let Some(refusal) = self.state.get_stop_reason() {
            return refusal;
        }
        match (error.sqlite_error_code(), error) {
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => {
                backend::build_table_busy_error()
            }
            (Some(ErrorCode::AuthorizationForStatementDenied), _)
                if self.state.is_read_only.load(Relaxed) =>
            {
                backend::build_read_only_error()
            }
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::DiskFull | ErrorCode::SystemIoFailure), error) => {
                build_database_error(&error.to_string())
            }
            (_, Error::SqlInputError { msg, .. }) => backend::build_sql_error(&msg),
            (_, error) if error.to_string().starts_with("no such table") => {
                backend::build_unknown_table_error(&error.to_string())
            }
            (_, error) => backend::build_sql_error(&error.to_string()),
        }
    }
}

impl Backend for Sqlite {
    fn run_statement(
        &mut self,
        sql: &str,
        params: &[Cell],
        origin: SqlOrigin,
        sink: RowSink,
    ) -> Result<StatementResult> {
        self.state.start_statement(origin);
        let map_database_error = |error| self.map_database_error(error);
        if origin == SqlOrigin::Engine && sql.len() <= MAX_CACHED_SQL_BYTES {
            self.execute_prepared(
                &mut *self.conn.prepare_cached(sql).map_err(map_database_error)?,
                params,
                sink,
            )
        } else {
            self.execute_prepared(&mut self.conn.prepare(sql).map_err(map_database_error)?, params, sink)
        }
    }

    /// Only the rewritten statements are in SQLite's syntax.
    fn validate_statement(&mut self, _sql: &str) -> Result<()> {
        Ok(())
    }

    fn execute_pair(&mut self, first: &str, second: &str) -> Result<()> {
        self.execute_batch(first)?;
        self.execute_batch(second)
    }

    fn get_literal_style(&self) -> LiteralStyle {
        LiteralStyle::Sqlite
    }

    fn enter_scope(&mut self, scope: Scope) -> Result<()> {
        match scope {
            Scope::Transaction | Scope::Locked(_) => return self.execute_batch("BEGIN IMMEDIATE"),
            Scope::ReadOnly(timeout) => {
                self.state.is_read_only.store(true, Relaxed);
                self.state.set_timeout(Some(timeout));
            }
            Scope::Interruptible(name) => self.state.set_interrupt_name(Some(name)),
            Scope::Strict => self.state.is_strict.store(true, Relaxed),
            Scope::FixedClock => self.state.set_clock_fixed(true),
            Scope::Deadline(timeout) => self.state.set_timeout(Some(timeout)),
        }
        Ok(())
    }

    fn leave_scope(&mut self, scope: Scope, has_succeeded: bool) -> Result<()> {
        match scope {
            // An interruption or a full disk has rolled the transaction back already.
            Scope::Transaction if !has_succeeded && self.conn.is_autocommit() => {}
            Scope::Transaction => {
                return self.execute_batch(if has_succeeded { "COMMIT" } else { "ROLLBACK" });
            }
            Scope::ReadOnly(_) => {
                self.state.is_read_only.store(false, Relaxed);
                self.state.set_timeout(None);
            }
            Scope::Interruptible(_) => self.state.set_interrupt_name(None),
            Scope::Locked(_) => {
                self.leave_scope(Scope::Transaction, has_succeeded)?;
                // If the next write dropped the table, its pages would be journaled when they are reused.
                self.drop_temporary_table(STAGING_TABLE);
            }
            Scope::Strict => self.state.is_strict.store(false, Relaxed),
            Scope::FixedClock => self.state.set_clock_fixed(false),
            Scope::Deadline(_) => self.state.set_timeout(None),
        }
        Ok(())
    }

    fn reset_session(&mut self) -> Result<()> {
        self.state.reset_state();
        self.leave_scope(Scope::Transaction, false)?;
        self.locks.release_all_locks();
        if self.state.has_temp_objects.swap(false, Relaxed) {
            let temp_objects: Vec<(String, String)> = backend::query_rows(
                self,
                "SELECT type, name FROM sqlite_temp_schema WHERE sql IS NOT NULL",
                &[],
            )?;
            for (kind, name) in temp_objects.iter().filter(|(_, name)| !name.starts_with("sqlite_")) {
                self.execute_batch(&format!("DROP {kind} IF EXISTS temp.{}", quote_identifier(name)))?;
            }
        }
        Ok(())
    }

    fn list_table_names(&mut self) -> Result<Vec<String>> {
        let sql =
            "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'";
        backend::query_rows(self, sql, &[])
    }

    fn describe_table(&mut self, name: &str) -> Result<Option<Table>> {
        describe::describe_cached(self, name)
    }

    fn create_staging_table(&mut self, spec: &StagingSpec) -> Result<()> {
        staging::create_staging_table(self, spec)
    }

    fn create_table_copy(&mut self, spec: &CopySpec) -> Result<()> {
        staging::create_table_copy(self, spec)
    }

    fn drop_temporary_table(&mut self, name: &str) {
        let _ = staging::drop_table(self, name);
    }

    fn acquire_lock(&mut self, name: &str, timeout: Duration) -> Result<bool> {
        self.locks.acquire_lock(name, timeout).map_err(|error| build_database_error(&error.to_string()))
    }

    fn release_lock(&mut self, name: &str) -> Result<()> {
        self.locks.release_lock(name);
        Ok(())
    }

    fn interrupt_statement(&mut self, name: &str) -> Result<bool> {
        Ok(callback_state::interrupt_statement(name))
    }
}

fn build_database_error(cause: &str) -> Refusal {
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the demo's database cannot be used: {cause}. Check its directory and the disk's free space."
        ),
    )
}
