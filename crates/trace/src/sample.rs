//! One row of a dataset.

use std::sync::Arc;

use jiff::civil::Date;

use crate::Api;

/// A call sequence or a table row, with what is known about the program behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The row's id, or the program's SHA-256.
    pub id: Option<String>,
    /// Its class, as the dataset spells it.
    pub label: Option<String>,
    /// The malware family.
    pub family: Option<String>,
    /// Near-duplicates share a group, and must stay on one side of a split.
    pub group: Option<String>,
    /// When the program was first seen.
    pub first_seen: Option<Date>,
    /// What a model gets to see.
    pub observation: Observation,
}

impl Sample {
    /// A sample of which nothing but the observation is known.
    pub fn unlabelled(observation: Observation) -> Sample {
        Sample { id: None, label: None, family: None, group: None, first_seen: None, observation }
    }
}

/// What was observed of a program.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// Its calls in order.
    Sequence(Sequence),
    /// Its row in a feature table.
    Row(Row),
}

/// The calls of one process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequence {
    /// The calls in order.
    pub calls: Vec<Api>,
    /// Seconds, one for each call, or empty without a clock.
    pub times: Vec<f64>,
    /// The mnemonics of the program's code section, or empty.
    pub opcodes: Vec<String>,
    /// The process made more calls, which were cut off.
    pub goes_on: bool,
}

impl Sequence {
    /// Keeps only the first calls.
    pub fn cut(&mut self, calls: usize) {
        self.goes_on |= self.calls.len() > calls;
        self.calls.truncate(calls);
        self.times.truncate(calls);
    }
}

/// A sparse row of named numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The table's feature names, shared by its rows.
    pub columns: Arc<[String]>,
    /// The cells that are not zero, by ascending column. A missing cell is NaN.
    pub cells: Vec<(u32, f32)>,
}
