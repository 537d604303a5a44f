//! `tool_pool`. It is one request, unless it runs so long that the engine returns with steps remaining.

use std::collections::HashSet;
use std::time::Instant;

use melbis_wire::frame::Parts;
use melbis_wire::tool::{self, Fields, RunReply};

use super::step::{Step, format_report, format_run_as, into_fields};
use super::tables::{Job, TableWriter};
use crate::local::InlineOrFile;
use crate::prelude::*;

const MAX_STEPS: usize = 1000;

/// Run AI tool commands in order until one fails. "@name.key" in params is from that step's detail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pool: Option<Vec<Step>>,
    pool_source: Option<String>,
}

impl Tool for Pool {
    const NAME: &str = "tool_pool";
    const ACCESS: Access = Access::from_command::<tool::Run>().with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let (steps, jobs) = self.parse_steps(call)?;
        let remaining = tool::Run { steps, earlier: Fields::new() };
        let mut state = PoolState {
            tables: TableWriter::new(call),
            remaining,
            jobs,
            step_results: Vec::new(),
            notes: Vec::new(),
        };
        let (started, mut changes) = (Instant::now(), Vec::new());
        while !state.remaining.steps.is_empty() && !state.has_stopped() {
            let mut streams = Parts::default();
            let reply = match call.exchange_streams(&state.remaining, &[], &mut streams).await {
                Ok(reply) if reply.steps.is_empty() => {
                    return Err(Refusal::from_internal_error("the engine ran no step"));
                }
                Ok(reply) => reply,
                Err(refusal) if state.step_results.is_empty() => return Err(refusal),
                // The steps that have run must still be reported.
                Err(refusal) => RunReply { steps: vec![Err(refusal)], changes: Vec::new() },
            };
            changes.extend(reply.changes);
            reply.steps.into_iter().for_each(|result| state.record_result(result, &mut streams));
        }
        let (has_stopped, time) = (state.has_stopped(), json!({"trip": started.elapsed().as_millis()}));
        let data =
            json!({"result": !has_stopped, "steps": state.step_results, "time": time, "changes": changes});
        Ok(ToolOutput::from_data(&data).with_text(state.notes.join("\n")).with_failure(has_stopped))
    }
}

impl Pool {
    /// Validates every step before the first runs.
    fn parse_steps(self, call: &Call) -> Result<(Vec<tool::Step>, Vec<Option<Job>>), Refusal> {
        let pool = InlineOrFile::from_arguments(
            "pool",
            self.pool.filter(|steps| !steps.is_empty()),
            self.pool_source,
        )?;
        let pool = pool.map(|pool| pool.into_value(&LocalFiles::new(call))).transpose()?.unwrap_or_default();
        if pool.is_empty() {
            return Err(Refusal::new(
                Code::BadArgument,
                "`pool` is required. Specify a list of steps, or pool_source.",
            ));
        }
        if pool.len() > MAX_STEPS {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("the pool has {} steps; the maximum is {MAX_STEPS}. Split it.", pool.len()),
            ));
        }
        let mut names = HashSet::new();
        let parse_step = |(step, number): (Step, usize)| {
            let reject = |message: String| Err(Refusal::new(Code::BadArgument, message));
            let parsed = match step.name.as_deref().filter(|name| !name.is_empty()) {
                Some(name) if name.contains('.') => {
                    reject(format!("the name [{name}] contains a dot. Remove it."))
                }
                Some(name) if !names.insert(name.to_lowercase()) => {
                    reject(format!("the name [{name}] is already in use. Choose another."))
                }
                _ => step.into_wire_step(call),
            };
            parsed.map_err(|refusal| refusal.map_message(|message| format!("in step {number}, {message}")))
        };
        pool.into_iter().zip(1..).map(parse_step).collect()
    }
}

struct PoolState<'a> {
    tables: TableWriter<'a>,
    remaining: tool::Run,
    jobs: Vec<Option<Job>>,
    step_results: Vec<Fields>,
    notes: Vec<String>,
}

impl PoolState<'_> {
    fn has_stopped(&self) -> bool {
        self.step_results.last().is_some_and(|step| step["result"] == false)
    }

    /// Records `outcome` for the first remaining step.
    fn record_result(&mut self, result: Result<tool::Report, Refusal>, streams: &mut Parts) {
        let tool::Step { name, unit, command, .. } = self.remaining.steps.remove(0);
        let (job, number) = (self.jobs.remove(0), self.step_results.len() + 1);
        let mut entry = into_fields(
            json!({"num": number, "name": name.as_deref().unwrap_or(""), "unit": unit, "command": command}),
        );
        let result_fields = match result {
            Ok(report) => {
                self.notes.extend(format_run_as(&report).map(|line| format!("{line} (step {number})")));
                self.remaining.earlier.extend(name.map(|name| (name.to_lowercase(), json!(report.detail))));
                format_report(report, &format!("step{number}."), job.as_ref(), streams, &mut self.tables)
            }
            Err(refusal) => into_fields(json!({"result": false, "message": format_refusal(&refusal)})),
        };
        for (key, value) in result_fields {
            entry.entry(key).or_insert(value);
        }
        self.step_results.push(entry);
    }
}
