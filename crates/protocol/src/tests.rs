//! Tests that need mock tools: panics, cancellation, progress and non-terminating calls.

use std::io::{BufRead, BufReader, Lines, PipeReader, PipeWriter, Write, pipe};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::incoming::Message;
use crate::json_rpc::Id;
use crate::lines::Line;
use crate::outgoing::MessageWriter;
use crate::server::Server;
use crate::{CallToolResult, ContentBlock, ToolCall, ToolDefinition, ToolProvider};

struct MockTools {
    events: Sender<&'static str>,
}

struct DropNotifier(Sender<&'static str>);

impl Drop for DropNotifier {
    fn drop(&mut self) {
        let _ = self.0.send("dropped");
    }
}

impl ToolProvider for MockTools {
    fn get_instructions(&self) -> String {
        String::new()
    }

    fn list_tools(&self) -> Vec<ToolDefinition> {
        Vec::new()
    }

    async fn call_tool(&self, call: ToolCall) -> CallToolResult {
        match call.tool.as_str() {
            "panic" => panic!("intentional panic"),
            "endless" => {
                let _guard = DropNotifier(self.events.clone());
                self.events.send("started").unwrap();
                std::future::pending().await
            }
            "slow" => {
                for completed in [1, 3, 2, 10] {
                    tokio::time::sleep(Duration::from_millis(510)).await;
                    call.progress.report_progress(completed, Some(10));
                }
            }
            _ => {}
        }
        CallToolResult { blocks: vec![ContentBlock::Text(call.tool)], is_error: false }
    }
}

struct TestClient {
    input: PipeWriter,
    output: Lines<BufReader<PipeReader>>,
    events: Receiver<&'static str>,
    server: JoinHandle<std::io::Result<()>>,
}

impl TestClient {
    fn start_server() -> Self {
        let ((stdin, input), (output, stdout), (sender, events)) =
            (pipe().unwrap(), pipe().unwrap(), channel());
        let server = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            runtime.block_on(
                Server::new("probe", "1", MockTools { events: sender }, MessageWriter::new(stdout))
                    .serve_requests(stdin),
            )
        });
        Self { input, output: BufReader::new(output).lines(), events, server }
    }

    fn call_tool(&mut self, id: u32, tool: &str) {
        let params = json!({"name": tool, "_meta": {"progressToken": "t"}});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        writeln!(self.input, "{request}").unwrap();
    }

    fn read_message(&mut self) -> Value {
        serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap()
    }

    /// Closes the input and returns the server's remaining messages.
    fn close_input(self) -> Vec<Value> {
        drop(self.input);
        let remaining_messages =
            self.output.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        self.server.join().unwrap().unwrap();
        remaining_messages
    }
}

#[test]
fn panic_fails_only_its_own_call() {
    let mut client = TestClient::start_server();
    client.call_tool(1, "panic");
    let response = client.read_message();
    assert_eq!((&response["id"], &response["result"]["isError"]), (&json!(1), &json!(true)));
    assert!(response["result"]["content"][0]["text"].as_str().unwrap().starts_with("ERROR: "));
    client.call_tool(2, "next");
    assert_eq!(
        client.read_message()["result"],
        json!({"content": [{"type": "text", "text": "next"}], "isError": false})
    );
}

#[test]
fn cancelled_call_is_dropped_without_response() {
    let mut client = TestClient::start_server();
    client.call_tool(1, "endless");
    assert_eq!(client.events.recv(), Ok("started"));
    client.call_tool(1, "same id");
    assert_eq!(client.read_message()["error"]["code"], -32600);
    client.call_tool(2, "meanwhile");
    assert_eq!(client.read_message()["id"], 2);
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    writeln!(client.input, "{cancel}").unwrap();
    assert_eq!(client.events.recv(), Ok("dropped"));
    assert!(client.close_input().is_empty());
}

#[test]
fn progress_is_monotonic_and_below_total() {
    let mut client = TestClient::start_server();
    client.call_tool(1, "slow");
    for completed in [1, 3] {
        assert_eq!(
            client.read_message()["params"],
            json!({"progressToken": "t", "progress": completed, "total": 10})
        );
    }
    assert_eq!(client.read_message()["id"], 1);
}

#[test]
fn eof_drains_calls_and_cancels_pending_ones_after_timeout() {
    let mut client = TestClient::start_server();
    client.call_tool(1, "endless");
    client.call_tool(2, "slow");
    let response_ids: Vec<_> =
        client.close_input().iter().filter_map(|message| message["id"].as_u64()).collect();
    assert_eq!(response_ids, [2]);
}

#[test]
fn closed_output_stops_server_and_cancels_calls() {
    let mut client = TestClient::start_server();
    client.call_tool(1, "endless");
    assert_eq!(client.events.recv(), Ok("started"));
    client.output = BufReader::new(pipe().unwrap().0).lines();
    client.call_tool(2, "unheard");
    client.server.join().unwrap().unwrap();
    assert_eq!(client.events.try_recv(), Ok("dropped"));
}

#[test]
fn oversized_request_recovers_only_top_level_id() {
    let recover_id = |head: &str, tail: &str| match Message::from(Line::TooLong {
        head: head.into(),
        tail: tail.into(),
    }) {
        Message::Invalid(id, _) => id,
        _ => panic!("an oversized line was accepted"),
    };
    assert_eq!(recover_id(r#"{"id": 7, "params": {"id": 1, "a": "xx"#, r#"xx"}}"#), Some(Id::Signed(7)));
    assert_eq!(
        recover_id(r#"{"params":{"a":"xx"#, r#"xx"},"jsonrpc":"2.0","id":"k"}"#),
        Some(Id::Text("k".into()))
    );
    assert_eq!(recover_id(r#"{"params":{"id":1,"a":"xx"#, r#"xx","id":2}}"#), None);
    assert_eq!(recover_id(r#"{"params":{"a":"xx"#, r#"xx"},"not an \"id":2}"#), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn notification_gets_no_response(method in "\\PC*", params in r#"(null|7|\[\]|\{\}|\{"requestId":\[\]\})"#) {
        let line = format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, json!(method));
        prop_assert!(matches!(Message::from(Line::Complete(line.into())), Message::Ignored));
    }
}
