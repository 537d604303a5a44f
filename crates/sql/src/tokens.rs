//! Tokenizes SQL by MySQL's rules.

use melbis_wire::{Code, Refusal};

const PREFIX_PLACEHOLDER: &str = "{DBNICK}";
/// Lower than the nesting depth at which either database fails with an uninformative error.
const MAX_DEPTH: i32 = 500;
const SYMBOLS: &str = "(),.;*+-/%=<>!~^&|@:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, a number or an unquoted identifier.
    Unquoted,
    /// An identifier in backticks.
    Quoted,
    Literal,
    /// `:NAME`
    Placeholder,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// Without quotes and escapes.
    pub text: String,
    pub has_leading_space: bool,
}

impl Token {
    /// Whether this is the keyword or symbol `text`.
    pub fn matches_keyword(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Unquoted | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    /// Whether this is one of the keywords or symbols in the space-separated `list`.
    pub fn matches_any(&self, list: &str) -> bool {
        list.split_ascii_whitespace().any(|text| self.matches_keyword(text))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Unquoted | TokenKind::Quoted)
    }

    fn get_depth_delta(&self) -> i32 {
        i32::from(self.matches_keyword("(")) - i32::from(self.matches_keyword(")"))
    }
}

/// Bounds-checked matching of the token at an index.
pub trait Peek {
    fn matches_at(&self, index: usize, list: &str) -> bool;

    fn matches_before(&self, index: usize, list: &str) -> bool {
        index > 0 && self.matches_at(index - 1, list)
    }
}

impl Peek for [Token] {
    fn matches_at(&self, index: usize, list: &str) -> bool {
        self.get(index).is_some_and(|token| token.matches_any(list))
    }
}

/// Yields the tokens outside parentheses, with their indexes.
pub fn iter_top_level(tokens: &[Token]) -> impl Iterator<Item = (usize, &Token)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth += token.get_depth_delta();
        depth == 0
    })
}

/// Case-folds `name`, so that identifiers that a database may treat as equal compare equal.
pub fn fold_case(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}

/// Tokenizes `sql`, and substitutes `prefix` for each `{DBNICK}` in an identifier.
pub fn tokenize_sql(sql: &str, prefix: &str) -> Result<Vec<Token>, Refusal> {
    let mut tokens = Vec::new();
    let (mut rest, mut depth) = (sql, 0);
    loop {
        let start = skip_whitespace_and_comments(rest)?;
        let has_leading_space = start.len() < rest.len();
        let Some(first) = start.chars().next() else { return Ok(tokens) };
        let (kind, mut text, after) = read_token(first, start)?;
        if matches!(kind, TokenKind::Unquoted | TokenKind::Quoted) && text.contains('{') {
            text = text.replace(PREFIX_PLACEHOLDER, prefix);
        }
        let token = Token { kind, text, has_leading_space };
        depth += token.get_depth_delta();
        if depth > MAX_DEPTH {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("parentheses nest over {MAX_DEPTH} levels deep. Flatten the statement."),
            ));
        }
        tokens.push(token);
        rest = after;
    }
}

fn skip_whitespace_and_comments(mut rest: &str) -> Result<&str, Refusal> {
    loop {
        rest = rest.trim_ascii_start();
        let is_dash_comment =
            rest.strip_prefix("--").is_some_and(|after| after.bytes().next().is_none_or(|b| b <= b' '));
        if is_dash_comment || rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if rest.starts_with("/*!") || rest.starts_with("/*M!") {
            return Err(build_syntax_error(
                "MySQL executes the content of /*! */. Remove the comment delimiters.",
            ));
        } else if let Some(inside) = rest.strip_prefix("/*") {
            rest =
                inside.split_once("*/").ok_or_else(|| build_syntax_error("a /* comment is never closed."))?.1;
        } else {
            return Ok(rest);
        }
    }
}

fn read_token(first: char, start: &str) -> Result<(TokenKind, String, &str), Refusal> {
    let after_first = &start[first.len_utf8()..];
    let read_identifier = |kind, text| {
        let (identifier, after) = split_identifier(text);
        (!identifier.is_empty()).then(|| (kind, identifier.to_owned(), after))
    };
    match first {
        '\'' | '"' => read_quoted(first, after_first).map(|(text, after)| (TokenKind::Literal, text, after)),
        '`' => read_quoted(first, after_first).map(|(text, after)| (TokenKind::Quoted, text, after)),
        ':' if let Some(placeholder) = read_identifier(TokenKind::Placeholder, after_first) => {
            Ok(placeholder)
        }
        _ if SYMBOLS.contains(first) => Ok((TokenKind::Symbol, first.into(), after_first)),
        '?' => Err(build_syntax_error("it has a ? placeholder. Write :NAME, and put the value in params.")),
        _ => read_identifier(TokenKind::Unquoted, start).ok_or_else(|| {
            let excerpt: String = start.chars().take(20).collect();
            build_syntax_error(&format!("{first:?} is not allowed outside quotes, at: {excerpt}"))
        }),
    }
}

fn split_identifier(text: &str) -> (&str, &str) {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|character: char| {
            character.is_alphanumeric() || matches!(character, '_' | '$')
        });
        match rest.strip_prefix(PREFIX_PLACEHOLDER) {
            Some(after) => rest = after,
            None => return text.split_at(text.len() - rest.len()),
        }
    }
}

fn read_quoted(quote_char: char, inside: &str) -> Result<(String, &str), Refusal> {
    let mut text = String::new();
    let mut characters = inside.chars();
    while let Some(character) = characters.next() {
        if character == '\\' && quote_char != '`' {
            match characters.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            }
        } else if character != quote_char {
            text.push(character);
        } else if characters.as_str().starts_with(quote_char) {
            text.extend(characters.next());
        } else {
            return Ok((text, characters.as_str()));
        }
    }
    Err(build_syntax_error(&format!("a {quote_char} quote is never closed.")))
}

fn build_syntax_error(cause: &str) -> Refusal {
    Refusal::new(Code::SqlError, format!("the statement cannot be read: {cause}"))
}
