//! The exact content of MySQL tables, read without the product's code.

use std::collections::BTreeMap;

use crate::support::hosted::BareConnection;

const MAX_DISPLAYED_ROWS: usize = 3;

/// For each column of a table, the expression that shows all of its bytes. The current time, which differs
/// between two runs of a statement, is shown as `now`.
const CELL_EXPRESSIONS_SQL: &str = "SELECT CONCAT(QUOTE(CONCAT(' ', column_name, '=')), ', IFNULL(CONCAT(',
    REPLACE(CASE
        WHEN data_type IN ('float', 'double') THEN 'CAST(@ AS DOUBLE)'
        WHEN data_type IN ('enum', 'set', 'bit') THEN 'CAST(@ AS UNSIGNED)'
        WHEN CONCAT(IFNULL(column_default, ''), extra) LIKE '%CURRENT_TIMESTAMP%'
            THEN 'IF(@ BETWEEN NOW() - INTERVAL 2 DAY AND NOW() + INTERVAL 2 DAY, ''now'', @)'
        WHEN COALESCE(numeric_precision, datetime_precision) IS NOT NULL OR data_type IN ('date', 'year') THEN '@'
        ELSE '''x'', HEX(@)'
    END, '@', CONCAT('`', column_name, '`')), '), ''NULL'')')
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name =";

/// The number of occurrences of each row. Invisible and generated columns are included.
#[derive(PartialEq)]
pub struct Dump(BTreeMap<String, usize>);

impl Dump {
    pub fn from_tables(connection: &mut BareConnection, tables: &[&str]) -> Self {
        let mut row_counts = BTreeMap::new();
        for table in tables {
            let cells = connection
                .query_column(&format!("{CELL_EXPRESSIONS_SQL} '{table}' ORDER BY ordinal_position"));
            let cells = cells.join(", ");
            for row in connection.query_column(&format!("SELECT CONCAT('{table}', {cells}) FROM {table}")) {
                *row_counts.entry(row).or_default() += 1;
            }
        }
        Self(row_counts)
    }

    /// Returns a description of the differences from `expected`, which starts with `context`.
    pub fn compare_with(&self, expected: &Self, context: &str) -> Result<(), String> {
        if self == expected {
            return Ok(());
        }
        Err(format!(
            "{context}, the rows differ\n  missing: {}\n  unexpected: {}",
            expected.format_surplus(self),
            self.format_surplus(expected)
        ))
    }

    /// Formats the rows that occur more often in `self` than in `other`.
    fn format_surplus(&self, other: &Self) -> String {
        let rows = Vec::from_iter(self.0.iter().filter(|(row, count)| other.0.get(*row) < Some(count)));
        let lines =
            rows.iter().take(MAX_DISPLAYED_ROWS).map(|(row, count)| format!("\n    {count} × {:.1500}", row));
        format!("{} rows{}", rows.len(), String::from_iter(lines))
    }
}
