//! Access control for the remote tools, and SSH authentication of the companion.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixListener;

use super::*;

/// Asserts that all three remote tools return the same refusal with `code`, and returns its text.
#[track_caller]
fn assert_remote_tools_refused(agent: &mut Agent, code: &str) -> String {
    let refusal = agent.call_refused("remote_exec", json!({"command": "true"}), code);
    assert_eq!(agent.call_refused("remote_load", json!({"path": "/no/such"}), code), refusal);
    assert_eq!(agent.call_refused("remote_save", json!({"path": "/no/such", "content": "x"}), code), refusal);
    refusal
}

#[test]
fn remote_tools_require_a_companion_with_ssh_for_the_same_store() {
    let (store, other_store, sshd) = (Store::new(), Store::new_demo(), Sshd::start_server());
    let mut agent = store.start_agent();
    assert!(assert_remote_tools_refused(&mut agent, "NO_SERVER").contains("not running"));

    let without_server = Console::spawn_companion(
        store.build_server_command("admin").env("TMPDIR", store.root()).arg("open"),
        "",
    );
    assert!(assert_remote_tools_refused(&mut agent, "NO_SERVER").contains("without --server"));

    let mut other_command = build_open_command(&other_store, &sshd);
    let other_companion = Console::spawn_companion(
        other_command.env("MELBIS_HOME", store.root().join("home")),
        &format_first_login_input(),
    );
    assert!(without_server.expect_success().contains("another terminal"));
    assert!(assert_remote_tools_refused(&mut agent, "NO_SERVER").contains("another store"));
    assert!(!other_companion.read_output().contains("#1"));

    let companion =
        Console::spawn_companion(&mut build_open_command(&store, &sshd), &format_first_login_input());
    assert_eq!(agent.call_ok("remote_exec", json!({"command": "echo in"})).text, "in\n");
    companion.send_signal("INT");
    companion.expect_success();
    assert!(assert_remote_tools_refused(&mut agent, "NO_SERVER").contains("not running"));
}

#[test]
fn suspended_companion_times_out_and_runs_nothing_on_resume() {
    let mut fixture = RemoteFixture::new();
    fixture.companion.send_signal("STOP");
    let refusal = fixture.agent.call_refused("remote_exec", json!({"command": "touch late"}), "NO_SERVER");
    assert!(refusal.contains("does not respond"), "{refusal}");
    assert_eq!(fixture.agent.call_ok("session_init", json!({})).data["program"]["state"], "silent");
    fixture.companion.send_signal("CONT");
    assert_eq!(fixture.run_command("ls").data["bytes"], 0);
}

#[test]
fn preconditions_apply_to_remote_tools() {
    let fixture = RemoteFixture::new();
    let mut agent = fixture.store.start_server("clerk");
    agent.call_refused("remote_exec", json!({"command": "true"}), "NOT_CONNECTED");
    agent.call_ok("session_connect", json!({"topic": "gates", "prepare": ["memory"]}));
    assert!(
        agent
            .call_refused("remote_exec", json!({"command": "true"}), "RULES_REQUIRED")
            .contains("--- remote.md ---")
    );

    let mut read_only_command = fixture.store.build_server_command("admin");
    read_only_command.arg("--read-only");
    let mut agent = Agent::start_server(read_only_command);
    agent.connect_session("reading");
    agent.call_refused("remote_exec", json!({"command": "true"}), "READ_ONLY");
    agent.call_refused("remote_save", json!({"path": "/no/such", "content": ""}), "READ_ONLY");
    assert!(!fixture.companion.read_output().contains("#1"));
}

#[test]
fn unknown_host_key_prompts_once_and_changed_key_is_rejected() {
    let (store, sshd) = (Store::new(), Sshd::start_server());
    let known_hosts = store.get_store_directory().join("mcp/known_hosts");
    for stdin in ["no\n", "\n", ""] {
        assert!(
            Console::spawn_command(&mut build_open_command(&store, &sshd), stdin)
                .expect_failure()
                .contains(&sshd.get_fingerprint())
        );
        assert!(!known_hosts.exists());
    }
    let output = Console::spawn_command(&mut build_open_command(&store, &sshd), "yes\nnot the password\n")
        .expect_failure();
    assert!(output.contains("authentication was rejected"), "{output}");
    assert!(
        Console::spawn_command(&mut build_open_command(&store, &sshd), "\n")
            .expect_failure()
            .contains("nothing was entered")
    );

    let companion =
        Console::spawn_companion(&mut build_open_command(&store, &sshd), &format!("{PASSWORD}\n"));
    let mut agent = store.start_agent();
    sshd.change_host_key();
    sshd.drop_connections();
    let location = format!("line 1 of {}", known_hosts.display());
    assert!(assert_remote_tools_refused(&mut agent, "SSH_ERROR").contains(&location));
    drop(companion);
    assert!(
        Console::spawn_command(&mut build_open_command(&store, &sshd), &format_first_login_input())
            .expect_failure()
            .contains(&location)
    );

    fs::write(&known_hosts, "").unwrap();
    let companion =
        Console::spawn_companion(&mut build_open_command(&store, &sshd), &format_first_login_input());
    agent.call_ok("remote_exec", json!({"command": "true"}));
    assert!(!companion.read_output().contains(PASSWORD));
}

