//! Source files as text: decoded to UTF-8, and written back in their original encoding and line endings.

mod diff;
mod page;
mod replace;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1251};
use melbis_wire::{Code, Hint, Refusal, StorePath};
use memchr::{memchr, memchr_iter, memmem};
use similar::DiffOp;

pub use self::diff::{count_common_prefix, format_short_diff};
pub use self::page::{PAGE_BYTES, get_page, get_tail};

/// The maximum file size for the text tools, which is also the limit of the store's version history.
pub const MAX_TEXT_BYTES: usize = (16 << 20) - 1;

const BOM: &[u8] = b"\xEF\xBB\xBF";
const EXCERPT_BYTES: usize = 200;

pub(crate) fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

/// The encodings that a store declares.
#[derive(Clone, Copy, Debug)]
pub struct Charsets {
    /// The encoding of a file that currently contains only ASCII.
    pages: &'static Encoding,
    /// The encoding of a file that is not UTF-8.
    legacy: &'static Encoding,
}

impl Default for Charsets {
    /// The encodings of a new store.
    fn default() -> Self {
        Self { pages: UTF_8, legacy: WINDOWS_1251 }
    }
}

impl Charsets {
    pub(crate) fn new(pages: &str, desktop: &str) -> Self {
        let find_single_byte_encoding = |label: &str| {
            let label = label.to_ascii_lowercase().replace("win125", "cp125");
            Encoding::for_label(label.as_bytes()).filter(|encoding| encoding.is_single_byte())
        };
        let pages = find_single_byte_encoding(pages);
        let defaults = Self::default();
        Self {
            pages: pages.unwrap_or(defaults.pages),
            legacy: pages.or(find_single_byte_encoding(desktop)).unwrap_or(defaults.legacy),
        }
    }

    fn detect_encoding(self, bytes: &[u8]) -> &'static Encoding {
        if bytes.is_ascii() {
            return self.pages;
        }
        if bytes.starts_with(BOM) || Encoding::utf8_valid_up_to(bytes) == bytes.len() {
            return UTF_8;
        }
        // A file with only a few invalid bytes still counts as UTF-8.
        let (mut non_ascii_count, mut invalid_byte_count) = (0, 0);
        for chunk in bytes.utf8_chunks() {
            non_ascii_count += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
            invalid_byte_count += chunk.invalid().len();
        }
        if non_ascii_count > invalid_byte_count { UTF_8 } else { self.legacy }
    }
}

/// A file's bytes and their encoding.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    bytes: &'a [u8],
    encoding: &'static Encoding,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], charsets: Charsets) -> Self {
        Self { bytes, encoding: charsets.detect_encoding(bytes) }
    }

    /// Like [`Text::new`], but rejects binary content.
    pub fn from_file(path: &StorePath, bytes: &'a [u8], charsets: Charsets) -> Result<Self, Refusal> {
        match is_binary(bytes) {
            false => Ok(Self::new(bytes, charsets)),
            true => Err(Refusal::new(
                Code::BadArgument,
                format!("{} contains NUL bytes, so it is binary or UTF-16.", path.as_str()),
            )
            .with_hint(Hint::DownloadFile)),
        }
    }

    /// Uses the encoding of `original`, because an earlier edit in a sequence may have left only ASCII.
    pub fn with_encoding_of(self, original: &[u8], charsets: Charsets) -> Self {
        Self { encoding: charsets.detect_encoding(original), ..self }
    }

    /// The encoding's name, unless it is UTF-8.
    pub fn get_legacy_encoding(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
    }

    /// Preserves the BOM and line endings. An invalid byte becomes U+FFFD.
    pub fn to_utf8(self) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(self.bytes).0
    }

    /// Returns the file's bytes with `new` as the content, preserving the BOM, encoding and line endings.
    pub fn encode_new_content(self, new: &str) -> Result<Vec<u8>, Refusal> {
        let body = Self { bytes: strip_bom(self.bytes), ..self };
        let mut output = self.bytes[..self.bytes.len() - body.bytes.len()].to_vec();
        let new = if output.is_empty() { new } else { new.strip_prefix('\u{feff}').unwrap_or(new) };
        body.write_merged(new, self.prefers_crlf(), &mut output)?;
        Ok(output)
    }

    fn prefers_crlf(self) -> bool {
        2 * memmem::find_iter(self.bytes, "\r\n").count() > memchr_iter(b'\n', self.bytes).count()
    }

    /// Appends `new` to `output`. Lines that are unchanged from this text keep their original bytes.
    fn write_merged(self, new: &str, use_crlf: bool, output: &mut Vec<u8>) -> Result<(), Refusal> {
        let (old_text, has_invalid_bytes) = self.encoding.decode_without_bom_handling(self.bytes);
        if !has_invalid_bytes && memchr(b'\r', self.bytes).is_none() {
            return self.write_encoded(new, use_crlf, output);
        }
        let old_bytes: Vec<&[u8]> = self.bytes.split_inclusive(|&byte| byte == b'\n').collect();
        let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
        for op in diff::diff_lines(&old_text, new) {
            if let DiffOp::Equal { .. } = op {
                old_bytes[op.old_range()].iter().for_each(|line| output.extend_from_slice(line));
                continue;
            }
            for line in &new_lines[op.new_range()] {
                if has_invalid_bytes && line.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(Refusal::new(
                        Code::BadArgument,
                        "a changed line contains \u{fffd}, which represents an invalid byte that would be \
                         lost. Use the correct character, or edit around it.",
                    )
                    .with_hint(Hint::EditFile));
                }
                self.write_encoded(line, use_crlf, output)?;
            }
        }
        Ok(())
    }

    fn write_encoded(self, new: &str, use_crlf: bool, output: &mut Vec<u8>) -> Result<(), Refusal> {
        let new =
            if use_crlf { Cow::Owned(new.replace("\r\n", "\n").replace('\n', "\r\n")) } else { new.into() };
        output.extend_from_slice(&self.encode_text(&new)?);
        Ok(())
    }

    fn encode_text(self, text: &str) -> Result<Cow<'_, [u8]>, Refusal> {
        let (bytes, _, is_lossy) = self.encoding.encode(text);
        if !is_lossy {
            return Ok(bytes);
        }
        let unmappable = text.chars().find(|character| self.encoding.encode(&character.to_string()).2);
        Err(Refusal::new(
            Code::BadArgument,
            format!(
                "the file is in {}, which cannot encode {:?}. Write that character as an entity or an \
                 escape.",
                self.encoding.name(),
                unmappable.unwrap_or_default()
            ),
        ))
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr(0, bytes).is_some()
}

/// Returns the 1-based number of the line that contains the byte at `offset`.
pub(crate) fn get_line_number(bytes: &[u8], offset: usize) -> usize {
    memchr_iter(b'\n', &bytes[..offset]).count() + 1
}

/// Returns `line` without its line ending, truncated to about `EXCERPT_BYTES` around `focus_offset`.
pub(crate) fn format_excerpt(line: &str, focus_offset: usize) -> String {
    let line = line.trim_end_matches(['\r', '\n']);
    let start = focus_offset.saturating_sub(EXCERPT_BYTES / 3).min(line.len().saturating_sub(EXCERPT_BYTES));
    let (start, end) = (line.floor_char_boundary(start), line.ceil_char_boundary(start + EXCERPT_BYTES));
    let ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
    [ellipsis(start > 0), &line[start..end], ellipsis(end < line.len())].concat()
}

#[cfg(test)]
mod tests;
