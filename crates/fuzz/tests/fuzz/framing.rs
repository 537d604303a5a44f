//! Input from the MCP client: line framing, and JSON-RPC parsing of each line.

use std::io::BufReader;

use melbis_protocol::parsers::{Id, Line, Message, Request, read_next_line};
use serde_json::{Value, json};

/// Low enough for the fuzzer's inputs to exceed.
const MAX_LINE_BYTES: usize = 600;

pub fn check_input(input: &[u8]) {
    let limited = read_lines(input, MAX_LINE_BYTES, input.len() + 1);
    assert_eq!(
        limited,
        read_lines(input, MAX_LINE_BYTES, 1 + input.len() % 7),
        "the result depends on the read size"
    );
    let unlimited = read_lines(input, input.len(), input.len() + 1);
    assert_eq!(unlimited, split_lines_naively(input));

    let overlong_lines = input.split(|byte| *byte == b'\n').filter(|line| line.len() > MAX_LINE_BYTES);
    let truncated_lines: Vec<_> =
        limited.into_iter().filter(|line| matches!(line, Line::TooLong { .. })).collect();
    assert_eq!(truncated_lines.len(), overlong_lines.clone().count());
    truncated_lines
        .into_iter()
        .zip(overlong_lines)
        .for_each(|(truncated_line, full_line)| check_overlong(truncated_line, full_line));
    unlimited.into_iter().for_each(check_message);
}

fn read_lines(input: &[u8], limit: usize, read_size: usize) -> Vec<Line> {
    let mut reader = BufReader::with_capacity(read_size, input);
    std::iter::from_fn(|| read_next_line(&mut reader, limit).unwrap()).collect()
}

fn split_lines_naively(input: &[u8]) -> Vec<Line> {
    let lines = input.split_inclusive(|byte| *byte == b'\n');
    let lines = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
    lines.filter(|line| !line.trim_ascii().is_empty()).map(|line| Line::Complete(line.into())).collect()
}

/// The error for an overlong line has that request's id or no id.
fn check_overlong(truncated_line: Line, full_line: &[u8]) {
    let Message::Invalid(id, _) = truncated_line.into() else { panic!("an overlong line was accepted") };
    if let (Some(id), Message::Request(expected_id, _)) = (id, Line::Complete(full_line.into()).into()) {
        assert_eq!(id, expected_id);
    }
}

/// Every parsed field equals the field that `serde_json` parses from the same line.
fn check_message(line: Line) {
    let Line::Complete(bytes) = &line else { panic!("a line within the limit was truncated") };
    let (json, message) = (serde_json::from_slice::<Value>(bytes), Message::from(line));
    if let Message::Invalid(_, error) = &message {
        assert!(error.message.len() <= 400);
    }
    // The framing forwards input that `serde_json` rejects: deep nesting, huge numbers, lone surrogates.
    let Ok(json) = json else { return };
    let is_id = |id: &Id, field: &Value| json!(id) == *field;
    match message {
        Message::Request(id, request) => {
            assert!(is_id(&id, &json["id"]) && json["jsonrpc"] == "2.0");
            if let Request::CallTool { tool, arguments, .. } = request {
                assert!(json["method"] == "tools/call" && json["params"]["name"] == *tool);
                assert_eq!(json!(arguments), json["params"]["arguments"]);
            }
        }
        Message::Cancel(id) => assert!(is_id(&id, &json["params"]["requestId"]) && json.get("id").is_none()),
        Message::Invalid(Some(id), _) => assert!(is_id(&id, &json["id"])),
        Message::Invalid(None, _) => {}
        Message::Ignored => {
            assert!(json.get("id").is_none() || !json["method"].is_string(), "request ignored")
        }
    }
}
