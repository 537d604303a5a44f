//! The demo's `EmbeddedStore` implementation for the client.

use std::sync::Arc;

use melbis_engine::Hosting;
use melbis_engine_client::{Account, Address, GATEWAY_ENDPOINT, Http, TokenFolder};
use melbis_session::{
    Connection, ConnectionParams, CredentialSource, EmbeddedStore, Store, canonicalize_path,
};
use melbis_wire::{Code, Refusal};

use crate::demo::{Demo, STORE_DIRECTORY};
use crate::{create, server, shop};

/// Requests to the engine use an in-memory stream, so nothing listens on this address.
const ADDRESS: &str = "http://demo.localhost";

impl EmbeddedStore for Demo {
    fn get_store(&self) -> Store {
        Store {
            name: "Leaf & Bean (demo)".into(),
            directory: canonicalize_path(self.directory()).join(STORE_DIRECTORY),
        }
    }

    fn get_connection_params(&self, login: Option<&str>) -> Result<ConnectionParams, Refusal> {
        let login = login.unwrap_or(shop::LOGINS[0]);
        let key = create::load_or_create_keys(self.directory())?.remove(login).ok_or_else(|| {
            let logins = shop::LOGINS.join(" or ");
            Refusal::new(
                Code::NoSettings,
                format!("the demo has no user {login}. Start it with --user {logins}."),
            )
        })?;
        let tokens = Arc::new(TokenFolder::new(self.get_store().directory.join("tokens")));
        let demo = self.clone();
        Ok(ConnectionParams {
            account: Account {
                address: Address::parse(ADDRESS)?,
                endpoint: GATEWAY_ENDPOINT.into(),
                login: login.into(),
                key,
                tokens,
            },
            http: Http::new_in_memory(move |stream| server::serve_connection(demo.clone(), stream)),
            origin: CredentialSource::Settings,
            max_file_size: Connection::DEFAULT_MAX_FILE_SIZE,
        })
    }

    fn get_storefront_address(&self) -> Result<Address, Refusal> {
        Address::parse(&self.get_php().get_server()?.to_url())
    }
}
