//! Background load for a test or a benchmark.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Runs `operation` while another thread calls `action` with 0, 1, 2…, at least once and with a pause of
/// `interval` between calls. Returns the result of `operation` and the results of `action`.
pub fn repeat_during<T, R: Send>(
    interval: Duration,
    mut action: impl FnMut(usize) -> R + Send,
    operation: impl FnOnce() -> T,
) -> (T, Vec<R>) {
    thread::scope(|scope| {
        // Dropping the sender stops the thread, also if `operation` panics.
        let (stop_sender, stop_receiver) = mpsc::channel::<()>();
        let background_thread = scope.spawn(move || {
            let mut results = vec![action(0)];
            while stop_receiver.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                results.push(action(results.len()));
            }
            results
        });
        let result = operation();
        drop(stop_sender);
        (result, background_thread.join().unwrap())
    })
}
