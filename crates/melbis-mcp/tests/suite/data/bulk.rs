//! `update` and `insert` with rows from a file.

use std::fmt::Write;
use std::fs;

use super::*;

/// Creates a store whose products 1 to 3 have the `code_prov` values `007`, `Б-2` and `C,3`.
fn create_store_with_codes() -> Store {
    let store = Store::new();
    store.run_sql("UPDATE ms_store SET price = 1, how = 1, code_prov = CASE id WHEN 1 THEN '007' WHEN 2 THEN 'Б-2' ELSE 'C,3' END WHERE id <= 3");
    store
}

/// Writes `bytes` to `file_name` and builds a pool that updates products from it by `code_prov`.
/// `extra_fields` are merged into the step.
fn build_file_update(store: &Store, file_name: &str, bytes: impl AsRef<[u8]>, extra_fields: Value) -> Value {
    fs::write(store.get_store_directory().join(file_name), bytes).unwrap();
    let mut step = json!({"do": "update", "table": "store", "key": "code_prov", "rows_source": file_name});
    step.as_object_mut().unwrap().extend(extra_fields.as_object().cloned().unwrap_or_default());
    json!([step])
}

#[test]
fn bulk_update_of_3000_products_and_its_undo_take_one_call_each() {
    let store = Store::new();
    let products = (1001..=4000).map(|id: u32| [id.into(), format!("S-{id}").into(), "10.00".into()]);
    let db = store.open_db();
    db.with_transaction(|| db.insert_rows("store", &["id", "code_prov", "price"], products)).unwrap();
    let before = store.dump_table("store");
    let mut csv = "\u{feff}Прайс-лист на январь;;\r\n;;\r\nАртикул;Наименование;Цена, грн\r\n".to_owned();
    for id in 1001..=4060 {
        let price = if id <= 1010 { "10".into() } else { format!("{}\u{a0}{:03},5", id / 1000, id % 1000) };
        write!(csv, "S-{id};\"Чай; 50 г\";{price}\r\n").unwrap();
    }
    let mut agent = store.start_agent();
    let columns = json!({"columns": {"Артикул": "code_prov", "Цена, грн": "price"}});
    let result = agent.execute_pool(build_file_update(&store, "прайс.csv", csv, columns));

    let step = &result.data["steps"][0];
    assert_eq!(
        (&step["changed"], &step["unchanged"], &step["totals"]),
        (&json!(2990), &json!(10), &json!({"unmatched": 60}))
    );
    assert_eq!(step["unmatched"][0], "S-4001");
    let report_text = fs::read_to_string(step["file"].as_str().unwrap()).unwrap();
    assert_eq!(
        (report_text.lines().count(), report_text.lines().last()),
        (60, Some(r#"{"unmatched":"S-4060"}"#))
    );
    assert_eq!(
        query_scalar(&store, "SELECT COUNT(*) FROM ms_store WHERE id > 1010 AND price = id + 0.5"),
        "2990"
    );
    agent.undo_change(&result);
    assert_eq!(store.dump_table("store"), before);
}

#[test]
fn batched_key_lookup_matches_each_row_once() {
    let store = Store::new();
    let table_definition =
        "CREATE TABLE ms_part (id INT NOT NULL PRIMARY KEY, code CHAR(9), n INT, KEY code (code))";
    store.open_db().create_table(table_definition).unwrap();
    store.run_sql(
        "INSERT INTO ms_part SELECT a.id * 100 + b.id, CONCAT('p', a.id * 100 + b.id), 0 \
         FROM ms_store a, ms_store b WHERE a.id <= 200 AND b.id <= 100",
    );
    // The collation is case-insensitive, so `P101` matches `p101` and the database returns that row twice.
    let codes = (101..=2200).map(|id| format!("p{id}")).chain(["P101".to_owned()]);
    let rows: Vec<_> = codes.map(|code| json!({"code": code, "n": 1})).collect();
    let result = store
        .start_agent()
        .execute_pool(json!([{"do": "update", "table": "part", "key": "code", "rows": rows}]));
    let expected = json!({"num": 1, "do": "update", "changed": 2100, "unchanged": 0, "unmatched": ["P101"], "duplicate": []});
    assert_eq!(result.data["steps"][0], expected);
}

#[test]
fn all_file_formats_import_same_prices() {
    let store = create_store_with_codes();
    let mut agent = store.start_agent();
    let canonical_csv = "code_prov,price\n007,1234.50\nБ-2,2000\n\"C,3\",0.5\n";
    let utf16: Vec<u8> = "\u{feff}code_prov\tprice\r\n007\t1234,5\r\nБ-2\t2000\r\nC,3\t,5"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [(&str, &[u8], Value); 13] = [
        ("a.csv", canonical_csv.as_bytes(), json!({})),
        ("a.CSV", "code_prov;price\r007;1234,5\rБ-2;2000\rC,3;0,50".as_bytes(), json!({})),
        ("a.csv", "sep=;\n\n Code Prov ;PRICE;;\n 007 ; 1 234,50 ;;\n;;;\n\nБ-2;2 000\nC,3;0,5\n\n".as_bytes(), json!({})),
        ("a.csv", "Price,,\n,price,code_prov\n,\"1,234.50\",007\n,\"2,000\",Б-2\n,price,code_prov\n,.5,\"C,3\"".as_bytes(), json!({})),
        ("a.csv", "code_prov;price\n\"=\"\"007\"\"\";1.234,50 €\nБ-2;2.000 €\nC,3;0,50 €".as_bytes(), json!({})),
        ("a.csv", "code_prov|price\n007|1'234.50\nБ-2|+2000.000\nC,3|$0.50".as_bytes(), json!({})),
        ("a.csv", "code_prov;price\n007;1.234,500\nБ-2;2.000\nC,3;0,500".as_bytes(), json!({"decimal": ","})),
        ("a.csv", b"code_prov;price\n007;1234,5\n\xc1-2;2000\nC,3;0,5", json!({"encoding": "windows-1251"})),
        ("a.txt", &utf16, json!({})),
        ("a.csv", "Code,Note,\"Net\nprice\"\n007,\"two\nlines\",1234.5\nБ-2,5\" pot,2000\n\"C,3\",\"\"\"x\"\"\",0.5".as_bytes(), json!({"columns": {"code": "code_prov", "net price": "price"}})),
        ("a.jsonl", "{\"code_prov\":\"007\",\"price\":1234.50}\r\n\r\n{\"price\":2e3,\"code_prov\":\"Б-2\"}\n{\"code_prov\":\"C,3\",\"price\":\"0.5\"}".as_bytes(), json!({})),
        ("a.json", "[{\"c\":\"007\",\"p\":1234.5,\"x\":1}, {\"c\":\"Б-2\",\"p\":2000,\"x\":1}, {\"c\":\"C,3\",\"p\":0.5,\"x\":1}]".as_bytes(), json!({"columns": {"c": "code_prov", "p": "price"}})),
        ("a.csv", "code_prov, price\n007, 1234.50\nБ-2, 2000\n\"C,3\" , 0.5\n".as_bytes(), json!({})),
    ];
    for (file_name, bytes, extra_fields) in variants {
        store.run_sql("UPDATE ms_store SET price = 1 WHERE id <= 3");
        let step =
            agent.execute_pool(build_file_update(&store, file_name, bytes, extra_fields)).data["steps"][0]
                .take();
        let expected =
            json!({"num": 1, "do": "update", "changed": 3, "unchanged": 0, "unmatched": [], "duplicate": []});
        assert_eq!(step, expected, "{}", String::from_utf8_lossy(bytes));
        let prices: Vec<String> =
            store.open_db().query_rows("SELECT price FROM ms_store WHERE id <= 3 ORDER BY id", &[]).unwrap();
        assert_eq!(prices, ["1234.50", "2000.00", "0.50"], "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn column_names_inside_value_are_not_detected_as_header() {
    let store = create_store_with_codes();
    for value in ["a;code_prov;name;b", "a;code_prov;name;price;b", "a\ncode_prov;name;price\nb"] {
        let csv = format!("code_prov,name\n007,\"{value}\"\nБ-2,Pot");
        store.start_agent().execute_pool(build_file_update(&store, "a.csv", csv, json!({})));
        let names: Vec<String> =
            store.open_db().query_rows("SELECT name FROM ms_store WHERE id <= 2 ORDER BY id", &[]).unwrap();
        assert_eq!(names, [value, "Pot"]);
    }
}

#[test]
fn oversized_header_or_data_row_is_refused() {
    let store = create_store_with_codes();
    let (mut agent, filler) = (store.start_agent(), "ё".repeat(2_200_000));
    for csv in [format!("code_prov;name;{filler}"), format!("code_prov;name\n007;Tea\nБ-2;\"{filler}")] {
        agent.expect_step_error(EXECUTE, build_file_update(&store, "a.csv", csv, json!({})), "TOO_LARGE");
    }
}

#[test]
fn ambiguous_or_malformed_file_is_refused_with_line_and_cause() {
    let store = create_store_with_codes();
    let before = store.dump_table("store");
    let mut agent = store.start_agent();
    for (text, expected_message) in [
        ("code_prov;price\n\n007;1,250\nБ-2;7", "line 3: [1,250] may mean 1250 or 1.250"),
        ("code_prov;price\r\nx;1.5\r\ny;2,5\r\n007;1.250", "line 4: [1.250] may mean"),
        ("code_prov,price\n007,12,50", "line 2: [50] is in a column with no header"),
        ("code_prov,price,\n007,12,50", "line 2: [50] is in a column with no header"),
        (
            "code_prov;price\nБ-2;2\n007;on request",
            "line 3: price is decimal(10,2), and [on request] is not a number",
        ),
        (
            "code_prov;price\n007;5\n\ncode_prov;name;price\nБ-2;Pot;7",
            "line 4: this is a header, and so is line 1",
        ),
        ("code_prov;price\n007;12,3456", "more than 2 digits after the point"),
        ("code_prov;price\n007;12 50", "not a number"),
        ("code_prov;price\n007;15%", "not a number"),
        ("code_prov;price\n007;$5\nБ-2;5 €", "line 3: the column mixes $ and €"),
        ("code_prov;price\n4,82E+12;5", "a spreadsheet has rounded"),
        ("code_prov;name\n007;\"Tea\nБ-2;Pot", "line 2: a quote is never closed"),
        ("code_prov;name\n007;\"Tea\nБ-2;\"Pot\"", "line 2: text follows a closing quote"),
        ("code_prov;edit_time\n007;01/02/2027", "may mean 2027-02-01 or 2027-01-02"),
        ("code_prov;price;Price\n007;1;2", "two headers map to price"),
        ("code_prov;price;note\n007;1;2", "no column [note]"),
        ("Артикул;Цена\n007;5", "The file begins:\nАртикул;Цена"),
        ("name;price\nTea;5", "key is [code_prov]"),
        ("code_prov;id\n007;5", "id identifies the rows"),
        ("code_prov\n007", "at least one column to set"),
        ("code_prov;price\n", "empty"),
    ] {
        let error = agent.expect_step_error(
            EXECUTE,
            build_file_update(&store, "a.csv", text, json!({})),
            "BAD_ARGUMENT",
        );
        assert!(error.contains(expected_message), "{text}: {error}");
    }
    for (file_name, bytes, extra_fields, code, expected_message) in [
        ("a.csv", &b"code_prov;price\n\xc1-2;5"[..], json!({}), "LOCAL_FILE", "encoding"),
        ("a.csv", b"a", json!({"encoding": "cyrillics"}), "BAD_ARGUMENT", "is unknown. Use a name"),
        (
            "a.csv",
            b"code;price\n007;5",
            json!({"columns": {"code": "code_prov", "cost": "price"}}),
            "BAD_ARGUMENT",
            "[cost]",
        ),
        (
            "a.csv",
            b"code_prov;price\n007;1.5",
            json!({"decimal": ","}),
            "BAD_ARGUMENT",
            "a different decimal separator",
        ),
        ("a.csv", b"a", json!({"rows": [{"id": 1}]}), "BAD_ARGUMENT", "not both"),
        ("a.xlsx", b"PK", json!({}), "BAD_ARGUMENT", "Save it as CSV"),
        ("a.jsonl", b"{\"code_prov\":\"007\",\"price\":1}\n{\"code", json!({}), "BAD_ARGUMENT", "line 2"),
        (
            "a.jsonl",
            b"{\"code_prov\":\"007\",\"price\":1.0000000000000000001}",
            json!({}),
            "BAD_ARGUMENT",
            "more than 2 digits",
        ),
    ] {
        let error =
            agent.expect_step_error(EXECUTE, build_file_update(&store, file_name, bytes, extra_fields), code);
        assert!(error.contains(expected_message), "{error}");
    }
    assert_eq!(store.dump_table("store"), before);
}

#[test]
fn rows_without_unique_match_are_reported_and_skipped() {
    let store = create_store_with_codes();
    store.run_sql("UPDATE ms_store SET code_prov = 'twin', provider_id = id WHERE id IN (4, 5)");
    let mut agent = store.start_agent();
    let csv = "code_prov;price;how\nGreen teas\n007;2;\n007;2,00;\nБ-2;3;1\nБ-2;4;1\nC,3;1;1\ntwin;5;5\n7;6;6\nc,3;?;7\n;99;\n";
    let step = agent.execute_pool(build_file_update(&store, "a.csv", csv, json!({}))).data["steps"][0].take();
    let expected = json!({
        "num": 1, "do": "update", "changed": 1, "unchanged": 1, "unmatched": ["7", "c,3"], "duplicate": ["Б-2"],
        "ambiguous": ["twin"], "blank": ["Green teas"], "keyless": ["line 11"],
    });
    assert_eq!(step, expected);
    let sql = "SELECT price, how FROM ms_store WHERE id <= 2 ORDER BY id";
    assert_eq!(agent.select_rows(sql), json!([{"price": "2.00", "how": "1"}, {"price": "1.00", "how": "1"}]));

    agent.execute_pool(build_file_update(
        &store,
        "a.csv",
        "code_prov;how\ntwin;-55",
        json!({"where": {"provider_id": 5}}),
    ));
    agent.execute_pool(build_file_update(
        &store,
        "a.csv",
        "how;provider_id;code_prov\n-44;4;twin",
        json!({"key": ["code_prov", "provider_id"]}),
    ));
    assert_eq!(
        agent.select_rows("SELECT how FROM ms_store WHERE id IN (4, 5) ORDER BY id"),
        json!([{"how": "-44"}, {"how": "-55"}])
    );
}

#[test]
fn insert_reads_file_and_export_round_trips() {
    let store = Store::new();
    let before = store.dump_table("store");
    let mut agent = store.start_agent();
    let csv = "name;price;no_visible;kind_key;create_time\n@home;1,5;TRUE;kGoods;08.03.2027 9:05\n\"Чай \"\"Утро\"\"\";;false;;25/12/2027\n";
    fs::write(store.get_store_directory().join("new.csv"), csv).unwrap();
    let result = agent.execute_pool(json!([
        {"do": "generate", "table": "brand", "name": "home"},
        {"do": "insert", "table": "store", "rows_source": "new.csv"},
    ]));
    assert_eq!(result.data["steps"][1], json!({"num": 2, "do": "insert", "affected": 2, "insert_id": 303}));
    let expected = json!([
        {"name": "@home", "price": "1.50", "no_visible": "1", "kind_key": "kGoods", "create_time": "2027-03-08 09:05:00"},
        {"name": "Чай \"Утро\"", "price": "0.00", "no_visible": "0", "kind_key": "", "create_time": "2027-12-25 00:00:00"},
    ]);
    assert_eq!(
        agent.select_rows(
            "SELECT name, price, no_visible, kind_key, create_time FROM ms_store WHERE id > 302 ORDER BY id"
        ),
        expected
    );

    agent.run_read_step(json!({"do": "select", "sql": "SELECT * FROM ms_store", "output": "all.jsonl"}));
    let reimport = agent
        .execute_pool(json!([{"do": "update", "table": "store", "key": "id", "rows_source": "all.jsonl"}]))
        .data;
    assert_eq!((&reimport["steps"][0]["unchanged"], reimport.get("change")), (&json!(304), None));
    agent.undo_change(&result);
    assert_eq!(store.dump_table("store"), before);
}

#[test]
fn insert_refuses_subheading_and_total_rows() {
    let store = Store::new();
    let mut agent = store.start_agent();
    for csv in ["name;price;how\nTea;1;1\nCoffees;;\nBeans;2;2", "name;price\nTea;1\nИтого:;1"] {
        fs::write(store.get_store_directory().join("new.csv"), csv).unwrap();
        let pool = json!([{"do": "insert", "table": "store", "rows_source": "new.csv"}]);
        assert!(agent.expect_step_error(EXECUTE, pool, "BAD_ARGUMENT").contains("line 3: it looks like"));
    }
    assert_eq!(store.dump_table("store").len(), 302);
}

#[test]
fn row_with_wrong_field_count_is_refused_with_line_number() {
    let store = create_store_with_codes();
    let (mut agent, before) = (store.start_agent(), store.dump_table("store"));
    let columns = json!({"columns": {"Артикул": "code_prov", "Ціна": "price"}});
    for csv in [
        "Артикул,Ціна,Примітка\n007,4.80,акція\nБ-2,1,299.00,\n",
        "Артикул,Кількість,Ціна,Знижка\n007,3,4.80,5\nБ-2,299.00,5\n",
        "Артикул,Ціна,Примітка,\n007,4.80,,\nБ-2,1,299.00,,\n",
    ] {
        let error = agent.expect_step_error(
            EXECUTE,
            build_file_update(&store, "a.csv", csv, columns.clone()),
            "BAD_ARGUMENT",
        );
        assert!(error.contains("line 3") && error.contains("fields"), "{error}");
    }
    assert_eq!(store.dump_table("store"), before);
}

#[test]
fn set_writes_store_time_only_to_changed_rows() {
    let store = create_store_with_codes();
    store.set_config("MELBIS_TIME_ZONE", "Asia/Tokyo");
    let format_store_time = || format_time_ago(jiff::SignedDuration::from_hours(-9));
    let (mut agent, start_time) = (store.start_agent(), format_store_time());
    let csv = "code_prov,price\n007,2\nБ-2,1\n";
    agent.execute_pool(build_file_update(&store, "a.csv", csv, json!({"set": {"update_time": "@now"}})));
    let sql = "UPDATE ms_store SET edit_time = :TIME, name = :NAME WHERE id = 1";
    agent.execute_pool(json!([{"do": "modify", "sql": sql, "params": {"time": "@now", "name": "@now"}}]));
    for column in ["update_time", "edit_time"] {
        let time = query_scalar(&store, &format!("SELECT {column} FROM ms_store WHERE id = 1"));
        assert!(start_time <= time && time <= format_store_time(), "{column} is {time}");
    }
    assert_eq!(query_scalar(&store, "SELECT name FROM ms_store WHERE id = 1"), "@now");
    assert_eq!(query_scalar(&store, "SELECT update_time FROM ms_store WHERE id = 2"), "2026-09-01 09:00:00");
    agent.expect_step_error(
        EXECUTE,
        build_file_update(&store, "a.csv", csv, json!({"set": {"price": 3}})),
        "BAD_ARGUMENT",
    );
}
