//! Schema inspection, `select` steps and result files.

use std::fs;

use super::*;

#[test]
fn table_list_and_description_reflect_current_schema() {
    let store = Store::new();
    let mut agent = store.start_agent();
    store.run_sql("CREATE VIEW other_names AS SELECT name FROM ms_brand");
    let table_names = agent.call_ok("engine_db_tables", json!({"reload": true})).data["tables"].to_string();
    assert!(
        table_names.contains("\"ms_store\"")
            && table_names.contains("other_names")
            && !table_names.contains("_mcp_")
    );

    for name in ["brand", "ms_brand", "_brand", "{DBNICK}_brand"] {
        let brand = agent.call_ok("engine_db_tables", json!({"name": name})).data;
        assert_eq!((&brand["name"], &brand["gen"]), (&json!("ms_brand"), &json!(true)));
        assert_eq!(brand["engine"], if is_mysql(&store) { "MyISAM" } else { "SQLite" });
        assert_eq!(brand["columns"]["rows"][0], json!(["id", "int unsigned", "PRI"]));
        assert_eq!(brand["columns"]["rows"][2], json!(["name", "char(255)", ""]));
    }
    assert_eq!(agent.call_ok("engine_db_tables", json!({"name": "store_info"})).data["gen"], false);
    assert_eq!(agent.call_ok("engine_db_tables", json!({"name": "other_names"})).data["engine"], "VIEW");
    assert!(
        agent
            .call_refused("engine_db_tables", json!({"name": "brands"}), "NOT_FOUND")
            .contains("Similar: brand")
    );
}

#[test]
fn pool_returns_result_per_step() {
    let store = Store::new();
    let pool = json!([
        {"do": "select", "name": "one", "sql": "SELECT id, name, price FROM {DBNICK}_store WHERE id = :ID;", "params": {"id": 1}},
        {"do": "select", "sql": "SELECT id FROM `{DBNICK}_store` WHERE id = 0", "big": "false", "output": "", "params": null},
    ]);
    let mut result = store.start_agent().call_ok(SELECT, json!({"pool": pool.to_string()})).data;
    assert!(result["ms"].take().is_u64());
    let expected_steps = json!([
        {"num": 1, "do": "select", "name": "one", "rows": 1, "data": [{"id": "1", "name": "Sencha, 50 g", "price": "4.50"}]},
        {"num": 2, "do": "select", "rows": 0, "data": []},
    ]);
    assert_eq!(
        result,
        json!({"ok": true, "steps": expected_steps, "changed": [], "unlocked": [], "ms": null})
    );
}

#[test]
fn values_round_trip_exactly() {
    let store = Store::new();
    let table_definition = "CREATE TABLE ms_exact (id BIGINT NOT NULL PRIMARY KEY, sum DECIMAL(12,4), at DATETIME, raw BLOB, word VARCHAR(9))";
    store.open_db().create_table(table_definition).unwrap();
    let rows = json!([
        {"id": "1", "sum": null, "at": null, "raw": null, "word": null},
        {"id": "9007199254740993", "sum": "12345678.1000", "at": "2027-03-08 09:05:41", "raw": {"base64": "/wAB"}, "word": ""},
    ]);
    let mut agent = store.start_agent();
    agent.execute_pool(json!([{"do": "insert", "table": "exact", "rows": rows}]));
    assert_eq!(agent.select_rows("SELECT * FROM ms_exact ORDER BY id"), rows);
    assert_eq!(
        agent.select_rows("SELECT a.id, b.id FROM ms_brand a, ms_brand b WHERE a.id = 1 AND b.id = 2"),
        json!([{"id": "1", "id:2": "2"}])
    );
}

#[test]
fn placeholders_are_not_substituted_in_literals_or_comments() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let sql = "SELECT ':N {DBNICK}' AS a, \"it's\" AS b, 'x\\\\' AS c, '\\':N?' AS d, :n AS e, 1--1 AS f, -- :GONE '\n \
               /* :GONE ; */ :T AS g # '\n FROM {DBNICK}_brand WHERE id = :N";
    let step = agent
        .run_read_step(json!({"do": "select", "sql": sql, "params": {"N": 2, "t": "'; -- \\", "unused": 1}}));
    let expected_row = json!({"a": ":N {DBNICK}", "b": "it's", "c": "x\\", "d": "':N?", "e": "2", "f": "2", "g": "'; -- \\"});
    assert_eq!(step["data"], json!([expected_row]));
    let sql = "SELECT id FROM ms_store WHERE price * 2 > :LEAST ORDER BY id LIMIT :ROWS";
    let step = agent.run_read_step(json!({"do": "select", "sql": sql, "params": {"least": 8.5, "rows": 1}}));
    assert_eq!(step["data"], json!([{"id": "1"}]), "numbers are bound as numbers");

    for (sql, params, code) in [
        ("SELECT :MISSING", json!({}), "BAD_ARGUMENT"),
        ("SELECT 1 IN (:IDS)", json!({"ids": [1, 2]}), "BAD_ARGUMENT"),
        ("SELECT :A", json!({"a": 1, "A": 2}), "BAD_ARGUMENT"),
        ("SELECT :A", json!({"a": 1.234_567_890_123_456_7e25}), "BAD_ARGUMENT"),
        (" -- nothing", json!({}), "BAD_ARGUMENT"),
        ("SELECT ?", json!({}), "SQL_ERROR"),
        ("SELECT 'open", json!({}), "SQL_ERROR"),
        ("SELECT nothing FROM ms_brand", json!({}), "SQL_ERROR"),
    ] {
        agent.expect_step_error(SELECT, json!([{"do": "select", "sql": sql, "params": params}]), code);
    }
    agent.expect_step_error(SELECT, json!([build_select(&"SELECT 1 ".repeat(200_000))]), "TOO_LARGE");
}

