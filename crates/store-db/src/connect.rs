//! Opens a connection.

use std::path::Path;

use melbis_wire::TablePrefix;

use crate::backend::{self, Backend};
use crate::mysql::Mysql;
use crate::sqlite::Sqlite;
use crate::{Db, DbReader, Dialect, MysqlSettings, Result, internal_tables};

impl Db {
    /// Connects to a MySQL store, and creates the engine's internal tables if they are missing.
    pub fn connect_mysql(settings: &MysqlSettings) -> Result<Self> {
        let (backend, schema_version) =
            Mysql::connect_and_probe(settings, &internal_tables::build_version_query(&settings.prefix))?;
        Self::new(Box::new(backend), Dialect::Mysql, settings.prefix.clone(), schema_version)
    }

    /// Opens or creates a SQLite file, and creates the engine's internal tables if they are missing.
    pub fn open_sqlite(path: &Path, prefix: TablePrefix) -> Result<Self> {
        let mut backend = Sqlite::open_file(path)?;
        let schema_version =
            backend::query_rows(&mut backend, &internal_tables::build_version_query(&prefix), &[]);
        Self::new(
            Box::new(backend),
            Dialect::Sqlite,
            prefix,
            schema_version.ok().and_then(|mut rows| rows.pop()),
        )
    }

    fn new(
        backend: Box<dyn Backend>,
        dialect: Dialect,
        prefix: TablePrefix,
        schema_version: Option<u32>,
    ) -> Result<Self> {
        let db = Self(DbReader::new(backend, dialect, prefix));
        internal_tables::migrate_schema(&db, schema_version)?;
        Ok(db)
    }
}
