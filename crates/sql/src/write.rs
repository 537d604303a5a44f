//! Table substitution: finds the targets of an `INSERT`, `REPLACE`, `UPDATE` or `DELETE`, and rewrites the
//! statement to write to a copy of each instead.

mod assignment;
mod error;
mod insertion;
mod query;
mod reference;
mod selection;
mod sources;
mod staging;
mod targets;
mod text;

use std::sync::Arc;

use self::assignment::Assignment;
pub use self::error::WriteError;
use self::insertion::Insertion;
pub use self::reference::TableReference;
use self::selection::{RowSelection, SelectionTarget};
pub use self::sources::TableAlias;
pub use self::staging::{RowFilter, RowWrite, STAGING_TABLE, StagedWrite};
pub use self::targets::ParsedWrite;
pub use self::text::StatementText;
use crate::quote::quote_identifiers;
use crate::schema::{ColumnKind, Dialect, Table};

/// A statement that writes to tables of the catalog.
#[derive(Clone)]
pub struct WriteStatement {
    /// `Insert` also stands for `REPLACE` and upserts.
    pub operation: RowWrite,
    /// One for each written table reference.
    pub targets: Vec<WriteTarget>,
    /// All table references, except the target of an `INSERT`.
    pub references: Vec<TableReference>,
    text: StatementText,
    is_ignore: bool,
    clauses: Clauses,
}

/// A written table reference.
#[derive(Clone)]
pub struct WriteTarget {
    /// The table.
    pub table: Arc<Table>,
    /// The table's names of the columns that `SET` or `ON DUPLICATE KEY UPDATE` assigns, in order.
    pub assigned_columns: Vec<String>,
    /// The index in [`WriteStatement::references`]. `None` for an `INSERT`.
    pub reference_index: Option<usize>,
    assignments: Vec<Assignment>,
}

#[derive(Clone)]
enum Clauses {
    Insertion(Insertion),
    Selection(RowSelection),
}

impl WriteStatement {
    /// The statement's text.
    pub fn text(&self) -> &StatementText {
        &self.text
    }

    /// Whether this is a `REPLACE`.
    pub fn is_replace(&self) -> bool {
        matches!(&self.clauses, Clauses::Insertion(insertion) if insertion.is_replace)
    }

    /// Whether an inserted row that duplicates a unique key is skipped, or changes the existing row.
    pub fn resolves_duplicates(&self) -> bool {
        self.operation == RowWrite::Insert
            && (self.is_ignore || self.is_replace() || !self.targets[0].assigned_columns.is_empty())
    }

    /// Whether rows that violate a constraint are skipped.
    pub fn is_ignore(&self) -> bool {
        self.is_ignore
    }

    /// The number of rows in `VALUES`, or the `LIMIT` of an `UPDATE` or `DELETE`.
    pub fn find_max_rows(&self) -> Option<usize> {
        match &self.clauses {
            Clauses::Insertion(insertion) => insertion.row_count,
            Clauses::Selection(RowSelection { limit, .. }) => self
                .text
                .format_range(limit.clone())
                .split_whitespace()
                .nth(1)
                .map(|count| count.parse().unwrap_or(usize::MAX)),
        }
    }

    /// Whether each row's result is independent of the other rows of its table, so that the statement can run
    /// on one key range after another. A derived table would be computed again for each range.
    pub fn is_row_local(&self) -> bool {
        let is_unlimited =
            matches!(&self.clauses, Clauses::Selection(selection) if selection.limit.is_empty());
        let reads_target =
            |target: &WriteTarget| self.list_source_names().contains(&target.table.name.as_str());
        is_unlimited
            && !self.text.is_volatile()
            && !self.references.iter().any(|reference| reference.is_in_derived_table)
            && !self.targets.iter().any(reads_target)
    }

    /// Whether the rows can be selected one key range after another, without a repeated subquery or another order.
    pub fn has_rowwise_selection(&self) -> bool {
        let Clauses::Selection(selection) = &self.clauses else { return false };
        selection.limit.is_empty()
            && selection.order_by.is_empty()
            && !self.text.is_volatile()
            && !self.references.iter().any(|reference| reference.is_in_subquery)
    }

    /// Whether selecting the rows of an `UPDATE` or `DELETE` assigns a variable.
    pub fn selection_assigns_variables(&self) -> bool {
        let Clauses::Selection(RowSelection { assignments, .. }) = &self.clauses else { return false };
        self.text.iter_variable_assignments().any(|index| !assignments.contains(&index))
    }

