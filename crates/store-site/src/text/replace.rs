//! Literal replacement that operates on a file's original bytes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use melbis_wire::{Code, Refusal, Secrets};
use memchr::memmem;

use super::{BOM, EXCERPT_BYTES, MAX_TEXT_BYTES, Text, format_excerpt, get_line_number, strip_bom};

const MAX_LISTED_LINES: usize = 12;

impl Text<'_> {
    /// Returns the file's bytes with `old` replaced by `new`. The match must be unique unless `replace_all`
    /// is set. Lines quoted in a refusal have `secrets` masked.
    pub fn replace_literal(
        self,
        old: &str,
        new: &str,
        replace_all: bool,
        secrets: &Secrets,
    ) -> Result<Vec<u8>, Refusal> {
        let body = Self { bytes: strip_bom(self.bytes), ..self };
        let mut output = if body.bytes.len() < self.bytes.len() { BOM.to_vec() } else { Vec::new() };
        let [old, new] = [old, new].map(|text| match output.is_empty() {
            true => text,
            false => text.strip_prefix('\u{feff}').unwrap_or(text),
        });
        if old.is_empty() && !body.bytes.is_empty() {
            return Err(Refusal::new(Code::BadArgument, "`old` is empty. Pass the exact text to replace."));
        }

        let lf_view = LfView::new(body.bytes);
        let old = old.replace("\r\n", "\n");
        let get_masked_text = || secrets.mask_text(body.to_utf8().into_owned());
        let needle = body.encode_text(&old).map_err(|_| build_no_match_error(&get_masked_text(), &old))?;
        let finder = memmem::Finder::new(&needle);
        // A match inside a secret would corrupt it, and would confirm a guessed prefix.
        let secret_ranges = secrets.find_ranges(&lf_view.bytes);
        let splits_secret = |offset: usize| {
            let index = secret_ranges.partition_point(|range| range.end <= offset);
            secret_ranges.get(index).is_some_and(|range| range.start < offset)
        };
        let find_matches = |offset: usize| {
            let starts = finder
                .find_iter(lf_view.bytes.get(offset..).unwrap_or_default())
                .map(move |start| offset + start);
            starts.filter(|&start| !splits_secret(start) && !splits_secret(start + needle.len()))
        };
        let starts: Vec<usize> = find_matches(0).collect();
        let Some(&first) = starts.first() else { return Err(build_no_match_error(&get_masked_text(), &old)) };
        // A second match that overlaps the first also makes the edit ambiguous.
        if !replace_all && first < lf_view.bytes.len() && find_matches(first + 1).next().is_some() {
            return Err(build_ambiguous_match_error(&get_masked_text(), &lf_view, &starts));
        }
        if (self.bytes.len() - starts.len() * needle.len())
            .saturating_add(starts.len().saturating_mul(new.len()))
            > MAX_TEXT_BYTES
        {
            return Err(Refusal::new(Code::TooLarge, "the file would exceed 16 MiB. Make a smaller edit."));
        }

        let (use_crlf, mut copied_length) = (body.prefers_crlf(), 0);
        for start in starts {
            let (from, to) =
                (lf_view.to_original_offset(start), lf_view.to_original_offset(start + needle.len()));
            output.extend_from_slice(&body.bytes[copied_length..from]);
            Self { bytes: &body.bytes[from..to], ..self }.write_merged(new, use_crlf, &mut output)?;
            copied_length = to;
        }
        output.extend_from_slice(&body.bytes[copied_length..]);
        Ok(output)
    }
}

fn build_ambiguous_match_error(text: &str, lf_view: &LfView, starts: &[usize]) -> Refusal {
    let line_numbers: Vec<usize> = starts
        .iter()
        .take(MAX_LISTED_LINES)
        .map(|&position| get_line_number(&lf_view.bytes, position))
        .collect();
    Refusal::new(
        Code::BadArgument,
        format!(
            "`old` matches {} times. Include more surrounding text, or set `all`. The first matches are on \
             these lines:{}",
            starts.len().max(2),
            format_lines(text, &line_numbers)
        ),
    )
}

fn build_no_match_error(text: &str, old: &str) -> Refusal {
    let hint = match find_nearest_line(text, old) {
        Some(first) => {
            let line_numbers: Vec<usize> =
                (first..).take(old.lines().count().min(MAX_LISTED_LINES)).collect();
            format!(
                "Copy it exactly, white space included. The nearest lines are:{}",
                format_lines(text, &line_numbers)
            )
        }
        None => "No line is similar: load the file again.".to_owned(),
    };
    Refusal::new(Code::NotFound, format!("`old` is not in the file. {hint}"))
}

/// A view of bytes with every CRLF normalized to LF.
struct LfView<'a> {
    bytes: Cow<'a, [u8]>,
    /// The offset in `bytes` of each LF that replaces a CRLF.
    crlf_offsets: Vec<usize>,
}

impl<'a> LfView<'a> {
    fn new(original: &'a [u8]) -> Self {
        let (mut bytes, mut crlf_offsets, mut copied_length) = (Vec::new(), Vec::new(), 0);
        for position in memmem::find_iter(original, "\r\n") {
            bytes.extend_from_slice(&original[copied_length..position]);
            crlf_offsets.push(bytes.len());
            copied_length = position + 1;
        }
        if crlf_offsets.is_empty() {
            return Self { bytes: original.into(), crlf_offsets };
        }
        bytes.extend_from_slice(&original[copied_length..]);
        Self { bytes: bytes.into(), crlf_offsets }
    }

    fn to_original_offset(&self, offset: usize) -> usize {
        offset + self.crlf_offsets.partition_point(|&position| position < offset)
    }
}

fn format_lines(text: &str, line_numbers: &[usize]) -> String {
    let mut list = String::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(number, _)| line_numbers.contains(number)) {
        write!(list, "\n{number}: {}", format_excerpt(line, 0)).expect("writing to a String cannot fail");
    }
    list
}

/// Returns the line of `text` where `old` most likely starts. Each exactly matching line of over 3 bytes
/// scores for the start that it implies. If there is none, the longest line of `old` is fuzzy-matched.
fn find_nearest_line(text: &str, old: &str) -> Option<usize> {
    fn normalize_line(line: &str) -> &str {
        let line = line.trim();
        &line[..line.floor_char_boundary(EXCERPT_BYTES)]
    }
    let old_line_indexes: BTreeMap<&str, usize> = old.lines().map(normalize_line).zip(0..).collect();
    let mut scores = BTreeMap::<usize, usize>::new();
    for (index, line) in text.lines().map(normalize_line).enumerate() {
        if let Some(&offset) = old_line_indexes.get(line).filter(|_| line.len() > 3) {
            *scores.entry(index.saturating_sub(offset)).or_default() += line.len();
        }
    }
    let exact_match = scores.into_iter().rev().max_by_key(|&(_, score)| score).map(|(index, _)| index);
    let find_fuzzy_match = || {
        let (longest, &offset) = old_line_indexes.iter().max_by_key(|(line, _)| line.len())?;
        let similarities = text.lines().map(|line| strsim::sorensen_dice(normalize_line(line), longest));
        let best = similarities.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        (best.1 > 0.2).then(|| best.0.saturating_sub(offset))
    };
    exact_match.or_else(find_fuzzy_match).map(|index| index + 1)
}
