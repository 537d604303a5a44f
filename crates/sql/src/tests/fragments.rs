//! The conversion to parser tokens, with the parser's own tokenizer as the oracle.

use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Token as ParserToken, Tokenizer};

use crate::fragment::{build_fragments, join_fragments};
use crate::{Dialect, render_sql, tokenize_sql};

const OPERANDS: &str = r#"a select Ёж $a _a t.a t.`a` `t`.a t.* t.select t.1a t.1e5 t._a `a``b` `select` 1a
    0 007 1. .5 1.5 1e5 1E+5 1.e5 .5e-3 1.5e-3 1.5a 1e5a 1.5e-3or 0x1F 0X1F 0b01 :p
    '' 'a''b' "a'b" 'a\\' '\n\%' '--' 'a'"b" x'1f' X'' b'01' B'1' n'a' N'a''b' t.x'a' _utf8'a' _binary"a" DATE'2027-01-04'
    @a @1 @a.b @@a @@session.a @'a' @`a` a@b 'a'@'b' f() f(a,1) (1) -1 --1 +.5 ~a !a"#;
const OPERATORS: &str = "+ - * / % = < > <= >= <> != <=> << >> & | ^ && || := -> ->> == => , ;";

fn assert_matches_oracle(sql: &str) {
    let tokens = tokenize_sql(sql, "ms").unwrap();
    let (rendered, fragments) =
        (render_sql(&tokens, Dialect::Mysql), build_fragments(&tokens, Dialect::Mysql));
    let mut expected = Tokenizer::new(&MySqlDialect {}, &rendered).tokenize().unwrap();
    expected.retain(|token| !matches!(token, ParserToken::Whitespace(_)));
    assert_eq!(join_fragments(&fragments), rendered);
    assert_eq!(Vec::from_iter(fragments.into_iter().map(|fragment| fragment.token)), expected, "{sql}");
}

#[test]
fn operands_match_the_oracle() {
    for left in OPERANDS.split_whitespace() {
        for right in OPERANDS.split_whitespace() {
            for separator in [" ", ",", "-", "+"] {
                assert_matches_oracle(&format!("{left}{separator}{right}"));
            }
        }
    }
}

#[test]
fn operators_match_the_oracle() {
    for operator in OPERATORS.split_whitespace() {
        for operand in OPERANDS.split_whitespace() {
            assert_matches_oracle(&format!("{operand}{operator} {operand} {operator} {operator}"));
            // The oracle reads `<@` and `^@` as PostgreSQL's operators.
            if !(matches!(operator, "<" | "^") && operand.starts_with('@')) {
                assert_matches_oracle(&format!("a {operator}{operand}"));
            }
        }
    }
    for sql in ["a < = > b", "1 . 5", "x 'a'", "@ a", "@@ a", "a: b", "a!~*b", "!!a", "a @> b"] {
        assert_matches_oracle(sql);
    }
}

/// The oracle splits these differently from MySQL.
#[test]
fn variables_and_identifiers_are_not_split() {
    let fragments = build_fragments(&tokenize_sql("1ea<@limit 1e -5", "ms").unwrap(), Dialect::Mysql);
    let texts = Vec::from_iter(fragments.iter().map(|fragment| &fragment.sql));
    assert_eq!(texts, ["1ea", "<", "@limit", "1e", "-", "5"]);
}
