//! A tool's output: JSON data, then text, then an image.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use melbis_protocol::{CallToolResult, ContentBlock};
use melbis_session::write_atomically;
use melbis_wire::{Refusal, Secrets};
use serde::Serialize;
use serde_json::{Value, json};

/// The maximum text size of one result. MCP clients truncate or hide a larger one.
pub(crate) const MAX_TEXT_BYTES: usize = 32_000;
/// The length of the prefix that is returned of an oversized result.
const PREVIEW_BYTES: usize = 8_000;

#[derive(Default)]
pub(crate) struct ToolOutput {
    texts: Vec<String>,
    image: Option<ContentBlock>,
    is_failure: bool,
    truncation_hint: Option<&'static str>,
}

impl ToolOutput {
    pub fn from_data(value: &(impl Serialize + ?Sized)) -> Self {
        Self::from_text(serde_json::to_string(value).expect("a tool result serializes to JSON"))
    }

    pub fn from_text(content: impl Into<String>) -> Self {
        Self::default().with_text(content)
    }

    /// Appends a text block, unless `text` is empty.
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.texts.extend(Some(text.into()).filter(|text| !text.is_empty()));
        self
    }

    pub fn with_image(self, mime: &'static str, bytes: &[u8]) -> Self {
        Self {
            image: Some(ContentBlock::Image { mime_type: mime, base64: BASE64_STANDARD.encode(bytes) }),
            ..self
        }
    }

    /// Sets the error flag of an output that has data, such as that of a pool with a failed step.
    pub fn with_failure(self, is_failure: bool) -> Self {
        Self { is_failure, ..self }
    }

    /// Sets the `hint` on how to request less, which is appended if the output is truncated.
    pub fn with_truncation_hint(self, hint: &'static str) -> Self {
        Self { truncation_hint: Some(hint), ..self }
    }

    /// Formats `refusal` and `warnings` as a single text block.
    pub fn from_refusal(refusal: &Refusal, warnings: Vec<String>) -> Self {
        Self::from_text(
            [crate::refusal::format_refusal(refusal)]
                .into_iter()
                .chain(warnings)
                .collect::<Vec<_>>()
                .join("\n"),
        )
        .with_failure(true)
    }

    /// Masks `secrets` and truncates to [`MAX_TEXT_BYTES`]. The full text is saved at `get_overflow_path()`.
    pub fn into_result(
        self,
        secrets: &Secrets,
        get_overflow_path: impl FnOnce() -> Option<Box<Path>>,
    ) -> CallToolResult {
        let mut texts: Vec<_> = self.texts.into_iter().map(|text| secrets.mask_message(text)).collect();
        if texts.iter().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            let full_text = texts.join("\n");
            let saved =
                get_overflow_path().filter(|file| write_atomically(file, full_text.as_bytes()).is_ok());
            let location =
                saved.map_or(String::new(), |file| format!(" The full text is in {}.", file.display()));
            let hint = self.truncation_hint.unwrap_or("Request less data per call.");
            let warning =
                format!("CUT: the result has {} bytes and is truncated.{location} {hint}", full_text.len());
            let preview = &full_text[..full_text.floor_char_boundary(PREVIEW_BYTES)];
            // An error must still start with its code.
            texts = if self.is_failure {
                vec![format!("{preview}\n{warning}")]
            } else {
                vec![warning, preview.into()]
            };
        }
        CallToolResult {
            blocks: texts.into_iter().map(ContentBlock::Text).chain(self.image).collect(),
            is_error: self.is_failure,
        }
    }
}

/// Converts the `columns` fields of `records` to `{"columns": […], "rows": [[…], …]}`.
pub(crate) fn to_columnar_json(columns: &[&str], records: impl IntoIterator<Item = impl Serialize>) -> Value {
    let to_row = |record| {
        let mut fields = serde_json::to_value(record).expect("a record serializes to JSON");
        columns.iter().map(|&column| fields[column].take()).collect::<Value>()
    };
    let mut table = json!({"columns": columns});
    table["rows"] = records.into_iter().map(to_row).collect();
    table
}
