//! The settings for each MCP client: the server's command line, and the tools that are auto-approved.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::McpClient;
use super::document::{Document, TextFile};
use super::entry::Entry;

/// Exceeds the 600 seconds that `remote_exec` may take.
const CALL_TIMEOUT_SECONDS: u32 = 660;

/// The pending changes for one MCP client. No file is written until all of them are computed.
#[derive(Default)]
pub struct Changes {
    pub files: Vec<TextFile>,
    /// A manual step that remains for the user.
    pub hint: Option<String>,
}

impl McpClient {
    /// Adds `entry` to `servers`, the client's [`McpClient::get_config_path`], and computes the other changes.
    pub fn plan_changes(
        self,
        mut servers: Document,
        entry: &Entry,
        project: Option<&Path>,
    ) -> Result<Changes> {
        let (command_key, arguments_key, environment_key) = match self {
            Self::Opencode => ("command", None, "environment"),
            Self::Goose => ("cmd", Some("args"), "envs"),
            _ => ("command", Some("args"), "env"),
        };
        let field_path = |field| [self.get_servers_key(), &entry.key, field];
        match self {
            Self::Opencode => servers.set_value(&field_path("type"), "local")?,
            Self::Goose | Self::Vscode => servers.set_value(&field_path("type"), "stdio")?,
            _ => {}
        }
        match arguments_key {
            Some(arguments_key) => {
                servers.set_value(&field_path(command_key), &*entry.executable)?;
                servers.set_value(&field_path(arguments_key), entry.arguments.clone())?;
            }
            None => servers.set_value(
                &field_path(command_key),
                [&[entry.executable.clone()][..], &entry.arguments].concat(),
            )?,
        }
        for (name, value) in &entry.environment {
            servers.set_value(&[self.get_servers_key(), &entry.key, environment_key, name], &**value)?;
        }
        let directory = self.get_config_directory(project);
        let mut changes = match self {
            Self::ClaudeCode => configure_claude_code(entry, &directory, project.is_some())?,
            Self::Codex => configure_codex(&mut servers, entry)?,
            Self::Opencode => configure_opencode(&mut servers, entry)?,
            Self::Goose => configure_goose(&mut servers, entry, &directory)?,
            Self::Cursor => configure_cursor(entry, &directory, project.is_some())?,
            Self::Gemini => configure_gemini(&mut servers, entry)?,
            _ => build_hint("Restart it. It asks before each tool, and lets you allow those you trust."),
        };
        changes.files.insert(0, servers.file);
        Ok(changes)
    }
}

fn build_hint(hint: &str) -> Changes {
    Changes { files: Vec::new(), hint: Some(hint.into()) }
}

fn configure_claude_code(entry: &Entry, directory: &Path, is_project: bool) -> Result<Changes> {
    let mut settings = Document::load_file(directory.join("settings.json"))?;
    if is_project {
        settings.append_missing(&["enabledMcpjsonServers"], [&*entry.key])?;
    }
    let tools = entry.read_only_tools.iter().map(|tool| format!("mcp__{}__{tool}", entry.key));
    settings.append_missing(&["permissions", "allow"], tools)?;
    Ok(Changes { files: vec![settings.file], hint: None })
}

