//! `ShopList.ini`: the stores registered on this computer, and the last opened one.

use std::path::{Path, PathBuf};

use melbis_wire::{Code, Refusal};
use serde::{Deserialize, Serialize};

use crate::ini::{self, IniFile};
use crate::{canonicalize_path, write_atomically};

/// Returns the settings directory: `MELBIS_HOME`, or `melbis-mcp` in the OS configuration directory.
pub fn get_home_directory() -> PathBuf {
    let from_env = std::env::var_os("MELBIS_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    from_env.unwrap_or_else(|| dirs::config_dir().unwrap_or_default().join("melbis-mcp"))
}

/// An entry of the store list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Store {
    pub name: String,
    /// The absolute path of the store directory.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
}

/// The registered stores.
#[derive(Debug, Default)]
pub struct StoreList {
    pub stores: Vec<Store>,
    last_directory: Option<PathBuf>,
}

impl StoreList {
    pub fn get_path() -> PathBuf {
        get_home_directory().join("ShopList.ini")
    }

    /// Reads the list, which is empty before the first `login`.
    pub fn load_from_disk() -> Result<Self, Refusal> {
        let Some(file) = IniFile::read_optional(&Self::get_path(), Code::NoStore)? else {
            return Ok(Self::default());
        };
        let mut sections = file.list_sections();
        sections.sort_by_key(|section| (section.len(), section.clone()));
        let mut stores = Vec::new();
        for section in sections {
            if let Some(directory) = file.get_value(&section, "Folder")? {
                let name = file.get_value(&section, "Name")?.unwrap_or(section);
                stores.push(Store { name, directory: canonicalize_path(directory.as_ref()) });
            }
        }
        Ok(Self { stores, last_directory: file.get_value("Stores", "Last")?.map(PathBuf::from) })
    }

    /// Finds the store in `directory`, comparing canonical paths.
    pub fn find_store(&self, directory: &Path) -> Option<&Store> {
        let directory = canonicalize_path(directory);
        self.stores.iter().find(|store| store.directory == directory)
    }

    pub fn get_last_opened(&self) -> Option<&Store> {
        self.find_store(self.last_directory.as_ref()?)
    }

    /// Adds `store` if it is new, records it as last opened, and saves the list.
    pub fn record_opened(mut self, store: Store) -> Result<(), Refusal> {
        let mut text = ini::format_section("Stores", &[("Last", &store.directory.to_string_lossy())])?;
        if self.find_store(&store.directory).is_none() {
            self.stores.push(store);
        }
        for (number, store) in (1..).zip(&self.stores) {
            let values = [("Name", store.name.as_str()), ("Folder", &store.directory.to_string_lossy())];
            text = text + "\n" + &ini::format_section(&format!("Store{number}"), &values)?;
        }
        write_atomically(&Self::get_path(), text.as_bytes())
    }
}
