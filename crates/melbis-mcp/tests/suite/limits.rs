//! Input far above a limit gets a short refusal from a server with restricted memory and CPU time.
//!
//! The demo store runs its engine in the server's process, so the resource limits apply to both.

use std::fs::{self, File};
use std::process::Command;

use crate::support::*;

const MILLION: usize = 1_000_000;
const PRLIMIT_ARGUMENTS: [&str; 2] = ["--cpu=20", "--data=805306368"];
const IMAGE_PATH: &str = "templates/default/images/vast.bmp";
const STYLESHEET_PATH: &str = "templates/default/statics/site/print.css";
const MODULE_PATH: &str = "units/leaf_basket.php";

/// The tool name, its arguments and a substring that the result must contain.
type Case = (&'static str, Value, &'static str);

fn check_cases(store: &Store, cases: impl IntoIterator<Item = Case>) {
    for (tool, arguments, expected_message) in cases {
        let mut agent = store.start_agent();
        let mut prlimit = Command::new("prlimit");
        Console::spawn_command(
            prlimit.arg(format!("--pid={}", agent.child.id())).args(PRLIMIT_ARGUMENTS),
            "",
        )
        .expect_success();
        eprintln!("{tool}: expecting {expected_message:?}");
        let result = agent.call_tool(tool, arguments);
        let output = json!(result.blocks).to_string();
        assert!(output.contains(expected_message) && output.len() < 2000, "{output:.2000}");
    }
}

fn build_nested_text(open: &str, inner: &str, close: &str) -> String {
    [&open.repeat(100_000), inner, &close.repeat(100_000)].concat()
}

fn build_oversized_id_list() -> Value {
    (1..100_000).collect()
}

#[test]
fn oversized_note_topic_and_change_input_is_refused() {
    let store = Store::new_demo();
    File::create(store.get_store_directory().join("huge")).unwrap().set_len(64 << 30).unwrap();
    fs::write(store.get_store_directory().join("long"), "a".repeat(24 << 20)).unwrap();
    let cases = [
        ("session_clear", json!({"topics": ["a".repeat(MILLION)]}), "1 to 64 characters"),
        ("memory_save", json!({"name": "a", "body_source": "huge"}), "the maximum is 64 MiB"),
        ("memory_save", json!({"name": "a", "body_source": "long"}), "the maximum is 16 MiB"),
        ("memory_save", json!({"name": "a".repeat(MILLION)}), "up to 100 characters"),
        ("memory_load", json!({"ids": build_oversized_id_list()}), "notes; the maximum is 1000."),
        (
            "repo_read",
            json!({"action": "store_read", "topics": build_oversized_id_list()}),
            "`topics` has 99999 ids; the maximum is 1000.",
        ),
        (
            "engine_change_undo",
            json!({"ids": build_oversized_id_list()}),
            "99999 entries; it must have 1 to 1000.",
        ),
    ];
    check_cases(&store, cases);
}

