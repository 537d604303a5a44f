//! SQL restrictions: no writes in a read-only step, and no access to the server, user keys or the journal.

use super::*;

#[test]
fn select_step_cannot_write() {
    let store = Store::new();
    let before = store.dump_table("brand");
    let mut agent = store.start_agent();
    for tool in [SELECT, EXECUTE] {
        for (sql, code) in [
            ("DELETE FROM ms_brand", "READ_ONLY"),
            ("/* SELECT */ -- SELECT\n UPDATE ms_brand SET pos = 0", "READ_ONLY"),
            ("WITH one AS (SELECT 1) DELETE FROM ms_brand", "READ_ONLY"),
            ("EXPLAIN ANALYZE DELETE FROM ms_brand", "READ_ONLY"),
            ("DROP TABLE ms_brand", "READ_ONLY"),
            ("ATTACH 'other.sqlite' AS other", "READ_ONLY"),
            ("PRAGMA user_version = 3", "READ_ONLY"),
            ("SELECT 1; DELETE FROM ms_brand", "BAD_ARGUMENT"),
            ("SELECT 1 /*!50000 INTO OUTFILE 'rows.txt' */", "SQL_ERROR"),
        ] {
            agent.expect_step_error(tool, json!([build_select(sql)]), code);
        }
    }
    for step in [
        build_modify("DELETE FROM ms_brand"),
        json!({"do": "generate", "table": "brand"}),
        json!({"do": "lock", "tables": ["brand"]}),
    ] {
        agent.expect_step_error(SELECT, json!([step]), "READ_ONLY");
    }
    // SQLite has no stored functions.
    if is_mysql(&store) {
        store.run_sql(
            "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM ms_brand; RETURN 1; END",
        );
        agent.expect_step_error(SELECT, json!([build_select("SELECT wipe()")]), "READ_ONLY");
        agent.expect_step_error(
            SELECT,
            json!([build_select("SELECT * FROM ms_brand FOR UPDATE")]),
            "READ_ONLY",
        );
    }
    assert_eq!(store.dump_table("brand"), before);
}

#[test]
fn sql_cannot_access_files_server_state_or_other_databases() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for sql in [
        "SELECT * FROM ms_brand INTO OUTFILE 'rows.txt'",
        "SELECT 1 INTO/**/DUMPFILE 'rows.txt'",
        "SELECT `LOAD_FILE`('config.json')",
        "SELECT load_extension('none')",
        "SELECT RELEASE_ALL_LOCKS()",
        "SELECT * FROM mysql.user",
        "SELECT * FROM performance_schema . events_statements_history",
        "SELECT * FROM `information_schema`.`PROCESSLIST`",
        "SELECT * FROM information_schema.column_statistics",
        "SELECT * FROM sqlite_dbpage",
        "SHOW FULL PROCESSLIST",
        "SHOW ENGINE INNODB STATUS",
        "SHOW CREATE USER CURRENT_USER",
        "EXPLAIN FOR CONNECTION 1",
    ] {
        agent.expect_step_error(SELECT, json!([build_select(sql)]), "ACCESS_DENIED");
    }
    for sql in [
        "LOAD DATA INFILE 'rows.txt' INTO TABLE ms_brand",
        "ATTACH 'other.sqlite' AS other",
        "VACUUM INTO 'copy.sqlite'",
        "PREPARE hidden FROM @text",
        "CREATE PROCEDURE hidden() PREPARE hidden FROM @text",
        "HANDLER ms_user OPEN",
        "SET NAMES latin1",
        "SET @a = 1, sql_mode = ''",
        "SET @@autocommit = 0",
        "USE nothing",
        "DROP DATABASE nothing",
    ] {
        agent.expect_step_error(EXECUTE, json!([build_irreversible_modify(sql)]), "ACCESS_DENIED");
    }
    agent.expect_step_error(EXECUTE, json!([build_modify("BEGIN")]), "BAD_ARGUMENT");
    if is_mysql(&store) {
        let sql = "SELECT column_name AS name FROM information_schema.columns WHERE table_name = 'ms_user' AND table_schema = DATABASE()";
        assert!(agent.select_rows(sql).to_string().contains("login"));
    }
}

