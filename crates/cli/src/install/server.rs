//! `install --server`: installs into a site on another machine, over SSH.
//!
//! The new directory is uploaded and tested in a staging directory that the web server cannot read, then
//! renamed. The old directory is kept until the new engine has responded at its public address.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use melbis_engine::gateway::{DIRECTORY, EXECUTABLE_PATH, VERSION_LINE};
use melbis_engine_client::{Account, Address, Client, GATEWAY_ENDPOINT, Http, TokenFolder};
use melbis_remote::{ExecStatus, Server, quote_shell_argument};
use melbis_wire::session::SignIn;
use melbis_wire::{Code, Key, Refusal};

use super::bundle::BundleFile;
use crate::terminal::escape_control_chars;

const STEP_TIMEOUT: Duration = Duration::from_secs(120);
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// A site on a server with an authenticated SSH session.
pub struct RemoteSite {
    server: Server,
    pub root: String,
    pub has_engine: bool,
}

impl RemoteSite {
    pub async fn find_site(server: Server, root: Option<&str>) -> Result<Self> {
        let root = run_step(&server, "find_site", root.as_slice()).await?;
        let has_engine = run_step(&server, "is_installed", &[&root]).await? == "yes";
        Ok(Self { server, root, has_engine })
    }

    /// Derives the site's public address from the server's configured domain, or else from its SSH hostname.
    pub async fn guess_address(&self) -> Result<Address> {
        let domain = run_step(&self.server, "find_domain", &[&self.root]).await?;
        let hostname = if domain.is_empty() { &self.server.address().host } else { &domain };
        Address::parse(hostname).context("specify the store's public address with --url")
    }

    pub async fn install_engine(&self, files: &[BundleFile], address: &Address) -> Result<()> {
        let directories =
            files.iter().filter_map(|file| Some(format!("new/{}", file.path.rsplit_once('/')?.0)));
        let directories: BTreeSet<_> = directories.collect();
        let arguments: Vec<_> = [&self.root].into_iter().chain(&directories).map(String::as_str).collect();
        let staging_directory = run_step(&self.server, "create_staging_directory", &arguments).await?;
        let install_result = tokio::select! {
            install_result = self.deploy_and_verify(&staging_directory, files, address) => install_result,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("Interrupted.")),
        };
        let Err(error) = install_result else {
            return run_step(&self.server, "remove_staging_directory", &[&staging_directory]).await.map(drop);
        };
        match run_step(&self.server, "roll_back_install", &[&staging_directory, &self.root]).await {
            Ok(_) => bail!("{error:#}\nThe site is as it was before."),
            Err(rollback_error) => {
                bail!("{error:#}\nThe rollback failed too: {rollback_error:#}\nRun install again.")
            }
        }
    }

    async fn deploy_and_verify(
        &self,
        staging_directory: &str,
        files: &[BundleFile],
        address: &Address,
    ) -> Result<()> {
        let megabytes = files.iter().map(|file| file.content.len()).sum::<usize>().div_ceil(1 << 20);
        println!("Uploading {megabytes} MiB to {} on {}…", self.root, self.server.address());
        for BundleFile { path, content, .. } in files {
            self.server
                .upload_file(&format!("{staging_directory}/new/{path}"), content.len() as u64, &**content)
                .await?;
        }
        let modes: Vec<_> =
            files.iter().flat_map(|file| [format!("{:o}", file.mode), file.path.clone()]).collect();
        let swap_arguments = [staging_directory, &self.root, VERSION_LINE.trim()].into_iter();
        run_step(
            &self.server,
            "activate_engine",
            &swap_arguments.chain(modes.iter().map(String::as_str)).collect::<Vec<_>>(),
        )
        .await?;

        println!("Checking it at {address}…");
        probe_engine(address).await.map_err(|refusal| {
            anyhow::anyhow!(
                "The check failed. If {address} is not the store's address, specify it with --url.\n{refusal}"
            )
        })
    }

    pub async fn uninstall_engine(&self) -> Result<()> {
        if self.has_engine {
            let staging_directory = run_step(&self.server, "create_staging_directory", &[&self.root]).await?;
            run_step(&self.server, "uninstall_engine", &[&staging_directory, &self.root]).await?;
        }
        Ok(())
    }
}

/// Calls `function` of `server.sh` with `arguments`, and returns its last line of output.
async fn run_step(server: &Server, function: &str, arguments: &[&str]) -> Result<String> {
    let quoted_arguments: Vec<_> = arguments.iter().map(|argument| quote_shell_argument(argument)).collect();
    let definitions = concat!(include_str!("../sites.sh"), include_str!("server.sh"));
    let script = format!(
        "engine_directory={DIRECTORY} executable_path={EXECUTABLE_PATH}\n{definitions}\n{function} {}",
        quoted_arguments.join(" ")
    );
    let mut output = Vec::new();
    let exec_result = server.execute_script(&script, STEP_TIMEOUT, 64 << 10, &mut output).await?;
    let result = String::from_utf8_lossy(&output).lines().last().unwrap_or_default().to_owned();
    match exec_result.status {
        ExecStatus::Exited(0) => Ok(result),
        ExecStatus::Exited(_) => bail!("On {}: {}", server.address(), escape_control_chars(&result)),
        _ => bail!("{} stopped responding", server.address()),
    }
}

/// Signs in with a dummy account. An authentication failure proves that the engine ran, received the
/// request headers and read the database.
pub(crate) async fn probe_engine(address: &Address) -> Result<(), Refusal> {
    let account = Account {
        address: address.clone(),
        endpoint: GATEWAY_ENDPOINT.into(),
        login: "melbis-mcp install check".into(),
        key: Key::new_random(),
        tokens: std::sync::Arc::new(TokenFolder::new("")),
    };
    let client = Client::new(account, Http::new_network());
    match tokio::time::timeout(CHECK_TIMEOUT, client.send(&SignIn::default())).await {
        Ok(Err(refusal)) if !matches!(refusal.code, Code::WrongPassword | Code::TooManyAttempts) => {
            Err(refusal)
        }
        Ok(_) => Ok(()),
        Err(_) => {
            Err(Refusal::new(Code::Timeout, format!("{address} did not respond within {CHECK_TIMEOUT:?}.")))
        }
    }
}
