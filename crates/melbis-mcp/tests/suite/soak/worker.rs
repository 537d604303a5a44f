//! One agent of the soak test, and the log of its results.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::SharedState;
use super::writes::{self, SHARED_OWNER, WriteKind};
use crate::support::*;

/// The refusal codes that a disruption may cause. A busy table is not one of them.
const OUTAGE_CODES: [&str; 2] = ["UNREACHABLE: ", "STORE_BROKEN: "];
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Applied exactly once, with this change id.
    Acknowledged(u64),
    /// Not applied.
    Refused,
    /// Either applied atomically or not applied.
    Unknown,
}

#[derive(Debug)]
pub struct Write {
    pub marker: String,
    pub kind: WriteKind,
    pub outcome: Outcome,
    pub undo: Option<Outcome>,
}

#[derive(Default)]
pub struct Log {
    pub writes: Vec<Write>,
    pub call_count: usize,
    /// Refusals that neither a disruption nor the write itself explains.
    pub unexpected_refusals: Vec<String>,
    /// The number of writes whose first reply was lost and whose retry received the stored reply.
    replay_count: usize,
    max_latency: Duration,
}

impl Log {
    /// The outcomes of the writes and of their undos.
    pub fn iter_outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.writes.iter().flat_map(|write| [Some(write.outcome), write.undo]).flatten()
    }

    /// The ids of the acknowledged changes.
    pub fn iter_change_ids(&self) -> impl Iterator<Item = u64> {
        self.iter_outcomes().filter_map(|outcome| match outcome {
            Outcome::Acknowledged(change_id) => Some(change_id),
            _ => None,
        })
    }

    pub fn format_summary(logs: &[Self]) -> String {
        let sum = |get_count: &dyn Fn(&Self) -> usize| logs.iter().map(get_count).sum::<usize>();
        let count_outcomes =
            |expected| sum(&|log| log.iter_outcomes().filter(|outcome| *outcome == expected).count());
        format!(
            "{} calls, maximum latency {:.1?}\nWrites: {} acknowledged ({} by a replayed reply, at least {} \
             per agent), {} refused, {} unknown",
            sum(&|log| log.call_count),
            logs.iter().map(|log| log.max_latency).max().unwrap(),
            sum(&|log| log.iter_change_ids().count()),
            sum(&|log| log.replay_count),
            logs.iter().map(|log| log.iter_change_ids().count()).min().unwrap(),
            count_outcomes(Outcome::Refused),
            count_outcomes(Outcome::Unknown),
        )
    }
}

pub struct Worker<'a> {
    index: usize,
    agent: Agent,
    shared_state: &'a SharedState,
    log: Log,
}

impl<'a> Worker<'a> {
    pub fn new(index: usize, agent: Agent, shared_state: &'a SharedState) -> Self {
        Self { index, agent, shared_state, log: Log::default() }
    }

    pub fn get_process(&self) -> Process {
        Process::from_child(&self.agent.child)
    }

