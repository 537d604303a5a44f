//! A syntax error with its position, in any language.

use melbis_wire::{Secrets, StorePath};

use crate::text::{format_excerpt, get_line_number};

/// The first syntax error in a file.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub line: usize,
    column: usize,
    message: String,
    /// The complete line; `offset` is the error's byte offset in it.
    source_line: String,
    offset: usize,
}

impl SyntaxError {
    pub fn from_offset(code: &[u8], offset: usize, message: impl Into<String>) -> Self {
        let offset = offset.min(code.len());
        let start = memchr::memrchr(b'\n', &code[..offset]).map_or(0, |index| index + 1);
        let end = memchr::memchr(b'\n', &code[offset..]).map_or(code.len(), |index| offset + index);
        let line_prefix = String::from_utf8_lossy(&code[start..offset]);
        Self {
            line: get_line_number(code, offset),
            column: line_prefix.chars().count() + 1,
            message: message.into(),
            source_line: String::from_utf8_lossy(&code[start..end]).into_owned(),
            offset: line_prefix.len(),
        }
    }

    /// Returns the part of the line around the error, with `secrets` masked.
    pub fn format_excerpt(&self, secrets: &Secrets) -> String {
        let prefix = &self.source_line[..self.source_line.floor_char_boundary(self.offset)];
        let offset = secrets.mask_bytes(prefix.as_bytes()).len();
        format_excerpt(&secrets.mask_text(self.source_line.clone()), offset).trim().to_owned()
    }

    /// Compares the message and the excerpt, ignoring the position.
    pub fn is_same_error(&self, other: &Self) -> bool {
        let [self_excerpt, other_excerpt] =
            [self, other].map(|error| error.format_excerpt(&Secrets::default()));
        self.message == other.message && self_excerpt == other_excerpt && !self_excerpt.is_empty()
    }

    pub fn format_message(&self, path: &StorePath) -> String {
        let Self { line, column, message, .. } = self;
        format!("{}, line {line}, column {column}: {message}", path.as_str())
    }
}
