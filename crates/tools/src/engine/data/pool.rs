//! `engine_db_select` and `engine_db_execute`: a pool of steps, sent as one request.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use melbis_wire::Command;
use melbis_wire::db::{self, Action, Report, Step, StepResult, UpdateReport};
use serde::Serialize;
use serde_json::{Map, Value};

use super::results::{Destination, RowCollector, StepRows};
use super::step::{PreparedStep, RawStep, StepLabel};
use crate::arguments::deserialize_arguments;
use crate::local::InlineOrFile;
use crate::prelude::*;

/// The maximum number of keys in each list of an `update` step's result.
const MAX_INLINE_KEYS: usize = 50;

type Steps = Vec<Map<String, Value>>;

/// Read the database with a pool of steps: [{"do":"select","sql":"SELECT … FROM {DBNICK}_store"}].
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    pool: Option<Steps>,
    /// Local JSON file with the pool
    pool_source: Option<String>,
}

impl Tool for Select {
    const NAME: &str = "engine_db_select";
    const ACCESS: Access = Access::from_command::<db::Read>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        run_pool(call, load_steps(call, self.pool, self.pool_source)?, |steps| db::Read { steps }).await
    }
}

/// Change the database with a pool of steps (modify, insert, update from CSV, trees…): all or none, undoable.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Execute {
    pool: Option<Steps>,
    /// Local JSON file with the pool
    pool_source: Option<String>,
    /// Only preview
    #[serde(default)]
    dry_run: bool,
}

impl Tool for Execute {
    const NAME: &str = "engine_db_execute";
    const ACCESS: Access = Access::from_command::<db::Execute>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let steps = load_steps(call, self.pool, self.pool_source)?;
        run_pool(call, steps, |steps| db::Execute { steps, dry_run: self.dry_run }).await
    }
}

fn load_steps(call: &Call, pool: Option<Steps>, source: Option<String>) -> Result<Steps, Refusal> {
    let steps = match InlineOrFile::from_arguments("pool", pool.filter(|steps| !steps.is_empty()), source)? {
        Some(InlineOrFile::Inline(steps)) => steps,
        Some(InlineOrFile::File(path)) => deserialize_arguments(LocalFiles::new(call).read_json(&path)?)
            .map_err(|_| {
                Refusal::new(
                    Code::LocalFile,
                    format!("{path} is not a list of steps. Write [{{\"do\": …}}, …]."),
                )
            })?,
        None => Steps::new(),
    };
    if steps.is_empty() {
        return Err(Refusal::new(Code::BadArgument, "pool is required: a list of steps, each {\"do\": …}."));
    }
    Ok(steps)
}

