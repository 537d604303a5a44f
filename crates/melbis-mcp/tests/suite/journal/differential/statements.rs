//! Statements over a generated table. None has a result that depends on MySQL's query plan.

use super::Case;
use super::keys::AUTOMATIC_ROW_NUMBER;
use super::random::{Random, expand_placeholders};
use super::table::Table;

/// `generate_case` defines the placeholders.
pub const TEMPLATES: &[&str] = &[
    "INSERT INTO ms_item ($COLUMNS) VALUES $NEW_VALUES",
    "INSERT INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES",
    "INSERT INTO ms_item SET $NEW_KEY, n = 3, seq = n + 1",
    "INSERT INTO ms_item ($COLUMNS) $NEW_SELECT",
    "INSERT INTO ms_item ($COLUMNS) $COLLIDING_SELECT",
    "INSERT INTO ms_item ($COLUMNS) SELECT $COPIED_ROW FROM ms_item WHERE $WHERE ORDER BY seq",
    "INSERT INTO ms_item ($COLUMNS) WITH numbers AS (SELECT i FROM ms_number) $NEW_SELECT_FROM_CTE",
    "INSERT IGNORE INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES, $NEW_VALUES",
    "INSERT IGNORE ms_item ($COLUMNS) $COLLIDING_SELECT",
    "INSERT INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES ON DUPLICATE KEY UPDATE n = n + VALUES(n) + 1, $SET",
    "INSERT INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES AS new ON DUPLICATE KEY UPDATE n = ms_item.n + new.seq",
    "INSERT INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES ON DUPLICATE KEY UPDATE $DISTANT_KEY",
    "INSERT INTO ms_item ($COLUMNS) $COLLIDING_SELECT ON DUPLICATE KEY UPDATE n = n + 10, $SET",
    "INSERT IGNORE INTO ms_item ($COLUMNS) $COLLIDING_SELECT ON DUPLICATE KEY UPDATE $NEXT_KEY",
    "REPLACE INTO ms_item ($COLUMNS) VALUES $COLLIDING_VALUES",
    "REPLACE ms_item ($COLUMNS) $COLLIDING_SELECT",
    "REPLACE LOW_PRIORITY INTO ms_item SET $EXISTING_KEY, n = 3",
    "UPDATE ms_item SET $SET WHERE $WHERE",
    "UPDATE ms_item SET n = n + 10, seq = n * 2, $SET",
    "UPDATE LOW_PRIORITY ms_item SET n = n + 1, $SET ORDER BY seq DESC LIMIT $LIMIT",
    "UPDATE ms_item SET n = (SELECT MAX(amount) FROM ms_other WHERE item_seq <= ms_item.seq AND item_seq < 9) WHERE $WHERE",
    "UPDATE ms_item SET n = n + (SELECT total FROM (SELECT COUNT(*) AS total FROM ms_item WHERE n < 4) AS counted) % 50",
    "UPDATE ms_item SET n = IF(seq = $LAST, 1e10, n + 1), $SET",
    "UPDATE IGNORE ms_item SET n = IF(seq % 3 = 0, NULL, n + 1), $SET WHERE $WHERE",
    "UPDATE ms_item SET $DISTANT_KEY, $SET WHERE $WHERE ORDER BY seq",
    "UPDATE ms_item SET $NEXT_KEY ORDER BY seq DESC",
    "UPDATE ms_item SET $NEXT_KEY ORDER BY seq",
    "UPDATE ms_item SET $SAME_KEY, n = n + 1 WHERE $WHERE ORDER BY seq",
    "UPDATE IGNORE ms_item SET $NEXT_KEY, n = n + 1 WHERE seq % 4 > 0 OR seq = $LAST ORDER BY seq",
    "UPDATE ms_item t JOIN ms_other o ON o.item_seq = t.seq SET $T_SET, t.n = o.amount WHERE $T_WHERE",
    "UPDATE ms_item t LEFT JOIN ms_other o ON o.item_seq = t.seq SET t.n = COALESCE(o.amount, -1)",
    "UPDATE ms_item t, ms_number SET $T_SET, t.n = t.n + 1 WHERE i <= 3 AND t.n >= i",
    "UPDATE ms_item t JOIN ms_item previous ON previous.seq = t.seq - 1 AND previous.seq < 40 SET t.n = previous.seq",
    "UPDATE ms_item t JOIN ms_other o ON o.item_seq = t.seq SET $T_SET, o.amount = o.amount + t.seq WHERE $T_WHERE",
    "UPDATE IGNORE ms_item t LEFT JOIN ms_other o ON o.item_seq = t.seq SET t.n = t.n + 1, o.amount = NULL",
    "UPDATE (ms_item t JOIN ms_other o ON o.item_seq = t.seq) JOIN ms_number ON i = o.id SET t.n = i % 50",
    "WITH chosen AS (SELECT i FROM ms_number WHERE i % 3 > 0) UPDATE ms_item SET $SET WHERE seq IN (SELECT i FROM chosen)",
    "WITH RECURSIVE odd (i) AS (SELECT 1 UNION ALL SELECT i + 2 FROM odd WHERE i < 9) \
     UPDATE ms_item t JOIN odd ON i = t.seq SET t.n = i + 20",
    "DELETE FROM ms_item WHERE $WHERE",
    "DELETE FROM ms_item",
    "DELETE LOW_PRIORITY QUICK IGNORE FROM ms_item AS t WHERE $T_WHERE",
    "DELETE FROM ms_item ORDER BY seq LIMIT $LIMIT",
    "DELETE t.* FROM ms_item t LEFT JOIN ms_other o ON o.item_seq = t.seq WHERE o.id IS NULL",
    "DELETE t, o FROM ms_item t JOIN ms_other o ON o.item_seq = t.seq WHERE $T_WHERE",
    "DELETE FROM t, o USING ms_item t LEFT JOIN ms_other o ON o.item_seq = t.seq WHERE $T_WHERE",
    "WITH chosen AS (SELECT item_seq FROM ms_other) DELETE FROM ms_item WHERE seq IN (SELECT item_seq FROM chosen)",
    "TRUNCATE TABLE ms_item",
];

