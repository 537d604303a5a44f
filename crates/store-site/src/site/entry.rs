use std::io;
use std::time::SystemTime;

use cap_std::fs::{FileType, Metadata};
use serde::{Deserialize, Serialize};

/// The metadata of a directory entry.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub size: u64,
    pub modified: SystemTime,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    /// A symlink, a pipe or a device. This crate never reads or writes one.
    Other,
}

/// Permission bits and owner. All zero on Windows, where a file inherits its directory's permissions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mode {
    pub bits: u32,
    pub user: u32,
    pub group: u32,
}

impl From<FileType> for EntryKind {
    fn from(file_type: FileType) -> Self {
        match file_type {
            _ if file_type.is_file() => Self::File,
            _ if file_type.is_dir() => Self::Directory,
            _ => Self::Other,
        }
    }
}

impl From<&Metadata> for Entry {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(SystemTime::UNIX_EPOCH, |time| time.into_std());
        Self {
            kind: metadata.file_type().into(),
            size: metadata.len(),
            modified,
            mode: Mode::from_metadata(metadata),
        }
    }
}

impl Mode {
    /// Returns the mode for a new entry of `kind` in a directory with this mode, so that the same users can
    /// write to both.
    pub(super) fn derive_child_mode(self, kind: EntryKind) -> Self {
        Self { bits: self.bits & if kind == EntryKind::Directory { 0o2777 } else { 0o666 }, ..self }
    }
}

#[cfg(unix)]
impl Mode {
    pub(super) fn from_metadata(metadata: &Metadata) -> Self {
        use cap_std::fs::MetadataExt;
        Self { bits: metadata.mode() & 0o7777, user: metadata.uid(), group: metadata.gid() }
    }

    /// Returns whether the owner was also set, which may fail unless the process runs as root.
    pub(super) fn apply_to_file(self, file: &std::fs::File) -> io::Result<bool> {
        use std::os::unix::fs::{PermissionsExt, fchown};
        let is_owner_set = fchown(file, Some(self.user), Some(self.group)).is_ok();
        if !is_owner_set {
            fchown(file, None, Some(self.group)).ok();
        }
        file.set_permissions(std::fs::Permissions::from_mode(self.bits))?;
        Ok(is_owner_set)
    }
}

#[cfg(not(unix))]
impl Mode {
    pub(super) fn from_metadata(_: &Metadata) -> Self {
        Self::default()
    }

    pub(super) fn apply_to_file(self, _: &std::fs::File) -> io::Result<bool> {
        Ok(true)
    }
}
