//! `melbis-mcp demo`: creates the demo store, runs sample tool calls, and prints how to add an MCP client.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use melbis_session::{EmbeddedStore, canonicalize_path};
use melbis_tools::{Caller, ToolRouter};
use serde_json::{Value, json};

use crate::{ServerOptions, call};

const MAX_DISPLAYED_LINES: usize = 8;
const MAX_DISPLAYED_CHARS: usize = 300;

/// Create the demo store, run sample tool calls, and print how to connect an agent
#[derive(Args)]
pub(crate) struct Demo {
    /// The directory of the demo store
    #[arg(default_value = "melbis-demo")]
    pub dir: PathBuf,
    /// Then serve the storefront until Ctrl-C
    #[arg(long)]
    serve: bool,
}

impl Demo {
    pub async fn run_command(self) -> Result<()> {
        let options = ServerOptions { demo: Some(self.dir.clone()), ..ServerOptions::default() };
        run_tour(&options.into_router(Caller::Terminal)).await?;

        let (executable, directory) = (std::env::current_exe()?, canonicalize_path(&self.dir));
        let server_command = format!("\"{}\" --demo \"{}\"", executable.display(), directory.display());
        println!("The changes were undone. To connect an agent, run one of these:\n");
        println!("  claude mcp add melbis -- {server_command}");
        println!("  codex mcp add melbis -- {server_command}");
        if self.serve { serve_storefront(&self.dir).await } else { Ok(()) }
    }
}

async fn run_tour(router: &ToolRouter) -> Result<()> {
    let run_step = async |title: &str, tool: &str, arguments: Value| -> Result<Value> {
        println!("# {title}\n> {tool} {arguments}");
        let result = call::call_tool(router, tool, serde_json::value::to_raw_value(&arguments)?).await;
        let result_text = call::format_result(&result);
        ensure!(!result.is_error, "{}", result_text.trim_end());
        let max_lines = if tool == "session_connect" { 1 } else { MAX_DISPLAYED_LINES };
        for line in result_text.lines().take(max_lines) {
            let ellipsis = if line.chars().count() > MAX_DISPLAYED_CHARS { "…" } else { "" };
            println!("  {line:.MAX_DISPLAYED_CHARS$}{ellipsis}");
        }
        println!();
        Ok(serde_json::from_str(result_text.lines().next().unwrap_or_default())?)
    };
    let price_query = json!({"pool": [{"do": "select", "sql": "SELECT name, price FROM {DBNICK}_store WHERE id IN (1, 16)"}]});
    let edit = json!({"path": "templates/default/units/leaf_page_home/main.htm", "old": "</h1>", "new": ", half price!</h1>"});
    let unfiltered_update = json!({"do": "modify", "sql": "UPDATE {DBNICK}_store SET price = price / 2"});

    run_step("Sign in", "session_connect", json!({"topic": "tour", "continue": true})).await?;
    run_step("Find the home page's headline", "engine_search", json!({"keyword": "<h1>", "path": "home"}))
        .await?;
    let edit_result = run_step("Edit it", "engine_source_edit", json!({"edits": [edit]})).await?;
    let update_result = run_step(
        "Halve a price, and forget the WHERE",
        "engine_db_execute",
        json!({"pool": [unfiltered_update]}),
    )
    .await?;
    run_step("Show the diff", "engine_change_list", json!({"id": update_result["change"], "diff": true}))
        .await?;
    run_step(
        "Undo both changes",
        "engine_change_undo",
        json!({"ids": [edit_result["change"], update_result["change"]]}),
    )
    .await?;
    run_step("Check the prices", "engine_db_select", price_query).await?;
    Ok(())
}

/// Serves the storefront on loopback until Ctrl-C. The web server exits with this process, even on a crash.
async fn serve_storefront(directory: &Path) -> Result<()> {
    let demo = melbis_demo::Demo::new(directory);
    demo.get_connection_params(None)?;
    let mut printed_address = None;
    loop {
        // An agent on the same demo may own the web server. If that agent exits, this starts a new server.
        let address = demo.get_storefront_address()?;
        if printed_address.as_ref() != Some(&address) {
            println!(
                "\nThe storefront is at {} until Ctrl-C. It shows an agent's changes.",
                address.as_url()
            );
            printed_address = Some(address);
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
