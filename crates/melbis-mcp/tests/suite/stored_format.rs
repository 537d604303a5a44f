//! Stores that the release wrote in format 1 (`fixtures/format-1/`) open completely, and their changes can be undone.

use std::fs::{self, File};
use std::path::Path;

use melbis_wire::Digest;

use crate::support::*;

/// Extracts the archive `name` into `directory`, and returns its `expected.json`.
fn extract_fixture(name: &str, directory: &Path) -> Value {
    let archive = format!("{}/../../fixtures/format-1/{name}.zip", env!("CARGO_MANIFEST_DIR"));
    zip::ZipArchive::new(File::open(archive).unwrap()).unwrap().extract(directory).unwrap();
    serde_json::from_slice(&fs::read(directory.join("expected.json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_state(store: &Store, expected: &Value) {
    let digests = store.snapshot_site().into_iter().filter_map(|(path, bytes)| {
        Some((path.to_str().unwrap().replace('\\', "/"), json!(Digest::from_content(bytes?))))
    });
    assert_eq!(Value::Object(digests.collect()), expected["files"]);
    for (table, rows) in expected["tables"].as_object().unwrap() {
        assert!(json!(store.dump_table(table)) == *rows, "the rows of {table} differ");
    }
}

/// One undo reverts everything, because the first write prunes changes that are past their retention.
fn undo_all_changes(store: &Store, agent: &mut Agent, expected: &Value) {
    assert_state(store, &expected["after"]);
    let list_result = agent.call_ok("engine_change_list", json!({"diff": true}));
    assert_eq!(list_result.data["changes"], expected["changes"]);
    assert!(
        list_result.text.contains("Улюблене") && list_result.text.contains("Larch"),
        "{}",
        list_result.text
    );

    assert_eq!(store.open_db().query_rows::<u32>("SELECT format FROM {DBNICK}_mcp_state", &[]).unwrap(), [2]);

    let undone = agent.call_ok("engine_change_undo", json!({"topic": "call"}));
    assert_eq!(undone.data["undone"], json!(Vec::from_iter((1..=12).rev())));
    assert_state(store, &expected["before"]);
    agent.undo_change(&undone);
    assert_state(store, &expected["after"]);
}

#[test]
fn a_released_demo_directory_opens_and_its_changes_are_undone() {
    let store = Store::new_empty();
    let expected = extract_fixture("demo", &store.root());
    store.run_sql("INSERT INTO {DBNICK}_user_group_key (id, skey) VALUES (1, 'REGION')");
    store.run_sql(
        "INSERT INTO {DBNICK}_user_group_key_set (id, group_id, key_id, value_txt) VALUES (1, 2, 1, 'north')",
    );

    let clerk = store.start_agent_as("clerk");
    assert_eq!(clerk.session["group"]["options"], json!({"REGION": "north"}));
    assert_eq!(clerk.session["tasks"]["waiting"][0]["count"], 1);
    undo_all_changes(&store, &mut store.start_agent(), &expected);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a hosted store"]
fn a_released_mysql_store_and_its_settings_open_and_its_changes_are_undone() {
    use melbis_store_db::cells;

    let store = Store::new_hosted_without_engine();
    let (db, hosting, config_path) =
        (store.open_db(), store.hosting(), store.get_site_root().join("config.json"));
    let config = fs::read(&config_path).unwrap();
    fs::remove_dir_all(store.get_site_root()).unwrap();
    let expected = extract_fixture("hosted", &store.root());
    db.execute_sql(&format!("DROP TABLE {}", db.list_table_names().unwrap().join(", ")), &[]).unwrap();
    for statement in fs::read_to_string(store.root().join("database.sql")).unwrap().split_terminator(";\n") {
        db.execute_untrusted(statement, &[]).unwrap();
    }

    // Replace the recorded addresses and directory with this test's. The address is the salt of the key.
    fs::write(config_path, config).unwrap();
    let key = hosting.build_account("admin").key.to_public_key();
    db.execute_sql("UPDATE {DBNICK}_user SET pass_key = ? WHERE id = 1", cells![key.0]).unwrap();
    for (name, recorded, current) in [
        ("home/ShopList.ini", "/tmp/shop", store.root().display().to_string()),
        ("local/mcp/connection.ini", "http://127.0.0.1:39783", hosting.web.get_url()),
    ] {
        let file = store.root().join(name);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(recorded, &current)).unwrap();
    }
    hosting.symlink_engine();

    let mut command = store.build_command();
    command.env("MELBIS_PASSWORD_FILE", hosting.get_password_path());
    hosting.write_token("admin");
    let mut agent = Agent::start_server(command);
    agent.connect_session("upgrade");
    undo_all_changes(&store, &mut agent, &expected);
}
