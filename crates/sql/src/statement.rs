//! Validates and rewrites a caller's SQL into a statement that is safe to execute.

use std::collections::HashSet;

use melbis_wire::{Cell, Code, Refusal};

use crate::access::AccessRules;
use crate::render::render_sql;
use crate::schema::{Catalog, Dialect};
use crate::tokens::{Peek, Token, TokenKind, tokenize_sql};
use crate::{sqlite, verbs};

const MAX_SQL_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
}

/// A statement that has passed every check on its text.
pub struct Statement {
    /// In the database's dialect, with `?` for each placeholder.
    pub sql: String,
    /// The statements to run instead of `sql`, such as a table and its indexes. Only the last has placeholders.
    pub replacement_sql: Option<Vec<String>>,
    /// Why the statement must not run directly, without a staging table.
    pub direct_refusal: Option<Refusal>,
    pub(crate) tokens: Vec<Token>,
    pub(crate) dialect: Dialect,
    /// The edits that translate the fragments of `tokens` to the dialect.
    pub(crate) rewrites: sqlite::Rewrites,
    purpose: Purpose,
    is_translated: bool,
}

impl Statement {
    pub fn new(
        catalog: &impl Catalog,
        rules: &AccessRules,
        text: &str,
        purpose: Purpose,
    ) -> Result<Self, Refusal> {
        let tokens = tokenize_single_statement(text, catalog.prefix())?;
        match purpose {
            Purpose::Read => verbs::check_read_statement(&tokens)?,
            Purpose::Write => verbs::check_write_statement(&tokens)?,
        }
        let tokens = rules.rewrite_statement(catalog, &tokens)?;
        let dialect = catalog.dialect();
        let rewrites = sqlite::Rewrites::default();
        let mut statement = Self {
            sql: String::new(),
            replacement_sql: None,
            direct_refusal: None,
            tokens,
            dialect,
            rewrites,
            purpose,
            is_translated: true,
        };
        match dialect {
            Dialect::Mysql => statement.sql = render_sql(&statement.tokens, dialect),
            Dialect::Sqlite if let Some(query) = sqlite::translate_show(&statement.tokens)? => {
                statement.sql = render_sql(&query, dialect);
            }
            Dialect::Sqlite => {
                statement.tokens = sqlite::disambiguate_tokens(statement.tokens, rules)?;
                statement.translate_for_sqlite(catalog, &[])?;
            }
        }
        Ok(statement)
    }

    /// Adapts the statement to the types of `params`, which has a value for each placeholder. Call it before
    /// running the statement: the translation for SQLite depends on those types.
    pub fn bind_param_types(&mut self, catalog: &impl Catalog, params: &[Cell]) -> Result<(), Refusal> {
        if self.dialect == Dialect::Mysql || params.is_empty() || self.tokens.matches_at(0, "SHOW") {
            return Ok(());
        }
        self.translate_for_sqlite(catalog, params)
    }

    /// Fails if a row write could not be translated. That is reported late, because a dry run skips a write that
    /// names a table or a column that an earlier step would create.
    pub fn check_translation(&self) -> Result<(), Refusal> {
        let refusal = self.direct_refusal.clone().filter(|_| !self.is_translated && !self.changes_schema());
        refusal.map_or(Ok(()), Err)
    }

    fn translate_for_sqlite(&mut self, catalog: &impl Catalog, params: &[Cell]) -> Result<(), Refusal> {
        let result = sqlite::translate_statement(catalog, &self.tokens, params);
        self.is_translated = result.is_ok();
        let has_query = || self.tokens.iter().any(|token| token.matches_keyword("SELECT"));
        let translation = match result {
            Err(refusal) if self.purpose == Purpose::Write && (!self.changes_schema() || has_query()) => {
                sqlite::Translation {
                    sql: self.format_untranslated(),
                    direct_refusal: Some(refusal),
                    ..Default::default()
                }
            }
            other => other?,
        };
        sqlite::Translation {
            sql: self.sql,
            replacement_sql: self.replacement_sql,
            rewrites: self.rewrites,
            direct_refusal: self.direct_refusal,
        } = translation;
        Ok(())
    }

    /// Renders the statement in the syntax that the caller used, for people to read.
    pub fn format_untranslated(&self) -> String {
        render_sql(&self.tokens, self.dialect)
    }

    /// Yields each placeholder's name in order, with the column that it is compared with or assigned to.
    pub fn iter_placeholders(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut list_start = 0;
        self.tokens.iter().enumerate().filter_map(move |(index, token)| {
            if !is_list_item(token) {
                list_start = index;
            }
            let is_placeholder = token.kind == TokenKind::Placeholder;
            is_placeholder.then(|| (token.text.as_str(), find_column_before(&self.tokens, list_start, index)))
        })
    }

    /// Returns whether the statement may create, alter or drop tables or views.
    pub fn changes_schema(&self) -> bool {
        self.tokens.matches_at(0, verbs::DDL_VERBS)
    }

    /// Returns those of `table_names` that the statement references.
    pub fn filter_referenced_tables(&self, mut table_names: Vec<String>) -> Vec<String> {
        let identifiers: HashSet<_> =
            self.tokens.iter().filter(|token| token.is_name()).map(|token| &token.text).collect();
        table_names.retain(|table| identifiers.contains(table));
        table_names
    }
}

fn tokenize_single_statement(text: &str, prefix: &str) -> Result<Vec<Token>, Refusal> {
    if text.len() > MAX_SQL_BYTES {
        return Err(Refusal::new(
            Code::TooLarge,
            format!(
                "sql has {} bytes; the maximum is 1 MiB. Send rows with an insert or update step.",
                text.len()
            ),
        ));
    }
    let mut tokens = tokenize_sql(text, prefix)?;
    while tokens.pop_if(|last| last.matches_keyword(";")).is_some() {}
    if tokens.is_empty() {
        return Err(Refusal::new(Code::BadArgument, "sql is empty. Give one statement."));
    }
    if tokens.iter().any(|token| token.matches_keyword(";")) {
        return Err(Refusal::new(
            Code::BadArgument,
            "sql contains several statements. Give each its own step.",
        ));
    }
    Ok(tokens)
}

fn is_list_item(token: &Token) -> bool {
    token.matches_keyword(",")
        || token.kind == TokenKind::Placeholder
        || token.text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Finds `name` in `name = :HERE` or `name IN (1, :HERE)`. Only list items lie between `list_start` and
/// `index`.
fn find_column_before(tokens: &[Token], list_start: usize, index: usize) -> Option<&str> {
    const MAX_OPERATORS: usize = 4;
    let end = if tokens.matches_at(list_start, "(") && tokens.matches_before(list_start, "IN") {
        list_start
    } else {
        index
    };
    let name_index = (0..end)
        .rev()
        .take(MAX_OPERATORS + 1)
        .find(|&index| !tokens.matches_at(index, "= < > ! + - * / IN NOT"))?;
    (name_index + 1 < end && tokens[name_index].is_name()).then_some(&tokens[name_index].text)
}
