//! `remote_*`, through a real companion and OpenSSH's server.

mod access;
mod exec;
mod files;
mod install;
mod wizard;

use std::process::Command;

use crate::support::sshd::{PASSWORD, Sshd};
use crate::support::*;

/// A store with a running companion that is connected to an SSH server.
struct RemoteFixture {
    agent: Agent,
    companion: Console,
    sshd: Sshd,
    store: Store,
}

impl RemoteFixture {
    fn new() -> Self {
        let (store, sshd) = (Store::new(), Sshd::start_server());
        let companion =
            Console::spawn_companion(&mut build_open_command(&store, &sshd), &format_first_login_input());
        Self { agent: store.start_agent(), companion, sshd, store }
    }

    #[track_caller]
    fn run_command(&mut self, command: &str) -> ToolResult {
        self.agent.call_ok("remote_exec", json!({"command": command}))
    }
}

fn build_open_command(store: &Store, sshd: &Sshd) -> Command {
    let mut command = store.build_server_command("admin");
    isolate_ssh_environment(&mut command, store).args(["open", "--server", &sshd.get_address()]);
    command
}

/// Isolates `command` from the developer's SSH agent, keys and known hosts.
fn isolate_ssh_environment<'a>(command: &'a mut Command, store: &Store) -> &'a mut Command {
    command
        .env("HOME", store.root().join("user_home"))
        .env_remove("SSH_AUTH_SOCK")
        .env("TMPDIR", store.root())
}

/// Returns the stdin for a first SSH login: host key confirmation, then the password.
fn format_first_login_input() -> String {
    format!("yes\n{PASSWORD}\n")
}
