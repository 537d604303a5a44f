//! Journaling, dry runs and refusals of `modify` steps.

use melbis_store_db::{Dialect, TableLock};

use super::*;

const TERM_COUNT: usize = 490;
const ITEMS_SQL: &str = "SELECT id, name, price, how FROM ms_item ORDER BY id";
const INITIAL_ITEMS: &str = "1,tea,10.00,5 2,Ёлка,11.00,7 3,cup,2.50,0";

fn create_store_with_items() -> Store {
    let store = Store::new();
    create_table(
        &store,
        "item",
        "id INT UNSIGNED NOT NULL, name CHAR(20) NOT NULL DEFAULT '', price DECIMAL(10,2) NOT NULL DEFAULT 0, \
         how INT NOT NULL DEFAULT 0, code INT NULL, PRIMARY KEY (id), UNIQUE KEY code (code)",
    );
    create_table(
        &store,
        "offer",
        "id INT UNSIGNED NOT NULL AUTO_INCREMENT, item INT, cost DECIMAL(10,2), PRIMARY KEY (id)",
    );
    store.run_sql(
        "INSERT INTO ms_item VALUES (1, 'tea', 10, 5, 1), (2, 'Ёлка', 11, 7, 2), (3, 'cup', 2.5, 0, NULL)",
    );
    store.run_sql("INSERT INTO ms_offer VALUES (1, 1, 8), (2, 2, 9.5), (3, 2, 9.5), (4, 9, 1)");
    store
}

#[test]
fn statements_follow_mysql_semantics_and_are_undone() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    for (sql, affected, expected) in [
        (
            "UPDATE ms_item SET price = price * 1.005 WHERE id < 3",
            2,
            "1,tea,10.05,5 2,Ёлка,11.06,7 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_item SET how = how + 10, price = how / 2 WHERE id = 1",
            1,
            "1,tea,7.50,15 2,Ёлка,11.00,7 3,cup,2.50,0",
        ),
        ("UPDATE ms_item SET how = - -5", 2, "1,tea,10.00,5 2,Ёлка,11.00,5 3,cup,2.50,5"),
        ("UPDATE ms_item SET name = 'елка' WHERE id = 2", 1, "1,tea,10.00,5 2,елка,11.00,7 3,cup,2.50,0"),
        (
            r"UPDATE ms_item SET name = 'a\\''b ? :c;' WHERE id = 1",
            1,
            r"1,a\'b ? :c;,10.00,5 2,Ёлка,11.00,7 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_item SET how = 1 ORDER BY price DESC LIMIT 1",
            1,
            "1,tea,10.00,5 2,Ёлка,11.00,1 3,cup,2.50,0",
        ),
        ("UPDATE ms_item SET code = 7, how = 1 WHERE id = 3", 1, "1,tea,10.00,5 2,Ёлка,11.00,7 3,cup,2.50,1"),
        (
            "UPDATE ms_item i JOIN ms_offer o ON o.item = i.id SET i.price = o.cost, how = how + 1",
            2,
            "1,tea,8.00,6 2,Ёлка,9.50,8 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_offer, ms_item SET price = cost WHERE item = ms_item.id AND name LIKE 'T%'",
            1,
            "1,tea,8.00,5 2,Ёлка,11.00,7 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_offer o LEFT JOIN ms_item i ON o.item = i.id SET i.how = 9",
            2,
            "1,tea,10.00,9 2,Ёлка,11.00,9 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_item a JOIN ms_item b ON b.id = a.id + 1 SET a.name = b.name",
            2,
            "1,Ёлка,10.00,5 2,cup,11.00,7 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_item SET how = (SELECT COUNT(*) FROM ms_offer WHERE item = ms_item.id) \
             WHERE id IN (SELECT item FROM ms_offer) AND id NOT IN (SELECT item FROM ms_offer WHERE cost = 8)",
            1,
            "1,tea,10.00,5 2,Ёлка,11.00,2 3,cup,2.50,0",
        ),
        (
            "UPDATE ms_item SET price = (SELECT most FROM (SELECT MAX(price) AS most FROM ms_item) AS t)",
            2,
            "1,tea,11.00,5 2,Ёлка,11.00,7 3,cup,11.00,0",
        ),
        (
            "UPDATE ms_item i JOIN ms_offer o ON o.item = i.id SET i.how = 1 WHERE RAND() < 2",
            2,
            "1,tea,10.00,1 2,Ёлка,11.00,1 3,cup,2.50,0",
        ),
        ("DELETE FROM ms_item WHERE how > 0 ORDER BY id DESC LIMIT 1", 1, "1,tea,10.00,5 3,cup,2.50,0"),
        (
            "DELETE i FROM ms_item i LEFT JOIN ms_offer o ON o.item = i.id WHERE o.id IS NULL",
            1,
            "1,tea,10.00,5 2,Ёлка,11.00,7",
        ),
        ("DELETE FROM ms_item USING ms_item, ms_offer WHERE item = ms_item.id", 2, "3,cup,2.50,0"),
        ("DELETE FROM ms_item", 3, ""),
        ("INSERT INTO ms_item SET id = 0, name = 'pot '", 1, &format!("0,pot,0.00,0 {INITIAL_ITEMS}")),
        (
            "INSERT INTO ms_item (id, name) SELECT id + 10, name FROM ms_item WHERE how > 0",
            2,
            &format!("{INITIAL_ITEMS} 11,tea,0.00,0 12,Ёлка,0.00,0"),
        ),
    ] {
        let write_result = execute_statements(&mut agent, &[sql]);
        assert_eq!(
            (&write_result.data["steps"][0]["affected"], format_rows(&store, ITEMS_SQL)),
            (&json!(affected), expected.into()),
            "{sql}"
        );
        agent.undo_change(&write_result);
        assert_eq!(format_rows(&store, ITEMS_SQL), INITIAL_ITEMS, "{sql}");
    }
}

