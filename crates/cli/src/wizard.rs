//! The setup wizard, which runs when a user starts `melbis-mcp` on a terminal with no arguments.
//!
//! Each step is printed and then run as a separate subcommand, so that the user can repeat it.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use melbis_engine_client::Address;
use melbis_session::{Run, StoreList, canonicalize_path, credentials, get_home_directory, write_atomically};

use crate::install::probe_engine;
use crate::login::prompt_desktop_app_directory;
use crate::setup::McpClient;
use crate::terminal::{parse_input_path, prompt_line, prompt_secret, prompt_yes_no};

/// Whether a user, rather than an MCP client, started the process with no arguments.
pub(crate) fn should_run() -> bool {
    let is_interactive = || std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    std::env::args_os().len() == 1 && is_interactive() && Run::from_env() == Ok(None)
}

pub(crate) async fn run_wizard() -> Result<()> {
    println!("melbis-mcp lets an AI agent work in a Melbis Shop store. Ctrl-C exits at any time.\n");
    println!("  1  Try it on a demo shop, on this computer\n  2  Connect my store\n");
    let mut wizard = Wizard { password_file: credentials::get_password_path() };
    let result = loop {
        match prompt_line("Choose", Some("1"))?.as_str() {
            "1" => break wizard.set_up_demo(),
            "2" => break wizard.set_up_store().await,
            _ => {}
        }
    };
    // A console window opened by a double click closes on exit, before the user can read it.
    if cfg!(windows) {
        result.as_ref().inspect_err(|error| eprintln!("{error:#}")).ok();
        prompt_line("Press Enter to close", Some(""))?;
    }
    result
}

struct Wizard {
    password_file: Option<PathBuf>,
}

impl Wizard {
    fn set_up_demo(&self) -> Result<()> {
        let directory = canonicalize_path(&parse_input_path(&prompt_line(
            "Directory for the demo",
            Some("melbis-demo"),
        )?));
        let directory_argument = directory.to_string_lossy();
        ensure!(self.run_subcommand(None, &["demo", &directory_argument])?, "The demo did not run");
        println!("\nOr configure an MCP client now.");
        self.set_up_mcp_clients(&directory, &["--demo", &directory_argument])
    }

    async fn set_up_store(&mut self) -> Result<()> {
        let address = loop {
            match Address::parse(&prompt_line("The store's address, such as shop.example", None)?) {
                Ok(address) => break address,
                Err(refusal) => println!("{}", refusal.message),
            }
        };
        if let Err(refusal) = probe_engine(&address).await {
            println!("The engine does not respond at that address.\n  {}", refusal.message);
            ensure!(
                prompt_yes_no("Install it now, over SSH?", true)?,
                "Run melbis-mcp again once it is installed"
            );
            self.install_engine(&address)?;
        }
        self.log_in(&address)?;
        let store_list = StoreList::load_from_disk()?;
        let directory =
            &store_list.get_last_opened().map_or_else(get_home_directory, |store| store.directory.clone());
        self.set_up_mcp_clients(directory, &["--store", &directory.to_string_lossy()])?;
        ensure!(
            self.run_subcommand(None, &["doctor"])?,
            "Fix the failures above, then run `melbis-mcp doctor` again"
        );
        println!("\nSetup is complete. Ask your agent to connect to the store.");
        Ok(())
    }

    fn install_engine(&self, address: &Address) -> Result<()> {
        retry_until_success(|| {
            let server = prompt_line(
                "The server, as [USER@]HOST[:PORT]",
                Some(&format!("root@{}", address.get_hostname())),
            )?;
            self.run_subcommand(None, &["install", "--server", &server, "--url", &address.to_string()])
        })
    }

    fn log_in(&mut self, address: &Address) -> Result<()> {
        let directory = prompt_desktop_app_directory()?.unwrap_or_default().to_string_lossy().into_owned();
        let needs_file = self.password_file.is_none() && !credentials::is_store_available(address);
        if needs_file {
            println!("This computer has no credential store for your key.");
            let is_confirmed =
                prompt_yes_no("Save your store password in a file that only you can read?", false)?;
            ensure!(
                is_confirmed,
                "Install a credential store, such as GNOME Keyring, and run melbis-mcp again"
            );
            self.password_file =
                Some(get_home_directory().join("passwords").join(address.get_authority().replace(':', "-")));
        }
        retry_until_success(|| {
            let (login, url) = (prompt_line("Your login in the store", None)?, address.to_string());
            let new_password_file = self.password_file.as_ref().filter(|_| needs_file);
            if let Some(file) = new_password_file {
                write_atomically(file, prompt_secret(&format!("Password of {login}"))?.as_bytes())?;
            }
            let store_flags = if directory.is_empty() { &[][..] } else { &["--store", &directory] };
            let is_signed_in =
                self.run_subcommand(None, &[&["login", &url, "--user", &login], store_flags].concat())?;
            new_password_file.filter(|_| !is_signed_in).map(std::fs::remove_file).transpose()?;
            Ok(is_signed_in)
        })
    }

    fn set_up_mcp_clients(&self, directory: &Path, flags: &[&str]) -> Result<()> {
        println!("\nSupported MCP clients: {}", McpClient::format_names(McpClient::value_variants()));
        let installed_names = McpClient::format_names(&McpClient::list_installed());
        retry_until_success(|| {
            let input = prompt_line(
                "Which do you use? (or `none`)",
                Some(installed_names.as_str()).filter(|names| !names.is_empty()),
            )?;
            let client_names: Vec<_> = input.split([',', ' ']).filter(|name| !name.is_empty()).collect();
            Ok(client_names == ["none"]
                || self.run_subcommand(Some(directory), &[&["setup"], &client_names[..], flags].concat())?)
        })
    }

    /// Runs this executable with `arguments`, in `directory` if there is one. Returns whether it succeeded.
    fn run_subcommand(&self, directory: Option<&Path>, arguments: &[&str]) -> Result<bool> {
        let format_argument = |argument: &&str| {
            if argument.contains(' ') { format!(" \"{argument}\"") } else { format!(" {argument}") }
        };
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).env("MELBIS_HOME", canonicalize_path(&get_home_directory()));
        if let Some(file) = &self.password_file {
            command.env("MELBIS_PASSWORD_FILE", canonicalize_path(file));
        }
        if let Some(directory) = directory {
            command.current_dir(directory);
        }
        println!("\n> melbis-mcp{}", arguments.iter().map(format_argument).collect::<String>());
        Ok(command.status()?.success())
    }
}

fn retry_until_success(mut attempt: impl FnMut() -> Result<bool>) -> Result<()> {
    while !attempt()? {
        ensure!(prompt_yes_no("Try again?", true)?, "Run melbis-mcp again to continue");
    }
    Ok(())
}