    /// Whether the result on a copy of only the rows that the statement names equals that on the whole table.
    pub fn allows_partial_copy(&self, target: &WriteTarget) -> bool {
        let (text, table) = (&self.text, &target.table);
        let is_sqlite = text.dialect == Dialect::Sqlite;
        // A changed unique value may collide with any row.
        let may_collide = table.has_unique_column(&target.assigned_columns);
        match &self.clauses {
            Clauses::Insertion(_)
                if !self.resolves_duplicates() && table.find_grouped_id_index().is_none() =>
            {
                true
            }
            Clauses::Insertion(_) => {
                !is_sqlite && !may_collide && !text.is_volatile() && !table.has_derived_unique_index()
            }
            Clauses::Selection(_) if is_sqlite => true,
            Clauses::Selection(_) if self.is_ignore && may_collide => false,
            Clauses::Selection(selection) if !selection.is_joined => {
                let mut evaluated = selection.assignments.clone().chain(selection.order_by.clone());
                self.operation == RowWrite::Delete || !evaluated.any(|index| text.matches_at(index, "MATCH"))
            }
            // A joined update selects its rows again, and `DISTINCT` would merge identical rows.
            Clauses::Selection(_) => {
                table.find_non_null_key().is_some()
                    && (self.operation == RowWrite::Delete
                        || !(text.is_volatile() || text.calls_any("MATCH")))
            }
        }
    }

    /// Returns the columns of `table` that the statement may read, and `required` ones, in the table's order.
    /// Copying few columns is fast, and an unnecessary column does not affect the result.
    pub fn list_used_columns(&self, table: &Table, required: &[String]) -> Vec<String> {
        let (text, identifiers) = (&self.text, self.text.collect_identifiers());
        let is_wildcard =
            |index| text.matches_at(index, "*") && text.matches_at(index - 1, ". , SELECT DISTINCT ALL");
        let needs_all = ["natural", "default", "table"].iter().any(|keyword| identifiers.contains(*keyword))
            || (1..text.fragment_count()).any(is_wildcard)
            || (self.is_ignore && text.dialect == Dialect::Mysql)
            || table.columns.iter().any(|column| column.kind == ColumnKind::Generated);
        let is_used = |name: &String| {
            needs_all || required.contains(name) || identifiers.contains(&name.to_lowercase())
        };
        table.columns.iter().map(|column| column.name.clone()).filter(is_used).collect()
    }

    /// Makes the reference at `index` read `copy`.
    pub fn substitute_source(&mut self, index: usize, copy: &str) {
        self.text.substitute_table(&self.references[index], copy);
    }

    /// Returns the statement that copies `columns` of the selected rows to `copy`. `None` for an `INSERT`.
    pub fn format_copy(
        &self,
        target: &WriteTarget,
        copy: &str,
        columns: &[String],
        filter: RowFilter,
    ) -> Option<String> {
        let columns = target.table.filter_stored_columns(columns);
        let selection = self.get_selection_target(target)?;
        let (modifier, query) = (selection.modifier, selection.format_selection(&columns, filter));
        Some(format!("INSERT {modifier} INTO {copy} ({}) {query}", quote_identifiers(&columns)))
    }

    /// Returns the statement that puts each row of an `INSERT` into `copy`, which has no unique index.
    pub fn format_probe(&self, copy: &str) -> Option<String> {
        let Clauses::Insertion(insertion) = &self.clauses else { return None };
        Some(insertion.format_probe(&self.text, copy))
    }

    /// Returns the statements that apply the write to `copy`. It has the rows of [`Self::format_copy`] if
    /// [`Self::allows_partial_copy`], and otherwise all rows. A `DELETE` of all its rows needs no statement.
    pub fn format_writes(&self, target: &WriteTarget, copy: &str) -> Vec<StagedWrite> {
        let is_partial = self.allows_partial_copy(target);
        match (&self.clauses, self.get_selection_target(target)) {
            (Clauses::Insertion(insertion), _) => vec![StagedWrite {
                sql: insertion.format_statement(&self.text, copy, self.is_ignore),
                columns: target.table.list_column_names(),
            }],
            (_, Some(selection)) if self.operation == RowWrite::Update => {
                selection.format_updates(copy, target.assigned_columns.clone(), !is_partial)
            }
            (_, Some(selection)) if !is_partial => {
                vec![StagedWrite { sql: selection.format_joined_delete(copy), columns: Vec::new() }]
            }
            _ => Vec::new(),
        }
    }

    fn get_selection_target<'a>(&'a self, target: &'a WriteTarget) -> Option<SelectionTarget<'a>> {
        let Clauses::Selection(selection) = &self.clauses else { return None };
        Some(SelectionTarget {
            text: self.text.clone(),
            selection,
            table: &target.table,
            reference: &self.references[target.reference_index?],
            assignments: &target.assignments,
            // On SQLite, a row that MySQL would skip or coerce is an error.
            modifier: if self.is_ignore && self.text.dialect == Dialect::Mysql { "IGNORE" } else { "" },
        })
    }
}
