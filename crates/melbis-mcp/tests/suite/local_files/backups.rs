//! A tool backs up a local file before overwriting it, if the file differs from the last written content.

use std::fs;
use std::path::Path;

use crate::support::*;

fn read_text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn build_select_to_file(output: &str) -> Value {
    json!({"do": "select", "sql": "SELECT id FROM ms_brand", "output": output})
}

#[test]
fn every_tool_backs_up_edited_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for (tool, arguments, name) in [
        ("shop_download", json!({"output": "copy"}), "copy/robots.txt"),
        ("shop_download", json!({"action": "database", "output": "copy"}), "copy/dump.sql"),
        ("engine_whole_load", json!({"path": "robots.txt", "output": "robots.txt"}), "robots.txt"),
        (
            "engine_files_load",
            json!({"files": [{"entity": "brand", "id": 1}]}),
            "files/2026/09_01/09_30/files_brand_1_1.png",
        ),
        ("engine_db_select", json!({"pool": [build_select_to_file("brands.jsonl")]}), "brands.jsonl"),
        ("engine_map_tree", json!({"output": "tree.txt"}), "tree.txt"),
        ("tool_export", json!({"output": "tools.zip"}), "tools.zip"),
    ] {
        let path = store.get_store_directory().join(name);
        assert!(!agent.call_ok(tool, arguments.clone()).text.contains("Backup"), "{tool}");
        for (edit, extension) in [("first edit", "bak"), ("second edit", "2.bak")] {
            fs::write(&path, edit).unwrap();
            let (result, backup) =
                (agent.call_ok(tool, arguments.clone()), path.with_added_extension(extension));
            assert!(
                result.text.contains(backup.file_name().unwrap().to_str().unwrap()),
                "{tool}: {result:?}"
            );
            assert_eq!(read_text(backup), edit);
            assert_ne!(fs::read(&path).unwrap(), edit.as_bytes());
        }
        assert_eq!(read_text(path.with_added_extension("bak")), "first edit");
    }
}

#[test]
fn unedited_file_is_overwritten_without_backup_by_later_process() {
    let store = Store::new();
    store.start_agent().call_ok("shop_download", json!({"output": "copy"}));
    fs::write(store.get_site_root().join("robots.txt"), "newer").unwrap();
    assert_eq!(store.start_agent().call_ok("shop_download", json!({"output": "copy"})).text, "");
    assert_eq!(read_text(store.get_store_directory().join("copy/robots.txt")), "newer");
    assert!(!store.get_store_directory().join("copy/robots.txt.bak").exists());
}

#[test]
fn select_backs_up_user_created_file() {
    let store = Store::new();
    fs::write(store.get_store_directory().join("prices.csv"), "code,price").unwrap();
    let result = store
        .start_agent()
        .call_ok("engine_db_select", json!({"pool": [build_select_to_file("prices.csv")]}));
    assert!(result.text.contains("prices.csv.bak"), "{result:?}");
    assert_eq!(read_text(store.get_store_directory().join("prices.csv.bak")), "code,price");
}

#[test]
fn steps_never_share_output_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let build_select =
        |value: u32| json!({"do": "select", "sql": format!("SELECT {value} AS n"), "big": true});
    let result = agent.call_ok(
        "engine_db_select",
        json!({"pool": [with_argument(build_select(1), "name", "step2"), build_select(2)]}),
    );
    let contents = [0, 1].map(|index| read_text(result.data["steps"][index]["file"].as_str().unwrap()));
    assert_eq!(contents, ["{\"n\":\"1\"}\n", "{\"n\":\"2\"}\n"]);

    let refused = agent.call_tool(
        "engine_db_select",
        json!({"pool": [build_select_to_file("a.jsonl"), build_select_to_file("./a.jsonl")]}),
    );
    assert!(refused.data["steps"][0]["error"].as_str().unwrap().starts_with("BAD_ARGUMENT"), "{refused:?}");
}
