//! File and directory writes of a transaction.

use melbis_store_site::{EntryKind, build_path_exists_error};
use melbis_wire::{Code, Hint, Refusal, StorePath};

use crate::file_image::{FileOperation, encode_file_image};
use crate::storage::RecordKind;
use crate::{Result, Transaction};

impl Transaction<'_> {
    /// Creates the file and its parent directories, or replaces its content and keeps its mode.
    pub fn write_file(&mut self, path: &StorePath, body: &[u8]) -> Result<()> {
        self.write_with_parents(path, body, false)
    }

    /// Like [`Self::write_file`], for a file generated from others. It never causes an undo conflict.
    pub fn write_derived_file(&mut self, path: &StorePath, body: &[u8]) -> Result<()> {
        self.write_with_parents(path, body, true)
    }

    /// Creates the file and its parent directories. Fails if `path` exists.
    pub fn create_file(&mut self, path: &StorePath, body: &[u8]) -> Result<()> {
        self.check_path_unused(path)?;
        self.write_file(path, body)
    }

    pub fn remove_file(&mut self, path: &StorePath) -> Result<()> {
        self.journal.store.site.open_file(path)?;
        self.apply_file_operation(&FileOperation::File {
            path: path.clone(),
            body: None,
            mode: None,
            is_derived: false,
        })
    }

    /// Creates the directory and any missing parents.
    pub fn create_directory(&mut self, path: &StorePath) -> Result<()> {
        match self.journal.store.site.get_entry(path)? {
            Some(entry) if entry.kind == EntryKind::Directory => Ok(()),
            Some(_) => Err(build_path_exists_error(path)),
            None => self.create_parent(path).and_then(|()| {
                self.apply_file_operation(&FileOperation::CreateDirectory(path.clone(), None))
            }),
        }
    }

    /// Removes an empty directory.
    pub fn remove_directory(&mut self, path: &StorePath) -> Result<()> {
        self.apply_file_operation(&FileOperation::RemoveDirectory(path.clone()))
    }

    /// Moves a file or a directory, and creates the parents of `to`. Fails if `to` exists.
    pub fn rename_path(&mut self, from: &StorePath, to: &StorePath) -> Result<()> {
        self.check_path_unused(to)?;
        self.create_parent(to)?;
        self.apply_file_operation(&FileOperation::Rename(from.clone(), to.clone()))
    }

    fn write_with_parents(&mut self, path: &StorePath, body: &[u8], is_derived: bool) -> Result<()> {
        self.create_parent(path)?;
        self.apply_file_operation(&FileOperation::File {
            path: path.clone(),
            body: Some(body.into()),
            mode: None,
            is_derived,
        })
    }

    fn create_parent(&mut self, path: &StorePath) -> Result<()> {
        path.get_parent().map_or(Ok(()), |directory| self.create_directory(&directory))
    }

    fn check_path_unused(&self, path: &StorePath) -> Result<()> {
        self.journal.store.site.get_entry(path)?.map_or(Ok(()), |_| Err(build_path_exists_error(path)))
    }

    /// Records `operation` in the journal, then executes it.
    pub(crate) fn apply_file_operation(&mut self, operation: &FileOperation) -> Result<()> {
        let site = self.journal.store.site;
        if self.state.is_dry_run {
            return Ok(());
        }
        let require_entry = |path: &StorePath| {
            let message = format!("there is no {}.", path.as_str());
            site.get_entry(path)?.ok_or(Refusal::new(Code::NotFound, message).with_hint(Hint::ListFiles))
        };
        match operation {
            FileOperation::File { path, body, is_derived, .. } => {
                let entry = site.get_entry(path)?;
                self.check_size_limit(entry.map_or(0, |entry| entry.size))?;
                let before = site.read_if_present(path)?;
                if before.as_deref() == body.as_deref() {
                    return Ok(());
                }
                let image =
                    encode_file_image(entry.map(|entry| entry.mode), before.as_deref(), body.as_deref());
                self.record_write(
                    if *is_derived { RecordKind::Derived } else { RecordKind::File },
                    path.as_str(),
                    &image,
                )?;
            }
            FileOperation::CreateDirectory(path, _) => {
                self.record_write(RecordKind::Directory, path.as_str(), &encode_file_image(None, None, None))?
            }
            FileOperation::RemoveDirectory(path) => {
                self.record_write(
                    RecordKind::Directory,
                    path.as_str(),
                    &encode_file_image(Some(require_entry(path)?.mode), None, None),
                )?;
            }
            FileOperation::Rename(from, to) => {
                require_entry(from)?;
                self.record_write(RecordKind::Rename, &format!("{}\n{}", from.as_str(), to.as_str()), &[])?;
            }
        }
        operation.apply_to_site(self.journal.writers.site)
    }
}
