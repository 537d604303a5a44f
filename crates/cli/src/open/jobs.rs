//! Runs an agent's jobs on the SSH server, logging each to the user's terminal before it starts.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use melbis_remote::{ExecResult, SaveMethod};
use melbis_session::companion::{CompanionConnection, ExecReply, Job, Termination, TransferResult};
use melbis_wire::{Code, Refusal};
use serde::Serialize;
use tokio::io::DuplexStream;

use super::CompanionContext;
use super::masking::mask_output;
use crate::terminal::escape_control_chars;

/// The exit code of Linux's `timeout` command.
const TIMEOUT_EXIT_CODE: u32 = 124;

pub(super) async fn run_job(
    exchange: &CompanionConnection,
    context: &CompanionContext,
    caller: &str,
    job: Job,
) {
    let Some(server) = &context.server else {
        let refusal = Refusal::new(
            Code::NoServer,
            "the companion runs without --server. To enable SSH access, the user must restart it as \
             `melbis-mcp open --server HOST`. Until then, give them the commands to run.",
        );
        return drop(exchange.send_response(async |_| Err::<(), _>(refusal)).await);
    };
    let job_log = JobLog::log_start(caller, &job);
    match &job {
        Job::Exec { script, seconds, max_output_bytes, site_root } => {
            let timeout = Duration::from_secs(*seconds);
            let execute = async |mut output| {
                server.execute_script(script, timeout, *max_output_bytes, &mut output).await
            };
            let operation = async |output| {
                let secrets = context.secrets.reload_secrets(server, site_root.as_deref()).await?;
                let has_config = secrets.is_some();
                let exec_result = mask_output(&secrets.unwrap_or_default(), output, execute).await?;
                Ok(build_exec_reply(exec_result, has_config))
            };
            run_until_disconnect(exchange, job_log.run_and_respond(exchange, operation)).await;
        }
        Job::Load { path } => {
            let to_reply = |bytes| TransferResult { bytes, in_place: false };
            let operation = async |mut output| server.download_file(path, &mut output).await.map(to_reply);
            run_until_disconnect(exchange, job_log.run_and_respond(exchange, operation)).await;
        }
        // If the caller disconnects, the upload is truncated, which rolls back the save.
        Job::Save { path, bytes } => {
            let to_reply =
                |save_mode| TransferResult { bytes: *bytes, in_place: save_mode == SaveMethod::InPlace };
            let operation = async |_output| {
                server.upload_file(path, *bytes, exchange.get_upload_reader()).await.map(to_reply)
            };
            job_log.run_and_respond(exchange, operation).await;
        }
    }
}

async fn run_until_disconnect(exchange: &CompanionConnection, operation: impl Future<Output = ()>) {
    tokio::select! {
        biased;
        () = exchange.wait_for_disconnect() => {}
        () = operation => {}
    }
}

fn build_exec_reply(ExecResult { status, total_bytes: bytes }: ExecResult, has_config: bool) -> ExecReply {
    let (exit, termination) = match status {
        melbis_remote::ExecStatus::Exited(code) => (Some(code), Termination::Exited),
        melbis_remote::ExecStatus::ExitedWithOpenOutput(code) => (Some(code), Termination::LeftRunning),
        melbis_remote::ExecStatus::TimedOut => (Some(TIMEOUT_EXIT_CODE), Termination::TimedOut),
        melbis_remote::ExecStatus::ConnectionLost => (None, Termination::ConnectionLost),
    };
    ExecReply { exit, termination, bytes, has_config }
}

trait Summary {
    fn format_summary(&self) -> String;
}

impl Summary for ExecReply {
    fn format_summary(&self) -> String {
        match self.exit {
            Some(code) => format!("exit {code}, {} bytes of output", self.bytes),
            None => "the connection dropped".into(),
        }
    }
}

impl Summary for TransferResult {
    fn format_summary(&self) -> String {
        format!("done, {} bytes", self.bytes)
    }
}

/// Logs a job to the terminal. The summary is printed on drop, so a cancelled job has one too.
struct JobLog {
    job_id: u64,
    summary: String,
}

impl JobLog {
    fn log_start(caller: &str, job: &Job) -> Self {
        static JOB_COUNT: AtomicU64 = AtomicU64::new(0);
        let job_id = JOB_COUNT.fetch_add(1, Ordering::Relaxed) + 1;
        let (verb, subject) = match job {
            Job::Exec { script, .. } => ("runs", script),
            Job::Load { path } => ("loads", path),
            Job::Save { path, .. } => ("saves", path),
        };
        let lines: String = subject
            .split_terminator('\n')
            .map(|line| format!("\n  | {}", escape_control_chars(line)))
            .collect();
        println!(
            "#{job_id} {} {} {verb}{lines}",
            jiff::ZonedDateTime::now().strftime("%H:%M:%S"),
            escape_control_chars(caller)
        );
        Self { job_id, summary: "cancelled".into() }
    }

    async fn run_and_respond<
        T: Serialize + Summary,
        Operation: Future<Output = Result<T, melbis_remote::Error>>,
    >(
        mut self,
        exchange: &CompanionConnection,
        operation: impl FnOnce(DuplexStream) -> Operation,
    ) {
        let summary = &mut self.summary;
        let logged_operation = |output| async move {
            let result = operation(output).await;
            *summary = result.as_ref().map_or_else(ToString::to_string, Summary::format_summary);
            result.map_err(build_ssh_error)
        };
        let _ = exchange.send_response(logged_operation).await;
    }
}

impl Drop for JobLog {
    fn drop(&mut self) {
        println!("#{} {}", self.job_id, escape_control_chars(&self.summary));
    }
}

fn build_ssh_error(error: melbis_remote::Error) -> Refusal {
    Refusal::new(Code::SshError, error.to_string())
}
