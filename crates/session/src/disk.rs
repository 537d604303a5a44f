//! Helpers for local files.

use std::io::Write;
use std::path::{Path, PathBuf};

use melbis_wire::{Code, Refusal};

/// Builds the refusal for a failed file operation. `verb` names the operation, such as "write".
pub fn build_file_error(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::LocalFile, format!("cannot {verb} {}: {cause}.", path.display()))
}

/// Returns the canonical absolute form of `path`, for comparison. `path` need not exist.
pub fn canonicalize_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    #[cfg(target_os = "linux")]
    if is_canonical(&path) {
        return path.components().collect();
    }
    let resolve_from = |existing: &Path| {
        let mut canonical = dunce::canonicalize(existing).ok()?;
        canonical.extend(path.strip_prefix(existing).ok()?);
        Some(canonical)
    };
    path.ancestors().find_map(resolve_from).unwrap_or(path)
}

/// Whether the absolute `path` exists, and has no `..` or symlink. This takes one lookup, whereas `realpath`
/// takes one for each component. Returns `false` on a kernel without `openat2`.
#[cfg(target_os = "linux")]
fn is_canonical(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    path.is_absolute()
        && !path.components().any(|component| component == std::path::Component::ParentDir)
        && openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
            .is_ok()
}

/// Decodes `bytes` as UTF-8, or in the encoding of their byte order mark, which Windows editors write.
/// The flag is true if malformed sequences were replaced with U+FFFD.
pub fn decode_text(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text.into_owned(), is_malformed)
}

/// Atomically replaces `path` with a file that only this OS user can read. Creates the parent directory.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    let write = || {
        let directory = path.parent().unwrap_or(Path::new("."));
        let create_file = || tempfile::NamedTempFile::new_in(directory);
        let mut file =
            create_file().or_else(|_| std::fs::create_dir_all(directory).and_then(|()| create_file()))?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| build_file_error("write", path, error))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn canonical_path_has_no_symlink_or_relative_component() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        write_atomically(&root.join("a/file"), b"").unwrap();
        std::os::unix::fs::symlink("a", root.join("directory_link")).unwrap();
        std::os::unix::fs::symlink("a/file", root.join("file_link")).unwrap();
        for path in ["a/file", "a//./file", "a/../a/file", "directory_link/file", "file_link"] {
            assert_eq!(
                canonicalize_path(&root.join(path)).as_os_str(),
                root.join("a/file").as_os_str(),
                "{path}"
            );
        }
        assert_eq!(canonicalize_path(&root.join("a/")).as_os_str(), root.join("a").as_os_str());
        assert_eq!(canonicalize_path(&root.join("directory_link/missing")), root.join("a/missing"));
    }
}
