//! The clauses by which an `UPDATE` or `DELETE` selects its rows, and their equivalents on another table.

use std::ops::Range;

use super::assignment::Assignment;
use super::error::{Result, build_sql_error, build_syntax_error};
use super::reference::TableReference;
use super::staging::{RowFilter, StagedWrite};
use super::text::StatementText;
use crate::quote::{qualify_columns, quote_identifier};
use crate::schema::{Dialect, Table};

/// The fragment ranges of the clauses that select rows. The range of an absent clause is empty.
#[derive(Clone)]
pub struct RowSelection {
    pub is_joined: bool,
    with_clause: Range<usize>,
    /// The aliases that a `DELETE` of several tables lists.
    pub deleted_aliases: Range<usize>,
    pub tables: Range<usize>,
    /// Without `SET`.
    pub assignments: Range<usize>,
    /// Without `WHERE`.
    condition: Range<usize>,
    pub order_by: Range<usize>,
    pub limit: Range<usize>,
}

/// One target of a selection.
pub struct SelectionTarget<'a> {
    pub text: StatementText,
    pub selection: &'a RowSelection,
    pub table: &'a Table,
    pub reference: &'a TableReference,
    pub assignments: &'a [Assignment],
    /// `IGNORE`, or nothing.
    pub modifier: &'static str,
}

impl RowSelection {
    pub fn from_text(text: &StatementText) -> Result<Self> {
        let verb = text.find_verb();
        let start = text.skip_keywords(verb + 1, "LOW_PRIORITY QUICK IGNORE");
        let is_update = text.matches_at(verb, "UPDATE");
        let (deleted_aliases, tables_start) = match text.find_clause(start, "FROM") {
            _ if is_update => (start..start, start),
            from if from > start => (start..from, from + 1),
            // In `DELETE FROM a USING t AS a`, `FROM` lists only aliases.
            from if let using = text.find_clause(from, "USING JOIN WHERE")
                && text.matches_at(using, "USING") =>
            {
                (from + 1..using, using + 1)
            }
            from => (start..start, from + 1),
        };
        let [set, condition, order_by, limit] =
            ["SET WHERE ORDER LIMIT", "WHERE ORDER LIMIT", "ORDER LIMIT", "LIMIT"]
                .map(|keywords| text.find_clause(tables_start, keywords));
        let has_empty_condition = condition + 1 == order_by;
        if tables_start >= set || is_update != text.matches_at(set, "SET") || has_empty_condition {
            return Err(build_syntax_error());
        }
        let is_joined = text
            .iter_top_level(tables_start..set)
            .any(|index| text.matches_at(index, ", JOIN STRAIGHT_JOIN"))
            || text.matches_at(tables_start, "(");
        if is_joined && order_by < text.fragment_count() {
            return Err(build_sql_error(
                "MySQL allows no ORDER BY or LIMIT with a join here. Use a subquery.",
            ));
        }
        if is_joined && !is_update && deleted_aliases.is_empty() {
            return Err(build_sql_error(
                "a DELETE with a join must name its targets: DELETE t FROM t JOIN ….",
            ));
        }
        Ok(Self {
            is_joined,
            with_clause: 0..verb,
            deleted_aliases,
            tables: tables_start..set,
            assignments: condition.min(set + 1)..condition,
            condition: order_by.min(condition + 1)..order_by,
            order_by: order_by..limit,
            limit: limit..text.fragment_count(),
        })
    }
}

