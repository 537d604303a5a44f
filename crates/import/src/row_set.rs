//! Parses the rows of an `insert` or `update` step, inline or from a file.

mod csv;
mod json;
mod locale;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use melbis_sql::{Dialect, Table, check_writable_column};
use melbis_wire::db::{Rows, Values};
use melbis_wire::{Cell, Code, Hint, Refusal};

use crate::value::ColumnValidator;

const MAX_ROWS: usize = 500_000;
/// An empty cell uses memory too, so the input size does not bound it.
const MAX_CELLS: usize = 10_000_000;
const MAX_HEADERS: usize = 4096;

/// Input rows for some columns of a table. The values are not validated yet.
pub struct RowSet {
    pub validators: Vec<ColumnValidator>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub location: RowLocation,
    /// One per validator. An empty CSV cell is `None`.
    pub cells: Vec<Option<Cell>>,
    /// Whether it looks like a subheading, a footnote or a total rather than a record.
    pub is_caption: bool,
}

/// The location of a row in the input, for error messages.
#[derive(Clone, Copy, Debug)]
pub enum RowLocation {
    Row(usize),
    Line(usize),
}

impl std::fmt::Display for RowLocation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Row(number) => write!(formatter, "row {number}"),
            Self::Line(number) => write!(formatter, "line {number}"),
        }
    }
}

impl RowLocation {
    pub fn build_error(self, message: impl std::fmt::Display) -> Refusal {
        Refusal::new(Code::BadArgument, format!("{self}: {message}"))
    }
}

/// Maps input headers to the columns of `table`.
pub struct ColumnMapping<'a> {
    pub table: &'a Table,
    pub dialect: Dialect,
    /// The step's header-to-column map. If `None`, the headers are column names.
    columns: Option<&'a BTreeMap<String, String>>,
    /// The column of each expected header, keyed by the normalized header.
    columns_by_header: HashMap<String, &'a str>,
}

impl<'a> ColumnMapping<'a> {
    pub fn new(table: &'a Table, dialect: Dialect, columns: Option<&'a BTreeMap<String, String>>) -> Self {
        let pairs: Vec<_> = match columns {
            Some(columns) => columns.iter().collect(),
            None => table.columns.iter().map(|column| (&column.name, &column.name)).collect(),
        };
        let columns_by_header =
            pairs.into_iter().rev().map(|(header, name)| (normalize_header(header), name.as_str())).collect();
        Self { table, dialect, columns, columns_by_header }
    }

    pub fn create_validator(&self, name: &str) -> Result<ColumnValidator, Refusal> {
        let column = self.table.find_column(name).ok_or_else(|| {
            Refusal::new(
                Code::BadArgument,
                format!(
                    "{} has no column [{name}]. \"columns\": {{\"header\": \"column\"}} maps a file's \
                     headers to columns.",
                    self.table.name
                ),
            )
            .with_hint(Hint::ListColumns)
        })?;
        check_writable_column(&column.name)?;
        Ok(ColumnValidator::new(column, self.dialect))
    }

    fn find_column(&self, header: &str) -> Option<&str> {
        self.columns_by_header.get(&normalize_header(header)).copied()
    }

    /// Returns the indexes of the `headers` that map to a column, and those columns' validators.
    fn select_columns(&self, headers: &[&str]) -> Result<(Vec<usize>, Vec<ColumnValidator>), Refusal> {
        let actual_headers: HashSet<_> = headers.iter().map(|header| normalize_header(header)).collect();
        let is_in_headers = |expected: &&String| actual_headers.contains(&normalize_header(expected));
        if let Some(missing) =
            self.columns.into_iter().flat_map(BTreeMap::keys).find(|expected| !is_in_headers(expected))
        {
            let headers = headers.join("], [");
            return Err(Refusal::new(
                Code::BadArgument,
                format!("columns names [{missing}], and the rows have [{headers}]."),
            ));
        }
        let (mut indexes, mut validators) = (Vec::new(), Vec::<ColumnValidator>::new());
        for (index, header) in headers.iter().enumerate() {
            let fallback = (self.columns.is_none() && !header.is_empty()).then_some(*header);
            let Some(name) = self.find_column(header).or(fallback) else { continue };
            let validator = self.create_validator(name)?;
            if validators.iter().any(|earlier| earlier.column == validator.column) {
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!("two headers map to {name}. Rename one of them."),
                ));
            }
            indexes.push(index);
            validators.push(validator);
        }
        if validators.is_empty() {
            return Err(Refusal::new(
                Code::BadArgument,
                "the rows name no column. Give each as {\"column\": value}.",
            ));
        }
        Ok((indexes, validators))
    }
}

/// Normalizes the case, spaces, line breaks and underscores of `header`.
fn normalize_header(header: &str) -> String {
    header.to_lowercase().replace('_', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

impl RowSet {
    /// `file` is the step's binary stream. It is unused for inline rows.
    pub fn parse_rows(rows: Rows, file: &[u8], mapping: &ColumnMapping) -> Result<Self, Refusal> {
        let text = str::from_utf8(file)
            .map_err(|_| Refusal::new(Code::BadArgument, "the file of rows is not UTF-8."))?;
        let row_set = match rows {
            Rows::Inline(rows) => Self::from_objects((1..).map(RowLocation::Row).zip(rows).map(Ok), mapping)?,
            Rows::Json => Self::from_objects(json::iter_objects(text), mapping)?,
            Rows::Csv { decimal } => csv::parse_csv(text, decimal, mapping)?,
        };
        if row_set.rows.is_empty() {
            return Err(Refusal::new(Code::BadArgument, "rows is empty, so there is nothing to write."));
        }
        Ok(row_set)
    }

    fn from_objects(
        objects: impl Iterator<Item = Result<(RowLocation, Values), Refusal>>,
        mapping: &ColumnMapping,
    ) -> Result<Self, Refusal> {
        let mut row_set = Self { validators: Vec::new(), rows: Vec::new() };
        let (mut names, mut indexes) = (Vec::new(), Vec::new());
        for object in objects {
            let (location, Values(values)) = object?;
            if row_set.rows.is_empty() {
                names = values.keys().cloned().collect();
                (indexes, row_set.validators) =
                    mapping.select_columns(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
            } else if !values.keys().eq(&names) {
                return Err(location.build_error(
                    "its columns differ from the first row's. Use the same columns in all rows.",
                ));
            }
            let used =
                values.into_values().enumerate().filter(|(index, _)| indexes.binary_search(index).is_ok());
            row_set.push_row(Row {
                location,
                cells: used.map(|(_, cell)| Some(cell)).collect(),
                is_caption: false,
            })?;
        }
        Ok(row_set)
    }

    fn push_row(&mut self, row: Row) -> Result<(), Refusal> {
        let max_rows = MAX_ROWS.min(MAX_CELLS / self.validators.len());
        if self.rows.len() == max_rows {
            let column_count = self.validators.len();
            return Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "a step accepts at most {max_rows} rows of {column_count} column(s). Split the file."
                ),
            ));
        }
        self.rows.push(row);
        Ok(())
    }
}
