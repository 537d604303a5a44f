//! Groups tokens into fragments. The tokenizer yields one token per symbol, whereas the parser and the
//! rewriting stages need `<=>`, `1.5e-3`, `x'00'` or `@name` as one unit.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token as ParserToken;

use crate::render::{append_sql, render_token};
use crate::schema::Dialect;
use crate::tokens::{Token, TokenKind};

/// Longest first. Some are not MySQL's: they parse, so that the database reports the error.
static OPERATORS: [(&str, ParserToken); 38] = [
    ("<=>", ParserToken::Spaceship),
    ("->>", ParserToken::LongArrow),
    ("!~*", ParserToken::ExclamationMarkTildeAsterisk),
    ("<=", ParserToken::LtEq),
    (">=", ParserToken::GtEq),
    ("<>", ParserToken::Neq),
    ("!=", ParserToken::Neq),
    ("<<", ParserToken::ShiftLeft),
    (">>", ParserToken::ShiftRight),
    ("||", ParserToken::StringConcat),
    ("&&", ParserToken::Overlap),
    (":=", ParserToken::Assignment),
    ("->", ParserToken::Arrow),
    ("==", ParserToken::DoubleEq),
    ("=>", ParserToken::RArrow),
    ("::", ParserToken::DoubleColon),
    ("!!", ParserToken::DoubleExclamationMark),
    ("!~", ParserToken::ExclamationMarkTilde),
    ("~*", ParserToken::TildeAsterisk),
    ("@>", ParserToken::AtArrow),
    ("(", ParserToken::LParen),
    (")", ParserToken::RParen),
    (",", ParserToken::Comma),
    (".", ParserToken::Period),
    (";", ParserToken::SemiColon),
    ("*", ParserToken::Mul),
    ("+", ParserToken::Plus),
    ("-", ParserToken::Minus),
    ("/", ParserToken::Div),
    ("%", ParserToken::Mod),
    ("=", ParserToken::Eq),
    ("<", ParserToken::Lt),
    (">", ParserToken::Gt),
    ("!", ParserToken::ExclamationMark),
    ("~", ParserToken::Tilde),
    ("^", ParserToken::Caret),
    ("&", ParserToken::Ampersand),
    ("|", ParserToken::Pipe),
];

/// One token of the parser, with the SQL that the database receives for it.
#[derive(Clone)]
pub struct Fragment {
    /// What the caller wrote. Rewriting never changes it.
    pub token: ParserToken,
    pub sql: String,
    pub has_leading_space: bool,
    /// The translation's SQL before and after `sql`. It belongs to the enclosing expressions and queries, so it
    /// stays when `sql` is replaced.
    pub prefix: String,
    pub suffix: String,
}

impl Fragment {
    fn new(token: ParserToken, sql: String, has_leading_space: bool) -> Self {
        Self { token, sql, has_leading_space, prefix: String::new(), suffix: String::new() }
    }

    pub fn get_keyword(&self) -> Keyword {
        if let ParserToken::Word(word) = &self.token { word.keyword } else { Keyword::NoKeyword }
    }

    /// Returns the text of an identifier or a keyword, without quotes.
    pub fn get_identifier(&self) -> Option<&str> {
        if let ParserToken::Word(word) = &self.token { Some(&word.value) } else { None }
    }
}

/// Groups and renders `tokens` by the rules of `dialect`.
pub fn build_fragments(tokens: &[Token], dialect: Dialect) -> Vec<Fragment> {
    let mut fragments = Vec::<Fragment>::with_capacity(tokens.len());
    let mut rest = tokens;
    while let Some(&Token { has_leading_space, .. }) = rest.first() {
        let previous = fragments.last().filter(|_| !has_leading_space).map(|fragment| &fragment.token);
        let (token, token_count) = read_parser_token(rest, previous, dialect);
        let mut sql = String::from_iter(rest[..token_count].iter().map(|token| render_token(token, dialect)));
        // A token such as `1e5OR` is a number and a word.
        let suffix = match &token {
            ParserToken::Number(number, _) if number.len() < sql.len() => Some(sql.split_off(number.len())),
            _ => None,
        };
        fragments.push(Fragment::new(token, sql, has_leading_space));
        fragments.extend(suffix.map(|sql| Fragment::new(ParserToken::make_word(&sql, None), sql, false)));
        rest = &rest[token_count..];
    }
    fragments
}

/// Returns the SQL of `fragments`.
pub fn join_fragments(fragments: &[Fragment]) -> String {
    let mut sql = String::new();
    for fragment in fragments {
        append_sql(&mut sql, fragment.has_leading_space, &fragment.prefix);
        append_sql(&mut sql, false, &fragment.sql);
        append_sql(&mut sql, false, &fragment.suffix);
    }
    sql
}

