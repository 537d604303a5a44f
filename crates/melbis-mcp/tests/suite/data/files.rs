//! `engine_files_*`: files attached to store elements.

use std::fs;

use super::*;

const ADD: &str = "engine_files_add";
const LOAD: &str = "engine_files_load";
const REMOVE: &str = "engine_files_remove";

/// Writes a local file and returns the `engine_files_add` entry that attaches it to `product_id`.
fn create_file_entry(store: &Store, product_id: u32, file_name: &str, bytes: impl AsRef<[u8]>) -> Value {
    fs::create_dir_all(store.get_store_directory().join("фото")).unwrap();
    fs::write(store.get_store_directory().join("фото").join(file_name), bytes).unwrap();
    json!({"entity": "store", "elem_id": product_id, "file": format!("фото/{file_name}")})
}

#[test]
fn file_is_added_loaded_and_removed_and_writes_are_undone() {
    let store = Store::new();
    let before = (store.dump_table("files_brand"), store.dump_table("files_store"), store.snapshot_site());
    let mut agent = store.start_agent();
    let mut logo = create_file_entry(&store, 1, "Новый знак.PNG", b"\x89PNG\0");
    (logo["entity"], logo["kind_key"]) = (json!("brand"), json!("kDefault"));
    let mut script = create_file_entry(&store, 1, "page.php", "<?php");
    script["real_name"] = json!("Manual");
    let added =
        agent.call_ok(ADD, json!({"files": [logo, script, create_file_entry(&store, 1, "empty.txt", "")]}));

    let time = query_scalar(&store, "SELECT upload_time FROM ms_files_brand WHERE id = 2");
    let directory =
        format!("files/{}/{}_{}/{}_{}", &time[..4], &time[5..7], &time[8..10], &time[11..13], &time[14..16]);
    let path = format!("{directory}/files_brand_1_2.png");
    let expected_rows = json!([
        ["brand", 1, 2, "kDefault", "Новый знак.PNG", path, 5, 2],
        ["store", 1, 1, "kBase", "Manual", format!("{directory}/files_store_1_1"), 5, 1],
        ["store", 1, 2, "kBase", "empty.txt", format!("{directory}/files_store_1_2.txt"), 0, 2],
    ]);
    assert_eq!(added.data["files"]["rows"], expected_rows);
    assert_eq!(fs::read(store.get_site_root().join(&path)).unwrap(), b"\x89PNG\0");
    assert_eq!(query_scalar(&store, "SELECT upload_ok FROM ms_files_brand WHERE id = 2"), "1");

    let selectors = json!([{"entity": "brand", "elem_id": 1}, {"entity": "brand", "id": 2}, {"entity": "store", "id": 2}, {"entity": "store", "id": 99}]);
    let loaded = agent.call_ok(LOAD, json!({"files": selectors})).data;
    assert_eq!(
        (&loaded["total"], &loaded["sent"], &loaded["folder"]),
        (&json!(3), &json!(3), &json!(store.get_store_directory()))
    );
    assert_eq!(
        loaded["files"]["rows"][1],
        json!(["brand", 2, 1, "kDefault", "Новый знак.PNG", 2, 5, path, "ok"])
    );
    assert_eq!(fs::read(store.get_store_directory().join(&path)).unwrap(), b"\x89PNG\0");

    let attached = store.dump_table("files_brand");
    let removed = agent.call_ok(REMOVE, json!({"files": [{"entity": "brand", "id": 2}, {"entity": "brand", "id": 2}, {"entity": "store", "id": 99}]}));
    assert_eq!(removed.data["removed"], 1);
    assert!(!store.get_site_root().join(&path).exists() && store.dump_table("files_brand").len() == 1);
    agent.undo_change(&removed);
    assert_eq!(store.dump_table("files_brand"), attached);
    agent.undo_change(&added);
    assert_eq!(
        (store.dump_table("files_brand"), store.dump_table("files_store"), store.snapshot_site()),
        before
    );
}

