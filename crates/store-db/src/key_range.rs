//! Splits work on a table into chunks that are short enough for the storefront to run between them.

use std::time::{Duration, Instant};

use melbis_sql::qualify_columns;
use melbis_wire::Cell;

use crate::{Column, DbReader, Result, Table, quote_identifier};

const TARGET_DURATION: Duration = Duration::from_millis(30);
const INITIAL_ROWS: usize = 200;
const MIN_ROWS: usize = 20;
const MAX_ROWS: usize = 20_000;
/// Types whose literals compare as their index sorts. An `ENUM` or a `FLOAT` does not.
const ORDERED_TYPES: [&str; 6] = ["char", "varchar", "binary", "varbinary", "date", "datetime"];

/// Adapts a chunk's row count to the duration of the previous chunk.
pub struct ChunkSizer {
    row_count: usize,
    started_at: Option<Instant>,
    /// The duration of the fastest chunk, which bounds the fixed cost of one.
    min_duration: Duration,
}

impl Default for ChunkSizer {
    fn default() -> Self {
        Self { row_count: INITIAL_ROWS, started_at: None, min_duration: Duration::MAX }
    }
}

impl ChunkSizer {
    /// Ends the previous chunk, and returns the row count of the next one.
    pub fn start_chunk(&mut self) -> usize {
        if let Some(started_at) = self.started_at.replace(Instant::now()) {
            self.adapt_row_count(started_at.elapsed());
        }
        self.row_count
    }

    /// Smaller chunks cannot shorten a fixed cost, such as scanning a joined table. They only repeat it.
    fn adapt_row_count(&mut self, duration: Duration) {
        self.min_duration = self.min_duration.min(duration);
        let target = TARGET_DURATION.max(self.min_duration.mul_f64(1.5));
        let factor = target.div_duration_f64(duration).clamp(0.5, 2.0);
        self.row_count = ((self.row_count as f64 * factor) as usize).clamp(MIN_ROWS, MAX_ROWS);
    }
}

/// The rows whose first key column is above `lower` and at most `upper`, as literals.
pub struct KeyRange {
    column: String,
    lower: Option<String>,
    upper: Option<String>,
    /// The number of rows, if the key has one column and nobody inserts meanwhile.
    pub row_count: usize,
}

impl KeyRange {
    /// Returns the condition for the table with the quoted `alias`.
    pub fn format_condition(&self, alias: &str) -> String {
        let column = qualify_columns(alias, [&self.column]);
        let bounds = [(">", &self.lower), ("<=", &self.upper)];
        let conditions = bounds
            .iter()
            .filter_map(|(operator, bound)| Some(format!("{column} {operator} {}", bound.as_ref()?)));
        conditions.reduce(|first, second| format!("{first} AND {second}")).unwrap_or_else(|| "1".into())
    }
}

/// Consecutive ranges that cover a table. One without a suitable key has a single range.
pub struct KeyRanges<'a> {
    db: &'a DbReader,
    table: &'a Table,
    sizer: ChunkSizer,
    lower: Option<String>,
    is_finished: bool,
}

impl DbReader {
    /// Yields ranges of `table`, each sized by the time that the caller spent on the previous one.
    pub fn iter_key_ranges<'a>(&'a self, table: &'a Table) -> KeyRanges<'a> {
        KeyRanges { db: self, table, sizer: ChunkSizer::default(), lower: None, is_finished: false }
    }

    /// Returns the column by which `table` is split, if it is.
    pub fn find_range_column<'a>(&self, table: &'a Table) -> Option<&'a Column> {
        let column = table.find_column(table.find_non_null_key()?.first()?)?;
        let is_ordered =
            column.get_integer_range().is_some() || ORDERED_TYPES.contains(&column.get_base_type());
        (is_ordered && self.do_reads_block_writers()).then_some(column)
    }
}

impl KeyRanges<'_> {
    fn read_range(&mut self) -> Result<KeyRange> {
        let column = self.db.find_range_column(self.table).map(|column| column.name.clone());
        let (lower, row_count) = (self.lower.take(), self.sizer.start_chunk());
        let mut range = KeyRange { column: column.unwrap_or_default(), lower, upper: None, row_count };
        if !range.column.is_empty() {
            let [table, column] = [&self.table.name, &range.column].map(|name| quote_identifier(name));
            let sql = format!(
                "SELECT {column} FROM {table} WHERE {} ORDER BY {column} LIMIT 1 OFFSET {}",
                range.format_condition(&table),
                row_count - 1
            );
            let style = self.db.get_literal_style();
            self.db.stream_rows(&sql, &[], |_, row: &[Cell]| {
                self.lower = Some(style.format_literal(&row[0]));
                Ok(())
            })?;
            range.upper.clone_from(&self.lower);
        }
        Ok(range)
    }
}

impl Iterator for KeyRanges<'_> {
    type Item = Result<KeyRange>;

    fn next(&mut self) -> Option<Self::Item> {
        let range = (!self.is_finished).then(|| self.read_range());
        self.is_finished = self.lower.is_none();
        range
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunk_size_converges_and_does_not_collapse_under_a_fixed_cost() {
        for (fixed_micros, expected_rows) in [(2_000, 560), (100_000, 1_300)] {
            let mut sizer = ChunkSizer::default();
            for _ in 0..50 {
                sizer.adapt_row_count(Duration::from_micros(fixed_micros + 50 * sizer.row_count as u64));
            }
            assert!(sizer.row_count.abs_diff(expected_rows) < 20, "{}", sizer.row_count);
        }
    }
}
