//! Labelled samples from files, folders of reports and corpora.

mod duplicates;
mod inputs;
mod labelling;
mod likeness;
mod processes;

use std::path::PathBuf;
use std::sync::Arc;

use forestall_model::Model;
use forestall_model::encoder::ColumnEncoder;
use forestall_trace::{ColumnChoice, LeftOut, Observation, Process, Sample, Table};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::Error;
use inputs::{Content, Piece};

/// How to read the data.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Which columns of a table are what. For sequences, the label can be `family`.
    pub columns: ColumnChoice,
    /// The labels that mean ransomware, where their names do not say.
    pub positive: Vec<String>,
    /// The label of whatever has none of its own.
    pub default_label: Option<String>,
    /// Whether the processes of a report outside the sample's own tree become benign rows.
    pub bystanders: bool,
    /// Reads only so many calls of each sequence.
    pub first: Option<usize>,
    /// Whether a sequence that was cut is a process that goes on, as in `scan`, or one that has ended.
    pub goes_on: bool,
    /// Keeps every sample and drops its label, for forecasters, which need none.
    pub without_labels: bool,
}

impl LoadOptions {
    /// Also keeps the columns that a model reads, whatever they look like in this data.
    pub fn serving(self, model: &Model) -> LoadOptions {
        let columns = model.encoder.downcast::<ColumnEncoder>().map_or(&[][..], ColumnEncoder::columns);
        self.keeping(columns.iter().map(|column| &column.name))
    }

    /// Also keeps the columns of the data that was trained on.
    pub fn matching(self, training: &Dataset) -> LoadOptions {
        match training.samples.first().map(|sample| &sample.observation) {
            Some(Observation::Row(row)) => self.keeping(row.columns.iter()),
            _ => self,
        }
    }

    fn keeping<'a>(mut self, features: impl Iterator<Item = &'a String>) -> LoadOptions {
        for feature in features {
            self.columns.expected.push(feature.clone());
            self.columns.expected.extend(feature.split_once('=').map(|(column, _)| column.to_owned()));
        }
        self
    }
}

/// Where a sample came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// The file.
    pub source: Arc<str>,
    /// Its row in that file, from 1. The processes of a report's own tree share one.
    pub row: usize,
    /// The process, if the file is a recording.
    pub process: Option<Arc<Process>>,
}

impl Origin {
    /// Whether two samples are processes of one program.
    pub fn is_same_row(&self, other: &Origin) -> bool {
        self.row == other.row && Arc::ptr_eq(&self.source, &other.source)
    }
}

