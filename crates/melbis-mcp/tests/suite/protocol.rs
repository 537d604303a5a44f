//! JSON-RPC and MCP on stdio. `support` validates each message against the negotiated revision's schema.

use crate::support::*;

const REVISIONS: [&str; 3] = ["2024-11-05", "2025-06-18", "2025-11-25"];

/// Spawns a server that creates its demo store only on `session_connect`.
fn spawn_server(store: &Store) -> Agent {
    let mut command = store.build_command();
    command.args(["--demo", "demo"]);
    Agent::spawn_server(command)
}

/// Sends a ping and returns the unsolicited messages received before its response.
fn drain_unsolicited_messages(agent: &mut Agent) -> Vec<Value> {
    assert_eq!(agent.call_method("ping", json!({}))["result"], json!({}));
    std::mem::take(&mut agent.pending_messages)
}

#[test]
fn each_protocol_revision_is_negotiated_and_served() {
    let store = Store::new_empty();
    let unsupported = ["2025-03-26", "2026-07-28", ""].map(|requested| (requested, REVISIONS[2]));
    for (requested, negotiated) in
        REVISIONS.map(|revision| (revision, revision)).into_iter().chain(unsupported)
    {
        let mut agent = spawn_server(&store);
        assert_eq!(agent.call_method("server/discover", json!({}))["error"]["code"], -32601);
        let initialize_result = agent.initialize_protocol(requested);
        assert_eq!(initialize_result["protocolVersion"], negotiated);
        assert!(initialize_result["instructions"].as_str().unwrap().chars().count() <= 2048);
        let list = agent.call_method("tools/list", json!({}))["result"].take();
        assert_eq!(list.as_object().unwrap().keys().collect::<Vec<_>>(), ["tools"]);
        assert_eq!(list["tools"][0]["annotations"].as_object().unwrap().len(), 4);
        for method in ["resources/list", "resources/templates/list", "prompts/list"] {
            assert!(agent.call_method(method, json!({}))["result"].is_object());
        }
        agent.call_ok("session_init", json!(null));
        agent.call_refused("no_such_tool", json!({}), "UNKNOWN_TOOL");
        assert!(agent.stop_server().success());
    }
    assert_eq!(store.root().read_dir().unwrap().count(), 0, "start-up wrote to the disk");
}

#[test]
fn request_ids_are_echoed_in_any_framing() {
    let store = Store::new_empty();
    let mut agent = spawn_server(&store);
    for id in [json!(0), json!("0"), json!(""), json!(-7), json!(u64::MAX), json!("ид \"1\"\n")] {
        agent.register_request(&id, "ping");
        let line = format!("\r\n  \n\u{feff} {{\"method\":\"ping\", \"id\":{id}, \"jsonrpc\":\"2.0\"}}\r\n");
        line.as_bytes().chunks(7).for_each(|chunk| agent.write_bytes(chunk));
        assert_eq!(agent.receive_message().unwrap(), json!({"jsonrpc": "2.0", "id": id, "result": {}}));
    }
}

#[test]
fn notifications_and_responses_get_no_response() {
    let store = Store::new_empty();
    let mut agent = spawn_server(&store);
    agent.initialize_protocol(REVISIONS[2]);
    for message in [
        json!({"jsonrpc": "2.0", "method": "notifications/unknown"}),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 99}}),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 7}),
        json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "session_init"}}),
        json!({"jsonrpc": "2.0", "id": 50, "result": {}}),
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}),
    ] {
        agent.send_message(&message);
    }
    assert_eq!(drain_unsolicited_messages(&mut agent), [json!(null); 0]);
}

