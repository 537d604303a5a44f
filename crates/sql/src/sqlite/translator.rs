//! The state of a translation: the position in the statement, the names in scope, and the edits so far.

use std::ops::Range;

use melbis_wire::{Cell, Code, Refusal};
use sqlparser::tokenizer::Token;

use super::Result;
use super::rewrites::Rewrites;
use super::scope::{Scope, Source};
use super::types::{Type, Wrapper};
use crate::fragment::{Fragment, join_fragments};
use crate::schema::Catalog;

/// The parser is recursive.
const MAX_NESTING_DEPTH: usize = 200;
/// `*` and aliases can expand a short statement exponentially.
const MAX_EXPANSION_BYTES: usize = 16 << 20;

/// A translated expression. Its SQL is valid as an operand of `COLLATE`, unless its type is `Integer`.
#[derive(Clone)]
pub(super) struct Operand {
    pub range: Range<usize>,
    pub value_type: Type,
    /// The value of an integer literal or parameter.
    pub constant: Option<i64>,
    /// The elements of a row constructor: `(a, b)`.
    pub elements: Vec<Operand>,
}

impl Operand {
    pub fn new(range: Range<usize>, value_type: Type) -> Self {
        Self { range, value_type, constant: None, elements: Vec::new() }
    }
}

pub(super) struct Translator<'a> {
    pub catalog: &'a dyn Catalog,
    pub fragments: &'a [Fragment],
    /// The index of the next fragment.
    pub index: usize,
    pub rewrites: Rewrites,
    /// The enclosing queries, outermost first.
    pub scopes: Vec<Scope>,
    /// The visible common table expressions.
    pub common_tables: Vec<Source>,
    /// Whether an assignment may read a column that an earlier one sets.
    pub reads_assigned_column: bool,
    params: &'a [Cell],
    placeholder_indexes: Vec<usize>,
    depth: usize,
    expansion_bytes: usize,
}

impl<'a> Translator<'a> {
    pub fn new(catalog: &'a dyn Catalog, fragments: &'a [Fragment], params: &'a [Cell]) -> Self {
        let is_placeholder = |&index: &usize| matches!(fragments[index].token, Token::Placeholder(_));
        Self {
            catalog,
            fragments,
            index: 0,
            rewrites: Rewrites::new(fragments.len()),
            scopes: Vec::new(),
            common_tables: Vec::new(),
            reads_assigned_column: false,
            params,
            placeholder_indexes: (0..fragments.len()).filter(is_placeholder).collect(),
            depth: 0,
            expansion_bytes: 0,
        }
    }

