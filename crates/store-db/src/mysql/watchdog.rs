//! Stops a statement that exceeds its timeout.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mysql::Opts;

use super::kill_query;

/// Stops a statement from a second connection: `max_execution_time` does not apply to writes.
pub(super) struct Watchdog {
    stop_sender: Sender<()>,
    thread: JoinHandle<bool>,
}

impl Watchdog {
    pub fn start_timer(options: Opts, connection_id: u32, timeout: Duration) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            stop_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)
                && kill_query(&options, connection_id).is_ok()
        });
        Self { stop_sender, thread }
    }

    /// Returns whether the watchdog fired. Joins its thread, so that it cannot kill a later statement.
    pub fn stop_timer(self) -> bool {
        drop(self.stop_sender);
        self.thread.join().unwrap_or(true)
    }
}