#[derive(Serialize)]
struct StepOutput {
    #[serde(flatten)]
    label: StepLabel,
    #[serde(flatten)]
    result: Option<StepResult>,
    #[serde(flatten)]
    rows: Option<StepRows>,
    #[serde(flatten)]
    overflow: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_saved: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct PoolOutput {
    ok: bool,
    /// Precedes `steps`, so that a truncated result still has the change id.
    #[serde(flatten)]
    effects: db::Effects,
    steps: Vec<StepOutput>,
}

async fn run_pool<C: Command<Reply = Report>>(
    call: &Call,
    raw_steps: Steps,
    build_command: impl FnOnce(Vec<Step>) -> C,
) -> Result<ToolOutput, Refusal> {
    let stem = call.get_session().directory.join("queries").join(format_timestamp());
    let (mut labels, mut steps, mut uploads, mut destinations) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (files, mut result_files) = (LocalFiles::new(call), ResultFiles::default());
    for raw_step in (1..).zip(raw_steps).map(|(num, step)| RawStep::new(num, step)) {
        let label = raw_step.label.clone();
        let prepared = raw_step.prepare_step(&files).and_then(|mut prepared| {
            Ok((result_files.reserve_file(prepared.output.take(), &stem, &label)?, prepared))
        });
        let (file, PreparedStep { step, upload, .. }) = match prepared {
            Ok(prepared) => prepared,
            Err(refusal) => {
                return Ok(build_output(vec![build_failed_step(label, &refusal)], db::Effects::default()));
            }
        };
        let is_forced = matches!(&step.action, Action::Select(select) if select.big);
        destinations.push(Destination { file, is_forced });
        labels.push(label);
        steps.push(step);
        uploads.push(upload);
    }
    let mut results = RowCollector::new(destinations.into_iter());
    let uploads: Vec<_> = uploads.iter().map(String::as_bytes).collect();
    let report = call.exchange_streams(&build_command(steps), &uploads, &mut results).await?;

    let mut labels = labels.into_iter();
    let completed = report.steps.into_iter().zip(&mut labels);
    let mut steps: Vec<_> =
        completed.map(|(done, label)| build_completed_step(label, done, &mut results, &files)).collect();
    // `error` implies a rollback, so after a committed write an unsaved result stays in `not_saved`.
    if report.effects.change.is_none() {
        steps.iter_mut().for_each(|step| step.error = step.not_saved.take());
    }
    steps.extend(report.error.zip(labels.next()).map(|(refusal, label)| build_failed_step(label, &refusal)));
    Ok(build_output(steps, report.effects))
}

fn build_output(steps: Vec<StepOutput>, effects: db::Effects) -> ToolOutput {
    let failure = steps.iter().find_map(|step| Some((step.label.num, step.error.clone()?)));
    let data = serde_json::to_string(&PoolOutput { ok: failure.is_none(), steps, effects });
    let data = data.expect("a pool result serializes to JSON");
    // Truncation drops the end of the result, which has the failed step, so its error is also put first.
    let error_summary = failure.as_ref().filter(|_| data.len() > crate::output::MAX_TEXT_BYTES);
    let error_summary = error_summary.map_or(String::new(), |(num, error)| format!("{error} (step {num})"));
    ToolOutput::from_text(error_summary)
        .with_text(data)
        .with_failure(failure.is_some())
        .with_truncation_hint("Use fewer steps.")
}

fn build_failed_step(label: StepLabel, refusal: &Refusal) -> StepOutput {
    StepOutput {
        label,
        result: None,
        rows: None,
        overflow: None,
        not_saved: None,
        error: Some(format_refusal(refusal)),
    }
}

fn build_completed_step(
    label: StepLabel,
    mut done: StepResult,
    results: &mut RowCollector,
    files: &LocalFiles,
) -> StepOutput {
    let step_index = label.num - 1;
    let saved = match &mut done {
        StepResult::Selected { rows } => {
            results.finish_step(step_index, *rows, files).map(|rows| (Some(rows), None))
        }
        StepResult::Updated(updated) => {
            truncate_key_lists(updated, results.get_destination(step_index), files)
                .map(|overflow| (None, overflow))
        }
        _ => Ok((None, None)),
    };
    let not_saved = saved.as_ref().err().map(format_refusal);
    let (rows, overflow) = saved.unwrap_or_default();
    StepOutput { label, result: Some(done), rows, overflow, not_saved, error: None }
}

/// Truncates each key list to [`MAX_INLINE_KEYS`], and saves the complete lists to `file`.
fn truncate_key_lists(
    updated: &mut UpdateReport,
    file: &Path,
    files: &LocalFiles,
) -> Result<Option<Value>, Refusal> {
    let mut lists = updated.get_lists_mut();
    if lists.iter().all(|(_, keys)| keys.len() <= MAX_INLINE_KEYS) {
        return Ok(None);
    }
    let (mut lines, mut totals) = (String::new(), Map::new());
    for (name, keys) in lists.iter_mut().filter(|(_, keys)| !keys.is_empty()) {
        lines.extend(keys.iter().map(|key| format!("{}\n", json!({*name: key}))));
        totals.insert((*name).into(), keys.len().into());
        keys.truncate(MAX_INLINE_KEYS);
    }
    files.replace_file(file, lines.as_bytes())?;
    Ok(Some(json!({"totals": totals, "file": file})))
}

/// Formats the current time with microseconds, so that two calls never share a file name.
pub fn format_timestamp() -> String {
    jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%6f").to_string()
}

/// The result files of a pool's steps, in lower case, because a file system may ignore case.
#[derive(Default)]
struct ResultFiles(HashSet<String>);

impl ResultFiles {
    /// Reserves `output`, or else a file named after the step.
    fn reserve_file(
        &mut self,
        output: Option<PathBuf>,
        stem: &Path,
        label: &StepLabel,
    ) -> Result<PathBuf, Refusal> {
        let mut reserve = |file: &Path| self.0.insert(file.to_string_lossy().to_lowercase());
        match output {
            Some(file) if reserve(&file) => Ok(file),
            Some(file) => Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "`output` {} is the file of an earlier step. Specify a different file for each step.",
                    file.display()
                ),
            )),
            None => {
                let is_valid_name = |name: &&String| {
                    name.len() < 100 && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
                };
                let name = label
                    .name
                    .as_ref()
                    .filter(is_valid_name)
                    .cloned()
                    .unwrap_or_else(|| format!("step{}", label.num));
                let file = stem.with_extension(format!("{name}.jsonl"));
                Ok(if reserve(&file) {
                    file
                } else {
                    stem.with_extension(format!("{name}.{}.jsonl", label.num))
                })
            }
        }
    }
}
