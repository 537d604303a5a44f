//! `melbis-mcp login` and `logout`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use melbis_engine_client::{Address, Client, GATEWAY_ENDPOINT, Http};
use melbis_session::{
    Connection, Store, StoreList, build_file_error, canonicalize_path, credentials, get_home_directory,
};
use melbis_wire::session::SignIn;
use melbis_wire::{Code, Key};

use crate::ServerOptions;
use crate::terminal::{parse_input_path, prompt_line, prompt_secret};

/// Sign in to a store as --user, and save the key in this computer's credential store
#[derive(Args)]
pub(crate) struct Login {
    /// The store's address, such as shop.example
    pub url: String,
    /// Prompt for the access code that the store's CDN requires
    #[arg(long)]
    pub access_code: bool,
}

impl Login {
    pub async fn run_command(self, options: ServerOptions) -> Result<()> {
        let address = Address::parse(&self.url)?;
        let login = options.user.context("specify the user with --user LOGIN")?;
        let store_argument = options.store.filter(|argument| !argument.is_empty()).map(PathBuf::from);
        let mut store_directory = store_argument.map_or_else(|| find_store_directory(&address), Ok)?;
        let file_password = credentials::read_password_file()?;
        let password =
            file_password.clone().map_or_else(|| prompt_secret(&format!("Password of {login}")), Ok)?;
        let access_code = self.access_code.then(|| prompt_secret("Access code")).transpose()?;
        let key = Key::derive(&login, address.get_authority(), &password);
        let connection = loop {
            let saved_connection = Connection::load_settings(&store_directory)
                .ok()
                .filter(|saved_connection| saved_connection.address.get_hostname() == address.get_hostname());
            let connection = Connection {
                access_code: access_code
                    .clone()
                    .or(saved_connection.and_then(|saved_connection| saved_connection.access_code)),
                login: Some(login.clone()),
                endpoint: GATEWAY_ENDPOINT.into(),
                max_file_size: Connection::DEFAULT_MAX_FILE_SIZE,
                address: address.clone(),
            };
            let client = Client::new(
                connection.create_account(&store_directory, login.clone(), key.clone()),
                Http::new_network(),
            );
            match client.send(&SignIn::default()).await {
                Ok(session_info) => {
                    println!("Signed in to {address} as {login} ({}).", session_info.user.name)
                }
                // The engine checks the licence token only after it has verified the password.
                Err(refusal) if refusal.code == Code::LicenceNone => {
                    if std::io::stdin().is_terminal()
                        && !Connection::is_desktop_app_directory(&store_directory)
                        && let Some(directory) = prompt_desktop_app_directory()?
                    {
                        store_directory = directory;
                        continue;
                    }
                    println!("The password is correct, but no agent can work yet.\n{refusal}");
                }
                Err(refusal) => return Err(refusal.into()),
            }
            break connection;
        };

        match credentials::save_key(&login, &address, &key) {
            Err(_) if file_password.is_some() => {
                println!("There is no credential store, so keep MELBIS_PASSWORD_FILE set.")
            }
            save_result => save_result?,
        }
        std::fs::create_dir_all(&store_directory)
            .map_err(|error| build_file_error("create", &store_directory, error))?;
        connection.save_settings(&store_directory)?;
        let store_directory = canonicalize_path(&store_directory);
        println!("The store directory is {}.", store_directory.display());
        Ok(StoreList::load_from_disk()?
            .record_opened(Store { name: address.get_authority().into(), directory: store_directory })?)
    }
}

/// Prompts for the directory in which the Melbis desktop application saves the store's licence tokens.
pub(crate) fn prompt_desktop_app_directory() -> Result<Option<PathBuf>> {
    println!(
        "\nThe Melbis desktop application saves each day's licence in its store directory, beside Shop.ini."
    );
    loop {
        match parse_input_path(&prompt_line(
            "That directory (Enter if it is not on this computer)",
            Some(""),
        )?) {
            directory if directory.as_os_str().is_empty() => return Ok(None),
            directory if directory.is_dir() => return Ok(Some(directory)),
            directory => println!("The directory {} does not exist.", directory.display()),
        }
    }
}

/// Returns the directory that the store list has for `address`, preferring one of the Melbis desktop
/// application. Falls back to a new path under `MELBIS_HOME`.
fn find_store_directory(address: &Address) -> Result<PathBuf> {
    let has_address = |store: &Store| {
        Connection::load_settings(&store.directory)
            .is_ok_and(|saved_connection| saved_connection.address == *address)
    };
    let name = format!("{}{}", address.get_authority(), address.as_url().path().trim_end_matches('/'));
    let default_directory = || get_home_directory().join("stores").join(name.replace([':', '/'], "-"));
    let directories =
        StoreList::load_from_disk()?.stores.into_iter().filter(has_address).map(|store| store.directory);
    Ok(directories
        .min_by_key(|directory| !Connection::is_desktop_app_directory(directory))
        .unwrap_or_else(default_directory))
}

/// Delete a store's key from this computer's credential store
#[derive(Args)]
pub(crate) struct Logout;

impl Logout {
    pub fn run_command(self, options: ServerOptions) -> Result<()> {
        let Connection { address, login, .. } =
            Connection::load_settings(&options.to_target().resolve_store()?.directory)?;
        let login = options.user.or(login).context("specify the user with --user LOGIN")?;
        let delete_result = credentials::delete_key(&login, &address);
        let password_file = credentials::get_password_path().filter(|file| file.exists());
        match delete_result {
            Ok(true) => println!("The key of {login} for {address} was removed from the credential store."),
            Ok(false) => println!("The credential store has no key of {login} for {address}."),
            Err(refusal) if password_file.is_none() => return Err(refusal.into()),
            Err(_) => println!("The credential store is unavailable."),
        }
        if let Some(file) = password_file {
            bail!("The password in {} still signs in. Delete that file", file.display());
        }
        Ok(())
    }
}