#[test]
fn key_files_and_ssh_agent_authenticate() {
    let (store, sshd) = (Store::new(), Sshd::start_server());
    sshd.write_config("PasswordAuthentication no");
    let mut agent = store.start_agent();
    let mut assert_authenticates = |command: &mut Command, stdin: &str| {
        let _companion = Console::spawn_companion(command, stdin);
        agent.call_ok("remote_exec", json!({"command": "true"}));
    };

    let encrypted_key = sshd.authorize_new_key("ecdsa", "a passphrase");
    assert_authenticates(
        build_open_command(&store, &sshd).arg("--identity").arg(&encrypted_key),
        "yes\na passphrase\n",
    );
    assert!(
        Console::spawn_command(
            build_open_command(&store, &sshd).arg("--identity").arg(&encrypted_key),
            "wrong\n"
        )
        .expect_failure()
        .contains("passphrase")
    );

    let (default_key, rsa_key) =
        (store.root().join("user_home/.ssh/id_rsa"), sshd.authorize_new_key("rsa", ""));
    fs::create_dir_all(default_key.parent().unwrap()).unwrap();
    fs::write(
        &default_key,
        format!("\u{feff}{}", fs::read_to_string(rsa_key).unwrap().replace('\n', "\r\n")),
    )
    .unwrap();
    assert_authenticates(&mut build_open_command(&store, &sshd), "");

    let socket = store.root().join("ssh-agent");
    let _ssh_agent = Console::spawn_command(Command::new("ssh-agent").arg("-Da").arg(&socket), "");
    wait_until("ssh-agent listens", || socket.exists());
    Console::spawn_command(
        Command::new("ssh-add").arg(sshd.authorize_new_key("ed25519", "")).env("SSH_AUTH_SOCK", &socket),
        "",
    )
    .expect_success();
    assert_authenticates(build_open_command(&store, &sshd).env("SSH_AUTH_SOCK", &socket), "");
}

#[test]
fn connection_is_reused_and_reestablished_and_unresponsive_server_times_out() {
    let mut fixture = RemoteFixture::new();
    let connection_count = fixture.sshd.count_connections();
    // Exceed sshd's limit of 10 concurrent channels, so that a leaked channel fails the test.
    for _ in 0..12 {
        fixture.run_command("true");
        fixture.agent.call_refused("remote_load", json!({"path": "/no/such"}), "SSH_ERROR");
    }
    assert_eq!(fixture.sshd.count_connections(), connection_count);
    fixture.sshd.drop_connections();
    assert_eq!(fixture.run_command("echo again").text, "again\n");

    fixture.sshd.stop_responding();
    let pending_id = fixture.agent.start_call("remote_exec", json!({"command": "true"}));
    fixture.agent.call_ok("memory_list", json!({}));
    assert!(fixture.agent.pending_messages.is_empty(), "remote_exec blocked memory_list");
    let refusal = fixture.agent.finish_call(pending_id).text;
    assert!(
        refusal.starts_with("SSH_ERROR: SSH to owner@127.0.0.1") && refusal.contains("failed: no response"),
        "{refusal}"
    );
}

#[test]
fn command_over_the_session_limit_does_not_run() {
    let mut fixture = RemoteFixture::new();
    fixture.sshd.write_config("MaxSessions 1");
    fixture.sshd.drop_connections();
    fixture.agent.start_call("remote_exec", json!({"command": "touch begun; sleep 600", "timeout": 600}));
    wait_until("the first command runs", || fixture.sshd.get_home_path("begun").exists());
    let refusal = fixture.agent.call_refused("remote_exec", json!({"command": "touch second"}), "SSH_ERROR");
    assert!(refusal.contains("did not run") && !fixture.sshd.get_home_path("second").exists(), "{refusal}");
}

#[test]
fn consecutive_commands_run_when_the_server_allows_one_session() {
    let mut fixture = RemoteFixture::new();
    fixture.sshd.write_config("MaxSessions 1");
    fixture.sshd.drop_connections();
    for index in 0..30 {
        assert_eq!(fixture.run_command(&format!("echo {index}")).text, format!("{index}\n"));
    }
}

#[test]
fn companion_of_another_version_receives_no_request() {
    let mut fixture = RemoteFixture::new();
    let companion_info = fs::read(fixture.store.root().join("home/companion/open.json")).unwrap();
    let companion_info: Value = serde_json::from_slice(&companion_info).unwrap();
    let socket = companion_info["socket"].as_str().unwrap();
    fs::remove_file(socket).unwrap();
    let old_listener = UnixListener::bind(socket).unwrap();

    let call_id = fixture.agent.start_call("remote_exec", json!({"command": "true"}));
    let handshake = json!({"version": "0.0.1", "store": companion_info["store"]}).to_string();
    let (mut stream, _) = old_listener.accept().unwrap();
    stream
        .write_all(&[b"J", &(handshake.len() as u32).to_be_bytes()[..], handshake.as_bytes()].concat())
        .unwrap();
    assert!(
        fixture.agent.finish_call(call_id).text.starts_with("NO_SERVER: the companion is melbis-mcp 0.0.1")
    );
    assert_eq!(std::io::read_to_string(stream).unwrap(), "");
}
