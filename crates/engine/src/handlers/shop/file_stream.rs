//! Sends site files concatenated in one stream, with the store's secrets masked.

use melbis_store_site::{Entry, EntryKind, PathKind};
use melbis_wire::shop::FileArchive;
use melbis_wire::{Digest, Refusal, StorePath};

use crate::context::ReadContext;

/// The size is limited because each file is masked in memory.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Compressed data cannot be masked, and a backup in the site root contains `config.json`.
const ARCHIVE_EXTENSIONS: [&str; 9] = ["7z", "bz2", "gz", "rar", "sql", "tar", "tgz", "xz", "zip"];
const KEY_EXTENSIONS: [&str; 6] = ["env", "htpasswd", "key", "p12", "pem", "pfx"];

pub(crate) struct FileStreamWriter<'a> {
    context: &'a ReadContext<'a>,
    index: FileArchive,
}

impl<'a> FileStreamWriter<'a> {
    pub fn new(context: &'a ReadContext<'a>) -> Self {
        Self { context, index: FileArchive::default() }
    }

    pub fn add_file(&mut self, path: StorePath) -> Result<(), Refusal> {
        let entry = self.context.site.get_entry(&path)?;
        self.add_entry(path, entry)
    }

    /// Adds all `entries` except directories.
    pub fn add_entries(&mut self, entries: Vec<(StorePath, Entry)>) -> Result<(), Refusal> {
        let mut files = entries.into_iter().filter(|(_, entry)| entry.kind != EntryKind::Directory);
        files.try_for_each(|(path, entry)| self.add_entry(path, Some(entry)))
    }

    pub fn into_index(self) -> FileArchive {
        self.index
    }

    fn add_entry(&mut self, path: StorePath, entry: Option<Entry>) -> Result<(), Refusal> {
        let bytes = match get_exclusion_reason(&path, entry) {
            Some(reason) => Err(reason.into()),
            None => self.context.site.read_file(&path).map_err(|refusal| refusal.message),
        };
        match bytes {
            Ok(bytes) => {
                let masked = self.context.secrets.mask_bytes(&bytes);
                self.context.send_bytes(0, &masked)?;
                if PathKind::from_path(&path).has_versions() {
                    self.index.digests.insert(path.as_str().into(), Digest::from_content(&bytes));
                }
                self.index.files.push((path, masked.len() as u64));
            }
            Err(reason) => self.index.omitted.push((path, reason)),
        }
        Ok(())
    }
}

fn get_exclusion_reason(path: &StorePath, entry: Option<Entry>) -> Option<&'static str> {
    let extension = path.get_extension();
    match entry {
        None => Some("missing"),
        Some(entry) if entry.kind != EntryKind::File => Some("a symlink"),
        Some(entry) if entry.size > MAX_FILE_BYTES => Some("larger than 64 MiB"),
        _ if KEY_EXTENSIONS.contains(&extension.as_str()) || path.get_file_name().starts_with(".env.") => {
            Some("contains keys")
        }
        _ if path.get_parent().is_none() && ARCHIVE_EXTENSIONS.contains(&extension.as_str()) => {
            Some("may be a backup, with secrets")
        }
        _ => None,
    }
}