#[test]
fn all_read_only_statement_types_are_supported() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for (sql, expected) in [
        ("/* why */ WITH cheap AS (SELECT name FROM ms_store WHERE id = 1) SELECT * FROM cheap", "Sencha"),
        ("SELECT REPLACE(name, 'S', 'Z') FROM ms_store WHERE id = 1 UNION SELECT 'x'", "Zencha"),
        ("EXPLAIN SELECT * FROM ms_store WHERE id = 1", "ms_store"),
        ("SHOW TABLES", "ms_brand"),
        ("SHOW TABLES LIKE 'ms_top%'", "ms_topic_store"),
        ("SHOW COLUMNS FROM ms_user", "is_blocked"),
        ("DESCRIBE {DBNICK}_store", "decimal(10,2)"),
        ("SHOW INDEX FROM ms_store", "code_prov"),
        ("SHOW CREATE TABLE ms_brand", "CREATE TABLE"),
    ] {
        let rows = agent.select_rows(sql).to_string();
        assert!(rows.contains(expected), "{sql}: {rows}");
    }
    let placeholder_step = json!({"do": "select", "sql": "SHOW COLUMNS FROM :T", "params": {"T": "ms_user"}});
    let refusal = agent.expect_step_error(SELECT, json!([placeholder_step]), "SQL_ERROR");
    assert!(is_mysql(&store) || refusal.contains("no placeholders"), "{refusal}");
}

