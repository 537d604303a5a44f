//! Refusals for failed file operations.

use std::io;

use melbis_wire::{Code, Hint, Refusal, StorePath};

pub(super) fn build_symlink_error(path: impl AsRef<str>) -> Refusal {
    Refusal::new(
        Code::AccessDenied,
        format!(
            "{} is a symlink or is below one, and the file tools do not follow symlinks. Use the target's \
             path.",
            path.as_ref()
        ),
    )
}

pub fn build_file_not_found_error(path: &StorePath) -> Refusal {
    Refusal::new(Code::NotFound, format!("there is no file {}.", path.as_str())).with_hint(Hint::ListFiles)
}

pub(super) fn build_not_a_file_error(path: &StorePath) -> Refusal {
    Refusal::new(Code::BadArgument, format!("{} is a directory or a device, not a file.", path.as_str()))
        .with_hint(Hint::ListFiles)
}

/// Returns a closure that converts the I/O error of `operation` on `path` into a refusal.
pub fn map_io_error(operation: &'static str, path: impl AsRef<str>) -> impl FnOnce(io::Error) -> Refusal {
    move |error| {
        Refusal::new(
            Code::StoreBroken,
            format!(
                "the engine cannot {operation} {}: {error}. The owner must check the server's disk, and that \
                 the web server's user has permission.",
                path.as_ref()
            ),
        )
    }
}

pub fn build_path_exists_error(path: &StorePath) -> Refusal {
    Refusal::new(
        Code::AlreadyExists,
        format!("{} already exists, and is not overwritten. Choose another name.", path.as_str()),
    )
}
