//! The setup wizard and the interactive prompts, driven through a real terminal.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::support::hosted;

/// A private tmux server that runs `melbis-mcp` in its only pane.
struct Terminal {
    socket: PathBuf,
    /// The byte offset in the captured screen up to which text has been matched.
    read_offset: usize,
}

impl Terminal {
    fn start_session(store: &Store, arguments: &[&str]) -> Self {
        let terminal = Self { socket: store.root().join("tmux"), read_offset: 0 };
        let mut command = store.build_command();
        if !arguments.is_empty() {
            command.env("MELBIS_PASSWORD_FILE", store.hosting().get_password_path());
        }
        isolate_ssh_environment(&mut command, store);
        let mut tmux = terminal.build_tmux_command();
        tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(store.root());
        tmux.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.args([
            "new-session",
            "-d",
            "-x",
            "400",
            "-y",
            "400",
            "sh",
            "-c",
            r#""$0" "$@"; echo "exit $?"; read _"#,
        ]);
        assert!(tmux.arg(command.get_program()).args(arguments).status().unwrap().success());
        terminal
    }

    fn build_tmux_command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket);
        tmux
    }

    fn capture_screen(&self) -> String {
        String::from_utf8(self.build_tmux_command().args(["capture-pane", "-pJ"]).output().unwrap().stdout)
            .unwrap()
    }

    #[track_caller]
    fn wait_for_text(&mut self, text: &str) {
        wait_until(text, || {
            [text, "\nexit "].iter().any(|text| self.capture_screen()[self.read_offset..].contains(text))
        });
        let screen = self.capture_screen();
        self.read_offset += screen[self.read_offset..]
            .find(text)
            .unwrap_or_else(|| panic!("no `{text}` in:\n{}", screen.trim()))
            + text.len();
    }

    #[track_caller]
    fn respond_to_prompt(&mut self, prompt: &str, input: &str) {
        self.wait_for_text(prompt);
        assert!(
            self.build_tmux_command()
                .args(["send-keys", "-l", &format!("{input}\r")])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.build_tmux_command().arg("kill-server").status().ok();
    }
}

/// Starts the MCP server from `.mcp.json` in `project_directory`, as Claude Code does, and connects.
fn start_agent_from_settings(store: &Store, project_directory: PathBuf) -> Agent {
    let settings: Value =
        serde_json::from_slice(&fs::read(project_directory.join(".mcp.json")).unwrap()).unwrap();
    let mut command = store.build_command();
    command.env_remove("MELBIS_HOME");
    let mut agent = Agent::start_server(apply_client_config(command, &settings["mcpServers"]["melbis"]));
    agent.connect_session("first");
    agent
}

#[test]
fn wizard_sets_up_the_demo() {
    let store = Store::new_empty();
    fs::create_dir_all(store.root().join("user_home/.claude")).unwrap();
    let mut terminal = Terminal::start_session(&store, &[]);
    terminal.respond_to_prompt("Choose [1]:", "");
    terminal.respond_to_prompt("[melbis-demo]:", "\"my demo\"");
    terminal.respond_to_prompt("[claude-code]:", "");
    terminal.wait_for_text("exit 0");
    start_agent_from_settings(&store, store.root().join("my demo")).call_ok("memory_list", json!({}));
}

#[test]
#[ignore = "needs a hosted store"]
fn wizard_installs_the_engine_logs_in_and_configures_the_mcp_client() {
    let (store, sshd) = (Store::new_hosted_without_engine(), Sshd::start_server());
    assert!(!std::path::Path::new("/var/melbis").exists(), "this machine hosts a store; do not test on it");
    std::os::unix::fs::symlink(store.root(), sshd.get_home_path("shop")).unwrap();
    store.hosting().write_token("admin");

    let mut terminal = Terminal::start_session(&store, &[]);
    terminal.respond_to_prompt("Choose [1]:", "2");
    terminal.respond_to_prompt("shop.example:", &store.hosting().web.get_url());
    terminal.respond_to_prompt("over SSH? (yes/no) [yes]:", "");
    terminal.respond_to_prompt("[root@127.0.0.1]:", &sshd.get_address());
    terminal.respond_to_prompt("your server's key? (yes/no) [no]:", "yes");
    terminal.wait_for_text("SSH password of");
    // Simulates sshd closing the connection when password entry takes minutes.
    sshd.drop_connections();
    terminal.respond_to_prompt(":", PASSWORD);
    terminal.respond_to_prompt("on this computer):", store.get_store_directory().to_str().unwrap());
    terminal.respond_to_prompt("only you can read? (yes/no) [no]:", "y");
    for password in ["mistyped", hosted::PASSWORD] {
        terminal.respond_to_prompt("login in the store:", "admin");
        terminal.respond_to_prompt("Password of admin:", password);
        if password != hosted::PASSWORD {
            terminal.respond_to_prompt("Try again? (yes/no) [yes]:", "");
        }
    }
    terminal.respond_to_prompt("(or `none`):", "claude-code");
    terminal.wait_for_text("Setup is complete.");
    terminal.wait_for_text("exit 0");
    start_agent_from_settings(&store, store.get_store_directory()).call_ok("memory_list", json!({}));
}

#[test]
#[ignore = "needs a hosted store"]
fn login_prompts_for_the_desktop_app_directory_if_no_token_is_found() {
    let store = Store::new_hosted_without_engine();
    store.hosting().symlink_engine();
    store.hosting().write_token("admin");
    let mut terminal =
        Terminal::start_session(&store, &["login", &store.hosting().web.get_url(), "--user", "admin"]);
    terminal.respond_to_prompt("on this computer):", store.get_store_directory().to_str().unwrap());
    terminal.wait_for_text("Signed in");
    terminal.wait_for_text("exit 0");
    assert!(
        store.get_store_directory().join("mcp/connection.ini").exists()
            && !store.root().join("home/stores").exists()
    );
}
