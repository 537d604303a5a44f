//! The order in which an `insert` step assigns `AUTO_INCREMENT` ids.

use super::*;

fn create_note_table(store: &Store, extra_columns: &str) {
    let definition = format!(
        "CREATE TABLE ms_note (id INT NOT NULL AUTO_INCREMENT, name CHAR(20) NOT NULL, {extra_columns}, \
         PRIMARY KEY (id)) ENGINE=MyISAM DEFAULT CHARSET=utf8mb4"
    );
    store.open_db().create_table(&definition).unwrap();
    store.run_sql("INSERT INTO ms_note (name) VALUES ('existing')");
}

/// Writes `csv` to a file, and returns a pool that inserts it.
fn build_import_pool(store: &Store, csv: &str) -> Value {
    let path = store.get_store_directory().join("notes.csv");
    std::fs::write(&path, csv).unwrap();
    json!([{"do": "insert", "table": "note", "rows_source": path}])
}

fn query_notes(store: &Store, expression: &str) -> Vec<String> {
    let sql = format!("SELECT CONCAT(id, ' ', name, ' ', {expression}) FROM ms_note ORDER BY id");
    store.open_db().query_rows(&sql, &[]).unwrap()
}

#[test]
fn csv_rows_with_empty_cells_get_ids_in_row_order() {
    let store = Store::new();
    create_note_table(&store, "tag CHAR(9) NOT NULL DEFAULT 'it''s'");
    let result =
        store.start_agent().execute_pool(build_import_pool(&store, "name,tag\nfirst,\nsecond,x\nthird,\n"));
    assert_eq!(query_notes(&store, "tag"), ["1 existing it's", "2 first it's", "3 second x", "4 third it's"]);
    assert_eq!(result.data["steps"][0]["insert_id"].to_string().trim_matches('"'), "2");
}

#[test]
fn alternating_columns_are_one_write_with_defaults() {
    let store = Store::new();
    create_note_table(
        &store,
        "kind CHAR(9) NOT NULL DEFAULT '', price DECIMAL(10,2) NOT NULL DEFAULT 1.50, body TEXT NULL, \
         made DATETIME NOT NULL DEFAULT '2000-01-01 00:00:00', seen DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP",
    );
    let format_line = |id: u32| match id % 2 {
        0 => format!("{id},default,,,,\n"),
        _ => format!("{id},custom,7,b,2020-02-02,2020-02-02\n"),
    };
    let lines = String::from_iter((2..202).map(format_line));
    let pool = build_import_pool(&store, &format!("name,kind,price,body,made,seen\n{lines}"));
    let mut agent = store.start_agent();
    let previews = agent.call_ok(EXECUTE, json!({"pool": pool, "dry_run": true})).data["dry_run"].take();
    assert_eq!((previews.as_array().unwrap().len(), &previews[0]["rows"]), (1, &json!(200)));

    agent.execute_pool(pool);
    let count_sql = "SELECT COUNT(*) FROM ms_note WHERE name = CONCAT(id, '') AND IF(id % 2 = 1, price = 7, \
                     price = 1.5 AND body IS NULL AND made = '2000-01-01 00:00:00' AND seen > '2025-01-01')";
    assert_eq!(query_scalar(&store, count_sql), "200");
}

#[test]
fn automatic_ids_follow_explicit_ids_in_row_order() {
    let store = Store::new();
    create_note_table(&store, "kind CHAR(9) NULL, tag CHAR(9) NOT NULL DEFAULT 'what?'");
    let csv = "id,name,kind,tag\n,a,k,\n50,b,k,\n,c,k,x\n,d,k,\n";
    store.start_agent().execute_pool(build_import_pool(&store, csv));
    let expected_notes = ["1 existing what?", "2 a what?", "50 b what?", "51 c x", "52 d what?"];
    assert_eq!(query_notes(&store, "tag"), expected_notes);
}
