//! Sequence datasets as CSV: numbered columns with a call in each, or one `calls` column with them all.

use std::collections::BTreeMap;

use super::names::{self, Role};
use super::{dates, numbers};
use crate::formats::delimited::{Layout, Records, text};
use crate::{Api, Error, Input, Observation, Sample, Sequence};

/// What datasets fill a row up with. XRan's `PRF` stands where a process had not started yet.
const PADDING: [&str; 4] = ["prf", "pad", "<pad>", "padding"];
/// So many numbered columns of words are a sequence, whatever they are called.
const MIN_UNNAMED_CALLS: usize = 20;

/// The columns that hold calls, in the calls' order, if this is a sequence dataset.
pub(super) fn columns(layout: &Layout) -> Option<Vec<usize>> {
    let mut series: BTreeMap<String, Vec<(u32, usize)>> = BTreeMap::new();
    for (column, heading) in layout.header.iter().enumerate() {
        let stem = heading.trim_end_matches(|c: char| c.is_ascii_digit());
        let position = heading[stem.len()..].parse().ok().or((names::fold(stem) == "calls").then_some(0));
        if let Some(position) = position {
            series.entry(names::fold(stem)).or_default().push((position, column));
        }
    }
    let hold_calls = |(stem, columns): &(String, Vec<(u32, usize)>)| {
        let cells =
            layout.rows.iter().flat_map(|row| columns.iter().filter_map(|&(_, column)| row.get(column)));
        let (mut words, mut figures) = (0, 0);
        for cell in cells.filter(|cell| !cell.is_empty()) {
            *if cell.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '[')
                && numbers::parse(cell.as_bytes()).is_none()
            {
                &mut words
            } else {
                &mut figures
            } += 1;
        }
        let is_named = stem.contains("api") || stem.contains("call");
        if is_named {
            words > 0 && 10 * words >= figures
        } else {
            columns.len() >= MIN_UNNAMED_CALLS && words > figures
        }
    };
    let (_, mut columns) = series.into_iter().filter(hold_calls).max_by_key(|(_, columns)| columns.len())?;
    columns.sort_unstable();
    Some(columns.into_iter().map(|(_, column)| column).collect())
}

/// A row without any call is a blank row, whatever else it holds.
pub(super) fn read(mut records: Records<'_>, columns: Vec<usize>) -> Result<Input<'static>, Error> {
    let header = &records.layout.header;
    let synonym = || header.iter().position(|name| names::may_label(name));
    let label = Role::Label.find(header).or_else(synonym);
    let id = Role::Id.find(header).or_else(|| header.iter().position(|name| names::identifies(name)));
    let [family, group, first_seen] =
        [Role::Family, Role::Group, Role::FirstSeen].map(|role| role.find(header));
    let is_list = columns.len() == 1;
    let (mut samples, mut days) = (Vec::new(), Vec::new());
    while let Some((_, record)) = records.next()? {
        let cells = columns.iter().filter_map(|&column| str::from_utf8(record.get(column)?).ok());
        let names = cells.flat_map(|cell| cell.split(|c| is_list && matches!(c, ' ' | ',' | ';' | '|')));
        let calls: Vec<Api> = names.filter_map(parse_call).collect();
        if calls.is_empty() {
            continue;
        }
        let cell =
            |column: Option<usize>| Some(text(record.get(column?)?).into_string()).filter(|t| !t.is_empty());
        days.push(cell(first_seen));
        samples.push(Sample {
            id: cell(id),
            label: cell(label),
            family: cell(family),
            group: cell(group),
            ..Sample::unlabelled(Observation::Sequence(Sequence { calls, ..Sequence::default() }))
        });
    }
    let days = dates::parse_column(&days)
        .unwrap_or_else(|_| days.into_iter().map(|day| dates::parse_alone(day?)).collect());
    samples.iter_mut().zip(days).for_each(|(sample, day)| sample.first_seen = day);
    Ok(Input::Samples(Box::new(samples.into_iter().map(Ok))))
}

fn parse_call(cell: &str) -> Option<Api> {
    let name = cell.trim_matches([' ', '"', '\'', '[', ']']);
    let is_padding = PADDING.iter().any(|word| name.eq_ignore_ascii_case(word));
    if is_padding || numbers::parse(name.as_bytes()).is_some() { None } else { Api::parse(name) }
}
