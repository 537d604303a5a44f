//! `melbis-mcp install`.

mod bundle;
#[cfg(unix)]
mod local;
mod server;

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use melbis_engine_client::Address;

use crate::ssh::SshOptions;
pub(crate) use server::probe_engine;

/// Install, upgrade or uninstall the engine in a store's site
#[derive(Args)]
pub(crate) struct Install {
    #[command(flatten)]
    ssh: SshOptions,
    /// The site root, such as /var/melbis/www; with --server, on the server [default: auto-detected]
    #[arg(long, value_name = "SITE", required_unless_present = "server")]
    root: Option<String>,
    /// The store's address, at which the new engine is checked [default: the server's domain]
    #[arg(long, requires = "server", value_parser = Address::parse)]
    url: Option<Address>,
    /// Remove the engine. Its journal stays in the database
    #[arg(long)]
    uninstall: bool,
}

impl Install {
    pub async fn run_command(self) -> Result<()> {
        if self.ssh.server.is_some() {
            return self.apply_remote().await;
        }
        let root = self.root.context("specify the site with --root")?;
        print_summary(&root, self.uninstall, apply_local(root.as_ref(), self.uninstall)?);
        Ok(())
    }

    async fn apply_remote(self) -> Result<()> {
        // Load the bundle first, so that a missing engine fails before the password prompt.
        let files = if self.uninstall { Vec::new() } else { bundle::load_bundle()? };
        let server = self.ssh.sign_in(None).await?.context("specify the server with --server")?;
        let site = server::RemoteSite::find_site(server, self.root.as_deref()).await?;
        match self.url {
            _ if self.uninstall => site.uninstall_engine().await?,
            Some(address) => site.install_engine(&files, &address).await?,
            None => site.install_engine(&files, &site.guess_address().await?).await?,
        }
        print_summary(&site.root, self.uninstall, site.has_engine);
        Ok(())
    }
}

fn print_summary(site: &str, uninstall: bool, was_installed: bool) {
    let version = env!("CARGO_PKG_VERSION");
    match (uninstall, was_installed) {
        (false, false) => println!(
            "The engine {version} is installed in {site}.\n\
             Next, on each user's computer: melbis-mcp login URL --user LOGIN --store DIR, then melbis-mcp doctor."
        ),
        (false, true) => println!("The engine in {site} is now {version}."),
        (true, true) => {
            println!("The engine is removed from {site}. Its journal tables, named <prefix>_mcp_*, remain.")
        }
        (true, false) => println!("{site} has no engine."),
    }
}

#[cfg(unix)]
fn apply_local(site: &Path, uninstall: bool) -> Result<bool> {
    if uninstall { local::uninstall_engine(site) } else { local::install_engine(site) }
}

#[cfg(not(unix))]
fn apply_local(_: &Path, _: bool) -> Result<bool> {
    anyhow::bail!("--root works only on the store's Linux server. On this computer, use --server")
}
