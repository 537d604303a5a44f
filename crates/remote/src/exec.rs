//! Executes bash scripts on the SSH server.

use std::time::Duration;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use crate::server::SSH_TIMEOUT;
use crate::{Error, Server};

/// The timeout for a stopped command to exit. `exec.sh` kills it two seconds after the first signal.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(4);
/// The idle timeout for output that stays open after the command has exited.
const OUTPUT_IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// The result of executing a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecResult {
    pub status: ExecStatus,
    /// The total size of the output, including discarded bytes.
    pub total_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecStatus {
    /// The exit code, or 128 plus the signal number.
    Exited(u32),
    /// The exit code. A background job still has the output open.
    ExitedWithOpenOutput(u32),
    /// The command was stopped at its timeout.
    TimedOut,
    /// The connection dropped, so the command's outcome is unknown.
    ConnectionLost,
}

/// Quotes `text` as a single shell argument.
pub fn quote_shell_argument(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Server {
    /// Runs `script` in a new bash process without input, and writes the first `max_output_bytes` of its
    /// stdout and stderr to `output`. Dropping the future stops the script.
    pub async fn execute_script(
        &self,
        script: &str,
        script_timeout: Duration,
        max_output_bytes: u64,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<ExecResult, Error> {
        let (script_length, timeout_seconds) =
            (script.len().to_string(), (script_timeout + TERMINATION_TIMEOUT).as_secs().to_string());
        // A single line, so that line numbers in bash's errors match those of `script`.
        let launcher = r#"eval "$1"; eval "unset script; $script""#;
        let mut process =
            self.spawn_script(launcher, &[include_str!("exec.sh"), &script_length, &timeout_seconds]).await?;
        match timeout(script_timeout + SSH_TIMEOUT, process.get_input().data(script.as_bytes())).await {
            Ok(Ok(())) => {}
            _ => return Err(Error::NotExecuted("the connection dropped while it was being sent".into())),
        }
        let mut writer = BoundedWriter { output, max_bytes: max_output_bytes, total_bytes: 0 };
        let status = process.forward_output(Instant::now() + script_timeout, &mut writer).await?;
        if status == ExecStatus::TimedOut {
            let _ = timeout(TERMINATION_TIMEOUT, process.get_input().eof()).await;
            process.forward_output(Instant::now() + TERMINATION_TIMEOUT, &mut writer).await?;
        }
        Ok(ExecResult { status, total_bytes: writer.total_bytes })
    }

    /// Starts one of this crate's embedded scripts with `arguments`.
    pub(crate) async fn spawn_script(&self, script: &str, arguments: &[&str]) -> Result<Process, Error> {
        let quoted_arguments: Vec<_> =
            arguments.iter().map(|argument| quote_shell_argument(argument)).collect();
        let command =
            format!("exec bash -c {} bash {}", quote_shell_argument(script), quoted_arguments.join(" "));
        let (events, input) = self.open_channel().await?.split();
        let mut process = Process { events, input: Some(input), exit_code: None };
        let exec_request = async {
            process.get_input().exec(true, command).await.ok()?;
            loop {
                if let Some(is_accepted) = parse_request_reply(process.events.wait().await) {
                    return is_accepted.then_some(());
                }
            }
        };
        match timeout(SSH_TIMEOUT, exec_request).await {
            Ok(Some(())) => Ok(process),
            _ => Err(Error::NotExecuted("the server did not start a shell".into())),
        }
    }
}

/// Returns whether the server accepted the last channel request, or `None` if `event` is not the reply.
pub(crate) fn parse_request_reply(event: Option<ChannelMsg>) -> Option<bool> {
    match event {
        Some(ChannelMsg::Success) => Some(true),
        Some(ChannelMsg::Failure | ChannelMsg::Close) | None => Some(false),
        Some(_) => None,
    }
}

/// A running script. Dropping it closes its channel, which ends the script's stdin.
pub(crate) struct Process {
    events: ChannelReadHalf,
    input: Option<ChannelWriteHalf<Msg>>,
    exit_code: Option<u32>,
}

impl Process {
    pub fn get_input(&self) -> &ChannelWriteHalf<Msg> {
        self.input.as_ref().expect("only `drop` takes the input")
    }

    /// Forwards the output to `writer` until the script exits or `deadline` passes.
    pub async fn forward_output(
        &mut self,
        deadline: Instant,
        writer: &mut BoundedWriter<'_, impl AsyncWrite + Unpin>,
    ) -> Result<ExecStatus, Error> {
        let mut is_eof = false;
        // Check the deadline here too, because `timeout_at` never fires while output is continuously ready.
        while Instant::now() < deadline {
            let read_deadline = if self.exit_code.is_some() {
                deadline.min(Instant::now() + OUTPUT_IDLE_TIMEOUT)
            } else {
                deadline
            };
            match timeout_at(read_deadline, self.events.wait()).await {
                Ok(Some(ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. })) => {
                    writer.write_chunk(&data).await?
                }
                Ok(Some(ChannelMsg::ExitStatus { exit_status })) => self.exit_code = Some(exit_status),
                Ok(Some(ChannelMsg::ExitSignal { signal_name, .. })) => {
                    self.exit_code = Some(get_signal_exit_code(&signal_name))
                }
                Ok(Some(ChannelMsg::Eof)) => is_eof = true,
                Ok(Some(ChannelMsg::Close)) => {
                    return Ok(self.exit_code.map_or(ExecStatus::ConnectionLost, ExecStatus::Exited));
                }
                Ok(None) => return Ok(ExecStatus::ConnectionLost),
                Ok(Some(_)) => {}
                Err(_) => break,
            }
            if let (true, Some(code)) = (is_eof, self.exit_code) {
                return Ok(ExecStatus::Exited(code));
            }
        }
        Ok(self.exit_code.map_or(ExecStatus::TimedOut, ExecStatus::ExitedWithOpenOutput))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let (Some(input), Ok(runtime)) = (self.input.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { input.close().await });
        }
    }
}

/// Counts all output and writes the first `max_bytes`. It discards the rest, so that the command can finish.
pub(crate) struct BoundedWriter<'a, W> {
    pub output: &'a mut W,
    pub max_bytes: u64,
    pub total_bytes: u64,
}

impl<W: AsyncWrite + Unpin> BoundedWriter<'_, W> {
    async fn write_chunk(&mut self, data: &[u8]) -> Result<(), Error> {
        let writable_length = self.max_bytes.saturating_sub(self.total_bytes).min(data.len() as u64) as usize;
        self.total_bytes += data.len() as u64;
        self.output.write_all(&data[..writable_length]).await.map_err(Error::Output)
    }
}

/// Returns the exit code that a Linux shell reports for termination by `signal`.
fn get_signal_exit_code(signal: &Sig) -> u32 {
    128 + match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        _ => 127,
    }
}
