//! The digest of what a tool last wrote to each local path. A file that differs from it has user edits.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use melbis_wire::{Digest, Digester};

/// The log's path below the store directory.
pub(super) const LOG_PATH: [&str; 2] = ["mcp", "written.log"];
/// A record is the digest of the path and that of the content, in hex, and a newline.
const RECORD_BYTES: usize = 2 * 64 + 1;
/// At this size the older half is dropped. A missing record only causes an unnecessary backup.
const MAX_LOG_BYTES: usize = RECORD_BYTES << 16;

/// An append-only file that all processes on one store directory share. It is locked while it is open.
pub(super) struct WriteLog {
    file: BufWriter<File>,
    /// The log's prefix that has been read.
    records: Vec<u8>,
}

impl WriteLog {
    /// Opens or creates the log, and waits for its lock.
    pub fn open_locked(path: &Path) -> io::Result<Self> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let file = OpenOptions::new().create(true).truncate(false).read(true).write(true).open(path)?;
        file.lock()?;
        let mut log = Self { file: BufWriter::new(file), records: Vec::new() };
        if log.file.seek(io::SeekFrom::End(0))? >= MAX_LOG_BYTES as u64 {
            log.read_new_records()?;
            log.records.drain(..MAX_LOG_BYTES / 2);
            log.file.get_ref().set_len(0)?;
            log.file.rewind()?;
            log.file.write_all(&log.records)?;
        }
        Ok(log)
    }

    /// Whether the latest record of `path` has `digest`.
    pub fn is_last_written(&mut self, path: &Path, digest: Digest) -> io::Result<bool> {
        self.read_new_records()?;
        let key = format_key(path);
        let start = memchr::memmem::rfind(&self.records, key.as_bytes());
        Ok(start.is_some_and(|start| {
            self.records[start + key.len()..].starts_with(digest.to_string().as_bytes())
        }))
    }

    pub fn append_record(&mut self, path: &Path, digest: Digest) -> io::Result<()> {
        self.file.write_all(format!("{}{digest}\n", format_key(path)).as_bytes())
    }

    /// Writes the buffered records, and releases the lock.
    pub fn close(self) -> io::Result<()> {
        self.file.into_inner()?.unlock()
    }

    /// Seeking writes the buffered records first. Reading leaves the cursor at the end, for the next record.
    fn read_new_records(&mut self) -> io::Result<()> {
        self.file.seek(io::SeekFrom::Start(self.records.len() as u64))?;
        self.file.get_mut().read_to_end(&mut self.records).map(drop)
    }
}

fn format_key(path: &Path) -> String {
    Digest::from_content(path.as_os_str().as_encoded_bytes()).to_string()
}

pub(super) fn digest_file(path: &Path) -> io::Result<Digest> {
    let mut digester = Digester::default();
    io::copy(&mut io::BufReader::with_capacity(64 << 10, File::open(path)?), &mut digester)?;
    Ok(digester.into_digest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_log_retains_newer_records() {
        let directory = tempfile::tempdir().unwrap();
        let (log_path, path) = (directory.path().join("log"), directory.path().join("copy.txt"));
        std::fs::write(&log_path, vec![b'0'; MAX_LOG_BYTES - RECORD_BYTES]).unwrap();
        let mut previous_digest = None;
        for digest in ["first", "second", "third"].map(Digest::from_content) {
            let mut log = WriteLog::open_locked(&log_path).unwrap();
            assert!(previous_digest.is_none_or(|previous| log.is_last_written(&path, previous).unwrap()));
            log.append_record(&path, digest).unwrap();
            assert!(previous_digest.is_none_or(|previous| !log.is_last_written(&path, previous).unwrap()));
            log.close().unwrap();
            previous_digest = Some(digest);
        }
        assert_eq!(log_path.metadata().unwrap().len() as usize, MAX_LOG_BYTES / 2 + 2 * RECORD_BYTES);
    }
}
