//! Runs AI tool commands, each in a separate PHP request.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use melbis_store_db::OperBlock;
use melbis_wire::change::ChangeId;
use melbis_wire::tool::{Fields, Node, Report, Run, RunReply, Step, Table, Timing};
use melbis_wire::{Code, PASSWORD_COLUMNS, Refusal, Secrets};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attachments::{self, StoredAttachments};
use super::registry::{self, Registry};
use super::{fields, references};
use crate::context::ReadContext;
use crate::context::User;
use crate::handler::{SequenceHandler, TransactionRunner};
use crate::php::PhpTask;

/// No step starts after this time, which limits the work done after a call is cancelled or disconnected.
const STEP_START_TIMEOUT: Duration = Duration::from_secs(10);

impl SequenceHandler for Run {
    fn handle_sequence(
        self,
        context: &ReadContext,
        transactions: &mut dyn TransactionRunner,
    ) -> Result<RunReply, Refusal> {
        context.php.host.get_server()?;
        let mut runner = Runner {
            context,
            transactions,
            registry: Registry::load_for_caller(context)?,
            details: self.earlier,
            changes: Vec::new(),
            upload_count: 0,
            output_stream_count: 0,
        };
        let (start_time, mut results) = (Instant::now(), Vec::new());
        for step in self.steps {
            let result = runner.run_step(step);
            let should_continue = result.as_ref().is_ok_and(|report| report.result)
                && start_time.elapsed() < STEP_START_TIMEOUT;
            if let Err(refusal) = &result {
                context.step_failure.get_or_init(|| refusal.clone());
            }
            results.push(result);
            if !should_continue {
                break;
            }
        }
        context.is_unapplied.set(!results.iter().flatten().any(|report| report.result));
        Ok(RunReply { steps: results, changes: runner.changes })
    }
}

struct Runner<'a> {
    context: &'a ReadContext<'a>,
    transactions: &'a mut dyn TransactionRunner,
    registry: Registry<'a>,
    details: Fields,
    changes: Vec<ChangeId>,
    /// The number of request streams consumed.
    upload_count: u32,
    /// The number of reply streams written.
    output_stream_count: u32,
}

/// A call that has been authorized, validated and recorded in the journal.
struct PreparedCall {
    command: String,
    /// The PHP function, as `unit\command`.
    function: String,
    user: User,
    params: Fields,
    stored_attachments: StoredAttachments,
}

impl Runner<'_> {
    fn run_step(&mut self, mut step: Step) -> Result<Report, Refusal> {
        let start_time = Instant::now();
        references::resolve_references(&mut step.params, &self.details)?;
        let tool = self.registry.find_tool(&step.unit)?.clone();
        let (name, debug) = (step.name.take(), step.debug);
        self.check_module(&tool)?;
        let mut report = match self.prepare_call(&tool, step) {
            Ok(prepared_call) => self.invoke_tool(&tool, prepared_call, debug)?,
            Err(refusal) => {
                let message = refusal.to_string();
                self.context.step_failure.get_or_init(|| refusal);
                Report { message, ..Report::default() }
            }
        };
        report.time.server = to_milliseconds(start_time.elapsed().as_secs_f64());
        self.details.extend(name.map(|name| (name.to_lowercase(), report.detail.clone().into())));
        Ok(report)
    }

    /// Detects a missing module before anything is stored or recorded.
    fn check_module(&self, tool: &Node) -> Result<(), Refusal> {
        let code = registry::get_module(tool).get_code_path()?;
        if self.context.site.get_entry(&code)?.is_none() {
            return Err(Refusal::new(
                Code::NotFound,
                format!("the tool's module {} is missing. A developer must restore it.", code.as_str()),
            ));
        }
        Ok(())
    }

    fn prepare_call(&mut self, tool: &Node, step: Step) -> Result<PreparedCall, Refusal> {
        let command = self.registry.find_command(tool, &step.command)?;
        let user = self.registry.authorize_command(tool, command)?.clone();
        let declared = self.registry.load_params(command)?;
        let mut params = fields::validate_fields(&command.name, &declared, step.params)?;
        let takes_files = attachments::validate_attachments(&command.name, &declared, step.files.len())?;
        let files = Vec::from_iter(
            step.files
                .into_iter()
                .zip((self.upload_count..).map(|stream_id| self.context.take_upload(stream_id))),
        );
        self.upload_count += files.len() as u32;
        let function = format!("{}\\{}", registry::get_unit_name(tool), command.name);
        let description = format!("ran the AI tool {function} as {}", user.login);
        let (mut stored_attachments, mut change_id) = (StoredAttachments::default(), None);
        self.transactions.run_transaction(&mut |transaction| {
            stored_attachments = StoredAttachments::store_files(self.context, transaction, &user, &files)?;
            transaction.record_irreversible_write(&description, &[])?;
            change_id = transaction.set_summary(&description);
            Ok(())
        })?;
        self.changes.extend(change_id);
        params.extend(takes_files.then(|| ("files".into(), stored_attachments.descriptions.clone().into())));
        Ok(PreparedCall { command: command.name.clone(), function, user, params, stored_attachments })
    }

    fn invoke_tool(
        &mut self,
        tool: &Node,
        prepared_call: PreparedCall,
        debug: bool,
    ) -> Result<Report, Refusal> {
        let PreparedCall { command, function, user, params, stored_attachments } = prepared_call;
        let (context, unit) = (self.context, registry::get_unit_name(tool));
        let locks_before = context.db.list_oper_blocks()?;

        let arguments =
            (user.id, params, context.user.id, self.registry.get_principal().map(|principal| principal.id));
        let task = RunTool { module: registry::get_module(tool).0, function: &function, arguments, debug };
        let report = context.php.run_task(&task).and_then(|output| self.build_report(output));
        let mut report = report.map_err(|refusal| {
            let (locks, files) = (
                format_leaked_locks(context, &user, &locks_before),
                stored_attachments.format_retained_files(),
            );
            refusal.map_message(|message| format!("{function} failed: {message}{locks}{files}"))
        })?;
        if report.files.is_empty() {
            report.message += &stored_attachments.discard_files(context, self.transactions, &command);
        }
        Ok(Report { unit, command, run_as: (user.id != context.user.id).then_some(user.login), ..report })
    }

    fn build_report(&mut self, output: Output) -> Result<Report, Refusal> {
        let build_invalid_result_error = |problem: &str| {
            Refusal::new(
                Code::PhpError,
                format!("it returned {problem}, so its effects are unknown. A developer must fix it."),
            )
        };
        let result = output.result.ok_or_else(|| build_invalid_result_error("no `result`"))?;
        let mut extra: Fields = serde_json::from_str(&mask_password_fields(output.extra_json))
            .map_err(|_| build_invalid_result_error("values nested too deeply"))?;
        let mut take_field = |key| extra.shift_remove(key).unwrap_or_default();
        let message = match take_field("message") {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let (detail, files) = (
            convert_php_array(take_field("detail")),
            convert_php_array(take_field("files")).into_values().collect(),
        );
        let mut tables = Vec::new();
        for (name, row_count, lines) in output.tables {
            self.context.send_bytes(
                self.output_stream_count,
                self.context.secrets.mask_json(mask_password_fields(lines)).as_bytes(),
            )?;
            tables.push(Table { name, rows: row_count, part: self.output_stream_count });
            self.output_stream_count += 1;
        }
        let time = Timing {
            server: 0,
            module: Some(to_milliseconds(output.seconds)),
            sql: output.queries.map(|count| count as u64),
            sql_ms: output.query_seconds.map(to_milliseconds),
        };
        Ok(Report { result, message, detail, tables, files, extra, time, ..Report::default() })
    }
}

