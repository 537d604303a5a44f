//! INI files in the encodings and line endings that Windows applications write.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use configparser::ini::{Ini, IniDefault};
use melbis_wire::{Code, Refusal};

use crate::decode_text;

/// A parsed file. Section and key names are case-insensitive.
pub(crate) struct IniFile {
    ini: Ini,
    path: PathBuf,
    /// The error code of this file's refusals.
    code: Code,
}

impl IniFile {
    /// Reads the file at `path`. Returns `None` if it does not exist.
    pub fn read_optional(path: &Path, code: Code) -> Result<Option<Self>, Refusal> {
        let mut defaults = IniDefault::default();
        // Windows has no inline comments, so `;` and `#` are part of the value.
        defaults.enable_inline_comments = false;
        defaults.delimiters = vec!['='];
        let mut file = Self { ini: Ini::new_from_defaults(defaults), path: path.into(), code };
        let (text, _) = match std::fs::read(path) {
            Ok(bytes) => decode_text(&bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(file.build_parse_error(error)),
        };
        if text.contains('\0') {
            return Err(file.build_parse_error(
                "it contains NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8",
            ));
        }
        file.ini
            .read(text.replace("\r\n", "\n").replace('\r', "\n"))
            .map_err(|error| file.build_parse_error(error))?;
        Ok(Some(file))
    }

    /// Returns the unquoted value of `key`, or `None` if it is empty. Only this value must be valid UTF-8.
    pub fn get_value(&self, section: &str, key: &str) -> Result<Option<String>, Refusal> {
        let value = self.ini.get(section, key).unwrap_or_default();
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(
                self.build_parse_error(format!("[{section}] {key} is not UTF-8; save the file as UTF-8"))
            );
        }
        let unquoted =
            ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Ok(Some(unquoted.unwrap_or(&value).to_owned()).filter(|value| !value.is_empty()))
    }

    pub fn list_sections(&self) -> Vec<String> {
        self.ini.sections()
    }

    pub fn build_parse_error(&self, cause: impl std::fmt::Display) -> Refusal {
        Refusal::new(self.code, format!("{} cannot be used: {cause}.", self.path.display()))
    }
}

/// Formats one section. A value with a line break would inject keys, and is rejected.
pub(crate) fn format_section(name: &str, values: &[(&str, &str)]) -> Result<String, Refusal> {
    values.iter().try_fold(format!("[{name}]\n"), |text, (key, value)| {
        if value.contains(char::is_control) {
            return Err(Refusal::new(
                Code::BadArgument,
                format!("{key} contains a line break or a control character."),
            ));
        }
        Ok(format!("{text}{key}={value}\n"))
    })
}
