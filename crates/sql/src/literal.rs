//! Values as SQL literals.

use std::fmt::Write;

use melbis_wire::{Cell, Refusal};

use crate::quote::quote_string;

/// How a connection reads string literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralStyle {
    /// A backslash starts an escape sequence.
    Mysql,
    /// MySQL under `NO_BACKSLASH_ESCAPES`.
    MysqlNoBackslashEscapes,
    /// A backslash is an ordinary character, and NUL ends the statement.
    Sqlite,
}

impl LiteralStyle {
    /// Formats `cell` as a literal.
    pub fn format_literal(self, cell: &Cell) -> String {
        let mut sql = String::new();
        self.write_literal(&mut sql, cell);
        sql
    }

    /// Replaces each `?` of the engine-written `sql` with a literal from `params`.
    pub fn interpolate_params(self, sql: &str, params: &[Cell]) -> Result<String, Refusal> {
        let mut text = String::with_capacity(sql.len() + params.len() * 8);
        let mut params = params.iter();
        let mut open_quote = None;
        for character in sql.chars() {
            match (character, open_quote) {
                ('?', None) => {
                    let cell = params.next().ok_or_else(|| {
                        Refusal::from_internal_error("a statement has more placeholders than values")
                    })?;
                    self.write_literal(&mut text, cell);
                    continue;
                }
                ('\'' | '"' | '`', None) => open_quote = Some(character),
                (_, Some(quote)) if character == quote => open_quote = None,
                _ => {}
            }
            text.push(character);
        }
        if params.next().is_some() {
            Err(Refusal::from_internal_error("a statement has more values than placeholders"))
        } else {
            Ok(text)
        }
    }

    fn write_literal(self, sql: &mut String, cell: &Cell) {
        // Writing to a `String` cannot fail.
        let _ = match cell {
            Cell::Null => write!(sql, "NULL"),
            Cell::Int(number) => write!(sql, "{number}"),
            Cell::Float(number) => write!(sql, "{number:e}"),
            Cell::Bytes(bytes) => write!(sql, "X'{}'", hex::encode(bytes)),
            Cell::Text(text) if self == Self::Sqlite && text.contains('\0') => {
                write!(sql, "CAST(X'{}' AS TEXT)", hex::encode(text))
            }
            Cell::Text(text) => sql.write_str(&quote_string(text, self == Self::Mysql)),
        };
    }
}
