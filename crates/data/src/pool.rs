//! Runs a pool's steps in order, on one connection and as one change.

mod dependents;
mod insert;
mod references;
mod select;
mod tree_edit;
mod trees;
mod update;

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use melbis_import::{ColumnMapping, RowSet};
use melbis_journal::{Store, Transaction};
use melbis_sql::{AccessRules, Purpose, Statement};
use melbis_store_db::Table;
use melbis_wire::db::{
    Action, Effects, MAX_STEPS, Modify, OrphanCleanup, Relation, Report, Rows, Step, StepResult, Values,
};
use melbis_wire::{Cell, Code, Hint, Refusal};

use self::references::References;
use self::tree_edit::TreeEdit;
use crate::files::unpublish_deleted_files;
use crate::relations::Relations;
use crate::tables::{load_accessible_table, resolve_unprefixed_names};

/// A read-only pool checks for cancellation only after it has run this long.
const CANCEL_CHECK_THRESHOLD: Duration = Duration::from_millis(20);

/// The request that a pool runs in. A step's index is the id of its binary streams.
pub trait PoolHost {
    /// Removes and returns the request's binary stream `stream_id`.
    fn take_upload(&self, stream_id: u32) -> Vec<u8>;

    /// Appends `bytes` to the reply's binary stream `stream_id`.
    fn send_bytes(&self, stream_id: u32, bytes: &[u8]) -> Result<(), Refusal>;

    /// Fails if the caller has cancelled the call.
    fn check_not_cancelled(&self) -> Result<(), Refusal>;

    /// Returns the name by which a cancellation interrupts this call's reading statement.
    fn get_interrupt_name(&self) -> String;

    /// Lists the relations that are reachable from `table`, an unprefixed name.
    fn list_relations(&self, table: &str) -> Result<Vec<Relation>, Refusal>;
}

struct Pool<'p, 'a> {
    store: &'p Store<'p>,
    host: &'p dyn PoolHost,
    /// `None` in a read-only pool.
    transaction: Option<&'p mut Transaction<'a>>,
    started_at: Instant,
    /// The 0-based index of the running step, which is also the id of its binary streams.
    step_index: u32,
    references: References,
    /// Loaded for the first statement, and reloaded after a schema change.
    access_rules: Option<AccessRules>,
    /// The loaded trees by unprefixed name, as earlier steps have modified them.
    trees: IndexMap<String, TreeEdit>,
    unlocked_tables: Vec<String>,
}

/// Runs `steps` until one fails, which aborts `transaction`. Without a transaction, only reading steps are allowed.
pub fn run_pool(
    store: &Store,
    host: &dyn PoolHost,
    transaction: Option<&mut Transaction>,
    steps: Vec<Step>,
) -> Result<Report, Refusal> {
    if steps.len() > MAX_STEPS {
        return Err(Refusal::new(
            Code::TooLarge,
            format!(
                "the pool has {} steps; the maximum is {MAX_STEPS} steps. One insert or update step accepts \
                 many rows.",
                steps.len()
            ),
        ));
    }
    let started_at = Instant::now();
    let kinds: Vec<_> = steps.iter().map(|step| step.action.get_write_kind()).collect();
    let (references, (trees, unlocked_tables)) =
        (References::new(store.format_store_time()), Default::default());
    let mut pool = Pool {
        store,
        host,
        transaction,
        started_at,
        step_index: 0,
        references,
        access_rules: None,
        trees,
        unlocked_tables,
    };
    let mut report = Report::default();
    let mut steps = steps.into_iter().peekable();
    while report.error.is_none()
        && let Some(step) = steps.next()
    {
        match pool.run_step(step, steps.peek().map(|next| &next.action)) {
            Ok(result) => report.steps.push(result),
            Err(refusal) => report.error = Some(refusal),
        }
    }
    if let Some(transaction) = pool.transaction {
        let summary = format_summary(&kinds, &report.steps, &transaction.dirty_tables());
        report.effects = collect_effects(transaction, pool.unlocked_tables, &summary, report.error.as_ref());
    }
    report.effects.ms = started_at.elapsed().as_millis() as u64;
    Ok(report)
}

fn collect_effects(
    transaction: &mut Transaction,
    mut unlocked_tables: Vec<String>,
    summary: &str,
    failure: Option<&Refusal>,
) -> Effects {
    unlocked_tables.extend(transaction.locked_tables());
    let mut effects = Effects { unlocked: unlocked_tables, ..Effects::default() };
    if transaction.is_dry_run() {
        effects.dry_run = Some(transaction.previews());
        return effects;
    }
    (effects.changed, effects.change) = (transaction.dirty_tables(), transaction.set_summary(summary));
    if let Some(refusal) = failure {
        effects.rolled_back = effects.change.take().is_some();
        transaction.abort_with(refusal.clone());
    }
    effects
}

