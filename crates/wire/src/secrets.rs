//! Redaction of known secrets and of password hashes.

mod password_hash;
mod stream;

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;
use serde_json::Value;

pub use self::password_hash::{PASSWORD_COLUMNS, is_password_column};
pub use self::stream::StreamMasker;
use crate::{Code, Hint, Refusal};

/// A secret of at least this many bytes does not occur by chance, so it is masked even inside a longer token.
const MIN_SUBSTRING_BYTES: usize = 8;

/// Values that must reach neither a model nor a log. Password hashes are masked without being added.
///
/// Always mask a text before truncating it: a truncated secret is no longer recognized.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Pattern>);

#[derive(Clone)]
struct Pattern {
    finder: memmem::Finder<'static>,
    match_mode: MatchMode,
}

/// Where an occurrence of a value counts as the secret.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchMode {
    Substring,
    /// Not adjacent to an alphanumeric character: `k7Qz9x`.
    Token,
    /// A value that also occurs as an id or a name, such as `42` or `melbis`. It is masked only in file contents and
    /// command output, and not as part of a path, an identifier or a decimal.
    CommonToken,
}

impl MatchMode {
    fn from_value(value: &str) -> Self {
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let is_alphabetic_name = value.starts_with(char::is_alphabetic)
            && [char::is_lowercase, char::is_uppercase].iter().any(|case| value.chars().skip(1).all(case));
        match value.len() {
            MIN_SUBSTRING_BYTES.. => Self::Substring,
            5.. if !is_number && !is_alphabetic_name => Self::Token,
            _ => Self::CommonToken,
        }
    }

    fn accepts_match(self, bytes: &[u8], range: &Range<usize>) -> bool {
        let continues_token = |adjacent: Option<&u8>, next: Option<&u8>| match adjacent {
            Some(b'_' | b'-' | b'.' | b'/') if self == Self::CommonToken => {
                next.is_some_and(u8::is_ascii_alphanumeric)
            }
            adjacent => adjacent.is_some_and(u8::is_ascii_alphanumeric),
        };
        let (mut before, mut after) = (bytes[..range.start].iter().rev(), bytes[range.end..].iter());
        let follows_escape = matches!(bytes[..range.start], [.., b'\\', b'n' | b'r' | b't']);
        self == Self::Substring
            || ((follows_escape || !continues_token(before.next(), before.next()))
                && !continues_token(after.next(), after.next()))
    }
}

impl Secrets {
    /// The replacement of a secret. No real text contains it, whereas `<hidden>` may be an XML tag.
    pub const MASK: &str = "<hidden secret>";

    /// Refuses to write a text that was read with a mask in it, because the mask would overwrite the secret.
    pub fn check_no_mask(content: impl AsRef<[u8]>) -> Result<(), Refusal> {
        if memmem::find(content.as_ref(), Self::MASK.as_bytes()).is_none() {
            return Ok(());
        }
        Err(Refusal::new(
            Code::BadArgument,
            format!(
                "the content contains {}, a placeholder that would overwrite a secret, so nothing was \
                 written. Change just the text around it, or leave that to the user.",
                Self::MASK
            ),
        )
        .with_hint(Hint::EditAroundSecret))
    }

    /// Whether `value` is a short number or word, which ordinary data contains too.
    pub fn is_common_value(value: &str) -> bool {
        MatchMode::from_value(value) == MatchMode::CommonToken
    }

    /// Adds a secret, verbatim and in each JSON encoding. A multiline secret is added line by line, because excerpts
    /// and diffs show single lines.
    pub fn add_secret(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let json = &quoted[1..quoted.len() - 1];
        let escape_unit = |unit: u16| match u8::try_from(unit) {
            Ok(ascii @ ..0x80) => char::from(ascii).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let ascii_json: String =
            if json.is_ascii() { json.into() } else { json.encode_utf16().map(escape_unit).collect() };
        let is_multiline = secret.contains('\n');
        let lines = secret.lines().filter(|line| !is_multiline || line.len() >= MIN_SUBSTRING_BYTES);
        let (escaped_slashes, ascii_escaped_slashes) =
            (json.replace('/', r"\/"), ascii_json.replace('/', r"\/"));
        for variant in lines.chain([json, &ascii_json, &escaped_slashes, &ascii_escaped_slashes]) {
            if !variant.is_empty()
                && !self.0.iter().any(|pattern| pattern.finder.needle() == variant.as_bytes())
            {
                let finder = memmem::Finder::new(variant).into_owned();
                self.0.push(Pattern { finder, match_mode: MatchMode::from_value(variant) });
            }
        }
    }

    /// The values that [`Secrets::mask_data`] masks.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let patterns = self.0.iter().filter(|pattern| pattern.match_mode != MatchMode::CommonToken);
        patterns.map(|pattern| pattern.finder.needle())
    }

