//! No tool result or local copy contains a secret of `config.json` or a password hash.

use std::fs;

use crate::support::*;

const SECRET: &str = "q7Zk3vXw9TbN5mRc";
const SCRIPT: &str = "templates/default/statics/site/pay.js";
const MASKED_SCRIPT: &str = "const paymentKey = '<hidden secret>';";
/// A store's password hashes have no identifying prefix.
const HASH: &str = "5f4dcc3b5aa765d61d8327deb882cf99";

fn create_store(secret: &str) -> Store {
    let store = Store::new();
    store.set_config("PAYMENT_KEY", secret);
    fs::write(store.get_site_root().join(SCRIPT), format!("const paymentKey = '{secret}';")).unwrap();
    store
}

fn build_pool(sql: &str) -> Value {
    json!({"pool": [{"do": "select", "sql": sql}]})
}

#[test]
fn a_search_cannot_guess_a_secret_by_prefix() {
    let store = create_store(SECRET);
    let mut agent = store.start_agent();
    let mut find_files = |arguments: Value| agent.call_ok("engine_search", arguments).data["files"].take();
    assert_eq!(find_files(json!({"keyword": "z0z0z"})), json!([]));
    assert_eq!(find_files(json!({"keyword": "q7Zk3"})), json!([]));
    assert_eq!(find_files(json!({"keyword": "= 'q[0-9]", "regex": true})), json!([]));
    let [correct_guess, wrong_guess] = ["q7Zk3", "z0z0z"]
        .map(|guess| find_files(json!({"keyword": format!("{guess}|<hidden s"), "regex": true})));
    assert_eq!(correct_guess, wrong_guess);
    assert_eq!(find_files(json!({"keyword": "paymentKey"}))[0]["path"], format!("./../{SCRIPT}"));
}

#[test]
fn an_edit_cannot_guess_a_secret_by_prefix() {
    let store = create_store(SECRET);
    let mut agent = store.start_agent();
    for guess in ["'q7Zk3", "'z0z0z"] {
        let edits = json!({"edits": [{"path": SCRIPT, "old": guess, "new": "'"}]});
        agent.call_refused("engine_source_edit", edits, "NOT_FOUND");
    }
}

#[test]
fn syntax_error_does_not_leak_a_secret_prefix() {
    let store = create_store(SECRET);
    let line = format!("$first = 1; /* {} */ $key = '{SECRET}';", "x".repeat(164));
    fs::write(store.get_site_root().join("pay.php"), format!("<?php\n{line}\n")).unwrap();
    let edits = json!({"edits": [{"path": "pay.php", "old": "$first = 1;", "new": "$first = ;"}]});
    let refusal = store.start_agent().call_refused("engine_source_edit", edits, "SYNTAX_ERROR");
    assert!(refusal.contains("$first = ;") && !refusal.contains(&SECRET[..3]), "{refusal}");
}

#[test]
fn local_copies_are_masked() {
    let store = create_store(SECRET);
    let mut agent = store.start_agent();
    agent.call_ok("engine_whole_load", json!({"path": SCRIPT, "output": "pay.js"}));
    agent.call_ok("shop_download", json!({"output": "copy"}));
    for copy in ["pay.js".to_owned(), format!("copy/{SCRIPT}")] {
        assert_eq!(fs::read_to_string(store.get_store_directory().join(copy)).unwrap(), MASKED_SCRIPT);
    }
}

#[test]
fn short_secret_is_masked_only_at_token_boundaries() {
    for secret in ["k7Qz9x", "42"] {
        let store = create_store(secret);
        fs::write(store.get_site_root().join("robots.txt"), "width: 1420px").unwrap();
        let mut agent = store.start_agent();
        assert_eq!(agent.call_ok("engine_static_load", json!({"path": SCRIPT})).text, MASKED_SCRIPT);
        assert_eq!(agent.call_ok("engine_static_load", json!({"path": "robots.txt"})).text, "width: 1420px");
        let rows = agent.call_ok("engine_db_select", build_pool("SELECT id FROM ms_store WHERE id = 42"));
        assert_eq!(rows.data["steps"][0]["data"], json!([{"id": "42"}]));
    }
}

#[test]
fn password_columns_are_omitted_from_select_star_and_rejected_in_expressions() {
    let store = Store::new();
    store.run_sql("ALTER TABLE ms_user ADD COLUMN pass CHAR(100)");
    let mut agent = store.start_agent();
    for table in ["ms_client", "ms_user"] {
        store.run_sql(&format!("UPDATE {table} SET pass = '{HASH}'"));
        let selected =
            agent.call_ok("engine_db_select", build_pool(&format!("SELECT * FROM {table} WHERE id = 1")));
        let row = &selected.data["steps"][0]["data"][0];
        assert!(row["login"].is_string() && row.get("pass").is_none(), "{row}");
        for sql in ["SELECT UPPER(c.pass) AS value FROM TABLE c", "SELECT id FROM TABLE WHERE pass LIKE '5%'"]
        {
            let result = agent.call_tool("engine_db_select", build_pool(&sql.replace("TABLE", table)));
            let error = result.data["steps"][0]["error"].as_str().unwrap();
            assert!(error.starts_with("ACCESS_DENIED"), "{error}");
        }
    }
}

#[test]
fn previews_and_diffs_leak_no_hash_or_truncated_secret() {
    let store = create_store(SECRET);
    store.run_sql(&format!("UPDATE ms_client SET pass = '{HASH}'"));
    store.run_sql(&format!("UPDATE ms_brand SET descr = '{}{SECRET}' WHERE id = 1", "x".repeat(112)));
    let mut agent = store.start_agent();
    let steps = ["client", "brand"]
        .map(|table| json!({"do": "modify", "sql": format!("DELETE FROM ms_{table} WHERE id = 1")}));
    let preview = agent.call_ok("engine_db_execute", json!({"pool": steps, "dry_run": true}));
    agent.call_ok("engine_db_execute", json!({"pool": steps}));
    for result in [preview, agent.call_ok("engine_change_list", json!({"diff": true}))] {
        let text = json!(result.blocks).to_string();
        assert!(
            text.contains("customer1@") && !text.contains(&HASH[..8]) && !text.contains(&SECRET[..4]),
            "{text}"
        );
    }
}
