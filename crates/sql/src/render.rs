//! Renders tokens back to SQL.
//!
//! The database receives the rendered SQL, never the caller's text. It has no comments and one quoting
//! style, so the database parses the same tokens as the access check under any `sql_mode`.

use std::borrow::Cow;

use crate::quote::{quote_identifier, quote_string};
use crate::schema::Dialect;
use crate::tokens::{Token, TokenKind};

/// Renders `tokens` with the string escapes of `dialect`, and with `?` for each placeholder.
pub fn render_sql(tokens: &[Token], dialect: Dialect) -> String {
    let mut sql = String::new();
    for token in tokens {
        append_sql(&mut sql, token.has_leading_space, &render_token(token, dialect));
    }
    sql
}

pub fn render_token(token: &Token, dialect: Dialect) -> Cow<'_, str> {
    match token.kind {
        TokenKind::Unquoted | TokenKind::Symbol => token.text.as_str().into(),
        TokenKind::Placeholder => "?".into(),
        TokenKind::Quoted => quote_identifier(&token.text).into(),
        TokenKind::Literal => quote_string(&token.text, dialect == Dialect::Mysql).into(),
    }
}

/// Appends `text` to `sql`. Adjacent texts must not form a comment opener or an escaped quote: either could
/// turn what the access check read as a literal into SQL.
pub fn append_sql(sql: &mut String, has_leading_space: bool, text: &str) {
    let adjacent_bytes = sql.bytes().next_back().zip(text.bytes().next());
    if (has_leading_space && !sql.is_empty())
        || matches!(adjacent_bytes, Some((b'/', b'*') | (b'-', b'-') | (b'\'', b'\'') | (b'`', b'`')))
    {
        sql.push(' ');
    }
    sql.push_str(text);
}
