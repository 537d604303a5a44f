//! Buffers bytes while the database streams rows: in memory first, then in an anonymous temporary file.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use melbis_wire::{Code, Refusal};
use tempfile::SpooledTempFile;

const MAX_IN_MEMORY_BYTES: usize = 4 << 20;
const CHUNK_BYTES: u64 = 128 << 10;

pub struct Spool {
    file: RefCell<SpooledTempFile>,
    byte_count: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(MAX_IN_MEMORY_BYTES).into(), byte_count: 0 }
    }
}

impl Spool {
    /// The number of bytes written.
    pub fn byte_count(&self) -> u64 {
        self.byte_count
    }

    /// Appends `bytes`. Nothing may be appended after a read.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.byte_count += bytes.len() as u64;
        self.file.get_mut().write_all(bytes).map_err(map_temp_file_error)
    }

    /// Passes the content to `sink` in chunks of `CHUNK_BYTES`.
    pub fn drain_chunks(self, mut sink: impl FnMut(&[u8]) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let mut offsets = (0..self.byte_count).step_by(CHUNK_BYTES as usize);
        offsets
            .try_for_each(|offset| sink(&self.read_range(offset..self.byte_count.min(offset + CHUNK_BYTES))?))
    }

    /// Returns the bytes at the offsets in `range`.
    pub fn read_range(&self, range: Range<u64>) -> Result<Vec<u8>, Refusal> {
        let (mut file, mut bytes) = (self.file.borrow_mut(), vec![0; (range.end - range.start) as usize]);
        file.seek(SeekFrom::Start(range.start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(map_temp_file_error)?;
        Ok(bytes)
    }
}

fn map_temp_file_error(error: io::Error) -> Refusal {
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the engine cannot use the server's temporary directory: {error}. The owner must check its free \
             space."
        ),
    )
}
