//! Finds a statement's table references from its tokens alone, so no syntax that MySQL accepts can fail.

use std::ops::Range;

use super::text::StatementText;
use crate::quote::quote_identifier;

const CLAUSE_KEYWORDS: &str =
    "WHERE SET GROUP HAVING ORDER LIMIT UNION EXCEPT INTERSECT WINDOW FOR INTO LOCK";
const JOIN_KEYWORDS: &str = "JOIN STRAIGHT_JOIN INNER LEFT RIGHT CROSS NATURAL ON USING";
const INDEX_HINT_KEYWORDS: &str = "USE FORCE IGNORE";

/// `[database.]name [PARTITION (…)] [[AS] alias] [index hints]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableReference {
    /// The name of a table, a view, a temporary table or a `WITH` subquery.
    pub name: String,
    /// The name, if the statement gives it no alias.
    pub alias: String,
    pub(super) range: Range<usize>,
    /// `AS alias`. Empty if there is none.
    alias_range: Range<usize>,
    pub(super) is_in_subquery: bool,
    /// Whether it is in a subquery of a table list, or of `WITH`.
    pub(super) is_in_derived_table: bool,
}

/// The statement, or a part of it in parentheses.
#[derive(Clone, Copy, Default)]
struct Group {
    /// Whether `FROM` starts a table list. In `TRIM(x FROM y)` it does not.
    is_query: bool,
    is_in_table_list: bool,
    has_join: bool,
    is_in_subquery: bool,
    is_in_derived_table: bool,
}

impl StatementText {
    /// Returns every table reference in order, except the target of an `INSERT`.
    pub fn list_references(&self) -> Vec<TableReference> {
        let (mut references, mut outer_groups) = (Vec::new(), Vec::new());
        let mut group = Group { is_query: true, ..Group::default() };
        let (verb_index, mut index, mut expects_table) = (self.find_verb(), 0, false);
        while index < self.fragment_count() {
            let matches = |list| self.matches_at(index, list);
            if matches("(") {
                outer_groups.push(group);
                let is_in_subquery = group.is_in_subquery || !expects_table;
                let is_in_derived_table = group.is_in_derived_table || expects_table || index < verb_index;
                group = Group {
                    is_in_table_list: expects_table,
                    is_in_subquery,
                    is_in_derived_table,
                    ..Group::default()
                };
            } else if matches(")") {
                (group, expects_table) = (outer_groups.pop().unwrap_or(group), false);
            } else if matches("SELECT WITH TABLE") || (expects_table && matches("VALUES")) {
                let is_in_subquery = !outer_groups.is_empty();
                group = Group {
                    is_query: true,
                    is_in_table_list: false,
                    has_join: false,
                    is_in_subquery,
                    ..group
                };
                expects_table = matches("TABLE");
            } else if (matches("FROM") && group.is_query) || (matches("UPDATE") && index == verb_index) {
                (group.is_in_table_list, expects_table) = (true, true);
            } else if matches(", JOIN STRAIGHT_JOIN") || (matches("USING") && !group.has_join) {
                expects_table = group.is_in_table_list;
                group.has_join |= matches("JOIN STRAIGHT_JOIN");
            } else if matches(CLAUSE_KEYWORDS) || self.starts_upsert_clause(index) {
                (group.is_in_table_list, expects_table) = (false, false);
            } else if expects_table && !matches("LOW_PRIORITY IGNORE LATERAL") {
                expects_table = false;
                if let Some(reference) = self.read_reference(index, group) {
                    index = reference.range.end - 1;
                    references.push(reference);
                }
            }
            index += 1;
        }
        references
    }

    /// Returns the unqualified table name at `start`, and the index after it.
    pub(super) fn read_table_name(&self, start: usize) -> Option<(&str, usize)> {
        let index = if self.matches_at(start + 1, ".") { start + 2 } else { start };
        Some((self.get_identifier(index)?, index + 1))
    }

    /// `None` for a table function.
    fn read_reference(&self, start: usize, group: Group) -> Option<TableReference> {
        let skip_partitions =
            |index| if self.matches_at(index, "PARTITION") { self.skip_list(index) } else { index };
        let (name, name_end) = self.read_table_name(start).filter(|(_, end)| !self.matches_at(*end, "("))?;
        let alias_start = skip_partitions(name_end);
        let alias_index = alias_start + usize::from(self.matches_at(alias_start, "AS"));
        let is_keyword = [CLAUSE_KEYWORDS, JOIN_KEYWORDS, INDEX_HINT_KEYWORDS]
            .iter()
            .any(|list| self.matches_at(alias_index, list));
        let alias = self.get_identifier(alias_index).filter(|_| !is_keyword);
        let alias_end = if alias.is_some() { alias_index + 1 } else { alias_start };
        // `DELETE` names its partitions after the alias.
        let mut end = skip_partitions(alias_end);
        while self.matches_at(end, INDEX_HINT_KEYWORDS) {
            end = self.skip_list(end);
        }
        Some(TableReference {
            name: name.into(),
            alias: alias.unwrap_or(name).into(),
            range: start..end,
            alias_range: alias_start..alias_end,
            is_in_subquery: group.is_in_subquery,
            is_in_derived_table: group.is_in_subquery && group.is_in_derived_table,
        })
    }

    /// Makes `reference` read or write `table` under its own alias. Partitions and index hints are removed.
    pub fn substitute_table(&mut self, reference: &TableReference, table: &str) {
        self.replace_reference(reference, &quote_identifier(table));
    }

    /// Moves the table into a subquery, under the alias `inner_alias`.
    pub(super) fn wrap_in_subquery(&mut self, reference: &TableReference, inner_alias: &str) {
        self.replace_range(reference.alias_range.clone(), &format!("AS {inner_alias}"));
        self.replace_reference(
            reference,
            &format!("(SELECT * FROM {})", self.format_unwrapped(reference.range.clone())),
        );
    }

    fn replace_reference(&mut self, reference: &TableReference, source: &str) {
        let Range { start, end } = reference.range;
        let source = format!("{source} AS {}", quote_identifier(&reference.alias));
        // `TABLE name` accepts no alias.
        if self.matches_at(start - 1, "TABLE") {
            self.replace_range(start - 1..end, &format!("SELECT * FROM {source}"));
        } else {
            self.replace_range(start..end, &source);
        }
    }
}
