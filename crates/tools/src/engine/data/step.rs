//! Parses one pool step: handles its local file arguments, and converts the rest for the engine.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use melbis_wire::db::{Action, Step};
use serde_json::{Map, Value};

use crate::arguments::{coerce_value, deserialize_arguments};
use crate::local::InlineOrFile;
use crate::prelude::*;

/// Coercion schema for step fields, which the tool's input schema omits to stay short.
static STEP_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let [list, object, flag] = ["array", "object", "boolean"].map(|kind| json!({"type": kind}));
    let keyword = json!({"type": "string", "enum": []});
    json!({"type": "object", "properties": {
        "rows": list, "tables": list, "ids": list, "params": object, "columns": object, "where": object, "set": object,
        "big": flag, "irreversible": flag, "timeout": {"type": "integer"},
        "name": keyword, "encoding": keyword, "decimal": keyword,
    }})
});

/// Identifies a step in the tool result.
#[derive(Clone, serde::Serialize)]
pub struct StepLabel {
    pub num: usize,
    #[serde(rename = "do")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

pub struct PreparedStep {
    pub step: Step,
    /// The text of its `rows_source`.
    pub upload: String,
    /// The output file for its rows.
    pub output: Option<PathBuf>,
}

/// A step whose fields are not yet validated.
pub struct RawStep {
    pub label: StepLabel,
    fields: Map<String, Value>,
}

impl RawStep {
    pub fn new(num: usize, step: Map<String, Value>) -> Self {
        let Some(Value::Object(mut fields)) = coerce_value(step.into(), &STEP_SCHEMA) else {
            unreachable!("coercion preserves an object")
        };
        let mut take_text =
            |field| fields.remove(field).map(|value| value.as_str().map_or(value.to_string(), Into::into));
        Self {
            label: StepLabel { num, kind: take_text("do").unwrap_or_default(), name: take_text("name") },
            fields,
        }
    }

    pub fn prepare_step(mut self, files: &LocalFiles) -> Result<PreparedStep, Refusal> {
        let (mut upload, mut output) = (String::new(), None);
        match self.label.kind.as_str() {
            "select" => {
                output = self
                    .take_field::<String>("output")?
                    .map(|path| resolve_output_file(files, &path))
                    .transpose()?
            }
            "insert" | "update" => upload = self.take_rows(files)?,
            _ => {}
        }
        if let Some(key) = self.fields.get_mut("key").filter(|key| key.is_string()) {
            *key = json!([key]);
        }
        let action = Map::from_iter([(self.label.kind, self.fields.into())]);
        let mut action = deserialize_arguments(action.into()).map_err(|refusal| {
            refusal.map_message(|message| message.replace("unknown variant", "there is no such choice as"))
        })?;
        if let Action::Select(select) = &mut action {
            select.big |= output.is_some();
        }
        Ok(PreparedStep { step: Step { name: self.label.name, action }, upload, output })
    }

    fn take_field<T: serde::de::DeserializeOwned>(&mut self, field: &str) -> Result<Option<T>, Refusal> {
        let add_field_name =
            |refusal: Refusal| refusal.map_message(|message| format!("in `{field}`, {message}"));
        self.fields.remove(field).map(deserialize_arguments).transpose().map_err(add_field_name)
    }

    /// Converts `rows` to the engine's format, and returns the text to upload with the step.
    fn take_rows(&mut self, files: &LocalFiles) -> Result<String, Refusal> {
        let (encoding, decimal) = (self.take_field::<String>("encoding")?, self.fields.remove("decimal"));
        let source = self.take_field("rows_source")?;
        let (rows, upload) = match InlineOrFile::from_arguments("rows", self.fields.remove("rows"), source)? {
            None => {
                return Err(Refusal::new(
                    Code::BadArgument,
                    "specify rows, a list of objects, or rows_source.",
                ));
            }
            Some(InlineOrFile::Inline(rows)) => (json!({"given": rows}), String::new()),
            Some(InlineOrFile::File(path)) => {
                let extension =
                    Path::new(&path).extension().unwrap_or_default().to_string_lossy().to_lowercase();
                let rows = match extension.as_str() {
                    "csv" | "tsv" | "txt" => json!({"csv": {"decimal": decimal}}),
                    "jsonl" | "ndjson" | "json" => json!("json"),
                    _ => {
                        return Err(Refusal::new(
                            Code::BadArgument,
                            format!("{path} is not .csv or .jsonl. Save it as CSV."),
                        ));
                    }
                };
                (rows, decode_upload(&files.read_bytes(&path)?, encoding.as_deref(), &path)?)
            }
        };
        self.fields.insert("rows".into(), rows);
        Ok(upload)
    }
}

fn resolve_output_file(files: &LocalFiles, requested_path: &str) -> Result<PathBuf, Refusal> {
    let path = files.resolve_output(requested_path)?;
    if path.is_dir() {
        Err(melbis_session::build_file_error("write", &path, "it is a directory"))
    } else {
        Ok(path)
    }
}

fn decode_upload(bytes: &[u8], label: Option<&str>, path: &str) -> Result<String, Refusal> {
    let encoding =
        label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes())).ok_or_else(|| {
            Refusal::new(
                Code::BadArgument,
                format!(
                    "encoding {:?} is unknown. Use a name such as windows-1251, cp866 or utf-16le.",
                    label.unwrap_or_default()
                ),
            )
        })?;
    match encoding.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        (_, actual_encoding, _) => Err(Refusal::new(
            Code::LocalFile,
            format!(
                "{path} is not {} text. Specify the step's \"encoding\", such as windows-1251.",
                actual_encoding.name()
            ),
        )),
    }
}