#[test]
fn row_without_file_is_reported_as_missing() {
    let store = Store::new();
    store.run_sql("INSERT INTO ms_files_store (id, elem_id, file_name) VALUES (1, 1, 'gone.png'), (2, 1, '../../../../index.php'), (3, 1, '')");
    let loaded =
        store.start_agent().call_ok(LOAD, json!({"files": [{"entity": "store", "elem_id": 1}]})).data;
    assert_eq!(get_column(&loaded["files"], "state"), ["missing"; 3]);
    assert_eq!((&loaded["total"], &loaded["sent"]), (&json!(3), &json!(0)));
}

#[test]
fn invalid_entry_fails_request_atomically() {
    let store = Store::new();
    let before = store.snapshot_site();
    let mut agent = store.start_agent();
    let valid_entry = create_file_entry(&store, 1, "a.jpg", "a");
    for (field, value, code, expected_message) in [
        ("entity", json!("currency"), "NOT_FOUND", "Valid entities: brand"),
        ("entity", json!("u_store"), "NOT_FOUND", "not an entity"),
        ("entity", json!(null), "BAD_ARGUMENT", "entity"),
        ("elem_id", json!(999), "NOT_FOUND", "no store with id 999"),
        ("kind_key", json!("kNone"), "BAD_ARGUMENT", "kGallery"),
        ("real_name", json!("x".repeat(256)), "BAD_ARGUMENT", "real_name"),
        ("file", json!("absent.jpg"), "LOCAL_FILE", "absent.jpg"),
        ("file", json!("../site/index.php"), "ACCESS_DENIED", "outside"),
    ] {
        let mut invalid_entry = valid_entry.clone();
        invalid_entry[field] = value;
        let refusal = agent.call_refused(ADD, json!({"files": [valid_entry, invalid_entry]}), code);
        assert!(refusal.contains(expected_message), "{refusal}");
    }
    for tool in [ADD, LOAD, REMOVE] {
        agent.call_refused(tool, json!({}), "BAD_ARGUMENT");
        agent.call_refused(tool, json!({"files": [{"entity": "store"}]}), "BAD_ARGUMENT");
    }
    for tool in [LOAD, REMOVE] {
        agent.call_refused(tool, json!({"files": [{"entity": "nothing", "id": 1}]}), "NOT_FOUND");
    }
    lock_table_as_desktop_app(&store, "files_store");
    agent.call_refused(ADD, json!({"files": [valid_entry]}), "TABLE_BUSY");
    agent.call_refused(REMOVE, json!({"files": [{"entity": "store", "id": 1}]}), "TABLE_BUSY");
    assert_eq!(agent.call_ok(LOAD, json!({"files": [{"entity": "store", "id": 1}]})).data["total"], 0);
    assert_eq!((store.dump_table("files_store"), store.snapshot_site()), (vec![], before));
}

