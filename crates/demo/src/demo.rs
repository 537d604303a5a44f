//! A demo directory, and its `Hosting` implementation for the engine.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use melbis_engine::{Hosting, StorePhp};
use melbis_session::canonicalize_path;
use melbis_store_db::Db;
use melbis_store_site::{Config, Site};
use melbis_wire::Refusal;

use crate::DemoPhp;

pub(crate) const SITE_DIRECTORY: &str = "site";
pub(crate) const DATABASE_FILE: &str = "store.sqlite";
pub(crate) const STORE_DIRECTORY: &str = "local";

/// The demo store in one directory. Clones share its state.
#[derive(Clone)]
pub struct Demo(Arc<DemoState>);

struct DemoState {
    directory: PathBuf,
    php: DemoPhp,
    /// A connection pool, because opening SQLite takes longer than an entire request.
    idle_connections: Mutex<Vec<Db>>,
}

impl Demo {
    /// Performs no disk I/O: the store is created on the first sign-in.
    pub fn new(directory: &Path) -> Self {
        let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.into());
        Self(Arc::new(DemoState {
            php: DemoPhp::new(&directory),
            directory,
            idle_connections: Mutex::default(),
        }))
    }

    /// Returns the demo whose root or store directory is `directory`, if there is one.
    pub fn from_existing_directory(directory: &Path) -> Option<Self> {
        let directory = canonicalize_path(directory);
        let root = directory.parent().filter(|_| directory.ends_with(STORE_DIRECTORY)).unwrap_or(&directory);
        Self::exists_in(root).then(|| Self::new(root))
    }

    /// Whether a demo has been created in `directory`.
    pub fn exists_in(directory: &Path) -> bool {
        directory.join(DATABASE_FILE).exists()
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.0.directory
    }
}

impl Hosting for Demo {
    fn open_site(&self) -> Result<Site, Refusal> {
        let site = Site::open(&self.0.directory.join(SITE_DIRECTORY))?;
        Ok(site.with_sync_disabled().with_private_directory(self.0.directory.clone()))
    }

    fn connect_database(&self, config: &Config) -> Result<Db, Refusal> {
        let idle_connection = self.0.idle_connections.lock().unwrap_or_else(PoisonError::into_inner).pop();
        idle_connection.map_or_else(
            || Db::open_sqlite(&self.0.directory.join(DATABASE_FILE), config.database.prefix.clone()),
            Ok,
        )
    }

    fn release_connection(&self, db: Db) {
        if db.reset_session().is_ok() {
            self.0.idle_connections.lock().unwrap_or_else(PoisonError::into_inner).push(db);
        }
    }

    fn get_php(&self) -> &dyn StorePhp {
        &self.0.php
    }
}
