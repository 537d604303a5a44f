//! String functions and pattern matching.

use std::sync::Arc;

use md5::{Digest, Md5};
use melbis_wire::Cell;
use regex::{NoExpand, Regex, RegexBuilder};
use rusqlite::types::ValueRef;

use super::super::like::Pattern;
use super::Function;
use super::arguments::{Arguments, Failure, Result, check_result_size, to_optional};
use super::collation::{compare_text, get_weights};

pub(super) const FUNCTIONS: &[Function] = &[
    ("concat", |call| concatenate_from(call, 0).map(Cell::from)),
    ("concat_ws", |call| {
        let texts = (1..call.len()).filter_map(|index| to_optional(call.get_text(index)).transpose());
        Ok(texts.collect::<Result<Vec<_>>>()?.join(&*call.get_text(0)?).into())
    }),
    // MySQL maps each character to one character.
    ("lower", |call| {
        Ok(String::from_iter(
            call.get_text(0)?.chars().filter_map(|character| character.to_lowercase().next()),
        )
        .into())
    }),
    ("upper", |call| {
        let to_uppercase = |character: char| match character.to_uppercase() {
            mut mapped if mapped.len() == 1 => mapped.next(),
            _ => Some(character),
        };
        Ok(String::from_iter(call.get_text(0)?.chars().filter_map(to_uppercase)).into())
    }),
    ("length", |call| Ok(call.get_bytes(0)?.len().into())),
    ("char_length", |call| Ok(call.get_text(0)?.chars().count().into())),
    ("left", |call| Ok(String::from_iter(call.get_text(0)?.chars().take(get_count(call, 1)?)).into())),
    ("right", |call| {
        let text = call.get_text(0)?;
        Ok(String::from_iter(text.chars().skip(text.chars().count().saturating_sub(get_count(call, 1)?)))
            .into())
    }),
    ("substring", evaluate_substring),
    ("substring_index", evaluate_substring_index),
    ("locate", |call| locate_text(call, &call.get_text(0)?, &call.get_text(1)?, call.get_integer_or(2, 1)?)),
    ("instr", |call| locate_text(call, &call.get_text(1)?, &call.get_text(0)?, 1)),
    ("find_in_set", |call| {
        let (needle, list) = (call.get_text(0)?, call.get_text(1)?);
        let index = list.split(',').position(|item| !list.is_empty() && compare_text(item, &needle).is_eq());
        Ok(index.map_or(0, |index| index + 1).into())
    }),
    ("strcmp", |call| Ok((compare_text(&call.get_text(0)?, &call.get_text(1)?) as i64).into())),
    ("field", |call| {
        let is_equal = |&index: &usize| match (call.get_value(0), call.get_value(index)) {
            (ValueRef::Real(left), ValueRef::Real(right)) => left == right,
            _ => {
                matches!((call.get_text(0), call.get_text(index)), (Ok(left), Ok(right)) if compare_text(&left, &right).is_eq())
            }
        };
        Ok((1..call.len()).find(is_equal).unwrap_or(0).into())
    }),
    ("elt", |call| match get_count(call, 0)? {
        0 => Err(Failure::Null),
        index => Ok(call.get_text(index)?.into_owned().into()),
    }),
    ("replace", |call| {
        let (text, old, new) = (call.get_text(0)?, call.get_text(1)?, call.get_text(2)?);
        if old.is_empty() {
            return Ok(text.into_owned().into());
        }
        check_result_size(text.matches(&*old).count().saturating_mul(new.len()))?;
        Ok(text.replace(&*old, &new).into())
    }),
    ("repeat", |call| repeat_text(&call.get_text(0)?, get_count(call, 1)?)),
    ("space", |call| repeat_text(" ", get_count(call, 0)?)),
    ("reverse", |call| Ok(String::from_iter(call.get_text(0)?.chars().rev()).into())),
    ("lpad", |call| split_padded(call).map(|(text, padding)| (padding + &text).into())),
    ("rpad", |call| split_padded(call).map(|(text, padding)| (text + &padding).into())),
    ("trim", evaluate_trim),
    ("ltrim", |call| Ok(call.get_text(0)?.trim_start_matches(' ').into())),
    ("rtrim", |call| Ok(call.get_text(0)?.trim_end_matches(' ').into())),
    ("ascii", |call| Ok(i64::from(call.get_bytes(0)?.first().copied().unwrap_or(0)).into())),
    ("hex", |call| match call.get_value(0) {
        ValueRef::Integer(number) => Ok(format!("{number:X}").into()),
        _ => Ok(hex::encode_upper(call.get_bytes(0)?).into()),
    }),
    ("unhex", |call| {
        let digits = call.get_text(0)?;
        hex::decode("0".repeat(digits.len() % 2) + &digits).map(Cell::from).map_err(|_| Failure::Null)
    }),
    ("md5", |call| Ok(hex::encode(Md5::digest(call.get_bytes(0)?)).into())),
    ("like", |call| evaluate_like(call, get_weights)),
    ("like_case_sensitive", |call| evaluate_like(call, u64::from)),
    ("regexp_like", |call| Ok(compile_regex(call, true)?.is_match(&call.get_text(0)?).into())),
    ("regexp_like_case_sensitive", |call| {
        Ok(compile_regex(call, false)?.is_match(&call.get_text(0)?).into())
    }),
    ("regexp_substr", |call| {
        compile_regex(call, true)?
            .find(&call.get_text(0)?)
            .map(|found| found.as_str().into())
            .ok_or(Failure::Null)
    }),
    ("regexp_replace", evaluate_regexp_replace),
];

