//! Statements that are hard to journal have MySQL's result, and are undone.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use super::fixture::Fixture;
use super::*;

const ITEMS_SQL: &str = "SELECT * FROM ms_item ORDER BY id";
const ITEMS_AND_OFFERS_SQL: &str =
    "SELECT id, how FROM ms_item UNION ALL SELECT id, cost FROM ms_offer ORDER BY id";

fn create_fixture_with_items() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.add_table(
        "item",
        "id INT PRIMARY KEY, code CHAR(9) UNIQUE, pos INT UNIQUE, how INT NOT NULL DEFAULT 0",
        "VALUES (1, 'tea', 1, 5), (2, 'cup', 2, 6), (3, 'pot', 3, 7)",
    );
    fixture.add_table(
        "offer",
        "id INT PRIMARY KEY, item_id INT, cost INT",
        "VALUES (11, 1, 80), (12, 2, 90), (13, 9, 70)",
    );
    fixture
}

#[test]
#[ignore = "needs a hosted store"]
fn joined_update_that_reads_assigned_column_is_refused() {
    let mut fixture = Fixture::new();
    create_number_table(&mut fixture.connection, 200);
    fixture.add_table(
        "item",
        "id INT PRIMARY KEY, price INT, old_price INT",
        "SELECT i, 10, 0 FROM ms_number",
    );
    fixture.add_table("offer", "item_id INT PRIMARY KEY, price INT", "VALUES (7, 8)");
    let before = fixture.dump_tables();
    let format_update =
        |assignments| format!("UPDATE ms_item t JOIN ms_offer o ON o.item_id = t.id SET {assignments}");
    for assignments in ["t.price = o.price, t.old_price = t.price", "t.price = o.price, o.price = 0"] {
        let result = fixture.agent.call_tool("engine_db_execute", build_pool(&[&format_update(assignments)]));
        assert!(expect_step_error(&result, "SQL_ERROR").contains("price"), "{result:?}");
        fixture.assert_tables_equal(&before, assignments);
    }
    let reordered_sql = format_update("t.old_price = t.price, t.price = o.price");
    fixture.assert_write_and_undo(&reordered_sql, "SELECT * FROM ms_item WHERE old_price > 0", "7,8,10");
}

#[test]
#[ignore = "needs a hosted store"]
fn now_is_in_store_time_zone() {
    let store = Store::new_hosted();
    store.set_config("MELBIS_TIME_ZONE", "Asia/Tokyo");
    let mut agent = store.start_agent();
    // `NOW()` is truncated to seconds.
    let start_time = Timestamp::now() - SignedDuration::from_secs(1);
    execute_statements(&mut agent, &["UPDATE ms_store SET edit_time = NOW() WHERE id = 1"]);
    let written: DateTime =
        format_rows(&store, "SELECT edit_time FROM ms_store WHERE id = 1").parse().unwrap();
    let written_time = jiff::tz::offset(9).to_timestamp(written).unwrap();
    assert!((start_time..=Timestamp::now()).contains(&written_time), "{written} is not the time in Tokyo");
}

#[test]
#[ignore = "needs a hosted store"]
fn grouped_auto_increment_continues_its_group() {
    let mut fixture = Fixture::new();
    fixture.add_table(
        "line",
        "order_id INT, line INT AUTO_INCREMENT, PRIMARY KEY (order_id, line)",
        "VALUES (1, 7), (2, 1)",
    );
    let lines_sql = "SELECT * FROM ms_line ORDER BY 1, 2";
    fixture.assert_write_and_undo("INSERT INTO ms_line (order_id) VALUES (2)", lines_sql, "1,7 2,1 2,2");
    fixture.assert_write_and_undo(
        "INSERT INTO ms_line (order_id) VALUES (3), (1), (3)",
        lines_sql,
        "1,7 1,8 2,1 3,1 3,2",
    );
}

