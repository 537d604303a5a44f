//! Named locks implemented as file locks, which the OS releases when the owning process exits.
//!
//! The files are never deleted: Windows may reserve a deleted file's name while a process waits on it.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

const RETRY_INTERVAL: Duration = Duration::from_millis(1);

pub(super) struct FileLocks {
    directory: PathBuf,
    locked_files: HashMap<String, File>,
}

impl FileLocks {
    pub fn from_database_path(database: &Path) -> Self {
        Self { directory: database.with_extension("locks"), locked_files: HashMap::new() }
    }

    pub fn acquire_lock(&mut self, name: &str, timeout: Duration) -> io::Result<bool> {
        if self.locked_files.contains_key(name) {
            return Ok(true);
        }
        let (file, started_at) = (self.open_lock_file(name)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if started_at.elapsed() >= timeout => return Ok(false),
                Err(TryLockError::WouldBlock) => sleep(RETRY_INTERVAL),
            }
        }
        self.locked_files.insert(name.to_owned(), file);
        Ok(true)
    }

    /// Unlocks explicitly: closing does not release the lock while a forked child shares the descriptor.
    pub fn release_lock(&mut self, name: &str) {
        if let Some(file) = self.locked_files.remove(name) {
            let _ = file.unlock();
        }
    }

    pub fn release_all_locks(&mut self) {
        for name in self.locked_files.keys().cloned().collect::<Vec<_>>() {
            self.release_lock(&name);
        }
    }

    fn open_lock_file(&self, name: &str) -> io::Result<File> {
        let path = self.directory.join(name);
        let open_file = || File::options().write(true).create(true).truncate(false).open(&path);
        open_file().or_else(|_| fs::create_dir_all(&self.directory).and_then(|()| open_file()))
    }
}

impl Drop for FileLocks {
    fn drop(&mut self) {
        self.release_all_locks();
    }
}