impl SelectionTarget<'_> {
    fn format_alias(&self) -> String {
        quote_identifier(&self.reference.alias)
    }

    fn format_clause(&self, range: &Range<usize>) -> String {
        self.text.format_range(range.clone())
    }

    fn format_condition(&self) -> String {
        let condition = &self.selection.condition;
        if condition.is_empty() { "1".into() } else { format!("({})", self.format_clause(condition)) }
    }

    fn format_query(&self, select_list: &str, filter: RowFilter) -> String {
        let RowSelection { with_clause, tables, order_by, limit, is_joined, .. } = self.selection;
        let [with_clause, tables, order_by, limit] =
            [with_clause, tables, order_by, limit].map(|range| self.format_clause(range));
        // An outer join yields rows in which the target is all `NULL`.
        let required_column = self.table.columns.iter().find(|column| *is_joined && !column.is_nullable);
        let key_column = self.table.find_non_null_key().and_then(<[_]>::first).filter(|_| *is_joined);
        let presence = key_column
            .or(required_column.map(|column| &column.name))
            .map(|name| format!("{} IS NOT NULL", qualify_columns(&self.format_alias(), [name])));
        let restriction =
            filter.format_condition.map(|format_condition| format_condition(&self.format_alias()));
        let conditions =
            Vec::from_iter([self.format_condition()].into_iter().chain(presence).chain(restriction));
        let limit =
            filter.max_rows.filter(|_| limit.is_empty()).map_or(limit, |count| format!("LIMIT {count}"));
        format!(
            "{with_clause} SELECT {select_list} FROM {tables} WHERE {} {order_by} {limit}",
            conditions.join(" AND ")
        )
    }

    /// Returns the query for `columns` of the selected rows.
    pub fn format_selection(&self, columns: &[String], filter: RowFilter) -> String {
        let distinct = if self.selection.is_joined { "DISTINCT " } else { "" };
        // The temporary table of `DISTINCT` loses the high bits of a `BIT`.
        let format_value = |name: &String| {
            let is_bit = self.table.find_column(name).is_some_and(|column| column.get_base_type() == "bit");
            qualify_columns(&self.format_alias(), [name]) + if is_bit { " + 0" } else { "" }
        };
        let values = Vec::from_iter(columns.iter().map(format_value)).join(", ");
        self.format_query(&format!("{distinct}{values}"), filter)
    }

    /// Returns the statement that deletes the selected rows from `copy`, which has all rows. MySQL only.
    pub fn format_joined_delete(mut self, copy: &str) -> String {
        self.text.substitute_table(self.reference, copy);
        let [with_clause, tables] =
            [&self.selection.with_clause, &self.selection.tables].map(|range| self.format_clause(range));
        format!(
            "{with_clause} DELETE {} {} FROM {tables} WHERE {}",
            self.modifier,
            self.format_alias(),
            self.format_condition()
        )
    }

    /// Returns the statements that apply the update to `copy`. `columns` are the assigned ones. Unless
    /// `has_unselected_rows` is set, an update without a join changes every row.
    pub fn format_updates(
        mut self,
        copy: &str,
        columns: Vec<String>,
        has_unselected_rows: bool,
    ) -> Vec<StagedWrite> {
        let values =
            Vec::from_iter(self.assignments.iter().map(|assignment| self.format_clause(&assignment.value)));
        let RowSelection { with_clause, tables, order_by, limit, is_joined, .. } = self.selection;
        match self.text.dialect {
            Dialect::Mysql => {
                self.text.substitute_table(self.reference, copy);
                let [with_clause, tables, order_by, limit] =
                    [with_clause, tables, order_by, limit].map(|range| self.format_clause(range));
                let set = Vec::from_iter(
                    self.assignments.iter().map(|assignment| self.format_clause(&assignment.range)),
                );
                let condition =
                    if *is_joined || has_unselected_rows { self.format_condition() } else { "1".into() };
                let (modifier, set) = (self.modifier, set.join(", "));
                let sql = format!(
                    "{with_clause} UPDATE {modifier} {tables} SET {set} WHERE {condition} {order_by} {limit}"
                );
                vec![StagedWrite { sql, columns }]
            }
            Dialect::Sqlite if *is_joined => {
                vec![StagedWrite { sql: self.format_subquery_update(copy, &columns, values), columns }]
            }
            // MySQL assigns from left to right, SQLite simultaneously. `OR FAIL` avoids a copy of the table.
            Dialect::Sqlite => {
                let (with_clause, alias) = (self.format_clause(with_clause), self.format_alias());
                let assign_column = |(name, value): (String, String)| StagedWrite {
                    sql: format!(
                        "{with_clause} UPDATE OR FAIL {copy} AS {alias} SET {} = {value}",
                        quote_identifier(&name)
                    ),
                    columns: vec![name],
                };
                columns.into_iter().zip(values).map(assign_column).collect()
            }
        }
    }

    /// SQLite has no joined update, so a subquery computes `values` for `columns`.
    fn format_subquery_update(&self, copy: &str, columns: &[String], values: Vec<String>) -> String {
        let key = self.table.find_row_key().unwrap_or_default();
        let keys = key.iter().map(|name| qualify_columns(&self.format_alias(), [name]));
        let select_list = Vec::from_iter(
            keys.chain(values).enumerate().map(|(index, value)| format!("{value} AS _mcp_{index}")),
        );
        let format_pairs = |names: &[String], operator, first_index| {
            let format_pair = |(name, index): (&String, usize)| {
                format!("{} {operator} _mcp_{index}", quote_identifier(name))
            };
            Vec::from_iter(names.iter().zip(first_index..).map(format_pair))
        };
        format!(
            "UPDATE {copy} SET {} FROM ({}) WHERE {}",
            format_pairs(columns, "=", key.len()).join(", "),
            self.format_query(&select_list.join(", "), RowFilter::default()),
            format_pairs(key, "IS", 0).join(" AND ")
        )
    }
}
