//! The access check and its derived tables.

use melbis_wire::Code;

use super::{MYSQL, SQLITE};
use crate::Purpose;

#[test]
fn denied_objects_are_rejected() {
    for sql in [
        "SELECT `PASS_KEY` FROM ms_user",
        "SELECT 1 FROM {DBNICK}_mcp_change",
        "SELECT 1 FROM mysql.user",
        "SELECT 1 FROM other_shop.ms_item",
        "SELECT 1 FROM information_schema.processlist",
        "SELECT LOAD_FILE('a')",
        "SELECT 1 INTO OUTFILE 'a'",
        "SELECT 1 FROM all_users",
        "SELECT 1 FROM nested_view",
        "SELECT 1 FROM unreadable_view",
        "INSERT INTO ms_user VALUES (1, 'a', 'b')",
        "DELETE FROM ms_user RETURNING *",
        "CREATE TABLE copy LIKE ms_user",
    ] {
        for catalog in [MYSQL, SQLITE] {
            assert_eq!(catalog.render_statement(sql, Purpose::Write), Err(Code::AccessDenied), "{sql}");
        }
    }
}

#[test]
fn statements_that_cannot_access_passwords_are_unchanged() {
    for sql in [
        "SELECT * FROM ms_cheap",
        "SELECT * FROM information_schema.tables",
        "SELECT 'pass_key'",
        "SELECT email FROM ms_client",
        "UPDATE ms_user SET login = 'a' WHERE id = 1",
        "INSERT INTO ms_user (id, login) VALUES (1, 'a')",
    ] {
        assert_eq!(MYSQL.render_statement(sql, Purpose::Write).as_deref(), Ok(sql));
    }
}

#[test]
fn password_table_is_replaced_by_a_derived_table() {
    for (sql, expected) in [
        ("SELECT * FROM ms_user", "SELECT * FROM (SELECT `id`, `login` FROM ms_user) AS `ms_user`"),
        ("SELECT u.id FROM shop.ms_user u", "SELECT u.id FROM (SELECT `id`, `login` FROM shop.ms_user) u"),
        (
            "SELECT 1 FROM ms_item NATURAL JOIN ms_client AS c",
            "SELECT 1 FROM ms_item NATURAL JOIN (SELECT `id`, `email` FROM ms_client) AS c",
        ),
    ] {
        assert_eq!(MYSQL.render_statement(sql, Purpose::Read).as_deref(), Ok(expected));
    }
}

#[test]
fn sqlite_cannot_read_a_string_literal_as_a_guarded_name() {
    for sql in ["SELECT 1 FROM 'ms_user'", "SELECT u.'pass_key' FROM ms_user u"] {
        assert_eq!(SQLITE.render_statement(sql, Purpose::Read), Err(Code::SqlError), "{sql}");
    }
    let sql = SQLITE.render_statement("ALTER TABLE 'ms_user' RENAME TO 'a'", Purpose::Write);
    assert_eq!(sql.as_deref(), Ok("ALTER TABLE (CONCAT( 'ms_user')) RENAME TO 'a'"));
}