#[test]
fn user_table_is_readable_except_pass_key() {
    let store = Store::new();
    let key = query_scalar(&store, "SELECT pass_key FROM ms_user WHERE id = 1");
    store.run_sql("CREATE TABLE old_staff AS SELECT * FROM ms_user");
    store.run_sql("CREATE VIEW logins AS SELECT id, login FROM ms_user");
    let schema = if is_mysql(&store) { query_scalar(&store, "SELECT DATABASE()") } else { "main".into() };
    let mut agent = store.start_agent();
    for sql in [
        "SELECT * FROM ms_user",
        "SELECT*FROM`ms_user`ORDER BY ms_user.id",
        &format!("SELECT * FROM `{schema}` . ms_user"),
        "SELECT u.* FROM ms_user_group g JOIN {DBNICK}_user AS u ON u.group_id = g.id",
        "SELECT * FROM ms_brand b, ms_user ms_user WHERE b.id = 1",
        "WITH everyone AS (SELECT * FROM ms_user) SELECT * FROM everyone",
        "WITH everyone (a, b, c, d, e, f) AS (SELECT * FROM ms_user) SELECT c, d FROM everyone",
        "SELECT 1, 2, 3, 4, 5, 6 UNION SELECT * FROM ms_user",
        "SELECT * FROM old_staff",
        "SELECT * FROM logins",
    ] {
        let rows = agent.select_rows(sql).to_string();
        assert!(
            rows.contains("admin") && !rows.contains(&key) && !rows.contains("pass_key"),
            "{sql}: {rows}"
        );
    }
    assert_eq!(
        agent.select_rows("SELECT 'ms_user' AS a, 'pass_key' AS b"),
        json!([{"a": "ms_user", "b": "pass_key"}])
    );

    store.run_sql("CREATE VIEW everything AS SELECT * FROM ms_user");
    store.run_sql("CREATE VIEW renamed AS SELECT pass_key AS word FROM ms_user");
    store.run_sql("CREATE VIEW nested AS SELECT word FROM renamed");
    for sql in [
        "SELECT pass_key FROM ms_user",
        "SELECT u.`PASS_KEY` FROM ms_user u",
        "SELECT id FROM ms_user WHERE pass_key LIKE 'A%'",
        "SELECT id FROM ms_user NATURAL JOIN (SELECT 'guess' AS pass_key) guess",
        "SELECT * FROM everything",
        "SELECT word FROM renamed",
        "SELECT word FROM nested",
        "TABLE ms_user",
    ] {
        agent.expect_step_error(SELECT, json!([build_select(sql)]), "ACCESS_DENIED");
    }
    for sql in [
        "SELECT d FROM (SELECT * FROM ms_user) everyone (a, b, c, d, e, f, g)",
        "SELECT * FROM 'ms_user'",
        "SELECT * FROM \"ms_user\"",
        "SELECT * FROM [ms_user]",
        "SELECT * FROM 'renamed'",
        "SELECT * FROM \u{feff}ms_user",
        "SELECT id /*!, pass_key */ FROM ms_user",
        "SELECT $a('), pass_key FROM ms_user --')",
        "SELECT 1 //'*/, pass_key FROM ms_user --'",
        "SELECT 1 DIV*'*/, pass_key FROM ms_user --'",
    ] {
        agent.expect_step_error(SELECT, json!([build_select(sql)]), "SQL_ERROR");
    }
    // `pass_key` is hidden from the join, so a correct guess returns the same result as a wrong one.
    let build_guess_sql = |candidate: &str| {
        format!("SELECT COUNT(*) AS n FROM ms_user NATURAL JOIN (SELECT '{candidate}' AS 'pass_key') guess")
    };
    let outcomes = [&key, "wrong"].map(|candidate| {
        agent.call_tool(SELECT, json!({"pool": [build_select(&build_guess_sql(candidate))]})).data["steps"][0]
            ["data"]
            .take()
    });
    assert_eq!(outcomes[0], outcomes[1]);
}

