//! Access to the local files that an agent names in `output` and `*_source`.

mod download;
mod name;
mod protected;
mod write_log;
mod writer;

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use melbis_protocol::MAX_LINE_BYTES;
use melbis_session::{build_file_error, canonicalize_path, decode_text};
use melbis_wire::frame::MAX_REQUEST_BYTES;
use melbis_wire::{Code, Refusal};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempPath;

pub(crate) use self::download::Download;
pub(crate) use self::name::sanitize_file_name;
use self::protected::ProtectedPaths;
use self::write_log::{LOG_PATH, WriteLog};
use self::writer::FileWriter;
use crate::call::Call;

/// The store directory and each `--allow-dir`, except the protected paths in them.
pub(crate) struct LocalFiles<'a> {
    call: &'a Call,
    store_directory: &'a Path,
    /// The canonical allowed directories and the protected paths, computed once per call.
    allowlist: OnceLock<(Vec<PathBuf>, ProtectedPaths<'a>)>,
}

impl<'a> LocalFiles<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, store_directory: &call.get_session().store.directory, allowlist: OnceLock::new() }
    }

    /// Resolves `requested_path`, absolute or relative to the store directory, to a canonical path that the
    /// agent may access. It need not exist.
    pub fn resolve_path(&self, requested_path: impl AsRef<Path>) -> Result<PathBuf, Refusal> {
        let requested_path = requested_path.as_ref();
        if is_windows_path(requested_path) && !self.store_directory.join(requested_path).exists() {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "{} is a Windows path, and this computer does not run Windows. Specify a path with / in \
                     {}.",
                    requested_path.display(),
                    self.store_directory.display()
                ),
            ));
        }
        let (roots, protected) = self.allowlist.get_or_init(|| {
            let allowed = self
                .call
                .router
                .options()
                .allowed_directories
                .iter()
                .map(|directory| canonicalize_path(directory));
            (
                [canonicalize_path(self.store_directory)].into_iter().chain(allowed).collect(),
                ProtectedPaths::new(self.store_directory),
            )
        });
        let root_and_path = resolve_symlinks(&self.store_directory.join(requested_path))
            .and_then(|path| Some((roots.iter().find(|root| path.starts_with(root))?, path)));
        match root_and_path {
            None => Err(Refusal::new(
                Code::AccessDenied,
                format!(
                    "{} is outside the store directory {}. Use a path in it, or have the user add \
                     --allow-dir.",
                    requested_path.display(),
                    self.store_directory.display()
                ),
            )),
            Some((root, path)) if protected.is_protected(&path, root) => Err(Refusal::new(
                Code::AccessDenied,
                format!(
                    "{} belongs to the settings, keys or licence on this computer. Use another path.",
                    requested_path.display()
                ),
            )),
            Some((_, path)) => Ok(path),
        }
    }

    /// Returns the resolved path and the size of an existing regular file.
    pub fn resolve_input(&self, requested_path: impl AsRef<Path>) -> Result<(PathBuf, u64), Refusal> {
        let path = self.resolve_path(requested_path)?;
        match path.metadata() {
            Ok(file) if file.is_file() => Ok((path, file.len())),
            Ok(_) => Err(build_file_error("read", &path, "it is not a file")),
            Err(error) => Err(build_file_error("read", &path, error)),
        }
    }

    /// Reads a file that is within the request size limit.
    pub fn read_bytes(&self, requested_path: impl AsRef<Path>) -> Result<Vec<u8>, Refusal> {
        let path = self.check_size(requested_path, MAX_REQUEST_BYTES)?;
        std::fs::read(&path).map_err(|error| build_file_error("read", &path, error))
    }

    fn check_size(&self, requested_path: impl AsRef<Path>, max_bytes: usize) -> Result<PathBuf, Refusal> {
        let (path, size) = self.resolve_input(requested_path)?;
        if size > max_bytes as u64 {
            let max_mib = max_bytes >> 20;
            return Err(Refusal::new(
                Code::TooLarge,
                format!("{} has {size} bytes; the maximum is {max_mib} MiB. Split it.", path.display()),
            ));
        }
        Ok(path)
    }

    /// Reads a text file, without its byte order mark.
    pub fn read_text(&self, requested_path: &str) -> Result<String, Refusal> {
        match decode_text(&self.read_bytes(requested_path)?) {
            (text, false) if !text.contains('\0') => Ok(text),
            _ => Err(Refusal::new(
                Code::LocalFile,
                format!("{requested_path} is not UTF-8 text. Save it as UTF-8."),
            )),
        }
    }

    /// Reads a file that substitutes for arguments, and so has their size limit. Parsed JSON can use forty
    /// times its size in memory.
    pub fn read_arguments(&self, requested_path: &str) -> Result<String, Refusal> {
        self.check_size(requested_path, MAX_LINE_BYTES)?;
        self.read_text(requested_path)
    }

    pub fn read_json(&self, requested_path: &str) -> Result<Value, Refusal> {
        serde_json::from_str(&self.read_arguments(requested_path)?).map_err(|error| {
            Refusal::new(
                Code::LocalFile,
                format!("{requested_path} is not valid JSON: {error}. Correct the file."),
            )
        })
    }

    /// Resolves an output path, and creates its parent directory.
    pub fn resolve_output(&self, requested_path: impl AsRef<Path>) -> Result<PathBuf, Refusal> {
        let path = self.resolve_path(requested_path)?;
        let directory = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(directory).map_err(|error| build_file_error("create", directory, error))?;
        Ok(path)
    }

    /// [`Self::replace_file`] for a path that the agent or the store supplies. Returns the resolved path.
    pub fn write_file(&self, requested_path: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf, Refusal> {
        let path = self.resolve_path(requested_path)?;
        self.replace_file(&path, bytes).map(|()| path)
    }

    /// Writes a file atomically, and creates its directory. A file that differs from what a tool last wrote
    /// at `path` is backed up, and a warning names the backup.
    pub fn replace_file(&self, path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
        self.with_writer(|writer| writer.replace_file(path, bytes, None))
    }

    /// [`Self::replace_file`] with the content of `temp_path`, which must be on the same file system.
    pub fn persist_file(&self, temp_path: TempPath, path: &Path) -> Result<(), Refusal> {
        let digest =
            write_log::digest_file(&temp_path).map_err(|error| build_file_error("write", path, error))?;
        self.with_writer(|writer| writer.persist_file(temp_path, path, digest))
    }

    /// Locks the write log once for all the files that `write` replaces. `write` must write only through its
    /// argument, because the lock is not reentrant.
    pub fn with_writer(
        &self,
        write: impl FnOnce(&mut FileWriter) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let log_path = self.store_directory.join(PathBuf::from_iter(LOG_PATH));
        let log =
            WriteLog::open_locked(&log_path).map_err(|error| build_file_error("open", &log_path, error))?;
        let mut writer = FileWriter { call: self.call, log };
        let result = write(&mut writer);
        result.and(writer.log.close().map_err(|error| build_file_error("write", &log_path, error)))
    }
}

