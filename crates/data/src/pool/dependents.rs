//! The `dependent` and `clear_dependent` steps.

use std::collections::{BTreeMap, HashSet, VecDeque};

use melbis_store_db::{FromCell, Table, quote_identifier};
use melbis_wire::db::{OrphanCleanup, Relation, StepResult};
use melbis_wire::{Cell, Code, Refusal};

use super::Pool;
use crate::relations::Relations;
use crate::tables::load_accessible_table;

/// Deleting the orphans of these tables would erase the staff's history.
const PROTECTED_TABLES: [&str; 2] = ["user", "user_group"];

/// The columns that identify a row of `table`, as a select list for the alias `d`.
fn list_key_columns(table: &Table) -> String {
    let all_columns = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
    Vec::from_iter(
        table
            .find_row_key()
            .unwrap_or(&all_columns)
            .iter()
            .map(|name| format!("d.{}", quote_identifier(name))),
    )
    .join(", ")
}

impl Pool<'_, '_> {
    pub(super) fn run_dependent(&self, name: &str, ids: Option<Vec<Cell>>) -> Result<StepResult, Refusal> {
        let table = load_accessible_table(self.store.db, name)?;
        let parent_table = self.store.db.to_unprefixed_name(&table.name);
        let relations = Relations::new(self.store.db, self.host.list_relations(parent_table)?);
        let count = ids.map(|ids| self.count_dependents(&relations, parent_table, &ids)).transpose()?;
        Ok(StepResult::Dependents { depend: relations.find_dependents(parent_table)?, count })
    }

    /// Counts, per table, the distinct rows that deleting `ids` would orphan, at any depth.
    fn count_dependents(
        &self,
        relations: &Relations,
        parent_table: &str,
        ids: &[Cell],
    ) -> Result<BTreeMap<String, u64>, Refusal> {
        let ids =
            ids.iter().map(|id| self.references.resolve_id("ids", id)).collect::<Result<Vec<_>, _>>()?;
        let mut visited_keys = BTreeMap::<String, HashSet<Vec<Option<Vec<u8>>>>>::new();
        let mut pending = vec![(parent_table.to_owned(), ids)];
        while let Some((owner, ids)) = pending.pop() {
            for Relation { table, key, .. } in relations.find_dependents(&owner)? {
                self.warn_if_stale_read(&table);
                let definition = self.store.db.resolve_table(&table)?;
                let id_column = definition.find_column("id").map_or("NULL", |_| "d.id");
                let (columns, name) = (list_key_columns(&definition), quote_identifier(&definition.name));
                let query = format!(
                    "SELECT {id_column}, {columns} FROM {name} d WHERE d.{} IN",
                    quote_identifier(&key)
                );
                let mut new_ids = Vec::new();
                for row in self.store.db.query_rows_by_ids::<Vec<Cell>>(&query, ids.iter().copied())? {
                    let id = u64::from_cell(row[0].clone());
                    let is_new = visited_keys
                        .entry(table.clone())
                        .or_default()
                        .insert(row.into_iter().map(Vec::from_cell).collect());
                    new_ids.extend(id.filter(|_| is_new));
                }
                pending.extend((!new_ids.is_empty()).then_some((table, new_ids)));
            }
        }
        Ok(visited_keys.into_iter().map(|(table, keys)| (table, keys.len() as u64)).collect())
    }

    pub(super) fn run_clear_dependent(&mut self, name: &str) -> Result<StepResult, Refusal> {
        let (_, parent_table) = self.load_writable_table(name)?;
        if PROTECTED_TABLES.contains(&parent_table.as_str()) {
            return Err(Refusal::new(
                Code::AccessDenied,
                format!("only the Melbis desktop application may delete the orphans of {parent_table}."),
            ));
        }
        if let locked_tables @ [_, ..] = self.require_transaction()?.locked_tables().as_slice() {
            let locked_tables = locked_tables.join(", ");
            return Err(Refusal::new(
                Code::BadArgument,
                format!("this pool has locked {locked_tables}. Put an unlock step before clear_dependent."),
            ));
        }
        let relations = Relations::new(self.store.db, self.host.list_relations(&parent_table)?);
        let mut pending = VecDeque::from(relations.find_dependents(&parent_table)?);
        if pending.is_empty() {
            return Err(Refusal::new(
                Code::NotFound,
                format!("no table is known to depend on {parent_table}. Remove this step."),
            ));
        }
        let mut cleared = BTreeMap::new();
        while let Some(relation) = pending.pop_front() {
            let deleted_count = self.delete_orphans(&relation)?;
            // A locked table is skipped: its lock owner may be mid-write, with rows temporarily orphaned.
            // A table is expanded again only after an actual deletion, so a cycle of relations terminates.
            if deleted_count.is_some_and(|deleted| {
                !cleared.contains_key(&relation.table) || (deleted > 0 && !self.is_dry_run())
            }) {
                pending.extend(relations.find_dependents(&relation.table)?);
            }
            let total = cleared.entry(relation.table).or_insert(OrphanCleanup::Deleted(0));
            *total = match (*total, deleted_count) {
                (OrphanCleanup::Deleted(previous), Some(deleted)) => {
                    OrphanCleanup::Deleted(previous + deleted)
                }
                _ => OrphanCleanup::Busy,
            };
        }
        Ok(StepResult::Cleared { cleared })
    }

    /// Deletes the orphan rows of a relation. Returns their count, or `None` if the table is locked.
    fn delete_orphans(
        &mut self,
        Relation { main, table, key, nullable }: &Relation,
    ) -> Result<Option<u64>, Refusal> {
        match self.require_transaction()?.lock_tables(&[table.as_str()]) {
            Err(refusal) if refusal.code == Code::TableBusy => return Ok(None),
            result => result?,
        }
        [main, table].into_iter().for_each(|name| self.warn_if_stale_read(name));
        let (db, key) = (self.store.db, quote_identifier(key));
        let (definition, owner) =
            (load_accessible_table(db, table)?, quote_identifier(&db.to_prefixed_name(main)));
        let exclusion = if *nullable { format!(" AND d.{key} <> 0") } else { String::new() };
        let (columns, name) = (list_key_columns(&definition), quote_identifier(&definition.name));
        let sql = format!(
            "SELECT {columns} FROM {name} d LEFT JOIN {owner} m ON m.id = d.{key} WHERE m.id IS NULL{exclusion}"
        );
        let orphans: Vec<Vec<Cell>> = db.query_rows(&sql, &[])?;
        let deleted = match orphans.as_slice() {
            [] => 0,
            _ if self.is_editable_tree(&definition) => {
                self.remove_nodes(table, &orphans.into_iter().flatten().filter_map(u64::from_cell).collect())?
            }
            _ => self.require_transaction()?.delete_rows(table, orphans)?.affected_rows,
        };
        self.require_transaction()?.unlock_table(table)?;
        Ok(Some(deleted))
    }
}
