//! Collects a pool's streamed rows. Small results stay in memory; large ones spill to files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use melbis_session::build_file_error;
use melbis_wire::frame::Sink;
use serde::Serialize;
use serde_json::value::RawValue;
use tempfile::{NamedTempFile, TempPath};

use crate::prelude::*;

/// The maximum size of the inline rows in one result, over all steps.
const MAX_INLINE_BYTES: usize = 24_000;
const HEAD_LINES: usize = 3;
const HEAD_CHARS: usize = 300;

/// The output file for the rows of one step.
pub struct Destination {
    pub file: PathBuf,
    /// Whether the rows are written to `file` even if they would fit inline.
    pub is_forced: bool,
}

/// The rows of one step, as they appear in the tool result.
#[derive(Serialize)]
#[serde(untagged)]
pub enum StepRows {
    Inline { data: Box<RawValue> },
    Saved { file: PathBuf, head: Vec<String> },
}

enum Spool {
    Memory(Vec<u8>),
    /// A temporary file, renamed to the destination only if its step succeeds.
    Disk(TempPath),
    Failed(io::Error),
}

pub struct RowCollector {
    steps: Vec<(Destination, Spool)>,
    /// The number of rows received for each step.
    row_counts: Vec<u64>,
    buffered_bytes: usize,
    /// Steps run in order, so only the last spilled step's file is still open for writing.
    spill_file: Option<File>,
}

impl RowCollector {
    pub fn new(destinations: impl Iterator<Item = Destination>) -> Self {
        let steps: Vec<_> =
            destinations.map(|destination| (destination, Spool::Memory(Vec::new()))).collect();
        Self { row_counts: vec![0; steps.len()], steps, buffered_bytes: 0, spill_file: None }
    }

    pub fn get_destination(&self, step_index: usize) -> &Path {
        &self.steps[step_index].0.file
    }

    /// Returns the rows of a successful step, for which the engine reported `row_count`.
    pub fn finish_step(
        &mut self,
        step_index: usize,
        row_count: u64,
        files: &LocalFiles,
    ) -> Result<StepRows, Refusal> {
        if self.row_counts[step_index] != row_count {
            return Err(Refusal::new(
                Code::Unreachable,
                format!(
                    "rows were lost in transit: received {} of {row_count}. Select them again.",
                    self.row_counts[step_index]
                ),
            ));
        }
        self.append_rows(step_index, &[]);
        self.spill_file = None;
        let (Destination { file, .. }, spool) = &mut self.steps[step_index];
        let head = match std::mem::replace(spool, Spool::Memory(Vec::new())) {
            Spool::Memory(lines) => {
                let rows = String::from_utf8_lossy(&lines).trim_end().replace('\n', ",");
                let data =
                    RawValue::from_string(format!("[{rows}]")).map_err(Refusal::from_internal_error)?;
                return Ok(StepRows::Inline { data });
            }
            Spool::Disk(temp_path) => files.persist_file(temp_path, file).map(|()| read_head(file))?,
            Spool::Failed(error) => Err(error),
        };
        Ok(StepRows::Saved {
            head: head.map_err(|error| build_file_error("write", file, error))?,
            file: file.clone(),
        })
    }

    /// Defers an error to [`Self::finish_step`]: the pool may be writing, so its report must still be read.
    fn append_rows(&mut self, step_index: usize, bytes: &[u8]) {
        if let Err(error) = self.try_append_rows(step_index, bytes) {
            self.steps[step_index].1 = Spool::Failed(error);
        }
    }

    fn try_append_rows(&mut self, step_index: usize, bytes: &[u8]) -> io::Result<()> {
        let (destination, spool) = &mut self.steps[step_index];
        if let Spool::Memory(lines) = spool {
            if !destination.is_forced && self.buffered_bytes + bytes.len() <= MAX_INLINE_BYTES {
                self.buffered_bytes += bytes.len();
                lines.extend_from_slice(bytes);
                return Ok(());
            }
            self.buffered_bytes -= lines.len();
            let directory = destination.file.parent().unwrap_or(&destination.file);
            std::fs::create_dir_all(directory)?;
            let (mut file, path) = NamedTempFile::new_in(directory)?.into_parts();
            file.write_all(lines)?;
            (self.spill_file, *spool) = (Some(file), Spool::Disk(path));
        }
        match (spool, &mut self.spill_file) {
            (Spool::Disk(_), Some(file)) => file.write_all(bytes),
            _ => Ok(()),
        }
    }
}

impl Sink for RowCollector {
    fn write(&mut self, stream_id: u32, bytes: &[u8]) -> Result<(), Refusal> {
        if stream_id as usize >= self.steps.len() {
            return Err(Refusal::new(
                Code::NotEngine,
                "the store sent rows for a step that the pool does not have.",
            ));
        }
        self.row_counts[stream_id as usize] += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.append_rows(stream_id as usize, bytes);
        Ok(())
    }
}

fn read_head(file: &Path) -> io::Result<Vec<String>> {
    let mut reader = BufReader::new(File::open(file)?);
    let mut lines = Vec::new();
    while lines.len() < HEAD_LINES {
        let mut prefix = Vec::new();
        if reader.by_ref().take(4 * HEAD_CHARS as u64).read_until(b'\n', &mut prefix)? == 0 {
            break;
        }
        if prefix.pop_if(|last| *last == b'\n').is_none() {
            reader.skip_until(b'\n')?;
        }
        lines.push(String::from_utf8_lossy(&prefix).chars().take(HEAD_CHARS).collect());
    }
    Ok(lines)
}
