//! Header detection, locale formats and JSON rows.

use melbis_sql::{Column, ColumnKind};
use melbis_wire::db::DecimalSeparator;

use super::*;

const CSV: Rows = Rows::Csv { decimal: None };

/// Returns each row as `column=value` pairs, or the error message.
fn parse_file(format: Rows, text: &str) -> Result<Vec<String>, String> {
    let build_column = |(name, sql_type): (&str, &str)| Column {
        name: name.into(),
        sql_type: sql_type.into(),
        character_set: String::new(),
        key: String::new(),
        is_nullable: true,
        kind: ColumnKind::Regular,
    };
    let table = Table {
        name: "ms_item".into(),
        engine: "MyISAM".into(),
        columns: [("code_shop", "char(20)"), ("price", "decimal(30,3)"), ("made", "date")]
            .map(build_column)
            .into(),
        unique_indexes: Vec::new(),
        has_triggers: false,
        has_cascading_keys: false,
    };
    let mapping = ColumnMapping::new(&table, Dialect::Mysql, None);
    let row_set = RowSet::parse_rows(format, text.as_bytes(), &mapping).map_err(|refusal| refusal.message)?;
    let format_pair = |(validator, cell): (&ColumnValidator, &Option<Cell>)| match cell {
        Some(Cell::Text(text)) => format!("{}={text}", validator.column.name),
        other => format!("{}={other:?}", validator.column.name),
    };
    let format_row = |row: &Row| Vec::from_iter(row_set.validators.iter().zip(&row.cells).map(format_pair));
    Ok(row_set.rows.iter().map(|row| format_row(row).join(" ")).collect())
}

fn assert_rejected(format: Rows, text: &str, expected: &str) {
    let message = parse_file(format, text).unwrap_err();
    assert!(message.contains(expected), "{text}: {message}");
}

#[test]
fn header_is_found_below_titles_with_any_delimiter() {
    for delimiter in [";", ",", "\t", "|"] {
        let text = "Price\r\n\r\nCode Shop;PRICE\r\nA;1\r\nCode Shop;PRICE\r\nB;\r\n".replace(';', delimiter);
        assert_eq!(parse_file(CSV, &text).unwrap(), ["code_shop=A price=1", "code_shop=B price=None"]);
    }
}

#[test]
fn missing_or_ambiguous_header_is_rejected() {
    assert_rejected(CSV, "a;b\n1;2", "no header row");
    assert_rejected(CSV, "code_shop;price\nA;1\ncode_shop;price;made\n", "so is line 1");
    assert_rejected(CSV, "code_shop,price\nA,1,5", "column with no header");
}

#[test]
fn other_values_of_a_column_determine_its_locale() {
    for (text, expected) in [
        ("price;\n1,234;\n-1 000,5 грн;", ["price=1.234", "price=-1000.5"]),
        ("price;\n1,234;\n$2.5;", ["price=1234", "price=2.5"]),
        ("made;\n01/02/2027;\n13/02/2027;", ["made=2027-02-01", "made=2027-02-13"]),
        ("made;\n01/02/2027;\n02/13/2027;", ["made=2027-01-02", "made=2027-02-13"]),
    ] {
        assert_eq!(parse_file(CSV, text).unwrap(), expected);
    }
}

#[test]
fn ambiguous_number_needs_a_decimal_separator() {
    let with_comma = || Rows::Csv { decimal: Some(DecimalSeparator::Comma) };
    assert_rejected(CSV, "price;\n1,234;", "may mean 1234 or 1.234");
    assert_eq!(parse_file(with_comma(), "price;\n1,234;").unwrap(), ["price=1.234"]);
    assert_rejected(with_comma(), "price;\n1.5;", "different decimal separator");
    assert_rejected(CSV, "price;\n$1;\n2 €;", "mixes $ and €");
    assert_rejected(CSV, "code_shop;\n4,82E+12;", "rounded");
}

#[test]
fn json_lines_and_arrays_keep_every_digit() {
    let objects = [r#"{"price": 12345678901234567890.125}"#, r#"{"price": null}"#];
    for text in [objects.join("\n"), format!("[{}]", objects.join(","))] {
        assert_eq!(
            parse_file(Rows::Json, &text).unwrap(),
            ["price=12345678901234567890.125", "price=Some(Null)"]
        );
    }
}

#[test]
fn irregular_json_rows_are_rejected() {
    assert_rejected(Rows::Json, r#"{"price": 1} {"made": null}"#, "row 2: its columns differ");
    assert_rejected(Rows::Json, r#"{"price": [1]}"#, "a list or an object");
    assert_rejected(Rows::Json, r#"{"price": 1} 2"#, "from row 2 on");
    assert_rejected(Rows::Json, "[]", "rows is empty");
}
