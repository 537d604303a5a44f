//! Parses CSV from spreadsheets and suppliers. The header row determines the delimiter and the first data row.

mod header;

use std::io::Read;
use std::ops::RangeInclusive;

use csv::{ReaderBuilder, StringRecord};
use melbis_wire::db::DecimalSeparator;
use melbis_wire::{Cell, Code, Refusal};

use super::{ColumnMapping, Row, RowLocation, RowSet, locale};

/// Every cell of a row uses memory, even an empty one.
const MAX_ROW_BYTES: u64 = 4 << 20;
const MAX_EXCERPT_CHARS: usize = 200;
const TOTAL_LABELS: [&str; 8] =
    ["total", "subtotal", "grand total", "итого", "всего", "разом", "всього", "усього"];

struct Record<'a> {
    line: usize,
    cells: StringRecord,
    source: &'a str,
}

pub fn parse_csv(
    text: &str,
    decimal: Option<DecimalSeparator>,
    mapping: &ColumnMapping,
) -> Result<RowSet, Refusal> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (delimiter, header) = header::find_header(&text, mapping)?;
    let mut names: Vec<_> = header.cells.iter().map(str::trim).collect();
    while names.pop_if(|last| last.is_empty()).is_some() {}
    let (indexes, validators) = mapping.select_columns(&names)?;
    let has_header =
        |index: usize| names.get(index).is_some_and(|name| !name.is_empty() || mapping.columns.is_some());

    let mut row_set = RowSet { validators, rows: Vec::new() };
    // The rows may omit the header's trailing empty fields, if the first row omits them.
    let mut field_count = names.len()..=header.cells.len();
    for record in iter_records(&text, delimiter) {
        let record = record?;
        if record.line <= header.line {
            continue;
        }
        let location = RowLocation::Line(record.line);
        check_quotes(record.source, delimiter).map_err(|message| location.build_error(message))?;
        let cells: Vec<_> = record.cells.iter().map(unwrap_cell).collect();
        if let Some((_, unmapped_cell)) =
            cells.iter().enumerate().find(|(index, cell)| !cell.is_empty() && !has_header(*index))
        {
            let delimiter = char::from(delimiter);
            return Err(location.build_error(format!(
                "[{unmapped_cell:.MAX_EXCERPT_CHARS$}] is in a column with no header. A value that contains \
                 {delimiter:?} must be in quotes."
            )));
        }
        // A long list may repeat its header on each page.
        if cells.iter().any(|cell| !cell.is_empty()) && !cells.starts_with(&names) {
            // A subheading or a total has no values that could shift into another column.
            let is_short_caption = cells.len() < names.len() && (cells.len() == 1 || is_total(&cells));
            // Neither has a row that fills the last column and omits only the header's empty fields.
            let is_trimmed = names.len() < *field_count.start()
                && cells.len() == names.len()
                && cells.last().is_some_and(|cell| !cell.is_empty());
            if !is_short_caption && !is_trimmed {
                check_field_count(cells.len(), &mut field_count, delimiter)
                    .map_err(|message| location.build_error(message))?;
            }
            let get_cell = |index: &usize| {
                cells.get(*index).filter(|cell| !cell.is_empty()).map(|cell| Cell::from(*cell))
            };
            row_set.push_row(Row {
                location,
                cells: indexes.iter().map(get_cell).collect(),
                is_caption: is_short_caption || is_caption(&cells, names.len()),
            })?;
        }
    }
    for (index, validator) in row_set.validators.iter().enumerate() {
        locale::normalize_column(&mut row_set.rows, index, validator, decimal)?;
    }
    Ok(row_set)
}

fn iter_records(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Record<'_>, Refusal>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes().take(0));
    let (mut start, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let mut cells = StringRecord::with_capacity(128, 8);
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let result = reader.read_record(&mut cells);
        if reader.get_ref().limit() == 0 {
            return Some(Err(Refusal::new(
                Code::TooLarge,
                format!(
                    "the row at line {line} is over {} MiB. Look for a quote that is never closed, or use \
                     JSON.",
                    MAX_ROW_BYTES >> 20
                ),
            )));
        }
        // With in-memory text and flexible row widths, the reader cannot fail otherwise.
        result.ok().filter(|has_record| *has_record)?;
        let end = reader.position().byte() as usize;
        let consumed = &text[start..end];
        let source = consumed.trim_start_matches('\n');
        let record = Record { line: line + consumed.len() - source.len(), cells, source };
        (start, line) = (end, line + consumed.matches('\n').count());
        Some(Ok(record))
    })
}

/// The reader accepts any quoting, so an unbalanced quote would merge the following rows into one cell.
fn check_quotes(mut rest: &str, delimiter: u8) -> Result<(), &'static str> {
    let ends_cell = |character: char| character == char::from(delimiter) || character == '\n';
    let after_last_quote = rest.rsplit('"').next().map_or(0, str::len);
    while rest.len() > after_last_quote {
        if rest.starts_with(' ') && rest.trim_start_matches(' ').starts_with('"') {
            return Err("a space precedes an opening quote. Remove it.");
        }
        if rest.starts_with('"') {
            while let Some(inside) = rest.strip_prefix('"') {
                rest = inside.split_once('"').ok_or("a quote is never closed.")?.1;
            }
            if rest.trim_start_matches(' ').starts_with(|character| !ends_cell(character)) {
                return Err(
                    "text follows a closing quote. Quote the whole value, and double each quote inside it.",
                );
            }
        }
        rest = rest.split_once(ends_cell).map_or("", |(_, next)| next);
    }
    Ok(())
}

/// A missing or extra field shifts the later values into other columns. Narrows `expected` to the first row's count.
fn check_field_count(
    count: usize,
    expected: &mut RangeInclusive<usize>,
    delimiter: u8,
) -> Result<(), String> {
    if expected.contains(&count) {
        *expected = count..=count;
        return Ok(());
    }
    Err(format!(
        "the row has {count} fields, and {} are expected, so its values may be in the wrong columns. Quote \
         each value that contains {:?}, and give an empty field for each missing value.",
        count.clamp(*expected.start(), *expected.end()),
        char::from(delimiter)
    ))
}

/// Returns whether `cells` is a total, or a single value in a table of three or more columns.
fn is_caption(cells: &[&str], column_count: usize) -> bool {
    is_total(cells) || (column_count > 2 && cells.iter().filter(|cell| !cell.is_empty()).count() < 2)
}

fn is_total(cells: &[&str]) -> bool {
    let equals = |cell: &str, label: &str| cell.chars().flat_map(char::to_lowercase).eq(label.chars());
    let first = cells.iter().find(|cell| !cell.is_empty());
    first.is_some_and(|first| TOTAL_LABELS.iter().any(|label| equals(first.trim_end_matches(':'), label)))
}

/// Strips padding, and the `="007"` wrapper that keeps Excel from dropping leading zeros.
fn unwrap_cell(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix("=\"").and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell)
}
