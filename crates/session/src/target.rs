//! Store selection for a server, and lookup of the user's key for that store.

use std::path::PathBuf;
use std::sync::Arc;

use melbis_engine_client::{Account, Address, Client, Http};
use melbis_wire::{Code, Hint, Key, Refusal};
use serde::Serialize;

use crate::companion::{self, Credentials};
use crate::{Connection, Store, StoreList, credentials};

/// The store that a server was started for. The agent cannot select one.
#[derive(Clone)]
pub enum Target {
    /// The last opened store.
    LastOpened,
    /// The store in this directory, which must be in the store list.
    Pinned(PathBuf),
    /// A store that runs in this process.
    Embedded(Arc<dyn EmbeddedStore>),
}

/// A store whose engine runs in this process, as the demo's does.
pub trait EmbeddedStore: Send + Sync {
    /// Returns its name and directory, without disk access.
    fn get_store(&self) -> Store;

    /// Creates the store if it is absent, and returns the parameters for `login` or its default user.
    fn get_connection_params(&self, login: Option<&str>) -> Result<ConnectionParams, Refusal>;

    /// Returns the storefront's address. The first call may start a web server.
    fn get_storefront_address(&self) -> Result<Address, Refusal>;
}

/// The parameters required to sign in.
pub struct ConnectionParams {
    pub account: Account,
    pub http: Http,
    pub origin: CredentialSource,
    /// The maximum total size of the files in one request, in bytes.
    pub max_file_size: u64,
}

/// The source of the login and the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CredentialSource {
    /// The running companion.
    #[serde(rename = "program")]
    Companion,
    /// The settings that `melbis-mcp login` saved.
    Settings,
}

impl Target {
    pub fn is_pinned(&self) -> bool {
        !matches!(self, Self::LastOpened)
    }

    /// Returns the storefront address of the store that `client` is connected to.
    pub async fn get_storefront_address(&self, client: &Client) -> Result<Address, Refusal> {
        let Self::Embedded(embedded) = self.clone() else { return Ok(client.account().address.clone()) };
        tokio::task::spawn_blocking(move || embedded.get_storefront_address())
            .await
            .map_err(Refusal::from_internal_error)?
    }

    /// Returns the store that a sign-in would currently use.
    pub fn resolve_store(&self) -> Result<Store, Refusal> {
        let hint = "The user must run `melbis-mcp login URL --user LOGIN`";
        match self {
            Self::Embedded(embedded) => Ok(embedded.get_store()),
            Self::LastOpened if let Some(store) = companion::get_open_store() => Ok(store),
            Self::LastOpened => StoreList::load_from_disk()?.get_last_opened().cloned().ok_or_else(|| {
                Refusal::new(Code::NoStore, format!("the store list is empty. {hint} in a terminal."))
            }),
            Self::Pinned(directory) if directory.as_os_str().is_empty() => Err(Refusal::new(
                Code::NoSuchStore,
                "--store has no value. The user must set the store directory in the MCP client's \
                 configuration.",
            )),
            Self::Pinned(directory) => {
                StoreList::load_from_disk()?.find_store(directory).cloned().ok_or_else(|| {
                    Refusal::new(
                        Code::NoSuchStore,
                        format!(
                            "{} is not in the store list. {hint} with this --store, or correct the MCP \
                             client's configuration.",
                            directory.display()
                        ),
                    )
                })
            }
        }
    }

    /// Fails if this target is not pinned and the companion has a store other than `store` open.
    pub fn check_store_unchanged(&self, store: &Store) -> Result<(), Refusal> {
        match (!self.is_pinned()).then(companion::get_open_store).flatten() {
            Some(open_store) if open_store.directory != store.directory => Err(Refusal::new(
                Code::StoreSwitched,
                format!(
                    "this session is in {} ({}), but the user has opened {} ({}). Nothing was done. Ask \
                     them: either they open the first store again, or you move to the second.",
                    store.name,
                    store.directory.display(),
                    open_store.name,
                    open_store.directory.display()
                ),
            )
            .with_hint(Hint::OpenSession)),
            _ => Ok(()),
        }
    }

    /// Returns the connection parameters of `store` for `login`, or for the login in its settings.
    pub async fn get_connection_params(
        &self,
        store: &Store,
        login: Option<&str>,
    ) -> Result<ConnectionParams, Refusal> {
        let (target, directory, login) = (self.clone(), store.directory.clone(), login.map(str::to_owned));
        let cached = companion::fetch_credentials(store).await;
        let task = tokio::task::spawn_blocking(move || match target {
            Self::Embedded(embedded) => embedded.get_connection_params(login.as_deref()),
            Self::LastOpened | Self::Pinned(_) => load_network_params(directory, login, cached),
        });
        task.await.map_err(Refusal::from_internal_error)?
    }
}

/// Prefers the companion's `cached` credentials, if they match the address and any requested `login`.
fn load_network_params(
    directory: PathBuf,
    login: Option<String>,
    cached: Option<Credentials>,
) -> Result<ConnectionParams, Refusal> {
    let connection = Connection::load_settings(&directory)?;
    let cached = cached.filter(|cached| {
        cached.authority == connection.address.get_authority()
            && login.as_ref().is_none_or(|login| *login == cached.login)
    });
    let (login, key, origin) =
        match cached.and_then(|cached| Some((cached.login, Key::from_secret_hex(&cached.key)?))) {
            Some((login, key)) => (login, key, CredentialSource::Companion),
            None => {
                let login = login.or_else(|| connection.login.clone()).ok_or_else(|| {
                    Refusal::new(
                        Code::NoSettings,
                        "the store's settings have no login. The user must run `melbis-mcp login`.",
                    )
                })?;
                let key = credentials::load_key(&login, &connection.address)?;
                (login, key, CredentialSource::Settings)
            }
        };
    Ok(ConnectionParams {
        account: connection.create_account(&directory, login, key),
        http: Http::new_network(),
        origin,
        max_file_size: connection.max_file_size,
    })
}