#[test]
fn line_without_a_valid_id_gets_an_error_response_if_the_revision_allows_it() {
    let deeply_nested = "[".repeat(200_000);
    let lines: [(&[u8], i32); 8] = [
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":", -32700),
        (b"hello", -32700),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"\xff\"}", -32700),
        (deeply_nested.as_bytes(), -32700),
        (b"[{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}]", -32600),
        (b"7", -32600),
        (b"{\"jsonrpc\":\"2.0\",\"id\":null,\"method\":\"ping\"}", -32600),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1.5,\"method\":\"ping\"}", -32600),
    ];
    for revision in REVISIONS {
        let store = Store::new_empty();
        let mut agent = spawn_server(&store);
        agent.initialize_protocol(revision);
        for (line_count, (line, code)) in (1..).zip(lines) {
            agent.write_bytes(&[line, b"\n"].concat());
            let error_codes: Vec<_> = drain_unsolicited_messages(&mut agent)
                .iter()
                .map(|error| error["error"]["code"].clone())
                .collect();
            let expected =
                if revision == REVISIONS[2] { (vec![json!(code)], 0) } else { (vec![], line_count) };
            assert_eq!(
                (error_codes, agent.read_stderr().lines().count()),
                expected,
                "{revision}: {:.60}",
                line.escape_ascii()
            );
        }
    }
}

#[test]
fn malformed_request_gets_an_error_with_its_id() {
    let store = Store::new_empty();
    let mut agent = spawn_server(&store);
    agent.initialize_protocol(REVISIONS[0]);
    for params in [json!({}), json!({"name": 7}), json!(["session_init"]), json!("session_init")] {
        assert_eq!(agent.call_method("tools/call", params)["error"]["code"], -32602);
    }
    for request in [json!({"id": "a", "method": "ping"}), json!({"jsonrpc": "2.0", "id": "a", "method": 7})] {
        agent.send_message(&request);
        assert_eq!(agent.wait_for_response(&json!("a"))["error"]["code"], -32600);
    }
    let deeply_nested = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let call = format!(
        r#""method":"tools/call","params":{{"name":"session_connect","arguments":{{"topic":{deeply_nested}}}}}"#
    );
    agent.register_request(&json!(500), "tools/call");
    agent.write_bytes(format!("{{\"jsonrpc\":\"2.0\",\"id\":500,{call}}}\n").as_bytes());
    assert!(agent.finish_call(500).text.starts_with("BAD_ARGUMENT: "));
    agent.call_ok("session_init", json!({}));
}

#[test]
fn line_of_100_megabytes_is_rejected_without_buffering() {
    let store = Store::new_empty();
    let mut agent = spawn_server(&store);
    agent.initialize_protocol(REVISIONS[1]);
    agent.write_bytes(br#"{"method":"tools/call","params":{"name":"memory_save","arguments":{"body":""#);
    let megabyte = vec![b'x'; 1 << 20];
    (0..100).for_each(|_| agent.write_bytes(&megabyte));
    agent.write_bytes(b"\"}},\"jsonrpc\":\"2.0\",\"id\":\"big\"}\n");
    let response = agent.wait_for_response(&json!("big"));
    assert!(response["error"]["message"].as_str().unwrap().contains("longer than 16 MiB"), "{response}");
    assert!(drain_unsolicited_messages(&mut agent).is_empty());
    #[cfg(target_os = "linux")]
    assert!(get_peak_memory_mib(&agent.child) < 60.0);
}

#[test]
fn pipelined_requests_complete_before_the_server_exits() {
    let store = Store::new();
    let mut agent = store.start_server("admin");
    let connect_id = agent.start_call("session_connect", json!({"topic": "piped"}));
    let list_ids: Vec<_> = (0..20).map(|_| agent.start_call("memory_list", json!({}))).collect();
    agent.register_request(&json!("last"), "ping");
    agent.write_bytes(br#"{"jsonrpc":"2.0","id":"last","method":"ping"}"#);
    assert!(agent.stop_server().success());
    for id in [connect_id].into_iter().chain(list_ids) {
        assert!(!agent.finish_call(id).is_error);
    }
    assert_eq!(agent.wait_for_response(&json!("last"))["result"], json!({}));
}
