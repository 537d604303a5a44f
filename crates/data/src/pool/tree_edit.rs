//! A tree in memory. Saving it writes only the nodes whose parent, depth or pre-order index changed.

use std::collections::{HashMap, HashSet};

use melbis_journal::Transaction;
use melbis_store_db::DbReader;
use melbis_store_db::tree::{CATALOGUE_COLUMN, COLUMNS, Catalogues, Node, ROOT_PARENT_ID, Tree};
use melbis_wire::{Cell, Code, Refusal};

const CATALOGUE_ROOT: (&str, u64) = ("topic", 1);

pub(super) struct TreeEdit {
    /// The unprefixed name.
    table: String,
    /// The nodes as they were loaded or last saved.
    saved_nodes: HashMap<u64, Node>,
    /// Its levels and pre-order indexes are stale while `is_modified` is set.
    tree: Tree,
    catalogues: Catalogues,
    is_modified: bool,
}

impl TreeEdit {
    /// `table` is a prefixed name.
    pub fn load_from_table(db: &DbReader, table: &str) -> Result<Self, Refusal> {
        let tree = Tree::load_from_table(db, table)?;
        tracing::debug!(table, node_count = tree.0.len(), "loaded a tree");
        Ok(Self {
            table: db.to_unprefixed_name(table).to_owned(),
            saved_nodes: index_nodes(&tree),
            tree,
            catalogues: Catalogues::load_from_table(db, table)?,
            is_modified: false,
        })
    }

    pub fn check_parent(&self, id: u64) -> Result<u64, Refusal> {
        if id == ROOT_PARENT_ID { Ok(id) } else { self.find_index(id, "parent").map(|_| id) }
    }

    /// Adds node `id` as the last child of `parent`, and in its catalogue.
    pub fn add_node(&mut self, id: u64, parent: u64) -> Result<(), Refusal> {
        if self.saved_nodes.contains_key(&id) {
            return Err(Refusal::new(
                Code::AlreadyExists,
                format!(
                    "the generator of {} returned id {id}, which already exists: a row was inserted without \
                     the generator. Repeat the step.",
                    self.table
                ),
            ));
        }
        if let Some(catalogue) = self.catalogues.get(parent) {
            self.catalogues.insert(id, catalogue.to_owned());
        }
        self.tree.append_node(id, parent);
        self.is_modified = true;
        Ok(())
    }

    /// Makes node `id` the last child of `parent`.
    pub fn move_node(&mut self, id: u64, parent: u64) -> Result<(), Refusal> {
        self.check_parent(parent)?;
        if self.collect_subtree(id)?.contains(&parent) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("{parent} is inside the subtree of {id}. Choose a parent outside it."),
            ));
        }
        if let (Some(node_catalogue), Some(parent_catalogue)) =
            (self.catalogues.get(id), self.catalogues.get(parent))
            && node_catalogue != parent_catalogue
        {
            return Err(Refusal::new(
                Code::BadArgument,
                format!(
                    "{id} is in the catalogue [{node_catalogue}] of {}, and {parent} in \
                     [{parent_catalogue}]. Choose a parent with the same {CATALOGUE_COLUMN}.",
                    self.table
                ),
            ));
        }
        self.tree.append_node(id, parent);
        self.is_modified = true;
        Ok(())
    }

    pub fn shift_node(&mut self, id: u64, is_upward: bool) -> Result<(), Refusal> {
        let index = self.find_index(id, "node")?;
        self.tree.shift_node(index, is_upward, &self.catalogues);
        self.is_modified = true;
        Ok(())
    }

    /// Removes node `id` and its descendants, and returns their count.
    pub fn remove_subtree(&mut self, id: u64) -> Result<u64, Refusal> {
        let subtree = self.collect_subtree(id)?;
        self.remove_nodes(&subtree);
        Ok(subtree.len() as u64)
    }

    /// Removes the nodes `ids`. Their other children move to the nearest remaining ancestor.
    pub fn remove_nodes(&mut self, ids: &HashSet<u64>) {
        self.tree.reparent_children_of(ids);
        self.tree.0.retain(|node| !ids.contains(&node.id));
        self.is_modified = true;
    }

    /// Renumbers the tree, and writes its differences from the saved nodes.
    pub fn save_changes(&mut self, transaction: &mut Transaction) -> Result<(), Refusal> {
        if !std::mem::take(&mut self.is_modified) {
            return Ok(());
        }
        self.tree = self.tree.to_renumbered();
        let previous_nodes = std::mem::replace(&mut self.saved_nodes, index_nodes(&self.tree));
        let mut removed_ids =
            Vec::from_iter(previous_nodes.keys().filter(|id| !self.saved_nodes.contains_key(id)));
        removed_ids.sort_unstable();
        let changed = self.tree.0.iter().filter(|node| previous_nodes.get(&node.id) != Some(node));
        let (moved, added): (Vec<&Node>, Vec<&Node>) =
            changed.partition(|node| previous_nodes.contains_key(&node.id));
        let (added_to_catalogue, added): (Vec<&Node>, Vec<&Node>) =
            added.into_iter().partition(|node| self.catalogues.get(node.id).is_some());

        let to_row = |node: &Node| [node.id, node.parent, node.level, node.preorder_index].map(Cell::from);
        let to_catalogue_row = |node: &Node| {
            Vec::from_iter(to_row(node).into_iter().chain(self.catalogues.get(node.id).map(Cell::from)))
        };
        let table = &self.table;
        transaction.delete_rows(table, removed_ids.into_iter().map(|&id| [Cell::from(id)]))?;
        transaction.update_rows(table, &COLUMNS, moved.into_iter().map(to_row))?;
        transaction.insert_rows(table, &COLUMNS, added.into_iter().map(to_row))?;
        let catalogue_columns = [&COLUMNS[..], &[CATALOGUE_COLUMN]].concat();
        transaction.insert_rows(
            table,
            &catalogue_columns,
            added_to_catalogue.into_iter().map(to_catalogue_row),
        )?;
        transaction.mark_table_dirty(table);
        Ok(())
    }

    fn find_index(&self, id: u64, role: &str) -> Result<usize, Refusal> {
        self.tree.find_index(id).ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("there is no {role} {id} in {}.", self.table))
        })
    }

    fn collect_subtree(&self, id: u64) -> Result<HashSet<u64>, Refusal> {
        if (self.table.as_str(), id) == CATALOGUE_ROOT {
            return Err(Refusal::new(
                Code::AccessDenied,
                "topic 1 is the root of the catalogue and cannot be moved or removed.",
            ));
        }
        Ok(self.tree.collect_subtree(self.find_index(id, "node")?))
    }
}

fn index_nodes(tree: &Tree) -> HashMap<u64, Node> {
    tree.0.iter().map(|node| (node.id, *node)).collect()
}
