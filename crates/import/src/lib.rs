//! Tabular input: rows from CSV and JSON, header detection, locale-aware parsing, and validation of values
//! against column types.
//!
//! It performs no I/O, and knows of the database only a table's description.

mod row_set;
mod value;

pub use row_set::{ColumnMapping, Row, RowLocation, RowSet};
pub use value::{ColumnValidator, ValueType, format_cell, is_exact, validate_row};
