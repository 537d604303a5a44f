//! The storefront source tools: `engine_*` except those for the database and the journal.

mod boundary;
mod browse;
mod bundles;
mod caches;
mod edit;
mod history;
mod images;
mod php;
mod sequences;
mod statics;
mod templates;
mod text;

use std::fs;

use crate::support::*;

const HOME: &str = "units/leaf_page_home.php";
const HOME_TEMPLATE: &str = "templates/default/units/leaf_page_home/main.htm";
const STATICS: &str = "templates/default/statics";
const IMAGES: &str = "templates/default/images";
const BASE_CSS: &str = "templates/default/statics/site/base.css";
const PRINT_CSS: &str = "templates/default/statics/site/print.css";
const BUNDLE: &str = "templates/default/statics/bundle.site.css";

/// A store and an agent connected as its owner. Records the writes made through [`TestShop::call_write`].
struct TestShop {
    agent: Agent,
    store: Store,
    writes: Vec<(ToolResult, FileTree)>,
}

type FileTree = std::collections::BTreeMap<std::path::PathBuf, Option<Vec<u8>>>;

impl TestShop {
    fn new() -> Self {
        Self::from_store(Store::new())
    }

    fn from_store(store: Store) -> Self {
        Self { agent: store.start_agent(), store, writes: Vec::new() }
    }

    #[track_caller]
    fn call_ok(&mut self, tool: &str, arguments: Value) -> ToolResult {
        self.agent.call_ok(&format!("engine_{tool}"), arguments)
    }

    /// Calls `tool` and asserts that it modifies the site. Returns the result data without `change`.
    #[track_caller]
    fn call_write(&mut self, tool: &str, arguments: Value) -> Value {
        let before = self.store.snapshot_site();
        let result = self.call_ok(tool, arguments);
        assert!(self.store.snapshot_site() != before, "{tool} changed nothing");
        let mut data = result.data.clone();
        data.as_object_mut().unwrap().shift_remove("change");
        self.writes.push((result, before));
        data
    }

    /// Undoes the recorded writes in reverse order, and asserts that each undo restores the file tree.
    #[track_caller]
    fn undo_all_writes(&mut self) {
        while let Some((result, before)) = self.writes.pop() {
            self.agent.undo_change(&result);
            self.assert_tree(&before, &format!("undoing {}", result.data));
        }
    }

    /// Calls `tool` and asserts that it is refused with `code` and modifies nothing.
    #[track_caller]
    fn call_refused(&mut self, tool: &str, arguments: Value, code: &str) -> String {
        let before = self.store.snapshot_site();
        let text = self.agent.call_refused(&format!("engine_{tool}"), arguments, code);
        self.assert_tree(&before, &text);
        text
    }

    /// Each of `cases` is `path`, `new_path`, the expected code and an expected substring of the refusal.
    #[track_caller]
    fn assert_renames_refused(&mut self, tool: &str, cases: &[(&str, &str, &str, &str)]) {
        for (path, new_path, code, expected_text) in cases {
            let text = self.call_refused(tool, json!({"path": path, "new_path": new_path}), code);
            assert!(text.contains(expected_text), "{text}");
        }
    }

    /// Each of `cases` is `path` and the expected code.
    #[track_caller]
    fn assert_paths_refused(&mut self, tool: &str, cases: &[(&str, &str)]) {
        for (path, code) in cases {
            self.call_refused(tool, json!({"path": path}), code);
        }
    }

    #[track_caller]
    fn assert_tree(&self, expected: &FileTree, operation: &str) {
        let actual = self.store.snapshot_site();
        let differing_paths: Vec<_> = actual
            .keys()
            .chain(expected.keys())
            .filter(|&key| actual.get(key) != expected.get(key))
            .collect();
        assert!(differing_paths.is_empty(), "{differing_paths:?} differ after {operation}");
    }

    #[track_caller]
    fn read_bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.store.get_site_root().join(path)).unwrap()
    }

    #[track_caller]
    fn read_text(&self, path: &str) -> String {
        String::from_utf8(self.read_bytes(path)).unwrap()
    }

    fn path_exists(&self, path: &str) -> bool {
        self.store.get_site_root().join(path).exists()
    }

    /// Writes `bytes` to `path` in the site, bypassing the engine.
    fn write_site_file(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let file = self.store.get_site_root().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }

    /// Writes `bytes` to the file `name` in the store directory, and returns `name`.
    fn write_local_file<'a>(&self, name: &'a str, bytes: impl AsRef<[u8]>) -> &'a str {
        fs::write(self.store.get_store_directory().join(name), bytes).unwrap();
        name
    }

    fn read_build_number(&self) -> u64 {
        let config: Value = serde_json::from_slice(&self.read_bytes("config.json")).unwrap();
        config["MELBIS_BUILD"].as_str().unwrap().parse().unwrap()
    }

    fn read_config_value(&self, key: &str) -> String {
        serde_json::from_slice::<Value>(&self.read_bytes("config.json")).unwrap()[key]
            .as_str()
            .unwrap()
            .into()
    }
}

fn build_edit(path: &str, old: &str, new: &str) -> Value {
    json!({"edits": [{"path": path, "old": old, "new": new}]})
}

/// Formats `path` as it appears in tool results.
fn format_result_path(path: &str) -> String {
    format!("./../{path}")
}

/// Starts the MCP server with an empty `PATH`, so that it finds no PHP.
fn create_shop_without_php() -> TestShop {
    let store = Store::new_demo();
    let mut command = store.build_server_command("admin");
    command.env("PATH", "");
    let mut agent = Agent::start_server(command);
    agent.connect_session("test");
    TestShop { agent, store, writes: Vec::new() }
}
