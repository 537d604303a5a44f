//! Splits a text into pages that fit in a tool result.

use melbis_wire::source::{Page, Position, Window};
use melbis_wire::{Code, Refusal};
use memchr::{memchr, memchr_iter, memrchr, memrchr_iter};

use super::get_line_number;

/// A tool result is limited to 32 KB; the remainder is reserved for the manifest and warnings.
pub const PAGE_BYTES: usize = 29_000;

/// Returns the part of `text` in `window`. It ends at a line break unless one line fills the page.
pub fn get_page(text: &str, window: Window) -> Result<(&str, Option<Page>), Refusal> {
    let bytes = text.as_bytes();
    let (line, column) = (window.line.unwrap_or(1).max(1), window.column.unwrap_or(1).max(1));
    let count_lines = || get_line_number(bytes, bytes.len().saturating_sub(1));
    let start = find_offset(text, line, column).ok_or_else(|| {
        let position =
            if column > 1 { format!("line {line}, column {column}") } else { format!("line {line}") };
        Refusal::new(
            Code::BadArgument,
            format!("there is no {position}: the text has {} lines.", count_lines()),
        )
    })?;

    let candidate_bytes = &bytes[start..text.floor_char_boundary(start + PAGE_BYTES)];
    let requested_break =
        window.lines.and_then(|max_lines| memchr_iter(b'\n', candidate_bytes).nth(max_lines.max(1) - 1));
    let last_break = requested_break
        .or_else(|| memrchr(b'\n', candidate_bytes).filter(|_| start + candidate_bytes.len() < bytes.len()));
    let page_text = &text[start..start + last_break.map_or(candidate_bytes.len(), |offset| offset + 1)];
    if page_text.len() == text.len() {
        return Ok((text, None));
    }

    let last_line = line - 1 + get_line_number(page_text.as_bytes(), page_text.len() - 1);
    let next = (start + page_text.len() < text.len()).then(|| match last_break {
        Some(_) => Position { line: last_line + 1, column: None },
        None => Position { line, column: Some(column + page_text.chars().count()) },
    });
    Ok((page_text, Some(Page { line, last_line, total_lines: count_lines(), next })))
}

fn find_offset(text: &str, line: usize, column: usize) -> Option<usize> {
    if (line, column) == (1, 1) {
        return Some(0);
    }
    let start = if line == 1 { 0 } else { memchr_iter(b'\n', text.as_bytes()).nth(line - 2)? + 1 };
    let (column_offset, _) = text[start..].split_inclusive('\n').next()?.char_indices().nth(column - 1)?;
    Some(start + column_offset)
}

/// Returns the last complete lines of `text` that fit in a page, at most `max_lines`.
pub fn get_tail(text: &str, max_lines: Option<usize>) -> &str {
    let start = text.ceil_char_boundary(text.len().saturating_sub(PAGE_BYTES));
    let candidate_bytes = &text.as_bytes()[start..text.len().saturating_sub(1).max(start)];
    let requested_break =
        max_lines.and_then(|max_lines| memrchr_iter(b'\n', candidate_bytes).nth(max_lines.max(1) - 1));
    let first_break = requested_break.or_else(|| memchr(b'\n', candidate_bytes).filter(|_| start > 0));
    &text[start + first_break.map_or(0, |offset| offset + 1)..]
}
