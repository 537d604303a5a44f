//! Parses one input line as a JSON-RPC message from the MCP client.
//!
//! Nested values stay raw JSON, which is validated without recursion, so deep nesting can neither overflow
//! the stack nor prevent reading the request id.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json_rpc::{Id, JsonRpcError};
use crate::lines::{Line, MAX_LINE_BYTES};

pub enum Message {
    Request(Id, Request),
    Cancel(Id),
    Invalid(Option<Id>, JsonRpcError),
    /// Any other notification, or an unsolicited response. JSON-RPC forbids responding to either.
    Ignored,
}

pub enum Request {
    Initialize {
        revision: String,
        client_name: String,
    },
    Ping,
    ListTools,
    CallTool {
        tool: String,
        arguments: Option<Box<RawValue>>,
        progress_token: Option<Id>,
        thread_id: Option<String>,
    },
    /// A list request for an unsupported capability. Some MCP clients send it anyway and display any error.
    EmptyList {
        field: &'static str,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// Distinguishes `null` (`Some`) from an absent field (`None`).
fn deserialize_present<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl From<Line> for Message {
    fn from(line: Line) -> Self {
        match line {
            Line::Complete(bytes) => match parse_envelope(&bytes) {
                Ok(envelope) => envelope.into_message(),
                Err(error) => Self::Invalid(None, error),
            },
            Line::TooLong { head, tail } => Self::Invalid(
                recover_request_id(&String::from_utf8_lossy(&head), &String::from_utf8_lossy(&tail)),
                JsonRpcError::invalid_request(format!(
                    "The message is longer than {} MiB and was not read. Pass large content as a file.",
                    MAX_LINE_BYTES >> 20
                )),
            ),
        }
    }
}

fn parse_envelope(line: &[u8]) -> Result<Envelope<'_>, JsonRpcError> {
    if !line.trim_ascii_start().starts_with(b"{") {
        serde_json::from_slice::<&RawValue>(line).map_err(JsonRpcError::parse_error)?;
        return Err(JsonRpcError::invalid_request(
            "A message must be one JSON object per line, not a batch.",
        ));
    }
    serde_json::from_slice(line).map_err(|error| {
        if error.is_data() {
            JsonRpcError::invalid_request(error.to_string())
        } else {
            JsonRpcError::parse_error(error)
        }
    })
}

/// Extracts the id of an oversized request from before `params` in `head`, or from the end of `tail`.
/// Without the id, the MCP client would wait until its timeout.
fn recover_request_id(head: &str, tail: &str) -> Option<Id> {
    let parse_id = |object: String| Id::from_raw(parse_envelope(object.as_bytes()).ok()?.id?);
    let leading_id =
        head.find(r#""params""#).and_then(|offset| parse_id(format!(r#"{}"params":0}}"#, &head[..offset])));
    leading_id.or_else(|| {
        let (prefix, suffix) = tail.split_at(tail.rfind(r#""id""#)?);
        prefix.trim_end().ends_with(',').then(|| parse_id(format!("{{{suffix}")))?
    })
}

impl Envelope<'_> {
    fn into_message(self) -> Message {
        let method = parse_string(self.method);
        if method.is_none() && (self.result.is_some() || self.error.is_some()) {
            return Message::Ignored;
        }
        let id = self.id.and_then(Id::from_raw);
        let Some(method) = method else {
            return Message::Invalid(
                id,
                JsonRpcError::invalid_request("A request needs a `method`, as a string."),
            );
        };
        if self.id.is_none() {
            return parse_notification(&method, self.params);
        }
        let Some(id) = id else {
            return Message::Invalid(
                None,
                JsonRpcError::invalid_request("`id` must be a string or an integer."),
            );
        };
        if parse_string(self.jsonrpc).as_deref() != Some("2.0") {
            return Message::Invalid(Some(id), JsonRpcError::invalid_request("`jsonrpc` must be \"2.0\"."));
        }
        match parse_request(&method, self.params) {
            Ok(request) => Message::Request(id, request),
            Err(error) => Message::Invalid(Some(id), error),
        }
    }
}

fn parse_string(raw: Option<&RawValue>) -> Option<String> {
    serde_json::from_str(raw?.get()).ok()
}

fn parse_notification(method: &str, params: Option<&RawValue>) -> Message {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct CancelParams {
        request_id: Id,
    }

    match parse_params(params) {
        Ok(CancelParams { request_id }) if method == "notifications/cancelled" => Message::Cancel(request_id),
        _ => Message::Ignored,
    }
}

fn parse_request(method: &str, params: Option<&RawValue>) -> Result<Request, JsonRpcError> {
    match method {
        "initialize" => parse_initialize(params),
        "ping" => Ok(Request::Ping),
        "tools/list" => Ok(Request::ListTools),
        "tools/call" => parse_call_tool(params),
        "prompts/list" => Ok(Request::EmptyList { field: "prompts" }),
        "resources/list" => Ok(Request::EmptyList { field: "resources" }),
        "resources/templates/list" => Ok(Request::EmptyList { field: "resourceTemplates" }),
        _ => Err(JsonRpcError::method_not_found(method)),
    }
}

fn parse_initialize(params: Option<&RawValue>) -> Result<Request, JsonRpcError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        protocol_version: String,
        client_info: Option<ClientInfo>,
    }
    #[derive(Deserialize)]
    struct ClientInfo {
        name: Option<String>,
    }

    let Params { protocol_version, client_info } = parse_params(params)?;
    let client_name = client_info.and_then(|info| info.name).unwrap_or_default();
    Ok(Request::Initialize { revision: protocol_version, client_name })
}

fn parse_call_tool(params: Option<&RawValue>) -> Result<Request, JsonRpcError> {
    #[derive(Deserialize)]
    struct Params {
        name: String,
        arguments: Option<Box<RawValue>>,
        #[serde(rename = "_meta")]
        meta: Option<Meta>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Meta {
        progress_token: Option<Box<RawValue>>,
        thread_id: Option<Box<RawValue>>,
    }

    let Params { name, arguments, meta } = parse_params(params)?;
    let thread_id = meta.as_ref().and_then(|meta| serde_json::from_str(meta.thread_id.as_ref()?.get()).ok());
    let progress_token = meta.and_then(|meta| Id::from_raw(&meta.progress_token?));
    Ok(Request::CallTool { tool: name, arguments, progress_token, thread_id })
}

fn parse_params<T: DeserializeOwned>(params: Option<&RawValue>) -> Result<T, JsonRpcError> {
    let params = params.map_or("{}", RawValue::get);
    if !params.starts_with('{') {
        return Err(JsonRpcError::invalid_params("expected an object"));
    }
    serde_json::from_str(params).map_err(JsonRpcError::invalid_params)
}
