//! Rate-limited progress notifications. MCP clients disconnect if one arrives after the response.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::json_rpc::Id;
use crate::outgoing::MessageWriter;

/// The minimum interval between two notifications, and the delay before the first.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
/// The minimum delay from a notification to the response. A client that reads both at once may reorder them.
const RESPONSE_DELAY: Duration = Duration::from_millis(100);

/// Reports a call's progress to the MCP client. The default value is a no-op.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Mutex<Reporter>>>);

struct Reporter {
    token: Id,
    /// `None` once the call has ended.
    output: Option<MessageWriter>,
    started_at: Instant,
    last_notification: Option<Notification>,
}

#[derive(Clone, Copy)]
struct Notification {
    sent_at: Instant,
    completed: u64,
}

impl Progress {
    pub(crate) fn new(output: &MessageWriter, token: Id) -> Self {
        let reporter = Reporter {
            token,
            output: Some(output.clone()),
            started_at: Instant::now(),
            last_notification: None,
        };
        Self(Some(Arc::new(Mutex::new(reporter))))
    }

    /// Cheap, and safe to call from any thread at any rate. The notification is dropped if it is within
    /// `MIN_INTERVAL`, if `completed` has not increased or has reached `total`, or if the call has ended.
    pub fn report_progress(&self, completed: u64, total: Option<u64>) {
        let Some(mut reporter) = self.lock_reporter() else { return };
        let Some(output) = &reporter.output else { return };
        let is_due = match reporter.last_notification {
            Some(last) => completed > last.completed && last.sent_at.elapsed() >= MIN_INTERVAL,
            None => reporter.started_at.elapsed() >= MIN_INTERVAL,
        };
        // A write error is ignored here; it terminates the server when the response is written.
        if is_due
            && total.is_none_or(|total| completed < total)
            && output.send_progress(&reporter.token, completed, total).is_ok()
        {
            reporter.last_notification = Some(Notification { sent_at: Instant::now(), completed });
        }
    }

    /// Disables further notifications. Returns the remaining delay before the response may be sent.
    pub(crate) fn stop_reporting(&self) -> Option<Duration> {
        let mut reporter = self.lock_reporter()?;
        reporter.output = None;
        RESPONSE_DELAY.checked_sub(reporter.last_notification?.sent_at.elapsed())
    }

    fn lock_reporter(&self) -> Option<MutexGuard<'_, Reporter>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}
