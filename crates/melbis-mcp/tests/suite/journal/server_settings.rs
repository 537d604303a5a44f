//! The journal under global MySQL settings that differ from the default.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::fixture::Fixture;
use super::*;
use crate::support::hosted::PrivateMysql;

struct Scenario {
    /// Applied in order, after the store is seeded and before the engine creates its tables.
    settings: &'static [&'static str],
    /// Restores the defaults.
    reset_settings: &'static [&'static str],
    check: fn(&mut Fixture),
}

const SCENARIOS: [Scenario; 5] = [
    Scenario {
        settings: &["time_zone = SYSTEM"],
        reset_settings: &[],
        check: check_timestamp_in_repeated_hour,
    },
    Scenario {
        settings: &["max_allowed_packet = 4194304"],
        reset_settings: &["max_allowed_packet = DEFAULT"],
        check: check_row_larger_than_packet,
    },
    Scenario {
        settings: &["sql_require_primary_key = ON"],
        reset_settings: &["sql_require_primary_key = OFF"],
        check: check_statement_kinds,
    },
    Scenario {
        settings: &["sql_generate_invisible_primary_key = ON"],
        reset_settings: &["sql_generate_invisible_primary_key = OFF"],
        check: check_statement_kinds,
    },
    Scenario {
        settings: &[
            "enforce_gtid_consistency = ON",
            "gtid_mode = OFF_PERMISSIVE",
            "gtid_mode = ON_PERMISSIVE",
            "gtid_mode = ON",
        ],
        reset_settings: &[
            "gtid_mode = ON_PERMISSIVE",
            "gtid_mode = OFF_PERMISSIVE",
            "gtid_mode = OFF",
            "enforce_gtid_consistency = OFF",
        ],
        check: check_statement_kinds,
    },
];

/// The scenarios share one test, because a server is slow to start and cannot outlive its thread.
#[test]
#[ignore = "needs a hosted store"]
fn writes_are_exact_under_each_server_setting() {
    let mysql = PrivateMysql::start_server(MysqlOptions {
        has_binary_log: true,
        has_flushes: false,
        time_zone: Some("Europe/Kyiv"),
    });
    let admin_database = mysql.create_database();
    let set_globals = |settings: &[&str]| {
        for setting in settings {
            admin_database.connect_bare().unwrap().run_sql(&format!("SET GLOBAL {setting}"));
        }
    };
    let mut failed_settings = Vec::new();
    for scenario in SCENARIOS {
        let store = Store::new_hosted_on(mysql.create_database(), 1);
        set_globals(scenario.settings);
        if catch_unwind(AssertUnwindSafe(|| (scenario.check)(&mut Fixture::from_store(store)))).is_err() {
            failed_settings.push(scenario.settings[0]);
        }
        set_globals(scenario.reset_settings);
    }
    assert!(failed_settings.is_empty(), "failed under {failed_settings:?}");
}

/// 00:30 and 01:30 UTC are both 03:30 in Kyiv on that day.
fn check_timestamp_in_repeated_hour(fixture: &mut Fixture) {
    fixture.store.set_config("MELBIS_TIME_ZONE", "Europe/Kyiv");
    fixture.connection.run_sql("SET time_zone = '+00:00'");
    fixture.add_table(
        "visit",
        "id INT PRIMARY KEY, seen TIMESTAMP",
        "VALUES (1, '2026-10-25 00:30:00'), (2, '2026-10-25 01:30:00')",
    );
    let times_sql = "SELECT TIME(seen) FROM ms_visit ORDER BY id";
    assert_eq!(
        format_rows(&fixture.store, times_sql),
        "03:30:00 03:30:00",
        "the server must be in Kyiv's time zone"
    );
    fixture.assert_write_and_undo("DELETE FROM ms_visit", times_sql, "");
    fixture.assert_write_and_undo("UPDATE ms_visit SET seen = NULL", times_sql, "NULL NULL");
    let instants_sql = "SELECT UNIX_TIMESTAMP(seen) % 86400 DIV 60 FROM ms_visit ORDER BY id";
    fixture.assert_write_and_undo("UPDATE ms_visit SET id = id + 10", instants_sql, "30 90");
}

fn check_row_larger_than_packet(fixture: &mut Fixture) {
    // Not added to the fixture, whose dump of this row would exceed the packet size.
    create_table(&fixture.store, "page", "id INT PRIMARY KEY, intro MEDIUMTEXT, body MEDIUMTEXT");
    fixture.store.run_sql("INSERT INTO ms_page VALUES (1, REPEAT('a''', 1500000), REPEAT('я', 1500000))");
    let digest_sql = "SELECT id, MD5(intro), MD5(body) FROM ms_page";
    let before = format_rows(&fixture.store, digest_sql);
    let result = fixture.agent.call_tool(
        "engine_db_execute",
        build_pool(&["DELETE FROM ms_page", "UPDATE ms_page SET nothing = 1"]),
    );
    assert!(
        expect_step_error(&result, "SQL_ERROR").contains("nothing") && result.data["rolled_back"] == true,
        "{result:?}"
    );
    assert_eq!(format_rows(&fixture.store, digest_sql), before, "{result:?}");

    let write_result =
        execute_statements(&mut fixture.agent, &["UPDATE ms_page SET intro = body, body = UPPER(body)"]);
    fixture.agent.undo_change(&write_result);
    assert_eq!(format_rows(&fixture.store, digest_sql), before);
}

/// Runs one statement for each way in which a write is applied.
fn check_statement_kinds(fixture: &mut Fixture) {
    // The table without a key stands for one that is older than the setting.
    fixture.connection.run_sql("SET sql_require_primary_key = OFF");
    create_number_table(&mut fixture.connection, 2500);
    fixture.add_table(
        "item",
        "id INT PRIMARY KEY, pos INT UNIQUE, how INT, note TEXT",
        "SELECT i, i, 0, '' FROM ms_number",
    );
    fixture.add_table("tag", "n INT", "VALUES (1), (1)");
    let totals_sql = "SELECT COUNT(*), MAX(pos), SUM(how), (SELECT SUM(n) FROM ms_tag) FROM ms_item";
    for (sql, expected) in [
        ("UPDATE ms_item SET how = 7 WHERE id = 1", "2500,2500,7,2"),
        ("UPDATE ms_item SET how = how + 1, note = 'sold'", "2500,2500,2500,2"),
        ("UPDATE ms_item SET pos = pos + 1 ORDER BY pos DESC", "2500,2501,0,2"),
        ("INSERT INTO ms_item VALUES (9000, 9000, 3, '')", "2501,9000,3,2"),
        ("INSERT INTO ms_item (id) VALUES (1) ON DUPLICATE KEY UPDATE how = 4", "2500,2500,4,2"),
        ("DELETE FROM ms_item WHERE id > 10", "10,10,0,2"),
        ("UPDATE ms_tag SET n = 5 LIMIT 1", "2500,2500,0,6"),
        ("UPDATE ms_item JOIN ms_tag ON n = id SET how = 9, n = 2", "2500,2500,9,4"),
    ] {
        fixture.assert_write_and_undo(sql, totals_sql, expected);
    }
    let before = fixture.dump_tables();
    let failing_pool = build_pool(&["UPDATE ms_item SET how = 1", "UPDATE ms_item SET nothing = 1"]);
    expect_step_error(&fixture.agent.call_tool("engine_db_execute", failing_pool), "SQL_ERROR");
    fixture.assert_tables_equal(&before, "after the rollback");
}
