//! Writes a reply: its binary streams, heartbeats while the handler runs, and finally its JSON.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use melbis_wire::frame::Encoder;

/// Well below the read timeouts of clients and proxies.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// One hour of heartbeats, after which the caller of a hung engine times out.
const MAX_HEARTBEATS: u32 = 360;

type Output<'a> = &'a mut (dyn Write + Send);

pub(crate) struct ResponseWriter<'a> {
    encoder: Mutex<Encoder<Output<'a>>>,
    has_heartbeat: bool,
}

impl<'a> ResponseWriter<'a> {
    pub fn new(out: Output<'a>, deflate: bool, has_heartbeat: bool) -> Self {
        Self { encoder: Mutex::new(Encoder::new(out, deflate)), has_heartbeat }
    }

    pub fn write_stream(&self, stream_id: u32, bytes: &[u8]) -> io::Result<()> {
        self.lock_encoder().write_part(stream_id, bytes)
    }

    /// Runs `operation` while sending heartbeats. The request must already have been read, because the
    /// gateway does not read the engine's output until then.
    pub fn with_heartbeat<T>(&self, operation: impl FnOnce() -> T) -> T {
        if !self.has_heartbeat {
            return operation();
        }
        thread::scope(|scope| {
            let (_stop_sender, stop_receiver) = mpsc::channel::<()>();
            let send_heartbeat = move |_| {
                (stop_receiver.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout))
                    && self.lock_encoder().send_heartbeat().is_ok()
            };
            // If no thread can be spawned, a short operation still succeeds without heartbeats.
            thread::Builder::new().spawn_scoped(scope, move || (0..MAX_HEARTBEATS).all(send_heartbeat)).ok();
            operation()
        })
    }

    pub fn finish_response(self, json: &str) -> io::Result<()> {
        self.encoder
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .finish_body(json.as_bytes())
            .map(drop)
    }

    fn lock_encoder(&self) -> MutexGuard<'_, Encoder<Output<'a>>> {
        self.encoder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
