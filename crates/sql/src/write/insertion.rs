//! The clauses of an `INSERT` or `REPLACE`, and their equivalents on another table.

use std::ops::Range;

use super::assignment::Assignment;
use super::error::{Result, build_sql_error, build_syntax_error};
use super::text::StatementText;
use crate::quote::{quote_identifier, quote_identifiers};
use crate::schema::Dialect;

/// The fragments of `ON DUPLICATE KEY UPDATE`.
const UPSERT_KEYWORD_COUNT: usize = 4;

#[derive(Clone)]
pub struct Insertion {
    pub table_name: String,
    pub is_replace: bool,
    /// The column list and the rows, up to `ON DUPLICATE KEY UPDATE`.
    rows: Range<usize>,
    /// The assignments of `INSERT … SET`.
    row_assignments: Vec<Assignment>,
    /// The index of `AS` in `VALUES (…) AS new`, or else the end of `rows`.
    row_alias_index: usize,
    pub upsert_assignments: Vec<Assignment>,
    /// `None` if a query produces the rows.
    pub row_count: Option<usize>,
}

impl Insertion {
    pub fn from_text(text: &StatementText) -> Result<Self> {
        let name_index = text.skip_keywords(1, "LOW_PRIORITY DELAYED HIGH_PRIORITY IGNORE INTO");
        let (name, mut start) = text.read_table_name(name_index).ok_or_else(build_syntax_error)?;
        if text.matches_at(start, "PARTITION") {
            start = text.skip_list(start);
        }
        let count = text.fragment_count();
        let end = text
            .iter_top_level(start..count)
            .find(|&index| text.starts_upsert_clause(index))
            .unwrap_or(count);
        let rows_index = text.find_clause(start, "VALUES VALUE SET SELECT WITH TABLE").min(end);
        let has_literal_rows = text.matches_at(rows_index, "VALUES VALUE SET");
        let row_alias_index =
            if has_literal_rows { text.find_clause(rows_index, "AS").min(end) } else { end };
        let parse_if =
            |is_present, range| if is_present { Assignment::parse_list(text, range) } else { Ok(Vec::new()) };
        let row_assignments = parse_if(text.matches_at(rows_index, "SET"), rows_index + 1..row_alias_index)?;
        let row_count =
            if row_assignments.is_empty() { text.split_list(rows_index..row_alias_index).len() } else { 1 };
        let insertion = Self {
            table_name: name.into(),
            is_replace: text.matches_at(0, "REPLACE"),
            rows: start..end,
            row_assignments,
            row_alias_index,
            upsert_assignments: parse_if(end < count, end + UPSERT_KEYWORD_COUNT..count)?,
            row_count: has_literal_rows.then_some(row_count),
        };
        if text.dialect == Dialect::Sqlite {
            insertion.check_sqlite_support(text)?;
        }
        Ok(insertion)
    }

    fn check_sqlite_support(&self, text: &StatementText) -> Result<()> {
        let reads_earlier_column = |assignments: &[Assignment]| {
            assignments.iter().enumerate().any(|(index, assignment)| {
                assignments[..index]
                    .iter()
                    .any(|earlier| assignment.reads_column(text, &self.table_name, &earlier.column))
            })
        };
        if reads_earlier_column(&self.upsert_assignments) {
            return Err(build_sql_error(
                "on the demo, ON DUPLICATE KEY UPDATE cannot read a column that an earlier assignment sets. A \
                 real store runs this. Repeat the expression instead.",
            ));
        }
        Ok(())
    }

    /// Returns a statement that inserts every row into `table`, which has no unique index. MySQL only.
    pub fn format_probe(&self, text: &StatementText, table: &str) -> String {
        format!(
            "INSERT IGNORE INTO {table} {}",
            self.rename_qualifiers(text, table).format_range(self.rows.clone())
        )
    }

    /// Returns the statement with `table` as its target.
    pub fn format_statement(&self, text: &StatementText, table: &str, is_ignore: bool) -> String {
        let verb = if self.is_replace { "REPLACE" } else { "INSERT" };
        let text = self.rename_qualifiers(text, table);
        match text.dialect {
            Dialect::Mysql => {
                let ignore = if is_ignore { "IGNORE" } else { "" };
                format!(
                    "{verb} {ignore} INTO {table} {}",
                    text.format_range(self.rows.start..text.fragment_count())
                )
            }
            Dialect::Sqlite => format!("{verb} INTO {table} {}", self.format_sqlite_clauses(text, is_ignore)),
        }
    }

    /// An `INSERT` accepts no alias for its target, so `name.column` must name `table` instead.
    fn rename_qualifiers(&self, text: &StatementText, table: &str) -> StatementText {
        let references = text.list_references();
        let is_shadowed = references.iter().any(|reference| reference.alias == self.table_name);
        let column_list_end = if text.matches_at(self.rows.start, "(")
            && !text.matches_at(self.rows.start + 1, "SELECT WITH (")
        {
            text.skip_list(self.rows.start)
        } else {
            self.rows.start
        };
        let is_assigned = |index| {
            self.row_assignments
                .iter()
                .chain(&self.upsert_assignments)
                .any(|assignment| assignment.range.start == index)
        };
        let mut renamed = text.clone();
        for index in self.rows.start..text.fragment_count() {
            if text.get_identifier(index) == Some(&self.table_name)
                && text.matches_at(index + 1, ".")
                && (!is_shadowed || index < column_list_end || is_assigned(index))
            {
                renamed.replace_range(index..index + 1, table);
            }
        }
        renamed
    }

    /// `OR IGNORE` would also skip the invalid rows that MySQL coerces, so only a duplicate is skipped.
    fn format_sqlite_clauses(&self, mut text: StatementText, is_ignore: bool) -> String {
        let row_alias =
            text.get_identifier(self.row_alias_index + 1).filter(|_| self.row_alias_index < self.rows.end);
        let row_alias = row_alias.map(str::to_owned);
        for index in self.rows.end..text.fragment_count() {
            if text.matches_sequence(index, &["VALUES", "("]) && text.matches_at(index + 3, ")") {
                text.replace_range(index..index + 2, "(excluded.");
            } else if text.matches_at(index + 1, ".")
                && row_alias.is_some()
                && text.get_identifier(index) == row_alias.as_deref()
            {
                text.replace_range(index..index + 1, "excluded");
            }
        }
        let format_value = |assignment: &Assignment| text.format_range(assignment.value.clone());
        let rows = match self.row_assignments.as_slice() {
            [] => text.format_range(self.rows.start..self.row_alias_index),
            assignments => format!(
                "({}) VALUES ({})",
                quote_identifiers(assignments.iter().map(|assignment| &assignment.column)),
                Vec::from_iter(assignments.iter().map(format_value)).join(", ")
            ),
        };
        let format_assignment = |assignment: &Assignment| {
            format!("{} = {}", quote_identifier(&assignment.column), format_value(assignment))
        };
        let action = match self.upsert_assignments.as_slice() {
            [] if is_ignore => "NOTHING".to_owned(),
            [] => return rows,
            assignments => {
                format!("UPDATE SET {}", Vec::from_iter(assignments.iter().map(format_assignment)).join(", "))
            }
        };
        // Directly after a table list, SQLite would read `ON` as a join condition.
        let needs_separator =
            self.row_count.is_none() && text.find_clause(self.rows.start, "LIMIT") >= self.rows.end;
        format!("{rows} {} ON CONFLICT DO {action}", if needs_separator { "LIMIT -1" } else { "" })
    }
}
