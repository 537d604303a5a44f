//! Statement kinds and placeholders.

use melbis_wire::Code;

use super::MYSQL;
use crate::Purpose;

#[test]
fn purpose_determines_the_allowed_statement_kinds() {
    use Code::{AccessDenied, BadArgument, ReadOnly};
    for (sql, read_error, write_error) in [
        ("SELECT 1;;", None, None),
        ("WITH t AS (SELECT 1) SELECT 2", None, None),
        ("WITH t AS (SELECT 1) DELETE FROM ms_item", Some(ReadOnly), None),
        ("update ms_item set price = 1", Some(ReadOnly), None),
        ("CREATE TABLE t (id INT)", Some(ReadOnly), None),
        ("SET @a = 1, @b = 2", Some(ReadOnly), None),
        ("SET @a = 1, @@sql_mode = ''", Some(ReadOnly), Some(AccessDenied)),
        ("DROP DATABASE shop", Some(ReadOnly), Some(AccessDenied)),
        ("GRANT ALL ON a TO b", Some(ReadOnly), Some(AccessDenied)),
        ("COMMIT", Some(ReadOnly), Some(BadArgument)),
        ("SHOW FULL COLUMNS FROM ms_item", None, Some(BadArgument)),
        ("SHOW PROCESSLIST", Some(AccessDenied), Some(BadArgument)),
        ("EXPLAIN FOR CONNECTION 1", Some(AccessDenied), Some(BadArgument)),
        ("EXPLAIN DELETE FROM ms_item", Some(ReadOnly), Some(BadArgument)),
        ("SELECT 1; SELECT 2", Some(BadArgument), Some(BadArgument)),
        ("-- empty", Some(BadArgument), Some(BadArgument)),
    ] {
        let errors =
            [Purpose::Read, Purpose::Write].map(|purpose| MYSQL.render_statement(sql, purpose).err());
        assert_eq!(errors, [read_error, write_error], "{sql}");
    }
}

#[test]
fn placeholders_are_listed_with_their_columns() {
    let sql = "SELECT :a FROM ms_item WHERE price >= :b AND `id` NOT IN (1, :c, :d) AND name = ':e'";
    let statement = MYSQL.prepare_statement(sql, Purpose::Read).unwrap();
    assert_eq!(
        Vec::from_iter(statement.iter_placeholders()),
        [("a", None), ("b", Some("price")), ("c", Some("id")), ("d", Some("id"))]
    );
}
