//! The site's files: the `site/` directory of this crate, its built bundles, and `config.json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, include_dir};
use melbis_wire::Nonce;
use serde::Deserialize;
use serde_json::json;

static SITE_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/site");
const TEMPLATE_GROUP: &str = "templates/default";

/// The database that `config.json` configures for the storefront.
#[derive(Clone, Copy)]
pub enum Database<'a> {
    /// `file` is absolute or relative to the site root. Only the demo's stub runtime supports SQLite.
    Sqlite { file: &'a str },
    /// `address` is `hostname` or `hostname:port`.
    MySql { address: &'a str, name: &'a str, user: &'a str, password: &'a str },
}

/// Writes the site into `root`, with newly generated secrets in its `config.json`.
pub fn write_site(root: &Path, database: &Database) -> io::Result<()> {
    fs::create_dir_all(root)?;
    SITE_FILES.extract(root)?;
    write_bundles(&root.join(TEMPLATE_GROUP))?;
    fs::write(root.join("core/class/relations.json"), serde_json::to_vec(&super::list_relations())?)?;
    fs::write(
        root.join("core/class/soft_relations.json"),
        serde_json::to_vec(&super::list_soft_relations())?,
    )?;
    fs::write(root.join("config.json"), build_config_json(database))
}

#[derive(Deserialize)]
struct Descriptor {
    source: String,
    bundle: Vec<Membership>,
}

#[derive(Deserialize)]
struct Membership {
    name: String,
    prior: u32,
}

fn write_bundles(group_directory: &Path) -> io::Result<()> {
    let mut bundles = BTreeMap::<_, BTreeMap<_, _>>::new();
    let files = SITE_FILES.get_dir(format!("{TEMPLATE_GROUP}/bundles")).into_iter().flat_map(Dir::files);
    for file in files.filter(|file| file.path().extension().is_none()) {
        let Descriptor { source, bundle } = serde_json::from_slice(file.contents())?;
        for Membership { name, prior: priority } in bundle {
            bundles
                .entry(name)
                .or_default()
                .insert(priority, fs::read_to_string(group_directory.join(&source))?);
        }
    }
    bundles.into_iter().try_for_each(|(name, members)| {
        let body = Vec::from_iter(members.into_values()).join("\n\n");
        fs::write(group_directory.join(format!("statics/bundle.{name}")), body)
    })
}

fn build_config_json(database: &Database) -> String {
    let generate_secret = || Nonce::new_random().as_str()[..16].to_owned();
    let (engine, address, name, user, password) = match *database {
        Database::Sqlite { file } => ("SQLite", "", file, "melbis", generate_secret()),
        Database::MySql { address, name, user, password } => {
            ("MyISAM", address, name, user, password.to_owned())
        }
    };
    let config = json!({
        "MELBIS_DB_HOST_NAME": address,
        "MELBIS_DB_USER_NAME": user,
        "MELBIS_DB_USER_PASS": password,
        "MELBIS_DB_NAME": name,
        "MELBIS_DB_NICK": super::PREFIX.as_str(),
        "MELBIS_DB_CHARSET": "utf8mb4",
        "MELBIS_DB_COMMAND": "SET sql_mode = CONCAT(@@sql_mode, ',NO_UNSIGNED_SUBTRACTION')",
        "MELBIS_DB_ENGINE": engine,
        "MELBIS_DB_ENGINE_TEMP": "Memory",
        "MELBIS_TIME_ZONE": "UTC",
        "MELBIS_LANG": "en",
        "MELBIS_CHARSET": "UTF-8",
        "MELBIS_DESKTOP_CHARSET": "WIN1251",
        "MELBIS_CACHE": true,
        "MELBIS_TEMPLATE": "default",
        "MELBIS_ROOT": "/",
        "MELBIS_BUILD": "1",
        "MELBIS_DEBUG_CODE": generate_secret(),
        "MELBIS_USER_LOG": false,
        "MELBIS_IP_LIST": "",
        "MELBIS_ACCESS_CODE": generate_secret(),
        // No backup window, so the demo accepts requests at any time.
        "MELBIS_BACKUP_TIME_BEGIN": "00:00:00",
        "MELBIS_BACKUP_TIME_END": "00:00:00",
        "PAYMENT_KEY": generate_secret(),
    });
    // The platform indents by four spaces.
    format!("{config:#}\n").replace("\n  ", "\n    ")
}
