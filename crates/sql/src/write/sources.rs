//! The tables that a statement reads, and the aliases under which it reads them.

use std::collections::HashSet;

use super::WriteStatement;
use super::error::{Result, WriteError};
use crate::schema::Catalog;

/// A table, and an alias of it that is unique in the statement.
#[derive(Debug, PartialEq, Eq)]
pub struct TableAlias {
    /// The prefixed table name.
    pub table: String,
    /// The table's name, if the reference has no alias.
    pub alias: String,
}

impl WriteStatement {
    /// Returns the names of the tables that the statement reads besides its targets, including temporary tables.
    pub fn list_source_names(&self) -> Vec<&str> {
        let is_source =
            |index: &usize| self.targets.iter().all(|target| target.reference_index != Some(*index));
        (0..self.references.len())
            .filter(is_source)
            .map(|index| self.references[index].name.as_str())
            .collect()
    }

    /// Fails if the statement may read tables that it does not name.
    pub(super) fn check_sources(&self, catalog: &impl Catalog) -> Result<()> {
        for name in self.references.iter().map(|reference| &reference.name).collect::<HashSet<_>>() {
            let Some(table) = catalog.describe_table(name)? else { continue };
            if table.is_view() {
                let reason = format!("{name} is a view, which may read any table");
                return Err(WriteError::from_reason(reason, "Use its underlying tables"));
            }
            if self.text.defines_subquery(name) {
                let reason = format!("WITH shadows the table {name}");
                return Err(WriteError::from_reason(reason, "Give the subquery another name"));
            }
        }
        Ok(())
    }

    /// Gives each reference a distinct alias, as `LOCK TABLES` requires. Returns those that need a read lock
    /// in addition to the locks on the targets' names. Call it once, before formatting any statement.
    pub fn assign_lock_aliases(&mut self, catalog: &impl Catalog) -> Result<Vec<TableAlias>> {
        let is_target_name =
            |name: &str| self.targets.iter().any(|target| target.table.name.eq_ignore_ascii_case(name));
        let (mut used_aliases, mut locks) = (HashSet::new(), Vec::new());
        // A target cannot move into a subquery, so it reserves its alias first.
        let mut indexes = Vec::from_iter(0..self.references.len());
        indexes.sort_by_key(|index| self.targets.iter().all(|target| target.reference_index != Some(*index)));
        for index in indexes {
            let reference = &self.references[index];
            let Some(table) = catalog.describe_table(&reference.name)? else { continue };
            let mut alias = reference.alias.clone();
            if (is_target_name(&alias) && alias != table.name) || !used_aliases.insert(alias.to_lowercase()) {
                alias = format!("_mcp_source_{index}");
                self.text.wrap_in_subquery(reference, &alias);
            }
            if !is_target_name(&alias) {
                locks.push(TableAlias { table: table.name.clone(), alias });
            }
        }
        Ok(locks)
    }
}
