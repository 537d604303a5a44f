//! Edits an MCP client's configuration file, preserving its other content, comments and formatting.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{json, toml, yaml};

/// A configuration file format. `text` has LF line endings, and `path` lists the keys from the root.
pub trait Syntax {
    fn parse_text(&self, text: &str) -> Result<Value>;

    /// Returns `text` with `value` at `path`, creating any missing parent keys.
    fn set_value(&self, text: &str, path: &[&str], value: &Value) -> Result<String>;

    /// Returns `text` with `list` at `path`. The items from index `_existing_count` onward are new.
    fn extend_list(
        &self,
        text: &str,
        path: &[&str],
        list: &[Value],
        _existing_count: usize,
    ) -> Result<String> {
        self.set_value(text, path, &list.into())
    }
}

/// A text file that may not exist yet.
pub struct TextFile {
    pub path: PathBuf,
    /// The content, with LF line endings and no byte order mark.
    pub text: String,
    original_text: String,
    had_crlf: bool,
}

impl TextFile {
    pub fn load_file(path: PathBuf) -> Result<Self> {
        let raw = match std::fs::read_to_string(&path) {
            Ok(text) if !text.contains('\0') => text,
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) if error.kind() != ErrorKind::InvalidData => {
                bail!("cannot read {}: {error}", path.display())
            }
            _ => bail!("{} is not UTF-8, and was not modified. Save it as UTF-8", path.display()),
        };
        let text = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { path, original_text: text.clone(), text, had_crlf: raw.contains("\r\n") })
    }

    /// Writes the text if it has changed, and returns whether it had. Drops a byte order mark, which some
    /// MCP clients cannot parse.
    pub fn save_if_changed(&self) -> Result<bool> {
        if self.text == self.original_text {
            return Ok(false);
        }
        let text = if self.had_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() };
        replace_atomically(&self.path, &text)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(true)
    }
}

/// Replaces the file at `path` atomically, preserving a symlink and the file's permissions.
fn replace_atomically(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    // Opening the file first fails if it is read-only, and creates a new file with the default permissions.
    let permissions =
        std::fs::File::options().append(true).create(true).open(path)?.metadata()?.permissions();
    let path = melbis_session::canonicalize_path(path);
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// A configuration file and its parsed value.
pub struct Document {
    pub file: TextFile,
    syntax: &'static dyn Syntax,
    value: Value,
}

impl Document {
    pub fn load_file(path: PathBuf) -> Result<Self> {
        let syntax: &dyn Syntax = match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => &toml::Toml,
            Some("yaml") => &yaml::Yaml,
            _ => &json::Json,
        };
        let file = TextFile::load_file(path)?;
        let value =
            syntax.parse_text(&file.text).with_context(|| format_file_error(&file.path, "does not parse"))?;
        Ok(Self { file, syntax, value })
    }

    pub fn get_value(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.value, |value, key| value.get(key)).filter(|value| !value.is_null())
    }

    pub fn set_value(&mut self, path: &[&str], value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        if self.get_value(path) == Some(&value) {
            return Ok(());
        }
        self.apply_verified_edit(path, value.clone(), |syntax, text| syntax.set_value(text, path, &value))
    }

    /// Sets `value` at `path` unless a value exists there.
    pub fn set_default(&mut self, path: &[&str], value: impl Into<Value>) -> Result<()> {
        if self.get_value(path).is_some() { Ok(()) } else { self.set_value(path, value) }
    }

    /// Appends to the list at `path` each of `items` that it does not contain.
    pub fn append_missing(
        &mut self,
        path: &[&str],
        items: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Result<()> {
        let items = items.into_iter().map(Into::into);
        let existing_items = match self.get_value(path) {
            None => return self.set_value(path, items.collect::<Value>()),
            Some(Value::Array(existing_items)) => existing_items.clone(),
            Some(_) => {
                bail!(format_file_error(&self.file.path, &format!("has no list at `{}`", path.join("."))))
            }
        };
        let list: Vec<_> = existing_items
            .iter()
            .cloned()
            .chain(items.filter(|item| !existing_items.contains(item)))
            .collect();
        if list.len() == existing_items.len() {
            return Ok(());
        }
        self.apply_verified_edit(path, list.clone().into(), |syntax, text| {
            syntax.extend_list(text, path, &list, existing_items.len())
        })
    }

    /// Applies `edit` only if the parsed result differs from the current document in just `value` at `path`.
    fn apply_verified_edit(
        &mut self,
        path: &[&str],
        value: Value,
        edit: impl Fn(&dyn Syntax, &str) -> Result<String>,
    ) -> Result<()> {
        let edit_and_verify = || {
            let mut expected = self.value.clone();
            let mut node = &mut expected;
            for key in path {
                ensure!(node.is_object() || node.is_null(), "the parent of `{key}` is not a table");
                node = &mut node[key];
            }
            *node = value;
            let text = edit(self.syntax, &self.file.text)?;
            ensure!(
                self.syntax.parse_text(&text).ok().as_ref() == Some(&expected),
                "other settings would change"
            );
            Ok((text, expected))
        };
        (self.file.text, self.value) = edit_and_verify().with_context(|| {
            format_file_error(&self.file.path, &format!("cannot be edited at `{}`", path.join(".")))
        })?;
        Ok(())
    }
}

fn format_file_error(path: &Path, problem: &str) -> String {
    format!("{} {problem}, and was not modified", path.display())
}
