//! Loading, editing and searching files, compared with the filesystem MCP servers and ripgrep.

use std::fs;
use std::process::Command;

use crate::measure::{measure_time, print_comparison, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Store, json};
use crate::{baselines, inputs};

pub fn run_benchmarks() {
    let store = Store::new_demo();
    let (mut client, mut baseline) = (
        StdioClient::spawn_melbis(&store),
        StdioClient::spawn_server(baselines::build_node_filesystem_command(&store)),
    );
    let text = inputs::generate_module("bulk_page_large", 20_000);
    let (path, baseline_path) = ("units/bulk_page_large.php", store.get_site_root().join("twin.php"));
    client.call_tool("engine_php_add", json!({"path": path, "content": text}));
    fs::write(&baseline_path, &text).unwrap();

    let [load_time, baseline_load_time] = run_interleaved(
        2001,
        [&mut || client.time_call(&text, "engine_php_load", json!({"path": path})), &mut || {
            baseline.time_call(&text, "read_text_file", json!({"path": baseline_path}))
        }],
    );
    print_comparison(
        "Load a 20 KB file, signed and authenticated",
        load_time,
        "server-filesystem",
        baseline_load_time,
    );

    let generate_edits = || (0..).map(|step| (format!("STEP = {step};"), format!("STEP = {};", step + 1)));
    let (mut edits, mut baseline_edits) = (generate_edits(), generate_edits());
    let [edit_time, baseline_edit_time] = run_interleaved(
        501,
        [
            &mut || {
                let (old, new) = edits.next().unwrap();
                client.time_call(
                    &new,
                    "engine_source_edit",
                    json!({"edits": [{"path": path, "old": old, "new": new}]}),
                )
            },
            &mut || {
                let (old, new) = baseline_edits.next().unwrap();
                baseline.time_call(
                    &new,
                    "edit_file",
                    json!({"path": baseline_path, "edits": [{"oldText": old, "newText": new}]}),
                )
            },
        ],
    );
    assert_eq!(fs::read(store.get_site_root().join(path)).unwrap(), fs::read(&baseline_path).unwrap());
    print_comparison(
        "Edit one line of it, checked and journalled",
        edit_time,
        "server-filesystem",
        baseline_edit_time,
    );
    measure_search(&store, &mut client);
}

fn measure_search(store: &Store, client: &mut StdioClient) {
    inputs::add_modules(store, 2000);
    let (units, last_match) = (store.get_site_root().join("units"), "bulk_page_n1900.php");
    let mut baseline = StdioClient::spawn_server(baselines::build_rust_filesystem_command(store));
    let mut ripgrep = Command::new("rg");
    ripgrep
        .args(["--ignore-case", "--fixed-strings", "--line-number", "--glob", "*.php", "needle"])
        .arg(&units);
    let mut time_search = || client.time_call(last_match, "engine_search", json!({"keyword": "needle"}));
    let mut ripgrep = || {
        measure_time(|| {
            assert!(String::from_utf8(ripgrep.output().unwrap().stdout).unwrap().contains(last_match))
        })
    };
    let label = "Search 2,000 files of 10 KB";

    let [search_time, baseline_time] = run_interleaved(51, [&mut time_search, &mut ripgrep]);
    print_comparison(label, search_time, "ripgrep, including startup", baseline_time);
    let query = json!({"path": units, "pattern": "*.php", "query": "needle"});
    let [search_time, baseline_time] = run_interleaved(
        7,
        [&mut time_search, &mut || baseline.time_call(last_match, "search_files_content", query.clone())],
    );
    print_comparison(label, search_time, "rust-mcp-filesystem", baseline_time);
}
