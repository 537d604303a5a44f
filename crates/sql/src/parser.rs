//! Builds a syntax tree from fragments. The parser's own tokenizer is never used.

use sqlparser::ast::Statement;
use sqlparser::dialect::MySqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::fragment::Fragment;

/// A chain of operators parses to a tree as deep as the chain is long, and traversing it is recursive.
const MAX_OPERATORS: usize = 500;

/// Parses one statement, or returns the cause of the failure.
pub fn parse_fragments(fragments: &[Fragment]) -> Result<Statement, String> {
    if count_longest_operator_chain(fragments) > MAX_OPERATORS {
        return Err(format!("an expression has over {MAX_OPERATORS} terms; use IN"));
    }
    let tokens = fragments.iter().map(|fragment| fragment.token.clone()).collect();
    let mut statements = Parser::new(&MySqlDialect {})
        .with_tokens(tokens)
        .parse_statements()
        .map_err(|error| error.to_string())?;
    statements.pop().filter(|_| statements.is_empty()).ok_or_else(|| "expected exactly one statement".into())
}

/// Counts operators from the last comma or `WHEN` at each depth of parentheses.
fn count_longest_operator_chain(fragments: &[Fragment]) -> usize {
    let (mut outer, mut chain, mut longest) = (Vec::new(), 0, 0);
    for fragment in fragments {
        match &fragment.token {
            Token::LParen => outer.push(chain),
            Token::RParen => chain = outer.pop().unwrap_or(0),
            _ if fragment.token == Token::Comma || fragment.get_keyword() == Keyword::WHEN => {
                chain = *outer.last().unwrap_or(&0)
            }
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) | Token::Period => {}
            Token::Word(identifier) if identifier.keyword == Keyword::NoKeyword => {}
            _ => chain += 1,
        }
        longest = longest.max(chain);
    }
    longest
}
