//! User prompts. Without a terminal, each prompt reads one line of standard input.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// Prompts for a line. Empty input returns `default`, or repeats the prompt if `default` is `None`.
pub(crate) fn prompt_line(question: &str, default: Option<&str>) -> Result<String> {
    loop {
        match default {
            None | Some("") => eprint!("{question}: "),
            Some(default) => eprint!("{question} [{default}]: "),
        }
        std::io::stderr().flush()?;
        let line = std::io::stdin().lines().next().context("\nStandard input ended at a prompt")??;
        match (line.trim(), default) {
            ("", None) => {}
            ("", Some(input)) | (input, _) => return Ok(input.into()),
        }
    }
}

pub(crate) fn prompt_yes_no(question: &str, default: bool) -> Result<bool> {
    loop {
        let input = prompt_line(&format!("{question} (yes/no)"), Some(if default { "yes" } else { "no" }))?;
        match input.to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}

/// Reads a non-empty secret without echo, or from a pipe. Other processes could read it from an argument.
pub(crate) fn prompt_secret(label: &str) -> Result<String> {
    let secret = prompt_optional_secret(label)?;
    ensure!(!secret.is_empty(), "{label}: nothing was entered");
    Ok(secret)
}

pub(crate) fn prompt_optional_secret(label: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("{label}: "))?);
    }
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default())
}

/// Escapes untrusted text, so that it cannot move the cursor, change colours or reorder terminal output.
pub(crate) fn escape_control_chars(line: &str) -> String {
    let escape_char = |character: char| match character {
        '\t' | '\'' | '"' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    line.chars().map(escape_char).collect()
}

/// Strips the quotes that a file manager adds to a pasted path, and expands `~/`.
pub(crate) fn parse_input_path(input: &str) -> PathBuf {
    let input = input.trim_matches(['"', '\'']);
    match (input.strip_prefix("~/"), std::env::home_dir()) {
        (Some(relative_path), Some(home)) => home.join(relative_path),
        _ => input.into(),
    }
}
