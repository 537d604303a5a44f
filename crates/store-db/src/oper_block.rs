//! Advisory locks: the rows of `oper_block`, which the storefront and the Melbis desktop application obey.

use crate::{Db, DbReader, Result, cells};

/// An advisory lock on one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperBlock {
    /// The unprefixed table name.
    pub table: String,
    /// The desktop application's operation that owns the lock.
    pub oper_id: Option<u64>,
    /// The user who owns the lock. `None` for the storefront.
    pub user_id: Option<u64>,
    /// The acquisition time, by the store's clock.
    pub locked_at: String,
}

impl OperBlock {
    /// Whether this lock blocks `user_id`. A lock on a per-user `u_*` table blocks only its owner.
    pub fn blocks_user(&self, user_id: u64) -> bool {
        !self.table.starts_with("u_") || self.user_id == Some(user_id)
    }
}

impl DbReader {
    /// Returns all locks, oldest first. The vendor does not document whether table names are prefixed, or
    /// whether an absent id is `NULL` or 0, so all forms are accepted.
    pub fn list_oper_blocks(&self) -> Result<Vec<OperBlock>> {
        let rows: Vec<(String, _, _, _)> = self.query_rows(
            "SELECT table_name, NULLIF(oper_id, 0), NULLIF(user_id, 0), from_time FROM {DBNICK}_oper_block \
             ORDER BY from_time, table_name",
            &[],
        )?;
        let to_block = |(table, oper_id, user_id, locked_at): (String, _, _, _)| OperBlock {
            table: self.to_unprefixed_name(&table).to_owned(),
            oper_id,
            user_id,
            locked_at,
        };
        Ok(rows.into_iter().map(to_block).collect())
    }
}

impl Db {
    /// Locks `table`, an unprefixed name, for `user_id`. Returns `false` if it is already locked. A single
    /// statement checks and inserts, so this is atomic on MyISAM.
    pub fn acquire_oper_block(&self, table: &str, user_id: u64, now: &str) -> Result<bool> {
        let result = self.execute_sql(
            "INSERT INTO {DBNICK}_oper_block (table_name, oper_id, user_id, from_time, successful) \
             SELECT ?, NULL, ?, ?, 1 FROM (SELECT COUNT(*) AS holders FROM {DBNICK}_oper_block \
             WHERE table_name IN (?, ?) AND (? OR user_id = ?)) AS held WHERE holders = 0",
            cells![
                table,
                user_id,
                now,
                table,
                self.to_prefixed_name(table),
                !table.starts_with("u_"),
                user_id
            ],
        )?;
        Ok(result.affected_rows > 0)
    }

    /// Releases the lock that `user_id` acquired at `locked_at` outside any operation. `false` if absent.
    pub fn release_oper_block(&self, table: &str, user_id: u64, locked_at: &str) -> Result<bool> {
        let result = self.execute_sql(
            "DELETE FROM {DBNICK}_oper_block WHERE table_name IN (?, ?) AND user_id = ? AND from_time = ? \
             AND COALESCE(oper_id, 0) = 0",
            cells![table, self.to_prefixed_name(table), user_id, locked_at],
        )?;
        Ok(result.affected_rows > 0)
    }
}
