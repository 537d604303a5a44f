//! Translates the clauses of each kind of statement. `write` changes the shape of those that SQLite lacks.

use std::collections::HashSet;

use super::create::{KeyRole, format_column_definition};
use super::query::check_column_count;
use super::scope::{Scope, Source, TypedColumn, build_unknown_column_error, find_column, rename_columns};
use super::translator::Translator;
use super::types::{Type, Wrapper};
use super::{Result, build_unsupported_error};
use crate::quote::quote_identifier;

const MODIFIERS: &str = "LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK IGNORE";

impl Translator<'_> {
    /// Translates the whole statement. Returns the statements that replace it, if it needs several.
    pub fn parse_statement(&mut self) -> Result<Option<Vec<String>>> {
        self.scopes.push(Scope::default());
        if self.accept_as("EXPLAIN DESCRIBE DESC", "EXPLAIN QUERY PLAN") && self.accept_as("QUERY", "") {
            self.accept_as("PLAN", "");
        }
        let verb_index = self.find_keyword(self.index, "SELECT UPDATE DELETE");
        if self.is_next("WITH") && self.matches_at(verb_index, "UPDATE DELETE") {
            self.parse_with_clause()?;
        }
        let mut replacement = None;
        if self.accept_any("INSERT REPLACE") {
            self.parse_insert()?;
        } else if self.accept_any("UPDATE") {
            self.parse_update()?;
        } else if self.accept_any("DELETE") {
            self.parse_delete()?;
        } else if self.is_next("CREATE")
            && let Some(query_index) = self.find_defining_query()
        {
            replacement = self.parse_definition(query_index)?;
        } else if self.is_next("CREATE ALTER DROP RENAME TRUNCATE ANALYZE") {
            self.translate_schema_verb();
            return self.check_column_options().map(|()| None);
        } else {
            self.parse_query()?;
        }
        if self.index < self.fragments.len() { Err(self.build_syntax_error()) } else { Ok(replacement) }
    }

    fn translate_schema_verb(&mut self) {
        if self.accept_as("TRUNCATE", "DELETE FROM") {
            self.accept_as("TABLE", "");
        } else if self.accept_any("DROP") {
            self.accept_as("TEMPORARY", "");
        }
    }

    /// Refuses the options that the translation of a column definition would drop.
    fn check_column_options(&self) -> Result<()> {
        let options = [
            ("AS", "(", "a generated column"),
            ("CHECK", "(", "a CHECK constraint"),
            ("ON", "UPDATE", "ON UPDATE"),
        ];
        for (index, fragment) in self.fragments.iter().enumerate().skip(1) {
            // A table constraint that `ALTER TABLE` adds is passed on.
            if self.matches_at(index - 1, "ADD") {
                continue;
            }
            if let Some((.., option)) = options.iter().find(|(first, second, _)| {
                self.matches_at(index, first) && self.matches_at(index + 1, second)
            }) {
                return Err(build_unsupported_error(option));
            }
            let name = fragment.get_identifier().unwrap_or_default().to_lowercase();
            if self.matches_at(index - 1, "COLLATE =") && (name.ends_with("_bin") || name.ends_with("_cs")) {
                return Err(build_unsupported_error(&format!("a column with the collation {name}")));
            }
        }
        Ok(())
    }

    /// Returns the index at which the query of `CREATE VIEW` or `CREATE TABLE … SELECT` starts.
    fn find_defining_query(&self) -> Option<usize> {
        let keyword_index = (0..self.fragments.len()).find(|&index| self.matches_at(index, "SELECT"))?;
        let with_index = self.find_keyword(0, "WITH").min(keyword_index);
        (0..with_index).rfind(|&index| !self.matches_at(index, "(")).map(|index| index + 1)
    }

    /// SQLite's own `CREATE TABLE … AS` would lose the types of the columns.
    fn parse_definition(&mut self, query_index: usize) -> Result<Option<Vec<String>>> {
        if self.find_keyword(0, "VIEW") < query_index {
            self.index = query_index;
            return self.parse_query().map(|_| None);
        }
        self.expect_any("CREATE")?;
        let temporary = if self.accept_any("TEMPORARY") { "TEMPORARY " } else { "" };
        self.expect_any("TABLE")?;
        let name = quote_identifier(self.expect_identifier()?);
        self.accept_any("AS");
        if self.index != query_index {
            return Err(build_unsupported_error(
                "CREATE TABLE … SELECT with IF NOT EXISTS, columns or options",
            ));
        }
        let query = self.parse_query()?;
        let format_line = |column: &TypedColumn| {
            format_column_definition(&column.name, &column.value_type.to_sql_type(), "", KeyRole::Other, true)
        };
        let lines = Vec::from_iter(query.columns.iter().map(format_line));
        Ok(Some(vec![
            format!("CREATE {temporary}TABLE {name} ({})", lines.join(", ")),
            format!("INSERT INTO {name} {}", self.format_translated(query.range)),
        ]))
    }

    fn parse_insert(&mut self) -> Result<()> {
        while self.accept_any(MODIFIERS) {}
        self.accept_any("INTO");
        let target = self.parse_table_name()?;
        let mut columns = target.columns.to_vec();
        if self.is_next("(") && self.matches_at(self.index + 1, ")") {
            self.index += 2;
        } else if self.is_next("(") && !self.is_query_in_parentheses() {
            let find_listed = |name| {
                find_column(&target.columns, name).cloned().ok_or_else(|| build_unknown_column_error(name))
            };
            columns = self.parse_name_list()?.into_iter().map(find_listed).collect::<Result<_>>()?;
        }
        self.get_scope().sources.push(target);
        if self.accept_any("SET") {
            self.parse_assignments()?;
        } else if self.accept_any("VALUES") || self.accept_as("VALUE", "VALUES") {
            self.parse_list(|translator| translator.parse_inserted_row(&columns))?;
        } else {
            let scope = std::mem::take(self.get_scope());
            let query = self.parse_query()?;
            *self.get_scope() = scope;
            check_column_count(query.columns.len(), columns.len())?;
            let convert = |(value, column): (&TypedColumn, &TypedColumn)| {
                value.value_type.convert_for_column(column.value_type)
            };
            let wrappers: Vec<Wrapper> =
                query.columns.iter().zip(&columns).map(convert).collect::<Result<_>>()?;
            self.convert_query(&query, &wrappers)?;
            self.get_scope().sources.extend(query.sources);
        }
        if self.accept_any("AS") {
            let alias = self.expect_identifier()?;
            let names = if self.is_next("(") { self.parse_name_list()? } else { Vec::new() };
            self.get_scope().sources.push(Source::new(alias, rename_columns(columns, &names)));
        }
        if self.accept_any("ON") {
            ["DUPLICATE", "KEY", "UPDATE"].into_iter().try_for_each(|keyword| self.expect_any(keyword))?;
            self.parse_assignments()?;
        }
        Ok(())
    }

    fn parse_inserted_row(&mut self, columns: &[TypedColumn]) -> Result<()> {
        self.expect_any("(")?;
        if !self.is_next(")") {
            let mut types = columns.iter().map(|column| column.value_type);
            let values = self.parse_list(|translator| {
                translator.parse_stored_value(types.next().unwrap_or(Type::Unknown))
            })?;
            check_column_count(values.len(), columns.len())?;
        }
        self.expect_any(")")
    }

    fn parse_stored_value(&mut self, column_type: Type) -> Result<()> {
        let value = self.parse_expression()?;
        self.rewrites.wrap_range(&value.range, value.value_type.convert_for_column(column_type)?);
        Ok(())
    }

    fn parse_assignments(&mut self) -> Result<()> {
        let mut assigned_names = HashSet::new();
        self.parse_list(|translator| {
            let column_type = translator.parse_column()?;
            let (fragments, name_index) = (translator.fragments, translator.index - 1);
            translator.expect_any("= :=")?;
            translator.parse_stored_value(column_type)?;
            let get_name = |index: usize| fragments[index].get_identifier().map(str::to_lowercase);
            translator.reads_assigned_column |= (name_index + 1..translator.index)
                .filter_map(get_name)
                .any(|name| assigned_names.contains(&name));
            assigned_names.extend(get_name(name_index));
            Ok(())
        })
        .map(drop)
    }

    fn parse_update(&mut self) -> Result<()> {
        while self.accept_any(MODIFIERS) {}
        self.parse_table_references()?;
        self.expect_any("SET")?;
        self.parse_assignments()?;
        self.parse_where_clause()?;
        self.parse_order_and_limit()
    }

    fn parse_delete(&mut self) -> Result<()> {
        while self.accept_any(MODIFIERS) {}
        // The targets before `FROM`, or between `FROM` and `USING`, are only aliases.
        let using_index = self.find_keyword(self.index, "USING JOIN WHERE");
        let has_using = self.is_next("FROM") && self.matches_at(using_index, "USING");
        self.index = if has_using { using_index } else { self.find_keyword(self.index, "FROM") };
        self.expect_any("FROM USING")?;
        self.parse_table_references()?;
        self.parse_where_clause()?;
        self.parse_order_and_limit()
    }
}