fn read_result_lines(step: &Value) -> Vec<Value> {
    let text = fs::read_to_string(step["file"].as_str().unwrap()).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn large_results_are_written_to_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let large_sql = "SELECT a.id, b.name FROM ms_store a, ms_store b WHERE a.id <= 20 AND b.id <= 300 ORDER BY a.id, b.id";
    assert!(
        agent
            .expect_step_error(SELECT, json!([build_select(large_sql)]), "TOO_LARGE")
            .contains("\"big\": true")
    );
    let queries_directory = std::path::Path::new(agent.session["folder"].as_str().unwrap()).join("queries");
    assert_eq!(
        fs::read_dir(&queries_directory).into_iter().flatten().count(),
        0,
        "a failed step left a file"
    );

    let step = agent.run_read_step(json!({"do": "select", "name": "pairs", "sql": large_sql, "big": true}));
    assert!(step["file"].as_str().unwrap().ends_with(".pairs.jsonl") && step.get("data").is_none());
    assert_eq!((step["rows"].clone(), read_result_lines(&step).len()), (json!(6000), 6000));
    assert_eq!(step["head"][0], r#"{"id":"1","name":"Sencha, 50 g"}"#);
    assert_eq!(step["head"].as_array().unwrap().len(), 3);

    let wide_step = agent.run_read_step(build_select("SELECT * FROM ms_store ORDER BY id"));
    assert_eq!(read_result_lines(&wide_step)[15]["name"], "Жасминовый жемчуг, 50 g");
    assert_eq!(wide_step["head"][2].as_str().unwrap().chars().count(), 300);
    assert!(wide_step["head"][2].as_str().unwrap().starts_with(r#"{"id":"3","#));

    // Each result is within the inline size limit, but their total exceeds it.
    let result = agent.call_ok(SELECT, json!({"pool": vec![build_select("SELECT name FROM ms_store"); 5]}));
    assert!(result.data["steps"][0]["data"].is_array());
    assert_eq!(read_result_lines(&result.data["steps"][4]).len(), 302);
}

#[test]
fn output_file_is_replaced_atomically() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let build_output_step = |output: &str, sql: &str| json!({"do": "select", "sql": sql, "output": output});
    let file = store.get_store_directory().join("out/ids.jsonl");
    agent.run_read_step(build_output_step("out/ids.jsonl", "SELECT id FROM ms_brand WHERE id = 1"));
    agent.expect_step_error(
        SELECT,
        json!([build_output_step("out/ids.jsonl", "SELECT nothing")]),
        "SQL_ERROR",
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"id\":\"1\"}\n");
    agent.run_read_step(build_output_step("out/ids.jsonl", "SELECT id FROM ms_brand WHERE id = 0"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "");

    agent.expect_step_error(
        SELECT,
        json!([build_output_step("../outside.jsonl", "SELECT 1")]),
        "ACCESS_DENIED",
    );
    agent.expect_step_error(SELECT, json!([build_output_step("out", "SELECT 1")]), "LOCAL_FILE");

    let queries_directory = std::path::Path::new(agent.session["folder"].as_str().unwrap()).join("queries");
    fs::write(queries_directory, "a regular file instead of the directory").unwrap();
    let big_step = json!({"do": "select", "sql": "SELECT 1", "big": true});
    agent.expect_step_error(SELECT, json!([big_step]), "LOCAL_FILE");
    let write_result =
        agent.execute_pool(json!([build_modify("UPDATE ms_brand SET pos = 99"), big_step])).data;
    assert!(
        write_result["change"].is_u64() && write_result["steps"][1]["not_saved"].is_string(),
        "{write_result}"
    );
}

#[test]
fn pool_is_accepted_inline_or_from_file() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let write_pool_source = |bytes: &[u8]| {
        fs::write(store.get_store_directory().join("pool.json"), bytes).unwrap();
        json!({"pool_source": "pool.json"})
    };
    let result = agent.call_ok(
        SELECT,
        write_pool_source("\u{feff}[{\"do\": \"select\", \"sql\": \"SELECT 'ё' AS a\"}]\r\n".as_bytes()),
    );
    assert_eq!(result.data["steps"][0]["data"], json!([{"a": "ё"}]));
    for bytes in [&b"[\xff]"[..], b"[\0]", b"[{\"do\":", b"{\"pool\": []}", b"[1]"] {
        agent.call_refused(SELECT, write_pool_source(bytes), "LOCAL_FILE");
    }
    agent.call_refused(SELECT, json!({"pool_source": "absent.json"}), "LOCAL_FILE");
    for arguments in [
        json!({}),
        json!({"pool": []}),
        json!({"pool": [build_select("SELECT 1")], "pool_source": "pool.json"}),
    ] {
        agent.call_refused(SELECT, arguments, "BAD_ARGUMENT");
    }
    agent.call_refused(SELECT, json!({"pool": vec![build_select("SELECT 1"); 10_001]}), "TOO_LARGE");
    for step in [
        json!({"do": "drop"}),
        json!({"sql": "SELECT 1"}),
        json!({"do": "select"}),
        json!({"do": "select", "sql": "SELECT 1", "limit": 1}),
    ] {
        agent.expect_step_error(SELECT, json!([build_select("SELECT 1"), step]), "BAD_ARGUMENT");
    }
}

#[test]
fn slow_statement_times_out() {
    let store = Store::new();
    let mut agent = store.start_agent();
    let slow_sql = "SELECT MAX(a.id + b.id + c.id + d.id + e.id) FROM ms_store a, ms_store b, ms_store c, ms_store d, ms_store e";
    for sql in [slow_sql, "SELECT SLEEP(1000)"] {
        agent.expect_step_error(SELECT, json!([{"do": "select", "sql": sql, "timeout": 1}]), "TIMEOUT");
    }
    agent.expect_step_error(
        SELECT,
        json!([{"do": "select", "sql": "SELECT 1", "timeout": 301}]),
        "BAD_ARGUMENT",
    );
    assert_eq!(agent.select_rows("SELECT 1 AS a"), json!([{"a": "1"}]));
}

#[test]
fn store_secrets_are_masked_in_result_file() {
    let store = Store::new();
    store.set_config("PAYMENT_KEY", "live-key-0123456789");
    store.run_sql("UPDATE ms_brand SET descr = 'uses live-key-0123456789' WHERE id = 1");
    let step = store.start_agent().run_read_step(
        json!({"do": "select", "sql": "SELECT descr FROM ms_brand WHERE id = 1", "big": true}),
    );
    assert_eq!(read_result_lines(&step), [json!({"descr": "uses <hidden secret>"})]);
}

#[test]
fn each_tool_requires_its_permission() {
    let store = Store::new();
    let mut clerk = store.start_agent_as("clerk");
    for tool in
        "db_tables db_select db_execute db_locks db_unlocks files_add files_load files_remove".split(' ')
    {
        clerk.call_refused(&format!("engine_{tool}"), json!({}), "ACCESS_DENIED");
    }
}

#[test]
fn unprefixed_table_error_includes_prefix_hint() {
    let store = Store::new();
    let result = store
        .start_agent()
        .call_tool("engine_db_select", json!({"pool": [{"do": "select", "sql": "SELECT * FROM store"}]}));
    let error = result.data["steps"][0]["error"].as_str().unwrap();
    assert!(error.starts_with("SQL_ERROR: ") && error.contains("{DBNICK}_name"), "{error}");
}
