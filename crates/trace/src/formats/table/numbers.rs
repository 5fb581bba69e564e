//! Numbers as spreadsheets and data frames spell them.

use super::Table;
use crate::Error;

const MISSING: [&str; 12] =
    ["", "-", "?", "na", "n/a", "null", "none", "<na>", "#n/a", "#div/0!", "#num!", "#value!"];

/// About so many cells, from all over a column, tell whether it holds numbers.
const SAMPLED: usize = 500;

/// A cell's number, or NaN if it is missing or infinite. Anything else is text.
#[inline]
pub(super) fn parse(cell: &[u8]) -> Option<f32> {
    match cell {
        &[digit @ b'0'..=b'9'] => Some(f32::from(digit - b'0')),
        _ => fast_float2::parse(cell)
            .ok()
            .filter(|number: &f32| number.is_finite())
            .or_else(|| parse_text(cell)),
    }
}

fn parse_text(cell: &[u8]) -> Option<f32> {
    let cell = str::from_utf8(cell).ok()?.trim_matches(|c: char| c.is_whitespace() || c == '"');
    let is = |word: &str| cell.eq_ignore_ascii_case(word);
    match cell.parse::<f32>() {
        Ok(number) if number.is_finite() => Some(number),
        Ok(_) => Some(f32::NAN),
        Err(_) if is("true") => Some(1.0),
        Err(_) if is("false") => Some(0.0),
        Err(_) => MISSING.into_iter().any(is).then_some(f32::NAN),
    }
}

/// Whether a cell is like `1.234`, which is a thousand where the decimal mark is a comma.
pub(super) fn may_mark_thousands(cell: &[u8]) -> bool {
    matches!(cell, [.., b'0'..=b'9', b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
}

/// A number with thousands marks, a decimal comma or a per cent sign.
fn parse_local(text: &str, decimal: char) -> Option<f32> {
    let (text, scale) = text.strip_suffix('%').map_or((text, 1.0), |share| (share.trim_end(), 0.01));
    let text = text.replace('\u{2212}', "-");
    let (whole, fraction) = text.split_once(decimal).unwrap_or((&text, "0"));
    let groups: Vec<&str> = whole.split([',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let is_grouped =
        (1..=3).contains(&lead.len()) && !lead.starts_with('0') && groups[1..].iter().all(|g| g.len() == 3);
    let number: f64 = format!("{}.{fraction}", groups.concat()).parse().ok()?;
    (groups.len() == 1 || is_grouped).then_some((number * scale) as f32).filter(|number| number.is_finite())
}

impl Table {
    /// Reads the numbers whose meaning depends on the file's locale, which the whole file has to show.
    pub(super) fn read_local_numbers(&mut self, verbatim: &[bool], separator: u8) -> Result<(), Error> {
        let reads = |text: &str, decimal| parse_local(text, decimal).is_some();
        let is_numeric = |cells: &[(usize, Box<str>)]| {
            let sample = cells.iter().step_by(cells.len() / SAMPLED + 1);
            2 * sample.clone().filter(|(_, text)| reads(text, '.') || reads(text, ',')).count()
                >= sample.len()
        };
        let columns = self.texts.iter().filter(|(column, cells)| !verbatim[**column] && is_numeric(cells));
        let columns: Vec<usize> = columns.map(|(&column, _)| column).collect();
        let cells = || columns.iter().flat_map(|column| &self.texts[column]);
        let only_with =
            |decimal, other| cells().find(|(_, text)| reads(text, decimal) && !reads(text, other));
        let has_point = || {
            only_with('.', ',').is_some()
                || self.numbers.iter().flatten().any(|cell| cell.1.fract().abs() > 0.0)
        };
        let unclear = cells().find(|(_, text)| text.contains(',') && reads(text, ','));
        let refuse = |(row, text): &(usize, Box<str>), why: &str| Error::BadRecord {
            line: self.lines[*row],
            cause: format!("{text:?} {why}; save the table without thousands marks"),
        };
        let decimal = match (only_with(',', '.'), unclear) {
            (Some(comma), _) if has_point() => {
                return Err(refuse(
                    comma,
                    "takes the comma for the decimal mark, but other numbers take the point",
                ));
            }
            (Some(_), _) => ',',
            (None, Some(cell)) if separator != b',' && !has_point() => {
                return Err(refuse(cell, "may have a decimal comma or a thousands mark"));
            }
            _ => '.',
        };
        for column in &columns {
            self.texts.entry(*column).or_default().retain(|(row, text)| {
                let number = parse_local(text, decimal);
                self.numbers[*row].extend(number.filter(|&n| n != 0.0).map(|n| (*column as u32, n)));
                number.is_none()
            });
        }
        if !columns.is_empty() {
            self.texts.retain(|_, cells| !cells.is_empty());
            self.numbers.iter_mut().for_each(|row| row.sort_by_key(|cell| cell.0));
        }
        Ok(())
    }
}
