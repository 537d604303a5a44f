//! The read-only state of one request, which every handler receives.

mod cancellation;
mod operation;
mod user;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Read};
use std::net::IpAddr;
use std::ops::Deref;

use jiff::ZonedDateTime;
use melbis_journal::Store;
use melbis_store_site::map_io_error;
use melbis_wire::frame::Parts;
use melbis_wire::{Code, Envelope, Permission, Refusal, StorePath, StreamMasker};

pub(crate) use self::cancellation::CallName;
pub(crate) use self::operation::IS_GRANTED_SQL;
pub(crate) use self::user::{User, build_outdated_schema_error};
use crate::php::Php;

const CHUNK_BYTES: usize = 128 << 10;

type WriteStream<'a> = &'a dyn Fn(u32, &[u8]) -> io::Result<()>;

/// One request by an authenticated user. It dereferences to the read handles of the store.
///
/// The pipeline masks secrets in the reply's JSON; a handler must mask them in binary streams.
pub struct ReadContext<'a> {
    store: Store<'a>,
    pub(crate) php: Php<'a>,
    pub(crate) envelope: &'a Envelope,
    pub(crate) user: User,
    pub(crate) address: IpAddr,
    /// The failure of a step, which the reply contains as data and the logs record.
    pub(crate) step_failure: OnceCell<Refusal>,
    /// Whether the command was accepted but applied nothing, so that it raises no event.
    pub(crate) is_unapplied: Cell<bool>,
    uploads: RefCell<Parts>,
    write_stream: WriteStream<'a>,
}

impl<'a> Deref for ReadContext<'a> {
    type Target = Store<'a>;

    fn deref(&self) -> &Store<'a> {
        &self.store
    }
}

impl<'a> ReadContext<'a> {
    pub(crate) fn new(
        store: Store<'a>,
        php: Php<'a>,
        envelope: &'a Envelope,
        user: User,
        address: IpAddr,
        write_stream: WriteStream<'a>,
    ) -> Self {
        let (step_failure, is_unapplied, uploads) = Default::default();
        Self { store, php, envelope, user, address, step_failure, is_unapplied, uploads, write_stream }
    }

    /// Returns the start time of the request in the store's time zone.
    pub fn get_local_time(&self) -> ZonedDateTime {
        self.now.to_zoned_datetime(self.config.time_zone.clone())
    }

    /// Whether the user has `permission`.
    pub fn has_permission(&self, permission: Permission) -> Result<bool, Refusal> {
        self.user.has_permission(self.db, permission)
    }

    /// Fails unless the user has `permission` and its allowed hours and load limits are satisfied. The
    /// permission of the command itself is checked before its handler runs.
    pub fn require_permission(&self, permission: Permission) -> Result<(), Refusal> {
        operation::check_operation(self, permission)
    }

    pub(crate) fn set_uploads(&self, uploads: Parts) {
        self.uploads.replace(uploads);
    }

    /// Removes and returns the request's binary stream `stream_id`.
    pub fn take_upload(&self, stream_id: u32) -> Vec<u8> {
        self.uploads.borrow_mut().take_part(stream_id)
    }

    /// Appends `bytes` to the reply's binary stream `stream_id`.
    pub fn send_bytes(&self, stream_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        (self.write_stream)(stream_id, bytes)
            .map_err(|error| Refusal::new(Code::Cancelled, format!("the caller has disconnected ({error}).")))
    }

    /// Sends `file`, opened from `path`, as stream `stream_id` with secrets masked. Returns the byte count.
    pub fn send_file(&self, stream_id: u32, path: &StorePath, mut file: impl Read) -> Result<u64, Refusal> {
        let (mut masker, mut chunk, mut byte_count) =
            (StreamMasker::new(self.secrets), vec![0; CHUNK_BYTES], 0);
        let mut send_masked =
            |bytes: Vec<u8>| self.send_bytes(stream_id, &bytes).map(|()| byte_count += bytes.len() as u64);
        while let length @ 1.. = file.read(&mut chunk).map_err(map_io_error("read", path))? {
            send_masked(masker.push_chunk(&chunk[..length]))?;
        }
        send_masked(masker.finish_stream()).map(|()| byte_count)
    }
}
