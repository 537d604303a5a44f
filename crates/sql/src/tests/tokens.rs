//! Tokenizing, rendering and literals.

use melbis_wire::{Cell, Code};

use crate::TokenKind::*;
use crate::{Dialect, LiteralStyle, render_sql, tokenize_sql};

#[test]
fn tokens_have_no_quotes_escapes_or_comments() {
    let tokens =
        tokenize_sql(r#"`a``b` {DBNICK}_x/* :no */'i''s\n\%' "{DBNICK}" :id<= # end"#, "ms").unwrap();
    assert_eq!(
        Vec::from_iter(tokens.iter().map(|token| (token.kind, token.text.as_str(), token.has_leading_space))),
        [
            (Quoted, "a`b", false),
            (Unquoted, "ms_x", true),
            (Literal, "i's\n\\%", true),
            (Literal, "{DBNICK}", true),
            (Placeholder, "id", true),
            (Symbol, "<", false),
            (Symbol, "=", false),
        ]
    );
}

#[test]
fn unreadable_text_is_rejected() {
    for sql in ["'a", "`a", r"'a\'", "/* a", "/*! 1 */", "/*M! 1 */", "a = ?", "[a]", r"a \ b"] {
        assert_eq!(tokenize_sql(sql, "ms").unwrap_err().code, Code::SqlError, "{sql}");
    }
    assert_eq!(tokenize_sql(&"(".repeat(501), "ms").unwrap_err().code, Code::TooLarge);
}

#[test]
fn rendering_has_one_quoting_style_and_no_comments() {
    for (sql, dialect, expected) in [
        ("  a -- b\n  = :c", Dialect::Mysql, "a = ?"),
        (r#""a'b\\""#, Dialect::Mysql, r"'a''b\\'"),
        (r#""a'b\\""#, Dialect::Sqlite, r"'a''b\'"),
        (r#""a"'b'"#, Dialect::Mysql, "'a' 'b'"),
        ("1--2", Dialect::Sqlite, "1- -2"),
        ("1//**/*2", Dialect::Mysql, "1/ *2"),
    ] {
        assert_eq!(render_sql(&tokenize_sql(sql, "ms").unwrap(), dialect), expected, "{sql}");
    }
}

#[test]
fn literals_follow_the_style_of_the_connection() {
    let params = [Cell::Null, Cell::Int(-1), Cell::Float(0.5), Cell::Bytes(vec![0, 255]), r"'\".into()];
    let interpolate = |style: LiteralStyle| style.interpolate_params("'?' `?` ? ? ? ? ?", &params).unwrap();
    assert_eq!(interpolate(LiteralStyle::Mysql), r"'?' `?` NULL -1 5e-1 X'00ff' '''\\'");
    assert_eq!(interpolate(LiteralStyle::MysqlNoBackslashEscapes), r"'?' `?` NULL -1 5e-1 X'00ff' '''\'");
    assert_eq!(interpolate(LiteralStyle::Sqlite), interpolate(LiteralStyle::MysqlNoBackslashEscapes));
    assert_eq!(LiteralStyle::Sqlite.format_literal(&"a\0".into()), "CAST(X'6100' AS TEXT)");
    assert!(LiteralStyle::Mysql.interpolate_params("?", &[]).is_err());
    assert!(LiteralStyle::Mysql.interpolate_params("?", &params).is_err());
}