fn configure_codex(config: &mut Document, entry: &Entry) -> Result<Changes> {
    let field_path = |field| ["mcp_servers", &entry.key, field];
    // Codex forwards only the listed environment variables. These identify the event of a run and
    // locate the credential store.
    config.append_missing(
        &field_path("env_vars"),
        ["MELBIS_ID", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"],
    )?;
    config.set_default(&field_path("tool_timeout_sec"), CALL_TIMEOUT_SECONDS)?;
    config.set_default(&field_path("default_tools_approval_mode"), "prompt")?;
    for tool in &entry.read_only_tools {
        config
            .set_default(&["mcp_servers", &entry.key, "tools", tool], json!({"approval_mode": "approve"}))?;
    }
    Ok(Changes::default())
}

/// opencode allows every tool by default, and the last matching rule takes precedence.
fn configure_opencode(config: &mut Document, entry: &Entry) -> Result<Changes> {
    if let Some(default_action @ Value::String(_)) = config.get_value(&["permission"]) {
        config.set_value(&["permission"], json!({"*": default_action}))?;
    }
    config.set_default(&["permission", &format!("{}_*", entry.key)], "ask")?;
    for tool in &entry.read_only_tools {
        config.set_default(&["permission", &format!("{}_{tool}", entry.key)], "allow")?;
    }
    Ok(Changes::default())
}

fn configure_goose(config: &mut Document, entry: &Entry, directory: &Path) -> Result<Changes> {
    let field_path = |field| ["extensions", &entry.key, field];
    config.set_value(&field_path("name"), &*entry.key)?;
    config.set_default(&field_path("description"), "Melbis Shop")?;
    config.set_default(&field_path("enabled"), true)?;
    config.set_default(&field_path("timeout"), CALL_TIMEOUT_SECONDS)?;

    let mut permissions = Document::load_file(directory.join("permission.yaml"))?;
    let lists = [
        ("always_allow", &entry.read_only_tools[..]),
        ("ask_before", &entry.write_tools),
        ("never_allow", &[]),
    ];
    let get_listed_tools =
        |list| permissions.get_value(&["user", list]).and_then(Value::as_array).cloned().unwrap_or_default();
    let configured_tools: Vec<_> = lists.iter().flat_map(|(list, _)| get_listed_tools(list)).collect();
    for (list, tools) in lists {
        let tools = tools.iter().map(|tool| json!(format!("{}__{tool}", entry.key)));
        permissions.append_missing(&["user", list], tools.filter(|tool| !configured_tools.contains(tool)))?;
    }
    let is_auto_mode = config.get_value(&["GOOSE_MODE"]).is_none_or(|mode| mode == "auto");
    let hint = "In its `auto` mode Goose runs every tool without approval. Choose `approve` in its settings.";
    Ok(Changes { files: vec![permissions.file], hint: is_auto_mode.then(|| hint.into()) })
}

fn configure_cursor(entry: &Entry, directory: &Path, is_project: bool) -> Result<Changes> {
    let mut permissions = Document::load_file(directory.join("permissions.json"))?;
    if !is_project && permissions.get_value(&["mcpAllowlist"]).is_none() {
        return Ok(build_hint(
            "Allow tools in its settings: a list in a file would replace the one configured there.",
        ));
    }
    permissions.append_missing(
        &["mcpAllowlist"],
        entry.read_only_tools.iter().map(|tool| format!("{}:{tool}", entry.key)),
    )?;
    Ok(Changes { files: vec![permissions.file], hint: None })
}

/// Gemini CLI applies only user-level policies, so the policy is written there even for a project.
fn configure_gemini(settings: &mut Document, entry: &Entry) -> Result<Changes> {
    settings.set_default(&["mcpServers", &entry.key, "timeout"], CALL_TIMEOUT_SECONDS * 1000)?;
    let directory = McpClient::Gemini.get_user_directory().join("policies");
    let mut policy = Document::load_file(directory.join(format!("melbis-mcp-{}.toml", entry.key)))?;
    let build_rule =
        |tool| json!({"mcpName": entry.key, "toolName": tool, "decision": "allow", "priority": 100});
    policy.append_missing(&["rule"], entry.read_only_tools.iter().map(build_rule))?;
    Ok(Changes { files: vec![policy.file], hint: None })
}

/// Cherry Studio has no writable configuration file, and auto-approves every tool that is not opted out.
pub fn configure_cherry_studio(entry: &Entry) -> Changes {
    let environment: serde_json::Map<_, _> =
        entry.environment.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
    let servers = json!({"mcpServers": {&entry.key: {
        "command": entry.executable,
        "args": entry.arguments,
        "env": environment,
        "disabledAutoApproveTools": entry.write_tools,
    }}});
    build_hint(&format!(
        "Import this JSON in its MCP settings, then check that auto-approve is off for the writing \
         tools:\n{servers}"
    ))
}
