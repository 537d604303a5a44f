//! A statement's fragments, with its parameters substituted as literals.
//!
//! The database always receives the caller's own text, because printing a syntax tree can change its meaning.

use std::collections::HashSet;
use std::ops::Range;

use melbis_wire::{Cell, Refusal};
use sqlparser::tokenizer::Token as ParserToken;

use crate::fragment::{Fragment, build_fragments, join_fragments};
use crate::literal::LiteralStyle;
use crate::schema::Dialect;
use crate::statement::Statement;
use crate::tokens::{Token, tokenize_sql};

/// A statement in the database's dialect, whose parts can be extracted and replaced by fragment index.
#[derive(Clone)]
pub struct StatementText {
    fragments: Vec<Fragment>,
    pub(super) dialect: Dialect,
}

impl StatementText {
    /// `params` has a value for each placeholder of `statement`.
    pub fn new(statement: &Statement, params: &[Cell], style: LiteralStyle) -> Self {
        let mut text = Self::from_tokens(&statement.tokens, params, style);
        statement.rewrites.apply_to(&mut text.fragments);
        text
    }

    /// Like [`Self::new`], for `sql` that the engine wrote in MySQL's syntax, with `:name` placeholders.
    /// Its expressions are not translated, so they must mean the same on SQLite.
    pub fn from_engine_sql(sql: &str, params: &[Cell], style: LiteralStyle) -> Result<Self, Refusal> {
        Ok(Self::from_tokens(&tokenize_sql(sql, "")?, params, style))
    }

    fn from_tokens(tokens: &[Token], params: &[Cell], style: LiteralStyle) -> Self {
        let dialect = if style == LiteralStyle::Sqlite { Dialect::Sqlite } else { Dialect::Mysql };
        let mut fragments = build_fragments(tokens, dialect);
        let (mut params, mut follows_literal) = (params.iter(), false);
        for fragment in &mut fragments {
            let is_placeholder = matches!(fragment.token, ParserToken::Placeholder(_));
            fragment.has_leading_space |= is_placeholder || follows_literal;
            follows_literal = is_placeholder;
            if is_placeholder && let Some(cell) = params.next() {
                let literal = style.format_literal(cell);
                fragment.sql = if literal.starts_with('-') { format!("({literal})") } else { literal };
            }
        }
        Self { fragments, dialect }
    }

    /// Returns the SQL of the statement.
    pub fn format_sql(&self) -> String {
        join_fragments(&self.fragments)
    }

    /// Returns the name after `CREATE TEMPORARY TABLE`.
    pub fn find_created_temporary_table(&self) -> Option<&str> {
        self.find_name_after(&["CREATE", "TEMPORARY", "TABLE"])
    }

    /// Returns the table of a `TRUNCATE`.
    pub fn find_truncated_table(&self) -> Option<&str> {
        let (name, end) = self.read_table_name(1 + usize::from(self.matches_at(1, "TABLE")))?;
        (self.matches_at(0, "TRUNCATE") && end == self.fragment_count()).then_some(name)
    }

    /// Whether this is `SET @name = …`.
    pub fn sets_variables(&self) -> bool {
        self.matches_at(0, "SET")
    }

    /// Whether this is `DROP TABLE` or `TRUNCATE` with only unqualified names, so that
    /// [`Self::filter_referenced_tables`] finds every table that it affects.
    pub fn drops_or_truncates_tables(&self) -> bool {
        let drop_prefixes = [&["DROP", "TABLE"][..], &["DROP", "TEMPORARY", "TABLE"]];
        let has_verb = self.matches_at(0, "TRUNCATE")
            || drop_prefixes.iter().any(|keywords| self.find_name_after(keywords).is_some());
        let is_name_or_comma =
            |fragment: &Fragment| matches!(fragment.token, ParserToken::Word(_) | ParserToken::Comma);
        has_verb && self.fragments.iter().all(is_name_or_comma)
    }

    /// Returns those of `names` that appear anywhere in the statement, in any case.
    pub fn filter_referenced_tables(&self, mut names: Vec<String>) -> Vec<String> {
        let identifiers = self.collect_identifiers();
        names.retain(|name| identifiers.contains(&name.to_lowercase()));
        names
    }

    /// Returns all identifiers and keywords, in lowercase.
    pub(super) fn collect_identifiers(&self) -> HashSet<String> {
        self.fragments.iter().filter_map(Fragment::get_identifier).map(str::to_lowercase).collect()
    }

    /// Yields each word that precedes an opening parenthesis.
    pub fn iter_function_names(&self) -> impl Iterator<Item = &str> {
        self.fragments
            .array_windows()
            .filter(|[_, next]| next.token == ParserToken::LParen)
            .filter_map(|[name, _]| name.get_identifier())
    }

    /// Whether the statement assigns a variable, so that a second run has another result.
    pub fn assigns_variables(&self) -> bool {
        self.iter_variable_assignments().next().is_some()
    }

    /// Yields the index of each `:=` after a variable.
    pub(super) fn iter_variable_assignments(&self) -> impl Iterator<Item = usize> {
        (1..self.fragment_count()).filter(|&index| {
            let is_variable = |index: usize| self.fragments[index].sql.starts_with('@');
            self.fragments[index].token == ParserToken::Assignment
                && (is_variable(index - 1) || is_variable(index.saturating_sub(2)))
        })
    }

    /// Whether running the statement twice may select different rows.
    pub(super) fn is_volatile(&self) -> bool {
        self.assigns_variables() || self.calls_any("RAND UUID UUID_SHORT RANDOM_BYTES")
    }