#[test]
fn adding_500_files_takes_one_call_and_retry_is_idempotent() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let format_name = |index: u32| format!("Чай № {index} (вид сбоку).jpg");
    // The total size exceeds the request limit of 8 MiB.
    let generate_bytes = |index: u32| index.to_be_bytes().repeat(if index < 3 { 1 << 20 } else { 500 });
    let mut entries: Vec<_> = (0..500)
        .map(|index| create_file_entry(&store, index % 250 + 1, &format_name(index), generate_bytes(index)))
        .collect();
    let write_files_source = |entries: &[Value]| {
        fs::write(
            store.get_store_directory().join("photos.jsonl"),
            entries.iter().map(|entry| format!("{entry}\n")).collect::<String>(),
        )
        .unwrap();
        json!({"files_source": "photos.jsonl"})
    };
    entries[499]["elem_id"] = json!(999);
    assert!(
        agent
            .call_refused(ADD, write_files_source(&entries), "NOT_FOUND")
            .contains("Added before this: the first 252 of 500")
    );

    entries[499]["elem_id"] = json!("250");
    // Only slow calls send progress notifications, so block this one on the writer lock.
    let other_writer = store.open_db();
    assert!(other_writer.acquire_lock("writer", TEST_TIMEOUT).unwrap());
    let call_id = agent.send_request(
        "tools/call",
        json!({"name": ADD, "arguments": write_files_source(&entries), "_meta": {"progressToken": "photos"}}),
    );
    agent.call_method("ping", json!({}));
    std::thread::sleep(std::time::Duration::from_millis(600));
    other_writer.release_lock("writer").unwrap();
    let added = agent.finish_call(call_id).data;
    assert_eq!((&added["added"], &added["already_there"]), (&json!(248), &json!(252)));
    assert!(agent.pending_messages.iter().any(|message| message["params"]["total"] == 500));
    let all_files: Value =
        serde_json::from_slice(&fs::read(added["all_files"].as_str().unwrap()).unwrap()).unwrap();
    assert_eq!(get_column(&all_files, "real_name"), (0..500).map(format_name).collect::<Vec<_>>());
    assert_eq!(query_scalar(&store, "SELECT CONCAT(COUNT(*), ' ', MAX(pos)) FROM ms_files_store"), "500 2");

    let selectors: Vec<_> = (1..=250).map(|id| json!({"entity": "store", "elem_id": id})).collect();
    assert_eq!(agent.call_ok(LOAD, json!({"files": selectors})).data["sent"], 500);
    for (index, path) in (0..).zip(get_column(&all_files, "path")) {
        assert!(
            fs::read(store.get_store_directory().join(path.as_str().unwrap())).unwrap()
                == generate_bytes(index),
            "{path}"
        );
    }

    let other_entry = create_file_entry(&store, 250, &format_name(499), generate_bytes(498));
    assert_eq!(
        agent.call_ok(ADD, json!({"files": [other_entry, other_entry]})).data["added"],
        1,
        "a file with different content must be added"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn removed_file_is_not_served_until_undo() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let added =
        agent.call_ok(ADD, json!({"files": [create_file_entry(&store, 1, "invoice.pdf", "%PDF-1.7")]}));
    let (path, before) = (get_column(&added.data["files"], "path").remove(0), store.snapshot_site());
    let url = format!("/{}", path.as_str().unwrap());
    let get_status =
        |agent: &mut Agent, url: &str| agent.call_ok("shop_page", json!({"url": url})).data["status"].take();
    let delete_with_orphans = json!([build_modify("DELETE FROM ms_store WHERE id = 1"), {"do": "clear_dependent", "table": "store"}]);
    for (tool, arguments) in [
        (REMOVE, json!({"files": [{"entity": "store", "id": 1}]})),
        (EXECUTE, json!({"pool": [build_modify("DELETE FROM ms_files_store")]})),
        (EXECUTE, json!({"pool": delete_with_orphans})),
    ] {
        let removed = agent.call_ok(tool, arguments);
        assert_eq!(get_status(&mut agent, &url), 404);
        let renamed = store.snapshot_site().into_keys().find(|path| !before.contains_key(path)).unwrap();
        assert_eq!(get_status(&mut agent, &format!("/{}", renamed.display())), 403);
        agent.undo_change(&removed);
        assert_eq!(get_status(&mut agent, &url), 200);
        assert!(store.snapshot_site() == before);
    }
}

#[test]
fn file_shared_with_other_row_stays_public() {
    let store = Store::new();
    store.run_sql("INSERT INTO ms_files_brand (id, elem_id, file_name, upload_time) SELECT 2, 2, file_name, upload_time FROM ms_files_brand");
    let before = store.snapshot_site();
    let removed = store.start_agent().call_ok(REMOVE, json!({"files": [{"entity": "brand", "id": 1}]}));
    assert!(removed.text.contains("stays public") && store.snapshot_site() == before, "{removed:?}");
}

#[test]
fn stripped_extension_is_reported() {
    let store = Store::new();
    let added = store
        .start_agent()
        .call_ok(ADD, json!({"files": [create_file_entry(&store, 1, "logo.svg", "<svg/>")]}));
    assert!(added.text.contains(".svg file is stored without its extension"), "{added:?}");
}

#[test]
#[cfg(unix)]
fn file_behind_symlink_is_detached_and_reported_as_public() {
    let store = Store::new();
    fs::rename(store.get_site_root().join("files"), store.root().join("uploads")).unwrap();
    std::os::unix::fs::symlink(store.root().join("uploads"), store.get_site_root().join("files")).unwrap();
    let removed = store.start_agent().call_ok(REMOVE, json!({"files": [{"entity": "brand", "id": 1}]}));
    assert!(removed.data["removed"] == 1 && removed.text.contains("stays public"), "{removed:?}");
}
