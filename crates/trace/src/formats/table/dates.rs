//! A column of dates. One cell cannot say whether the day or the month comes first, but a column can.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const DAY_FIRST: [&str; 2] = ["%d %m %y", "%d %m %Y"];
const MONTH_FIRST: [&str; 2] = ["%m %d %y", "%m %d %Y"];
const NAMED_MONTH: [&str; 5] = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];

/// Each cell's date, or why the column cannot be read.
pub(super) fn parse_column(cells: &[Option<String>]) -> Result<Vec<Option<Date>>, String> {
    let read = |order: &[&str]| -> Result<Vec<Option<Date>>, &String> {
        cells
            .iter()
            .map(|cell| cell.as_ref().map(|cell| parse(cell, order).ok_or(cell)).transpose())
            .collect()
    };
    match (read(&DAY_FIRST), read(&MONTH_FIRST)) {
        (Ok(day_first), Ok(month_first)) => {
            let differing = cells.iter().zip(day_first.iter().zip(&month_first)).find(|(_, (a, b))| a != b);
            match differing.and_then(|(cell, _)| cell.as_ref()) {
                // Only day-first locales write dates with points.
                Some(cell) if !cell.contains('.') => {
                    Err(format!("{cell:?} may have the day or the month first; write dates as YYYY-MM-DD"))
                }
                _ => Ok(day_first),
            }
        }
        (Ok(dates), _) | (_, Ok(dates)) => Ok(dates),
        (Err(cell), _) => Err(format!("{cell:?} is not a date; write dates as YYYY-MM-DD")),
    }
}

/// A date that can be read without its column.
pub(in crate::formats) fn parse_alone(text: String) -> Option<Date> {
    parse_date(&text).or_else(|| parse_column(&[Some(text)]).ok()?[0])
}

/// Whether a text is a date in any order.
pub(super) fn is_date(text: &str) -> bool {
    text.parse::<f64>().is_err() && parse(text, &DAY_FIRST).or_else(|| parse(text, &MONTH_FIRST)).is_some()
}

fn parse(text: &str, order: &[&str]) -> Option<Date> {
    parse_date(text).or_else(|| parse_count(text.parse().ok()?)).or_else(|| {
        let parts: Vec<&str> =
            text.split(['/', '-', '.', ',', ' ']).filter(|part| !part.is_empty()).collect();
        let day = parts.get(..3)?.join(" ");
        let read = |format: &&str| Date::strptime(format, &day).ok().filter(|date| date.year() >= 1900);
        order.iter().chain(&NAMED_MONTH).find_map(read)
    })
}

/// The date that a text starts with, year first. Other orders are ambiguous.
fn parse_date(text: &str) -> Option<Date> {
    let day = text.split([' ', 'T']).next()?.replace(['/', '.'], "-");
    Date::strptime("%Y-%m-%d", &day).or_else(|_| day.parse()).ok().filter(|date| date.year() >= 1900)
}

/// A spreadsheet's day number, or Unix time in seconds or milliseconds.
fn parse_count(count: f64) -> Option<Date> {
    let from_seconds =
        |seconds| Some(TimeZone::UTC.to_datetime(Timestamp::from_second(seconds).ok()?).date());
    match count as i64 {
        days @ 20_000..80_000 => Date::constant(1899, 12, 30).checked_add(days.days()).ok(),
        seconds @ 100_000_000..5_000_000_000 => from_seconds(seconds),
        milliseconds @ 100_000_000_000..5_000_000_000_000 => from_seconds(milliseconds / 1000),
        _ => None,
    }
}