#[test]
fn excess_decimal_digits_are_rounded_as_in_mysql() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    for (sql, expected) in [
        ("UPDATE ms_item SET price = 4.555, how = 2.5 WHERE id = 1", "4.56,3"),
        ("UPDATE ms_item SET price = -1.005, how = -2.5 WHERE id = 1", "-1.01,-3"),
        ("UPDATE ms_item SET price = price / 3, how = price * 1000 WHERE id = 1", "3.33,3330"),
        ("UPDATE ms_item SET how = how / 2, price = how WHERE id = 1", "3.00,3"),
        ("UPDATE ms_item i JOIN ms_offer o ON o.id = i.id SET i.price = o.cost / 3 WHERE o.id = 1", "2.67,5"),
    ] {
        let first_item_sql = "SELECT price, how FROM ms_item WHERE id = 1";
        let write_result = execute_statements(&mut agent, &[sql]);
        assert_eq!(format_rows(&store, first_item_sql), expected, "{sql}");
        agent.undo_change(&write_result);
        if store.open_db().dialect() == Dialect::Mysql {
            store.run_sql(sql);
            assert_eq!(format_rows(&store, first_item_sql), expected, "direct execution of {sql}");
            store.run_sql("UPDATE ms_item SET price = 10, how = 5 WHERE id = 1");
        }
    }
}

#[test]
fn insert_without_key_uses_column_default() {
    let store = Store::new();
    create_table(&store, "keyed", "id INT NOT NULL DEFAULT 7, n INT, PRIMARY KEY (id)");
    let mut agent = store.start_agent();
    expect_step_error(
        &agent.call_tool("engine_db_execute", build_pool(&["INSERT INTO ms_keyed VALUES (NULL, 1)"])),
        "SQL_ERROR",
    );
    execute_statements(&mut agent, &["INSERT INTO ms_keyed (n) VALUES (1)"]);
    assert_eq!(format_rows(&store, "SELECT * FROM ms_keyed"), "7,1");
}

#[test]
fn auto_increment_continues_sequence_and_is_visible_to_later_steps() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    store.run_sql("DELETE FROM ms_offer WHERE id = 4");
    let write_result = execute_statements(
        &mut agent,
        &[
            "INSERT INTO ms_offer (item) VALUES (1), (2)",
            "UPDATE ms_item SET how = LAST_INSERT_ID() WHERE id = 3",
        ],
    );
    assert_eq!(write_result.data["steps"][0]["insert_id"], 5);
    assert_eq!(format_rows(&store, "SELECT how FROM ms_item WHERE id = 3"), "5");
    execute_statements(&mut agent, &["INSERT INTO ms_offer (id, item) VALUES (NULL, 3), (50, 3), (NULL, 3)"]);
    agent.undo_change(&write_result);
    assert_eq!(format_rows(&store, "SELECT id FROM ms_offer ORDER BY id"), "1 2 3 7 50 51");
}

