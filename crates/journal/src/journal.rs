//! The journal of one store, as one request accesses it.

use std::time::Duration;

use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::observer::{Observer, WriteSet};
use crate::store::{Store, Writers};

/// The lock of the only request that may write. It is released when that request's connection closes.
pub(crate) const WRITER_LOCK: &str = "writer";
const WRITER_LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// Begins transactions, and recovers those of crashed requests.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub(crate) store: Store<'a>,
    pub(crate) writers: Writers<'a>,
    pub(crate) observers: &'a [&'a dyn Observer],
}

impl<'a> Journal<'a> {
    /// `writers` must be the write handles of `store`. `observers` run in order.
    pub fn new(store: Store<'a>, writers: Writers<'a>, observers: &'a [&'a dyn Observer]) -> Self {
        Self { store, writers, observers }
    }

    pub(crate) fn acquire_writer_lock(&self) -> Result<()> {
        if self.writers.db.acquire_lock(WRITER_LOCK, WRITER_LOCK_TIMEOUT)? {
            return Ok(());
        }
        let seconds = WRITER_LOCK_TIMEOUT.as_secs();
        let message =
            format!("another call has been writing to the store for over {seconds} s. Try again shortly.");
        Err(Refusal::new(Code::TableBusy, message))
    }

    pub(crate) fn notify_after_writes(&self, written: &WriteSet) {
        self.observers.iter().for_each(|observer| observer.after_writes(written, self.writers));
    }
}