#[test]
#[ignore = "needs a hosted store"]
fn upserts_reach_rows_through_any_unique_key() {
    let mut fixture = create_fixture_with_items();
    for (sql, expected) in [
        (
            "INSERT INTO ms_item VALUES (8, 'CUP', 8, 1), (9, 'lid', 9, 1) ON DUPLICATE KEY UPDATE how = how + VALUES(how)",
            "1,tea,1,5 2,cup,2,7 3,pot,3,7 9,lid,9,1",
        ),
        ("REPLACE INTO ms_item VALUES (1, 'cup', 3, 0)", "1,cup,3,0"),
        (
            "INSERT IGNORE INTO ms_item VALUES (8, 'tea', 8, 1), (9, 'lid', 9, 1)",
            "1,tea,1,5 2,cup,2,6 3,pot,3,7 9,lid,9,1",
        ),
    ] {
        fixture.assert_write_and_undo(sql, ITEMS_SQL, expected);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn update_ignore_truncate_and_cte_are_journalled() {
    let mut fixture = create_fixture_with_items();
    for (sql, expected) in [
        ("UPDATE IGNORE ms_item SET pos = pos + 1, how = 0 ORDER BY id", "1,tea,1,5 2,cup,2,6 3,pot,4,0"),
        ("TRUNCATE ms_item", ""),
        (
            "WITH offered AS (SELECT item_id FROM ms_offer) UPDATE ms_item SET how = 0 WHERE id IN (SELECT item_id FROM offered)",
            "1,tea,1,0 2,cup,2,0 3,pot,3,7",
        ),
    ] {
        fixture.assert_write_and_undo(sql, ITEMS_SQL, expected);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn writes_to_several_tables_are_journalled() {
    let mut fixture = create_fixture_with_items();
    for (sql, expected) in [
        ("DELETE i, o FROM ms_item i JOIN ms_offer o ON o.item_id = i.id", "3,7 13,70"),
        (
            "UPDATE ms_item i JOIN ms_offer o ON o.item_id = i.id SET i.how = i.how + 1, o.cost = o.cost + i.pos",
            "1,6 2,7 3,7 11,81 12,92 13,70",
        ),
    ] {
        fixture.assert_write_and_undo(sql, ITEMS_AND_OFFERS_SQL, expected);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn wildcard_target_and_sounds_like_are_journalled() {
    let mut fixture = create_fixture_with_items();
    for (sql, expected) in [
        ("DELETE i.* FROM ms_item i WHERE i.how > 5", "1,tea,1,5"),
        ("DELETE FROM ms_item WHERE code SOUNDS LIKE 'cap'", "1,tea,1,5 3,pot,3,7"),
    ] {
        fixture.assert_write_and_undo(sql, ITEMS_SQL, expected);
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn shift_of_unique_column_is_journalled() {
    let sql = "UPDATE ms_item SET pos = pos + 1 ORDER BY pos DESC";
    create_fixture_with_items().assert_write_and_undo(sql, ITEMS_SQL, "1,tea,2,5 2,cup,3,6 3,pot,4,7");
}

#[test]
#[ignore = "needs a hosted store"]
fn writes_to_table_without_key_are_journalled() {
    let mut fixture = Fixture::new();
    fixture.add_table("tag", "name CHAR(9), n INT", "VALUES ('tea', 1), ('tea', 1), ('TEA', 1), (NULL, 2)");
    for (sql, expected) in [
        ("INSERT INTO ms_tag VALUES ('tea', 1)", "TEA,1 tea,1 tea,1 tea,1 NULL,2"),
        ("UPDATE ms_tag SET n = n + 1 WHERE BINARY name = 'tea' LIMIT 1", "TEA,1 tea,1 NULL,2 tea,2"),
        ("DELETE FROM ms_tag WHERE BINARY name = 'tea' LIMIT 1", "TEA,1 tea,1 NULL,2"),
        ("DELETE FROM ms_tag WHERE n = 1", "NULL,2"),
    ] {
        fixture.assert_write_and_undo(sql, "SELECT * FROM ms_tag ORDER BY n, BINARY name", expected);
    }
}
