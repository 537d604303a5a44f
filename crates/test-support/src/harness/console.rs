//! A child process with captured output, for commands that a user runs in a terminal, such as the companion.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use super::wait_until;

pub struct Console {
    pub child: Child,
    output_file: NamedTempFile,
}

impl Console {
    /// Spawns `command`, writes `input` to its stdin and closes stdin.
    pub fn spawn_command(command: &mut Command, input: &str) -> Self {
        let output_file = NamedTempFile::new().unwrap();
        let open_output = || std::fs::File::options().append(true).open(output_file.path()).unwrap();
        let mut child =
            command.stdin(Stdio::piped()).stdout(open_output()).stderr(open_output()).spawn().unwrap();
        // The write can fail if the command exits without reading stdin.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        Self { child, output_file }
    }

    /// Spawns `melbis-mcp open` and waits until it has opened its store.
    #[track_caller]
    pub fn spawn_companion(command: &mut Command, input: &str) -> Self {
        let mut console = Self::spawn_command(command, input);
        console.wait_for_output("Ctrl-C closes it.");
        console
    }

    pub fn read_output(&self) -> String {
        std::fs::read_to_string(self.output_file.path()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        wait_until(text, || self.child.try_wait().unwrap().is_some() || self.read_output().contains(text));
        assert!(self.read_output().contains(text), "no `{text}` in:\n{}", self.read_output());
    }

    /// Waits for the command to exit, asserts success and returns its output.
    #[track_caller]
    pub fn expect_success(self) -> String {
        self.wait_for_exit(true)
    }

    #[track_caller]
    pub fn expect_failure(self) -> String {
        self.wait_for_exit(false)
    }

    #[track_caller]
    fn wait_for_exit(mut self, should_succeed: bool) -> String {
        wait_until("the command exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().success(), should_succeed, "{}", self.read_output());
        self.read_output()
    }

    #[cfg(target_os = "linux")]
    pub fn send_signal(&self, name: &str) {
        assert!(super::Process::from_child(&self.child).send_signal(name));
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Adds the `args` and `env` of `entry`, a server entry of an MCP client's configuration, to `command`.
#[cfg(target_os = "linux")]
pub fn apply_client_config(mut command: Command, entry: &serde_json::Value) -> Command {
    command.args(entry["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
    command
        .envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    command
}
