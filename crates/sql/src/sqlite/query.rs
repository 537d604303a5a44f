//! Translates `SELECT`, with `WITH` and set operations.

use std::ops::Range;

use melbis_wire::{Cell, Code, Refusal};
use sqlparser::tokenizer::Token;

use super::scope::{Scope, Source, TypedColumn, build_unknown_column_error, find_column, rename_columns};
use super::translator::Translator;
use super::types::{Type, Wrapper};
use super::{Result, build_unsupported_error};
use crate::fragment::join_fragments;
use crate::quote::quote_identifier;

const SET_OPERATORS: &str = "UNION EXCEPT INTERSECT";
/// The keywords that may follow a sort key or a grouping key, besides symbols.
const KEY_TERMINATORS: &str = ", ) ASC DESC LIMIT HAVING WINDOW ORDER WITH UNION EXCEPT INTERSECT ON FOR";
/// MySQL truncates the name that it derives from an expression.
const MAX_NAME_CHARS: usize = 255;

/// A translated query.
pub(super) struct Query {
    pub range: Range<usize>,
    pub columns: Vec<TypedColumn>,
    /// The tables of a single `SELECT`, which `ON DUPLICATE KEY UPDATE` may read.
    pub sources: Vec<Source>,
}

/// A common table expression that its own query may read.
struct RecursiveTable<'a> {
    name: &'a str,
    column_names: &'a [&'a str],
}