/// Generates a statement over `ms_item`, which has `row_count` rows, and `ms_other`, which refers to most of them.
pub fn generate_case(index: usize, row_count: usize, random: &mut Random) -> Case {
    let table = Table::generate_table(index, row_count, random);
    let template = TEMPLATES[index % TEMPLATES.len()];
    let mut setup = table.generate_setup(random);
    let mut tables = vec!["ms_item"];
    if template.contains("ms_other") {
        tables.push("ms_other");
        setup.push(format!(
            "CREATE TABLE ms_other (id INT PRIMARY KEY, item_seq INT UNIQUE, amount INT NOT NULL) ENGINE=MyISAM \
             SELECT i AS id, i AS item_seq, i % 40 + 8 AS amount FROM ms_number WHERE i % 4 > 0 AND i <= {row_count} + 2"
        ));
    }
    let statement = expand_placeholders(template, |name| match name {
        "COLUMNS" => table.format_inserted_names(),
        "NEW_VALUES" => table.generate_values_list(false, random),
        "COLLIDING_VALUES" => table.generate_values_list(true, random),
        "NEW_SELECT" => {
            generate_select(&table, "ms_number", random.pick_item(&[row_count, AUTOMATIC_ROW_NUMBER]), random)
        }
        "NEW_SELECT_FROM_CTE" => generate_select(&table, "numbers", row_count, random),
        "COLLIDING_SELECT" => generate_select(&table, "ms_number", row_count / 2, random),
        "COPIED_ROW" => table.generate_copied_row(&format!("(seq + {row_count})"), random),
        "SET" => table.generate_assignments("", random),
        "T_SET" => table.generate_assignments("t.", random),
        "WHERE" => table.generate_condition("", random),
        "T_WHERE" => table.generate_condition("t.", random),
        "EXISTING_KEY" => table.generate_key_assignments("5", random),
        "NEW_KEY" => table.generate_key_assignments(&(row_count + 5).to_string(), random),
        "SAME_KEY" => table.generate_key_assignments("seq", random),
        "NEXT_KEY" => table.generate_key_assignments("(seq + 1)", random),
        "DISTANT_KEY" => table.generate_key_assignments("(seq + 12000)", random),
        "LIMIT" => (row_count / 2 + random.pick_index(4)).to_string(),
        "LAST" => row_count.to_string(),
        _ => panic!("unknown placeholder ${name} in {template}"),
    });
    Case { tables, setup, statement }
}

/// Returns a query for as many rows as `table` has, numbered from `offset + 1`.
fn generate_select(table: &Table, source: &str, offset: usize, random: &mut Random) -> String {
    let row = table.generate_inserted_row(&format!("(i + {offset})"), random);
    format!("SELECT {row} FROM {source} WHERE i <= {} ORDER BY i", table.row_count)
}
