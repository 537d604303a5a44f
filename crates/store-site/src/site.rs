//! The site directory. All access to its files goes through [`Site`].

mod boundary;
mod entry;
mod listing;
mod maintenance;
mod refusals;
#[cfg(test)]
mod tests;
mod write;

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use melbis_wire::{Code, Refusal, StorePath};

use self::boundary::Access;
pub use self::entry::{Entry, EntryKind, Mode};
pub use self::maintenance::DiskCache;
pub use self::refusals::{build_file_not_found_error, build_path_exists_error, map_io_error};
use self::refusals::{build_not_a_file_error, build_symlink_error};
pub use self::write::SiteWriter;
use crate::config::{self, Config};

/// A file in the site root whose existence acts as a flag.
#[derive(Clone, Copy, Debug)]
pub enum Marker {
    /// `admin.here`
    DemoMode,
    /// `shop.lock`
    ShopLock,
}

/// A store's site.
///
/// No method follows a symlink, or accesses `config.json`, `mcp-engine/` or `core/` through a [`StorePath`],
/// except to read `core/log/`.
pub struct Site {
    dir: Dir,
    root: PathBuf,
    is_sync_enabled: bool,
    private_directory: Option<PathBuf>,
}

impl Site {
    pub fn open(root: &Path) -> Result<Self, Refusal> {
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(|error| {
            Refusal::new(
                Code::StoreBroken,
                format!(
                    "the site directory {} cannot be opened: {error}. The owner must check the server.",
                    root.display()
                ),
            )
        })?;
        Ok(Self { dir, root: root.to_owned(), is_sync_enabled: true, private_directory: None })
    }

    /// Disables fsync, for the demo. Writes remain atomic but may be lost on power failure.
    pub fn with_sync_disabled(self) -> Self {
        Self { is_sync_enabled: false, ..self }
    }

    /// Sets the directory for the engine's own files. No [`StorePath`] may lead into it.
    pub fn with_private_directory(self, directory: PathBuf) -> Self {
        Self { private_directory: Some(directory), ..self }
    }

    pub fn private_directory(&self) -> Option<&Path> {
        self.private_directory.as_deref()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn load_config(&self) -> Result<Config, Refusal> {
        Config::parse(&self.dir.read(config::FILE_NAME).map_err(config::build_config_error)?)
    }

    pub fn has_marker(&self, marker: Marker) -> bool {
        self.dir.exists(match marker {
            Marker::DemoMode => "admin.here",
            Marker::ShopLock => "shop.lock",
        })
    }

    /// Rejects `path` if it is not allowed to be read, whether or not it exists.
    pub fn check_path_allowed(&self, path: &StorePath) -> Result<(), Refusal> {
        boundary::check_access(path, Access::Read)
    }

    /// Returns the metadata of `path`, or `None` if it does not exist. Does not follow a symlink.
    pub fn get_entry(&self, path: &StorePath) -> Result<Option<Entry>, Refusal> {
        let Some(parent) = self.open_parent(path, Access::Read)? else { return Ok(None) };
        let metadata = ignore_not_found(parent.symlink_metadata(path.get_file_name()))
            .map_err(map_io_error("read", path))?;
        Ok(metadata.as_ref().map(Entry::from))
    }

    pub fn read_file(&self, path: &StorePath) -> Result<Vec<u8>, Refusal> {
        self.read_if_present(path)?.ok_or_else(|| build_file_not_found_error(path))
    }

    pub fn read_if_present(&self, path: &StorePath) -> Result<Option<Vec<u8>>, Refusal> {
        self.open_if_present(path)?.map(|(file, size)| read_all(file, size, path)).transpose()
    }

    /// Returns `None` if the file is larger than `max_bytes`.
    pub fn read_up_to(&self, path: &StorePath, max_bytes: usize) -> Result<Option<Vec<u8>>, Refusal> {
        let (file, size) = self.open_if_present(path)?.ok_or_else(|| build_file_not_found_error(path))?;
        (size <= max_bytes as u64).then(|| read_all(file, size, path)).transpose()
    }

    /// Opens a file for streaming, when it may be too large to read into memory.
    pub fn open_file(&self, path: &StorePath) -> Result<std::fs::File, Refusal> {
        Ok(self.open_if_present(path)?.ok_or_else(|| build_file_not_found_error(path))?.0.into_std())
    }

    fn open_if_present(&self, path: &StorePath) -> Result<Option<(File, u64)>, Refusal> {
        let Some(parent) = self.open_parent(path, Access::Read)? else { return Ok(None) };
        self.open_in(&parent, path)
    }

    /// Opens the regular file `path` through `parent`, the handle of its directory.
    pub(crate) fn open_in(&self, parent: &Dir, path: &StorePath) -> Result<Option<(File, u64)>, Refusal> {
        // Without `nonblock`, opening a named pipe would block indefinitely.
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let open_result = ignore_not_found(parent.open_with(path.get_file_name(), &options));
        let build_error = |error| match parent.symlink_metadata(path.get_file_name()) {
            // On Windows, opening a directory as a file fails.
            Ok(metadata) if metadata.is_dir() => build_not_a_file_error(path),
            _ => build_open_error(parent, path.get_file_name(), path, error),
        };
        let Some(file) = open_result.map_err(build_error)? else { return Ok(None) };
        let metadata = file.metadata().map_err(map_io_error("read", path))?;
        if !metadata.is_file() {
            return Err(build_not_a_file_error(path));
        }
        if self.is_config(&metadata) {
            return Err(StorePath::build_config_denied_error());
        }
        Ok(Some((file, metadata.len())))
    }

    /// Returns whether `file` is a hard link to `config.json`.
    fn is_config(&self, file: &Metadata) -> bool {
        let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino());
        let get_config_metadata = || {
            self.dir.open(config::FILE_NAME).and_then(|get_config_metadata| get_config_metadata.metadata())
        };
        file.nlink() > 1 && get_config_metadata().is_ok_and(|config| identity(&config) == identity(file))
    }