    pub fn peek_token(&self) -> &'a Token {
        self.fragments.get(self.index).map_or(&Token::EOF, |fragment| &fragment.token)
    }

    /// Returns the value of the placeholder at `index`, if it is known.
    pub fn find_param(&self, index: usize) -> Option<&'a Cell> {
        self.params.get(self.placeholder_indexes.binary_search(&index).ok()?)
    }

    /// Whether the fragment at `index` is one of the keywords or symbols in the space-separated `list`.
    pub fn matches_at(&self, index: usize, list: &str) -> bool {
        self.fragments.get(index).is_some_and(|fragment| {
            list.as_bytes()
                .split(|byte| *byte == b' ')
                .any(|text| text.eq_ignore_ascii_case(fragment.sql.as_bytes()))
        })
    }

    pub fn is_next(&self, list: &str) -> bool {
        self.matches_at(self.index, list)
    }

    /// Consumes the next fragment if it is in `list`.
    pub fn accept_any(&mut self, list: &str) -> bool {
        let is_match = self.is_next(list);
        self.index += usize::from(is_match);
        is_match
    }

    /// Consumes the next fragment if it is in `list`, and replaces its SQL.
    pub fn accept_as(&mut self, list: &str, sql: &str) -> bool {
        let is_match = self.accept_any(list);
        if is_match {
            self.replace_previous(sql);
        }
        is_match
    }

    pub fn expect_any(&mut self, list: &str) -> Result<()> {
        if self.accept_any(list) { Ok(()) } else { Err(self.build_syntax_error()) }
    }

    pub fn expect_identifier(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.peek_token() else { return Err(self.build_syntax_error()) };
        self.index += 1;
        Ok(&word.value)
    }

    pub fn replace_previous(&mut self, sql: impl Into<String>) {
        self.rewrites.replace_fragment(self.index - 1, sql);
    }

    /// Parses one or more items that commas separate.
    pub fn parse_list<T>(&mut self, mut parse_item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.accept_any(",") {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    /// Parses `(a, b)`.
    pub fn parse_name_list(&mut self) -> Result<Vec<&'a str>> {
        self.expect_any("(")?;
        let names = self.parse_list(Self::expect_identifier)?;
        self.expect_any(")").map(|()| names)
    }

    /// Returns the index of the first keyword of `list` from `start` on that is outside parentheses, or else
    /// of the end of the enclosing parentheses or the statement.
    pub fn find_keyword(&self, start: usize, list: &str) -> usize {
        let mut depth = 0;
        let is_end = |&index: &usize| {
            match self.fragments[index].token {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::Word(_) if depth == 0 => {
                    return self.matches_at(index, list) && !self.matches_at(index.wrapping_sub(1), ".");
                }
                _ => {}
            }
            depth < 0
        };
        (start..self.fragments.len()).find(is_end).unwrap_or(self.fragments.len())
    }

    pub fn parse_nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING_DEPTH {
            let message =
                format!("the demo allows {MAX_NESTING_DEPTH} levels of nesting. Flatten the statement.");
            return Err(Refusal::new(Code::TooLarge, message));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Counts `byte_count` bytes that the translation adds to the statement.
    pub fn count_expansion(&mut self, byte_count: usize) -> Result<()> {
        self.expansion_bytes += byte_count;
        if self.expansion_bytes > MAX_EXPANSION_BYTES {
            let message = "the statement expands to over 16 MiB on the demo. Select fewer columns.";
            return Err(Refusal::new(Code::TooLarge, message));
        }
        Ok(())
    }

    /// Wraps the fragments from `start` to the current position, and returns them as an operand.
    pub fn finish_operand(&mut self, start: usize, wrapper: Wrapper, value_type: Type) -> Operand {
        self.rewrites.wrap_range(&(start..self.index), wrapper);
        Operand::new(start..self.index, value_type)
    }

    pub fn convert_operand(&mut self, operand: &Operand, target: Type) -> Result<()> {
        operand.value_type.convert_to(target).map(|wrapper| self.rewrites.wrap_range(&operand.range, wrapper))
    }

    /// Converts `operand` for arithmetic, and returns its new type.
    pub fn convert_to_number(&mut self, operand: &Operand) -> Result<Type> {
        let numeric_type = operand.value_type.to_numeric();
        self.convert_operand(operand, numeric_type).map(|()| numeric_type)
    }

    /// Converts `operands` to the type of an expression that yields any of them, and returns that type.
    pub fn merge_operands(&mut self, operands: &[Operand]) -> Result<Type> {
        let merged = operands.iter().map(|operand| operand.value_type).fold(Type::Null, Type::merge_with);
        for operand in operands {
            self.convert_operand(operand, merged)?;
            // A computed decimal may have fewer digits than it displays, and `IF` and `CASE` append none.
            if let (Type::Decimal(scale @ 1..), Type::Decimal(_)) = (operand.value_type, merged) {
                let zero = format!(", '0.{}')", "0".repeat(scale as usize));
                self.rewrites.wrap_range(&operand.range, Wrapper::new("mysql_add(", zero));
            }
        }
        Ok(merged)
    }

    /// Prepares `operand` for sorting, grouping or deduplication.
    pub fn convert_to_key(&mut self, operand: &Operand) -> Result<()> {
        let key_type = if let Type::BranchDecimal(scale) = operand.value_type {
            Type::Decimal(scale)
        } else {
            operand.value_type
        };
        let wrapper = key_type.round_for_display().chain(key_type.get_collation()?);
        self.rewrites.wrap_range(&operand.range, wrapper);
        Ok(())
    }

    /// Returns the translated SQL of `range`.
    pub fn format_translated(&self, range: Range<usize>) -> String {
        let mut fragments = self.fragments[range.clone()].to_vec();
        self.rewrites.apply_from(range.start, &mut fragments);
        join_fragments(&fragments)
    }

    pub fn build_syntax_error(&self) -> Refusal {
        const EXCERPT_FRAGMENTS: usize = 4;
        let rest = self.fragments.get(self.index..).unwrap_or_default();
        let location = match join_fragments(&rest[..rest.len().min(EXCERPT_FRAGMENTS)]) {
            excerpt if excerpt.is_empty() => "at the end of the statement".to_owned(),
            excerpt => format!("near \"{excerpt:.60}\""),
        };
        Refusal::new(
            Code::SqlError,
            format!(
                "syntax error {location}, or syntax that a real store runs and the demo does not support. \
                 Correct the statement, or simplify it."
            ),
        )
    }
}
