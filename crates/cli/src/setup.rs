//! `melbis-mcp setup`: adds this server to the configuration of MCP clients.

mod changes;
mod document;
mod entry;
mod json;
mod mcp_clients;
mod record;
mod toml;
mod yaml;

use std::path::Path;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use melbis_session::{Connection, canonicalize_path};

use crate::ServerOptions;
use changes::Changes;
use document::{Document, TextFile};
use entry::Entry;
pub(crate) use mcp_clients::McpClient;
pub(crate) use record::check_entries;

const SECTION_START: &str = "<!-- melbis-mcp -->";
const SECTION_END: &str = "<!-- /melbis-mcp -->";

/// Add this server, pinned to one store, to the configuration of MCP clients
#[derive(Args)]
pub(crate) struct Setup {
    /// The MCP clients [default: those installed on this computer]
    #[arg(value_name = "CLIENT", ignore_case = true)]
    clients: Vec<McpClient>,
    /// Discard the store and the flags of an existing entry instead of keeping them
    #[arg(long)]
    reset: bool,
}

impl Setup {
    pub fn run_command(self, options: ServerOptions) -> Result<()> {
        let clients = if self.clients.is_empty() { McpClient::list_installed() } else { self.clients };
        ensure!(
            !clients.is_empty(),
            "No MCP client was found on this computer. Name one of: {}",
            McpClient::format_names(McpClient::value_variants())
        );
        let working_directory = canonicalize_path(&std::env::current_dir()?);
        // At every start, the Melbis desktop application overwrites MCP client files in its store directories.
        let project = Some(working_directory.as_path())
            .filter(|working_directory| !Connection::is_desktop_app_directory(working_directory));

        let mut failure_count = 0;
        for &client in &clients {
            if let Err(error) = set_up_client(
                client,
                options.clone(),
                self.reset,
                &working_directory,
                project.filter(|_| client.has_project_files()),
            ) {
                eprintln!("{}: {error:#}", client.get_display_name());
                failure_count += 1;
            }
        }
        ensure!(
            failure_count == 0,
            "{failure_count} of {} could not be set up. Fix the errors, and run setup again",
            clients.len()
        );
        if let Some(project) = project.filter(|_| clients.iter().any(|client| client.has_project_files())) {
            update_agents_md(project)?;
            println!("Start your agent in {}, and trust that directory when it asks.", project.display());
        }
        Ok(())
    }
}

fn set_up_client(
    client: McpClient,
    mut options: ServerOptions,
    reset: bool,
    working_directory: &Path,
    project: Option<&Path>,
) -> Result<()> {
    let Some(file) = client.get_config_path(project) else {
        let entry = Entry::new(options, working_directory)?;
        let key = entry::find_key(&entry.get_store_name(), |_| true)?;
        return apply_changes(client, changes::configure_cherry_studio(&Entry { key, ..entry }));
    };
    let servers = Document::load_file(file.clone())?;
    let get_command =
        |key: &str| servers.get_value(&[client.get_servers_key(), key]).map(entry::extract_command_line);
    // A project has one melbis-mcp entry, for any store. User-level configuration has one per store.
    let key = if project.is_some() {
        entry::find_key("", |key| get_command(key).is_none_or(|command| entry::is_melbis_command(&command)))?
    } else {
        let entry = Entry::new(options.clone(), working_directory)?;
        let is_for_store =
            |command: Vec<String>| entry::is_melbis_command(&command) && entry.has_same_store(&command);
        entry::find_key(&entry.get_store_name(), |key| get_command(key).is_none_or(is_for_store))?
    };
    let existing = get_command(&key).filter(|_| !reset);
    if let Some(command) = &existing {
        options = entry::inherit_flags(options, command)?;
    }
    let entry = Entry { key, ..Entry::new(options, working_directory)? };
    apply_changes(client, client.plan_changes(servers, &entry, project)?)?;
    let hint = existing.map_or("", |_| " (--reset discards the previous flags)");
    println!("{}: `{}` runs with {}{hint}", client.get_display_name(), entry.key, entry.arguments.join(" "));
    record::save_record(client, file, &entry)
}

fn apply_changes(client: McpClient, Changes { files, hint }: Changes) -> Result<()> {
    for file in files {
        let status = if file.save_if_changed()? { "wrote" } else { "no change to" };
        println!("{}: {status} {}", client.get_display_name(), file.path.display());
    }
    if let Some(hint) = hint {
        println!("{}: {hint}", client.get_display_name());
    }
    Ok(())
}

/// Adds or updates the melbis-mcp section of the project's `AGENTS.md`, preserving the other text.
fn update_agents_md(project: &Path) -> Result<()> {
    let mut file = TextFile::load_file(project.join("AGENTS.md"))?;
    let section = format!("{SECTION_START}\n{}{SECTION_END}", include_str!("setup/agents.md"));
    let section_range = file
        .text
        .find(SECTION_END)
        .and_then(|end| Some(file.text[..end].rfind(SECTION_START)?..end + SECTION_END.len()));
    match section_range {
        Some(section_range) => file.text.replace_range(section_range, &section),
        None if file.text.is_empty() => file.text = section + "\n",
        None => file.text = format!("{}\n\n{section}\n", file.text.trim_end_matches('\n')),
    }
    if file.save_if_changed()? {
        println!("Wrote {}", file.path.display());
    }
    Ok(())
}
