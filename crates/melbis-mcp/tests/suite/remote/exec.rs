//! `remote_exec`.

use std::fs;

use super::*;

/// Hangs, ignores SIGTERM, and has a child in a separate process group. Writes the PIDs to the file `pids`.
const HANGING_COMMAND: &str =
    "trap '' TERM; echo begun; timeout 900 sleep 900 & a=$!; sleep 900 & echo $$ $a $! >p; mv p pids; wait";

impl RemoteFixture {
    fn wait_for_hanging_pids(&self) -> Vec<String> {
        let file = self.sshd.get_home_path("pids");
        wait_until("the command runs", || file.exists());
        let pids = fs::read_to_string(&file).unwrap().split_whitespace().map(String::from).collect();
        fs::remove_file(file).unwrap();
        pids
    }
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
fn wait_for_exit(pids: &[String]) {
    wait_until("the remote processes exit", || !pids.iter().any(|pid| is_running(pid)));
}

fn read_output_file(result: &ToolResult) -> Vec<u8> {
    fs::read(result.data["file"].as_str().unwrap()).unwrap()
}

#[test]
fn command_runs_in_a_new_bash_with_empty_stdin() {
    let mut fixture = RemoteFixture::new();
    let result =
        fixture.run_command("cd /; export KEPT=1; echo один; echo 'it'\\''s' >&2; [[ -n $BASH ]] && exit 3");
    assert_eq!((result.text.as_str(), &result.data["exit"]), ("один\nit's\n", &json!(3)));
    assert_eq!((&result.data["bytes"], &result.data["cut"]), (&json!(14), &json!(false)));
    assert_eq!(read_output_file(&result), result.text.as_bytes());
    let expected_prefix = format!("{}/remote/exec-", fixture.agent.session["folder"].as_str().unwrap());
    assert!(
        result.data["file"].as_str().unwrap().starts_with(&expected_prefix) && result.data["time"].is_u64()
    );

    assert_eq!(
        fixture.run_command("cat; read line; echo \"$? $# [$KEPT$script]\" ${PWD##*/}").text,
        "1 0 [] home\n"
    );
    assert_eq!(fixture.run_command("true").blocks.len(), 1);
    assert_eq!(fixture.run_command("kill -KILL $$").data["exit"], 137);
    assert_eq!(fixture.run_command("true\nmistyped").text, "bash: line 2: mistyped: command not found\n");
    assert_eq!(fixture.run_command("if then").data["exit"], 2);
    let long_command = format!("wc -c <<'END'\n{}\nEND", "я".repeat(200_000));
    assert_eq!(fixture.run_command(&long_command).text, "400001\n");
}

#[test]
fn companion_logs_each_command_with_control_characters_escaped() {
    let mut fixture = RemoteFixture::new();
    fixture.run_command("echo first\n: \u{1b}[2K\r\u{202e} second");
    fixture.companion.wait_for_output("#1 exit 0, 6 bytes");
    let screen = fixture.companion.read_output();
    assert!(
        screen.contains("test/test runs\n  | echo first\n  | : \\u{1b}[2K\\r\\u{202e} second\n"),
        "{screen}"
    );
}

#[test]
fn invalid_arguments_are_rejected() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for timeout in [json!(0), json!(601), json!(-1), json!(1.5), json!("soon")] {
        assert!(
            agent
                .call_refused("remote_exec", json!({"command": "true", "timeout": timeout}), "BAD_ARGUMENT")
                .contains("timeout")
        );
    }
    for arguments in [json!({}), json!({"command": " "}), json!({"command": "a\0b"})] {
        assert!(agent.call_refused("remote_exec", arguments, "BAD_ARGUMENT").contains("command"));
    }
    for path in ["", "etc/hosts", "~/x", "/etc/", "/etc/..", "/a\nb"] {
        agent.call_refused("remote_load", json!({"path": path}), "BAD_ARGUMENT");
        agent.call_refused("remote_save", json!({"path": path, "content": "x"}), "BAD_ARGUMENT");
    }
    agent.call_refused("remote_save", json!({"path": "/a"}), "BAD_ARGUMENT");
    agent.call_refused(
        "remote_save",
        json!({"path": "/a", "content": "x", "content_source": "y"}),
        "BAD_ARGUMENT",
    );
    agent.call_refused("remote_save", json!({"path": "/a", "content_source": "missing"}), "LOCAL_FILE");
    agent.call_refused(
        "remote_save",
        json!({"path": "/a", "content_source": "../site/config.json"}),
        "ACCESS_DENIED",
    );
    for output in ["../outside", "mcp/known_hosts"] {
        agent.call_refused("remote_load", json!({"path": "/a", "output": output}), "ACCESS_DENIED");
    }
}

