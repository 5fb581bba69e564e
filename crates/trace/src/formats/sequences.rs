//! Sequence datasets as JSON Lines: a list of API names a line.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::table::dates;
use super::{Format, Head};
use crate::json::{Text, lossy, parse_line, scalar};
use crate::lines::Lines;
use crate::unpack::Bytes;
use crate::{Api, Error, Input, Observation, Sample, Sequence};

pub(super) const FORMAT: Format = Format { recognises: |head| head.has_key("calls"), read };

/// Ids and labels are taken as spelled, since datasets use numbers and strings alike.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"), expecting = "an object with `calls`")]
struct Line<'a> {
    calls: Vec<Text<'a>>,
    times: Option<Vec<f64>>,
    opcodes: Option<Vec<String>>,
    id: Option<&'a RawValue>,
    label: Option<&'a RawValue>,
    family: Option<&'a RawValue>,
    group: Option<&'a RawValue>,
    first_seen: Option<&'a RawValue>,
}

fn read<'a>(_: &Head, bytes: Bytes<'a>) -> Result<Input<'a>, Error> {
    let mut lines = Lines::new(bytes);
    Ok(Input::Samples(Box::new(std::iter::from_fn(move || lines.parse_next(|line| parse(&lossy(line)))))))
}

fn parse(line: &str) -> Result<Sample, String> {
    let line: Line = parse_line(line)?;
    let times = line.times.unwrap_or_default();
    if !times.is_empty() && times.len() != line.calls.len() {
        return Err(format!("{} `times` for {} `calls`", times.len(), line.calls.len()));
    }
    let mut sequence = Sequence { opcodes: line.opcodes.unwrap_or_default(), ..Sequence::default() };
    for (index, name) in line.calls.iter().enumerate() {
        if let Some(api) = Api::parse(&name.0) {
            sequence.calls.push(api);
            sequence.times.extend(times.get(index));
        }
    }
    let text = |raw: Option<&RawValue>| {
        Some(scalar(raw?.get().as_bytes())?.trim().to_owned()).filter(|text| !text.is_empty())
    };
    Ok(Sample {
        id: text(line.id),
        label: text(line.label),
        family: text(line.family),
        group: text(line.group),
        first_seen: text(line.first_seen).and_then(dates::parse_alone),
        observation: Observation::Sequence(sequence),
    })
}
