//! Reversible DDL: new tables, new columns, and new or dropped indexes.

use super::*;

const CREATE_TAG: &str = "CREATE TABLE ms_tag (id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, word VARCHAR(20) NOT NULL \
    DEFAULT 'a:b?', pos INT, UNIQUE KEY word (word), KEY position (pos)) ENGINE=MyISAM";
const FILL_TAG: &str = "INSERT INTO ms_tag (word, pos) VALUES ('green', 1), ('black', 2)";
const ADD_NOTE: &str = "ALTER TABLE ms_item ADD COLUMN note VARCHAR(20) NOT NULL DEFAULT 'none' AFTER id";
const FILL_NOTE: &str = "UPDATE ms_item SET note = 'first' WHERE id = 1";
const MIXED_STATEMENTS: [&str; 7] = [
    CREATE_TAG,
    FILL_TAG,
    ADD_NOTE,
    FILL_NOTE,
    "CREATE INDEX by_note ON ms_item (note(5), price)",
    "DROP INDEX code ON ms_item",
    "UPDATE ms_item SET code = 'same'",
];

fn create_store() -> Store {
    let store = Store::new();
    create_table(
        &store,
        "item",
        "id INT NOT NULL PRIMARY KEY, code CHAR(9), price INT, UNIQUE KEY code (code), KEY price (price)",
    );
    store.run_sql("INSERT INTO ms_item VALUES (1, 'a', 10), (2, 'b', 20)");
    store
}

/// The columns, indexes and rows of the tables that the tests modify.
fn dump_schema(store: &Store) -> String {
    let db = store.open_db();
    let dump_table = |name| {
        let table = db.describe_table(&db.to_prefixed_name(name)).unwrap()?;
        let objects = db.list_schema_objects(&table).unwrap().split_off(1);
        Some(format!("{objects:?} {:?}\n", store.dump_table(name)))
    };
    ["item", "tag"].into_iter().filter_map(dump_table).collect()
}

#[test]
fn statements_are_undone_and_redone() {
    let store = create_store();
    let (before, mut agent) = (dump_schema(&store), store.start_agent());
    for statements in [
        &MIXED_STATEMENTS[..],
        &["CREATE TABLE IF NOT EXISTS ms_tag (id INT)"],
        &[CREATE_TAG, "ALTER TABLE ms_tag DROP KEY position, ADD note INT", FILL_TAG],
        &[
            "CREATE TABLE ms_tag LIKE ms_item",
            "INSERT INTO ms_tag SELECT * FROM ms_item",
            "DROP INDEX price ON ms_tag",
        ],
        &[
            "ALTER TABLE ms_item ADD (a INT NOT NULL, b TEXT NOT NULL), ADD c CHAR(3) NOT NULL FIRST, ADD KEY (a, c)",
        ],
        &[
            "ALTER TABLE ms_item ADD a DECIMAL(6,2) DEFAULT -1.5, ADD b TEXT DEFAULT ('it''s'), ADD c FLOAT DEFAULT 0.1",
        ],
        &[
            "ALTER TABLE ms_item ADD a ENUM('x', 'y') NOT NULL, ADD b DATETIME DEFAULT '2020-01-01', ADD c JSON",
        ],
        &[
            "ALTER TABLE ms_item ADD INDEX price (price, code), DROP INDEX price, ADD UNIQUE (price), ADD INDEX (price)",
        ],
        &[
            "CREATE UNIQUE INDEX pair USING BTREE ON ms_item (code, price ASC)",
            "CREATE FULLTEXT INDEX words ON ms_item (code)",
        ],
    ] {
        let write_result = execute_statements(&mut agent, statements);
        let after = dump_schema(&store);
        assert_ne!(after, before, "{statements:?}");
        let undo_result = agent.undo_change(&write_result);
        assert_eq!(dump_schema(&store), before, "{statements:?}");
        let redo_result = agent.undo_change(&undo_result);
        assert_eq!(dump_schema(&store), after, "{statements:?}");
        agent.undo_change(&redo_result);
        assert_eq!(dump_schema(&store), before, "{statements:?}");
    }
    let no_op = execute_statements(&mut agent, &["CREATE TABLE IF NOT EXISTS ms_item (id INT)"]);
    assert_eq!(no_op.data["change"], Value::Null);
}

