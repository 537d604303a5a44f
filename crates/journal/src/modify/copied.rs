//! A statement that cannot be staged by rows. It runs on a copy of each target while the tables are unlocked,
//! and the diff is applied afterwards. Rows that others wrote in between are computed again.

use melbis_sql::WriteStatement;
use melbis_store_db::{
    Cell, CopyIndexes, CopySpec, Db, Preemptible, RowWrite, StatementResult, Table, TableCopy,
};
use melbis_wire::{Code, Refusal};

use super::compute::Computation;
use super::moved_keys::check_moved_keys;
use super::plan::WritePlan;
use super::table_diff::TableDiff;
use super::time_budget::TimeBudget;
use crate::image_buffer::EncodedImage;
use crate::references::ListRelations;
use crate::staged_write::MAX_ATOMIC_ROWS;
use crate::table_locks::PreparedLock;
use crate::{Result, Transaction};

/// After these, the statement is computed and applied under one lock, where nothing can conflict.
const MAX_UNLOCKED_ATTEMPTS: usize = 2;

pub struct CopiedRun<'a> {
    db: &'a Db,
    plan: &'a WritePlan,
    list_relations: ListRelations<'a>,
    budget: TimeBudget,
    /// Once a part is applied: for each target, the keys of the rows that remain to be computed.
    pending_keys: Option<Vec<Vec<Vec<Cell>>>>,
    /// Copies that the statement reads instead of tables, by the index of the reference.
    snapshots: Vec<(usize, TableCopy<'a>)>,
    result: StatementResult,
}

impl<'a> CopiedRun<'a> {
    pub fn new(db: &'a Db, plan: &'a WritePlan, list_relations: ListRelations<'a>) -> Self {
        let (budget, pending_keys, snapshots, result) = Default::default();
        Self { db, plan, list_relations, budget, pending_keys, snapshots, result }
    }

    pub fn run_statement(mut self, transaction: &mut Transaction) -> Result<StatementResult> {
        let (db, plan) = (self.db, self.plan);
        let lock = transaction.prepare_table_lock(&plan.list_target_tables(), &plan.source_locks)?;
        let previous_insert_id = db.get_last_insert_id()?;
        let unlocked_attempts = if db.do_reads_block_writers() { MAX_UNLOCKED_ATTEMPTS } else { 0 };
        for _ in 0..unlocked_attempts {
            if self.run_attempt(transaction, &lock, false)? {
                return Ok(self.result);
            }
            if plan.statement.text().assigns_variables() {
                return Err(self.build_conflict_error());
            }
            db.set_last_insert_id(&previous_insert_id)?;
        }
        let is_finished = lock.run_locked_with_retries(|| self.run_attempt(transaction, &lock, true))?;
        if is_finished { Ok(self.result) } else { Err(self.build_conflict_error()) }
    }

    /// Returns whether the statement is applied completely.
    fn run_attempt(
        &mut self,
        transaction: &mut Transaction,
        lock: &PreparedLock,
        is_locked: bool,
    ) -> Result<bool> {
        if self.pending_keys.is_none() {
            self.snapshots.clear();
        }
        let diffs = self.db.with_tables_locked(&[], || self.compute_preemptibly(transaction, is_locked))?;
        if transaction.is_dry_run() {
            self.preview_diffs(transaction, diffs);
            return Ok(true);
        }
        let all_images = || diffs.iter().flat_map(|(_, diff)| &diff.parts).map(|(_, images)| images);
        transaction.check_size_limit(all_images().map(|images| images.count_bytes()).sum())?;
        let row_count: u64 = all_images().map(|images| images.summary.row_count).sum();
        let is_indivisible = |diff: &TableDiff| diff.key.is_empty() || diff.replaces_rows();
        if row_count == 0 {
            Ok(true)
        } else if is_locked
            || row_count <= MAX_ATOMIC_ROWS as u64
            || diffs.iter().any(|(_, diff)| is_indivisible(diff))
        {
            lock.run_locked(|| self.apply_atomically(transaction, &diffs))
        } else {
            self.apply_in_chunks(transaction, lock, &diffs)
        }
    }

    /// If the storefront waits for a table that the statement reads, it starts again on copies of those tables.
    fn compute_preemptibly(
        &mut self,
        transaction: &Transaction,
        is_locked: bool,
    ) -> Result<Vec<(usize, TableDiff)>> {
        let (db, plan) = (self.db, self.plan);
        let is_repeatable = !is_locked && !plan.statement.text().assigns_variables();
        let sources =
            plan.source_tables.iter().filter(|_| is_repeatable).map(|(_, table)| table.name.clone());
        match db.with_preemption(&Vec::from_iter(sources), || self.compute_diffs(transaction, is_locked))? {
            Preemptible::Completed(diffs) => Ok(diffs),
            Preemptible::Preempted => {
                self.take_snapshots(|_| true)?;
                self.compute_diffs(transaction, is_locked)
            }
        }
    }

    /// Returns each diff with its target's index. All are computed before any is applied.
    fn compute_diffs(
        &mut self,
        transaction: &Transaction,
        is_locked: bool,
    ) -> Result<Vec<(usize, TableDiff)>> {
        let (mut diffs, mut total) = (Vec::new(), StatementResult::default());
        for (index, target) in self.plan.statement.targets.iter().enumerate() {
            let keys = self.pending_keys.as_ref().map(|keys| keys[index].as_slice());
            if keys.is_some_and(<[_]>::is_empty) {
                continue;
            }
            let statement = &self.substitute_snapshots(target.reference_index);
            let computation = Computation { db: self.db, statement, target, budget: &self.budget, is_locked };
            let (diff, result) = computation.compute_diff(transaction, keys)?;
            check_moved_keys(self.db, statement.operation, target, &diff, self.list_relations)?;
            total.affected_rows += self.count_affected_rows(&diff, result.affected_rows);
            total.insert_id = result.insert_id;
            diffs.push((index, diff));
        }
        if self.pending_keys.is_none() {
            self.result = total;
        }
        Ok(diffs)
    }

