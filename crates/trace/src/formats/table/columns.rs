//! Gives each column of a table its role: label, description, feature, or left out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use super::names::{self, Role};
use super::{Table, dates};
use crate::{Error, Observation, Row, Sample};

/// Text with more different values than this is a name, not a category.
const MAX_CATEGORIES: usize = 64;
/// Fewer rows cannot show that a column counts them, or differs in each.
const MIN_ROWS_TO_TELL: usize = 20;

/// What the user says about a table's columns. Names match in any letter case.
#[derive(Clone, Debug, Default)]
pub struct ColumnChoice {
    /// The label's column, if not the one that is called so.
    pub label: Option<String>,
    /// Columns to use though they look like identifiers.
    pub keep: Vec<String>,
    /// Columns to keep if they are there, since a model reads them.
    pub expected: Vec<String>,
    /// Columns to leave out.
    pub drop: Vec<String>,
}

/// A column that is not used as a feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// Its heading.
    pub column: String,
    /// Why not.
    pub reason: &'static str,
}

/// A table as samples. A text column becomes a feature `column=value` for each of its values.
#[derive(Debug)]
pub struct Rows {
    /// One for each row, with its label as the table spells it.
    pub samples: Vec<Sample>,
    /// The heading of the labels.
    pub label_column: Option<String>,
    /// Each row's cell under `label`, where the labels came from another column.
    pub plain_labels: Option<Vec<Option<String>>>,
    /// If no column is plainly the label, those that could be.
    pub possible_labels: Vec<String>,
    /// The columns that are neither features nor have a role.
    pub left_out: Vec<LeftOut>,
    /// Why `first_seen` could not be read.
    pub date_fault: Option<String>,
}

impl Table {
    /// The rows for a trained model to judge. No column is left out, since the model takes its own by name.
    pub fn into_samples(self) -> Vec<Sample> {
        let features: Vec<usize> =
            (0..self.names.len()).filter(|&c| Role::of(&self.names[c]).is_none()).collect();
        let labels = Role::Label.find(&self.names).map(|column| self.spelled(column));
        self.assemble(&features, labels).0
    }

    /// The rows to learn from, without the columns that would give the label away.
    pub fn into_rows(self, choice: &ColumnChoice) -> Result<Rows, Error> {
        let plain = Role::Label.find(&self.names);
        let synonyms: Vec<usize> =
            (0..self.names.len()).filter(|&c| names::may_label(&self.names[c])).collect();
        let label = match &choice.label {
            Some(name) => Some(self.find(name)?),
            None => plain.or(synonyms.first().copied().filter(|_| synonyms.len() == 1)),
        };
        let labels = label.map(|column| self.spelled(column));
        let dropped: Vec<usize> = choice.drop.iter().map(|name| self.find(name)).collect::<Result<_, _>>()?;
        choice.keep.iter().try_for_each(|name| self.find(name).map(drop))?;
        let kept: HashSet<String> =
            choice.keep.iter().chain(&choice.expected).map(|name| names::fold(name)).collect();
        let one_sided = self.one_sided_columns(labels.as_deref());

        let (mut features, mut left_out) = (Vec::new(), Vec::new());
        for (column, name) in self.names.iter().enumerate() {
            let reason = if Some(column) == label || Role::of(name).is_some() {
                continue;
            } else if dropped.contains(&column) {
                Some("as asked")
            } else if !kept.is_empty() && kept.contains(&names::fold(name)) {
                None
            } else if synonyms.binary_search(&column).is_ok() {
                Some("another label")
            } else if one_sided.contains(&column) {
                Some("only in the files of some classes")
            } else {
                self.identification(column)?
            };
            match reason {
                Some(reason) => left_out.push(LeftOut { column: name.clone(), reason }),
                None => features.push(column),
            }
        }
        let heading = |column: usize| self.names[column].clone();
        let label_column = label.map(heading);
        let possible_labels = label.map_or_else(|| self.possible_labels(synonyms), |_| Vec::new());
        let possible_labels = possible_labels.into_iter().map(heading).collect();
        let plain_labels = plain.filter(|_| plain != label).map(|column| self.spelled(column));
        let (samples, date_fault) = self.assemble(&features, labels);
        Ok(Rows { samples, label_column, plain_labels, possible_labels, left_out, date_fault })
    }

    fn find(&self, name: &str) -> Result<usize, Error> {
        let alike = || self.names.iter().position(|known| names::fold(known) == names::fold(name));
        let column = self.names.iter().position(|known| known == name).or_else(alike);
        column.ok_or_else(|| {
            let first = &self.names[..self.names.len().min(8)];
            let more = if first.len() < self.names.len() { " and more" } else { "" };
            Error::Malformed(format!("the table has no column {name:?}; it has {first:?}{more}"))
        })
    }

    /// Labels stand at a table's edge, and have few values.
    fn possible_labels(&self, mut columns: Vec<usize>) -> Vec<usize> {
        let described = [Role::Type, Role::Family].into_iter().filter_map(|role| role.find(&self.names));
        for column in [self.names.len().saturating_sub(1), 0].into_iter().chain(described) {
            let values = self.spelled(column).into_iter().flatten().collect::<BTreeSet<_>>().len();
            if (2..=MAX_CATEGORIES.min(self.len() / 2)).contains(&values) && !columns.contains(&column) {
                columns.push(column);
            }
        }
        columns
    }