#[test]
fn failed_pool_is_rolled_back_and_preserves_existing_objects() {
    let store = create_store();
    let (before, mut agent) = (dump_schema(&store), store.start_agent());
    for (failing_sql, code) in [
        ("CREATE TABLE ms_item (id INT)", "ALREADY_EXISTS"),
        ("ALTER TABLE ms_item ADD Price INT", "ALREADY_EXISTS"),
        ("CREATE INDEX price ON ms_item (price)", "ALREADY_EXISTS"),
        ("DROP INDEX absent ON ms_item", "NOT_FOUND"),
        ("ALTER TABLE ms_absent ADD a INT", "SQL_ERROR"),
        ("ALTER TABLE ms_item ADD a INT, DROP INDEX price, ADD UNIQUE price (code)", "SQL_ERROR"),
        ("ALTER TABLE ms_item ADD a INT, DROP COLUMN price", "IRREVERSIBLE"),
        ("ALTER TABLE ms_item ADD a DATETIME DEFAULT CURRENT_TIMESTAMP", "IRREVERSIBLE"),
        ("ALTER TABLE ms_item ADD a INT DEFAULT (price * 2)", "IRREVERSIBLE"),
        ("ALTER TABLE ms_item ADD a INT UNIQUE", "IRREVERSIBLE"),
        ("ALTER TABLE ms_item ADD CHECK (price > 0)", "IRREVERSIBLE"),
        ("DROP INDEX `PRIMARY` ON ms_item", "IRREVERSIBLE"),
        ("CREATE TABLE ms_copy (id INT) SELECT id FROM ms_item", "IRREVERSIBLE"),
        ("DROP TABLE ms_item", "IRREVERSIBLE"),
    ] {
        let result = agent
            .call_tool("engine_db_execute", build_pool(&[&MIXED_STATEMENTS[..], &[failing_sql]].concat()));
        expect_step_error(&result, code);
        assert_eq!(
            result.data["steps"].as_array().unwrap().len(),
            MIXED_STATEMENTS.len() + 1,
            "{failing_sql}"
        );
        assert_eq!(dump_schema(&store), before, "{failing_sql}");
    }
    assert_eq!(agent.call_ok("engine_change_list", json!({})).data["changes"]["rows"], json!([]));
}

#[test]
fn undo_preserves_data_and_indexes_written_since() {
    for (statements, external_sql, expected_conflict) in [
        (
            &[CREATE_TAG, FILL_TAG][..],
            "INSERT INTO ms_tag (word) VALUES ('white')",
            "table tag contains data",
        ),
        (&[ADD_NOTE], "UPDATE ms_item SET note = 'NONE' WHERE id = 2", "column item.note contains data"),
        (
            &[ADD_NOTE, FILL_NOTE],
            "UPDATE ms_item SET note = '' WHERE id = 2",
            "column item.note contains data",
        ),
        (&["ALTER TABLE ms_item ADD a INT"], "UPDATE ms_item SET a = 0", "column item.a contains data"),
        (
            &["ALTER TABLE ms_item ADD a TEXT NOT NULL"],
            "UPDATE ms_item SET a = '0'",
            "column item.a contains data",
        ),
        (&[ADD_NOTE], "CREATE INDEX later ON ms_item (note)", "column item.note is used by the index later"),
        (
            &["DROP INDEX code ON ms_item"],
            "UPDATE ms_item SET code = 'same'",
            "create index item.code (code)",
        ),
        (
            &["DROP INDEX code ON ms_item"],
            "CREATE INDEX code ON ms_item (price)",
            "index item.code exists again",
        ),
    ] {
        let store = create_store();
        let mut agent = store.start_agent();
        execute_statements(&mut agent, statements);
        store.run_sql(external_sql);
        let before = dump_schema(&store);
        let refusal = agent.call_refused("engine_change_undo", json!({"id": 1}), "CONFLICT");
        assert!(refusal.contains(expected_conflict), "{refusal}");
        assert_eq!(dump_schema(&store), before, "{statements:?}");
        let kept =
            agent.call_ok("engine_change_undo", json!({"id": 1, "skip_conflicts": true})).data["kept"].take();
        assert!(kept[0].as_str().unwrap().contains(expected_conflict), "{kept}");
        let last_change = agent.call_ok("engine_change_list", json!({"limit": 1, "diff": true}));
        assert!(!last_change.text.contains("create index"), "{}", last_change.text);
    }
}

