//! Replaces local files, and keeps a backup of each one that has user edits.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use melbis_session::{build_file_error, write_atomically};
use melbis_wire::{Digest, Refusal};
use tempfile::TempPath;

use super::write_log::{WriteLog, digest_file};
use crate::call::Call;

/// Holds the write log's lock.
pub(crate) struct FileWriter<'a> {
    pub(super) call: &'a Call,
    pub(super) log: WriteLog,
}

impl FileWriter<'_> {
    /// Writes `bytes` to `path` atomically. `known_digest` is their digest, if the caller has it.
    pub fn replace_file(
        &mut self,
        path: &Path,
        bytes: &[u8],
        known_digest: Option<Digest>,
    ) -> Result<(), Refusal> {
        let digest = known_digest.unwrap_or_else(|| Digest::from_content(bytes));
        // Comparing the bytes is several times faster than hashing the file.
        let is_unchanged = |size| size == bytes.len() as u64 && file_starts_with(path, bytes);
        self.replace_with(path, digest, is_unchanged, || write_atomically(path, bytes))
    }

    /// Renames `temp_path`, whose content has `digest`, to `path`.
    pub(super) fn persist_file(
        &mut self,
        temp_path: TempPath,
        path: &Path,
        digest: Digest,
    ) -> Result<(), Refusal> {
        let persist = || {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            temp_path.persist(path).map_err(io::Error::from)
        };
        self.replace_with(
            path,
            digest,
            |_| false,
            || persist().map_err(|error| build_file_error("write", path, error)),
        )
    }

    /// Calls `write` to store the content with `digest` at `path`, unless the file already has it.
    /// `is_unchanged` receives the file's size, and returns `true` to skip hashing the file.
    fn replace_with(
        &mut self,
        path: &Path,
        digest: Digest,
        is_unchanged: impl FnOnce(u64) -> bool,
        write: impl FnOnce() -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let write_error = |error| build_file_error("write", path, error);
        let current_digest = match path.metadata() {
            Ok(metadata) if metadata.is_file() && is_unchanged(metadata.len()) => Some(digest),
            Ok(_) => Some(digest_file(path).map_err(write_error)?),
            Err(_) => None,
        };
        if current_digest != Some(digest) {
            if let Some(current_digest) = current_digest
                && !self.log.is_last_written(path, current_digest).map_err(write_error)?
            {
                let backup = rename_to_backup(path).map_err(write_error)?;
                self.call.add_warning(format!(
                    "Backup: {} keeps the local file's previous content.",
                    backup.display()
                ));
            }
            write()?;
        }
        self.log.append_record(path, digest).map_err(write_error)
    }
}

fn file_starts_with(path: &Path, bytes: &[u8]) -> bool {
    let mut content = vec![0; bytes.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut content)).is_ok() && content == bytes
}

/// Renames `path` to the first free one of `<name>.bak`, `<name>.2.bak`, and so on.
fn rename_to_backup(path: &Path) -> io::Result<PathBuf> {
    let (mut backup, mut number) = (path.with_added_extension("bak"), 1);
    while backup.symlink_metadata().is_ok() {
        number += 1;
        backup = path.with_added_extension(format!("{number}.bak"));
    }
    fs::rename(path, &backup).map(|()| backup)
}
