//! File and directory operations: execution, journal images and inverse operations.

use std::borrow::Cow;

use melbis_store_db::cells;
use melbis_store_site::text::{count_common_prefix, is_binary};
use melbis_store_site::{EntryKind, Manifest, Mode, Site, SiteWriter};
use melbis_wire::{Digest, StorePath};

use crate::Result;
use crate::codec::{self, Reader};
use crate::storage::{JournalRecord, RecordKind};

/// A `mode` of `None` is inherited from the parent directory.
pub enum FileOperation<'a> {
    /// Writes `body` to the file, or removes the file if `body` is `None`. `mode` applies to a new file.
    File {
        path: StorePath,
        body: Option<Cow<'a, [u8]>>,
        mode: Option<Mode>,
        is_derived: bool,
    },
    CreateDirectory(StorePath, Option<Mode>),
    RemoveDirectory(StorePath),
    Rename(StorePath, StorePath),
}

impl FileOperation<'_> {
    pub fn apply_to_site(&self, site: &SiteWriter) -> Result<()> {
        match self {
            Self::File { path, body: None, .. } => site.remove_file(path),
            Self::File { path, body: Some(body), .. } if site.get_entry(path)?.is_some() => {
                site.replace_file(path, &**body)
            }
            Self::File { path, body: Some(body), mode, .. } => site.create_file(path, &**body, *mode),
            Self::CreateDirectory(path, mode) => site.create_directory(path, *mode),
            Self::RemoveDirectory(path) => site.remove_directory(path),
            Self::Rename(from, to) => site.rename_entry(from, to),
        }
    }
}

/// A file's content after an operation.
pub enum NewContent {
    Absent,
    Text(Vec<u8>),
    /// Only the digest is stored: undo needs the old content alone, and binary files have no diff.
    Binary(String),
}

/// A file's content before and after a write. `mode` is used to restore a removed file or directory.
pub struct FileImage {
    pub mode: Option<Mode>,
    pub before: Option<Vec<u8>>,
    pub after: NewContent,
}

/// New text is stored as the range that differs from `before`, so a small edit stores the file once.
pub fn encode_file_image(mode: Option<Mode>, before: Option<&[u8]>, after: Option<&[u8]>) -> Vec<u8> {
    let old = before.unwrap_or_default();
    let mut image = Vec::with_capacity(old.len() + 256);
    codec::encode_cells(&mut image, cells![mode.and_then(|mode| serde_json::to_string(&mode).ok())]);
    codec::encode_bytes(&mut image, before);
    let binary = after.filter(|body| is_binary(body));
    codec::encode_cells(&mut image, cells![binary.map(|body| Digest::from_content(body).to_string())]);
    let text = after.filter(|_| binary.is_none());
    let new = text.unwrap_or_default();
    let prefix_length = count_common_prefix(old.iter(), new.iter());
    let suffix_length =
        count_common_prefix(old[prefix_length..].iter().rev(), new[prefix_length..].iter().rev());
    codec::encode_cells(&mut image, cells![prefix_length, suffix_length]);
    codec::encode_bytes(&mut image, text.map(|new| &new[prefix_length..new.len() - suffix_length]));
    image
}

impl FileImage {
    pub fn from_bytes(image: &[u8]) -> Result<Self> {
        let mut reader = Reader(image);
        let mode = reader.read_value::<Option<String>>()?.and_then(|mode| serde_json::from_str(&mode).ok());
        let (before, digest): (Option<Vec<u8>>, Option<String>) =
            (reader.read_value()?, reader.read_value()?);
        let (prefix_length, suffix_length, middle): (usize, usize, Option<Vec<u8>>) =
            (reader.read_value()?, reader.read_value()?, reader.read_value()?);
        let old = before.as_deref().unwrap_or_default();
        let after = match (digest, middle) {
            _ if prefix_length.saturating_add(suffix_length) > old.len() => {
                return Err(codec::build_corruption_error());
            }
            (Some(digest), _) => NewContent::Binary(digest),
            (None, Some(middle)) => {
                NewContent::Text([&old[..prefix_length], &middle, &old[old.len() - suffix_length..]].concat())
            }
            (None, None) => NewContent::Absent,
        };
        Ok(Self { mode, before, after })
    }

    fn matches_new_content(&self, path: &StorePath, current: Option<&[u8]>) -> bool {
        match (&self.after, current) {
            (NewContent::Absent, None) => true,
            (NewContent::Text(after), Some(current)) => {
                after == current || Manifest::differs_only_in_detected_tables(path, after, current)
            }
            (NewContent::Binary(digest), Some(current)) => {
                Digest::from_content(current).to_string() == *digest
            }
            _ => false,
        }
    }

