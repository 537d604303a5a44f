//! Each test runs on SQLite and on the MySQL server at `MELBIS_TEST_MYSQL`.

mod differential;

use std::thread;
use std::time::Duration;

use melbis_wire::{Code, TablePrefix};
use mysql::prelude::Queryable;

use crate::{Cell, Db, MysqlSettings, cells};

const TEST_TIMEOUT: Duration = Duration::from_secs(60);

type Connect<'a> = &'a (dyn Fn() -> Db + Sync);

fn run_on_both_backends(test: impl Fn(Connect)) {
    let directory = tempfile::Builder::new().prefix("melbis_").tempdir().unwrap();
    test(&|| Db::open_sqlite(&directory.path().join("store.sqlite"), TablePrefix::DEFAULT).unwrap());

    let host =
        std::env::var("MELBIS_TEST_MYSQL").expect("MELBIS_TEST_MYSQL is not set; run `cargo xtask test`");
    let database = directory.path().file_name().unwrap().to_str().unwrap().to_owned();
    let mut root = mysql::Conn::new(format!("mysql://root@{host}").as_str()).unwrap();
    root.query_drop(format!("CREATE DATABASE {database} CHARSET utf8mb4")).unwrap();
    let command = "SET sql_mode = CONCAT(@@sql_mode, ',NO_UNSIGNED_SUBTRACTION');".into();
    let settings = MysqlSettings { host, database, user: "root".into(), command, ..Default::default() };
    test(&|| Db::connect_mysql(&settings).unwrap());
    root.query_drop(format!("DROP DATABASE {}", settings.database)).unwrap();
}

fn create_goods_table(connect: Connect) -> Db {
    let db = connect();
    db.create_table(
        "CREATE TABLE {DBNICK}_goods (id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT, code CHAR(5) NULL, \
         name CHAR(100) NOT NULL DEFAULT '', price DECIMAL(10,2) NOT NULL DEFAULT 0, weight DOUBLE NULL, \
         how INT UNSIGNED NOT NULL DEFAULT 0, made DATETIME NOT NULL DEFAULT '2000-01-01 00:00:00', photo BLOB, \
         PRIMARY KEY (id), UNIQUE KEY code (code), KEY name (name(20))) ENGINE=MyISAM",
    )
    .unwrap();
    db
}

fn collect_streamed_rows(db: &Db, sql: &str) -> crate::Result<Vec<Vec<Cell>>> {
    let mut rows = Vec::new();
    let collect = |_: &[String], row: &[Cell]| {
        rows.push(row.to_vec());
        Ok(())
    };
    db.stream_untrusted(sql, &[], collect).map(|_| rows)
}

#[test]
fn values_round_trip_exactly() {
    run_on_both_backends(|connect| {
        let db = create_goods_table(connect);
        let columns = ["code", "name", "price", "weight", "how", "made", "photo"];
        let name = "Ёлка \\' ? \"{DBNICK}\"";
        let row = cells![Cell::Null, name, "12.50", 0.1 + 0.2, 7, "2027-01-04 00:00:00", vec![0, 255, b'\'']];
        assert_eq!(db.insert_rows("goods", &columns, vec![row; 3000]), Ok(3000));

        let sql = format!("SELECT {} FROM ms_goods WHERE id = 3000", columns.join(", "));
        assert_eq!(db.query_rows::<Vec<Cell>>(&sql, &[]).unwrap(), [row]);
        assert_eq!(collect_streamed_rows(&db, &sql).unwrap(), [row]);
        let result = db.execute_sql("INSERT INTO {DBNICK}_goods (price) VALUES (?)", cells![11]).unwrap();
        assert_eq!((result.affected_rows, result.insert_id), (1, 3001));
        assert_eq!(db.query_first("SELECT price / 2 FROM ms_goods WHERE id = 3001", &[]), Ok(Some(5.5)));
    });
}

#[test]
fn invalid_values_are_rejected() {
    run_on_both_backends(|connect| {
        let db = create_goods_table(connect);
        for (column, value) in [("code", "sixsix"), ("how", "-1"), ("price", "many"), ("made", "soon")] {
            let refusal = db.insert_rows("goods", &[column], [cells![value]]).unwrap_err();
            assert!(refusal.code == Code::SqlError && refusal.message.contains(column), "{refusal}");
        }
    });
}

