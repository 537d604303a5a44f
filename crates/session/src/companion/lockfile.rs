//! Companion discovery through file locks, which the OS releases however the process exits.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use melbis_wire::Refusal;
use serde::{Deserialize, Serialize};

use crate::{Store, build_file_error, get_home_directory, write_atomically};

/// Locked before [`INFO_FILE`] is written, so that only one companion writes it.
const CLAIM_LOCK_FILE: &str = "claim.lock";
/// Locked after [`INFO_FILE`] is written, so that a stale one from an exited companion is ignored.
const OPEN_LOCK_FILE: &str = "open.lock";
const INFO_FILE: &str = "open.json";

/// The content of [`INFO_FILE`]. It contains no secret.
#[derive(Serialize, Deserialize)]
pub(super) struct CompanionInfo {
    pub store: Store,
    pub socket: PathBuf,
}

impl CompanionInfo {
    /// Reads the info of the running companion, if there is one.
    pub fn read_current() -> Option<Self> {
        let is_locked = matches!(
            File::open(get_state_path(OPEN_LOCK_FILE)).ok()?.try_lock_shared(),
            Err(TryLockError::WouldBlock)
        );
        is_locked.then(Self::read_last).flatten()
    }

    /// Reads the info of the last companion, whether or not it still runs.
    pub fn read_last() -> Option<Self> {
        serde_json::from_slice(&std::fs::read(get_state_path(INFO_FILE)).ok()?).ok()
    }
}

/// Returns the store that the running companion has open.
pub(crate) fn get_open_store() -> Option<Store> {
    CompanionInfo::read_current().map(|info| info.store)
}

/// The locks that make this process the only companion. The fields must drop in this order.
pub(super) struct CompanionLock {
    open_lock: File,
    _claim_lock: File,
}

impl CompanionLock {
    /// Returns `None` while another companion runs.
    pub fn try_acquire() -> Result<Option<Self>, Refusal> {
        let create =
            |name| File::options().create(true).truncate(false).write(true).open(get_state_path(name));
        let acquire = || -> io::Result<_> {
            std::fs::create_dir_all(get_state_path(""))?;
            let claim_lock = create(CLAIM_LOCK_FILE)?;
            match claim_lock.try_lock() {
                Ok(()) => Ok(Some(Self { open_lock: create(OPEN_LOCK_FILE)?, _claim_lock: claim_lock })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        acquire().map_err(|error| build_file_error("lock", &get_state_path(CLAIM_LOCK_FILE), error))
    }

    pub fn publish_info(&self, info: &CompanionInfo) -> Result<(), Refusal> {
        let text = serde_json::to_vec(info)
            .map_err(|error| build_file_error("write", &get_state_path(INFO_FILE), error))?;
        write_atomically(&get_state_path(INFO_FILE), &text)?;
        self.open_lock
            .lock()
            .map_err(|error| build_file_error("lock", &get_state_path(OPEN_LOCK_FILE), error))
    }
}

fn get_state_path(name: &str) -> PathBuf {
    get_home_directory().join("companion").join(name)
}
