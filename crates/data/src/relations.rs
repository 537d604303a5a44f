//! Mandatory relations between tables. The schema has no foreign keys, so the store's runtime lists them.

use melbis_store_db::DbReader;
use melbis_wire::Refusal;
use melbis_wire::db::Relation;

/// The relations that are reachable from one table.
pub struct Relations<'a> {
    db: &'a DbReader,
    relations: Vec<Relation>,
}

impl<'a> Relations<'a> {
    /// The table names in `relations` may have a prefix.
    pub fn new(db: &'a DbReader, mut relations: Vec<Relation>) -> Self {
        for name in relations.iter_mut().flat_map(|relation| [&mut relation.main, &mut relation.table]) {
            *name = db.to_unprefixed_name(name.trim_start_matches("{DBNICK}_")).to_owned();
        }
        Self { db, relations }
    }

    /// Returns the direct relations of `parent_table` whose table and key column exist in this store.
    pub fn find_dependents(&self, parent_table: &str) -> Result<Vec<Relation>, Refusal> {
        let mut dependents = Vec::new();
        for relation in self.relations.iter().filter(|relation| relation.main == parent_table) {
            if self.db.has_column(&relation.table, &relation.key)? {
                dependents.push(relation.clone());
            }
        }
        Ok(dependents)
    }
}