impl Translator<'_> {
    pub fn is_query_in_parentheses(&self) -> bool {
        if !self.is_next("(") {
            return false;
        }
        self.matches_at(self.index + 1, "SELECT WITH")
            || (self.matches_at(self.index + 1, "(")
                && self.matches_at(self.index + 2, "SELECT")
                && self.matches_at(self.find_keyword(self.index + 1, SET_OPERATORS), SET_OPERATORS))
    }

    /// Parses `(query)`. The range of the result excludes the parentheses.
    pub fn parse_subquery(&mut self) -> Result<Query> {
        self.expect_any("(")?;
        let query = self.parse_query()?;
        self.expect_any(")").map(|()| query)
    }

    pub fn parse_query(&mut self) -> Result<Query> {
        self.parse_nested(|translator| translator.parse_compound_query(None))
    }

    /// Applies one of `wrappers` to each column of `query`. The query stays whole, so that its own clauses
    /// still refer to the unconverted columns.
    pub fn project_query(&mut self, query: &Query, wrappers: &[Wrapper]) -> Result<()> {
        let names = Vec::from_iter((0..wrappers.len()).map(|index| format!("_mcp_column_{index}")));
        let items = query.columns.iter().zip(wrappers).zip(&names).map(|((column, wrapper), name)| {
            format!("{} AS {}", wrapper.wrap_sql(name), quote_identifier(&column.name))
        });
        let wrapper = Wrapper::new(
            format!("SELECT * FROM (WITH _mcp_query({}) AS (", names.join(", ")),
            // Without `WHERE`, SQLite would read the `ON` of an upsert as a join condition.
            format!(") SELECT {} FROM _mcp_query) WHERE 1", Vec::from_iter(items).join(", ")),
        );
        self.count_expansion(wrapper.prefix.len() + wrapper.suffix.len())?;
        self.rewrites.wrap_range(&query.range, wrapper);
        Ok(())
    }

    /// Like [`Self::project_query`], but leaves the query unchanged if no wrapper has an effect.
    pub fn convert_query(&mut self, query: &Query, wrappers: &[Wrapper]) -> Result<()> {
        check_column_count(query.columns.len(), wrappers.len())?;
        if wrappers.iter().all(Wrapper::is_empty) { Ok(()) } else { self.project_query(query, wrappers) }
    }

    /// Parses an optional `WITH` clause into the visible common tables.
    pub fn parse_with_clause(&mut self) -> Result<()> {
        if !self.accept_any("WITH") {
            return Ok(());
        }
        let is_recursive = self.accept_any("RECURSIVE");
        self.parse_list(|translator| {
            let name = translator.expect_identifier()?;
            let column_names =
                if translator.is_next("(") { translator.parse_name_list()? } else { Vec::new() };
            translator.expect_any("AS")?;
            translator.expect_any("(")?;
            let table = is_recursive.then_some(RecursiveTable { name, column_names: &column_names });
            let query = translator.parse_nested(|translator| translator.parse_compound_query(table))?;
            translator.common_tables.push(Source::new(name, rename_columns(query.columns, &column_names)));
            translator.expect_any(")")
        })
        .map(drop)
    }

    fn parse_compound_query(&mut self, recursive_table: Option<RecursiveTable>) -> Result<Query> {
        let (start, common_table_count) = (self.index, self.common_tables.len());
        self.parse_with_clause()?;
        self.scopes.push(Scope::default());
        let mut branches = vec![self.parse_branch()?];
        if let Some(table) = &recursive_table {
            let mut columns = rename_columns(branches[0].columns.clone(), table.column_names);
            columns.iter_mut().for_each(|column| column.value_type = column.value_type.to_computed());
            self.common_tables.push(Source::new(table.name, columns));
        }
        let (mut is_distinct, mut intersect_count) = (false, 0);
        while self.is_next(SET_OPERATORS) {
            intersect_count += usize::from(self.is_next("INTERSECT"));
            self.index += 1;
            is_distinct |= self.accept_as("DISTINCT", "") || !self.accept_any("ALL");
            *self.get_scope() = Scope::default();
            branches.push(self.parse_branch()?);
        }
        // SQLite evaluates set operators from left to right, whereas MySQL evaluates `INTERSECT` first.
        if intersect_count > 0 && intersect_count + 1 < branches.len() {
            return Err(build_unsupported_error("INTERSECT beside UNION or EXCEPT without parentheses"));
        }
        let columns = if branches.len() == 1 {
            branches.remove(0).columns
        } else {
            *self.get_scope() = Scope::default();
            self.merge_branches(&branches, is_distinct, recursive_table.map(|table| table.name))?
        };
        self.get_scope().outputs.clone_from(&columns);
        self.parse_order_and_limit()?;
        let sources = self.scopes.pop().unwrap_or_default().sources;
        self.common_tables.truncate(common_table_count);
        Ok(Query { range: start..self.index, columns, sources })
    }

    /// Converts the columns of all `branches` to common types, and returns the columns of the result.
    fn merge_branches(
        &mut self,
        branches: &[Query],
        is_distinct: bool,
        recursive_name: Option<&str>,
    ) -> Result<Vec<TypedColumn>> {
        let fragments = self.fragments;
        let is_recursive = |branch: &Query| {
            let mut names =
                fragments[branch.range.clone()].iter().filter_map(|fragment| fragment.get_identifier());
            recursive_name.is_some_and(|table| names.any(|name| name.eq_ignore_ascii_case(table)))
        };
        let is_recursive = Vec::from_iter(
            branches.iter().enumerate().map(|(index, branch)| index > 0 && is_recursive(branch)),
        );
        let mut columns = branches[0].columns.clone();
        for (branch, _) in branches.iter().zip(&is_recursive).filter(|(_, is_recursive)| !**is_recursive) {
            for (column, other) in columns.iter_mut().zip(&branch.columns) {
                column.value_type = column.value_type.merge_with(other.value_type);
            }
        }
        for (index, branch) in branches.iter().enumerate() {
            check_column_count(branch.columns.len(), columns.len())?;
            let build_wrapper = |(column, merged): (&TypedColumn, &TypedColumn)| {
                let (source, target) = (column.value_type, merged.value_type);
                let mut wrapper = source.convert_to(target)?;
                if source != target {
                    wrapper = wrapper.chain(target.round_for_display());
                }
                // The first branch determines the collation.
                Ok(if is_distinct && index == 0 { wrapper.chain(target.get_collation()?) } else { wrapper })
            };
            let wrappers: Vec<_> =
                branch.columns.iter().zip(&columns).map(build_wrapper).collect::<Result<_>>()?;
            if is_recursive[index] && !wrappers.iter().all(Wrapper::is_empty) {
                return Err(build_unsupported_error(
                    "a recursive SELECT with other column types than the first (use CAST)",
                ));
            }
            self.convert_query(branch, &wrappers)?;
        }
        Ok(columns)
    }

    fn parse_branch(&mut self) -> Result<Query> {
        let start = self.index;
        let columns = if self.is_next("(") {
            let columns = self.parse_subquery()?.columns;
            self.rewrites.wrap_range(&(start..self.index), Wrapper::new("SELECT * FROM ", ""));
            columns
        } else {
            self.parse_select()?
        };
        Ok(Query { range: start..self.index, columns, sources: Vec::new() })
    }

    fn parse_select(&mut self) -> Result<Vec<TypedColumn>> {
        self.expect_any("SELECT")?;
        let is_distinct = !self.accept_any("ALL") && self.accept_any("DISTINCT");
        while self.accept_as("STRAIGHT_JOIN SQL_NO_CACHE HIGH_PRIORITY", "") {}
        // The select items need the tables, which follow them.
        let (items_start, from_index) =
            (self.index, self.find_keyword(self.index, "FROM UNION EXCEPT INTERSECT"));
        self.index = from_index;
        let has_tables = self.accept_any("FROM");
        if has_tables && self.accept_any("DUAL") {
            self.rewrites.erase_range(from_index..self.index);
        } else if has_tables {
            self.parse_table_references()?;
        }
        let tables_end = std::mem::replace(&mut self.index, items_start);
        let columns = self.parse_list(|translator| translator.parse_select_item(is_distinct))?.concat();
        if has_tables {
            self.expect_any("FROM")?;
            self.index = tables_end;
        }
        self.parse_where_clause()?;
        self.get_scope().outputs.clone_from(&columns);
        let grouping_start = self.index;
        if self.accept_any("GROUP") {
            self.expect_any("BY")?;
            self.parse_list(|translator| translator.parse_query_key(false))?;
            if self.is_next("WITH") {
                return Err(build_unsupported_error("WITH ROLLUP"));
            }
        }
        let grouping = grouping_start..self.index;
        if self.accept_any("HAVING") {
            self.get_scope().grouping = Some(grouping);
            self.parse_expression()?;
            self.get_scope().grouping = None;
        }
        if self.accept_any("WINDOW") {
            self.parse_list(|translator| {
                translator.expect_identifier()?;
                translator.expect_any("AS")?;
                translator.parse_window_definition()
            })?;
        }
        Ok(columns)
    }

    pub fn parse_where_clause(&mut self) -> Result<()> {
        if self.accept_any("WHERE") { self.parse_expression().map(drop) } else { Ok(()) }
    }

    pub fn parse_order_and_limit(&mut self) -> Result<()> {
        self.parse_order_clause(|translator| translator.parse_query_key(true))?;
        if self.accept_any("LIMIT") {
            self.parse_row_count()?;
            if self.accept_any(", OFFSET") {
                self.parse_row_count()?;
            }
        }
        Ok(())
    }

    /// Parses an optional `ORDER BY` clause.
    pub fn parse_order_clause(&mut self, parse_key: fn(&mut Self) -> Result<()>) -> Result<()> {
        if self.accept_any("ORDER") {
            self.expect_any("BY")?;
            self.parse_list(|translator| parse_key(translator).map(|()| translator.accept_any("ASC DESC")))?;
        }
        Ok(())
    }

    /// SQLite reads a negative limit as none, and rejects one over the range of `i64`.
    fn parse_row_count(&mut self) -> Result<()> {
        match (self.peek_token(), self.find_param(self.index)) {
            (Token::Number(digits, _), _) if let Ok(count) = digits.parse::<u64>() => {
                self.rewrites.replace_fragment(self.index, count.min(i64::MAX as u64).to_string());
            }
            (Token::Placeholder(_), param) if !matches!(param, Some(Cell::Int(..0))) => {}
            _ => return Err(self.build_syntax_error()),
        }
        self.index += 1;
        Ok(())
    }

    /// Parses a key of `ORDER BY` or `GROUP BY`, which may be a select item's position or name.
    fn parse_query_key(&mut self, is_sort_key: bool) -> Result<()> {
        let is_single =
            self.index + 1 == self.fragments.len() || self.matches_at(self.index + 1, KEY_TERMINATORS);
        let token = self.peek_token();
        let outputs = &self.get_scope().outputs;
        let output = match token {
            Token::Number(position, _) if is_single => {
                position.parse::<usize>().ok().and_then(|position| outputs.get(position.wrapping_sub(1)))
            }
            Token::Word(word) if is_single && is_sort_key => find_column(outputs, &word.value),
            _ => None,
        };
        let Some(value_type) = output.map(|column| column.value_type) else { return self.parse_key() };
        self.index += 1;
        self.finish_operand(self.index - 1, value_type.get_collation()?, value_type);
        Ok(())
    }

    /// Parses an expression by which rows are sorted or grouped.
    pub fn parse_key(&mut self) -> Result<()> {
        let operand = self.parse_expression()?;
        self.convert_to_key(&operand)
    }

    fn parse_select_item(&mut self, is_distinct: bool) -> Result<Vec<TypedColumn>> {
        if self.is_next("*") || (self.matches_at(self.index + 1, ".") && self.matches_at(self.index + 2, "*"))
        {
            return self.parse_wildcard(is_distinct);
        }
        let operand = self.parse_expression()?;
        let (range, value_type) = (operand.range.clone(), operand.value_type);
        if is_distinct {
            self.convert_to_key(&operand)?;
        } else {
            self.rewrites.wrap_range(&range, value_type.round_for_display());
        }
        let (default_name, is_column) = self.derive_column_name(range.clone());
        let alias = match self.fragments.get(self.index + 1).map(|fragment| &fragment.token) {
            Some(Token::SingleQuotedString(alias)) if self.is_next("AS") => {
                self.index += 2;
                Some(alias.as_str())
            }
            _ => self.parse_alias()?,
        };
        match alias {
            // SQLite reserves other words than MySQL does.
            Some(alias) => self.replace_previous(quote_identifier(alias)),
            None => self
                .rewrites
                .wrap_range(&range, Wrapper::new("", format!(" AS {}", quote_identifier(&default_name)))),
        }
        let expression =
            alias.filter(|alias| !is_column || !alias.eq_ignore_ascii_case(&default_name)).map(|_| range);
        Ok(vec![TypedColumn { name: alias.map_or(default_name, str::to_owned), value_type, expression }])
    }

    /// Returns the name that MySQL gives to the select item in `range`, and whether the item is a column.
    fn derive_column_name(&self, range: Range<usize>) -> (String, bool) {
        let fragments = &self.fragments[range];
        let fragments = &fragments[..fragments.len().min(MAX_NAME_CHARS)];
        let mut operand = fragments;
        loop {
            operand = match operand {
                [first, rest @ ..] if first.token == Token::Plus => rest,
                [first, inner @ .., last]
                    if (&first.token, &last.token) == (&Token::LParen, &Token::RParen) =>
                {
                    inner
                }
                _ => break,
            };
        }
        let (name, is_column) = match operand {
            [only] if let Token::SingleQuotedString(text) | Token::Number(text, _) = &only.token => {
                (text.clone(), false)
            }
            [.., last]
                if (operand.len() == 1 || (operand.len() == 3 && operand[1].token == Token::Period))
                    && let Some(name) = last.get_identifier() =>
            {
                (name.to_owned(), true)
            }
            // MySQL receives each backslash of a literal doubled.
            _ => (join_fragments(fragments).replace('\\', r"\\"), false),
        };
        (name.chars().filter(|character| *character != '\0').take(MAX_NAME_CHARS).collect(), is_column)
    }

    /// Under `DISTINCT`, the wildcard is replaced by its columns, each with its collation.
    fn parse_wildcard(&mut self, is_distinct: bool) -> Result<Vec<TypedColumn>> {
        let start = self.index;
        let qualifier = if self.is_next("*") { None } else { Some(self.expect_identifier()?) };
        self.accept_any(".");
        self.expect_any("*")?;
        let scope = self.get_scope();
        if scope.has_using_clause && qualifier.is_none() {
            return Err(build_unsupported_error("SELECT * with USING (name the columns)"));
        }
        let (mut columns, mut items) = (Vec::new(), Vec::new());
        for source in scope.iter_sources(qualifier) {
            columns.extend(
                source.columns.iter().map(|column| TypedColumn { expression: None, ..column.clone() }),
            );
            for column in source.columns.iter().filter(|_| is_distinct) {
                let [alias, name] = [&source.alias, &column.name].map(|name| quote_identifier(name));
                items.push(format!("{alias}.{name}{} AS {name}", column.value_type.get_collation()?.suffix));
            }
        }
        if columns.is_empty() {
            return Err(build_unknown_column_error(&join_fragments(&self.fragments[start..self.index])));
        }
        if is_distinct {
            self.rewrites.erase_range(start..self.index);
            self.replace_previous(items.join(", "));
        }
        self.count_expansion(
            columns.iter().map(|column| size_of::<TypedColumn>() + column.name.len()).sum(),
        )?;
        Ok(columns)
    }

    /// Parses `(query)` as a value. SQLite would take the first of several rows, where MySQL fails.
    pub fn parse_scalar_subquery(&mut self) -> Result<Type> {
        let query = self.parse_subquery()?;
        check_column_count(query.columns.len(), 1)?;
        let value_type = query.columns[0].value_type;
        let wrapper =
            value_type.convert_to(value_type.to_computed())?.chain(Wrapper::from_function("single_row"));
        self.project_query(&query, &[wrapper]).map(|()| value_type.to_computed())
    }
}

pub(super) fn check_column_count(actual: usize, expected: usize) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let message = format!("a row has {actual} values where {expected} are expected. Correct the statement.");
    Err(Refusal::new(Code::SqlError, message))
}