#[test]
fn output_file_contains_complete_long_or_binary_output() {
    let mut fixture = RemoteFixture::new();
    let long_result = fixture.run_command("printf a; printf 'я%.0s' {1..9000}");
    assert_eq!((long_result.text.len(), &long_result.data["cut"]), (7999, &json!(true)));
    assert_eq!(read_output_file(&long_result), format!("a{}", "я".repeat(9000)).as_bytes());
    let binary_result = fixture.run_command(r"printf 'a\377\0\r\n'");
    assert_eq!(
        (binary_result.text.as_str(), read_output_file(&binary_result)),
        ("The output is not UTF-8, so it is only in the file.", b"a\xff\0\r\n".into())
    );
}

/// Set `MELBIS_TEST_OUTPUT_MB=1024` for the full stress test.
#[test]
fn oversized_output_is_counted_and_truncated() {
    let megabytes: u64 = get_test_size("MELBIS_TEST_OUTPUT_MB", 80);
    let mut fixture = RemoteFixture::new();
    let command = format!("yes | head -c {megabytes}M");
    let call_id = fixture.agent.start_call("remote_exec", json!({"command": command, "timeout": 170}));
    fixture.agent.call_ok("memory_list", json!({}));
    let result = fixture.agent.finish_call(call_id);
    assert_eq!((&result.data["exit"], &result.data["bytes"]), (&json!(0), &json!(megabytes << 20)));
    assert_eq!(fs::metadata(result.data["file"].as_str().unwrap()).unwrap().len(), 64 << 20);
    assert!(result.text.ends_with("The file contains the first 64 MiB of the output."));
    assert!(
        get_peak_memory_mib(&fixture.agent.child) < 60.0
            && get_peak_memory_mib(&fixture.companion.child) < 60.0
    );
    assert_eq!(
        fixture.agent.call_ok("remote_exec", json!({"command": "yes", "timeout": 1})).data["exit"],
        124
    );
}

#[test]
fn hanging_command_times_out_without_blocking_other_calls() {
    let mut fixture = RemoteFixture::new();
    let call = json!({"name": "remote_exec", "arguments": {"command": HANGING_COMMAND, "timeout": 5}, "_meta": {"progressToken": 1}});
    let call_id = fixture.agent.send_request("tools/call", call);
    let pids = fixture.wait_for_hanging_pids();
    assert_eq!(fixture.run_command("echo meanwhile").text, "meanwhile\n");
    let result = fixture.agent.finish_call(call_id);
    assert_eq!((result.is_error, &result.data["exit"]), (false, &json!(124)));
    assert!(result.text.starts_with("begun\n"));
    assert_eq!(fixture.agent.pending_messages[0]["params"]["total"], 5);
    wait_for_exit(&pids);
}

