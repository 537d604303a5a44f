//! Looks up a rules text: the owner's override if it exists, otherwise the built-in text.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The instructions in the `initialize` result. They have no override, because startup reads no files.
pub const INSTRUCTIONS: &str = include_str!("../texts/instructions.md");

/// Cannot collide with a tool name, because tool names contain no hyphen.
const ON_CONNECT: &str = "on-connect";

macro_rules! texts {
    ($($name:literal $(+ $more:literal)?),* $(,)?) => {
        &[$(($name, concat!(
            include_str!(concat!("../texts/", $name, ".md")),
            $("\n", include_str!(concat!("../texts/", $more, ".md")))?
        ))),*]
    };
}

const BUILT_IN: &[(&str, &str)] =
    texts!["on-connect", "engine" + "engine_data", "repo", "tool", "shop", "remote"];

/// One rules text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// For example `engine.md`.
    pub file_name: String,
    pub(crate) text: Cow<'static, str>,
}

/// The values of the placeholders in a rules text.
pub struct TemplateVariables<'a> {
    pub install_directory: &'a Path,
    pub store_directory: &'a Path,
    pub agent: &'a str,
}

impl Rules {
    /// Returns the text with its placeholders replaced by `variables`.
    pub fn render_text(&self, variables: &TemplateVariables) -> String {
        self.text
            .trim_end()
            .replace("{AGENT}", variables.agent)
            .replace("{INSTALL_DIR}", &variables.install_directory.to_string_lossy())
            .replace("{STORE_DIR}", &variables.store_directory.to_string_lossy())
    }
}

/// All rules texts. Overrides are read on every lookup, so an edit takes effect immediately.
pub struct Library {
    directories: Vec<PathBuf>,
}

impl Library {
    /// Files in `Engine/MCP/` under `base_directories` override the built-in texts; the first match is used.
    pub fn new(base_directories: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            directories: base_directories.into_iter().map(|base| base.join("Engine").join("MCP")).collect(),
        }
    }

    /// Returns the rules for `tool`: the text named after the longest `_`-separated prefix of its name.
    pub fn find_tool_rules(&self, tool: &str) -> Option<Rules> {
        if !tool.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
            return None;
        }
        let directories = self.list_existing_directories();
        let mut names = std::iter::successors(Some(tool), |name| Some(name.rsplit_once('_')?.0));
        names.find_map(|name| load_rules(&directories, name))
    }

    /// Returns the text that every session receives on connecting. It needs no acceptance.
    pub fn load_connect_rules(&self) -> Rules {
        load_rules(&self.list_existing_directories(), ON_CONNECT).expect("the text is built in")
    }

    fn list_existing_directories(&self) -> Vec<&PathBuf> {
        self.directories.iter().filter(|directory| directory.is_dir()).collect()
    }
}

fn load_rules(directories: &[&PathBuf], name: &str) -> Option<Rules> {
    let file_name = format!("{name}.md");
    let override_bytes =
        directories.iter().find_map(|directory| std::fs::read(directory.join(&file_name)).ok());
    let text = match override_bytes {
        Some(bytes) => match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => text.into_owned().into(),
            _ => {
                format!("The owner's {file_name} cannot be read. Stop, and ask the user to save it as UTF-8.")
                    .into()
            }
        },
        None => BUILT_IN.iter().find(|(built_in, _)| *built_in == name)?.1.into(),
    };
    Some(Rules { file_name, text })
}