/// Samples of one kind, sequences or rows of one table, each with a label in the form of [`labels`](crate::labels).
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// The samples.
    pub samples: Vec<Sample>,
    /// Where each came from.
    pub origins: Vec<Origin>,
    /// The columns of a table that are not used.
    pub left_out: Vec<LeftOut>,
    /// What was skipped or assumed, for the user to see.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Reads every file. One that is named must be readable; one found in a folder is skipped with a note.
    pub fn load(paths: &[PathBuf], options: &LoadOptions) -> Result<Dataset, Error> {
        let mut dataset = Dataset::default();
        let mut table = Table::default();
        let mut fallbacks = Vec::new();
        for Piece { source, folder, content } in inputs::read(paths, options, &mut dataset.notes)? {
            match content {
                Content::Samples(samples) => dataset.extend(samples),
                Content::Table(rows) => {
                    let origin = |row| Origin { source: Arc::clone(&source), row, process: None };
                    dataset.origins.extend((1..=rows.len()).map(origin));
                    table.append(rows);
                }
            }
            fallbacks.resize(dataset.origins.len(), folder);
        }
        let hints = match (table.is_empty(), dataset.samples.is_empty()) {
            (true, _) => dataset.choose_label_field(options)?,
            (false, true) => dataset.take_table(table, options)?,
            (false, false) => return Err(mixed()),
        };
        let columns = |sample: &Sample| match &sample.observation {
            Observation::Row(row) => Some(row.columns.as_ptr()),
            Observation::Sequence(_) => None,
        };
        if dataset.samples.windows(2).any(|pair| columns(&pair[0]) != columns(&pair[1])) {
            return Err(mixed());
        }
        match options.without_labels {
            true => dataset.samples.iter_mut().for_each(|sample| sample.label = None),
            false => labelling::settle(&mut dataset, &fallbacks, &hints, options)?,
        }
        let undated = dataset.samples.iter().filter(|sample| sample.first_seen.is_none()).count();
        if (1..dataset.samples.len()).contains(&undated) {
            dataset.notes.push(format!("{undated} rows have no readable `first_seen`, such as 2024-03-25"));
        }
        options.first.inspect(|&calls| dataset.truncate(calls, options.goes_on));
        Ok(dataset)
    }

    /// The samples as fitting and splitting take them.
    pub fn refs(&self) -> Vec<&Sample> {
        self.samples.iter().collect()
    }

    /// Whether the samples are table rows, and not sequences.
    pub fn is_table(&self) -> bool {
        self.samples.first().is_some_and(|sample| matches!(sample.observation, Observation::Row(_)))
    }

    /// Gives a group to each sample that has none, the same for near-duplicates and for one report's processes.
    pub fn join_near_duplicates(&mut self) {
        duplicates::join(&mut self.samples, &self.origins);
    }

    /// Deals the labels out at random. Whatever a model then seems to learn has leaked.
    pub fn shuffle_labels(&mut self, seed: u64) {
        let mut labels: Vec<_> = self.samples.iter_mut().map(|sample| sample.label.take()).collect();
        labels.shuffle(&mut StdRng::seed_from_u64(seed));
        self.samples.iter_mut().zip(labels).for_each(|(sample, label)| sample.label = label);
    }

    fn extend(&mut self, samples: Vec<(Sample, Origin)>) {
        for (sample, origin) in samples {
            self.samples.push(sample);
            self.origins.push(origin);
        }
    }

    fn take_table(&mut self, table: Table, options: &LoadOptions) -> Result<labelling::Hints, Error> {
        let mut sources: Vec<&str> = self.origins.iter().map(|origin| &*origin.source).collect();
        sources.dedup();
        let rows = table.into_rows(&options.columns);
        let rows = rows.map_err(|cause| Error::Input { name: sources.join(" or "), cause })?;
        self.notes.extend(rows.date_fault.map(|fault| format!("`first_seen` is not used: {fault}")));
        (self.samples, self.left_out) = (rows.samples, rows.left_out);
        Ok(labelling::Hints {
            possible_columns: rows.label_column.is_none().then_some(rows.possible_labels),
            column: rows.label_column,
            plain_labels: rows.plain_labels,
        })
    }

    fn choose_label_field(&mut self, options: &LoadOptions) -> Result<labelling::Hints, Error> {
        if !options.columns.drop.is_empty() {
            return Err(Error::Unfit(
                "--drop names columns of a CSV table, and the data is traces or a corpus".into(),
            ));
        }
        let column = options.columns.label.as_ref().map(|name| name.to_lowercase());
        let plain_labels = match column.as_deref() {
            None | Some("label") => None,
            Some("family") => {
                let swap = |sample: &mut Sample| std::mem::replace(&mut sample.label, sample.family.clone());
                Some(self.samples.iter_mut().map(swap).collect())
            }
            Some(other) => {
                return Err(Error::Unfit(format!(
                    "--label names a field, and traces have `label` and `family` but no {other:?}; \
                     to give them all one label, pass --as"
                )));
            }
        };
        Ok(labelling::Hints { column, plain_labels, possible_columns: None })
    }

    fn truncate(&mut self, calls: usize, goes_on: bool) {
        for sample in &mut self.samples {
            if let Observation::Sequence(sequence) = &mut sample.observation {
                sequence.cut(calls);
                sequence.goes_on &= goes_on;
            }
        }
    }
}

fn mixed() -> Error {
    Error::Unfit("table rows cannot be mixed with call sequences, or with the rows of a corpus".into())
}
