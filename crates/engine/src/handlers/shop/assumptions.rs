//! Checks of the engine's assumptions about the vendor's runtime and data, listed in `docs/assumptions.md`.

use melbis_wire::health::CheckResult;
use melbis_wire::{Code, Refusal};
use serde::Serialize;

use crate::context::ReadContext;
use crate::handlers::tool::{self, Registry};
use crate::php::PhpTask;
use melbis_data::Relations;

/// The table that the checks invalidate and lock. It is engine-internal, so no page or user is affected.
const TEST_TABLE: &str = "mcp_call";

/// An assumption that the PHP task checks: its name, its success message and the consequence of a failure.
type Assumption = (&'static str, &'static str, &'static str);

const START_UP: Assumption = (
    "start-up",
    "units/melbis.php loads from the engine's script",
    "No AI tool runs, and no cache is invalidated after a change",
);
const UNIT_RUN: Assumption =
    ("unit-run", "UnitRun passes arguments and results through", "AI tools will fail");
const RUNTIME_ASSUMPTIONS: [Assumption; 3] = [
    ("calls", "MELBIS() has every call that the engine makes", "Some caches or AI tools will fail"),
    ("marks", "SqlTableChange sets a table's dirty flag", "Pages will stay stale after a write"),
    (
        "locks",
        "the runtime writes a table lock as the engine does",
        "The Melbis desktop application may ignore the engine's locks",
    ),
];

pub(crate) fn check_assumptions(context: &ReadContext) -> Vec<CheckResult> {
    let mut results =
        vec![CheckResult::from_result("history", check_history_paths(context)), check_option_tables(context)];
    if context.php.host.get_server().is_err() {
        return results;
    }
    let start_up = check_assumption(context, START_UP, "");
    let has_started = start_up.is_ok();
    results.push(CheckResult::from_result(START_UP.0, start_up));
    if has_started {
        results.extend(RUNTIME_ASSUMPTIONS.map(|assumption| {
            CheckResult::from_result(assumption.0, check_assumption(context, assumption, ""))
        }));
        results.push(CheckResult::from_result(UNIT_RUN.0, check_unit_run(context)));
        results.push(CheckResult::from_result("relations", check_relations(context)));
    }
    results
}

fn check_assumption(
    context: &ReadContext,
    (check, success_message, consequence): Assumption,
    module: &str,
) -> Result<String, Refusal> {
    let failure =
        context.php.run_task(&CheckRuntime { check, table: TEST_TABLE, user: context.user.id, module });
    match failure.unwrap_or_else(|refusal| Some(refusal.message)) {
        None => Ok(success_message.into()),
        Some(message) => {
            Err(Refusal::new(Code::PhpError, format!("{}. {consequence}.", message.trim_end_matches('.'))))
        }
    }
}

fn check_unit_run(context: &ReadContext) -> Result<String, Refusal> {
    match Registry::load_for_caller(context)?.iter_tools().next() {
        Some(first) => check_assumption(context, UNIT_RUN, tool::get_module(first).0),
        None => Ok("not tested: the store has no AI tool".into()),
    }
}

/// Checks the only relation that the vendor documents.
fn check_relations(context: &ReadContext) -> Result<String, Refusal> {
    match context
        .php
        .list_relations("info")
        .map(|relations| Relations::new(context.db, relations))?
        .find_dependents("info")?
        .iter()
        .any(|relation| relation.table == "info_value")
    {
        true => Ok("SysDepends lists the relations of a table by its unprefixed name".into()),
        false => Err(Refusal::new(
            Code::PhpError,
            "SysDepends('info') does not list info_value. dependent and clear_dependent will miss rows.",
        )),
    }
}

/// Checks the oldest version, which is the most likely to have been saved by the vendor's software.
fn check_history_paths(context: &ReadContext) -> Result<String, Refusal> {
    match context
        .db
        .query_first::<String>("SELECT path FROM {DBNICK}_user_file_version ORDER BY id LIMIT 1", &[])?
    {
        None => Ok("not tested: no file has a saved version yet".into()),
        Some(path) if path.starts_with("./../") => Ok("saved versions use the engine's path format".into()),
        Some(path) => Err(Refusal::new(
            Code::StoreBroken,
            format!(
                "a saved version has the path {path}, but the engine's paths start with ./../. The Melbis \
                 desktop application may not list the engine's versions."
            ),
        )),
    }
}

fn check_option_tables(context: &ReadContext) -> CheckResult {
    match ["user", "user_group"]
        .iter()
        .try_for_each(|owner| crate::handlers::session::read_options(context, owner, 0).map(drop))
    {
        Ok(()) => CheckResult::new_ok(
            "options",
            "the tables of users' and groups' options have the expected columns",
        ),
        Err(refusal) => {
            CheckResult::new_warning("options", format!("a session will show none: {}", refusal.message))
        }
    }
}

#[derive(Serialize)]
struct CheckRuntime<'a> {
    check: &'a str,
    table: &'a str,
    user: u32,
    module: &'a str,
}

impl PhpTask for CheckRuntime<'_> {
    const NAME: &'static str = "check_runtime";
    const BOOTSTRAP: bool = true;
    /// The failure message, or `None` if the assumption is true.
    type Output = Option<String>;
}
