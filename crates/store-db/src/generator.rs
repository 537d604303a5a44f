//! Id generators, shared with the storefront and the Melbis desktop application.

use std::ops::Range;

use melbis_wire::{Code, Refusal};

use crate::{Db, DbReader, Result, cells};

impl DbReader {
    /// Returns the last id allocated for `table`, or `None` if it has no generator.
    pub fn get_last_id(&self, table: &str) -> Result<Option<u64>> {
        self.query_first("SELECT gen_value FROM {DBNICK}_generator WHERE table_name = ?", cells![table])
    }

    /// Returns the id that [`Db::allocate_ids`] would allocate next.
    pub fn peek_next_id(&self, table: &str) -> Result<u64> {
        self.get_last_id(table)?.map(|last| last + 1).ok_or_else(|| build_missing_generator_error(table))
    }
}

impl Db {
    /// Like [`Db::allocate_ids`], for a per-user `u_*` table.
    pub fn allocate_user_ids(&self, table: &str, user_id: u32, count: u64) -> Result<Range<u64>> {
        self.insert_if_absent(
            "{DBNICK}_generator_u (table_name, user_id, gen_value)",
            cells![table, user_id, 0],
        )?;
        let sql = "UPDATE {DBNICK}_generator_u SET gen_value = LAST_INSERT_ID(gen_value + ?) \
                   WHERE table_name = ? AND user_id = ?";
        let last_id = self.execute_sql(sql, cells![count, table, user_id])?.insert_id;
        Ok(last_id + 1 - count..last_id + 1)
    }

    /// Allocates `count` (at least 1) consecutive ids for `table`, an unprefixed name. It uses a single
    /// statement, so it is atomic on MyISAM too. Ids are never reused.
    pub fn allocate_ids(&self, table: &str, count: u64) -> Result<Range<u64>> {
        let result = self.execute_sql(
            "UPDATE {DBNICK}_generator SET gen_value = LAST_INSERT_ID(gen_value + ?) WHERE table_name = ?",
            cells![count, table],
        )?;
        if result.affected_rows == 0 {
            return Err(build_missing_generator_error(table));
        }
        Ok(result.insert_id + 1 - count..result.insert_id + 1)
    }
}

fn build_missing_generator_error(table: &str) -> Refusal {
    Refusal::new(
        Code::NotFound,
        format!(
            "there is no id generator for {table}. If its ids come from AUTO_INCREMENT, insert without one."
        ),
    )
}