/// Concatenates the arguments from the index `start` on.
pub(super) fn concatenate_from(call: &Arguments, start: usize) -> Result<String> {
    (start..call.len()).try_fold(String::new(), |text, index| {
        check_result_size(text.len()).and(call.get_text(index)).map(|next| text + &next)
    })
}

/// Returns an integer argument, or 0 if it is negative.
fn get_count(call: &Arguments, index: usize) -> Result<usize> {
    Ok(call.get_integer(index)?.try_into().unwrap_or(0))
}

fn repeat_text(text: &str, count: usize) -> Result<Cell> {
    check_result_size(text.len().saturating_mul(count)).map(|()| text.repeat(count).into())
}

fn evaluate_substring(call: &Arguments) -> Result<Cell> {
    let (text, position, length) =
        (call.get_text(0)?, call.get_integer(1)?, call.get_integer_or(2, i64::MAX)?);
    let start = if position < 0 { text.chars().count() as i64 + position } else { position - 1 };
    let characters = text.chars().skip(start.try_into().unwrap_or(usize::MAX));
    Ok(String::from_iter(characters.take(length.try_into().unwrap_or(0))).into())
}

fn evaluate_substring_index(call: &Arguments) -> Result<Cell> {
    let (text, delimiter, count) = (call.get_text(0)?, call.get_text(1)?, call.get_integer(2)?);
    if count == 0 || delimiter.is_empty() {
        return Ok("".into());
    }
    let offsets = Vec::from_iter(text.match_indices(&*delimiter).map(|(offset, _)| offset));
    let skipped_count = count.unsigned_abs() as usize - 1;
    Ok(match count {
        1.. => &text[..offsets.get(skipped_count).copied().unwrap_or(text.len())],
        _ => &text[offsets.iter().nth_back(skipped_count).map_or(0, |offset| offset + delimiter.len())..],
    }
    .into())
}

/// MySQL compares `needle` with each substring of the same length in bytes.
fn locate_text(call: &Arguments, needle: &str, haystack: &str, start_position: i64) -> Result<Cell> {
    const STOP_CHECK_INTERVAL: usize = 1024;
    let offsets = haystack.char_indices().map(|(offset, _)| offset).chain([haystack.len()]);
    for (position, offset) in
        (1_usize..).zip(offsets).skip(start_position.saturating_sub(1).try_into().unwrap_or(usize::MAX))
    {
        if haystack
            .get(offset..offset + needle.len())
            .is_some_and(|window| compare_text(window, needle).is_eq())
        {
            // For an empty needle, MySQL counts bytes.
            return Ok(if needle.is_empty() { offset + 1 } else { position }.into());
        }
        if position.is_multiple_of(STOP_CHECK_INTERVAL) {
            call.check_not_stopped()?;
        }
    }
    Ok(0.into())
}