    pub fn run_until_stopped(mut self) -> Log {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[self.index as u8; 32]);
        let mut random_index = |count: usize| random.next_u32() as usize % count;
        let owner = self.index;
        let mut kinds = vec![
            WriteKind::Insert,
            WriteKind::Pool { owner },
            WriteKind::Pool { owner: SHARED_OWNER },
            WriteKind::FailingPool { owner },
            WriteKind::Edit { owner },
            WriteKind::Edit { owner: SHARED_OWNER },
            WriteKind::Note,
            WriteKind::Record { owner },
            WriteKind::Upsert { owner },
        ];
        // If every agent made large writes, the queue for the writer lock would exceed its timeout.
        if owner.is_multiple_of(8) {
            kinds.extend([false, true].map(|is_upsert| WriteKind::Delivery { is_upsert }));
        }
        let read_calls = build_read_calls(owner);
        while !self.shared_state.should_stop.load(SeqCst) {
            self.perform_write(kinds[random_index(kinds.len())], random_index(3) == 0);
            let (tool, arguments) = &read_calls[random_index(read_calls.len())];
            self.call_tool(tool, arguments.clone(), None).ok();
        }
        self.log
    }

    fn perform_write(&mut self, kind: WriteKind, should_undo: bool) {
        let marker = writes::format_marker(self.index, self.log.writes.len());
        let has_read = kind
            .build_prerequisite_reads()
            .into_iter()
            .all(|(tool, arguments)| self.call_tool(tool, arguments, None).is_ok());
        if !has_read {
            return;
        }
        let allowed_conflict =
            (kind.is_shared() || self.is_last_outcome_unknown(kind)).then_some("CONFLICT: ");
        let expected = match kind {
            WriteKind::FailingPool { .. } => Some("SQL_ERROR: "),
            WriteKind::Edit { .. } | WriteKind::Record { .. } => allowed_conflict,
            _ => None,
        };
        let (tool, arguments) = kind.build_call(&marker);
        let outcome = self.call_write_tool(tool, arguments, expected);
        if let (WriteKind::Delivery { is_upsert }, Outcome::Acknowledged(_)) = (kind, outcome) {
            self.shared_state.delivery_counts[usize::from(is_upsert)].fetch_add(1, SeqCst);
        }
        let undo = match outcome {
            Outcome::Acknowledged(id) if should_undo && !kind.is_shared() => {
                Some(self.call_write_tool("engine_change_undo", json!({"id": id}), allowed_conflict))
            }
            _ => None,
        };
        self.log.writes.push(Write { marker, kind, outcome, undo });
    }

    /// Whether the last unrefused write of `kind` has an unknown outcome: it may be applied, now or later.
    fn is_last_outcome_unknown(&self, kind: WriteKind) -> bool {
        let earlier_writes = self.log.writes.iter().rev().filter(|write| write.kind == kind);
        let mut outcomes = earlier_writes.flat_map(|write| [write.undo, Some(write.outcome)]).flatten();
        outcomes.find(|outcome| *outcome != Outcome::Refused) == Some(Outcome::Unknown)
    }

    fn call_write_tool(&mut self, tool: &str, arguments: Value, expected: Option<&str>) -> Outcome {
        match self.call_tool(tool, arguments, expected) {
            Ok(result) => {
                self.shared_state.acknowledged_count.fetch_add(1, SeqCst);
                self.log.replay_count += usize::from(result.text.contains("first reply was lost"));
                Outcome::Acknowledged(result.data["change"].as_u64().unwrap_or_else(|| panic!("{result:?}")))
            }
            Err(refusal) if refusal.contains("may have been applied") => Outcome::Unknown,
            Err(_) => Outcome::Refused,
        }
    }

    /// Logs a refusal as unexpected unless it starts with `expected` or is an outage during a disruption.
    fn call_tool(
        &mut self,
        tool: &str,
        arguments: Value,
        expected: Option<&str>,
    ) -> Result<ToolResult, String> {
        let (phase, start_time) = (self.shared_state.phase.load(SeqCst), Instant::now());
        let result = self.agent.call_tool(tool, arguments);
        let was_undisrupted = phase.is_multiple_of(2) && phase == self.shared_state.phase.load(SeqCst);
        self.log.call_count += 1;
        self.log.max_latency = self.log.max_latency.max(start_time.elapsed());
        self.shared_state
            .recovery_count
            .fetch_add(result.text.matches("has been rolled back").count(), SeqCst);
        if !result.is_error {
            return Ok(result);
        }
        let step_error = result.data["steps"].as_array().and_then(|steps| steps.last()?["error"].as_str());
        let refusal = format!("{}{}", step_error.unwrap_or_default(), result.text);
        if !was_undisrupted && OUTAGE_CODES.iter().any(|code| refusal.starts_with(code)) {
            std::thread::sleep(PAUSE_AFTER_OUTAGE);
        } else if !expected.is_some_and(|code| refusal.starts_with(code)) {
            self.log.unexpected_refusals.push(format!(
                "{tool}, {}: {refusal}",
                if was_undisrupted { "undisrupted" } else { "disrupted" }
            ));
        }
        Err(refusal)
    }
}

fn build_read_calls(owner: usize) -> [(&'static str, Value); 4] {
    let sql = format!("SELECT SUM(n) FROM ms_soak_counter WHERE owner IN ({owner}, {SHARED_OWNER})");
    [
        ("engine_db_select", json!({"pool": [{"do": "select", "sql": sql}]})),
        ("engine_change_list", json!({"limit": 3, "diff": true})),
        ("engine_search", json!({"keyword": "Bestsellers"})),
        ("memory_list", json!({"find": writes::format_marker(owner, 1)})),
    ]
}
