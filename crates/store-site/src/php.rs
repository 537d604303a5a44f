//! PHP source analysis: compile errors, declarations and calls.

mod compile;
mod functions;
mod includes;
mod outline;

use std::borrow::Cow;

use mago_allocator::LocalArena;
use mago_database::file::FileId;
use mago_span::HasSpan;
use mago_syntax::cst::Program;
use mago_syntax::error::ParseError;
use mago_syntax::parser::parse_file_content_with_settings;
use mago_syntax::settings::{LexerSettings, ParserSettings};
use melbis_wire::{Code, Refusal};
use memchr::memmem;

pub use self::includes::check_includes;
pub use self::outline::Outline;
use crate::syntax_error::SyntaxError;

const MAX_BYTES: usize = 4 << 20;
/// The parser's maximum stack use per source byte. Only the stack pages that it touches use memory.
const STACK_BYTES_PER_BYTE: usize = 256;
const MIN_STACK_BYTES: usize = 24 << 20;
/// The parser limits the nesting of statements and expressions, but not of `$$…` or of types.
const MAX_CONSECUTIVE_SIGILS: usize = 4096;
/// Sized so that the syntax tree fits in one arena chunk. Growing the arena costs more than parsing.
const ARENA_BYTES_PER_BYTE: usize = 64;
const MAX_ARENA_CHUNK_BYTES: usize = 8 << 20;

/// Returns the outline of the parsable part of `code`, and its first syntax error.
pub(crate) fn check_syntax(code: &[u8]) -> Result<(Outline, Option<SyntaxError>), Refusal> {
    analyze_code(code, compile::inspect_program)
}

/// Returns the name and parameter list of each parsable function in `code`.
pub(crate) fn list_functions(code: &[u8]) -> Result<Vec<(String, String)>, Refusal> {
    Ok(analyze_code(code, |program| (functions::list_declared_functions(program), None))?.0)
}

/// Computes a result from a parsed file, and any syntax error that the parser did not detect.
type Inspector<T> = fn(&Program) -> (T, Option<SyntaxError>);

fn analyze_code<T>(code: &[u8], inspect: Inspector<T>) -> Result<(T, Option<SyntaxError>), Refusal> {
    if code.len() > MAX_BYTES {
        return Err(Refusal::new(
            Code::TooLarge,
            format!("the file has {} bytes; PHP is checked up to 4 MiB. Split the file.", code.len()),
        ));
    }
    if count_max_consecutive_sigils(code) > MAX_CONSECUTIVE_SIGILS {
        return Err(build_nesting_error());
    }
    let code = move_line_breaks_between_tags(code);
    let stack_size = MIN_STACK_BYTES + code.len() * STACK_BYTES_PER_BYTE;
    let parse_on_new_stack =
        |short_tags| stacker::grow(stack_size, || parse_code(&code, short_tags, inspect));
    let with_short_tags = parse_on_new_stack(true)?;
    // Where short tags are off, an XML declaration is plain output.
    if with_short_tags.1.is_some() && memmem::find(&code, b"<?xml").is_some() {
        return parse_on_new_stack(false);
    }
    Ok(with_short_tags)
}

/// PHP discards the line break after `?>`, but the parser treats it as output, which is not allowed
/// before a `case`. Moving it before the `?>` preserves all later offsets.
fn move_line_breaks_between_tags(code: &[u8]) -> Cow<'_, [u8]> {
    let mut rewritten = Cow::Borrowed(code);
    for line_break in ["\n", "\r\n"] {
        for offset in memmem::find_iter(code, &format!("?>{line_break}<?php")) {
            rewritten.to_mut()[offset..offset + 2 + line_break.len()].rotate_left(2);
        }
    }
    rewritten
}

fn parse_code<T>(
    code: &[u8],
    enable_short_tags: bool,
    inspect: Inspector<T>,
) -> Result<(T, Option<SyntaxError>), Refusal> {
    let arena = LocalArena::with_chunk_size((code.len() * ARENA_BYTES_PER_BYTE).min(MAX_ARENA_CHUNK_BYTES));
    let lexer = LexerSettings { enable_short_tags };
    let settings = ParserSettings { lexer, elide_detached_whitespace: true, ..ParserSettings::default() };
    let program = parse_file_content_with_settings(&arena, FileId::zero(), code, settings);
    let (output, compile_error) = inspect(program);
    let syntax_error = match program.errors.iter().min_by_key(|error| error.span().start.offset) {
        Some(ParseError::RecursionLimitExceeded(_)) => return Err(build_nesting_error()),
        Some(error) => {
            Some(SyntaxError::from_offset(code, error.span().start.offset as usize, error.to_string()))
        }
        None => compile_error,
    };
    Ok((output, syntax_error))
}

/// Computes an upper bound without a lexer: the most sigils between two delimiters that cannot occur in a
/// type or a name.
fn count_max_consecutive_sigils(code: &[u8]) -> usize {
    let (mut max_count, mut count) = (0, 0);
    for byte in code {
        match byte {
            b'$' | b'?' | b'|' | b'&' | b'(' => count += 1,
            b';' | b',' | b'\'' | b'"' => count = 0,
            _ => continue,
        }
        max_count = max_count.max(count);
    }
    max_count
}

fn decode_lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn build_nesting_error() -> Refusal {
    Refusal::new(
        Code::TooLarge,
        "the PHP nests more than 500 levels deep, so it cannot be checked. Flatten it.",
    )
}