#[test]
fn table_description_uses_mysql_types() {
    run_on_both_backends(|connect| {
        let db = create_goods_table(connect);
        let table = db.resolve_table("goods").unwrap();
        let descriptions: Vec<_> = table
            .columns
            .iter()
            .map(|column| format!("{} {} {}", column.name, column.sql_type, column.key))
            .collect();
        assert_eq!(
            descriptions[..4],
            ["id bigint unsigned PRI", "code char(5) UNI", "name char(100) MUL", "price decimal(10,2) "]
        );
        assert_eq!(table.unique_indexes, [["id"], ["code"]]);
        assert_eq!(table.find_auto_increment_column().unwrap().name, "id");
        assert!(db.resolve_table("good").unwrap_err().message.contains("Similar: goods."));
    });
}

#[test]
fn read_only_mode_rejects_writes_and_enforces_timeout() {
    run_on_both_backends(|connect| {
        let db = create_goods_table(connect);
        let run_read_only = |sql| {
            db.with_read_only(Duration::from_millis(300), || collect_streamed_rows(&db, sql))
                .unwrap_err()
                .code
        };
        assert_eq!(run_read_only("DELETE FROM ms_goods"), Code::ReadOnly);
        assert_eq!(run_read_only("SELECT 1; DELETE FROM ms_goods"), Code::SqlError);
        assert_eq!(run_read_only("SELECT 1 FROM ms_mcp_state WHERE SLEEP(60) = 0"), Code::Timeout);
        db.execute_sql("DELETE FROM ms_goods", &[]).unwrap();
    });
}

#[test]
fn another_connection_interrupts_a_statement() {
    run_on_both_backends(|connect| {
        let db = connect();
        thread::scope(|scope| {
            let slow_query = scope.spawn(|| {
                let db = connect();
                db.with_interruption("call-1", || {
                    collect_streamed_rows(&db, "SELECT 1 FROM ms_mcp_state WHERE SLEEP(60) = 0")
                })
            });
            while !slow_query.is_finished() {
                db.interrupt_statement("call-1").unwrap();
                thread::sleep(Duration::from_millis(20));
            }
            assert_eq!(slow_query.join().unwrap().unwrap_err().code, Code::Cancelled);
        });
        assert_eq!(db.interrupt_statement("call-1"), Ok(false));
    });
}

#[test]
fn lock_is_released_on_disconnect_and_reset() {
    run_on_both_backends(|connect| {
        let (owner, other) = (connect(), connect());
        assert_eq!(owner.acquire_lock("writer", Duration::ZERO), Ok(true));
        assert_eq!(other.acquire_lock("writer", Duration::ZERO), Ok(false));
        drop(owner);
        assert_eq!(other.acquire_lock("writer", TEST_TIMEOUT), Ok(true));
        other.execute_sql("CREATE TEMPORARY TABLE scratch (id INT)", &[]).unwrap();
        other.reset_session().unwrap();
        assert_eq!(connect().acquire_lock("writer", Duration::ZERO), Ok(true));
        assert!(collect_streamed_rows(&other, "SELECT * FROM scratch").is_err());
    });
}

#[test]
fn concurrent_connections_get_distinct_ids_and_one_table_lock() {
    run_on_both_backends(|connect| {
        let db = connect();
        for definition in [
            "generator (table_name CHAR(50) NOT NULL, gen_value INT UNSIGNED NOT NULL, PRIMARY KEY (table_name))",
            "oper_block (table_name CHAR(100), oper_id INT, user_id INT, from_time DATETIME, successful INT)",
        ] {
            db.create_table(&format!("CREATE TABLE {{DBNICK}}_{definition} ENGINE=MyISAM")).unwrap();
        }
        db.insert_rows("generator", &["table_name", "gen_value"], [cells!["brand", 10]]).unwrap();
        let now = "2027-01-04 10:00:00";
        let allocate_and_lock = |user| {
            let db = connect();
            (db.allocate_ids("brand", 3).unwrap().start, db.acquire_oper_block("brand", user, now).unwrap())
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (1..=4).map(|user| scope.spawn(move || allocate_and_lock(user))).collect();
            threads.into_iter().map(|handle| handle.join().unwrap()).collect()
        });
        results.sort_unstable();
        assert_eq!(results.iter().map(|(id, _)| *id).collect::<Vec<_>>(), [11, 14, 17, 20]);
        assert_eq!(results.iter().filter(|(_, is_acquired)| *is_acquired).count(), 1);
        let owner_id = db.list_oper_blocks().unwrap()[0].user_id.unwrap();
        assert_eq!(db.release_oper_block("brand", owner_id, now), Ok(true));
        assert_eq!(db.allocate_ids("nothing", 1).unwrap_err().code, Code::NotFound);
    });
}
