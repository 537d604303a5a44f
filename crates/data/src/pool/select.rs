//! The `select` step: writes rows to the step's binary stream as JSON Lines.

use std::cell::Cell as Flag;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use melbis_sql::Purpose;
use melbis_store_db::{ReadAttempt, Spool, build_preempted_error};
use melbis_wire::db::{Select, StepResult};
use melbis_wire::{Cell, Code, Refusal, Secrets};

use super::{Pool, PoolHost};

const MAX_ROWS: u64 = 5_000;
const DEFAULT_TIMEOUT_SECONDS: u32 = 10;
const BIG_TIMEOUT_SECONDS: u32 = 120;
const MAX_TIMEOUT_SECONDS: u32 = 300;
/// Keeps an oversized result from filling the server's disk.
const MAX_SPOOLED_BYTES: u64 = 1 << 30;
const CHUNK_BYTES: usize = 64 << 10;

impl Pool<'_, '_> {
    pub(super) fn run_select(&mut self, step: Select) -> Result<StepResult, Refusal> {
        let timeout_seconds =
            step.timeout.unwrap_or(if step.big { BIG_TIMEOUT_SECONDS } else { DEFAULT_TIMEOUT_SECONDS });
        if !(1..=MAX_TIMEOUT_SECONDS).contains(&timeout_seconds) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("timeout is {timeout_seconds}; it must be 1 to {MAX_TIMEOUT_SECONDS} seconds."),
            ));
        }
        let (statement, params) = self.prepare_statement(&step.sql, &step.params, Purpose::Read)?;
        let db = self.store.db;
        if self.is_dry_run() {
            statement
                .filter_referenced_tables(db.list_table_names()?)
                .iter()
                .for_each(|table| self.warn_if_stale_read(db.to_unprefixed_name(table)));
        }
        let timeout = Duration::from_secs(timeout_seconds.into());
        let has_sent_rows = Flag::new(false);
        let read_rows = |attempt: &ReadAttempt| {
            if attempt.is_repeat() {
                if has_sent_rows.get() {
                    return Err(build_preempted_error("part of its result has already been sent"));
                }
                // A cancellation that arrived between two statements has interrupted neither.
                self.host.check_not_cancelled()?;
            }
            let mut writer = JsonLinesWriter {
                host: self.host,
                secrets: self.store.secrets,
                stream_id: self.step_index,
                key_prefixes: Vec::new(),
                buffer: Vec::new(),
                // On MyISAM writers block until the last row is read, so a slow client must not delay the read.
                spool: db.do_reads_block_writers().then(Spool::default),
                row_count: 0,
            };
            let stream_rows = || {
                attempt.stream_rows(&params, |names, row| {
                    if writer.row_count == MAX_ROWS && !step.big {
                        Err(build_row_limit_error())
                    } else {
                        writer.write_row(names, row)
                    }
                })
            };
            let started_at = Instant::now();
            // MySQL's execution timeout applies neither to SHOW nor to a SELECT that calls a stored function.
            let result = db.with_read_only(timeout, || db.with_timeout(timeout, stream_rows));
            has_sent_rows.set(writer.spool.is_none());
            // Some functions return an arbitrary value when interrupted, and the statement still succeeds.
            if started_at.elapsed() >= timeout {
                return Err(build_timeout_error(timeout_seconds));
            }
            result.map(|()| writer)
        };
        let interrupt_name = self.host.get_interrupt_name();
        let writer =
            db.with_interruption(&interrupt_name, || db.run_preemptible_read(&statement, read_rows))?;
        writer.finish_stream().map(|row_count| StepResult::Selected { rows: row_count })
    }
}

fn build_row_limit_error() -> Refusal {
    Refusal::new(
        Code::TooLarge,
        format!(
            "the statement returns over {MAX_ROWS} rows. Narrow it, or add \"big\": true to get them in a \
             file."
        ),
    )
}

fn build_timeout_error(timeout_seconds: u32) -> Refusal {
    Refusal::new(
        Code::Timeout,
        format!(
            "the statement was stopped after {timeout_seconds} s, because a long read slows the shop down. \
             Narrow it, or raise the step's \"timeout\"."
        ),
    )
}

struct JsonLinesWriter<'a> {
    host: &'a dyn PoolHost,
    secrets: &'a Secrets,
    stream_id: u32,
    /// The JSON text before each value: `{"id":`, `,"name":`.
    key_prefixes: Vec<String>,
    buffer: Vec<u8>,
    /// Buffers the lines until the statement ends. `None` if they are sent immediately.
    spool: Option<Spool>,
    row_count: u64,
}

impl JsonLinesWriter<'_> {
    fn write_row(&mut self, names: &[String], row: &[Cell]) -> Result<(), Refusal> {
        if self.key_prefixes.is_empty() {
            self.key_prefixes = format_key_prefixes(names);
        }
        for (key, cell) in self.key_prefixes.iter().zip(row) {
            self.buffer.extend_from_slice(key.as_bytes());
            // Masked here, because masking the line would not match a Base64-encoded secret.
            let masked = match cell {
                Cell::Bytes(bytes) => &Cell::Bytes(self.secrets.mask_data(bytes).into_owned()),
                other => other,
            };
            serde_json::to_writer(&mut self.buffer, masked).map_err(Refusal::from_internal_error)?;
        }
        self.buffer.extend_from_slice(b"}\n");
        self.row_count += 1;
        if self.buffer.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Emits complete lines only, so that no secret is split across chunks and left unmasked.
    fn flush(&mut self) -> Result<(), Refusal> {
        let masked = self.secrets.mask_data(&self.buffer);
        match &mut self.spool {
            Some(spool) => spool.write_bytes(&masked)?,
            None => self.host.send_bytes(self.stream_id, &masked)?,
        }
        self.buffer.clear();
        if self.spool.as_ref().is_some_and(|spool| spool.byte_count() > MAX_SPOOLED_BYTES) {
            self.send_spooled()?;
        }
        Ok(())
    }

    /// Sends and drops the spool. Later lines are sent immediately.
    fn send_spooled(&mut self) -> Result<(), Refusal> {
        self.spool
            .take()
            .map_or(Ok(()), |spool| spool.drain_chunks(|chunk| self.host.send_bytes(self.stream_id, chunk)))
    }

    /// Sends the remaining lines and returns the row count.
    fn finish_stream(mut self) -> Result<u64, Refusal> {
        self.send_spooled().and_then(|()| self.flush()).map(|()| self.row_count)
    }
}

/// Builds the JSON prefix of each column. A duplicate name gets a suffix (`id`, `id:2`) to stay unique.
fn format_key_prefixes(names: &[String]) -> Vec<String> {
    let mut used_names = HashSet::new();
    let format_prefix = |(index, name): (usize, &String)| {
        let mut candidates =
            std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}:{number}")));
        let unique_name = candidates.find(|candidate| used_names.insert(candidate.clone()));
        format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::json!(unique_name))
    };
    names.iter().enumerate().map(format_prefix).collect()
}