#[test]
fn remote_processes_exit_on_cancellation_disconnect_or_shutdown() {
    let mut fixture = RemoteFixture::new();
    let arguments = json!({"command": HANGING_COMMAND, "timeout": 600});

    let cancelled_id = fixture.agent.start_call("remote_exec", arguments.clone());
    let pids = fixture.wait_for_hanging_pids();
    fixture.agent.cancel_call(cancelled_id);
    wait_for_exit(&pids);
    fixture.companion.wait_for_output("#1 cancelled");
    fixture.run_command("true");
    assert!(fixture.agent.pending_messages.is_empty(), "a cancelled call received a response");

    let interrupted_id = fixture.agent.start_call("remote_exec", arguments.clone());
    let mut pids = fixture.wait_for_hanging_pids();
    fixture.sshd.drop_connections();
    let interrupted = fixture.agent.finish_call(interrupted_id);
    assert!(
        interrupted.data["exit"].is_null() && interrupted.text.contains("The connection dropped"),
        "{interrupted:?}"
    );

    let mut exiting_agent = fixture.store.start_agent();
    exiting_agent.start_call("remote_exec", arguments.clone());
    pids.extend(fixture.wait_for_hanging_pids());
    assert!(exiting_agent.stop_server().success());
    wait_for_exit(&pids);

    let orphaned_id = fixture.agent.start_call("remote_exec", arguments);
    let pids = fixture.wait_for_hanging_pids();
    fixture.companion.child.kill().unwrap();
    assert!(fixture.agent.finish_call(orphaned_id).text.starts_with("NO_SERVER: the companion was closed"));
    wait_for_exit(&pids);
}

#[test]
fn background_job_outlives_its_command_and_does_not_block_the_call() {
    let mut fixture = RemoteFixture::new();
    let wait_loop = "until [ -e stop ] || [ ! -d ~ ]; do sleep 0.1; done";
    let detached_pid =
        fixture.run_command(&format!("nohup bash -c '{wait_loop}' >/dev/null 2>&1 & echo $!")).text;
    let attached_result = fixture.run_command(&format!("{wait_loop} & echo $!"));
    assert!(
        attached_result.data["exit"] == 0 && attached_result.text.contains("A background job"),
        "{attached_result:?}"
    );
    let pids = [detached_pid, attached_result.text.lines().next().unwrap().into()];
    fixture.run_command("sleep 1");
    assert!(pids.iter().all(|pid| is_running(pid)));
    fixture.run_command("touch stop");
    wait_for_exit(&pids);
}

#[test]
fn store_secrets_are_masked_in_the_result_and_output_file() {
    let mut fixture = RemoteFixture::new();
    let config = fixture.store.get_site_root().join("config.json").display().to_string();
    let old_secret = crate::shop::read_config_value(&fixture.store, "PAYMENT_KEY");
    fixture.run_command("true");
    fixture.store.set_config("PAYMENT_KEY", "q7Zk3vXw9TbN5mRc");
    let database_password = crate::shop::read_config_value(&fixture.store, "MELBIS_DB_USER_PASS");
    for command in [
        format!("cat {config}; echo {old_secret}"),
        format!("grep PAYMENT_KEY {config} | tr -d ' ' | head -c 25"),
        format!(
            "grep PAYMENT_KEY {config} | fold -w1 | while read -r letter; do printf %s \"$letter\"; sleep 0.01; done"
        ),
    ] {
        let result = fixture.run_command(&command);
        for text in [crate::shop::read_result_file(&result.data["file"]), result.text] {
            assert!(text.contains("PAYMENT_KEY") && text.contains("<hidden secret>"), "{text}");
            assert!(
                ["q7Zk", &old_secret, &database_password].iter().all(|secret| !text.contains(secret)),
                "{text}"
            );
        }
    }
}

#[test]
fn secrets_of_other_sites_on_the_server_are_masked() {
    let mut fixture = RemoteFixture::new();
    fs::create_dir_all(fixture.sshd.get_home_path("other/units")).unwrap();
    fs::write(fixture.sshd.get_home_path("other/config.json"), r#"{"SMS_TOKEN": "k7Qz9xk7Qz9x"}"#).unwrap();
    assert_eq!(fixture.run_command("cat other/config.json").text, r#"{"SMS_TOKEN": "<hidden secret>"}"#);
}
