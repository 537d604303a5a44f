//! `engine_map_*` and `engine_search`.

use std::collections::HashMap;

use melbis_wire::source::{self as wire, Branch};
use serde::Serialize;
use serde_json::Value;

use crate::prelude::*;

/// List modules, directories, files and logs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MapTree {
    /// Path substring filter
    path: Option<String>,
    /// Local JSON Lines file
    output: Option<String>,
    #[serde(rename = "reload")]
    _reload: Option<bool>,
}

impl Tool for MapTree {
    const NAME: &str = "engine_map_tree";
    const ACCESS: Access = Access::from_command::<wire::MapTree>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = wire::MapTree { filter: self.path.filter(|text| !text.is_empty()) };
        let wire::Tree { units, dirs, files, logs } = call.send_command(&command).await?;
        let empty_message = match &command.filter {
            _ if units.len() + dirs.len() + files.len() + logs.len() > 0 => String::new(),
            Some(filter) => format!("No path contains {filter:?}."),
            None => "The store has no source files at all. Ask the owner.".to_owned(),
        };
        let map = SiteMap {
            units: Table {
                columns: &["path", "library", "cache", "entry", "lazy", "tables", "includes", "size"],
                rows: units,
            },
            dirs: Table { columns: &["path", "branch"], rows: dirs },
            files: Table { columns: &["path", "branch", "type", "size"], rows: files },
            logs: Table { columns: &["path", "time", "size"], rows: logs },
        };
        let tool_output = match self.output {
            None => ToolOutput::from_data(&map),
            Some(output) => ToolOutput::from_data(&map.write_lines(call, &output)?),
        };
        Ok(tool_output
            .with_text(empty_message)
            .with_truncation_hint("Specify `path`, such as \"units/\" or a module's name."))
    }
}

#[derive(Serialize)]
struct SiteMap {
    units: Table<wire::UnitRow>,
    dirs: Table<(String, Branch)>,
    files: Table<(String, Branch, String, u64)>,
    logs: Table<(String, String, u64)>,
}

impl SiteMap {
    fn write_lines(&self, call: &Call, output: &str) -> Result<Value, Refusal> {
        let mut lines = String::new();
        let counts = json!({
            "units": self.units.append_lines("units", &mut lines),
            "dirs": self.dirs.append_lines("dirs", &mut lines),
            "files": self.files.append_lines("files", &mut lines),
            "logs": self.logs.append_lines("logs", &mut lines),
        });
        Ok(json!({"file": LocalFiles::new(call).write_file(output, lines.as_bytes())?, "rows": counts}))
    }
}

/// A table whose rows are tuples in the order of `columns`.
#[derive(Serialize)]
struct Table<Row> {
    columns: &'static [&'static str],
    rows: Vec<Row>,
}

impl<Row: Serialize> Table<Row> {
    /// Appends each row to `lines` as a line of JSON, and returns the row count.
    fn append_lines(&self, name: &str, lines: &mut String) -> usize {
        for row in &self.rows {
            let (mut cells, mut line) = (json!(row), json!({"table": name}));
            self.columns.iter().enumerate().for_each(|(index, &column)| line[column] = cells[index].take());
            lines.extend([&line.to_string(), "\n"]);
        }
        self.rows.len()
    }
}

/// List the functions of all modules, or of one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MapUnits {
    /// Module name
    source: Option<String>,
    #[serde(rename = "reload")]
    _reload: Option<bool>,
}

impl Tool for MapUnits {
    const NAME: &str = "engine_map_units";
    const ACCESS: Access = Access::from_command::<wire::MapFunctions>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let command = wire::MapFunctions { module: self.source.filter(|name| !name.is_empty()) };
        let functions = call.send_command(&command).await?;
        let empty_message = match &command.module {
            _ if !functions.is_empty() => String::new(),
            Some(name) => {
                format!("No module {name:?} declares a function. Check its name with engine_map_tree.")
            }
            None => "The store has no modules with functions.".to_owned(),
        };
        let data = HashMap::from([(
            "functions",
            Table { columns: &["source", "name", "signature"], rows: functions },
        )]);
        Ok(ToolOutput::from_data(&data).with_text(empty_message).with_truncation_hint("Specify `source`."))
    }
}

/// Find text in PHP, templates, css and js. Returns line numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    keyword: String,
    /// Match case
    sensitive: Option<bool>,
    regex: Option<bool>,
    /// Path substring filter
    path: Option<String>,
}

impl Tool for Search {
    const NAME: &str = "engine_search";
    const ACCESS: Access = Access::from_command::<wire::Search>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let [sensitive, regex] = [self.sensitive, self.regex].map(Option::unwrap_or_default);
        let command = wire::Search { keyword: self.keyword, sensitive, regex, filter: self.path };
        let wire::SearchReply { files, total_files, total_lines, skipped } =
            call.send_command(&command).await?;

        let mut notes = Vec::new();
        if files.is_empty() {
            notes.push(format!("Nothing found for \"{}\".", command.keyword));
        } else if files.iter().map(|hits| hits.lines.len()).sum::<usize>() < total_lines {
            notes.push(format!(
                "Only the first matches are listed, of {total_lines} lines in {total_files} files. Narrow \
                 `keyword`, or specify `path`."
            ));
        }
        if let Some(first) = skipped.first() {
            let skipped_count = skipped.len();
            notes.push(format!(
                "Not searched, as unreadable or larger than 16 MiB: {first} ({skipped_count} in total)."
            ));
        }
        let data = json!({"keyword": command.keyword, "sensitive": sensitive, "files": files});
        Ok(ToolOutput::from_data(&data).with_text(notes.join("\n")))
    }
}
