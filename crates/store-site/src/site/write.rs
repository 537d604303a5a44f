//! Atomic file system writes.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Seek};
use std::ops::Deref;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, OpenOptions};
use melbis_wire::{Code, Hint, Refusal, StorePath};

use super::{
    Access, EntryKind, Mode, Site, build_file_not_found_error, build_not_a_file_error, build_symlink_error,
    ignore_not_found, map_io_error,
};

// Apache denies `.ht*` and the store's rules deny `*.log`, so a file left by a crash is never served.
const TEMP_FILE_PREFIX: &str = ".ht-mcp-";
const TEMP_FILE_SUFFIX: &str = ".log";

pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMP_FILE_PREFIX) && name.ends_with(TEMP_FILE_SUFFIX)
}

/// The write handle of a site. It dereferences to the read handle. Its writes are not journalled.
///
/// A `mode` of `None` is inherited from the parent directory.
pub struct SiteWriter(Site);

impl Deref for SiteWriter {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

impl SiteWriter {
    pub fn new(site: Site) -> Self {
        Self(site)
    }

    /// Replaces the content of an existing file with `body`, preserving its mode and owner.
    pub fn replace_file(&self, path: &StorePath, body: impl Read) -> Result<(), Refusal> {
        let parent = self.open_writable_parent(path)?;
        let mode = get_file_mode(&parent, path)?;
        self.replace_in_directory(&parent, path.get_file_name(), body, mode)
            .map_err(map_io_error("write", path))
    }

    /// Creates a file. `path` must not exist, and its parent directory must.
    pub fn create_file(&self, path: &StorePath, body: impl Read, mode: Option<Mode>) -> Result<(), Refusal> {
        let parent = self.open_writable_parent(path)?;
        let create = || {
            let temp_file = TempFile::new(&parent)?;
            resolve_mode(mode, &parent, EntryKind::File)?.apply_to_file(&temp_file.file)?;
            temp_file.write_body(body, self.0.is_sync_enabled)?;
            rename_no_replace(&parent, &temp_file.name, &parent, path.get_file_name())?;
            self.sync_directory(&parent)
        };
        create().map_err(map_creation_error("create", path))
    }

    pub fn remove_file(&self, path: &StorePath) -> Result<(), Refusal> {
        let parent = self.open_writable_parent(path)?;
        get_file_mode(&parent, path)?;
        parent
            .remove_file(path.get_file_name())
            .and_then(|()| self.sync_directory(&parent))
            .map_err(map_io_error("remove", path))
    }

    /// Creates one directory. Its parent directory must exist.
    pub fn create_directory(&self, path: &StorePath, mode: Option<Mode>) -> Result<(), Refusal> {
        let parent = self.open_writable_parent(path)?;
        let create = || {
            parent.create_dir(path.get_file_name())?;
            if cfg!(unix) {
                let directory = parent.open(path.get_file_name())?.into_std();
                resolve_mode(mode, &parent, EntryKind::Directory)?.apply_to_file(&directory)?;
            }
            self.sync_directory(&parent)
        };
        create().map_err(map_creation_error("create", path))
    }

    /// Removes an empty directory.
    pub fn remove_directory(&self, path: &StorePath) -> Result<(), Refusal> {
        let parent = self.open_writable_parent(path)?;
        self.remove_stale_temp_files(Some(path))?;
        match parent.remove_dir(path.get_file_name()).and_then(|()| self.sync_directory(&parent)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Err(Refusal::new(
                Code::Conflict,
                format!(
                    "the directory {} is not empty: it contains a newer file, a symlink, or a name that the \
                     file tools do not support. Remove that first.",
                    path.as_str()
                ),
            )),
            other => other.map_err(map_io_error("remove", path)),
        }
    }

    /// Moves a file or a directory. Never overwrites `to`.
    pub fn rename_entry(&self, from: &StorePath, to: &StorePath) -> Result<(), Refusal> {
        let (source, target) = (self.open_writable_parent(from)?, self.open_writable_parent(to)?);
        match ignore_not_found(source.symlink_metadata(from.get_file_name()))
            .map_err(map_io_error("read", from))?
        {
            None => return Err(build_file_not_found_error(from)),
            Some(metadata) if metadata.is_symlink() => return Err(build_symlink_error(from)),
            Some(_) => {}
        }
        rename_no_replace(&source, from.get_file_name(), &target, to.get_file_name())
            .and_then(|()| self.sync_directory(&target))
            .and_then(|()| self.sync_directory(&source))
            .map_err(map_creation_error("move an entry to", to))
    }