#[test]
fn later_row_with_the_default_does_not_prevent_dropping_the_column() {
    let store = create_store();
    let mut agent = store.start_agent();
    execute_statements(&mut agent, &[ADD_NOTE]);
    execute_statements(&mut agent, &[FILL_NOTE]);
    store.run_sql("INSERT INTO ms_item (id, code, price) VALUES (3, 'c', 30)");
    agent.call_ok("engine_change_undo", json!({"topic": "test"}));
    assert_eq!(format_rows(&store, "SELECT * FROM ms_item ORDER BY id"), "1,a,10 2,b,20 3,c,30");
}

#[test]
fn dry_run_and_diff_describe_each_object() {
    let store = create_store();
    let (before, mut agent) = (dump_schema(&store), store.start_agent());
    let statements = &MIXED_STATEMENTS[..6];
    let previews = agent
        .call_ok("engine_db_execute", with_argument(build_pool(statements), "dry_run", true))
        .data["dry_run"]
        .take();
    let format_preview =
        |preview: &Value| format!("{} {}", preview["table"], preview["action"]).replace('"', "");
    assert_eq!(
        Vec::from_iter(previews.as_array().unwrap().iter().map(format_preview)),
        [
            "tag create table tag",
            "tag skipped",
            "item create column item.note",
            "item skipped",
            "item skipped",
            "item drop index item.code (code)"
        ]
    );
    assert_eq!(dump_schema(&store), before);

    execute_statements(&mut agent, statements);
    let change_list = agent.call_ok("engine_change_list", json!({"diff": true}));
    assert_eq!(get_column(&change_list.data["changes"], "state"), ["done"]);
    for line in [
        "create table tag",
        "create column item.note",
        "create index item.by_note (note, price)",
        "drop index item.code (code)",
    ] {
        assert!(change_list.text.lines().any(|actual| actual == line), "{}", change_list.text);
    }
}

#[test]
fn dry_run_skips_row_steps_that_need_the_new_schema() {
    let store = create_store();
    let mut agent = store.start_agent();
    let pool = json!({"pool": [
        build_step(CREATE_TAG),
        {"do": "insert", "table": "tag", "rows": [{"word": "green"}]},
        build_step(ADD_NOTE),
        {"do": "update", "table": "item", "key": "id", "rows": [{"id": 1, "note": "first"}]},
    ]});
    let previews =
        agent.call_ok("engine_db_execute", with_argument(pool.clone(), "dry_run", true)).data["dry_run"]
            .take();
    assert_eq!([&previews[1]["action"], &previews[3]["action"]], ["skipped"; 2]);

    let before = dump_schema(&store);
    let write_result = agent.call_ok("engine_db_execute", pool);
    assert_eq!(format_rows(&store, "SELECT word, note FROM ms_tag JOIN ms_item USING (id)"), "green,first");
    agent.undo_change(&write_result);
    assert_eq!(dump_schema(&store), before);
}

#[test]
#[cfg(target_os = "linux")]
fn crashed_pool_is_recovered() {
    use super::crashes::{kill_server, wait_for_recovery};

    let store = create_store();
    let (before, mut observer, mut writer) = (dump_schema(&store), store.start_agent(), store.start_agent());
    let mut steps = Vec::from(MIXED_STATEMENTS.map(build_step));
    steps.extend(vec![json!({"do": "select", "sql": "SELECT SLEEP(0.1)"}); 200]);
    writer.start_call("engine_db_execute", json!({"pool": steps}));
    wait_until("the last write is applied", || {
        format_rows(&store, "SELECT code FROM ms_item") == "same same"
    });
    kill_server(&store, writer);
    assert_eq!(wait_for_recovery(&store, &mut observer).data["changes"]["rows"], json!([]));
    assert_eq!(dump_schema(&store), before);
}
