//! `shop_download`.

use std::fs;
use std::path::{Path, PathBuf};

use melbis_store_db::{Cell, Db, cells};

use super::read_config_value;
use crate::support::*;

fn get_output_directory(result: &ToolResult) -> PathBuf {
    result.data["folder"].as_str().unwrap().into()
}

#[test]
fn modules_are_downloaded_byte_for_byte_without_secrets() {
    let store = Store::new();
    let (site, password) = (store.get_site_root(), read_config_value(&store, "MELBIS_DB_USER_PASS"));
    let is_source =
        |path: &Path| path.starts_with("units") || path.starts_with("templates") || path.iter().count() == 1;
    let sources = Vec::from_iter(
        store.snapshot_site().into_iter().filter(|(path, bytes)| bytes.is_some() && is_source(path)),
    );
    for name in ["config.json.bak", ".env", "backup.zip"] {
        fs::copy(site.join("config.json"), site.join(name)).unwrap();
    }
    fs::write(site.join("export.php"), format!("<?php $password = '{password}';")).unwrap();
    fs::write(site.join("CLAUDE.md"), "Orders from the store").unwrap();

    let download = store.start_agent().call_ok("shop_download", json!({}));
    let copy = get_output_directory(&download);
    assert_eq!(
        (&download.data["action"], &download.data["files"]),
        (&json!("modules"), &json!(sources.len() + 1))
    );
    for (path, bytes) in sources {
        assert_eq!(fs::read(copy.join(&path)).ok(), bytes, "{path:?}");
    }
    assert_eq!(fs::read_to_string(copy.join("export.php")).unwrap(), "<?php $password = '<hidden secret>';");
    for name in
        ["config.json", "config.json.bak", ".env", "backup.zip", "CLAUDE.md", "core", "files", "mcp-engine"]
    {
        assert!(!copy.join(name).exists(), "{name}");
    }
    assert!(
        [".env", "backup.zip", "CLAUDE.md"].iter().all(|name| download.text.contains(name)),
        "{}",
        download.text
    );
}

#[test]
fn download_overwrites_files_preserves_others_and_validates_arguments() {
    let store = Store::new();
    fs::write(store.get_site_root().join("profiles/window.xml"), "new").unwrap();
    let target = store.get_store_directory().join("copy/profiles");
    fs::create_dir_all(&target).unwrap();
    fs::write(target.join("window.xml"), "older and longer").unwrap();
    fs::write(target.join("stale.xml"), "stale").unwrap();
    let mut agent = store.start_agent();

    assert_eq!(
        agent.call_ok("shop_download", json!({"action": "profiles", "output": "copy"})).data["files"],
        2
    );
    assert_eq!(fs::read(target.join("window.xml")).unwrap(), b"new");
    assert!(target.join("stale.xml").exists());
    fs::write(target.join("window.xml"), "NEW").unwrap();
    assert_eq!(
        agent.call_ok("shop_download", json!({"action": "profiles", "output": "copy"})).data["files"],
        2
    );
    assert_eq!(fs::read(target.join("window.xml")).unwrap(), b"new");
    assert!(
        agent.call_refused("shop_download", json!({"action": "files"}), "BAD_ARGUMENT").contains("database")
    );
    agent.call_refused("shop_download", json!({"output": "../outside"}), "ACCESS_DENIED");
    store.start_agent_as("clerk").call_refused("shop_download", json!({}), "ACCESS_DENIED");
}

#[test]
fn remote_and_local_symlinks_are_not_followed() {
    use std::os::unix::fs::symlink;
    let store = Store::new();
    symlink("../config.json", store.get_site_root().join("units/settings.php")).unwrap();
    let (copy, link_target) =
        (store.get_store_directory().join("copy"), store.get_store_directory().join("other"));
    [&copy, &link_target].iter().for_each(|directory| fs::create_dir(directory).unwrap());
    symlink(&link_target, copy.join("templates")).unwrap();

    let download = store.start_agent().call_ok("shop_download", json!({"output": "copy"}));
    assert!(copy.join("units/melbis.php").exists() && !copy.join("units/settings.php").exists());
    assert_eq!(fs::read_dir(link_target).unwrap().count(), 0);
    assert!(download.text.contains("units/settings.php (a symlink)"));
}

#[test]
fn dump_restores_every_row_and_omits_passwords_and_secrets() {
    let store = Store::new();
    let (db, secret) = (store.open_db(), read_config_value(&store, "PAYMENT_KEY"));
    let special_characters = "it's a \\ \"quote\";\r\n-- ё 🍵 {DBNICK} ?";
    db.execute_sql("UPDATE {DBNICK}_store SET descr = ? WHERE id = 1", cells![special_characters]).unwrap();
    db.execute_sql(
        "UPDATE {DBNICK}_store SET descr = ? WHERE id < 5 AND id > 1",
        cells!["long ".repeat(60_000)],
    )
    .unwrap();
    db.execute_sql("UPDATE {DBNICK}_brand SET descr = ? WHERE id = 1", cells![&secret]).unwrap();
    store.run_sql("UPDATE {DBNICK}_client SET pass = 'a-customer-password'");
    db.create_table("CREATE TABLE other_user (pass_key char(44))").unwrap();
    store.run_sql("CREATE VIEW {DBNICK}_cheap AS SELECT id FROM {DBNICK}_store WHERE price < 5");
    let key: String =
        db.query_first("SELECT pass_key FROM {DBNICK}_user WHERE id = 1", &[]).unwrap().unwrap();

    let download = store.start_agent().call_ok("shop_download", json!({"action": "database"}));
    let dump = fs::read_to_string(get_output_directory(&download).join("dump.sql")).unwrap();
    for excluded in [&secret, &key, "a-customer-password", "_mcp_", "other_user"] {
        assert!(!dump.contains(excluded), "{excluded}");
    }

    let tables = ["cheap", "store", "orders_store", "key_value", "generator", "user_event"];
    let before: Vec<Vec<Vec<Cell>>> = tables.map(|table| store.dump_table(table)).into();
    store.run_sql("DROP VIEW {DBNICK}_cheap");
    restore_dump(&db, &dump);
    assert_eq!(tables.map(|table| store.dump_table(table)).to_vec(), before);
}

/// Drops the store's tables and executes `dump`. Each statement ends with `;` at the end of a line.
fn restore_dump(db: &Db, dump: &str) {
    let tables = db
        .list_table_names()
        .unwrap()
        .into_iter()
        .filter(|name| name.starts_with("ms_") && !name.contains("_mcp_"));
    let drop_statements = Vec::from_iter(tables.map(|name| format!("DROP TABLE {name}")));
    for statement in drop_statements.iter().map(String::as_str).chain(dump.split_terminator(";\n")) {
        db.execute_untrusted(statement, &[]).unwrap_or_else(|refusal| panic!("{refusal}: {statement:.200}"));
    }
}
