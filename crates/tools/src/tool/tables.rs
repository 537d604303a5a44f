//! The rows that a command returns. They are saved in the conversation directory, never returned inline.

use std::collections::{HashMap, HashSet};
use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use melbis_session::build_file_error;
use melbis_wire::frame::Parts;
use melbis_wire::tool::{Fields, Report, Table};

use crate::local::sanitize_file_name;
use crate::prelude::*;

const HEAD_ROWS: usize = 3;
const HEAD_CHARS: usize = 300;

/// The name under which rows accumulate over many calls.
pub struct Job(String);

impl Job {
    pub fn from_argument(into: Option<String>) -> Result<Option<Self>, Refusal> {
        match into.filter(|name| !name.is_empty()) {
            Some(name) if sanitize_file_name(&name) != name => Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "`into` must be a job name, and [{name:.100}] is not. Specify one short word, with no \
                     dot or path."
                ),
            )),
            name => Ok(name.map(Self)),
        }
    }
}

/// Saves the tables of one call.
pub struct TableWriter<'a> {
    call: &'a Call,
    directory: PathBuf,
    /// The byte and line counts of each job file, cached so that a pool does not recount at every step.
    job_sizes: HashMap<PathBuf, (u64, usize)>,
}

impl<'a> TableWriter<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, directory: call.get_session().directory.join("tables"), job_sizes: HashMap::new() }
    }

    /// Writes each table to `<stem>.<table>.jsonl`, and returns the result's `tables` field.
    pub fn save_tables(
        &mut self,
        report: &Report,
        streams: &mut Parts,
        stem: &str,
        job: Option<&Job>,
    ) -> Fields {
        // The command has run, so a local file error is reported as a warning, not as its failure.
        self.try_save_tables(&report.tables, streams, stem, job).unwrap_or_else(|refusal| {
            self.call.add_warning(format!(
                "{} has run, but its tables are lost: {}",
                report.command, refusal.message
            ));
            Fields::new()
        })
    }

    fn try_save_tables(
        &mut self,
        tables: &[Table],
        streams: &mut Parts,
        stem: &str,
        job: Option<&Job>,
    ) -> Result<Fields, Refusal> {
        let (mut summaries, mut used_names) = (Fields::new(), HashSet::new());
        for table in tables {
            // The names come from the store, and two of them may be equal after sanitizing.
            let mut name = sanitize_file_name(&table.name);
            while !used_names.insert(name.to_lowercase()) {
                name.push('_');
            }
            let (lines, file) =
                (streams.take_part(table.part), self.directory.join(format!("{stem}.{name}.jsonl")));
            LocalFiles::new(self.call).replace_file(&file, &lines)?;
            let head = lines
                .lines()
                .take(HEAD_ROWS)
                .map_while(Result::ok)
                .map(|line| format!("{line:.HEAD_CHARS$}"));
            let mut entry = json!({"rows": table.rows, "file": file, "head": Vec::from_iter(head)});
            if let Some(Job(job)) = job {
                let file = self.directory.join(format!("{job}.{name}.jsonl"));
                entry["job"] = json!(file);
                entry["job_rows"] = self
                    .append_lines(&file, &lines)
                    .map_err(|error| build_file_error("append to", &file, error))?
                    .into();
            }
            summaries.insert(table.name.clone(), entry);
        }
        Ok(summaries)
    }

    /// Appends `lines` to `path`, and returns the file's new line count.
    fn append_lines(&mut self, path: &Path, lines: &[u8]) -> io::Result<usize> {
        let mut file = OpenOptions::new().create(true).read(true).append(true).open(path)?;
        file.lock()?;
        file.write_all(lines)?;
        let (byte_count, line_count) = self.job_sizes.entry(path.into()).or_default();
        file.seek(SeekFrom::Start(*byte_count))?;
        let mut reader = BufReader::new(file);
        while let length @ 1.. = reader.skip_until(b'\n')? {
            (*byte_count, *line_count) = (*byte_count + length as u64, *line_count + 1);
        }
        Ok(*line_count)
    }
}
