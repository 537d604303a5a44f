//! The state that SQLite's callbacks share with the connection: modes, the deadline, interruption.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use melbis_wire::Refusal;
use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use crate::backend::{self, SqlOrigin};

/// Virtual-machine steps between two deadline checks: about a millisecond.
const PROGRESS_INTERVAL_STEPS: i32 = 20_000;
/// The pragmas that untrusted statements may use. The others modify the connection or the file.
/// `ADD COLUMN` runs `quick_check`.
const INTROSPECTION_PRAGMAS: &[&str] =
    &["table_info", "table_xinfo", "table_list", "index_list", "index_info", "quick_check"];

static INTERRUPTIBLE_CONNECTIONS: Mutex<Vec<(String, Weak<CallbackState>)>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct CallbackState {
    pub is_read_only: AtomicBool,
    /// Whether a warning fails the statement, as in a write on MySQL.
    pub is_strict: AtomicBool,
    pub has_temp_objects: AtomicBool,
    /// What `LAST_INSERT_ID()` returns.
    pub last_insert_id: AtomicI64,
    /// Whether the current statement set `last_insert_id`.
    pub is_insert_id_set: AtomicBool,
    /// The Unix time that `NOW()` returns in the current statement, or 0 before its first call.
    statement_time: AtomicI64,
    /// Whether later statements keep `statement_time`.
    is_clock_fixed: AtomicBool,
    is_trusted: AtomicBool,
    is_interrupted: AtomicBool,
    /// The statement timeout, and the start time of the current statement.
    timer: Mutex<Option<(Duration, Instant)>>,
}

impl CallbackState {
    pub fn install_callbacks(self: &Arc<Self>, conn: &mut Connection) -> rusqlite::Result<()> {
        let state = self.clone();
        conn.progress_handler(PROGRESS_INTERVAL_STEPS, Some(move || state.get_stop_reason().is_some()))?;
        let state = self.clone();
        conn.authorizer(Some(move |context: AuthContext| state.authorize_action(&context)))
    }

    pub fn start_statement(&self, origin: SqlOrigin) {
        self.is_trusted.store(origin == SqlOrigin::Engine, Relaxed);
        self.is_insert_id_set.store(false, Relaxed);
        if !self.is_clock_fixed.load(Relaxed) {
            self.statement_time.store(0, Relaxed);
        }
        if let Some((_, started_at)) = lock_mutex(&self.timer).as_mut() {
            *started_at = Instant::now();
        }
    }

    pub fn set_clock_fixed(&self, is_fixed: bool) {
        self.is_clock_fixed.store(is_fixed, Relaxed);
        self.statement_time.store(0, Relaxed);
    }

    pub fn get_statement_time(&self) -> i64 {
        if self.statement_time.load(Relaxed) == 0 {
            self.statement_time.store(jiff::Timestamp::now().as_second(), Relaxed);
        }
        self.statement_time.load(Relaxed)
    }

    pub fn take_insert_id(&self) -> Option<i64> {
        self.is_insert_id_set.swap(false, Relaxed).then(|| self.last_insert_id.load(Relaxed))
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) {
        *lock_mutex(&self.timer) = timeout.map(|timeout| (timeout, Instant::now()));
    }

    /// Registers this connection as interruptible under `name`, or unregisters it if `name` is `None`.
    pub fn set_interrupt_name(self: &Arc<Self>, name: Option<&str>) {
        let mut connections = lock_mutex(&INTERRUPTIBLE_CONNECTIONS);
        connections.retain(|(_, state)| state.upgrade().is_some_and(|state| !Arc::ptr_eq(&state, self)));
        connections.extend(name.map(|name| (name.to_owned(), Arc::downgrade(self))));
        self.is_interrupted.store(false, Relaxed);
    }

    /// Returns the cancellation or timeout error if the current statement must stop.
    pub fn get_stop_reason(&self) -> Option<Refusal> {
        if self.is_interrupted.load(Relaxed) {
            return Some(backend::build_cancelled_error());
        }
        lock_mutex(&self.timer)
            .filter(|(timeout, started_at)| started_at.elapsed() > *timeout)
            .map(|_| backend::build_timeout_error())
    }

    pub fn reset_state(self: &Arc<Self>) {
        self.is_read_only.store(false, Relaxed);
        self.is_strict.store(false, Relaxed);
        self.set_clock_fixed(false);
        self.last_insert_id.store(0, Relaxed);
        self.set_timeout(None);
        self.set_interrupt_name(None);
    }

    fn authorize_action(&self, context: &AuthContext) -> Authorization {
        let is_trusted = self.is_trusted.load(Relaxed);
        let is_allowed = match context.action {
            // Both access files other than the database. `VACUUM INTO` attaches too.
            AuthAction::Attach { .. } | AuthAction::Function { function_name: "load_extension" } => false,
            AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => is_trusted,
            AuthAction::Pragma { pragma_name, .. } => {
                is_trusted || INTROSPECTION_PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name))
            }
            AuthAction::Insert { .. } if context.database_name == Some("temp") => {
                self.has_temp_objects.store(true, Relaxed);
                true
            }
            // These expose raw pages, and therefore every column.
            AuthAction::Read { table_name: "sqlite_dbpage" | "sqlite_stat4", .. } => is_trusted,
            _ => true,
        };
        if is_allowed { Authorization::Allow } else { Authorization::Deny }
    }
}

pub(super) fn interrupt_statement(name: &str) -> bool {
    let connections = lock_mutex(&INTERRUPTIBLE_CONNECTIONS);
    let target = connections
        .iter()
        .find(|(registered_name, _)| registered_name == name)
        .and_then(|(_, state)| state.upgrade());
    target.map(|state| state.is_interrupted.store(true, Relaxed)).is_some()
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
