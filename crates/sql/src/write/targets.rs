//! Resolves the tables and columns that a statement writes.

use super::assignment::{Assignment, find_by_alias};
use super::error::{Result, WriteError, build_sql_error, build_syntax_error};
use super::insertion::Insertion;
use super::reference::TableReference;
use super::selection::RowSelection;
use super::{Clauses, RowWrite, StatementText, WriteStatement, WriteTarget};
use crate::schema::{Catalog, Dialect};

/// What a statement writes to.
pub enum ParsedWrite {
    /// Tables of the catalog.
    Tables(Box<WriteStatement>),
    /// Names that the catalog does not describe: temporary tables, or mistakes.
    Unknown(Vec<String>),
}

/// A written name, its index among the references, and its assignments.
type NamedTarget = (String, Option<usize>, Vec<Assignment>);

impl ParsedWrite {
    /// Fails unless `text` is an `INSERT`, `REPLACE`, `UPDATE` or `DELETE`.
    pub fn from_text(catalog: &impl Catalog, text: &StatementText) -> Result<Self> {
        let (verb, references) = (text.find_verb(), text.list_references());
        let (operation, clauses) = match () {
            () if text.matches_at(0, "INSERT REPLACE") => {
                (RowWrite::Insert, Clauses::Insertion(Insertion::from_text(text)?))
            }
            () if text.matches_at(verb, "UPDATE") => {
                (RowWrite::Update, Clauses::Selection(RowSelection::from_text(text)?))
            }
            () if text.matches_at(verb, "DELETE") => {
                (RowWrite::Delete, Clauses::Selection(RowSelection::from_text(text)?))
            }
            () if text.matches_at(verb, "INSERT REPLACE") => {
                return Err(build_sql_error("in an INSERT, WITH must directly precede the SELECT."));
            }
            () if text.matches_at(verb, "SELECT") => {
                return Err(WriteError::from_reason("a SELECT is not recorded", "Put it in a select step"));
            }
            () => {
                return Err(WriteError::from_reason(
                    "this kind of statement is not recorded",
                    "Have the owner take a backup first",
                ));
            }
        };
        check_no_sqlite_syntax(text, operation)?;
        let named_targets = match &clauses {
            Clauses::Insertion(insertion) => {
                vec![(insertion.table_name.clone(), None, insertion.upsert_assignments.clone())]
            }
            Clauses::Selection(selection) => list_named_targets(catalog, text, selection, &references)?,
        };
        let (mut targets, mut unknown_names) = (Vec::new(), Vec::new());
        for (name, reference_index, assignments) in named_targets {
            let Some(table) = catalog.describe_table(&name)? else {
                unknown_names.push(name);
                continue;
            };
            let assigned_columns =
                table.resolve_column_names(assignments.iter().map(|assignment| &assignment.column))?;
            targets.push(WriteTarget { table, assigned_columns, reference_index, assignments });
        }
        if targets.is_empty() {
            return Ok(Self::Unknown(unknown_names));
        }
        if let Some(name) = unknown_names.first() {
            return Err(build_sql_error(format!(
                "{name} is not a table of the store. Write a temporary table in its own step."
            )));
        }
        let is_ignore = text
            .matches_at(text.skip_keywords(verb + 1, "LOW_PRIORITY DELAYED HIGH_PRIORITY QUICK"), "IGNORE");
        let statement =
            WriteStatement { operation, targets, references, text: text.clone(), is_ignore, clauses };
        statement.check_sources(catalog)?;
        statement.check_joined_write()?;
        statement.check_subqueries()?;
        Ok(Self::Tables(Box::new(statement)))
    }
}

/// SQLite would run these clauses, which change the target or the selected rows.
fn check_no_sqlite_syntax(text: &StatementText, operation: RowWrite) -> Result<()> {
    let is_sqlite_clause = |index| {
        text.matches_sequence(index, &["ON", "CONFLICT"])
            || (text.dialect == Dialect::Sqlite && text.matches_at(index, "RETURNING"))
            || (operation == RowWrite::Update && text.matches_at(index, "FROM"))
    };
    if text.matches_at(text.find_verb() + 1, "OR")
        || text.iter_top_level(0..text.fragment_count()).any(is_sqlite_clause)
    {
        return Err(build_syntax_error());
    }
    Ok(())
}

