//! The engine's internal tables, `<prefix>_mcp_*`. Their timestamps are Unix seconds.

use std::time::Duration;

use melbis_wire::{Code, Refusal, TablePrefix};

use crate::{Db, Result, backend, cells};

/// The version of the schema below. `_mcp_state.format` stores a database's version.
const SCHEMA_VERSION: u32 = TABLES_BY_VERSION.len() as u32;
const MIGRATION_LOCK: &str = "migration";
const MIGRATION_LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// The tables that each version added, starting with version 1.
const TABLES_BY_VERSION: [&[&str]; 2] = [VERSION_1_TABLES, VERSION_2_TABLES];

/// The journal's tables have no `AUTO_INCREMENT`, which would overwrite a pool's `LAST_INSERT_ID()`.
const VERSION_1_TABLES: &[&str] = &[
    "nonce (
        nonce VARCHAR(64) NOT NULL,
        expires BIGINT NOT NULL,
        PRIMARY KEY (nonce), KEY expires (expires))",
    "attempt (
        id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
        address VARCHAR(64) NOT NULL,
        login VARCHAR(255) NOT NULL,
        at BIGINT NOT NULL,
        PRIMARY KEY (id), KEY at (at))",
    "call (
        id VARCHAR(64) NOT NULL,
        user_id INT UNSIGNED NOT NULL,
        at BIGINT NOT NULL,
        outcome LONGTEXT NULL,
        PRIMARY KEY (id), KEY at (at))",
    "log (
        id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
        user_id INT UNSIGNED NOT NULL,
        address VARCHAR(64) NOT NULL,
        command VARCHAR(100) NOT NULL,
        topic VARCHAR(255) NOT NULL,
        refusal VARCHAR(32) NULL,
        at BIGINT NOT NULL,
        PRIMARY KEY (id), KEY at (at))",
    "change (
        id BIGINT UNSIGNED NOT NULL,
        user_id INT UNSIGNED NOT NULL,
        at BIGINT NOT NULL,
        topic VARCHAR(255) NOT NULL,
        command VARCHAR(100) NOT NULL,
        rights TEXT NOT NULL,
        summary TEXT NOT NULL,
        state VARCHAR(16) NOT NULL,
        applied INT UNSIGNED NOT NULL DEFAULT 0,
        bytes_so_far BIGINT UNSIGNED NOT NULL DEFAULT 0,
        undoes TEXT NULL,
        undone_by BIGINT UNSIGNED NULL,
        report MEDIUMTEXT NULL,
        PRIMARY KEY (id), KEY topic (topic, id))",
    "part (
        change_id BIGINT UNSIGNED NOT NULL,
        seq INT UNSIGNED NOT NULL,
        piece INT UNSIGNED NOT NULL,
        kind VARCHAR(16) NOT NULL,
        subject TEXT NOT NULL,
        row_count INT UNSIGNED NOT NULL,
        image LONGBLOB NOT NULL,
        PRIMARY KEY (change_id, seq, piece))",
    "state (
        format INT UNSIGNED NOT NULL,
        last_change BIGINT UNSIGNED NOT NULL DEFAULT 0,
        open_change BIGINT UNSIGNED NULL,
        bytes_so_far BIGINT UNSIGNED NOT NULL DEFAULT 0,
        PRIMARY KEY (format))",
];

const VERSION_2_TABLES: &[&str] = &["pruned (
        user_id INT UNSIGNED NOT NULL,
        topic VARCHAR(255) NOT NULL,
        first_change BIGINT UNSIGNED NOT NULL,
        last_change BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (user_id, topic))"];

pub(crate) fn build_version_query(prefix: &TablePrefix) -> String {
    format!("SELECT format FROM {prefix}_mcp_state")
}

/// Migrates the tables from `current_version` to [`SCHEMA_VERSION`]. The version is written last, so an
/// interrupted migration runs again.
pub(crate) fn migrate_schema(db: &Db, current_version: Option<u32>) -> Result<()> {
    let current_version = current_version.unwrap_or(0);
    if current_version == SCHEMA_VERSION {
        return Ok(());
    }
    let Some(pending_versions) = TABLES_BY_VERSION.get(current_version as usize..) else {
        return Err(Refusal::new(
            Code::VersionServer,
            format!(
                "the engine's tables have format {current_version}, and this engine supports \
                 {SCHEMA_VERSION}. The owner must install the newer engine again."
            ),
        ));
    };
    if !db.acquire_lock(MIGRATION_LOCK, MIGRATION_LOCK_TIMEOUT)? {
        return Err(backend::build_table_busy_error());
    }
    for table in pending_versions.iter().copied().flatten() {
        db.create_table(&format!(
            "CREATE TABLE IF NOT EXISTS {{DBNICK}}_mcp_{table} ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 \
             COLLATE=utf8mb4_bin"
        ))?;
    }
    db.execute_sql(
        "UPDATE {DBNICK}_mcp_state SET format = ? WHERE format < ?",
        cells![SCHEMA_VERSION, SCHEMA_VERSION],
    )?;
    db.insert_if_absent("{DBNICK}_mcp_state (format)", cells![SCHEMA_VERSION])?;
    db.release_lock(MIGRATION_LOCK)
}