/// Returns the text of `LPAD` or `RPAD`, truncated to the length, and the padding that completes it.
fn split_padded(call: &Arguments) -> Result<(String, String)> {
    let (text, padding) = (call.get_text(0)?, call.get_text(2)?);
    let length = usize::try_from(call.get_integer(1)?).map_err(|_| Failure::Null)?;
    check_result_size(length)?;
    let missing_count = length.saturating_sub(text.chars().count());
    let kept_count = if missing_count > 0 && padding.is_empty() { 0 } else { length };
    Ok((text.chars().take(kept_count).collect(), padding.chars().cycle().take(missing_count).collect()))
}

/// Evaluates `mysql_trim(side, text)` or `mysql_trim(side, padding, text)`.
fn evaluate_trim(call: &Arguments) -> Result<Cell> {
    let (side, text) = (call.get_text(0)?, call.get_text(call.len() - 1)?);
    let padding = if call.len() > 2 { call.get_text(1)? } else { " ".into() };
    let text = if side == "TRAILING" { &text } else { text.trim_start_matches(&*padding) };
    Ok(if side == "LEADING" { text } else { text.trim_end_matches(&*padding) }.into())
}

/// Evaluates `mysql_like(text, pattern, [escape])`. A binary string is matched byte by byte.
fn evaluate_like(call: &Arguments, to_key: fn(char) -> u64) -> Result<Cell> {
    let get_characters = |index| match call.get_value(index) {
        ValueRef::Blob(bytes) => Ok(String::from_iter(bytes.iter().copied().map(char::from)).into()),
        _ => call.get_text(index),
    };
    let escape = if call.len() > 2 { get_characters(2)?.parse() } else { Ok('\\') };
    let escape = escape.map_err(|_| Failure::from_unsupported("an ESCAPE that is not one character"))?;
    Ok(Pattern::new(&get_characters(1)?, escape, to_key).is_match(&get_characters(0)?).into())
}

/// Compiles the second argument, once per statement if it is constant.
fn compile_regex(call: &Arguments, is_case_insensitive: bool) -> Result<Arc<Regex>> {
    const PATTERN_INDEX: i32 = 1;
    let (text, pattern) = (call.get_text(0)?, call.get_text(1)?);
    // In MySQL's ICU, `$` also matches before a final line terminator, and `.` matches none of them.
    if pattern.contains('$') && text.ends_with(['\n', '\r']) {
        return Err(Failure::from_unsupported(
            "$ in a regular expression on text that ends with a line break",
        ));
    }
    if let Ok(Some(regex)) = call.context.get_aux(PATTERN_INDEX) {
        return Ok(regex);
    }
    let build_error = || Failure::from_unsupported(&format!("the regular expression '{pattern:.60}'"));
    // The `regex` crate accepts these with another meaning. Its POSIX classes are ASCII only.
    let has_other_meaning =
        ["*+", "++", "?+", "}+", r"\<", r"\>", r"\v", "~~"].iter().any(|syntax| pattern.contains(syntax));
    let classes = [
        ("alpha", r"\p{Alphabetic}"),
        ("alnum", r"\p{Alphabetic}\d"),
        ("digit", r"\d"),
        ("space", r"\s"),
        ("upper", r"\p{Uppercase}"),
        ("lower", r"\p{Lowercase}"),
    ];
    let translated = classes.iter().fold(pattern.to_string(), |pattern, (name, class)| {
        pattern.replace(&format!("[:{name}:]"), &format!("[{class}]"))
    });
    if has_other_meaning || translated.is_empty() || translated.contains("[:") {
        return Err(build_error());
    }
    let regex = RegexBuilder::new(&translated).case_insensitive(is_case_insensitive).crlf(true).build();
    call.context.set_aux(PATTERN_INDEX, regex.map_err(|_| build_error())?).map_err(|_| build_error())
}

fn evaluate_regexp_replace(call: &Arguments) -> Result<Cell> {
    let (text, regex, replacement) = (call.get_text(0)?, compile_regex(call, true)?, call.get_text(2)?);
    // ICU also replaces an empty match that follows another match.
    if replacement.contains(['$', '\\']) || (regex.is_match("") && !replacement.is_empty()) {
        return Err(Failure::from_unsupported(
            "REGEXP_REPLACE with $ or \\ in the replacement, or an empty match",
        ));
    }
    check_result_size(regex.find_iter(&text).count().saturating_mul(replacement.len()))?;
    Ok(regex.replace_all(&text, NoExpand(&replacement)).into_owned().into())
}