fn list_named_targets(
    catalog: &impl Catalog,
    text: &StatementText,
    selection: &RowSelection,
    references: &[TableReference],
) -> Result<Vec<NamedTarget>> {
    let is_joined_table = |reference: &&TableReference| {
        !reference.is_in_subquery && selection.tables.contains(&reference.range.start)
    };
    let candidates = Vec::from_iter(references.iter().filter(is_joined_table));
    if !selection.is_joined && candidates.first().is_none_or(|only| only.range != selection.tables) {
        return Err(build_syntax_error());
    }
    let mut targets = Vec::<NamedTarget>::new();
    let mut add_target = |reference: &TableReference, assignment: Option<Assignment>| {
        let index = references.iter().position(|candidate| candidate == reference);
        match targets.iter_mut().find(|(_, target_index, _)| *target_index == index) {
            Some((.., assignments)) => assignments.extend(assignment),
            None => targets.push((reference.name.clone(), index, Vec::from_iter(assignment))),
        }
    };
    if text.matches_at(text.find_verb(), "UPDATE") {
        for assignment in Assignment::parse_list(text, selection.assignments.clone())? {
            add_target(assignment.find_target(catalog, &candidates)?, Some(assignment));
        }
    } else if selection.deleted_aliases.is_empty() {
        add_target(candidates[0], None);
    } else {
        for range in text.split_list(selection.deleted_aliases.clone()) {
            let alias =
                range.rev().find_map(|index| text.get_identifier(index)).ok_or_else(build_syntax_error)?;
            add_target(find_by_alias(&candidates, alias)?, None);
        }
    }
    Ok(targets)
}

impl WriteStatement {
    /// SQLite would run these, and MySQL's own error names no alternative.
    fn check_subqueries(&self) -> Result<()> {
        let is_target = |name: &String| self.targets.iter().any(|target| target.table.name == *name);
        let reads_target = |reference: &&TableReference| {
            reference.is_in_subquery && !reference.is_in_derived_table && is_target(&reference.name)
        };
        match self.references.iter().find(reads_target) {
            Some(TableReference { name, .. }) if self.operation != RowWrite::Insert => {
                Err(build_sql_error(format!(
                    "MySQL cannot read the target table {name} in a subquery. Wrap that subquery in a derived table: \
                 (SELECT … FROM (SELECT …) AS selected)."
                )))
            }
            _ => Ok(()),
        }
    }

    /// MySQL updates the first table of its join plan at once and the others later, so whether an assignment
    /// sees another one's result depends on the plan. A table that is joined to itself is always updated later.
    fn check_joined_write(&self) -> Result<()> {
        if !matches!(&self.clauses, Clauses::Selection(selection) if selection.is_joined) {
            return Ok(());
        }
        if self.text.dialect == Dialect::Sqlite
            && let Some(target) = self.targets.iter().find(|target| target.table.find_row_key().is_none())
        {
            return Err(build_sql_error(format!(
                "the demo cannot write to {} through a join, because it has no unique key. A real store runs \
                 this. Use a subquery instead.",
                target.table.name
            )));
        }
        for (written, index) in
            self.targets.iter().filter_map(|target| Some((target, target.reference_index?)))
        {
            let TableReference { name, alias, .. } = &self.references[index];
            let is_self_joined = self
                .references
                .iter()
                .filter(|reference| reference.name == *name && !reference.is_in_subquery)
                .count()
                > 1;
            for (position, Assignment { column, .. }) in written.assignments.iter().enumerate() {
                let other_targets = self
                    .targets
                    .iter()
                    .filter(|target| !is_self_joined && target.reference_index != Some(index));
                let mut readers = other_targets
                    .flat_map(|target| &target.assignments)
                    .chain(&written.assignments[position + 1..]);
                if let Some(reader) = readers.find(|reader| reader.reads_column(&self.text, alias, column)) {
                    return Err(build_sql_error(format!(
                        "the value of {} reads {alias}.{column}, which this joined UPDATE also sets. MySQL uses the \
                         old or the new value, depending on its join plan. Within one table, put the assignment \
                         that reads first; otherwise use two steps.",
                        reader.column
                    )));
                }
            }
        }
        Ok(())
    }
}
