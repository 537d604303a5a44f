//! Parses numbers and dates in the locale formats of spreadsheets.
//!
//! `1,234` and `01/02/2027` each have two interpretations. The other values of the column resolve the
//! ambiguity; if they do not, the file is rejected. An unparsable value is left unchanged, so that column
//! validation rejects it.

use melbis_wire::db::DecimalSeparator;
use melbis_wire::{Cell, Refusal};

use super::Row;
use crate::value::{ColumnValidator, ValueType};

const GROUP_SEPARATORS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const CURRENCIES: &str = "$ € £ ¥ ₴ ₽ ₸ zł грн. грн руб. руб р. UAH RUB USD EUR GBP PLN";

/// A value under each of two locale conventions; `None` where it is invalid.
type Interpretations = [Option<String>; 2];

/// Converts the values in column `column_index` to the database's format.
pub fn normalize_column(
    rows: &mut [Row],
    column_index: usize,
    validator: &ColumnValidator,
    decimal: Option<DecimalSeparator>,
) -> Result<(), Refusal> {
    if let Some((row, text)) = iter_text_cells(rows, column_index).find(|(_, text)| is_rounded(text)) {
        return Err(row.location.build_error(format!(
            "[{text}] is a long number that a spreadsheet has rounded. Format the column as text, and save \
             it again."
        )));
    }
    match validator.value_type {
        ValueType::Date | ValueType::DateTime { .. } => resolve_ambiguity(
            rows,
            column_index,
            |text| [parse_date(text, true), parse_date(text, false)],
            "Write dates as YYYY-MM-DD.",
        ),
        _ if validator.value_type.is_number() => {
            check_single_currency(rows, column_index)?;
            decimal.map_or(Ok(()), |separator| check_decimal_separator(rows, column_index, separator))?;
            let separators = [DecimalSeparator::Point, DecimalSeparator::Comma]
                .map(|separator| decimal.unwrap_or(separator));
            let hint = r#"Specify the decimal separator with "decimal": "." or "decimal": ","."#;
            resolve_ambiguity(
                rows,
                column_index,
                |text| separators.map(|separator| parse_number(text, separator)),
                hint,
            )
        }
        _ => Ok(()),
    }
}

fn iter_text_cells(rows: &[Row], column_index: usize) -> impl Iterator<Item = (&Row, &str)> {
    rows.iter().filter_map(move |row| match &row.cells[column_index] {
        Some(Cell::Text(text)) => Some((row, text.as_str())),
        _ => None,
    })
}

fn resolve_ambiguity(
    rows: &mut [Row],
    column_index: usize,
    interpret: impl Fn(&str) -> Interpretations,
    hint: &str,
) -> Result<(), Refusal> {
    let mut is_confirmed = [false; 2];
    let mut ambiguous = Vec::new();
    for row in rows {
        let Some(Cell::Text(text)) = &mut row.cells[column_index] else { continue };
        match interpret(text) {
            [Some(first), Some(second)] if first != second => {
                ambiguous.push((row.location, text, [first, second]))
            }
            [Some(only), other] => (is_confirmed[0], *text) = (is_confirmed[0] || other.is_none(), only),
            [None, Some(only)] => (is_confirmed[1], *text) = (true, only),
            [None, None] => {}
        }
    }
    for (location, text, [first, second]) in ambiguous {
        *text = match is_confirmed {
            [true, false] => first,
            [false, true] => second,
            _ => return Err(location.build_error(format!("[{text}] may mean {first} or {second}. {hint}"))),
        };
    }
    Ok(())
}

