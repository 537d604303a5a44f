//! The tree steps. Consecutive ones modify a tree in memory, and the last of them writes it.

use std::collections::HashSet;

use melbis_store_db::Table;
use melbis_store_db::tree::{CATALOGUE_COLUMN, COLUMNS, ROOT_PARENT_ID, has_catalogues, is_tree};
use melbis_wire::db::{Action, StepResult};
use melbis_wire::{Cell, Code, Refusal};

use super::Pool;
use super::tree_edit::TreeEdit;

/// The permission tree, and each order's copy of the customer form.
const READ_ONLY_TREES: [&str; 2] = ["oper", "orders_client_field"];

fn is_read_only(table: &str) -> bool {
    READ_ONLY_TREES.contains(&table) || table.starts_with("u_")
}

/// Whether `action` accesses no tree's table, other than through the loaded trees.
fn uses_loaded_trees_only(action: &Action) -> bool {
    matches!(
        action,
        Action::TreeAdd { .. }
            | Action::TreeMove { .. }
            | Action::TreeUp { .. }
            | Action::TreeDown { .. }
            | Action::TreeRemove { .. }
            | Action::Generate { .. }
    )
}

impl Pool<'_, '_> {
    pub(super) fn run_tree_add(&mut self, table: &str, parent: &Cell) -> Result<StepResult, Refusal> {
        let table = self.load_tree(table)?;
        let parent = self.trees[&table].check_parent(self.references.resolve_id("parent_id", parent)?)?;
        let id = self.require_transaction()?.allocate_ids(&table, 1)?.start;
        self.trees[&table].add_node(id, parent)?;
        // A top-level node's catalogue is the column's default, which only the table knows.
        if parent == ROOT_PARENT_ID && has_catalogues(&table) {
            self.save_trees()?;
            self.unload_tree(&table);
        }
        Ok(StepResult::AllocatedId { value: id })
    }

    pub(super) fn run_tree_move(
        &mut self,
        table: &str,
        id: &Cell,
        parent: &Cell,
    ) -> Result<StepResult, Refusal> {
        let table = self.load_tree(table)?;
        let id = self.references.resolve_id("id", id)?;
        let parent = self.references.resolve_id("parent_id", parent)?;
        self.trees[&table].move_node(id, parent).map(|()| StepResult::Empty {})
    }

    pub(super) fn run_tree_shift(
        &mut self,
        table: &str,
        id: &Cell,
        is_upward: bool,
    ) -> Result<StepResult, Refusal> {
        let table = self.load_tree(table)?;
        let id = self.references.resolve_id("id", id)?;
        self.trees[&table].shift_node(id, is_upward).map(|()| StepResult::Empty {})
    }

    pub(super) fn run_tree_remove(&mut self, table: &str, id: &Cell) -> Result<StepResult, Refusal> {
        let table = self.load_tree(table)?;
        let id = self.references.resolve_id("id", id)?;
        self.trees[&table].remove_subtree(id).map(|deleted| StepResult::Deleted { deleted })
    }

    pub(super) fn is_editable_tree(&self, table: &Table) -> bool {
        is_tree(table) && !is_read_only(self.store.db.to_unprefixed_name(&table.name))
    }

    /// Deletes the nodes `ids` without their subtrees. Children move to the nearest remaining ancestor.
    pub(super) fn remove_nodes(&mut self, table: &str, ids: &HashSet<u64>) -> Result<u64, Refusal> {
        let table = self.load_tree(table)?;
        self.trees[&table].remove_nodes(ids);
        self.save_trees()?;
        self.unload_tree(&table);
        Ok(ids.len() as u64)
    }

    /// Writes the modified trees, unless `next_action` continues to work on them in memory.
    pub(super) fn save_trees_before(&mut self, next_action: Option<&Action>) -> Result<(), Refusal> {
        if next_action.is_some_and(uses_loaded_trees_only) { Ok(()) } else { self.save_trees() }
    }

    /// Discards the loaded trees if `action` may write to any table, or give others the time to. An `insert`
    /// or `update` step discards only the tree that it restructures.
    pub(super) fn unload_trees_before(&mut self, action: &Action) {
        let keeps_trees =
            uses_loaded_trees_only(action) || matches!(action, Action::Insert(_) | Action::Update(_));
        if !keeps_trees && !self.is_dry_run() {
            self.trees.clear();
        }
    }

    /// Discards the loaded tree of `table` if an update of `columns` can change its structure.
    pub(super) fn unload_tree_if_restructured(&mut self, table: &str, columns: &[&str]) {
        // The id is the key of an update, not one of its values.
        let [_id, position_columns @ ..] = COLUMNS;
        let is_structural = |column: &&str| {
            position_columns.iter().any(|name| name.eq_ignore_ascii_case(column))
                || (has_catalogues(table) && CATALOGUE_COLUMN.eq_ignore_ascii_case(column))
        };
        if columns.iter().any(is_structural) {
            self.unload_tree(table);
        }
    }

    /// Discards the loaded tree of `table`. A dry run keeps it, because the table lacks its modifications.
    pub(super) fn unload_tree(&mut self, table: &str) {
        if !self.is_dry_run() {
            self.trees.shift_remove(table);
        }
    }

    /// Loads the tree `name` unless it is loaded, and returns its key in `self.trees`.
    fn load_tree(&mut self, name: &str) -> Result<String, Refusal> {
        let (table, unprefixed_name) = self.load_writable_table(name)?;
        if self.trees.contains_key(&unprefixed_name) {
            return Ok(unprefixed_name);
        }
        if is_read_only(&unprefixed_name) {
            return Err(Refusal::new(
                Code::AccessDenied,
                format!("only the Melbis desktop application may modify the tree {unprefixed_name}."),
            ));
        }
        if COLUMNS.iter().any(|column| table.find_column(column).is_none()) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("{unprefixed_name} is not a tree: it lacks tindex, tlevel or absindex."),
            ));
        }
        // The write checks this too, but it may belong to a later step.
        self.require_transaction()?.check_not_locked(&unprefixed_name)?;
        self.warn_if_stale_read(&unprefixed_name);
        self.trees.insert(unprefixed_name.clone(), TreeEdit::load_from_table(self.store.db, &table.name)?);
        Ok(unprefixed_name)
    }

    fn save_trees(&mut self) -> Result<(), Refusal> {
        let Some(transaction) = self.transaction.as_deref_mut() else { return Ok(()) };
        self.trees.values_mut().try_for_each(|tree| tree.save_changes(transaction))
    }
}