#[test]
fn irreversible_statement_is_refused_with_reason() {
    let store = create_store_with_items();
    create_table(&store, "watched", "id INT NOT NULL, PRIMARY KEY (id)");
    store.run_sql("CREATE VIEW ms_cheap AS SELECT id, price FROM ms_item");
    store.run_sql(
        "CREATE TRIGGER ms_watch AFTER INSERT ON ms_watched FOR EACH ROW BEGIN DELETE FROM ms_item; END",
    );
    let mut cases = vec![
        ("ALTER TABLE ms_item RENAME TO ms_renamed", "is not recorded"),
        ("DROP TABLE ms_item", "is not recorded"),
        ("DROP TABLE MS_ITEM", "is not recorded"),
        ("DROP TEMPORARY TABLE ms_item", "is not recorded"),
        ("UPDATE ms_store SET id = id + 10000", "the key id"),
        ("INSERT INTO ms_watched VALUES (1)", "triggers"),
        ("UPDATE ms_cheap SET price = 0", "is a view"),
        ("DELETE FROM ms_item WHERE id IN (SELECT id FROM ms_cheap)", "is a view"),
    ];
    if store.open_db().dialect() == Dialect::Mysql {
        store.run_sql(
            "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM ms_item; RETURN 1; END",
        );
        cases.extend([
            ("UPDATE ms_offer SET item = WIPE()", "stored function"),
            ("SET @n = wipe()", "stored function"),
        ]);
    }
    let mut agent = store.start_agent();
    for (sql, reason) in cases {
        let error =
            expect_step_error(&agent.call_tool("engine_db_execute", build_pool(&[sql])), "IRREVERSIBLE");
        assert!(error.contains(reason) && error.contains(r#""irreversible": true"#), "{sql}: {error}");
    }
    assert_eq!(format_rows(&store, ITEMS_SQL), INITIAL_ITEMS);
    assert_eq!(agent.call_ok("engine_change_list", json!({})).data["changes"]["rows"], json!([]));
}

#[test]
fn irreversible_step_runs_with_flag_is_listed_and_is_skipped_in_dry_run() {
    let store = create_store_with_items();
    store.run_sql("CREATE VIEW ms_offers AS SELECT id FROM ms_offer");
    let mut agent = store.start_agent();
    let steps = json!([
        {"do": "modify", "sql": "UPDATE ms_offer SET cost = 0", "irreversible": true},
        {"do": "modify", "sql": "UPDATE ms_item SET id = id + 10 WHERE EXISTS (SELECT 1 FROM ms_offers)", "irreversible": true},
    ]);
    let preview =
        agent.call_ok("engine_db_execute", json!({"pool": steps, "dry_run": true})).data["dry_run"].take();
    assert_eq!(
        (&preview[1]["action"], format_rows(&store, ITEMS_SQL).as_str()),
        (&json!("irreversible"), INITIAL_ITEMS)
    );

    let change_id = agent.call_ok("engine_db_execute", json!({"pool": steps})).data["change"].take();
    assert_eq!(
        get_column(&agent.call_ok("engine_change_list", json!({})).data["changes"], "state"),
        ["irreversible"]
    );
    agent.call_refused("engine_change_undo", json!({"id": change_id}), "IRREVERSIBLE");
    let undo_result =
        agent.call_ok("engine_change_undo", json!({"id": change_id, "skip_conflicts": true})).data;
    assert!(undo_result["kept"][0].as_str().unwrap().contains("id = id + 10"));
    assert_eq!(format_rows(&store, "SELECT MIN(i.id), MAX(cost) = 9.5 FROM ms_item i, ms_offer"), "11,1");
}

#[test]
fn temporary_tables_are_not_journaled_and_are_scoped_to_pool() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    let statements = [
        "CREATE TEMPORARY TABLE plan (id INT NOT NULL, how INT, KEY id (id)) ENGINE=Memory",
        "INSERT INTO plan SELECT id, how * 2 FROM ms_item",
        "DELETE FROM plan WHERE id = 2",
        "UPDATE ms_item JOIN plan USING (id) SET ms_item.how = plan.how",
    ];
    for _ in 0..2 {
        let write_result = execute_statements(&mut agent, &statements);
        assert_eq!(format_rows(&store, "SELECT how FROM ms_item ORDER BY id"), "10 7 0");
        agent.undo_change(&write_result);
    }
    let temporary_only_result = execute_statements(
        &mut agent,
        &["CREATE TEMPORARY TABLE plan AS SELECT 1 AS n", "TRUNCATE plan", "DROP TEMPORARY TABLE plan"],
    );
    assert_eq!(temporary_only_result.data.get("change"), None);
    expect_step_error(
        &agent.call_tool("engine_db_execute", build_pool(&["CREATE TEMPORARY TABLE ms_item (id INT)"])),
        "ALREADY_EXISTS",
    );
}

#[test]
fn failure_within_statement_rolls_back_pool() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    for (failing_sql, code) in [
        ("INSERT INTO ms_item (id, code) VALUES (7, 70), (8, 1)", "SQL_ERROR"),
        ("INSERT INTO ms_item (id) VALUES (7), (1)", "ALREADY_EXISTS"),
        (
            "INSERT INTO ms_item (id, name) VALUES (7, 'fits'), (8, 'is longer than twenty letters')",
            "SQL_ERROR",
        ),
        ("UPDATE ms_item SET price = IF(id = 1, 1, 1e12)", "SQL_ERROR"),
        ("UPDATE ms_item SET colour = 1", "SQL_ERROR"),
        ("UPDATE ms_nothing SET how = 1", "SQL_ERROR"),
    ] {
        let result = agent.call_tool(
            "engine_db_execute",
            build_pool(&["UPDATE ms_item SET how = 99", "DELETE FROM ms_item WHERE id = 3", failing_sql]),
        );
        assert!(!expect_step_error(&result, code).contains("_mcp_"));
        assert_eq!(
            (format_rows(&store, ITEMS_SQL).as_str(), result.text.as_str()),
            (INITIAL_ITEMS, ""),
            "{failing_sql}"
        );
    }
}