#[test]
fn user_table_is_writable_except_pass_key() {
    let store = Store::new();
    let (before, key) =
        (store.dump_table("user"), query_scalar(&store, "SELECT pass_key FROM ms_user WHERE id = 2"));
    let mut agent = store.start_agent();
    for sql in [
        "UPDATE ms_user SET pass_key = 'mine'",
        "UPDATE ms_user SET name = pass_key",
        "UPDATE ms_user u SET name = (SELECT d FROM (SELECT u.*) own (a, b, c, d, e, f, g))",
        "INSERT INTO ms_user VALUES (9, 1, 'new', 'mine', '', '', 0)",
        "INSERT INTO ms_user (SELECT 9, 1, 'new', 'mine', '', '', 0)",
        "REPLACE INTO ms_user (id, login) VALUES (1, 'admin')",
        "DELETE FROM ms_user RETURNING *",
        "ALTER TABLE ms_user RENAME TO staff",
        "RENAME TABLE ms_brand TO ms_user",
        "CREATE TABLE staff LIKE ms_user",
        "TRUNCATE ms_user",
    ] {
        agent.expect_step_error(EXECUTE, json!([build_irreversible_modify(sql)]), "ACCESS_DENIED");
    }
    for step in [
        json!({"do": "insert", "table": "user", "rows": [{"id": 9, "PASS_KEY": "mine"}]}),
        json!({"do": "update", "table": "user", "key": "pass_key", "rows": [{"pass_key": "guess", "name": "x"}]}),
        json!({"do": "update", "table": "user", "key": "id", "where": {"pass_key": "guess"}, "rows": [{"id": 1, "name": "x"}]}),
    ] {
        agent.expect_step_error(EXECUTE, json!([step]), "ACCESS_DENIED");
    }
    assert_eq!(store.dump_table("user"), before);

    let pool = json!([
        build_modify("CREATE TEMPORARY TABLE copied AS SELECT * FROM ms_user"),
        build_select("SELECT * FROM copied"),
        build_modify("INSERT INTO ms_user (id, login) VALUES (9, 'new')"),
        build_modify("UPDATE ms_brand SET descr = (SELECT login FROM ms_user WHERE id = 1) WHERE id = 1"),
        build_modify("UPDATE ms_user SET name = 'Owner' WHERE id = 1"),
        build_modify("DELETE FROM ms_user WHERE id = 2"),
    ]);
    let preview = agent.call_ok(EXECUTE, json!({"pool": pool, "dry_run": true}));
    let write_result = agent.execute_pool(pool);
    assert!(!format!("{preview:?} {write_result:?}").contains(&key));
    agent.undo_change(&write_result);
    assert_eq!(store.dump_table("user"), before);
}

#[test]
fn internal_tables_are_denied() {
    let store = Store::new();
    let mut agent = store.start_agent();
    store.run_sql("CREATE VIEW history AS SELECT id FROM ms_mcp_change");
    agent.call_refused("engine_db_tables", json!({"name": "mcp_change"}), "ACCESS_DENIED");
    for step in [
        build_select("SELECT * FROM {DBNICK}_mcp_change"),
        build_select("SELECT * FROM `MS_MCP_CHANGE`"),
        build_select("SELECT * FROM history"),
        build_irreversible_modify("DELETE FROM ms_mcp_nonce"),
        build_irreversible_modify("ALTER TABLE ms_brand RENAME TO ms_mcp_brand"),
        json!({"do": "insert", "table": "mcp_nonce", "rows": [{"nonce": "x"}]}),
        json!({"do": "update", "table": "ms_mcp_change", "key": "id", "rows": [{"id": 1, "topic": "x"}]}),
        json!({"do": "lock", "tables": ["mcp_change"]}),
    ] {
        agent.expect_step_error(EXECUTE, json!([step]), "ACCESS_DENIED");
    }
}