    /// Whether the statement calls one of the space-separated `functions`.
    pub(super) fn calls_any(&self, functions: &str) -> bool {
        self.iter_function_names()
            .any(|name| functions.split(' ').any(|function| function.eq_ignore_ascii_case(name)))
    }

    pub(super) fn fragment_count(&self) -> usize {
        self.fragments.len()
    }

    pub(super) fn get_identifier(&self, index: usize) -> Option<&str> {
        self.fragments.get(index)?.get_identifier()
    }

    /// The SQL of the fragments in `range`.
    pub(super) fn format_range(&self, range: Range<usize>) -> String {
        join_fragments(&self.fragments[range])
    }

    /// Like [`Self::format_range`], without the translation's SQL around the fragments, which a replacement keeps.
    pub(super) fn format_unwrapped(&self, range: Range<usize>) -> String {
        let strip_wrappers = |fragment: &Fragment| Fragment {
            prefix: String::new(),
            suffix: String::new(),
            ..fragment.clone()
        };
        join_fragments(&Vec::from_iter(self.fragments[range].iter().map(strip_wrappers)))
    }

    /// Replaces the SQL of the fragments in `range`. An empty range inserts. Indexes stay valid.
    pub(super) fn replace_range(&mut self, range: Range<usize>, sql: &str) {
        self.fragments[range.clone()].iter_mut().for_each(|fragment| fragment.sql.clear());
        let index = if range.is_empty() { range.start - 1 } else { range.start };
        self.fragments[index].sql += &format!(" {sql} ");
    }

    /// Whether the caller wrote one of the space-separated keywords or symbols of `list` at `index`. A name
    /// that is spelled like a keyword does not match.
    pub(super) fn matches_at(&self, index: usize, list: &str) -> bool {
        let follows_qualifier = || {
            index > 0 && matches!(self.fragments[index - 1].token, ParserToken::Period | ParserToken::AtSign)
        };
        let text = match self.fragments.get(index).map(|fragment| &fragment.token) {
            Some(ParserToken::Word(word)) if word.quote_style.is_none() && !follows_qualifier() => {
                &word.value
            }
            Some(ParserToken::LParen) => "(",
            Some(ParserToken::RParen) => ")",
            Some(ParserToken::Comma) => ",",
            Some(ParserToken::Period) => ".",
            Some(ParserToken::Mul) => "*",
            Some(ParserToken::Eq | ParserToken::Assignment) => "=",
            _ => return false,
        };
        list.split(' ').any(|expected| expected.eq_ignore_ascii_case(text))
    }

    /// The indexes in `range` that are outside parentheses, including each closing one.
    pub(super) fn iter_top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        range.filter(move |&index| {
            depth += i32::from(self.fragments[index].token == ParserToken::LParen)
                - i32::from(self.fragments[index].token == ParserToken::RParen);
            depth == 0
        })
    }

    /// Returns the index of the statement's verb, which follows any `WITH` clause.
    pub(super) fn find_verb(&self) -> usize {
        if self.matches_at(0, "WITH") {
            self.find_clause(1, "SELECT UPDATE DELETE INSERT REPLACE")
        } else {
            0
        }
    }

    /// Returns the index of the first clause at or after `start` that begins with one of `keywords`, or else
    /// the fragment count.
    pub(super) fn find_clause(&self, start: usize, keywords: &str) -> usize {
        let end = self.fragment_count();
        // `USE INDEX FOR ORDER BY` does not start a clause.
        let starts_clause =
            |&index: &usize| self.matches_at(index, keywords) && !self.matches_at(index - 1, "FOR");
        self.iter_top_level(start.max(1)..end).find(starts_clause).unwrap_or(end)
    }

    /// Whether `ON DUPLICATE KEY UPDATE` starts at `index`.
    pub(super) fn starts_upsert_clause(&self, index: usize) -> bool {
        self.matches_sequence(index, &["ON", "DUPLICATE", "KEY", "UPDATE"])
    }

    pub(super) fn matches_sequence(&self, start: usize, keywords: &[&str]) -> bool {
        keywords.iter().enumerate().all(|(offset, keyword)| self.matches_at(start + offset, keyword))
    }

    /// The index of the first fragment from `start` on that is not one of `keywords`.
    pub(super) fn skip_keywords(&self, start: usize, keywords: &str) -> usize {
        let end = self.fragment_count();
        (start..end).find(|&index| !self.matches_at(index, keywords)).unwrap_or(end)
    }

    /// The index after the first parenthesized list from `start` on.
    pub(super) fn skip_list(&self, start: usize) -> usize {
        let end = self.fragment_count();
        self.iter_top_level(start..end)
            .find(|&index| self.matches_at(index, ")"))
            .map_or(end, |index| index + 1)
    }

    /// Splits `range` at the commas outside parentheses.
    pub(super) fn split_list(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let commas = self.iter_top_level(range.clone()).filter(|&index| self.matches_at(index, ","));
        let mut start = range.start;
        commas.chain([range.end]).map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
    }

    /// Returns the unqualified name after `leading_keywords`, skipping any `IF [NOT] EXISTS`.
    fn find_name_after(&self, leading_keywords: &[&str]) -> Option<&str> {
        let index = self.skip_keywords(leading_keywords.len(), "IF NOT EXISTS");
        let is_match = self.matches_sequence(0, leading_keywords) && !self.matches_at(index + 1, ".");
        self.get_identifier(index).filter(|_| is_match)
    }
}