fn parse_number(text: &str, separator: DecimalSeparator) -> Option<String> {
    if let Some(flag) = ["false", "true"].iter().position(|literal| text.eq_ignore_ascii_case(literal)) {
        return Some(flag.to_string());
    }
    // The sign may precede or follow a currency symbol.
    let (is_negative, text) = split_sign(text);
    let (is_inner_negative, digits) = split_sign(split_currency(text).1);
    let point = if separator == DecimalSeparator::Point { '.' } else { ',' };
    let (integer_digits, fraction) = digits.split_once(point).unwrap_or((digits, ""));
    let integer_digits = strip_group_separators(integer_digits)?;
    let sign = if is_negative || is_inner_negative { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    (is_digits(fraction) && integer_digits.len() + fraction.len() > 0)
        .then(|| format!("{sign}{integer_digits}{point}{fraction}"))
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn split_currency(text: &str) -> (Option<&'static str>, &str) {
    let has_no_currency = text.starts_with(|first: char| first.is_ascii_digit())
        && text.ends_with(|last: char| last.is_ascii_digit());
    let strip_currency = |currency| {
        text.strip_prefix(currency)
            .or(text.strip_suffix(currency))
            .map(|rest: &str| (Some(currency), rest.trim()))
    };
    if has_no_currency {
        (None, text)
    } else {
        CURRENCIES.split(' ').find_map(strip_currency).unwrap_or((None, text))
    }
}

fn check_single_currency(rows: &[Row], column_index: usize) -> Result<(), Refusal> {
    let mut currencies = iter_text_cells(rows, column_index)
        .filter_map(|(row, text)| Some((row, split_currency(split_sign(text).1).0?)));
    let Some((_, first)) = currencies.next() else { return Ok(()) };
    currencies.find(|(_, currency)| *currency != first).map_or(Ok(()), |(row, currency)| {
        Err(row.location.build_error(format!(
            "the column mixes {first} and {currency}. Convert it to one currency first."
        )))
    })
}

/// Fails if a value parses only with the other separator, since `separator` would then misparse the column.
fn check_decimal_separator(
    rows: &[Row],
    column_index: usize,
    separator: DecimalSeparator,
) -> Result<(), Refusal> {
    let other =
        if separator == DecimalSeparator::Point { DecimalSeparator::Comma } else { DecimalSeparator::Point };
    let contradicts = |(_, text): &(&Row, &str)| {
        parse_number(text, separator).is_none() && parse_number(text, other).is_some()
    };
    iter_text_cells(rows, column_index).find(contradicts).map_or(Ok(()), |(row, text)| {
        Err(row.location.build_error(format!(
            "[{text}] uses a different decimal separator than the step. Check \"decimal\"."
        )))
    })
}

/// Returns the digits of `1234567` or `1 234 567`.
fn strip_group_separators(integer_digits: &str) -> Option<String> {
    let Some(separator) = integer_digits.chars().find(|character| !character.is_ascii_digit()) else {
        return Some(integer_digits.to_owned());
    };
    let (first, rest) = integer_digits.split_once(separator)?;
    let is_grouped = GROUP_SEPARATORS.contains(&separator)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(separator).all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| integer_digits.replace(separator, ""))
}

fn parse_date(text: &str, is_day_first: bool) -> Option<String> {
    let (date, time) = text.split_once(' ').unwrap_or((text, ""));
    let separator = date.chars().find(|character| matches!(character, '.' | '/' | '-'))?;
    let components: [&str; 3] = date.split(separator).collect::<Vec<_>>().try_into().ok()?;
    let [year, month, day] = match components {
        [year, ..] if year.len() == 4 => components,
        [.., year] if year.len() != 4 => return None,
        // Dot-separated dates are always day-first.
        [day, month, year] if is_day_first || separator == '.' => [year, month, day],
        [month, day, year] => [year, month, day],
    };
    let date = jiff::civil::Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
    let padding = if time.find(':') == Some(1) { "0" } else { "" };
    Some(format!("{date} {padding}{time}").trim_end().to_owned())
}

/// Detects scientific notation such as `4,82E+12`, in which Excel saves a barcode.
fn is_rounded(text: &str) -> bool {
    let components = text.split_once('E').and_then(|(digits, rest)| Some((digits, rest.strip_prefix('+')?)));
    components.is_some_and(|(digits, exponent)| {
        exponent.len() == 2 && is_digits(exponent) && digits.replace(',', ".").parse::<f64>().is_ok()
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
