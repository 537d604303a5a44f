//! Table locks: the advisory ones in `oper_block`, which the storefront and the Melbis desktop application
//! obey, and the database's own during a row write.

use std::thread::sleep;
use std::time::Duration;

use indexmap::IndexSet;
use melbis_store_db::{Db, STAGING_TABLE, Table, TableLock};
use melbis_wire::{Code, Hint, Refusal};

use crate::storage::{self, RecordKind};
use crate::{Result, Transaction};

const MAX_LOCK_ATTEMPTS: u32 = 5;
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// The database locks that a row write to some tables needs.
pub(crate) struct PreparedLock<'a> {
    db: &'a Db,
    /// The prefixed name of the first table.
    table_name: String,
    locks: Vec<TableLock>,
}

impl PreparedLock<'_> {
    /// Runs `operation` while the tables are locked.
    pub fn run_locked<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let Self { db, table_name, locks } = self;
        db.with_tables_locked(locks, operation).map_err(|refusal| match refusal.code {
            Code::TableBusy => refusal.map_message(|_| {
                format!(
                    "{}, or a table read with it, was in use for over a second, and a longer wait would \
                     block the storefront. Try again shortly.",
                    db.to_unprefixed_name(table_name)
                )
            }),
            _ => refusal.map_message(|message| message.replace(STAGING_TABLE, table_name)),
        })
    }

    /// For a part of a large write: failing would roll back the parts before it.
    pub fn run_locked_with_retries<T>(&self, mut operation: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut has_started, mut attempts) = (false, 1..MAX_LOCK_ATTEMPTS);
        loop {
            let result = self.run_locked(|| {
                has_started = true;
                operation()
            });
            match result {
                Err(refusal)
                    if refusal.code == Code::TableBusy && !has_started && attempts.next().is_some() => {}
                result => return result,
            }
        }
    }
}

impl<'a> Transaction<'a> {
    /// Opens the change, and lists the locks on `tables`, the journal and `sources`. A dry run locks nothing.
    pub(crate) fn prepare_table_lock(
        &mut self,
        tables: &[&Table],
        sources: &[TableLock],
    ) -> Result<PreparedLock<'a>> {
        let db = self.journal.writers.db;
        tables.iter().try_for_each(|table| self.check_not_locked(db.to_unprefixed_name(&table.name)))?;
        let mut locks = IndexSet::new();
        if !self.state.is_dry_run {
            self.open_change()?;
            locks.extend(
                tables
                    .iter()
                    .flat_map(|table| storage::list_write_locks(db, table))
                    .chain(sources.iter().cloned()),
            );
        }
        Ok(PreparedLock { db, table_name: tables[0].name.clone(), locks: Vec::from_iter(locks) })
    }

    /// Locks all of `tables` (unprefixed names), or none. They are unlocked on commit or rollback.
    /// A dry run only checks that they are not locked.
    pub fn lock_tables(&mut self, tables: &[impl AsRef<str>]) -> Result<()> {
        let previous_count = self.state.locked_tables.len();
        let result = tables.iter().try_for_each(|table| self.lock_table(table.as_ref()));
        if result.is_err() {
            self.locked_tables()[previous_count..]
                .iter()
                .try_for_each(|table| self.unlock_table(table).map(drop))?;
        }
        result
    }

    fn lock_table(&mut self, table: &str) -> Result<()> {
        if self.state.locked_tables.contains(table) {
            return Ok(());
        }
        if self.state.is_dry_run {
            self.check_not_locked(table)?;
        } else {
            self.record_write(
                RecordKind::TableLock,
                table,
                self.journal.store.format_store_time().as_bytes(),
            )?;
            let mut attempts = 1..MAX_LOCK_ATTEMPTS;
            while !self.journal.writers.db.acquire_oper_block(
                table,
                self.author.user_id,
                &self.journal.store.format_store_time(),
            )? {
                attempts.next().ok_or_else(|| build_table_locked_error(table))?;
                sleep(RETRY_DELAY);
            }
        }
        self.state.locked_tables.insert(table.to_owned());
        Ok(())
    }

    /// Allows writes to `table`, which the author has already locked. That lock is not released.
    pub fn use_existing_lock(&mut self, table: &str) {
        self.state.prelocked_tables.push(table.to_owned());
    }

    /// Unlocks `table` early. Returns `false` if this transaction has not locked it.
    pub fn unlock_table(&mut self, table: &str) -> Result<bool> {
        let was_locked = self.state.locked_tables.shift_remove(table);
        if was_locked && !self.state.is_dry_run {
            self.journal.writers.db.release_oper_block(
                table,
                self.author.user_id,
                &self.journal.store.format_store_time(),
            )?;
        }
        Ok(was_locked)
    }

    /// Returns the tables that this transaction has locked.
    pub fn locked_tables(&self) -> Vec<String> {
        self.state.locked_tables.iter().cloned().collect()
    }

    pub(crate) fn unlock_all_tables(&mut self) -> Result<()> {
        self.locked_tables().iter().try_for_each(|table| self.unlock_table(table).map(drop))
    }

    /// Fails if `table` is locked by anyone other than this transaction.
    pub fn check_not_locked(&self, table: &str) -> Result<()> {
        if self.state.locked_tables.contains(table)
            || self.state.prelocked_tables.iter().any(|name| name == table)
        {
            return Ok(());
        }
        let blocks = self.journal.writers.db.list_oper_blocks()?;
        let is_locked =
            blocks.iter().any(|block| block.table == table && block.blocks_user(self.author.user_id));
        if is_locked { Err(build_table_locked_error(table)) } else { Ok(()) }
    }
}

fn build_table_locked_error(table: &str) -> Refusal {
    Refusal::new(
        Code::TableBusy,
        format!(
            "the table {table} is locked, probably by an open window of the Melbis desktop application. Try \
             again after that window is closed."
        ),
    )
    .with_hint(Hint::ListLocks)
}
