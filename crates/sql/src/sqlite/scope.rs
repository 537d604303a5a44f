//! Parses table references, and resolves column names to their types.

use std::ops::Range;
use std::rc::Rc;

use melbis_wire::{Code, Hint, Refusal};
use sqlparser::tokenizer::Token;

use super::translator::Translator;
use super::types::Type;
use super::{Result, build_unsupported_error};

/// The keywords that may follow a table or a select item, and are therefore not its alias.
const NON_ALIAS_KEYWORDS: &str = "FROM WHERE JOIN INNER LEFT RIGHT CROSS NATURAL STRAIGHT_JOIN ON USING GROUP \
    HAVING WINDOW ORDER LIMIT UNION EXCEPT INTERSECT FOR LOCK INTO SET WITH USE FORCE IGNORE PARTITION";
const SQLITE_DATABASE_NAME: &str = "main";
/// MySQL's limit.
const MAX_JOINED_TABLES: usize = 61;

/// A column of a table or of a query's result.
#[derive(Clone)]
pub(super) struct TypedColumn {
    pub name: String,
    pub value_type: Type,
    /// The fragments of the select item that computes it, unless that only names a column.
    pub expression: Option<Range<usize>>,
}

#[derive(Clone)]
pub(super) struct Source {
    pub alias: String,
    pub columns: Rc<[TypedColumn]>,
}

impl Source {
    pub fn new(alias: &str, columns: impl Into<Rc<[TypedColumn]>>) -> Self {
        Self { alias: alias.to_owned(), columns: columns.into() }
    }
}

/// The names that one query defines.
#[derive(Default)]
pub(super) struct Scope {
    pub sources: Vec<Source>,
    /// The select items, once the clauses that can refer to them begin.
    pub outputs: Vec<TypedColumn>,
    /// The `GROUP BY` clause while `HAVING` is parsed. There, a select item hides an ungrouped column.
    pub grouping: Option<Range<usize>>,
    pub has_using_clause: bool,
}

impl Scope {
    pub fn find_source_column(&self, qualifier: Option<&str>, name: &str) -> Option<&TypedColumn> {
        self.iter_sources(qualifier).find_map(|source| find_column(&source.columns, name))
    }

    pub fn iter_sources(&self, qualifier: Option<&str>) -> impl Iterator<Item = &Source> {
        let is_match =
            move |source: &&Source| qualifier.is_none_or(|alias| source.alias.eq_ignore_ascii_case(alias));
        self.sources.iter().filter(is_match)
    }
}

pub(super) fn find_column<'a>(columns: &'a [TypedColumn], name: &str) -> Option<&'a TypedColumn> {
    columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

pub(super) fn build_unknown_column_error(name: &str) -> Refusal {
    Refusal::new(Code::SqlError, format!("no such column: {name}. Correct the statement or its values."))
}

/// Returns `columns` under `names`, or unchanged if `names` is empty.
pub(super) fn rename_columns(mut columns: Vec<TypedColumn>, names: &[&str]) -> Vec<TypedColumn> {
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name = (*name).to_owned());
    columns
}