/// On Unix, `C:\x\a.txt` would be one file name.
fn is_windows_path(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let has_drive = matches!(bytes, [drive, b':', b'/', ..] if drive.is_ascii_alphabetic());
    !cfg!(windows) && (has_drive || bytes.contains(&b'\\'))
}

/// A value that is passed either inline or as the path of a local file.
pub(crate) enum InlineOrFile<T> {
    Inline(T),
    File(String),
}

impl<T> InlineOrFile<T> {
    /// Takes the argument `name` or `<name>_source`. Passing both is an error.
    pub fn from_arguments(
        name: &str,
        inline: Option<T>,
        source: Option<String>,
    ) -> Result<Option<Self>, Refusal> {
        match (inline, source) {
            (Some(_), Some(_)) => {
                Err(Refusal::new(Code::BadArgument, format!("specify {name} or {name}_source, not both.")))
            }
            (inline, source) => Ok(inline.map(Self::Inline).or(source.map(Self::File))),
        }
    }
}

impl InlineOrFile<String> {
    pub fn into_text(self, files: &LocalFiles) -> Result<String, Refusal> {
        match self {
            Self::Inline(text) => Ok(text),
            Self::File(path) => files.read_text(&path),
        }
    }
}

impl<T: DeserializeOwned> InlineOrFile<T> {
    pub fn into_value(self, files: &LocalFiles) -> Result<T, Refusal> {
        match self {
            Self::Inline(value) => Ok(value),
            Self::File(path) => crate::arguments::deserialize_arguments(files.read_json(&path)?)
                .map_err(|refusal| refusal.map_message(|message| format!("{path} is invalid: {message}"))),
        }
    }
}

/// Resolves all symlinks in `path`. Returns `None` for a dangling symlink, or `..` below a missing directory.
fn resolve_symlinks(path: &Path) -> Option<PathBuf> {
    let (existing, metadata) =
        path.ancestors().find_map(|ancestor| Some((ancestor, ancestor.symlink_metadata().ok()?)))?;
    let is_dangling = metadata.is_symlink() && !existing.exists();
    let missing = path.strip_prefix(existing).ok()?;
    let is_normal = missing.components().all(|name| matches!(name, Component::Normal(_)));
    let mut resolved = (is_normal && !is_dangling).then(|| canonicalize_path(existing))?;
    resolved.extend(missing);
    Some(resolved)
}
