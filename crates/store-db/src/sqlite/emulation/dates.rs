//! Date and time functions. The demo's time zone is UTC.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use melbis_wire::Cell;

use super::Function;
use super::arguments::{Arguments, Failure, Result, check_result_size};

const DATE_FORMAT: &str = "%Y-%m-%d";
const TIME_FORMAT: &str = "%H:%M:%S";
const DATE_TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
/// 3001-01-18 23:59:59, the last second that MySQL converts.
const MAX_UNIX_TIME: i64 = 32_536_771_199;

pub(super) const FUNCTIONS: &[Function] = &[
    ("now", |call| format_datetime(get_current_datetime(call), DATE_TIME_FORMAT)),
    ("curdate", |call| format_datetime(get_current_datetime(call), DATE_FORMAT)),
    ("curtime", |call| format_datetime(get_current_datetime(call), TIME_FORMAT)),
    ("date", |call| format_datetime(get_datetime(call, 0)?, DATE_FORMAT)),
    ("time", |call| Ok(get_time(call)?.to_string().into())),
    ("timestamp", |call| format_datetime(get_datetime(call, 0)?, DATE_TIME_FORMAT)),
    ("year", |call| extract_unit("YEAR", get_datetime(call, 0)?)),
    ("quarter", |call| extract_unit("QUARTER", get_datetime(call, 0)?)),
    ("month", |call| extract_unit("MONTH", get_datetime(call, 0)?)),
    ("day", |call| extract_unit("DAY", get_datetime(call, 0)?)),
    ("extract", |call| extract_unit(&call.get_text(0)?, get_datetime(call, 1)?)),
    ("hour", |call| to_cell(get_time(call)?.hour())),
    ("minute", |call| to_cell(get_time(call)?.minute())),
    ("second", |call| to_cell(get_time(call)?.second())),
    ("dayofweek", |call| to_cell(get_datetime(call, 0)?.weekday().to_sunday_one_offset())),
    ("weekday", |call| to_cell(get_datetime(call, 0)?.weekday().to_monday_zero_offset())),
    ("dayofyear", |call| to_cell(get_datetime(call, 0)?.day_of_year())),
    ("week", |call| to_cell(compute_week(get_datetime(call, 0)?.date(), get_week_mode(call)?).1)),
    ("weekofyear", |call| to_cell(compute_week(get_datetime(call, 0)?.date(), 3).1)),
    ("yearweek", |call| {
        let (year, week) = compute_week(get_datetime(call, 0)?.date(), get_week_mode(call)? | 2);
        to_cell(year * 100 + week)
    }),
    ("dayname", |call| format_datetime(get_datetime(call, 0)?, "%A")),
    ("monthname", |call| format_datetime(get_datetime(call, 0)?, "%B")),
    ("last_day", |call| format_datetime(get_datetime(call, 0)?.last_of_month(), DATE_FORMAT)),
    ("datediff", |call| {
        to_cell(get_datetime(call, 0)?.date().duration_since(get_datetime(call, 1)?.date()).as_hours() / 24)
    }),
    ("timestampdiff", evaluate_timestampdiff),
    ("timestampadd", |call| shift_date(call, 2, call.get_integer(1)?, &call.get_text(0)?)),
    ("date_add", |call| shift_date(call, 0, call.get_integer(1)?, &call.get_text(2)?)),
    ("date_sub", |call| shift_date(call, 0, call.get_integer(1)?.saturating_neg(), &call.get_text(2)?)),
    ("date_format", evaluate_date_format),
    ("unix_timestamp", |call| {
        let datetime = if call.len() == 0 { get_current_datetime(call) } else { get_datetime(call, 0)? };
        let seconds = datetime.duration_since(TimeZone::UTC.to_datetime(Timestamp::UNIX_EPOCH)).as_secs();
        to_cell(if (0..=MAX_UNIX_TIME).contains(&seconds) { seconds } else { 0 })
    }),
    ("from_unixtime", |call| match call.get_integer(0)? {
        seconds @ 0..=MAX_UNIX_TIME => format_datetime(convert_unix_time(seconds), DATE_TIME_FORMAT),
        _ => Err(Failure::Null),
    }),
];

