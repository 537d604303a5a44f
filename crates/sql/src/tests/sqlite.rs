//! The translation for SQLite.

use melbis_wire::Code;

use super::SQLITE;
use crate::Purpose;
use crate::sqlite::translate_definition;

#[test]
fn comparisons_that_sqlite_gets_right_keep_their_operands() {
    let sql =
        SQLITE.render_statement("SELECT * FROM ms_item WHERE id = 1 AND price IN (1, '2')", Purpose::Read);
    assert_eq!(sql.unwrap(), "SELECT * FROM ms_item WHERE (id = 1) AND (price IN (1, mysql_double('2')))");
}

#[test]
fn rewriting_does_not_join_tokens_into_a_comment_or_an_escaped_quote() {
    for expression in ["1 - -1", "1 DIV-+-id", "-+-1", "'a'AND+'b'", "`id`+`id`", "TRIM('a'FROM'b')"] {
        let sql =
            SQLITE.render_statement(&format!("SELECT {expression} a FROM ms_item"), Purpose::Read).unwrap();
        assert!(!["--", "/*", "''", "``"].iter().any(|sequence| sql.contains(sequence)), "{sql}");
    }
}

#[test]
fn long_operator_chain_is_refused() {
    let render_chain = |count| {
        SQLITE.render_statement(&format!("SELECT NOW(){} a", "+INTERVAL 1 DAY".repeat(count)), Purpose::Read)
    };
    assert_eq!(render_chain(499).unwrap().matches("date_add(").count(), 499);
    assert_eq!(render_chain(50_000), Err(Code::SqlError));
}

#[test]
fn deep_nesting_and_exponential_expansion_are_refused() {
    let nest =
        |opening: &str, inside: &str| format!("SELECT {}{inside}{}", opening.repeat(400), ")".repeat(400));
    let doubling = format!("SELECT {}1{}", "*, * FROM (SELECT ".repeat(40), ") t".repeat(40));
    let negations = format!("SELECT {}1", "NOT ".repeat(100_000));
    for sql in [nest("ABS(", "1"), nest("(SELECT ", "1"), nest("1 FROM (SELECT ", "1"), doubling, negations] {
        assert_eq!(SQLITE.render_statement(&sql, Purpose::Read), Err(Code::TooLarge), "{sql:.40}");
    }
}

#[test]
fn statement_verbs_are_translated() {
    for (sql, purpose, expected) in [
        ("TRUNCATE TABLE t", Purpose::Write, "DELETE FROM  t"),
        ("DROP TEMPORARY TABLE t", Purpose::Write, "DROP  TABLE t"),
        ("EXPLAIN SELECT * FROM ms_item", Purpose::Read, "EXPLAIN QUERY PLAN SELECT * FROM ms_item"),
    ] {
        let statement = SQLITE.prepare_statement(sql, purpose).unwrap();
        assert_eq!([&statement.sql, &statement.format_untranslated()], [expected, sql]);
    }
    for sql in ["DESCRIBE ms_item", "SHOW FULL COLUMNS FROM `ms_item`"] {
        assert!(
            SQLITE.render_statement(sql, Purpose::Read).unwrap().ends_with("pragma_table_info('ms_item')")
        );
    }
    for sql in ["SHOW VARIABLES", "SELECT @a", "SELECT $a"] {
        assert_eq!(SQLITE.render_statement(sql, Purpose::Read), Err(Code::SqlError), "{sql}");
    }
}

#[test]
fn create_table_becomes_a_table_and_its_indexes() {
    let sql =
        "CREATE TABLE {DBNICK}_t (id TINYINT, a CHAR(5) DEFAULT 'i''s', PRIMARY KEY (id), KEY a (a(2)))";
    let expected = [
        "CREATE TABLE `ms_t` (\n  \
         `id` INTEGER CONSTRAINT `id holds tinyint` CHECK (`id` BETWEEN -128 AND 127),\n  \
         `a` \"char(5)\" DEFAULT ('i''s') COLLATE NOCASE CONSTRAINT `a holds char(5)` CHECK (length(`a`) <= 5),\n  \
         PRIMARY KEY (id)\n)",
        "CREATE INDEX `ms_t a` ON `ms_t` (a)",
    ];
    assert_eq!(SQLITE.prepare_statement(sql, Purpose::Write).unwrap().replacement_sql.unwrap(), expected);
    assert_eq!(translate_definition(sql, "ms").unwrap(), expected);
}

#[test]
fn create_table_is_not_replaced_unless_its_syntax_tree_prints_safely() {
    let long_default = format!("CREATE TABLE t (a INT DEFAULT ({}1))", "1+".repeat(100_000));
    for sql in [r"CREATE TABLE t (a TEXT DEFAULT 'a\\''b')", &long_default] {
        assert_eq!(SQLITE.prepare_statement(sql, Purpose::Write).unwrap().replacement_sql, None, "{sql:.50}");
    }
}
