//! Rewriting a statement to write to the staging table.

use melbis_wire::{Cell, Code};

use super::{FakeCatalog, MYSQL, SQLITE};
use crate::{
    Dialect, LiteralStyle, ParsedWrite, Purpose, RowFilter, STAGING_TABLE, StatementText, WriteError,
};

fn build_text(catalog: &FakeCatalog, sql: &str, params: &[Cell]) -> StatementText {
    let style = if catalog.0 == Dialect::Mysql { LiteralStyle::Mysql } else { LiteralStyle::Sqlite };
    StatementText::new(&catalog.prepare_statement(sql, Purpose::Write).unwrap(), params, style)
}

/// Returns the copy of `id`, the staged writes and `table AS alias` for each lock, with single spaces.
fn stage_statement(catalog: &FakeCatalog, sql: &str, params: &[Cell]) -> Result<Vec<String>, WriteError> {
    let ParsedWrite::Tables(mut write) = ParsedWrite::from_text(catalog, &build_text(catalog, sql, params))?
    else {
        return Ok(Vec::new());
    };
    let (locks, mut lines) = (write.assign_lock_aliases(catalog)?, Vec::new());
    for target in &write.targets {
        lines.extend(write.format_copy(target, STAGING_TABLE, &["id".into()], RowFilter::default()));
        lines.extend(write.format_writes(target, STAGING_TABLE).into_iter().map(|write| write.sql));
    }
    lines.extend(locks.iter().map(|source| format!("{} AS {}", source.table, source.alias)));
    Ok(lines.iter().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect())
}

#[test]
fn references_are_found_in_every_clause() {
    for (sql, expected) in [
        ("DELETE a.* FROM t a WHERE name SOUNDS LIKE 'x'", "t a"),
        ("DELETE FROM a USING t AS a JOIN u USING (id), v", "a a, t a, u u, v v"),
        ("UPDATE IGNORE (t, u b) LEFT JOIN v ON f(1, x), w SET a = 1, b = 2", "t t, u b, v v, w w"),
        (
            "UPDATE t SET a = TRIM(x FROM y) + (SELECT 1, z FROM u FORCE INDEX FOR JOIN (i), v)",
            "t t, u u, v v",
        ),
        (
            "WITH c AS (TABLE u), d AS (SELECT 1) UPDATE t PARTITION (p) `where`, c SET a = 1",
            "u u, t where, c c",
        ),
        (
            "INSERT INTO t SELECT * FROM (SELECT 1, a FROM u) s, v ON DUPLICATE KEY UPDATE a = 1, b = 2",
            "u u, v v",
        ),
        (
            "DELETE FROM t WHERE a IN (SELECT b FROM JSON_TABLE(j, '$' COLUMNS (b INT PATH '$')) j, u)",
            "t t, u u",
        ),
    ] {
        let references = build_text(&MYSQL, sql, &[]).list_references();
        let names = references.iter().map(|reference| format!("{} {}", reference.name, reference.alias));
        assert_eq!(Vec::from_iter(names).join(", "), expected, "{sql}");
    }
}