impl<'a> Translator<'a> {
    pub fn get_scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a statement opens a scope before it parses a clause")
    }

    /// Parses `name` or `qualifier.name`, and returns the column's type.
    pub fn parse_column(&mut self) -> Result<Type> {
        let first = self.expect_identifier()?;
        let (qualifier, name) =
            if self.accept_any(".") { (Some(first), self.expect_identifier()?) } else { (None, first) };
        for scope in self.scopes.iter().rev() {
            let output = find_column(&scope.outputs, name).filter(|_| qualifier.is_none());
            let is_grouped = |grouping: &Range<usize>| {
                let is_name = |index: usize| {
                    self.fragments[index].get_identifier().is_some_and(|word| word.eq_ignore_ascii_case(name))
                        && self.matches_at(index - 1, "BY , .")
                        && (index + 1 == grouping.end || self.matches_at(index + 1, ","))
                };
                grouping.clone().any(is_name)
            };
            match (scope.find_source_column(qualifier, name), output) {
                (Some(_), Some(TypedColumn { expression: Some(range), value_type, .. }))
                    if scope.grouping.as_ref().is_some_and(|grouping| !is_grouped(grouping)) =>
                {
                    let (range, value_type) = (range.clone(), *value_type);
                    return self.inline_select_item(name, range).map(|()| value_type);
                }
                (Some(column), _) | (None, Some(column)) => return Ok(column.value_type),
                (None, None) => {}
            }
        }
        Err(build_unknown_column_error(&qualifier.map_or(name.to_owned(), |alias| format!("{alias}.{name}"))))
    }

    /// Replaces the alias `name` with its select item, because SQLite would read the column of that name.
    fn inline_select_item(&mut self, name: &str, range: Range<usize>) -> Result<()> {
        if range.clone().any(|index| self.matches_at(index, "? SELECT")) {
            return Err(build_unsupported_error(&format!(
                "the alias {name} in HAVING, where it hides a column"
            )));
        }
        let sql = self.format_translated(range);
        self.replace_previous(format!("({sql})"));
        self.count_expansion(sql.len())
    }

    /// Parses `[AS] alias`.
    pub fn parse_alias(&mut self) -> Result<Option<&'a str>> {
        let has_keyword = self.accept_any("AS");
        if has_keyword || (matches!(self.peek_token(), Token::Word(_)) && !self.is_next(NON_ALIAS_KEYWORDS)) {
            return self.expect_identifier().map(Some);
        }
        Ok(None)
    }

    /// Parses a list of joined tables into the current scope.
    pub fn parse_table_references(&mut self) -> Result<()> {
        self.parse_table_factor()?;
        let mut has_comma = false;
        loop {
            // SQLite gives a comma the precedence of `JOIN`.
            if self.is_next("NATURAL") || (has_comma && self.is_next("RIGHT")) {
                return Err(build_unsupported_error("NATURAL JOIN, or RIGHT JOIN after a comma"));
            } else if self.accept_any(",") {
                has_comma = true;
            } else if self.accept_any("INNER CROSS LEFT RIGHT") {
                self.accept_any("OUTER");
                self.expect_any("JOIN")?;
            } else if !self.accept_any("JOIN") && !self.accept_as("STRAIGHT_JOIN", "JOIN") {
                return Ok(());
            }
            self.parse_table_factor()?;
            if self.accept_any("ON") {
                self.parse_expression()?;
            } else if self.is_next("USING") && self.matches_at(self.index + 1, "(") {
                self.index += 1;
                self.parse_using_columns()?;
            }
        }
    }

    fn parse_using_columns(&mut self) -> Result<()> {
        let names = self.parse_name_list()?;
        let scope = self.get_scope();
        scope.has_using_clause = true;
        for name in names {
            let mut columns = scope.sources.iter().filter_map(|source| find_column(&source.columns, name));
            if columns.any(|column| column.value_type != Type::Integer) {
                return Err(build_unsupported_error(&format!(
                    "USING ({name}) on a non-integer column (use ON)"
                )));
            }
        }
        Ok(())
    }

    fn parse_table_factor(&mut self) -> Result<()> {
        let mut source = if self.is_query_in_parentheses() {
            // A derived table cannot refer to the tables beside it.
            let scope = std::mem::take(self.get_scope());
            let columns = self.parse_subquery()?.columns;
            *self.get_scope() = scope;
            Source::new("", columns)
        } else if self.accept_any("(") {
            self.parse_nested(Self::parse_table_references)?;
            return self.expect_any(")");
        } else {
            self.parse_table_name()?
        };
        if let Some(alias) = self.parse_alias()? {
            source.alias = alias.to_owned();
        }
        while self.is_next("USE FORCE IGNORE") {
            let start = self.index;
            self.index += 1;
            self.expect_any("INDEX KEY")?;
            self.parse_name_list()?;
            self.rewrites.erase_range(start..self.index);
        }
        let sources = &mut self.get_scope().sources;
        sources.push(source);
        if sources.len() > MAX_JOINED_TABLES {
            let message = format!("a query may join at most {MAX_JOINED_TABLES} tables. Split it up.");
            return Err(Refusal::new(Code::SqlError, message));
        }
        Ok(())
    }

    pub fn parse_table_name(&mut self) -> Result<Source> {
        let mut name = self.expect_identifier()?;
        if name == SQLITE_DATABASE_NAME && self.accept_any(".") {
            name = self.expect_identifier()?;
        }
        if self.is_next(".") {
            return Err(build_unsupported_error(&format!("the database qualifier {name}")));
        }
        if let Some(source) =
            self.common_tables.iter().rfind(|source| source.alias.eq_ignore_ascii_case(name))
        {
            return Ok(source.clone());
        }
        let build_column = |name: &str, sql_type: &str| TypedColumn {
            name: name.to_owned(),
            value_type: Type::from_sql_type(sql_type),
            expression: None,
        };
        let temporary_columns = self.catalog.list_temporary_columns(name)?;
        if !temporary_columns.is_empty() {
            let columns = temporary_columns.iter().map(|(name, sql_type)| build_column(name, sql_type));
            return Ok(Source::new(name, Rc::from_iter(columns)));
        }
        let Some(table) = self.catalog.describe_table(name)? else {
            if self.is_next("(") && !self.matches_at(self.index - 2, "INTO INSERT REPLACE") {
                return Err(build_unsupported_error(&name.to_uppercase()));
            }
            let message = format!("no such table: {name}. Write a table as {{DBNICK}}_name.");
            return Err(Refusal::new(Code::SqlError, message).with_hint(Hint::ListTables));
        };
        let columns = table.columns.iter().map(|column| build_column(&column.name, &column.sql_type));
        Ok(Source::new(name, Rc::from_iter(columns)))
    }
}
