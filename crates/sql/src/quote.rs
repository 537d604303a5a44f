//! Identifiers, strings and placeholder lists as SQL text.

/// Quotes a table or column name for use in SQL.
pub fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Quotes each of `names` and joins them with commas.
pub fn quote_identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| quote_identifier(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Returns `alias.a, alias.b`. `alias` is inserted without quoting.
pub fn qualify_columns<'a>(alias: &str, columns: impl IntoIterator<Item = &'a String>) -> String {
    columns
        .into_iter()
        .map(|name| format!("{alias}.{}", quote_identifier(name)))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn quote_string(text: &str, escapes_backslashes: bool) -> String {
    let text = text.replace('\'', "''");
    format!("'{}'", if escapes_backslashes { text.replace('\\', r"\\") } else { text })
}

/// Returns `count` placeholders (`?,?,?`), or `NULL`, which matches nothing, if `count` is 0.
pub fn format_placeholders(count: usize) -> String {
    if count == 0 { "NULL".to_owned() } else { vec!["?"; count].join(",") }
}
