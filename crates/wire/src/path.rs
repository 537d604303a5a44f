//! A path inside the store's site.

use serde::{Deserialize, Serialize};

use crate::{Code, Hint, Refusal};

/// The vendor's notation for the site root.
const PREFIX: &str = "./../";
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// A path relative to the site root. It cannot refer to anything outside the root, or to `config.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub struct StorePath(String);

impl StorePath {
    /// Parses a path, with or without the leading `./../`, and with `/` or `\` as the separator.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let normalized = text.replace('\\', "/");
        let relative = normalized.strip_prefix(PREFIX).unwrap_or(&normalized);
        check_length(relative.len())?;
        let components = relative.split('/').filter(|name| !matches!(*name, "" | "."));
        let mut path = None;
        for name in components {
            if name == ".." {
                return Err(Refusal::new(
                    Code::AccessDenied,
                    format!("{text} points outside the store's files."),
                ));
            }
            path = Some(Self::from_parent(path.as_ref(), name)?);
        }
        path.ok_or_else(|| Refusal::new(Code::BadArgument, "the path is empty.").with_hint(Hint::ListFiles))
    }

    /// Returns the path of `name` in `directory`. `None` is the site root.
    pub fn from_parent(directory: Option<&Self>, name: &str) -> Result<Self, Refusal> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "the file name has {} bytes; at most {MAX_NAME_BYTES} bytes are allowed.",
                    name.len()
                ),
            ));
        }
        check_length(directory.map_or(0, |directory| directory.0.len() + 1) + name.len())?;
        let is_separator_or_control =
            |character: char| matches!(character, '/' | '\\') || character.is_control();
        if matches!(name, "" | "." | "..") || name.contains(is_separator_or_control) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("{name:?} is not a valid file or directory name."),
            ));
        }
        match directory {
            Some(directory) => Ok(Self([&directory.0, "/", name].concat())),
            // Copies such as `config.json.bak` contain the same secrets.
            None if fold_name(name).starts_with("CONFIG.JSON") => Err(Self::build_config_denied_error()),
            None => Ok(Self(name.to_owned())),
        }
    }

    /// Returns the refusal for `config.json` and its aliases.
    pub fn build_config_denied_error() -> Refusal {
        Refusal::new(
            Code::AccessDenied,
            "config.json contains the store's secrets, and no permission grants access to it.",
        )
        .with_hint(Hint::ShowConfig)
    }

    /// Returns the path of `name` in this directory.
    pub fn join_name(&self, name: &str) -> Result<Self, Refusal> {
        Self::from_parent(Some(self), name)
    }

    /// The path from the site root, without the prefix.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Iterates over the components, starting at the site root.
    pub fn iter_components(&self) -> std::str::Split<'_, char> {
        self.0.split('/')
    }

    /// Returns the last component.
    pub fn get_file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Returns the parent directory. `None` is the site root.
    pub fn get_parent(&self) -> Option<Self> {
        self.0.rsplit_once('/').map(|(directory, _)| Self(directory.to_owned()))
    }

    /// Returns the lower-case text after the last dot of the file name; empty if there is no dot.
    pub fn get_extension(&self) -> String {
        self.get_file_name()
            .rsplit_once('.')
            .map_or_else(String::new, |(_, extension)| extension.to_lowercase())
    }

    /// Returns the path relative to `directory`, if it is inside `directory`.
    pub fn strip_directory(&self, directory: &Self) -> Option<&str> {
        self.0.strip_prefix(&directory.0)?.strip_prefix('/')
    }

    /// Returns the first component, normalized so that names that any file system treats as equal are equal.
    pub fn fold_first_component(&self) -> String {
        fold_name(self.iter_components().next().unwrap_or_default())
    }
}

fn check_length(byte_count: usize) -> Result<(), Refusal> {
    if byte_count > MAX_PATH_BYTES {
        return Err(Refusal::new(
            Code::TooLarge,
            format!("the path has {byte_count} bytes; at most {MAX_PATH_BYTES} bytes are allowed."),
        ));
    }
    Ok(())
}

/// Windows ignores a `:stream` suffix and trailing dots and spaces; macOS ignores invisible characters. The
/// result is upper case, because case-insensitive comparison also equates `ſ` and `s`.
fn fold_name(name: &str) -> String {
    let is_invisible = |character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    name.replace(is_invisible, "").to_uppercase()
}

impl AsRef<str> for StorePath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for StorePath {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{PREFIX}{}", self.0)
    }
}

impl From<StorePath> for String {
    fn from(path: StorePath) -> Self {
        path.to_string()
    }
}

impl<'de> Deserialize<'de> for StorePath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Refusal::deserialize_validated(deserializer, |text| Self::parse(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_inputs_normalize_to_one_path() {
        for text in
            ["units/a.php", "./../units/a.php", "/units//a.php", r".\..\units\a.php", "./units/a.php/"]
        {
            assert_eq!(StorePath::parse(text).unwrap().to_string(), "./../units/a.php");
        }
    }

    #[test]
    fn max_length_path_round_trips_and_rejects_join() {
        let longest = StorePath::parse(&"a/".repeat(511)).unwrap().join_name("bc").unwrap();
        assert_eq!(StorePath::parse(longest.as_str()), Ok(longest.clone()));
        assert_eq!(longest.join_name("d").unwrap_err().code, Code::TooLarge);
    }

    #[test]
    fn path_traversal_and_config_aliases_are_denied() {
        let config =
            ["CONFIG.JSON", "./config.json. ", "config.json::$DATA", "conﬁg.jſon", "con\u{200c}fig.json"];
        for text in
            ["..", "./../../a", r"units\..\..\a", "a/../b", "config.json.bak"].into_iter().chain(config)
        {
            assert_eq!(StorePath::parse(text).unwrap_err().code, Code::AccessDenied, "{text}");
        }
    }
}