/// Masks the non-empty strings under the names of password columns, which a tool's `SELECT *` returns.
fn mask_password_fields(json: String) -> String {
    static PASSWORD_FIELD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(r#"([{{,]"(?:{})":)"(?:[^"\\]|\\.)+""#, PASSWORD_COLUMNS.join("|"));
        Regex::new(&pattern).expect("the pattern is constant")
    });
    if !json.contains("\"pass") {
        return json;
    }
    PASSWORD_FIELD.replace_all(&json, format!("$1\"{}\"", Secrets::MASK)).into_owned()
}

/// Converts a PHP array, which is encoded as a JSON list or object depending on its keys.
fn convert_php_array(array: Value) -> Fields {
    match array {
        Value::Object(fields) => fields,
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(key, item)| (key.to_string(), item)).collect()
        }
        Value::Null | Value::Bool(false) => Fields::new(),
        single => convert_php_array(vec![single].into()),
    }
}

/// Reports the locks without releasing them: a concurrent call by the same user may have acquired them.
fn format_leaked_locks(context: &ReadContext, user: &User, locks_before: &[OperBlock]) -> String {
    let locks = context.db.list_oper_blocks().unwrap_or_default().into_iter();
    let new_locks = locks.filter(|lock| lock.user_id == Some(user.id.into()) && !locks_before.contains(lock));
    match Vec::from_iter(new_locks.map(|lock| lock.table)).join(", ") {
        tables if tables.is_empty() => tables,
        tables => {
            format!(
                " It left [{tables}] locked: release the locks, or have the owner do it in the Melbis \
                 desktop application."
            )
        }
    }
}

fn to_milliseconds(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}

#[derive(Serialize)]
struct RunTool<'a> {
    module: &'a str,
    function: &'a str,
    /// The id of the user whose permissions apply, the fields, the session's user id, and the principal's id.
    arguments: (u32, Fields, u32, Option<u32>),
    debug: bool,
}

#[derive(Deserialize)]
struct Output {
    result: Option<bool>,
    tables: Vec<(String, u64, String)>,
    /// The other keys of the tool's result, as JSON.
    #[serde(rename = "rest")]
    extra_json: String,
    seconds: f64,
    queries: Option<f64>,
    query_seconds: Option<f64>,
}

impl PhpTask for RunTool<'_> {
    const NAME: &'static str = "run_tool";
    const BOOTSTRAP: bool = true;
    const TIMEOUT: Duration = Duration::from_secs(300);
    type Output = Output;
}
