//! Undo restores values that their text form does not preserve.

use super::fixture::Fixture;
use super::*;

#[test]
#[ignore = "needs a hosted store"]
fn undo_restores_json_decimal() {
    let mut fixture = Fixture::new();
    fixture.add_table("item", "id INT PRIMARY KEY, doc JSON", "VALUES (1, JSON_OBJECT('price', 4.50))");
    fixture.assert_write_and_undo("DELETE FROM ms_item", "SELECT * FROM ms_item", "");
    let price_sql = "SELECT doc->>'$.price', JSON_TYPE(doc->'$.price') FROM ms_item";
    assert_eq!(format_rows(&fixture.store, price_sql), "4.50,DECIMAL");
}

#[test]
#[ignore = "needs a hosted store"]
fn undo_restores_cp1251_byte_without_unicode_mapping() {
    let mut fixture = Fixture::new();
    fixture.add_table("item", "id INT PRIMARY KEY, name VARCHAR(9) CHARSET cp1251", "VALUES (1, X'D098')");
    let bytes_sql = "SELECT HEX(name) FROM ms_item";
    fixture.assert_write_and_undo("UPDATE ms_item SET name = 'Чай'", bytes_sql, "D7E0E9");
    assert_eq!(format_rows(&fixture.store, bytes_sql), "D098");
}

#[test]
#[ignore = "needs a hosted store"]
fn undo_restores_column_with_expression_default() {
    let mut fixture = Fixture::new();
    fixture.add_table(
        "item",
        "id INT PRIMARY KEY, cost INT, price INT DEFAULT (cost * 2)",
        "VALUES (1, 4, 9)",
    );
    fixture.assert_write_and_undo("UPDATE ms_item SET price = 11", "SELECT * FROM ms_item", "1,4,11");
    fixture.assert_write_and_undo("UPDATE ms_item SET price = DEFAULT", "SELECT * FROM ms_item", "1,4,8");
}

#[test]
#[ignore = "needs a hosted store"]
fn undo_restores_value_of_widened_column() {
    let mut fixture = Fixture::new();
    fixture.add_table("item", "id INT PRIMARY KEY, price DECIMAL(10,2)", "VALUES (1, 4.50)");
    let write_result = execute_statements(&mut fixture.agent, &["UPDATE ms_item SET price = price + 1"]);
    fixture.connection.run_sql("ALTER TABLE ms_item MODIFY price DECIMAL(12,4)");
    fixture.agent.undo_change(&write_result);
    assert_eq!(format_rows(&fixture.store, "SELECT price FROM ms_item"), "4.5000");
}