#[test]
fn insert_writes_to_the_copy_with_literals_for_params() {
    let params = [Cell::Int(-1), r"'\".into()];
    assert_eq!(
        stage_statement(&MYSQL, "INSERT INTO`ms_item`VALUES(1-:a,:b,'?')", &params).unwrap(),
        [r"INSERT INTO _mcp_stage VALUES(1- (-1) , '''\\' ,'?')"]
    );
    assert_eq!(
        stage_statement(&SQLITE, "INSERT INTO ms_item SET id = :a, name = :b", &params).unwrap(),
        [r"INSERT INTO _mcp_stage (`id`, `name`) VALUES ((-1), '''\')"]
    );
}

#[test]
fn upsert_names_the_copy_and_is_translated_for_sqlite() {
    let sql = "INSERT ms_item (id, name) VALUES (1, 'a') AS new ON DUPLICATE KEY UPDATE price = ms_item.id, name = new.name";
    assert_eq!(
        stage_statement(&MYSQL, sql, &[]).unwrap(),
        [
            "INSERT INTO _mcp_stage (id, name) VALUES (1, 'a') AS new ON DUPLICATE KEY UPDATE price = _mcp_stage .id, name = new.name"
        ]
    );
    assert_eq!(
        stage_statement(&SQLITE, sql, &[]).unwrap(),
        [
            "INSERT INTO _mcp_stage (id, name) VALUES (1, 'a') ON CONFLICT DO UPDATE SET `price` = _mcp_stage .id, `name` = excluded .name"
        ]
    );
}

#[test]
fn update_copies_the_selected_rows_and_updates_the_copy() {
    let sql = "UPDATE ms_item SET price = 2, name = price WHERE id ORDER BY id LIMIT 2";
    let copy =
        "INSERT INTO _mcp_stage (`id`) SELECT `ms_item`.`id` FROM ms_item WHERE (id) ORDER BY id LIMIT 2";
    assert_eq!(
        stage_statement(&MYSQL, sql, &[]).unwrap(),
        [copy, "UPDATE `_mcp_stage` AS `ms_item` SET price = 2, name = price WHERE 1 ORDER BY id LIMIT 2"]
    );
    assert_eq!(
        stage_statement(&SQLITE, sql, &[]).unwrap(),
        [
            copy,
            "UPDATE OR FAIL _mcp_stage AS `ms_item` SET `price` = 2",
            "UPDATE OR FAIL _mcp_stage AS `ms_item` SET `name` = price",
        ]
    );
}

#[test]
fn each_target_of_a_joined_update_gets_its_own_assignments() {
    let sql = "UPDATE ms_offer o, ms_item AS i SET price = item, o.cost = 0 WHERE item = i.id";
    let lines = stage_statement(&MYSQL, sql, &[]).unwrap();
    assert_eq!(lines[1], "UPDATE ms_offer o, `_mcp_stage` AS `i` SET price = item WHERE (item = i.id)");
    assert_eq!(lines[3], "UPDATE `_mcp_stage` AS `o` , ms_item AS i SET o.cost = 0 WHERE (item = i.id)");
    assert_eq!(lines[4..], ["ms_offer AS o", "ms_item AS i"]);
}

#[test]
fn duplicate_source_alias_is_made_unique() {
    let sql =
        "DELETE FROM ms_item WHERE id IN (SELECT * FROM (SELECT id FROM ms_item USE INDEX (a)) d) AND @limit";
    assert_eq!(
        stage_statement(&MYSQL, sql, &[]).unwrap(),
        [
            "INSERT INTO _mcp_stage (`id`) SELECT `ms_item`.`id` FROM ms_item WHERE (id IN (SELECT * FROM \
             (SELECT id FROM (SELECT * FROM ms_item AS _mcp_source_1 USE INDEX (a)) AS `ms_item` ) d) AND @limit)",
            "ms_item AS _mcp_source_1",
        ]
    );
}

#[test]
fn statement_without_one_defined_result_is_rejected() {
    for (sql, expected) in [
        ("UPDATE ms_item, ms_offer SET id = 1", "ambiguous"),
        ("UPDATE ms_item i, ms_offer o SET i.price = o.cost, i.name = i.price", "join plan"),
        ("UPDATE ms_item i, ms_offer o SET cost = price, price = 0", "join plan"),
        ("UPDATE OR REPLACE ms_item SET price = 1", "not valid"),
        ("UPDATE ms_item SET price = (SELECT MAX(price) FROM ms_item)", "derived table"),
        ("DELETE FROM ms_item x y", "not valid"),
    ] {
        let error = stage_statement(&MYSQL, sql, &[]).unwrap_err();
        let is_expected = |refusal: &melbis_wire::Refusal| {
            refusal.code == Code::SqlError && refusal.message.contains(expected)
        };
        assert!(matches!(&error, WriteError::Refused(refusal) if is_expected(refusal)), "{sql}: {error:?}");
    }
    let error = stage_statement(&MYSQL, "INSERT INTO ms_item SELECT * FROM ms_cheap", &[]).unwrap_err();
    assert!(matches!(error, WriteError::Unsupported { reason, .. } if reason.contains("is a view")));
}

#[test]
fn writes_to_connection_state_are_recognized() {
    let build_sqlite_text = |sql| build_text(&SQLITE, sql, &[]);
    let create = build_sqlite_text("CREATE TEMPORARY TABLE IF NOT EXISTS `t` (a INT)");
    assert_eq!(create.find_created_temporary_table(), Some("t"));
    assert!(build_text(&MYSQL, "SET @a = 1", &[]).sets_variables());
    assert!(build_sqlite_text("TRUNCATE t").drops_or_truncates_tables());
    assert!(!build_sqlite_text("DROP TABLE t, shop.u").drops_or_truncates_tables());
    let target = ParsedWrite::from_text(&MYSQL, &build_text(&MYSQL, "DELETE FROM t", &[]));
    assert!(matches!(target, Ok(ParsedWrite::Unknown(names)) if names == ["t"]));
}
