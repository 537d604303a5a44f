//! The store's trees. Each row has its parent in `tindex`, its depth in `tlevel` and its pre-order index
//! in `absindex`.

use std::collections::{HashMap, HashSet};

use melbis_wire::Refusal;

use crate::{DbReader, Table, quote_identifier};

/// The parent id of top-level nodes.
pub const ROOT_PARENT_ID: u64 = 0;
/// The columns that make a table a tree, in the order of a [`Node`]'s fields.
pub const COLUMNS: [&str; 4] = ["id", "tindex", "tlevel", "absindex"];

/// `topic_alt` contains several independent trees (catalogues), distinguished by this column.
pub const CATALOGUE_COLUMN: &str = "kind_key";

pub fn is_tree(table: &Table) -> bool {
    table.find_row_key().is_some_and(|key| key == ["id"])
        && COLUMNS.iter().all(|name| table.find_column(name).is_some())
}

/// Whether `table`, an unprefixed name, contains several trees.
pub fn has_catalogues(table: &str) -> bool {
    table == "topic_alt"
}

/// The catalogue of each node. Empty for a table with a single tree.
pub struct Catalogues(HashMap<u64, String>);

impl Catalogues {
    /// `table` is a prefixed name.
    pub fn load_from_table(db: &DbReader, table: &str) -> Result<Self, Refusal> {
        if !has_catalogues(db.to_unprefixed_name(table)) {
            return Ok(Self(HashMap::new()));
        }
        let sql = format!("SELECT id, {CATALOGUE_COLUMN} FROM {}", quote_identifier(table));
        Ok(Self(db.query_rows(&sql, &[])?.into_iter().collect()))
    }

    pub fn get(&self, id: u64) -> Option<&str> {
        self.0.get(&id).map(String::as_str)
    }

    pub fn insert(&mut self, id: u64, catalogue: String) {
        self.0.insert(id, catalogue);
    }

    /// One tree per catalogue.
    pub fn split_tree(&self, tree: &Tree) -> impl Iterator<Item = Tree> {
        let mut nodes = HashMap::<_, Vec<Node>>::new();
        tree.0.iter().for_each(|node| nodes.entry(self.get(node.id)).or_default().push(*node));
        nodes.into_values().map(Tree)
    }
}

/// The parent and name of each node, for formatting its path.
pub struct NodePaths(HashMap<u64, (u64, String)>);

/// From each node's id, parent and name.
impl FromIterator<(u64, u64, String)> for NodePaths {
    fn from_iter<Nodes: IntoIterator<Item = (u64, u64, String)>>(nodes: Nodes) -> Self {
        Self(nodes.into_iter().map(|(id, parent, name)| (id, (parent, name))).collect())
    }
}

impl NodePaths {
    pub fn load_from_table(db: &DbReader, table: &str) -> Result<Self, Refusal> {
        db.query_rows(&format!("SELECT id, tindex, name FROM {{DBNICK}}_{table}"), &[]).map(Self::from_iter)
    }

    /// Joins the names from the root down to node `id`.
    pub fn format_path(&self, id: u64) -> String {
        // `take` bounds the traversal if a corrupt tree has a cycle.
        let ancestors =
            std::iter::successors(self.0.get(&id), |(parent, _)| self.0.get(parent)).take(self.0.len());
        let mut names: Vec<_> = ancestors.map(|(_, name)| name.as_str()).collect();
        names.reverse();
        names.join(" -> ")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: u64,
    pub parent: u64,
    pub level: u64,
    pub preorder_index: u64,
}

/// The nodes of a table, with siblings in order.
#[derive(Clone)]
pub struct Tree(pub Vec<Node>);

impl Tree {
    /// `table` is a prefixed name.
    pub fn load_from_table(db: &DbReader, table: &str) -> Result<Self, Refusal> {
        let sql =
            format!("SELECT {} FROM {} ORDER BY absindex, id", COLUMNS.join(", "), quote_identifier(table));
        let nodes = db.query_rows(&sql, &[])?.into_iter();
        Ok(Self(
            nodes
                .map(|(id, parent, level, preorder_index)| Node { id, parent, level, preorder_index })
                .collect(),
        ))
    }

