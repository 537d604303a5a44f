//! A minimal MCP client, used for both melbis-mcp and the baselines.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::measure::measure_time;
use crate::support::{Store, Value, extract_rules_code, json};

pub struct StdioClient {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl StdioClient {
    pub fn spawn_server(mut command: Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut stdio_client =
            Self { output: BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()), child };
        let client_info = json!({"name": "bench", "version": "1"});
        stdio_client.send_request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info}),
        );
        stdio_client.write_line("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        stdio_client
    }

    /// Starts melbis-mcp on `store`, signs in as the owner, and accepts the rules.
    pub fn spawn_melbis(store: &Store) -> Self {
        let mut stdio_client = Self::spawn_server(store.build_server_command("admin"));
        let prepare = ["memory", "repo", "tool", "engine", "shop"];
        let (rules, _) = stdio_client
            .call_tool("session_connect", json!({"topic": "bench", "continue": true, "prepare": prepare}));
        stdio_client.call_tool(
            "session_rules_accept",
            json!({"tool": "memory_load", "code": extract_rules_code(&rules)}),
        );
        stdio_client
    }

    /// Calls `tool` and asserts success. Returns the result's text and the time to its last byte.
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> (String, Duration) {
        let (result, elapsed) =
            self.send_request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(result["isError"] != true, "{tool}: {result}");
        let blocks = result["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str());
        (blocks.collect::<Vec<_>>().join("\n"), elapsed)
    }

    /// Returns the duration of a call, and asserts that its result contains `expected_text`.
    pub fn time_call(&mut self, expected_text: &str, tool: &str, arguments: Value) -> Duration {
        let (result_text, elapsed) = self.call_tool(tool, arguments);
        assert!(result_text.contains(expected_text), "{tool}: {result_text:.300}");
        elapsed
    }

    pub fn send_request(&mut self, method: &str, params: Value) -> (Value, Duration) {
        let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut elapsed = measure_time(|| self.write_line(&request));
        loop {
            let mut line = String::new();
            elapsed += measure_time(|| drop(self.output.read_line(&mut line)));
            let mut message: Value = serde_json::from_str(&line).unwrap();
            if message.get("method").is_none() {
                assert!(message.get("error").is_none(), "{method}: {message}");
                return (message["result"].take(), elapsed);
            }
        }
    }

    fn write_line(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for StdioClient {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