    /// MySQL counts a row that an upsert changes twice.
    fn count_affected_rows(&self, diff: &TableDiff, reported_count: u64) -> u64 {
        let [deleted, inserted, updated] = diff.parts.each_ref().map(|(_, images)| images.summary.row_count);
        match self.plan.statement.operation {
            RowWrite::Insert => self
                .db
                .count_affected_rows(reported_count, (inserted + deleted + 2 * updated).max(reported_count)),
            // Rows without a key that exchange values cancel out in the diff.
            RowWrite::Update => self.db.count_affected_rows(reported_count, inserted + updated),
            RowWrite::Delete => deleted,
        }
    }

    fn preview_diffs(&self, transaction: &mut Transaction, diffs: Vec<(usize, TableDiff)>) {
        let WritePlan { statement, source_names, .. } = self.plan;
        for (index, diff) in diffs {
            let is_empty = diff.parts.iter().all(|(_, images)| images.is_empty());
            let parts = diff
                .parts
                .into_iter()
                .filter(|(write, images)| !images.is_empty() || (is_empty && *write == statement.operation));
            let previews = parts.map(|(write, images)| (write, images.summary)).collect();
            transaction.preview_rows(&statement.targets[index].table, previews, source_names);
        }
    }

    /// The tables must be locked. On a conflict or a failure, what was applied is reverted before anyone sees it.
    fn apply_atomically(&self, transaction: &mut Transaction, diffs: &[(usize, TableDiff)]) -> Result<bool> {
        let mut records = Vec::new();
        let mut apply_all = || {
            for (index, diff) in diffs {
                for (write, image) in iter_images(diff) {
                    let image = &image?;
                    let applied = transaction.apply_image(self.get_table(*index), write, image)?;
                    records.extend(applied.records);
                    let needs_every_row = self.plan.statement.operation != RowWrite::Delete;
                    if !applied.conflicting_keys.is_empty()
                        || (applied.has_presence_conflict && needs_every_row)
                    {
                        return Ok(false);
                    }
                }
            }
            Ok(true)
        };
        let result = apply_all();
        match result {
            Ok(true) => {}
            Ok(false) => transaction.journal.revert_failed_statement(&records)?,
            Err(_) => drop(transaction.journal.revert_failed_statement(&records)),
        }
        result
    }

    fn apply_in_chunks(
        &mut self,
        transaction: &mut Transaction,
        lock: &PreparedLock,
        diffs: &[(usize, TableDiff)],
    ) -> Result<bool> {
        let is_first_attempt = self.pending_keys.is_none();
        // Computing a row again must not read what the statement itself has written since.
        let written_tables = self.plan.list_target_tables();
        self.take_snapshots(|table| written_tables.contains(&table))?;
        let (mut pending_keys, mut has_applied) =
            (vec![Vec::new(); self.plan.statement.targets.len()], !is_first_attempt);
        for (index, diff) in diffs {
            for (write, image) in iter_images(diff) {
                let image = &image?;
                let applied = lock.run_locked_with_retries(|| {
                    transaction.apply_image(self.get_table(*index), write, image)
                })?;
                has_applied |= !applied.records.is_empty();
                // Computing an insert again for some rows would generate the ids of others.
                if applied.has_presence_conflict && self.plan.statement.operation == RowWrite::Insert {
                    return if has_applied { Err(self.build_conflict_error()) } else { Ok(false) };
                }
                pending_keys[*index].extend(applied.conflicting_keys);
            }
        }
        Ok(self.pending_keys.insert(pending_keys).iter().all(Vec::is_empty))
    }

    fn take_snapshots(&mut self, is_needed: impl Fn(&Table) -> bool) -> Result<()> {
        let WritePlan { statement, source_tables, .. } = self.plan;
        for (index, table) in source_tables.iter().map(|(index, table)| (*index, &**table)) {
            if !is_needed(table) || self.snapshots.iter().any(|(copied_index, _)| *copied_index == index) {
                continue;
            }
            let name = &format!("_mcp_snapshot_{index}");
            let columns = &statement.list_used_columns(table, table.find_row_key().unwrap_or_default());
            let copy = self.db.create_table_copy(CopySpec {
                name,
                table,
                columns,
                indexes: CopyIndexes::All,
                generates_ids: false,
            })?;
            copy.copy_live_rows()?;
            self.snapshots.push((index, copy));
        }
        Ok(())
    }

    fn substitute_snapshots(&self, target_index: Option<usize>) -> WriteStatement {
        let mut statement = self.plan.statement.clone();
        for (index, snapshot) in self.snapshots.iter().filter(|(index, _)| Some(*index) != target_index) {
            statement.substitute_source(*index, snapshot.name());
        }
        statement
    }

    fn get_table(&self, target_index: usize) -> &'a Table {
        &self.plan.statement.targets[target_index].table
    }

    fn build_conflict_error(&self) -> Refusal {
        let name = self.db.to_unprefixed_name(&self.get_table(0).name);
        Refusal::new(
            Code::Conflict,
            format!("rows of {name} were written by others while the statement ran. Send it again."),
        )
    }
}

fn iter_images(diff: &TableDiff) -> impl Iterator<Item = (RowWrite, Result<EncodedImage>)> {
    diff.parts.iter().flat_map(|(write, images)| images.iter_records().map(|image| (*write, image)))
}
