//! `tool_list`.

use melbis_wire::Permission;
use melbis_wire::tool::{self, AiCommand, AiTool};
use serde_json::Value;

use crate::prelude::*;

const SUMMARY_CHARS: usize = 160;

/// List the store's own AI tools, or with `unit` the commands and fields of one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    unit: Option<String>,
}

impl Tool for List {
    const NAME: &str = "tool_list";
    const ACCESS: Access = Access::from_command::<tool::List>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = tool::List { unit: self.unit.filter(|unit| !unit.is_empty()) };
        let tools = call.send_command(&command).await?;
        if let (Some(_), [AiTool { unit, path, descr, commands }]) = (command.unit, &tools[..]) {
            let commands = Vec::from_iter(commands.iter().map(describe_command));
            return Ok(ToolOutput::from_data(
                &json!({"unit": unit, "path": path, "descr": descr, "commands": commands}),
            ));
        }
        // The permission's path, without its last segment, is the window in which tools are managed.
        let permission = call.get_session().welcome.get_permission_path(Permission::ManageAgents);
        let window = permission.rsplit_once(" -> ").map_or(permission, |(window, _)| window);
        let hint = format!(
            "This store has no AI tools yet. The owner must create them in the Melbis desktop application, \
             under {window}."
        );
        let table =
            to_columnar_json(&["unit", "path", "descr", "may", "also"], tools.iter().map(summarize_tool));
        Ok(ToolOutput::from_data(&json!({"grant": window, "tools": table}))
            .with_text(if tools.is_empty() { hint } else { String::new() })
            .with_truncation_hint("Specify `unit`."))
    }
}

fn summarize_tool(tool: &AiTool) -> Value {
    let list_names = |is_allowed| {
        Vec::from_iter(
            tool.commands
                .iter()
                .filter(|command| command.is_granted == is_allowed)
                .map(|command| &command.name),
        )
    };
    let (allowed, denied) = (list_names(true), list_names(false));
    json!({"unit": tool.unit, "path": tool.path, "descr": truncate_description(&tool.descr), "may": allowed, "also": denied})
}

fn describe_command(command: &AiCommand) -> Value {
    let fields = command.params.iter().filter(|param| !param.is_files());
    let files = command.params.iter().find(|param| param.is_files());
    json!({
        "name": command.name, "descr": command.descr, "may": command.is_granted,
        "params": to_columnar_json(&["name", "type", "required", "default", "descr"], fields),
        "files": files.map(|files| json!({"required": files.required, "descr": files.descr})),
    })
}

/// Truncates `descr` to [`SUMMARY_CHARS`] at a sentence boundary, else a clause or word boundary.
fn truncate_description(descr: &str) -> &str {
    let Some((max_offset, _)) = descr.char_indices().nth(SUMMARY_CHARS) else { return descr };
    let prefix = &descr[..max_offset];
    let find_last =
        |separators: &[&str]| separators.iter().filter_map(|separator| prefix.rfind(separator)).max();
    let end = find_last(&[". ", "! ", "? ", "\n"])
        .map(|offset| offset + 1)
        .or_else(|| find_last(&["; ", ", ", ": "]));
    prefix[..end.or_else(|| find_last(&[" "])).unwrap_or(max_offset)].trim_end()
}