    /// The ranges that [`Secrets::mask_bytes`] replaces, sorted and disjoint.
    pub fn find_ranges(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        self.find_ranges_from(bytes, 0)
    }

    /// The bytes before `offset` start no match, and only decide whether one is a token.
    fn find_ranges_from(&self, bytes: &[u8], offset: usize) -> Vec<Range<usize>> {
        let has_common = self.0.iter().any(|pattern| pattern.match_mode == MatchMode::CommonToken);
        // A binary file contains any short value by chance.
        self.find_matches(bytes, offset, has_common && memchr::memchr(0, bytes).is_none())
    }

    fn find_matches(&self, bytes: &[u8], offset: usize, includes_common: bool) -> Vec<Range<usize>> {
        let hashes = password_hash::find_hashes(&bytes[offset..]);
        let mut ranges = Vec::from_iter(hashes.map(|range| offset + range.start..offset + range.end));
        for Pattern { finder, match_mode } in &self.0 {
            if includes_common || *match_mode != MatchMode::CommonToken {
                let starts = finder.find_iter(&bytes[offset..]).map(|start| offset + start);
                let matches = starts.map(|start| start..start + finder.needle().len());
                ranges.extend(matches.filter(|range| match_mode.accepts_match(bytes, range)));
            }
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let is_overlapping = next.start < merged.end;
            if is_overlapping {
                merged.end = merged.end.max(next.end);
            }
            is_overlapping
        });
        ranges
    }

    /// The contents of a file, a page or a command's output, with every secret masked.
    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replace_ranges(bytes, &self.find_ranges(bytes))
    }

    /// [`Secrets::mask_bytes`] for a string.
    pub fn mask_text(&self, text: String) -> String {
        let ranges = self.find_ranges(text.as_bytes());
        replace_text_ranges(text, &ranges)
    }

    /// Rows or messages with their secrets masked, except [common values](Secrets::is_common_value): the id `42` is
    /// not the secret `42`.
    pub fn mask_data<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replace_ranges(bytes, &self.find_matches(bytes, 0, false))
    }

    /// [`Secrets::mask_data`] for a string.
    pub fn mask_message(&self, text: String) -> String {
        let ranges = self.find_matches(text.as_bytes(), 0, false);
        replace_text_ranges(text, &ranges)
    }

    /// [`Secrets::mask_data`] for a refusal's message.
    pub fn mask_refusal(&self, refusal: Refusal) -> Refusal {
        refusal.map_message(|message| self.mask_message(message))
    }

    /// [`Secrets::mask_data`] for the strings in `json`. A number that equals a secret stays a number.
    pub fn mask_json(&self, json: String) -> String {
        if self.find_matches(json.as_bytes(), 0, false).is_empty() {
            return json;
        }
        match serde_json::from_str(&json) {
            Ok(value) => self.mask_value(value).to_string(),
            Err(_) => self.mask_message(json),
        }
    }

    fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask_message(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (self.mask_message(name), self.mask_value(field)))
                .collect(),
            other => other,
        }
    }
}

fn replace_ranges<'a>(bytes: &'a [u8], ranges: &[Range<usize>]) -> Cow<'a, [u8]> {
    if ranges.is_empty() {
        return bytes.into();
    }
    let (mut masked, mut offset) = (Vec::with_capacity(bytes.len()), 0);
    for range in ranges {
        masked.extend_from_slice(&bytes[offset..range.start]);
        masked.extend_from_slice(Secrets::MASK.as_bytes());
        offset = range.end;
    }
    masked.extend_from_slice(&bytes[offset..]);
    masked.into()
}

fn replace_text_ranges(text: String, ranges: &[Range<usize>]) -> String {
    match replace_ranges(text.as_bytes(), ranges) {
        Cow::Borrowed(_) => text,
        Cow::Owned(masked) => String::from_utf8(masked).expect("the ranges lie on character boundaries"),
    }
}

impl<S: AsRef<str>> FromIterator<S> for Secrets {
    fn from_iter<I: IntoIterator<Item = S>>(values: I) -> Self {
        let mut secrets = Self::default();
        values.into_iter().for_each(|secret| secrets.add_secret(secret.as_ref()));
        secrets
    }
}

#[cfg(test)]
mod tests;
