//! Syntax validation of a file before it is written.

use melbis_wire::{Code, Refusal, Secrets, StorePath};
use serde::de::IgnoredAny;

use crate::syntax_error::SyntaxError;
use crate::text::strip_bom;
use crate::{Charsets, Outline, Text, php};

/// The result of a successful [`check_syntax`].
pub struct SyntaxCheck {
    /// Empty unless the file is PHP.
    pub outline: Outline,
    /// A syntax error that both the previous and the new body contain.
    pub existing_error: Option<String>,
}

/// Rejects a PHP or JSON `body` that has a syntax error.
///
/// An error that `previous_body` also has is allowed: the write does not cause it, and the store's PHP
/// version may be newer than the one that is checked.
pub fn check_syntax(
    path: &StorePath,
    body: &[u8],
    previous_body: Option<&[u8]>,
    charsets: Charsets,
    secrets: &Secrets,
) -> Result<SyntaxCheck, Refusal> {
    let extension = path.get_extension();
    let analyze_body = |body: &[u8]| match extension.as_str() {
        // PHP would find no opening tag in UTF-16 and would output the source to visitors.
        "php" | "psv" | "phtml" | "json"
            if body.starts_with(b"\xFF\xFE") || body.starts_with(b"\xFE\xFF") =>
        {
            Err(Refusal::new(
                Code::SyntaxError,
                format!("{} would be in UTF-16. Save the local file as UTF-8.", path.as_str()),
            ))
        }
        "php" | "psv" | "phtml" => php::check_syntax(body),
        "json" | "webmanifest" => Ok((Outline::default(), find_json_error(body, charsets))),
        _ => Ok((Outline::default(), None)),
    };
    let (outline, error) = analyze_body(body)?;
    let Some(error) = error else { return Ok(SyntaxCheck { outline, existing_error: None }) };
    if previous_body
        .and_then(|previous_body| analyze_body(previous_body).ok()?.1)
        .is_some_and(|previous_error| previous_error.is_same_error(&error))
    {
        return Ok(SyntaxCheck { outline, existing_error: Some(error.format_message(path)) });
    }
    let (line, code) = (error.line, error.format_excerpt(secrets));
    Err(Refusal::new(
        Code::SyntaxError,
        format!("{}. Nothing was written: fix it and try again.\n{line}: {code}", error.format_message(path)),
    ))
}

fn find_json_error(body: &[u8], charsets: Charsets) -> Option<SyntaxError> {
    let text = Text::new(strip_bom(body), charsets).to_utf8();
    let error = serde_json::from_str::<IgnoredAny>(&text).err()?;
    let line_start: usize =
        text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(description, _)| description);
    Some(SyntaxError::from_offset(text.as_bytes(), line_start + error.column().saturating_sub(1), message))
}

#[cfg(test)]
mod tests;