#[test]
fn dry_run_reports_counts_samples_and_inexact_steps() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    let mut arguments = build_pool(&[
        "UPDATE ms_item SET price = price + 1, how = 7 WHERE id < 3",
        "INSERT INTO ms_offer (item) VALUES (3)",
        "DELETE FROM ms_item WHERE price < 3",
    ]);
    arguments["dry_run"] = true.into();
    let result = agent.call_ok("engine_db_execute", arguments).data;
    let previews = &result["dry_run"];
    let expected_sample = json!([
        {"key": {"id": "1"}, "before": {"price": "10.00", "how": "5"}, "after": {"price": "11.00", "how": "7"}},
        {"key": {"id": "2"}, "before": {"price": "11.00"}, "after": {"price": "12.00"}},
    ]);
    assert_eq!(
        previews[0],
        json!({"table": "item", "action": "update", "rows": 2, "sample": expected_sample})
    );
    assert_eq!(previews[1]["sample"], json!([{"key": {"id": "5"}, "after": {"item": "3"}}]));
    assert_eq!((previews[1].get("inexact"), &previews[2]["rows"]), (None, &json!(1)));
    assert!(previews[2]["inexact"].as_str().unwrap().contains("earlier step would change item"));
    assert_eq!((result.get("change"), format_rows(&store, ITEMS_SQL).as_str()), (None, INITIAL_ITEMS));
    assert_eq!(
        execute_statements(&mut agent, &["INSERT INTO ms_offer (item) VALUES (3)"]).data["steps"][0]["insert_id"],
        5
    );
}

#[test]
fn write_to_locked_table_is_refused_without_blocking() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    let update = build_pool(&["UPDATE ms_item SET how = 1"]);
    let other_db = store.open_db();
    other_db.acquire_oper_block("item", 2, "2027-01-04 10:00:00").unwrap();
    expect_step_error(&agent.call_tool("engine_db_execute", update.clone()), "TABLE_BUSY");
    store.run_sql("DELETE FROM ms_oper_block");

    // SQLite has a single database lock, which would also block the engine's internal tables.
    if other_db.dialect() == Dialect::Mysql {
        let read_lock = TableLock { is_write: false, ..TableLock::for_write("ms_item") };
        let result = other_db
            .with_tables_locked(&[read_lock], || Ok(agent.call_tool("engine_db_execute", update.clone())));
        expect_step_error(&result.unwrap(), "TABLE_BUSY");
    }
    assert_eq!(format_rows(&store, ITEMS_SQL), INITIAL_ITEMS);
    agent.call_ok("engine_db_execute", update);
}

