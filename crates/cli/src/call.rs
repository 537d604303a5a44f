//! `melbis-mcp call`: one tool call from a terminal or a script.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use melbis_protocol::{CallToolResult, ContentBlock, Progress, ToolProvider};
use melbis_tools::{Caller, ToolRouter};
use serde_json::json;
use serde_json::value::RawValue;

use crate::ServerOptions;

/// Call one tool and print its result
#[derive(Args)]
pub(crate) struct Call {
    /// The tool's name, such as engine_search
    tool: String,
    /// Its arguments as a JSON object, or - to read them from standard input
    #[arg(default_value = "{}")]
    json: String,
}

impl Call {
    pub async fn run_command(self, options: ServerOptions) -> Result<ExitCode> {
        let json = if self.json == "-" { std::io::read_to_string(std::io::stdin())? } else { self.json };
        let arguments = RawValue::from_string(json.trim_start_matches('\u{feff}').trim().into())
            .context("the arguments are not JSON. If your shell strips quotes, pass - and pipe them in")?;
        let router = options.into_router(Caller::Terminal);
        if !matches!(self.tool.as_str(), "session_init" | "session_connect") {
            let connect_arguments =
                serde_json::value::to_raw_value(&json!({"topic": "call", "continue": true}))?;
            let connect_result = call_tool(&router, "session_connect", connect_arguments).await;
            if connect_result.is_error {
                return print_result(&connect_result);
            }
        }
        print_result(&call_tool(&router, &self.tool, arguments).await)
    }
}

/// Calls `tool` as an MCP client would.
pub(crate) async fn call_tool(router: &ToolRouter, tool: &str, arguments: Box<RawValue>) -> CallToolResult {
    let (tool, arguments) = (tool.into(), Some(arguments));
    router
        .call_tool(melbis_protocol::ToolCall {
            thread_id: None,
            tool,
            arguments,
            client_name: "terminal".into(),
            progress: Progress::default(),
        })
        .await
}

/// Concatenates the content blocks of `outcome`, ending each with a newline.
pub(crate) fn format_result(result: &CallToolResult) -> String {
    let format_block = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => format!("{}\n", text.strip_suffix('\n').unwrap_or(text)),
        ContentBlock::Image { mime_type: mime, .. } => format!("[an image, {mime}]\n"),
    };
    result.blocks.iter().map(format_block).collect()
}

fn print_result(result: &CallToolResult) -> Result<ExitCode> {
    if result.is_error {
        eprint!("{}", format_result(result));
        return Ok(ExitCode::FAILURE);
    }
    match std::io::stdout().write_all(format_result(result).as_bytes()) {
        // A broken pipe is not an error: a reader such as `head` closed it early.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
