//! The column of an `ADD COLUMN` clause.

use super::Cursor;
use crate::render::render_sql;
use crate::schema::Dialect;
use crate::sqlite::translate_added_column;
use crate::tokens::{Peek, Token, TokenKind, iter_top_level, tokenize_sql};

/// These attributes number the rows, or create a key or a constraint besides the column.
const UNSUPPORTED_ATTRIBUTES: &str = "AUTO_INCREMENT SERIAL KEY UNIQUE CHECK REFERENCES";

pub struct NewColumn {
    pub name: String,
    /// The SQL after `ADD COLUMN`, in the database's dialect.
    pub definition: String,
    /// Whether every row gets the same constant, and nothing but the column is created. Otherwise its
    /// initial values cannot be distinguished from later data.
    pub is_reversible: bool,
}

impl NewColumn {
    pub(super) fn parse(tokens: &[Token], dialect: Dialect) -> Option<Self> {
        let mut cursor = Cursor(tokens);
        let (name, attributes) = (cursor.read_name()?, cursor.0);
        // The name after `AFTER` may be spelled like an attribute.
        let position_length = match attributes {
            [.., keyword, _] if keyword.matches_keyword("AFTER") => 2,
            [.., keyword] if keyword.matches_keyword("FIRST") => 1,
            _ => 0,
        };
        let attributes = &attributes[..attributes.len() - position_length];
        let is_reversible = !iter_top_level(attributes)
            .any(|(_, token)| token.matches_any(UNSUPPORTED_ATTRIBUTES))
            && find_default(attributes).is_none_or(is_constant);
        let definition = match dialect {
            Dialect::Mysql => render_sql(tokens, dialect),
            Dialect::Sqlite => translate_added_column(&tokens[..tokens.len() - position_length])?,
        };
        Some(Self { name, definition, is_reversible })
    }
}

/// Returns the default of the MySQL column `definition`, if it is an expression in parentheses.
pub fn find_default_expression(definition: &str) -> Option<String> {
    let tokens = tokenize_sql(definition, "").ok()?;
    find_default(&tokens)
        .filter(|value| value.matches_at(0, "("))
        .map(|value| render_sql(value, Dialect::Mysql))
}

/// Returns the parenthesized expression after `DEFAULT`, or else the first token of the value.
fn find_default(tokens: &[Token]) -> Option<&[Token]> {
    let (index, _) = iter_top_level(tokens).find(|(_, token)| token.matches_keyword("DEFAULT"))?;
    let value = &tokens[index + 1..];
    iter_top_level(value).next().map(|(end, _)| &value[..=end])
}

fn is_constant(value: &[Token]) -> bool {
    let is_constant_token = |token: &Token| {
        token.kind == TokenKind::Literal
            || token.matches_any("( ) + - . NULL TRUE FALSE")
            || (token.kind == TokenKind::Unquoted
                && token.text.starts_with(|first: char| first.is_ascii_digit()))
    };
    match value {
        [token] => !token.matches_any("CURRENT_TIMESTAMP NOW LOCALTIME LOCALTIMESTAMP"),
        expression => expression.iter().all(is_constant_token),
    }
}