#[test]
#[ignore = "needs a hosted store"]
#[cfg(target_os = "linux")]
fn undo_restores_generated_and_auto_updated_columns() {
    let store = Store::new_hosted();
    for (name, engine) in [("myisam", "MyISAM"), ("innodb", "InnoDB")] {
        store.run_sql(&format!(
            "CREATE TABLE ms_{name} (id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, n INT, m INT, twice INT AS (n * 2), \
             bits BIT(9), kind ENUM('a', 'b'), doc JSON, span TIME(3), big BIGINT UNSIGNED, \
             edited TIMESTAMP(2) DEFAULT '2020-01-01 00:00:00.25' ON UPDATE CURRENT_TIMESTAMP(2)) ENGINE={engine}"
        ));
        store.run_sql(&format!(
            r#"INSERT INTO ms_{name} (n, m, bits, kind, doc, span, big)
               VALUES (1, 0, 257, 'b', '{{"я": [1, 2.5]}}', '-30:00:00.5', 18446744073709551615)"#
        ));
        let select_all = format!("SELECT * FROM ms_{name}");
        let (before, mut agent) = (query_rows(&store, &select_all), store.start_agent());
        let updated = execute_statements(
            &mut agent,
            &[&format!("UPDATE ms_{name} SET n = twice + 1, big = big DIV 2")],
        );
        assert_eq!(
            format_rows(&store, &format!("SELECT n, twice, edited > '2021-01-01' FROM ms_{name}")),
            "3,6,1"
        );
        let deleted = execute_statements(&mut agent, &[&format!("DELETE FROM ms_{name}")]);
        agent.undo_change(&deleted);
        agent.undo_change(&updated);
        assert_eq!(query_rows(&store, &select_all), before);

        let updated = execute_statements(&mut agent, &[&format!("UPDATE ms_{name} SET n = 5")]);
        store.run_sql(&format!("UPDATE ms_{name} SET m = 1, edited = '2022-02-02'"));
        agent.undo_change(&updated);
        assert_eq!(
            format_rows(&store, &format!("SELECT n, m, edited FROM ms_{name}")),
            "1,1,2022-02-02 00:00:00.00"
        );
    }
}

#[test]
fn oversized_change_is_refused_before_writing() {
    let store = Store::new();
    // Records are compressed, and this text shrinks by less than a fifth.
    let states = std::iter::successors(Some(1_u64), |state| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005) ^ 0x5D)
    });
    let text =
        String::from_iter(states.take(1_200_000).map(|state| char::from((state >> 56) as u8 % 127 + 1)));
    store.open_db().execute_sql("UPDATE ms_store SET descr = ?", &[text.into()]).unwrap();
    let mut agent = store.start_agent();
    expect_step_error(
        &agent.call_tool("engine_db_execute", build_pool(&["DELETE FROM ms_store"])),
        "TOO_LARGE",
    );
    assert_eq!(
        format_rows(&store, "SELECT COUNT(*), (SELECT COUNT(*) FROM ms_mcp_part) FROM ms_store"),
        "302,0"
    );
    #[cfg(target_os = "linux")]
    assert!(get_peak_memory_mib(&agent.child) < 100.0);
}

#[test]
fn long_expression_runs_unless_the_database_rejects_it() {
    let store = create_store_with_items();
    let mut agent = store.start_agent();
    let build_sum_sql = |term_count| format!("UPDATE ms_item SET how = 0{}", " + 1".repeat(term_count));
    let when_clauses: String = (0..5_000).map(|id| format!(" WHEN {id} THEN {id} + 1")).collect();
    execute_statements(
        &mut agent,
        &[&build_sum_sql(TERM_COUNT), &format!("UPDATE ms_item SET price = CASE id{when_clauses} END")],
    );
    assert_eq!(
        format_rows(&store, "SELECT price, how FROM ms_item WHERE id = 2"),
        format!("3.00,{}", TERM_COUNT)
    );
    let build_nested_sql =
        |depth| format!("UPDATE ms_item SET how = {}1{}", "(".repeat(depth), ")".repeat(depth));
    for (sql, code) in [(build_sum_sql(100_000), "SQL_ERROR"), (build_nested_sql(100_000), "TOO_LARGE")] {
        expect_step_error(&agent.call_tool("engine_db_execute", build_pool(&[&sql])), code);
    }
}

#[test]
fn binary_comparison_is_case_sensitive() {
    let store = Store::new();
    create_table(
        &store,
        "blend",
        "id INT NOT NULL, code CHAR(9) NOT NULL, stock INT NOT NULL, PRIMARY KEY (id)",
    );
    store.run_sql("INSERT INTO ms_blend VALUES (1, 'MISTY', 0), (2, 'misty', 0)");
    let mut agent = store.start_agent();
    for (sql, expected) in [
        ("DELETE FROM {DBNICK}_blend WHERE BINARY code = 'misty'", "1,MISTY,0"),
        ("DELETE FROM ms_blend WHERE code = BINARY 'misty'", "1,MISTY,0"),
        ("UPDATE ms_blend SET stock = 1 WHERE BINARY code = 'misty'", "1,MISTY,0 2,misty,1"),
    ] {
        let write_result = execute_statements(&mut agent, &[sql]);
        assert_eq!(format_rows(&store, "SELECT * FROM ms_blend ORDER BY id"), expected, "{sql}");
        agent.undo_change(&write_result);
    }
}
