//! This server's entry in an MCP client's configuration.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use melbis_protocol::ToolProvider;
use melbis_session::{Connection, canonicalize_path, credentials, get_home_directory};
use melbis_tools::Caller;
use serde_json::Value;

use crate::ServerOptions;

/// Some MCP clients limit a key to 12 characters, all in `a-z`.
const MAX_KEY_LENGTH: usize = 12;

#[derive(Clone)]
pub struct Entry {
    /// The server's name in the MCP client's configuration file.
    pub key: String,
    pub executable: String,
    /// The first two are `--store` or `--demo`, and its directory.
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    /// The tools that are auto-approved.
    pub read_only_tools: Vec<&'static str>,
    pub write_tools: Vec<&'static str>,
}

impl Entry {
    /// Builds the entry for the store in `options`, or else in `working_directory`, or else the last opened.
    pub fn new(mut options: ServerOptions, working_directory: &Path) -> Result<Self> {
        if options.store.is_none()
            && options.demo.is_none()
            && Connection::is_store_directory(working_directory)
        {
            options.store = Some(working_directory.into());
        }
        let mut arguments = match &options.demo {
            Some(demo) => vec!["--demo".into(), format_path(demo)?],
            None => vec!["--store".into(), format_path(&options.to_target().resolve_store()?.directory)?],
        };
        let mut push_flag =
            |name: &str, value: Option<String>| arguments.extend([name.into()].into_iter().chain(value));
        if let Some(login) = &options.user {
            push_flag("--user", Some(require_literal(login)?));
        }
        if options.read_only {
            push_flag("--read-only", None);
        }
        if !options.tools.is_empty() {
            let families: Vec<_> =
                options.tools.iter().map(|family| format!("{family:?}").to_lowercase()).collect();
            push_flag("--tools", Some(families.join(",")));
        }
        for directory in &options.allow_dir {
            push_flag("--allow-dir", Some(format_path(directory)?));
        }
        // Approvals persist if `--read-only` is removed later, so classify the tools without that flag.
        options.read_only = false;
        let tools = options.into_router(Caller::Agent).list_tools().into_iter();
        let (read_only_tools, write_tools): (Vec<_>, _) = tools.partition(|tool| tool.hints.read_only);
        let [read_only_tools, write_tools] =
            [read_only_tools, write_tools].map(|tools| tools.iter().map(|tool| tool.name).collect());
        let executable = format_path(&std::env::current_exe()?)?;
        Ok(Self {
            key: String::new(),
            executable,
            arguments,
            environment: collect_environment()?,
            read_only_tools,
            write_tools,
        })
    }

    /// The name of the store's directory.
    pub fn get_store_name(&self) -> String {
        Path::new(&self.arguments[1]).file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn has_same_store(&self, command: &[String]) -> bool {
        command.windows(2).any(|argument_pair| *argument_pair == self.arguments[..2])
    }
}

/// Returns the first key that `is_usable`, built from `melbis` and the characters `a-z` of `store_name`.
pub fn find_key(store_name: &str, is_usable: impl Fn(&str) -> bool) -> Result<String> {
    let mut stem = format!(
        "melbis{}",
        store_name.replace(|character: char| !character.is_ascii_alphabetic(), "").to_lowercase()
    );
    stem.truncate(MAX_KEY_LENGTH);
    let suffixed_keys = ('b'..='z').map(|character| format!("{stem:.0$}{character}", MAX_KEY_LENGTH - 1));
    let key = [stem.clone()].into_iter().chain(suffixed_keys).find(|key| is_usable(key));
    key.with_context(|| format!("the server name {stem} and all its variants are in use"))
}

/// Whether `command` starts an executable with this one's file name, in any directory.
pub fn is_melbis_command(command: &[String]) -> bool {
    let current_executable = std::env::current_exe().unwrap_or_default();
    command
        .first()
        .is_some_and(|executable| Path::new(executable).file_name() == current_executable.file_name())
}

/// Merges `provided` with the flags of an existing entry's `command`, so that a repeated `setup` never
/// removes a restriction.
pub fn inherit_flags(provided: ServerOptions, command: &[String]) -> Result<ServerOptions> {
    #[derive(Parser)]
    struct SavedArguments {
        #[command(flatten)]
        options: ServerOptions,
    }

    let to_parse_error = |_| {
        anyhow!("the existing entry has unknown arguments: {}. Replace it with --reset", command.join(" "))
    };
    let saved = SavedArguments::try_parse_from(command).map_err(to_parse_error)?.options;
    let get_directory = |options: &ServerOptions| {
        options
            .demo
            .clone()
            .or(options.store.clone().map(Into::into))
            .map(|directory| canonicalize_path(&directory))
    };
    let provided_directory = get_directory(&provided);
    let is_same_store = provided_directory.is_none() || provided_directory == get_directory(&saved);
    let (store, demo) = if provided_directory.is_some() {
        (provided.store, provided.demo)
    } else {
        (saved.store, saved.demo)
    };
    Ok(ServerOptions {
        store,
        demo,
        // A login belongs to one store.
        user: provided.user.or(saved.user.filter(|_| is_same_store)),
        read_only: provided.read_only || saved.read_only,
        tools: if provided.tools.is_empty() { saved.tools } else { provided.tools },
        allow_dir: if provided.allow_dir.is_empty() { saved.allow_dir } else { provided.allow_dir },
    })
}

/// Returns the executable and the arguments of `entry`, in any MCP client's format.
pub fn extract_command_line(entry: &Value) -> Vec<String> {
    let fields = ["command", "cmd", "args"].into_iter().filter_map(|field| entry.get(field));
    let values = fields.flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
    values.filter_map(|value| Some(value.as_str()?.into())).collect()
}

/// MCP clients filter the environment, so the entry sets each variable that relocates the settings.
fn collect_environment() -> Result<Vec<(&'static str, String)>> {
    let is_home_overridden =
        ["MELBIS_HOME", "XDG_CONFIG_HOME"].iter().any(|name| std::env::var_os(name).is_some());
    [
        ("MELBIS_HOME", is_home_overridden.then(get_home_directory)),
        ("MELBIS_PASSWORD_FILE", credentials::get_password_path()),
    ]
    .into_iter()
    .filter_map(|(name, path)| Some(format_path(&path?).map(|path| (name, path))))
    .collect()
}

fn format_path(path: &Path) -> Result<String> {
    let path = canonicalize_path(path);
    require_literal(
        path.to_str().with_context(|| format!("{} is not valid Unicode. Rename it", path.display()))?,
    )
}

fn require_literal(text: &str) -> Result<String> {
    let has_variable_syntax = ["${", "{env:", "{file:"].iter().any(|prefix| text.contains(prefix));
    ensure!(!has_variable_syntax, "MCP clients would expand part of {text} as a variable. Rename it");
    Ok(text.into())
}
