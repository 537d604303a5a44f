//! Directory listings. Entries that are not a valid, readable [`StorePath`] are omitted.

use cap_std::fs::DirEntry;
use melbis_wire::{Refusal, StorePath};

use super::{Access, Entry, EntryKind, Site, boundary, ignore_not_found, map_io_error, write};

impl Site {
    /// Returns the entries of `directory` (`None` is the site root) sorted by name, or none if it is absent.
    pub fn list_directory(&self, directory: Option<&StorePath>) -> Result<Vec<(StorePath, Entry)>, Refusal> {
        let mut entries = Vec::new();
        for item in self.iter_entries(directory.cloned())? {
            let (path, item) = item?;
            if let Some(metadata) = ignore_not_found(item.metadata()).map_err(map_io_error("read", &path))? {
                entries.push((path, Entry::from(&metadata)));
            }
        }
        entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Ok(entries)
    }

    /// Returns all descendants of `directory` in pre-order.
    pub fn walk_directory(&self, directory: &StorePath) -> Result<Vec<(StorePath, Entry)>, Refusal> {
        let mut entries = Vec::new();
        for (path, entry) in self.list_directory(Some(directory))? {
            let descendants =
                if entry.kind == EntryKind::Directory { self.walk_directory(&path)? } else { Vec::new() };
            entries.push((path, entry));
            entries.extend(descendants);
        }
        Ok(entries)
    }

    /// Returns the regular files of `directory` that pass `name_filter`, sorted by name. Cheaper than
    /// [`Site::list_directory`], because it does not stat each entry.
    pub(crate) fn list_files(
        &self,
        directory: &StorePath,
        name_filter: impl Fn(&str) -> bool,
    ) -> Result<Vec<StorePath>, Refusal> {
        let mut files = Vec::new();
        for child in self.iter_children(Some(directory.clone()))? {
            if let (path, EntryKind::File) = child?
                && name_filter(path.get_file_name())
            {
                files.push(path);
            }
        }
        files.sort_unstable();
        Ok(files)
    }

    /// Iterates over the entries of `directory` in file system order.
    pub(crate) fn iter_children(
        &self,
        directory: Option<StorePath>,
    ) -> Result<impl Iterator<Item = Result<(StorePath, EntryKind), Refusal>> + Send + use<>, Refusal> {
        let get_kind = |item: DirEntry| {
            // Some file systems do not report the type in directory entries.
            let reported_kind =
                item.file_type().ok().map(EntryKind::from).filter(|&kind| kind != EntryKind::Other);
            reported_kind
                .or_else(|| Some(item.metadata().ok()?.file_type().into()))
                .unwrap_or(EntryKind::Other)
        };
        Ok(self.iter_entries(directory)?.map(move |item| item.map(|(path, item)| (path, get_kind(item)))))
    }

    fn iter_entries(
        &self,
        directory: Option<StorePath>,
    ) -> Result<impl Iterator<Item = Result<(StorePath, DirEntry), Refusal>> + Send + use<>, Refusal> {
        let display_path = directory.as_ref().map_or("the site root", StorePath::as_str).to_owned();
        let entries = self.open_directory(directory.as_ref())?.map(|dir| dir.entries());
        let entries = entries.transpose().map_err(map_io_error("list", &display_path))?;
        Ok(entries.into_iter().flatten().filter_map(move |item| {
            let entry_with_path =
                item.map(|item| Some((get_allowed_child(directory.as_ref(), &item.file_name())?, item)));
            entry_with_path.map_err(map_io_error("list", &display_path)).transpose()
        }))
    }
}

fn get_allowed_child(directory: Option<&StorePath>, name: &std::ffi::OsStr) -> Option<StorePath> {
    let name = name.to_str().filter(|name| !write::is_temporary(name))?;
    let path = StorePath::from_parent(directory, name).ok()?;
    // On Unix, access depends only on the first two components, and `directory` has passed the check.
    let is_allowed_by_parent = cfg!(unix) && directory.is_some();
    (is_allowed_by_parent || boundary::check_access(&path, Access::Read).is_ok()).then_some(path)
}
