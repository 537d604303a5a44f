//! Header row detection. Rows above the header are dropped, so an ambiguous file is rejected.

use std::cmp::Reverse;

use melbis_wire::{Code, Refusal};

use super::{MAX_EXCERPT_CHARS, Record, iter_records};
use crate::row_set::{ColumnMapping, MAX_HEADERS, RowLocation};

const DELIMITERS: [u8; 4] = *b";,\t|";
/// The maximum number of rows above the header.
const MAX_TITLE_ROWS: usize = 50;

/// A row that contains `header_count` expected headers when split at `delimiter`.
struct Candidate {
    delimiter: u8,
    line: usize,
    header_count: usize,
}

/// Returns the first row with the highest number of expected headers, and its delimiter.
pub(super) fn find_header<'a>(text: &'a str, mapping: &ColumnMapping) -> Result<(u8, Record<'a>), Refusal> {
    let (candidates, size_error) = find_candidates(text, mapping);
    let Some(best) = candidates.iter().min_by_key(|row| (Reverse(row.header_count), row.line)) else {
        return Err(size_error.unwrap_or_else(|| build_missing_header_error(text, mapping)));
    };
    // A title such as "Price" may match one header by coincidence.
    if let Some(earlier) = candidates.iter().find(|row| row.line < best.line && row.header_count > 1) {
        return Err(RowLocation::Line(best.line).build_error(format!(
            "this is a header, and so is line {}. Keep one table in a file.",
            earlier.line
        )));
    }
    let header = iter_records(text, best.delimiter).flatten().find(|record| record.line == best.line);
    Ok((best.delimiter, header.expect("find_candidates has parsed this line")))
}

/// Also returns the error that stopped parsing under some delimiter, if any.
fn find_candidates(text: &str, mapping: &ColumnMapping) -> (Vec<Candidate>, Option<Refusal>) {
    let (mut candidates, mut quoted_ranges, mut size_error) = (Vec::<Candidate>::new(), Vec::new(), None);
    for delimiter in DELIMITERS {
        let records = iter_records(text, delimiter).take(MAX_TITLE_ROWS + 1);
        for record in records.map_while(|record| record.map_err(|refusal| size_error = Some(refusal)).ok()) {
            let Record { line, cells, source } = record;
            let is_below_header =
                candidates.iter().any(|above| above.delimiter == delimiter && above.header_count > 1);
            if is_below_header && source.contains('"') {
                quoted_ranges.push((delimiter, line..line + source.lines().count()));
            }
            let matching_cells =
                cells.iter().take(MAX_HEADERS).filter(|cell| mapping.find_column(cell).is_some());
            if let header_count @ 1.. = matching_cells.count() {
                candidates.push(Candidate { delimiter, line, header_count });
            }
        }
    }
    // With the wrong delimiter, a quoted value is split into spurious cells and rows.
    candidates.retain(|row| {
        !quoted_ranges
            .iter()
            .any(|(delimiter, lines)| *delimiter != row.delimiter && lines.contains(&row.line))
    });
    (candidates, size_error)
}

fn build_missing_header_error(text: &str, mapping: &ColumnMapping) -> Refusal {
    Refusal::new(
        Code::BadArgument,
        format!(
            "no header row was found near the top of the file. Map the headers with \"columns\": \
             {{\"header\": \"column of {}\"}}. The file begins:\n{text:.MAX_EXCERPT_CHARS$}",
            mapping.table.name
        ),
    )
}
