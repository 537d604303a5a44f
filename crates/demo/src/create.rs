//! Creates the demo store exactly once, even if several servers start concurrently in its directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use melbis_session::{build_file_error, write_atomically};
use melbis_store_db::Db;
use melbis_wire::{Key, Refusal};

use crate::demo::{DATABASE_FILE, SITE_DIRECTORY, STORE_DIRECTORY};
use crate::shop::{self, Database};

/// Returns the users' keys by login. Creates the store first if `directory` contains none.
pub(crate) fn load_or_create_keys(directory: &Path) -> Result<BTreeMap<String, Key>, Refusal> {
    // This file is written last, so its existence means that the store is complete.
    let keys_path = directory.join(STORE_DIRECTORY).join("mcp").join("keys.json");
    if !keys_path.exists() {
        let _lock =
            acquire_creation_lock(directory).map_err(|error| build_file_error("create", directory, error))?;
        if !keys_path.exists() {
            let keys = shop::LOGINS.map(|login| (login, Key::new_random()));
            create_store(directory, &keys)?;
            let encoded_keys = BTreeMap::from(keys.map(|(login, key)| (login, key.to_secret_hex())));
            write_atomically(
                &keys_path,
                &serde_json::to_vec_pretty(&encoded_keys).map_err(Refusal::from_internal_error)?,
            )?;
        }
    }
    let json = fs::read(&keys_path).map_err(|error| build_file_error("read", &keys_path, error))?;
    let encoded_keys: BTreeMap<String, String> =
        serde_json::from_slice(&json).map_err(|error| build_file_error("read", &keys_path, error))?;
    Ok(encoded_keys
        .into_iter()
        .filter_map(|(login, key)| Some((login, Key::from_secret_hex(&key)?)))
        .collect())
}

fn acquire_creation_lock(directory: &Path) -> std::io::Result<File> {
    fs::create_dir_all(directory)?;
    let lock_file = File::create(directory.join("creating.lock"))?;
    lock_file.lock().map(|()| lock_file)
}

fn create_store(directory: &Path, keys: &[(&str, Key)]) -> Result<(), Refusal> {
    if let Some(existing_name) =
        [SITE_DIRECTORY, DATABASE_FILE].into_iter().find(|name| directory.join(name).exists())
    {
        return Err(build_file_error(
            "create a demo in",
            directory,
            format!("it already contains `{existing_name}`; choose an empty directory"),
        ));
    }
    let map_io_error = |error| build_file_error("create a demo in", directory, error);
    let staging_directory = tempfile::tempdir_in(directory).map_err(map_io_error)?;
    shop::write_site(
        &staging_directory.path().join(SITE_DIRECTORY),
        &Database::Sqlite { file: &format!("../{DATABASE_FILE}") },
    )
    .map_err(map_io_error)?;
    let public_keys: Vec<_> = keys.iter().map(|(login, key)| (*login, key.to_public_key())).collect();
    shop::seed_database(
        &Db::open_sqlite(&staging_directory.path().join(DATABASE_FILE), shop::PREFIX)?,
        &public_keys,
    )?;
    [SITE_DIRECTORY, DATABASE_FILE]
        .into_iter()
        .try_for_each(|name| fs::rename(staging_directory.path().join(name), directory.join(name)))
        .map_err(map_io_error)
}