    /// Deletes the temporary files that a crash left in `directory` (`None` is the site root).
    /// The caller must ensure that there is no concurrent writer.
    pub fn remove_stale_temp_files(&self, directory: Option<&StorePath>) -> Result<(), Refusal> {
        let Some(dir) = self.0.open_directory(directory)? else { return Ok(()) };
        let remove_files = || {
            for item in dir.entries()? {
                let item = item?;
                if item.file_name().to_str().is_some_and(is_temporary) {
                    ignore_not_found(item.remove_file())?;
                }
            }
            Ok(())
        };
        remove_files().map_err(map_io_error("clean up", directory.map_or("the site root", StorePath::as_str)))
    }

    fn open_writable_parent(&self, path: &StorePath) -> Result<Dir, Refusal> {
        if is_temporary(path.get_file_name()) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("names like {} are reserved for the engine. Choose another.", path.get_file_name()),
            ));
        }
        self.0.open_parent(path, Access::Write)?.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("the parent directory of {} does not exist.", path.as_str()))
                .with_hint(Hint::ListDirectories)
        })
    }

    pub(super) fn replace_in_directory(
        &self,
        parent: &Dir,
        name: &str,
        body: impl Read,
        mode: Mode,
    ) -> io::Result<()> {
        let mut temp_file = TempFile::new(parent)?;
        let has_same_owner = mode.apply_to_file(&temp_file.file)?;
        temp_file.write_body(body, self.0.is_sync_enabled)?;
        if has_same_owner {
            parent.rename(&temp_file.name, parent, name)?;
            return self.sync_directory(parent);
        }
        // The owner could not be set, so only an in-place write preserves it.
        let mut options = OpenOptions::new();
        let mut file = parent.open_with(name, options.write(true).follow(FollowSymlinks::No))?.into_std();
        temp_file.file.rewind()?;
        let length = io::copy(&mut temp_file.file, &mut file)?;
        file.set_len(length)?;
        file.sync_data()
    }

    fn sync_directory(&self, directory: &Dir) -> io::Result<()> {
        if cfg!(unix) && self.0.is_sync_enabled { directory.open(".")?.sync_all() } else { Ok(()) }
    }
}

/// A temporary file that is deleted on drop.
struct TempFile<'a> {
    parent: &'a Dir,
    name: String,
    file: std::fs::File,
}

impl<'a> TempFile<'a> {
    fn new(parent: &'a Dir) -> io::Result<Self> {
        let name = format!("{TEMP_FILE_PREFIX}{:016x}{TEMP_FILE_SUFFIX}", RandomState::new().hash_one(()));
        let file = parent.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok(Self { parent, name, file: file.into_std() })
    }

    fn write_body(&self, mut body: impl Read, is_sync_enabled: bool) -> io::Result<()> {
        io::copy(&mut body, &mut &self.file)?;
        if is_sync_enabled { self.file.sync_all() } else { Ok(()) }
    }
}

impl Drop for TempFile<'_> {
    fn drop(&mut self) {
        self.parent.remove_file(&self.name).ok();
    }
}

fn get_file_mode(parent: &Dir, path: &StorePath) -> Result<Mode, Refusal> {
    match ignore_not_found(parent.symlink_metadata(path.get_file_name()))
        .map_err(map_io_error("read", path))?
    {
        None => Err(build_file_not_found_error(path)),
        Some(metadata) if metadata.is_symlink() => Err(build_symlink_error(path)),
        Some(metadata) if metadata.is_file() => Ok(Mode::from_metadata(&metadata)),
        Some(_) => Err(build_not_a_file_error(path)),
    }
}

fn resolve_mode(mode: Option<Mode>, parent: &Dir, kind: EntryKind) -> io::Result<Mode> {
    mode.map_or_else(|| Ok(Mode::from_metadata(&parent.dir_metadata()?).derive_child_mode(kind)), Ok)
}

fn rename_no_replace(source: &Dir, from: &str, target: &Dir, to: &str) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    match rustix::fs::renameat_with(source, from, target, to, rustix::fs::RenameFlags::NOREPLACE) {
        // Some file systems, such as NFS, do not support the flag.
        Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOSYS | rustix::io::Errno::NOTSUP) => {}
        result => return Ok(result?),
    }
    match ignore_not_found(target.symlink_metadata(to))? {
        Some(_) => Err(ErrorKind::AlreadyExists.into()),
        None => source.rename(from, target, to),
    }
}

fn map_creation_error(operation: &'static str, path: &StorePath) -> impl FnOnce(io::Error) -> Refusal {
    move |error| match error.kind() {
        ErrorKind::AlreadyExists => super::build_path_exists_error(path),
        _ => map_io_error(operation, path)(error),
    }
}