    /// A file of another owner is written in place, so a crash can leave a new prefix and an old suffix.
    fn is_partially_written(&self, current: Option<&[u8]>) -> bool {
        let (Some(before), NewContent::Text(after), Some(current)) = (&self.before, &self.after, current)
        else {
            return false;
        };
        let written_length = count_common_prefix(current.iter(), after.iter());
        current[written_length..] == *before.get(written_length..).unwrap_or_default()
    }
}

pub enum InverseOperation {
    Apply(FileOperation<'static>),
    /// The previous state is already restored, or the difference does not justify a conflict.
    Noop,
    Conflict(String),
}

/// Computes the inverse of a file or directory `record` from the current state of `site`.
/// `was_interrupted` means that the record may be partially applied.
pub fn compute_inverse(
    site: &Site,
    record: &JournalRecord,
    image: &[u8],
    was_interrupted: bool,
) -> Result<InverseOperation> {
    match (record.kind, record.parse_paths().as_slice()) {
        (RecordKind::Rename, [from, to]) => invert_rename(site, from, to),
        (RecordKind::Directory, [path]) => {
            invert_directory_write(site, path, FileImage::from_bytes(image)?.mode)
        }
        (RecordKind::File, [path]) => {
            invert_file_write(site, path, FileImage::from_bytes(image)?, was_interrupted)
        }
        (RecordKind::Derived, [path]) => {
            Ok(match invert_file_write(site, path, FileImage::from_bytes(image)?, was_interrupted)? {
                InverseOperation::Apply(FileOperation::File { path, body, mode, .. }) => {
                    InverseOperation::Apply(FileOperation::File { path, body, mode, is_derived: true })
                }
                _ => InverseOperation::Noop,
            })
        }
        _ => Err(codec::build_corruption_error()),
    }
}

fn invert_file_write(
    site: &Site,
    path: &StorePath,
    image: FileImage,
    was_interrupted: bool,
) -> Result<InverseOperation> {
    if site.get_entry(path)?.is_some_and(|entry| entry.kind != EntryKind::File) {
        return Ok(build_conflict(path, "is no longer a file"));
    }
    let current = site.read_if_present(path)?;
    Ok(if current == image.before {
        InverseOperation::Noop
    } else if !(image.matches_new_content(path, current.as_deref())
        || was_interrupted && image.is_partially_written(current.as_deref()))
    {
        build_conflict(
            path,
            if current.is_some() { "has been written since" } else { "has been removed or moved since" },
        )
    } else {
        let body = image.before.map(Cow::Owned);
        require_parent_directory(
            site,
            path,
            FileOperation::File { path: path.clone(), body, mode: image.mode, is_derived: false },
        )?
    })
}

/// A created directory that is no longer empty is kept, and no conflict is reported.
fn invert_directory_write(
    site: &Site,
    path: &StorePath,
    removed_mode: Option<Mode>,
) -> Result<InverseOperation> {
    Ok(match (removed_mode, site.get_entry(path)?.map(|entry| entry.kind)) {
        (Some(mode), None) => {
            require_parent_directory(site, path, FileOperation::CreateDirectory(path.clone(), Some(mode)))?
        }
        (Some(_), Some(EntryKind::File | EntryKind::Other)) => build_conflict(path, "is now a file"),
        (None, Some(EntryKind::Directory)) if site.list_directory(Some(path))?.is_empty() => {
            InverseOperation::Apply(FileOperation::RemoveDirectory(path.clone()))
        }
        _ => InverseOperation::Noop,
    })
}

fn invert_rename(site: &Site, from: &StorePath, to: &StorePath) -> Result<InverseOperation> {
    Ok(match (site.get_entry(from)?, site.get_entry(to)?) {
        (None, Some(_)) => {
            require_parent_directory(site, from, FileOperation::Rename(to.clone(), from.clone()))?
        }
        (Some(_), None) => InverseOperation::Noop,
        (Some(_), Some(_)) => build_conflict(from, "exists again"),
        (None, None) => build_conflict(to, "has been removed or moved since"),
    })
}

fn require_parent_directory(
    site: &Site,
    path: &StorePath,
    operation: FileOperation<'static>,
) -> Result<InverseOperation> {
    Ok(match path.get_parent() {
        Some(directory) if site.get_entry(&directory)?.is_none() => {
            build_conflict(&directory, "has been removed or moved since")
        }
        _ => InverseOperation::Apply(operation),
    })
}

fn build_conflict(path: &StorePath, reason: &str) -> InverseOperation {
    InverseOperation::Conflict(format!("{} {reason}", path.as_str()))
}