    pub fn find_index(&self, id: u64) -> Option<usize> {
        self.0.iter().position(|node| node.id == id)
    }

    /// Inserts or moves node `id` to be the last child of `parent`.
    pub fn append_node(&mut self, id: u64, parent: u64) {
        self.0.retain(|node| node.id != id);
        self.0.push(Node { id, parent, level: 0, preorder_index: 0 });
    }

    /// Swaps the node at `node_index` with its previous (`is_upward`) or next sibling, if any.
    pub fn shift_node(&mut self, node_index: usize, is_upward: bool, catalogues: &Catalogues) {
        let get_group = |index: usize| (self.0[index].parent, catalogues.get(self.0[index].id));
        let is_sibling = |other: &usize| get_group(*other) == get_group(node_index);
        let other = if is_upward {
            (0..node_index).rfind(is_sibling)
        } else {
            (node_index + 1..self.0.len()).find(is_sibling)
        };
        self.0.swap(node_index, other.unwrap_or(node_index));
    }

    /// Reparents each child of the nodes `ids` to its nearest ancestor that is not in `ids`.
    pub fn reparent_children_of(&mut self, ids: &HashSet<u64>) {
        let removed = self.0.iter().filter(|node| ids.contains(&node.id));
        let parents: HashMap<_, _> = removed.map(|node| (node.id, node.parent)).collect();
        for node in &mut self.0 {
            // `take` bounds the traversal if a corrupt tree has a cycle.
            let mut ancestors =
                std::iter::successors(Some(node.parent), |id| parents.get(id).copied()).take(ids.len() + 1);
            node.parent = ancestors.find(|id| !ids.contains(id)).unwrap_or(ROOT_PARENT_ID);
        }
    }

    /// Returns the ids of the node at `node_index` and of all its descendants.
    pub fn collect_subtree(&self, node_index: usize) -> HashSet<u64> {
        self.traverse_preorder([self.0[node_index]]).into_iter().map(|node| node.id).collect()
    }

    /// Returns the tree with levels and pre-order indexes recomputed from the parents. Nodes that raw SQL
    /// has disconnected from the root are kept, at the end.
    pub fn to_renumbered(&self) -> Self {
        let ids: HashSet<_> = self.0.iter().map(|node| node.id).collect();
        let roots = self.0.iter().filter(|node| node.parent == ROOT_PARENT_ID);
        let orphans = self.0.iter().filter(|node| !ids.contains(&node.parent));
        Self(self.traverse_preorder(roots.chain(orphans).chain(&self.0).copied()))
    }

    /// Traverses in pre-order from each of `roots` that has not been visited yet.
    fn traverse_preorder(&self, roots: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut children = HashMap::<u64, Vec<Node>>::new();
        for node in self.0.iter().filter(|node| node.parent != ROOT_PARENT_ID) {
            children.entry(node.parent).or_default().push(*node);
        }
        let (mut ordered, mut visited) = (Vec::new(), HashSet::new());
        for root in roots {
            let mut pending = vec![(root, 0)];
            while let Some((node, level)) = pending.pop() {
                if visited.insert(node.id) {
                    ordered.push(Node { level, preorder_index: ordered.len() as u64, ..node });
                    pending.extend(
                        children.get(&node.id).into_iter().flatten().rev().map(|child| (*child, level + 1)),
                    );
                }
            }
        }
        ordered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renumbering_puts_orphans_and_cycles_after_rooted_nodes() {
        let parents = [(5, 6), (6, 5), (8, 99), (4, 1), (1, 0), (9, 7), (7, 1)];
        let tree = Tree(parents.map(|(id, parent)| Node { id, parent, level: 9, preorder_index: 9 }).into());
        let shape: Vec<_> =
            tree.to_renumbered().0.iter().map(|node| (node.id, node.level, node.preorder_index)).collect();
        assert_eq!(shape, [(1, 0, 0), (4, 1, 1), (7, 1, 2), (9, 2, 3), (8, 0, 4), (5, 0, 5), (6, 1, 6)]);
    }
}
