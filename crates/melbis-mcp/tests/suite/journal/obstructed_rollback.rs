//! Rollback that a table lock, a conflicting row or a timeout obstructs.

use super::fixture::Fixture;
use super::*;

#[test]
#[ignore = "needs a hosted store"]
fn rollback_blocked_by_table_lock_is_reported_as_pending_and_resumed() {
    let mut fixture = Fixture::new();
    fixture.add_table("item", "id INT PRIMARY KEY, price INT", "VALUES (1, 10)");
    let result = fixture.run_failing_pool("UPDATE ms_item SET price = 99", |connection| {
        connection.run_sql("LOCK TABLES ms_item READ");
    });
    assert_eq!(format_rows(&fixture.store, "SELECT price FROM ms_item"), "99");
    assert!(
        result.data["rolled_back"] != true && result.text.contains("The rollback is not finished"),
        "{result:?}"
    );

    fixture.connection.run_sql("UNLOCK TABLES");
    assert!(fixture.agent.call_ok("engine_change_list", json!({})).text.contains("has been rolled back"));
    assert_eq!(format_rows(&fixture.store, "SELECT price FROM ms_item"), "10");
}

#[test]
#[ignore = "needs a hosted store"]
fn rollback_restores_all_rows_except_one_whose_unique_value_is_in_use() {
    let mut fixture = Fixture::new();
    create_number_table(&mut fixture.connection, 2000);
    fixture.add_table("item", "id INT PRIMARY KEY, code INT UNIQUE", "SELECT i, i FROM ms_number");
    let result = fixture.run_failing_pool("DELETE FROM ms_item", |connection| {
        connection.run_sql("INSERT INTO ms_item VALUES (9000, 700)");
    });
    assert_eq!(format_rows(&fixture.store, "SELECT COUNT(*) FROM ms_item WHERE id = code"), "1999");
    assert_eq!(format_rows(&fixture.store, "SELECT * FROM ms_item WHERE id <> code"), "9000,700");
    assert!(
        result.text.matches("Not rolled back").count() == 1 && result.text.contains("id=700"),
        "{}",
        result.text
    );
    let change_list = fixture.agent.call_ok("engine_change_list", json!({}));
    assert_eq!(get_column(&change_list.data["changes"], "state"), ["partly rolled back"]);
}

#[test]
#[ignore = "needs a hosted store"]
fn timed_out_insert_releases_writer_lock_for_waiting_agent() {
    let mut fixture = Fixture::new();
    create_number_table(&mut fixture.connection, 2000);
    fixture.add_table("item", "id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT", "VALUES (1, 0)");
    let (before, mut other_agent) = (fixture.dump_tables(), fixture.store.start_agent());
    let sql = "INSERT INTO ms_item (n) SELECT a.i FROM ms_number a, ms_number b, ms_number c";
    let call_id = fixture.agent.start_call("engine_db_execute", build_pool(&[sql]));
    let running_sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() \
                       AND info LIKE '%ms_number c%'";
    wait_until("the insert runs", || fixture.connection.query_column(running_sql) == ["1"]);

    // This fails with `TABLE_BUSY` if discarding the staged rows outlasts the writer lock's timeout.
    execute_statements(&mut other_agent, &["UPDATE ms_brand SET pos = pos + 1"]);
    expect_step_error(&fixture.agent.finish_call(call_id), "TIMEOUT");
    fixture.assert_tables_equal(&before, "after the timeout");
}