#[test]
fn oversized_source_input_is_refused() {
    let store = Store::new_demo();
    File::create(store.get_site_root().join("huge.txt")).unwrap().set_len(64 << 30).unwrap();
    fs::write(
        store.get_site_root().join("units/leaf_store_card.json"),
        build_nested_text(r#"{"a":"#, "1", "}"),
    )
    .unwrap();
    // A BMP header that declares 30,000 by 30,000 pixels.
    let header = [0, 0, 54, 40, 30_000, 30_000, 24 << 16 | 1, 0, 0, 0, 0, 0, 0].map(u32::to_le_bytes);
    fs::write(store.get_site_root().join(IMAGE_PATH), [b"BM", header.as_flattened()].concat()).unwrap();
    let build_php_save = |code: String| json!({"path": MODULE_PATH, "content": format!("<?php {code};")});
    let join_names =
        |separator| (0..100_000).map(|index| format!("a{index}")).collect::<Vec<_>>().join(separator);
    let bundle = json!({"parameters": join_names(","), "description": ""});
    let edit = json!({"path": MODULE_PATH, "old": "a", "new": "b"});
    let cases = [
        ("engine_php_load", json!({"path": "a/".repeat(MILLION)}), "at most 1024 bytes"),
        ("engine_php_load", json!({"path": "a".repeat(1000)}), "at most 255 bytes"),
        ("engine_static_load", json!({"path": "huge.txt"}), "16 MiB"),
        ("engine_php_save", build_php_save("$a;".repeat(3 * MILLION)), "up to 4 MiB"),
        ("engine_php_save", build_php_save(build_nested_text("[", "", "]")), "500 levels"),
        ("engine_php_save", build_php_save(build_nested_text("", "1", ".$a")), "500 levels"),
        ("engine_php_load", json!({"path": "units/leaf_store_card.php"}), "recursion limit"),
        (
            "engine_php_save",
            json!({"path": MODULE_PATH, "manifest": {"includes": join_names("|")}}),
            "1000 names",
        ),
        ("engine_static_save", json!({"path": STYLESHEET_PATH, "bundle": bundle}), "100 bundles"),
        ("engine_image_load", json!({"path": IMAGE_PATH}), "cannot be displayed: Memory limit"),
        (
            "engine_source_edit",
            json!({"edits": vec![edit; 20_000]}),
            "`edits` has 20000 items; the maximum is 200.",
        ),
        ("engine_search", json!({"keyword": "a".repeat(MILLION)}), "the maximum is 2000"),
        ("engine_search", json!({"keyword": "((a{999}){999}){999}", "regex": true}), "size limit"),
    ];
    check_cases(&store, cases);
}

#[test]
fn oversized_data_input_is_refused() {
    let store = Store::new_demo();
    let write_file =
        |name, text: String| fs::write(store.get_store_directory().join(name), text).map(|()| name).unwrap();
    let build_pool = |kind, sql: String| json!({"pool": [{"do": kind, "sql": sql}]});
    let build_insert =
        |file_name| json!({"pool": [{"do": "insert", "table": "brand", "rows_source": file_name}]});
    let mut repeated_parameter_pool = build_pool("select", build_nested_text("", "SELECT :A", ",:A"));
    repeated_parameter_pool["pool"][0]["params"] = json!({"A": "a".repeat(MILLION)});
    let fields: String = (0..100_000).map(|index| format!(r#""a{index}": 1,"#)).collect();
    let deep_cell = format!(r#"{{"name": {}}}"#, build_nested_text("[", "", "]"));
    let cases = [
        (json!({"pool_source": write_file("deep.json", build_nested_text("[", "", "]"))}), "recursion limit"),
        (
            json!({"pool_source": write_file("pool.json", format!("[{}0]", "0,".repeat(30 * MILLION)))}),
            "the maximum is 16 MiB",
        ),
        (build_pool("select", "SELECT 1".repeat(MILLION)), "the maximum is 1 MiB"),
        (build_pool("select", build_nested_text("(", "SELECT 1", ")")), "nest over 500 levels deep"),
        (build_pool("select", build_nested_text("", "SELECT 1 FROM ms_user", ",ms_user")), "1000 times"),
        (build_pool("select", "SELECT REPEAT('a', 400000000)".into()), "too big"),
        (repeated_parameter_pool, "64 MiB"),
        (
            build_pool("modify", build_nested_text("", "UPDATE ms_store SET price = 1", "+1")),
            "over 500 terms",
        ),
        (
            build_insert(write_file("long.csv", "name\n".to_owned() + &"a\n".repeat(10 * MILLION))),
            "at most 500000 rows",
        ),
        (
            build_insert(write_file("long.json", format!("[{}{{}}]", r#"{"pos":1},"#.repeat(2 * MILLION)))),
            "at most 500000 rows",
        ),
        (
            build_insert(write_file("wide.csv", "name".to_owned() + &",".repeat(30 * MILLION))),
            "is over 4 MiB",
        ),
        (build_insert(write_file("wide.jsonl", format!("{{{fields}}}"))), "over 4096 fields"),
        (build_insert(write_file("deep.jsonl", deep_cell)), "is a list or an object"),
    ];
    check_cases(
        &store,
        cases.map(|(arguments, expected_message)| ("engine_db_execute", arguments, expected_message)),
    );
}
