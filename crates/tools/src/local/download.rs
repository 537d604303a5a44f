//! Writes a reply's binary stream to a local file.

use std::io::Write;
use std::path::{Path, PathBuf};

use melbis_session::build_file_error;
use melbis_wire::Refusal;
use melbis_wire::frame::Sink;
use tempfile::NamedTempFile;

use super::LocalFiles;

/// Writes to a temporary file that is renamed on completion, so a failed download replaces nothing.
pub(crate) struct Download {
    temp_file: NamedTempFile,
    path: PathBuf,
}

impl Download {
    /// `path` comes from [`LocalFiles::resolve_path`]. Its parent directory is created only on completion.
    pub fn new(path: PathBuf) -> Result<Self, Refusal> {
        if path.is_dir() {
            return Err(build_file_error("write", &path, "it is a directory"));
        }
        let nearest_directory = path.ancestors().skip(1).find(|ancestor| ancestor.exists());
        let temp_file = NamedTempFile::new_in(nearest_directory.unwrap_or(Path::new(".")));
        Ok(Self { temp_file: temp_file.map_err(|error| build_file_error("write", &path, error))?, path })
    }

    pub fn persist_file(self, files: &LocalFiles) -> Result<PathBuf, Refusal> {
        files.persist_file(self.temp_file.into_temp_path(), &self.path).map(|()| self.path)
    }

    /// Never overwrites: if the path exists, a number is inserted before the extension.
    pub fn persist_with_unique_name(mut self) -> Result<PathBuf, Refusal> {
        self.create_parent_directory()?;
        let extension = self.path.extension().unwrap_or_default().display();
        let mut path = self.path.clone();
        for number in 2.. {
            match self.temp_file.persist_noclobber(&path) {
                Ok(_) => break,
                Err(failure) if path.exists() => self.temp_file = failure.file,
                Err(failure) => return Err(build_file_error("write", &path, failure.error)),
            }
            path = self.path.with_extension(format!("{number}.{extension}"));
        }
        Ok(path)
    }

    fn create_parent_directory(&self) -> Result<(), Refusal> {
        let directory = self.path.parent().unwrap_or(&self.path);
        std::fs::create_dir_all(directory).map_err(|error| build_file_error("create", directory, error))
    }
}

impl Sink for Download {
    fn write(&mut self, _stream_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.temp_file.write_all(bytes).map_err(|error| build_file_error("write", &self.path, error))
    }
}