/// Returns the parser token at the start of `tokens`, and the number of tokens that form it. `previous` is
/// the parser token before it, unless a space separates them.
fn read_parser_token(
    tokens: &[Token],
    previous: Option<&ParserToken>,
    dialect: Dialect,
) -> (ParserToken, usize) {
    let first = &tokens[0];
    let is_qualified = previous == Some(&ParserToken::Period);
    let is_fraction = || {
        first.text == "."
            && !matches!(previous, Some(ParserToken::Word(_)))
            && get_adjacent(tokens, 1).is_some_and(starts_with_digit)
    };
    match first.kind {
        TokenKind::Literal => (ParserToken::SingleQuotedString(first.text.clone()), 1),
        TokenKind::Quoted => (ParserToken::make_word(&first.text, Some('`')), 1),
        TokenKind::Placeholder => (ParserToken::Placeholder("?".into()), 1),
        _ if starts_with_digit(first) || is_fraction() => read_number(tokens, is_qualified, dialect),
        TokenKind::Unquoted
            if !is_qualified && let Some(literal) = read_prefixed_literal(tokens, dialect) =>
        {
            (literal, 2)
        }
        TokenKind::Symbol if let Some(operator) = read_operator(tokens) => operator,
        TokenKind::Symbol if first.text == ":" => (ParserToken::Colon, 1),
        TokenKind::Unquoted | TokenKind::Symbol => read_word(tokens),
    }
}

/// Returns the token at `index`, unless a space separates it from the previous one in `tokens`.
fn get_adjacent(tokens: &[Token], index: usize) -> Option<&Token> {
    tokens.get(index).filter(|token| index == 0 || !token.has_leading_space)
}

fn starts_with_digit(token: &Token) -> bool {
    token.kind == TokenKind::Unquoted && token.text.starts_with(|first: char| first.is_ascii_digit())
}

fn concat_texts(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text.as_str()).collect()
}

fn read_operator(tokens: &[Token]) -> Option<(ParserToken, usize)> {
    const MAX_SYMBOLS: usize = 3;
    let mut symbols = [0; MAX_SYMBOLS];
    for (index, symbol) in symbols.iter_mut().enumerate() {
        let Some(token) = get_adjacent(tokens, index).filter(|token| token.kind == TokenKind::Symbol) else {
            break;
        };
        *symbol = token.text.as_bytes()[0];
    }
    let (text, operator) = OPERATORS.iter().find(|(text, _)| symbols.starts_with(text.as_bytes()))?;
    Some((operator.clone(), text.len()))
}

/// Reads `x'…'`, `b'…'` or `n'…'`. The parser takes a character set such as `_utf8` as a separate word.
fn read_prefixed_literal(tokens: &[Token], dialect: Dialect) -> Option<ParserToken> {
    let literal = get_adjacent(tokens, 1).filter(|token| token.kind == TokenKind::Literal)?;
    match tokens[0].text.as_str() {
        "x" | "X" => Some(ParserToken::HexStringLiteral(literal.text.clone())),
        "b" | "B" if dialect == Dialect::Mysql => {
            Some(ParserToken::SingleQuotedByteStringLiteral(literal.text.clone()))
        }
        "n" | "N" => Some(ParserToken::NationalStringLiteral(literal.text.clone())),
        _ => None,
    }
}

/// Reads a keyword, an identifier or a variable. The parser takes `@` as part of a word.
fn read_word(tokens: &[Token]) -> (ParserToken, usize) {
    let is_word_part = |token: &Token| token.kind == TokenKind::Unquoted || token.matches_keyword("@");
    let count = 1 + (1..).take_while(|&index| get_adjacent(tokens, index).is_some_and(is_word_part)).count();
    let token = match concat_texts(&tokens[..count]).as_str() {
        "@" => ParserToken::AtSign,
        "@@" => ParserToken::AtAt,
        word => ParserToken::make_word(word, None),
    };
    (token, count)
}

/// Reads a number, or an identifier that starts with a digit, which only MySQL has.
fn read_number(tokens: &[Token], is_qualified: bool, dialect: Dialect) -> (ParserToken, usize) {
    if let Some(digits) = tokens[0].text.strip_prefix("0x")
        && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return (ParserToken::HexStringLiteral(digits.into()), 1);
    }
    let is_symbol =
        |index, symbol| get_adjacent(tokens, index).is_some_and(|token| token.matches_keyword(symbol));
    let mut count = if skip_digits(&tokens[0].text).is_empty() && is_symbol(1, ".") { 2 } else { 1 };
    if is_symbol(count - 1, ".")
        && get_adjacent(tokens, count).is_some_and(|token| token.kind == TokenKind::Unquoted)
    {
        count += 1;
    }
    let mut text = concat_texts(&tokens[..count]);
    if skip_mantissa(&text).eq_ignore_ascii_case("e")
        && (is_symbol(count, "+") || is_symbol(count, "-"))
        && get_adjacent(tokens, count + 1).is_some_and(starts_with_digit)
    {
        count += 2;
        text = concat_texts(&tokens[..count]);
    }
    let after_mantissa = skip_mantissa(&text);
    let suffix_length = match skip_exponent(after_mantissa) {
        Some(suffix) if !is_qualified => suffix.len(),
        _ if after_mantissa.is_empty() || dialect == Dialect::Sqlite => after_mantissa.len(),
        _ => return (ParserToken::make_word(&text, None), count),
    };
    text.truncate(text.len() - suffix_length);
    (ParserToken::Number(text, false), count)
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|character: char| character.is_ascii_digit())
}

fn skip_mantissa(text: &str) -> &str {
    let rest = skip_digits(text);
    rest.strip_prefix('.').map_or(rest, skip_digits)
}

/// `None` if `text` does not start with an exponent.
fn skip_exponent(text: &str) -> Option<&str> {
    let signed = text.strip_prefix(['e', 'E'])?;
    let digits = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    Some(skip_digits(digits)).filter(|rest| rest.len() < digits.len())
}