fn to_cell(number: impl Into<i64>) -> Result<Cell> {
    Ok(Cell::Int(number.into()))
}

fn format_datetime(datetime: DateTime, pattern: &str) -> Result<Cell> {
    Ok(datetime.strftime(pattern).to_string().into())
}

fn convert_unix_time(seconds: i64) -> DateTime {
    TimeZone::UTC.to_datetime(Timestamp::from_second(seconds).unwrap_or_default())
}

fn get_current_datetime(call: &Arguments) -> DateTime {
    convert_unix_time(call.state.get_statement_time())
}

/// Parses `[h]h:[m]m` or `[h]h:[m]m:[s]s`.
fn parse_time(text: &str) -> Option<Time> {
    let mut fields = text.splitn(3, ':').map(parse_field);
    Time::new(fields.next()??, fields.next()??, fields.next().unwrap_or(Some(0))?, 0).ok()
}

fn parse_field<T: std::str::FromStr>(digits: &str) -> Option<T> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Parses `yyyy-[m]m-[d]d`, with an optional time. MySQL's other formats, and invalid dates, are refused.
fn parse_datetime(text: &str) -> Option<DateTime> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let mut fields = date.splitn(3, '-');
    let year =
        fields.next().filter(|digits| digits.len() == 4).and_then(parse_field).filter(|year| *year > 0)?;
    Some(
        Date::new(year, parse_field(fields.next()?)?, parse_field(fields.next()?)?)
            .ok()?
            .to_datetime(parse_time(time)?),
    )
}

fn build_format_error(text: &str, expected: &str) -> Failure {
    Failure::Error(format!("'{text:.40}' is not a valid {expected}, the only format that the demo reads"))
}

fn get_datetime(call: &Arguments, index: usize) -> Result<DateTime> {
    let text = call.get_text(index)?;
    parse_datetime(&text).ok_or_else(|| build_format_error(&text, "date as YYYY-MM-DD [hh:mm[:ss]]"))
}

fn get_time(call: &Arguments) -> Result<Time> {
    let text = call.get_text(0)?;
    let time = parse_time(&text).or_else(|| parse_datetime(&text).map(DateTime::time));
    time.ok_or_else(|| build_format_error(&text, "time of day as hh:mm[:ss]"))
}

fn extract_unit(unit: &str, datetime: DateTime) -> Result<Cell> {
    match unit {
        "YEAR" => to_cell(datetime.year()),
        "QUARTER" => to_cell((datetime.month() + 2) / 3),
        "MONTH" => to_cell(datetime.month()),
        "WEEK" => to_cell(compute_week(datetime.date(), 0).1),
        "DAY" => to_cell(datetime.day()),
        "HOUR" => to_cell(datetime.hour()),
        "MINUTE" => to_cell(datetime.minute()),
        _ => to_cell(datetime.second()),
    }
}

fn get_week_mode(call: &Arguments) -> Result<i64> {
    if call.is_null(1) { Ok(0) } else { call.get_integer(1) }
}

/// Returns the year and the week number of `date` in the `mode` of MySQL's `WEEK`.
fn compute_week(date: Date, mode: i64) -> (i64, i64) {
    let (starts_on_monday, has_week_zero) = (mode & 1 != 0, mode & 2 == 0);
    // A week belongs to the year of its first day, or else to the year of its fourth.
    let deciding_day = if starts_on_monday == (mode & 4 != 0) { 0 } else { 3 };
    let weekday = date.weekday();
    let day_of_week =
        if starts_on_monday { weekday.to_monday_zero_offset() } else { weekday.to_sunday_zero_offset() };
    let offset = i64::from(deciding_day - day_of_week);
    let (year, day_of_year) = match date.checked_add(Span::new().days(offset)) {
        Ok(decider) if !has_week_zero => (decider.year(), decider.day_of_year().into()),
        _ => (date.year(), i64::from(date.day_of_year()) + offset),
    };
    (year.into(), (day_of_year + 6).div_euclid(7))
}

/// The length of a time unit.
enum UnitLength {
    Months(i64),
    Seconds(i64),
}