/// Formats `store, brand: update 3000, insert 2`. Cell values are omitted: a reader may lack permission.
fn format_summary(kinds: &[Option<&str>], steps: &[StepResult], tables: &[String]) -> String {
    let mut row_counts = IndexMap::<_, u64>::new();
    for (kind, result) in kinds.iter().zip(steps).filter_map(|(kind, result)| Some(((*kind)?, result))) {
        *row_counts.entry(kind).or_default() += match result {
            StepResult::Written { affected: row_count, .. } | StepResult::Deleted { deleted: row_count } => {
                *row_count
            }
            StepResult::Updated(updated) => updated.changed,
            StepResult::Cleared { cleared } => {
                cleared.values().filter_map(OrphanCleanup::get_deleted_count).sum()
            }
            _ => 1,
        };
    }
    let writes: Vec<_> = row_counts.iter().map(|(kind, row_count)| format!("{kind} {row_count}")).collect();
    let tables = if tables.is_empty() { "database".into() } else { tables.join(", ") };
    format!("{tables}: {}", writes.join(", "))
}

impl<'a> Pool<'_, 'a> {
    /// Fails in a read-only pool.
    fn require_transaction(&mut self) -> Result<&mut Transaction<'a>, Refusal> {
        self.transaction.as_deref_mut().ok_or_else(|| {
            Refusal::new(Code::ReadOnly, "a read-only pool runs select and dependent steps only.")
                .with_hint(Hint::UseWritePool)
        })
    }

    fn is_dry_run(&self) -> bool {
        self.transaction.as_ref().is_some_and(|transaction| transaction.is_dry_run())
    }

    fn run_step(&mut self, step: Step, next_action: Option<&Action>) -> Result<StepResult, Refusal> {
        let _span = tracing::debug_span!("step", number = self.step_index + 1).entered();
        if !matches!(step.action, Action::Select(_) | Action::Dependent { .. }) {
            self.require_transaction()?;
        }
        self.references.check_name_unused(step.name.as_deref())?;
        self.unload_trees_before(&step.action);
        let result = self.run_action(step.action)?;
        self.save_trees_before(next_action)?;
        if next_action.is_none()
            && let Some(transaction) =
                self.transaction.as_deref_mut().filter(|transaction| !transaction.is_dry_run())
        {
            unpublish_deleted_files(self.store, transaction)?;
        }
        if self.transaction.is_some() || self.started_at.elapsed() > CANCEL_CHECK_THRESHOLD {
            self.host.check_not_cancelled()?;
        }
        self.references.register_step(step.name, &result);
        self.step_index += 1;
        Ok(result)
    }

    fn run_action(&mut self, action: Action) -> Result<StepResult, Refusal> {
        let db = self.store.db;
        match action {
            Action::Select(select) => self.run_select(select),
            Action::Dependent { table, ids } => self.run_dependent(&table, ids),
            Action::Modify(modify) => self.run_modify(modify),
            Action::Insert(insert) => {
                self.run_row_step(&insert.table.clone(), |pool| pool.run_insert(insert))
            }
            Action::Update(update) => {
                self.run_row_step(&update.table.clone(), |pool| pool.run_update(update))
            }
            Action::Generate { table } => self.run_generate(&table),
            Action::Lock { tables } => {
                let tables = resolve_unprefixed_names(db, &tables)?;
                self.require_transaction()?.lock_tables(&tables)?;
                Ok(StepResult::Tables { tables })
            }
            Action::Unlock { tables } => self.run_unlock(tables),
            Action::Change { tables } => {
                let tables = resolve_unprefixed_names(db, &tables)?;
                let transaction = self.require_transaction()?;
                tables.iter().for_each(|table| transaction.mark_table_dirty(table));
                Ok(StepResult::Tables { tables })
            }
            Action::TreeAdd { table, parent_id } => self.run_tree_add(&table, &parent_id),
            Action::TreeMove { table, id, parent_id } => self.run_tree_move(&table, &id, &parent_id),
            Action::TreeUp { table, id } => self.run_tree_shift(&table, &id, true),
            Action::TreeDown { table, id } => self.run_tree_shift(&table, &id, false),
            Action::TreeRemove { table, id } => self.run_tree_remove(&table, &id),
            Action::ClearDependent { table } => self.run_clear_dependent(&table),
        }
    }

    /// In a dry run, `write` may fail only because an earlier step has not created `table` or its column.
    fn run_row_step(
        &mut self,
        table: &str,
        write: impl FnOnce(&mut Self) -> Result<StepResult, Refusal>,
    ) -> Result<StepResult, Refusal> {
        write(self).or_else(|refusal| {
            self.require_transaction()?.preview_failed_write(table, refusal)?;
            Ok(StepResult::Written { affected: 0, insert_id: 0 })
        })
    }

    fn run_modify(&mut self, step: Modify) -> Result<StepResult, Refusal> {
        let (statement, params) = self.prepare_statement(&step.sql, &step.params, Purpose::Write)?;
        let (db, host) = (self.store.db, self.host);
        let list_relations = |tables: &[&str]| {
            let find_dependents =
                |table: &&str| Relations::new(db, host.list_relations(table)?).find_dependents(table);
            tables
                .iter()
                .map(find_dependents)
                .collect::<Result<Vec<_>, _>>()
                .map(|relations| relations.concat())
        };
        let executed = self.require_transaction()?.execute_sql(
            &statement,
            &params,
            step.irreversible,
            &list_relations,
        )?;
        if statement.changes_schema() {
            self.access_rules = None;
            self.store.db.invalidate_table_cache();
        }
        Ok(StepResult::Written { affected: executed.affected_rows, insert_id: executed.insert_id })
    }

    fn run_generate(&mut self, name: &str) -> Result<StepResult, Refusal> {
        let (db, unprefixed_name) = (self.store.db, self.store.db.to_unprefixed_name(name));
        // A generator may have no table. If neither exists, `name` is probably misspelled.
        if db.get_last_id(unprefixed_name)?.is_none() {
            load_accessible_table(db, name)?;
        }
        Ok(StepResult::AllocatedId {
            value: self.require_transaction()?.allocate_ids(unprefixed_name, 1)?.start,
        })
    }

    fn run_unlock(&mut self, tables: Option<Vec<String>>) -> Result<StepResult, Refusal> {
        let tables = match tables {
            Some(tables) => resolve_unprefixed_names(self.store.db, &tables)?,
            None => self.require_transaction()?.locked_tables(),
        };
        for table in &tables {
            if !self.require_transaction()?.unlock_table(table)? {
                return Err(Refusal::new(Code::BadArgument, format!("this pool has not locked {table}."))
                    .with_hint(Hint::ReleaseLocks));
            }
            self.unlocked_tables.push(table.clone());
        }
        Ok(StepResult::Tables { tables })
    }

    fn prepare_statement(
        &mut self,
        sql: &str,
        params: &Values,
        purpose: Purpose,
    ) -> Result<(Statement, Vec<Cell>), Refusal> {
        let db = self.store.db;
        let rules = self.access_rules.take().map_or_else(|| db.load_access_rules(), Ok)?;
        let mut statement = Statement::new(db, self.access_rules.insert(rules), sql, purpose)?;
        let params = self.references.bind_params(db, &statement, params)?;
        statement.bind_param_types(db, &params)?;
        Ok((statement, params))
    }

    /// Loads the table `name` for writes by key, and returns it with its unprefixed name. Rejects views.
    fn load_writable_table(&self, name: &str) -> Result<(Arc<Table>, String), Refusal> {
        let table = load_accessible_table(self.store.db, name)?;
        if table.is_view() {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("{} is a view. Write to its table.", table.name),
            ));
        }
        let unprefixed_name = self.store.db.to_unprefixed_name(&table.name).to_owned();
        Ok((table, unprefixed_name))
    }

    fn read_row_set(&self, rows: Rows, mapping: &ColumnMapping) -> Result<RowSet, Refusal> {
        let allows_references = matches!(rows, Rows::Inline(_));
        let mut row_set = RowSet::parse_rows(rows, &self.host.take_upload(self.step_index), mapping)?;
        for row in row_set.rows.iter_mut().filter(|_| allows_references) {
            for (cell, validator) in row.cells.iter_mut().flatten().zip(&row_set.validators) {
                *cell = self.references.resolve_cell(cell, || Ok(validator.value_type.clone()))?;
            }
        }
        Ok(row_set)
    }

    /// In a dry run, warns if earlier steps would have written to `table`, so that reading it is stale.
    fn warn_if_stale_read(&self, table: &str) {
        if self.transaction.as_ref().is_some_and(|transaction| transaction.is_read_stale(table)) {
            let step_number = self.step_index + 1;
            self.store.add_warning(format!(
                "Step {step_number} is not exact: it read {table} without what earlier steps would write."
            ));
        }
    }
}
