//! A tree's rows depend on each other, so an undo can corrupt it without any cell conflict: it may remove
//! a node that has since gained children, or restore a pre-order index that another node now uses.

use std::collections::HashSet;

use indexmap::IndexSet;
use melbis_store_db::DbReader;
use melbis_store_db::tree::{COLUMNS, Catalogues, Node, ROOT_PARENT_ID, Tree, is_tree};
use melbis_wire::Cell;

use crate::Result;
use crate::conflicts::Conflicts;
use crate::storage::{JournalRecord, RecordKind};
use crate::transaction::Transaction;

/// Returns the prefixed names of the trees that `records` wrote to and that are currently consistent.
pub fn list_consistent_trees<'a>(db: &DbReader, records: &'a [JournalRecord]) -> Result<Vec<&'a str>> {
    let row_records = records.iter().filter(|record| matches!(record.kind, RecordKind::Rows(_)));
    let mut trees = Vec::new();
    for name in row_records.map(|record| record.subject.as_str()).collect::<IndexSet<_>>() {
        if db.describe_table(name)?.is_some_and(|table| is_tree(&table))
            && is_table_consistent(db, name, &Tree::load_from_table(db, name)?)?
        {
            trees.push(name);
        }
    }
    Ok(trees)
}

/// Reports and renumbers those of `trees` that are now inconsistent. Orphans move to the top level.
pub fn repair_trees(
    db: &DbReader,
    transaction: &mut Transaction,
    trees: &[&str],
    conflicts: &mut Conflicts,
) -> Result<()> {
    for name in trees {
        // The undo may have dropped the table, or its tree columns.
        if !db.describe_table(name)?.is_some_and(|table| is_tree(&table)) {
            continue;
        }
        let tree = Tree::load_from_table(db, name)?;
        if !is_table_consistent(db, name, &tree)? {
            let unprefixed_name = db.to_unprefixed_name(name);
            conflicts.add_conflict(|| {
                format!("the tree {unprefixed_name} has nodes that conflict with its old order")
            });
            let ids: HashSet<_> = tree.0.iter().map(|node| node.id).collect();
            let to_row = |node: Node| {
                let parent = if ids.contains(&node.parent) { node.parent } else { ROOT_PARENT_ID };
                [node.id, parent, node.level, node.preorder_index].map(Cell::from)
            };
            transaction.update_rows(
                unprefixed_name,
                &COLUMNS,
                tree.to_renumbered().0.into_iter().map(to_row),
            )?;
        }
    }
    Ok(())
}

/// Each catalogue of a table may be numbered independently.
fn is_table_consistent(db: &DbReader, table: &str, tree: &Tree) -> Result<bool> {
    Ok(Catalogues::load_from_table(db, table)?.split_tree(tree).all(|tree| is_consistent(&tree)))
}

/// Gaps between pre-order indexes are allowed.
fn is_consistent(tree: &Tree) -> bool {
    let is_node_consistent = |(actual, expected): (&Node, Node)| {
        (actual.id, actual.level) == (expected.id, expected.level)
            && (actual.level == 0) == (actual.parent == ROOT_PARENT_ID)
    };
    tree.0.is_sorted_by(|previous, next| previous.preorder_index < next.preorder_index)
        && tree.0.iter().zip(tree.to_renumbered().0).all(is_node_consistent)
}
