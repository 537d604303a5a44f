//! A test MCP client over stdio.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{TEST_TIMEOUT, extract_rules_code, mcp_schema, wait_until};

const LATEST_REVISION: &str = "2025-11-25";

/// A client of one server process. Validates every received message against the negotiated revision's schema.
pub struct Agent {
    pub child: Child,
    /// The result data of the last `connect_session`.
    pub session: Value,
    /// Notifications and out-of-order responses received while waiting for another response.
    pub pending_messages: Vec<Value>,
    stdin: Option<ChildStdin>,
    stdout_lines: Receiver<String>,
    stderr_file: NamedTempFile,
    revision: String,
    methods_by_id: HashMap<String, String>,
}

/// The result of a tool call.
#[derive(Debug)]
pub struct ToolResult {
    pub is_error: bool,
    /// The first content block parsed as JSON, or null if it is not JSON.
    pub data: Value,
    /// The remaining text blocks, joined by newlines.
    pub text: String,
    pub blocks: Vec<Value>,
}

impl Agent {
    /// Spawns a server without sending any message.
    pub fn spawn_server(mut command: Command) -> Self {
        let stderr_file = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr_file.reopen().unwrap());
        let mut child = command.spawn().unwrap();
        let (sender, stdout_lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let (session, pending_messages, methods_by_id) = Default::default();
        let stdin = child.stdin.take();
        Self {
            child,
            session,
            pending_messages,
            stdin,
            stdout_lines,
            stderr_file,
            revision: LATEST_REVISION.into(),
            methods_by_id,
        }
    }

    /// Spawns a server and performs the MCP handshake with the client name `test`.
    pub fn start_server(command: Command) -> Self {
        let mut agent = Self::spawn_server(command);
        agent.initialize_protocol(LATEST_REVISION);
        agent
    }

    pub fn initialize_protocol(&mut self, revision: &str) -> Value {
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let result = self.call_method("initialize", params)["result"].take();
        self.send_message(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        result
    }

    /// Connects to `topic` and satisfies the notes and rules preconditions for every tool family.
    #[track_caller]
    pub fn connect_session(&mut self, topic: &str) {
        let prepare = ["memory", "repo", "tool", "engine", "shop", "remote"];
        let result =
            self.call_ok("session_connect", json!({"topic": topic, "continue": true, "prepare": prepare}));
        self.call_ok(
            "session_rules_accept",
            json!({"tool": "memory_load", "code": extract_rules_code(&result.text), "session": topic}),
        );
        self.session = result.data;
    }

    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.start_call(tool, arguments);
        self.finish_call(id)
    }

    #[track_caller]
    pub fn call_ok(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let result = self.call_tool(tool, arguments.clone());
        assert!(
            !result.is_error,
            "{tool} {:.300} failed: {} {}",
            arguments.to_string(),
            result.data,
            result.text
        );
        result
    }

    /// Calls `tool`, asserts that it is refused with `code`, and returns the refusal text.
    #[track_caller]
    pub fn call_refused(&mut self, tool: &str, arguments: Value, code: &str) -> String {
        let result = self.call_tool(tool, arguments.clone());
        let is_expected_refusal =
            result.is_error && result.blocks.len() == 1 && result.text.starts_with(&format!("{code}: "));
        assert!(
            is_expected_refusal,
            "{tool} {:.300} was not refused with {code}: {} {}",
            arguments.to_string(),
            result.data,
            result.text
        );
        result.text
    }

    /// Undoes the change whose id is in `write_result`.
    #[track_caller]
    pub fn undo_change(&mut self, write_result: &ToolResult) -> ToolResult {
        self.call_ok("engine_change_undo", json!({"id": write_result.data["change"]}))
    }

    /// Sends a tool call without waiting for its result. Returns the request id.
    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send_request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn finish_call(&mut self, id: u64) -> ToolResult {
        let mut response = self.wait_for_response(&json!(id));
        let blocks = response["result"]["content"]
            .as_array()
            .unwrap_or_else(|| panic!("no result: {response}"))
            .clone();
        let mut texts: Vec<_> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        let data: Value = texts.first().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        if !data.is_null() {
            texts.remove(0);
        }
        ToolResult {
            is_error: response["result"]["isError"].take() == true,
            data,
            text: texts.join("\n"),
            blocks,
        }
    }

    pub fn cancel_call(&mut self, id: u64) {
        self.send_message(
            &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
        );
    }

    /// Sends a request for `method` and returns the complete JSON-RPC response.
    pub fn call_method(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.wait_for_response(&json!(id))
    }

    /// Sends a request for `method` without waiting for its response. Returns the request id.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        let id = self.methods_by_id.len() as u64;
        self.send_message(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    pub fn send_message(&mut self, message: &Value) {
        if let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) {
            self.register_request(id, method);
        }
        self.write_bytes(format!("{message}\n").as_bytes());
    }

    /// Records the `method` of request `id` for schema validation. Call it before sending a raw request.
    pub fn register_request(&mut self, id: &Value, method: &str) {
        self.methods_by_id.insert(id.to_string(), method.into());
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn wait_for_response(&mut self, id: &Value) -> Value {
        loop {
            if let Some(index) =
                self.pending_messages.iter().position(|message| message.get("id") == Some(id))
            {
                return self.pending_messages.remove(index);
            }
            let message = self
                .receive_message()
                .unwrap_or_else(|| panic!("no response to request {id}. stderr: {}", self.read_stderr()));
            self.pending_messages.push(message);
        }
    }

    /// Returns the next message, or `None` if the server has closed stdout or `TEST_TIMEOUT` elapses.
    pub fn receive_message(&mut self) -> Option<Value> {
        let message: Value =
            serde_json::from_str(&self.stdout_lines.recv_timeout(TEST_TIMEOUT).ok()?).unwrap();
        if let Some(revision) = message["result"]["protocolVersion"].as_str() {
            self.revision = revision.into();
        }
        mcp_schema::validate_message(
            &self.revision,
            &message,
            self.methods_by_id.get(&message["id"].to_string()).map(String::as_str),
        );
        Some(message)
    }

    pub fn read_stderr(&self) -> String {
        std::fs::read_to_string(self.stderr_file.path()).unwrap()
    }

    /// Closes stdin, as an MCP client does, and waits for the server to exit.
    pub fn stop_server(&mut self) -> ExitStatus {
        self.stdin = None;
        wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
