//! The prefix of a store's table names.

use std::borrow::Cow;
use std::fmt;

/// The value of `{DBNICK}`, without the `_`. It is inserted into SQL unquoted, so it must be an identifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TablePrefix(Cow<'static, str>);

impl TablePrefix {
    /// The prefix of a store that configures none.
    pub const DEFAULT: Self = Self(Cow::Borrowed("ms"));

    /// Returns the prefix if `text` consists of ASCII alphanumeric characters and `_`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_identifier =
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_identifier.then(|| Self(text.to_owned().into()))
    }

    /// The prefix as a string.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for TablePrefix {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Display for TablePrefix {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