    pub(crate) fn open_directory(&self, directory: Option<&StorePath>) -> Result<Option<Dir>, Refusal> {
        let Some(path) = directory else { return self.open_components([], "the site root") };
        boundary::check_access(path, Access::Read)?;
        self.open_components(path.iter_components(), path.as_str())
    }

    fn open_parent(&self, path: &StorePath, access: Access) -> Result<Option<Dir>, Refusal> {
        boundary::check_access(path, access)?;
        let mut components = path.iter_components();
        components.next_back();
        self.open_components(components, path.as_str())
    }

    /// Opens one component at a time, because a symlink that stays inside the site could point into `core/`.
    fn open_components<'a>(
        &self,
        components: impl IntoIterator<Item = &'a str>,
        path: &str,
    ) -> Result<Option<Dir>, Refusal> {
        let mut directory = None;
        for name in components {
            let current = directory.as_ref().unwrap_or(&self.dir);
            match current.open_dir_nofollow(name) {
                Ok(next) => directory = Some(next),
                Err(error) if is_not_found(&error) && !is_symlink(current, name) => return Ok(None),
                Err(error) => return Err(build_open_error(current, name, path, error)),
            }
        }
        directory.map_or_else(|| self.dir.try_clone(), Ok).map(Some).map_err(map_io_error("open", path))
    }
}

fn read_all(file: File, size: u64, path: &StorePath) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default() + 1);
    // `take` avoids a second system call for the file size.
    file.take(u64::MAX).read_to_end(&mut bytes).map_err(map_io_error("read", path))?;
    Ok(bytes)
}

fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_not_found(&error) => Ok(None),
        other => other.map(Some),
    }
}

fn is_symlink(parent: &Dir, name: &str) -> bool {
    parent.symlink_metadata(name).is_ok_and(|metadata| metadata.is_symlink())
}

fn build_open_error(parent: &Dir, name: &str, path: impl AsRef<str>, error: io::Error) -> Refusal {
    if is_symlink(parent, name) { build_symlink_error(path) } else { map_io_error("open", path)(error) }
}