fn get_unit_length(unit: &str) -> UnitLength {
    match unit.to_ascii_uppercase().as_str() {
        "YEAR" => UnitLength::Months(12),
        "QUARTER" => UnitLength::Months(3),
        "MONTH" => UnitLength::Months(1),
        "WEEK" => UnitLength::Seconds(7 * 86_400),
        "DAY" => UnitLength::Seconds(86_400),
        "HOUR" => UnitLength::Seconds(3600),
        "MINUTE" => UnitLength::Seconds(60),
        _ => UnitLength::Seconds(1),
    }
}

/// Adds `amount` of `unit` to the argument at `date_index`. A date stays a date unless `unit` is under a day.
fn shift_date(call: &Arguments, date_index: usize, amount: i64, unit: &str) -> Result<Cell> {
    let datetime = get_datetime(call, date_index)?;
    let (span, adds_time) = match get_unit_length(unit) {
        UnitLength::Months(count) => (Span::new().try_months(amount.saturating_mul(count)), false),
        UnitLength::Seconds(count) => (Span::new().try_seconds(amount.saturating_mul(count)), count < 86_400),
    };
    let shifted = span.and_then(|span| datetime.checked_add(span)).ok().filter(|shifted| shifted.year() > 0);
    let shifted = shifted.ok_or_else(|| Failure::from_unsupported("a date outside the years 1 to 9999"))?;
    let has_time = adds_time || call.get_text(date_index)?.contains(':');
    format_datetime(shifted, if has_time { DATE_TIME_FORMAT } else { DATE_FORMAT })
}

fn evaluate_timestampdiff(call: &Arguments) -> Result<Cell> {
    let (start, end) = (get_datetime(call, 1)?, get_datetime(call, 2)?);
    match get_unit_length(&call.get_text(0)?) {
        UnitLength::Seconds(count) => to_cell(end.duration_since(start).as_secs() / count),
        UnitLength::Months(count) => {
            let (first, last) = (start.min(end), start.max(end));
            let is_incomplete = (last.day(), last.time()) < (first.day(), first.time());
            let months = i64::from(last.year() - first.year()) * 12 + i64::from(last.month() - first.month());
            to_cell((months - i64::from(is_incomplete)) / count * end.cmp(&start) as i64)
        }
    }
}

fn evaluate_date_format(call: &Arguments) -> Result<Cell> {
    let (datetime, pattern) = (get_datetime(call, 0)?, call.get_text(1)?);
    let (mut text, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()).flatten() {
            Some(specifier) => text += &format_specifier(datetime, specifier),
            None => text.push(character),
        }
        check_result_size(text.len())?;
    }
    if pattern.is_empty() { Err(Failure::Null) } else { Ok(text.into()) }
}

fn format_specifier(datetime: DateTime, specifier: char) -> String {
    let get_week = |mode| compute_week(datetime.date(), mode);
    let strftime_pattern = match specifier {
        'a' | 'b' | 'd' | 'H' | 'I' | 'j' | 'm' | 'p' | 'S' | 'T' | 'w' | 'Y' => &format!("%{specifier}"),
        'c' => "%-m",
        'D' => match datetime.day() {
            1 | 21 | 31 => "%-dst",
            2 | 22 => "%-dnd",
            3 | 23 => "%-drd",
            _ => "%-dth",
        },
        'e' => "%-d",
        'f' => "000000",
        'h' => "%I",
        'i' => "%M",
        'k' => "%-H",
        'l' => "%-I",
        'M' => "%B",
        'r' => "%I:%M:%S %p",
        's' => "%S",
        'W' => "%A",
        'y' => return format!("{:02}", datetime.year() % 100),
        'U' => return format!("{:02}", get_week(0).1),
        'u' => return format!("{:02}", get_week(1).1),
        'V' => return format!("{:02}", get_week(2).1),
        'v' => return format!("{:02}", get_week(3).1),
        'X' => return format!("{:04}", get_week(2).0),
        'x' => return format!("{:04}", get_week(3).0),
        other => return other.to_string(),
    };
    datetime.strftime(strftime_pattern).to_string()
}
