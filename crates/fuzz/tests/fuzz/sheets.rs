//! Row import from CSV and JSON.

use std::sync::{Arc, LazyLock};

use melbis_import::{ColumnMapping, RowSet};
use melbis_store_db::{Cell, Db, Dialect, Table};
use melbis_wire::db::{DecimalSeparator, Rows};
use melbis_wire::{Refusal, TablePrefix};
use tempfile::TempDir;

static GOODS: LazyLock<Arc<Table>> = LazyLock::new(|| {
    let directory = TempDir::new().unwrap();
    let db = Db::open_sqlite(&directory.path().join("store.sqlite"), TablePrefix::DEFAULT).unwrap();
    let columns = "id INT UNSIGNED NOT NULL, name CHAR(20) NULL, price DECIMAL(10,2) NULL, weight DOUBLE NULL, \
        day DATE NULL, made DATETIME NULL, photo BLOB, PRIMARY KEY (id)";
    db.create_table(&format!("CREATE TABLE {{DBNICK}}_goods ({columns}) ENGINE=MyISAM")).unwrap();
    db.resolve_table("goods").unwrap()
});

type Cells = Vec<Vec<Option<Cell>>>;

pub fn check_input(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    parse_rows(Rows::Json, text).ok();
    let parse_csv = |text: &str, decimal| parse_rows(Rows::Csv { decimal }, text).ok();
    let rows = parse_csv(text, None);
    if !text.contains('\r') {
        assert_eq!(parse_csv(&text.replace('\n', "\r\n"), None), rows, "the result depends on line endings");
    }
    let explicit_results =
        [DecimalSeparator::Point, DecimalSeparator::Comma].map(|separator| parse_csv(text, Some(separator)));
    if let (Some(detected), [Some(point), Some(comma)]) = (rows, explicit_results) {
        assert!(detected == point || detected == comma, "the detected separator is neither point nor comma");
    }
    check_quoted(text);
}

/// Any correctly quoted text parses as one cell of one row.
fn check_quoted(text: &str) {
    let file = format!("id,name\n1,\"<{}>\"\n2,next\n", text.replace('"', "\"\""));
    let name = format!("<{}>", text.replace("\r\n", "\n").replace('\r', "\n"));
    let row = |id: &str, name: &str| vec![Some(id.into()), Some(name.into())];
    assert_eq!(parse_rows(Rows::Csv { decimal: None }, &file), Ok(vec![row("1", &name), row("2", "next")]));
}

/// Parses the rows, and asserts that converting a valid value to its column's type is idempotent.
fn parse_rows(format: Rows, text: &str) -> Result<Cells, Refusal> {
    let column_mapping = ColumnMapping::new(&GOODS, Dialect::Sqlite, None);
    let row_set = RowSet::parse_rows(format, text.as_bytes(), &column_mapping)?;
    for row in &row_set.rows {
        assert_eq!(row.cells.len(), row_set.validators.len());
        for (validator, cell) in row_set.validators.iter().zip(&row.cells) {
            if let Some(Ok(converted)) = cell.as_ref().map(|cell| validator.validate_value(cell)) {
                assert_eq!(validator.validate_value(&converted), Ok(converted));
            }
        }
    }
    Ok(row_set.rows.into_iter().map(|row| row.cells).collect())
}