    /// The columns that some files lack, where having or lacking them tells the class.
    fn one_sided_columns(&self, labels: Option<&[Option<String>]>) -> HashSet<usize> {
        let mut files_with = vec![Vec::new(); self.names.len()];
        for (file, (_, columns)) in self.parts.iter().enumerate() {
            columns.iter().for_each(|&column| files_with[column].push(file));
        }
        let labels_in = |rows| labels.into_iter().flat_map(move |all| &all[std::ops::Range::clone(rows)]);
        let classes: Vec<BTreeSet<_>> =
            self.parts.iter().map(|(rows, _)| labels_in(rows).collect()).collect();
        let is_one_sided = |with: &[usize]| {
            with.len() < classes.len()
                && [true, false].into_iter().any(|side| {
                    let files = (0..classes.len()).filter(|file| with.binary_search(file).is_ok() == side);
                    let mut found = files.flat_map(|file| &classes[file]);
                    found.next().is_none_or(|first| found.all(|class| class == first))
                })
        };
        (0..self.names.len()).filter(|&column| is_one_sided(&files_with[column])).collect()
    }

    /// How a column identifies rows or captures, if it does.
    fn identification(&self, column: usize) -> Result<Option<&'static str>, Error> {
        let numbers = || (0..self.len()).map(|row| self.number(row, column));
        let Some(texts) = self.texts.get(&column) else {
            let is_flag = || numbers().all(|number| number == 0.0 || number == 1.0 || number.is_nan());
            let is_unix_time = |n: f32| (1e9..2.2e9).contains(&n) || (1e12..2.2e12).contains(&n);
            let skips = numbers().zip(numbers().skip(1)).filter(|(before, next)| *next != before + 1.0);
            let counts_rows = || { skips }.nth(self.parts.len() - 1).is_none();
            return Ok(if names::identifies(&self.names[column]) && !is_flag() {
                Some("an identifier")
            } else if self.len() >= MIN_ROWS_TO_TELL * self.parts.len() && counts_rows() {
                Some("a row number")
            } else {
                numbers().all(is_unix_time).then_some("a timestamp")
            });
        };
        let is_address = |text: &str| text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok();
        Ok(if names::identifies(&self.names[column]) {
            Some("an identifier")
        } else if texts.iter().all(|(_, text)| is_address(text)) {
            Some("an address")
        } else if 2 * texts.len() < numbers().filter(|number| !number.is_nan()).count() {
            let (name, (row, text)) = (&self.names[column], &texts[0]);
            let cause =
                format!("column {name:?} holds numbers, but here {text:?}; correct it, or pass --drop");
            return Err(Error::BadRecord { line: self.lines[*row], cause });
        } else if texts.iter().all(|(_, text)| dates::is_date(text)) {
            Some("a timestamp")
        } else {
            let values = texts.iter().map(|(_, text)| text.to_lowercase()).collect::<HashSet<_>>().len();
            let is_unique =
                values > MAX_CATEGORIES || (texts.len() >= MIN_ROWS_TO_TELL && 2 * values > texts.len());
            is_unique.then_some("text with too many different values")
        })
    }

    fn assemble(
        mut self,
        features: &[usize],
        labels: Option<Vec<Option<String>>>,
    ) -> (Vec<Sample>, Option<String>) {
        let names_rows = |&(column, cells): &(&usize, &Vec<_>)| {
            names::identifies(&self.names[*column]) && 2 * cells.len() > self.len()
        };
        let id =
            Role::Id.find(&self.names).or_else(|| self.texts.iter().find(names_rows).map(|text| *text.0));
        let describe = |column: Option<usize>| column.map_or_else(Vec::new, |column| self.spelled(column));
        let [mut families, mut groups] =
            [Role::Family, Role::Group].map(|role| describe(role.find(&self.names)).into_iter());
        let (mut ids, mut labels) = (describe(id).into_iter(), labels.into_iter().flatten());
        let dates = dates::parse_column(&describe(Role::FirstSeen.find(&self.names)));
        let date_fault = dates.as_ref().err().cloned();
        let mut dates = dates.into_iter().flatten();

        let (worded, numeric): (Vec<usize>, Vec<usize>) =
            features.iter().partition(|c| self.texts.contains_key(c));
        let categories: Vec<_> = worded.iter().map(|&column| (column, self.spelled(column))).collect();
        let mut places = vec![None; self.names.len()];
        numeric.iter().zip(0..).for_each(|(&column, place)| places[column] = Some(place));
        for row in &mut self.numbers {
            row.retain_mut(|cell| places[cell.0 as usize].inspect(|&place| cell.0 = place).is_some());
        }
        let mut columns: Vec<String> = numeric.iter().map(|&c| std::mem::take(&mut self.names[c])).collect();
        for (column, cells) in categories {
            let mut rows_with: BTreeMap<String, Vec<usize>> = BTreeMap::new();
            for (row, cell) in cells.iter().enumerate() {
                rows_with.entry(cell.as_deref().unwrap_or_default().to_lowercase()).or_default().push(row);
            }
            for (value, rows) in rows_with {
                rows.into_iter().for_each(|row| self.numbers[row].push((columns.len() as u32, 1.0)));
                columns.push(format!("{}={value}", self.names[column]));
            }
        }
        let columns: Arc<[String]> = columns.into();
        let sample = |cells| Sample {
            id: ids.next().flatten(),
            label: labels.next().flatten(),
            family: families.next().flatten(),
            group: groups.next().flatten(),
            first_seen: dates.next().flatten(),
            observation: Observation::Row(Row { columns: Arc::clone(&columns), cells }),
        };
        (self.numbers.into_iter().map(sample).collect(), date_fault)
    }
}
