//! `melbis-mcp open`: the companion. While it runs, it publishes which store is open, keeps the user's key
//! in memory, and grants agents SSH access to the server.

mod jobs;
mod masking;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use melbis_demo::Demo;
use melbis_engine_client::{Client, Http};
use melbis_remote::Server;
use melbis_session::companion::{CompanionConnection, Credentials, Listener, Request};
use melbis_session::{Connection, Store, StoreList, Target, canonicalize_path, credentials};
use melbis_wire::session::SignIn;
use melbis_wire::{Code, Key};
use tokio::task::JoinSet;

use self::masking::ServerSecrets;
use crate::ServerOptions;
use crate::ssh::SshOptions;
use crate::terminal::{escape_control_chars, prompt_optional_secret};

/// Timeout for verifying a typed password. The store may be down, and the user may need SSH to repair it.
const PASSWORD_CHECK_TIMEOUT: Duration = Duration::from_secs(10);

/// Keep a store open for agents until Ctrl-C; with --server, also grant them SSH access to its server
#[derive(Args)]
pub(crate) struct Open {
    /// The store's directory [default: the store opened last]
    #[arg(conflicts_with_all = ["store", "demo"])]
    dir: Option<PathBuf>,
    #[command(flatten)]
    ssh: SshOptions,
}

/// The state that the companion's request handlers share.
struct CompanionContext {
    credentials: Option<Credentials>,
    server: Option<Server>,
    secrets: ServerSecrets,
}

impl Open {
    pub async fn run_command(self, options: ServerOptions) -> Result<()> {
        let target = match self.dir.as_deref().map(|dir| (dir, Demo::from_existing_directory(dir))) {
            Some((_, Some(demo))) => Target::Embedded(Arc::new(demo)),
            Some((dir, None)) => Target::Pinned(dir.into()),
            None => options.to_target(),
        };
        let (store, credentials) = match &target {
            // The demo has its own keys. Create it now, so that its path can be canonicalized.
            Target::Embedded(demo) => (demo.get_connection_params(None).map(|_| demo.get_store())?, None),
            _ => {
                let store =
                    target.resolve_store().or_else(|refusal| find_unlisted_store(&target).ok_or(refusal))?;
                (store.clone(), find_credentials(&store, options.user).await?)
            }
        };
        let server = self.ssh.sign_in(Some(&store.directory)).await?;
        let listener = Listener::open_store(store.clone()).await?;
        if !matches!(target, Target::Embedded(_)) {
            StoreList::load_from_disk()?.record_opened(store.clone())?;
        }
        print_banner(&store, credentials.as_ref(), server.as_ref());
        serve_requests(listener, CompanionContext { credentials, server, secrets: ServerSecrets::default() })
            .await
    }
}

/// Accepts a store directory, such as one of the Melbis desktop application, that is not yet in the store
/// list. Opening it adds it to the list.
fn find_unlisted_store(target: &Target) -> Option<Store> {
    let Target::Pinned(directory) = target else { return None };
    let directory =
        Some(canonicalize_path(directory)).filter(|directory| Connection::is_store_directory(directory))?;
    Some(Store { name: directory.file_name()?.to_string_lossy().into(), directory })
}

/// Returns the saved key, or else prompts for the password and derives a key that stays in memory only.
async fn find_credentials(store: &Store, login: Option<String>) -> Result<Option<Credentials>> {
    let connection = Connection::load_settings(&store.directory)?;
    let Some(login) = login.or_else(|| connection.login.clone()) else { return Ok(None) };
    let authority = connection.address.get_authority();
    let key = match credentials::load_key(&login, &connection.address) {
        Ok(key) => key,
        Err(_) => {
            let password =
                prompt_optional_secret(&format!("Password of {login} in {authority} (Enter for none)"))?;
            if password.is_empty() {
                return Ok(None);
            }
            let key = Key::derive(&login, authority, &password);
            let client = Client::new(
                connection.create_account(&store.directory, login.clone(), key.clone()),
                Http::new_network(),
            );
            match tokio::time::timeout(PASSWORD_CHECK_TIMEOUT, client.send(&SignIn::default())).await {
                Ok(Err(refusal)) if refusal.code == Code::WrongPassword => return Err(refusal.into()),
                Ok(Err(refusal)) => println!("The store currently rejects agents.\n{refusal}"),
                Ok(Ok(_)) => {}
                Err(_) => println!("The store did not respond, so the password is not checked."),
            }
            key
        }
    };
    Ok(Some(Credentials { login, authority: authority.into(), key: key.to_secret_hex() }))
}

fn print_banner(store: &Store, credentials: Option<&Credentials>, server: Option<&Server>) {
    let user = credentials.map(|credentials| format!(" as {}", credentials.login)).unwrap_or_default();
    println!("{} is open{user} ({}).", store.name, store.directory.display());
    match server {
        Some(server) => println!("Agents may use {}. Each command is logged here.", server.address()),
        None => println!("Agents have no SSH access to its server; --server HOST enables it."),
    }
    println!("Ctrl-C closes it.");
}

async fn serve_requests(listener: Listener, context: CompanionContext) -> Result<()> {
    let (context, mut handlers) = (Arc::new(context), JoinSet::new());
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    let exit_message = loop {
        tokio::select! {
            exchange = listener.accept_connection() => drop(handlers.spawn(handle_request(exchange?, context.clone()))),
            Some(handler_result) = handlers.join_next() => {
                if let Ok(Some(next_store)) = handler_result {
                    break format!("Closed, as {} is being opened in another terminal.", escape_control_chars(&next_store.name));
                }
            }
            _ = &mut interrupted => break "Closed.".into(),
        }
    };
    handlers.shutdown().await;
    println!("{exit_message}");
    Ok(())
}

/// Handles one request. If it comes from a companion that replaces this one, returns that one's store.
async fn handle_request(exchange: CompanionConnection, context: Arc<CompanionContext>) -> Option<Store> {
    match exchange.receive_request().await.ok()? {
        Request::Credentials => exchange.send_response(async |_| Ok(&context.credentials)).await.ok()?,
        Request::Server { requester, job } => jobs::run_job(&exchange, &context, &requester, job).await,
        Request::Shutdown(next_store) => return Some(next_store),
    }
    None
}
