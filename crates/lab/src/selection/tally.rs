//! Incremental mutual-information selection (IMIS), and the counts by class that it keeps.

use foldhash::HashMap;
use forestall_model::Arrays;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use super::binned::{BINS, Range};
use super::information;
use crate::Error;
use crate::features::Features;

const FIRST_ALPHA: f64 = 0.5;
const ALPHA_BOUNDS: (f64, f64) = (0.1, 0.9);
/// α follows the correlation only once that has moved by more than this.
const CORRELATION_STEP: f64 = 0.05;

/// What is remembered of every batch so far. A new batch needs nothing else.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    state: State,
    /// Fixed when a feature first varies, so that counts of different batches add up.
    ranges: Vec<Range>,
    /// The rows by feature, bin and class.
    counts: Vec<f32>,
    /// The sum of the values by feature and bin.
    sums: Vec<f32>,
    scores: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct State {
    names: Vec<String>,
    /// The rows in each class.
    totals: Vec<f32>,
    alpha: f64,
    /// The correlation that α was last set from.
    correlation: Option<f64>,
}

impl Tally {
    /// A tally of no rows.
    pub fn new(classes: usize) -> Tally {
        let state =
            State { names: Vec::new(), totals: vec![0.0; classes], alpha: FIRST_ALPHA, correlation: None };
        Tally { state, ranges: Vec::new(), counts: Vec::new(), sums: Vec::new(), scores: Vec::new() }
    }

    /// Every feature that any batch had.
    pub fn names(&self) -> &[String] {
        &self.state.names
    }

    /// Each feature's IMIS score, in bits.
    pub fn scores(&self) -> &[f32] {
        &self.scores
    }

    /// The weight of history in the last update.
    pub fn alpha(&self) -> f64 {
        self.state.alpha
    }

    /// Counts a batch, and moves each score to α·previous + (1 − α)·the batch's.
    ///
    /// A batch that lacks a class is compared with that class's history, scaled to the batch's size.
    pub fn update(&mut self, batch: &Features, classes: &[usize]) {
        let kinds = self.state.totals.len();
        let had_a_score = self.state.totals.iter().filter(|&&total| total > 0.0).count() > 1;
        let known: Vec<bool> =
            self.ranges.iter().map(|range| had_a_score && range.low < range.high).collect();
        let (counts, totals) = self.count(batch, classes);
        let history = &self.state.totals;
        let present: f32 =
            history.iter().zip(&totals).filter(|(_, new)| **new > 0.0).map(|(old, _)| old).sum();
        let scale = (classes.len() as f32 / present).min(1.0);
        let tables = counts.chunks(BINS * kinds).zip(self.counts.chunks(BINS * kinds));
        let fresh: Vec<f64> = tables
            .map(|(new, old)| {
                information([BINS, kinds], |cell| {
                    if totals[cell % kinds] > 0.0 { new[cell] } else { old[cell] * scale }
                })
            })
            .collect();
        self.counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        self.state.totals.iter_mut().zip(totals).for_each(|(total, count)| *total += count);

        let compared = (0..known.len()).filter(|&feature| known[feature]);
        let (before, now): (Vec<f64>, Vec<f64>) =
            compared.map(|at| (f64::from(self.scores[at]), fresh[at])).unzip();
        let correlation =
            before.iter().covariance(now.iter()) / (before.iter().std_dev() * now.iter().std_dev());
        let has_moved =
            self.state.correlation.is_none_or(|last| (correlation - last).abs() > CORRELATION_STEP);
        if correlation.is_finite() && has_moved {
            self.state.alpha = correlation.abs().clamp(ALPHA_BOUNDS.0, ALPHA_BOUNDS.1);
            self.state.correlation = Some(correlation);
        }
        for (feature, (score, fresh)) in self.scores.iter_mut().zip(fresh).enumerate() {
            let alpha = if known.get(feature) == Some(&true) { self.state.alpha } else { 0.0 };
            *score = (alpha * f64::from(*score) + (1.0 - alpha) * fresh) as f32;
        }
    }

    /// The batch's rows by feature, bin and class, and by class alone.
    fn count(&mut self, batch: &Features, classes: &[usize]) -> (Vec<f32>, Vec<f32>) {
        let kinds = self.state.totals.len();
        let rows = batch.rows_to_bin();
        let places = self.admit(&batch.names, &Range::of_each(&rows, batch.names.len()));
        let (mut counts, mut totals) = (vec![0.0; self.counts.len()], vec![0.0; kinds]);
        for ((binned, raw), &class) in rows.iter().zip(&batch.rows).zip(classes) {
            totals[class] += 1.0;
            for (&(column, value), (_, raw)) in binned.iter().zip(raw.iter()) {
                let feature = places[column as usize];
                let bin = feature * BINS + self.ranges[feature].bin(value);
                counts[bin * kinds + class] += 1.0;
                self.sums[bin] =
                    (self.sums[bin] + if raw.is_nan() { 0.0 } else { *raw }).clamp(f32::MIN, f32::MAX);
            }
        }
        for (table, range) in counts.chunks_mut(BINS * kinds).zip(&self.ranges) {
            for (class, total) in totals.iter().enumerate() {
                table[range.bin(0.0) * kinds + class] +=
                    total - table[class..].iter().step_by(kinds).sum::<f32>();
            }
        }
        (counts, totals)
    }

    /// Each column's place among the features. A new one counts as zero in all earlier rows.
    fn admit(&mut self, names: &[String], ranges: &[Range]) -> Vec<usize> {
        let kinds = self.state.totals.len();
        let known: HashMap<String, usize> = self.state.names.iter().cloned().zip(0..).collect();
        let admit = |(name, &range): (&String, &Range)| {
            let has_history = self.state.totals.iter().any(|&total| total > 0.0);
            let feature = known.get(name).copied().unwrap_or_else(|| {
                self.state.names.push(name.clone());
                self.ranges.push(if has_history { Range { low: 0.0, high: 0.0 } } else { range });
                self.counts.extend(&self.state.totals);
                self.counts.resize(self.ranges.len() * BINS * kinds, 0.0);
                self.sums.extend([0.0; BINS]);
                self.scores.push(0.0);
                self.ranges.len() - 1
            });
            let Range { low: constant, high } = self.ranges[feature];
            if constant == high {
                // All of its history is in bin 0, and moves to where that value falls now.
                self.ranges[feature] = Range { low: range.low.min(constant), high: range.high.max(constant) };
                let (from, to) = (feature * BINS, feature * BINS + self.ranges[feature].bin(constant));
                (0..kinds).for_each(|class| self.counts.swap(from * kinds + class, to * kinds + class));
                self.sums.swap(from, to);
            }
            feature
        };
        names.iter().zip(ranges).map(admit).collect()
    }

    /// A made-up row of a class, to stand in for the old data. Each feature is drawn on its own.
    pub(crate) fn draw(&self, class: usize, random: &mut impl Rng) -> Vec<(u32, f32)> {
        let kinds = self.state.totals.len();
        let cell = |(feature, table): (usize, &[f32])| {
            let mut left = random.random::<f32>() * self.state.totals[class];
            let bin = table.chunks(kinds).position(|by_class| {
                left -= by_class[class];
                left < 0.0
            })?;
            let mean = self.sums[feature * BINS + bin] / table[bin * kinds..][..kinds].iter().sum::<f32>();
            Some((feature as u32, if bin == BINS - 1 { f32::NAN } else { mean })).filter(|cell| cell.1 != 0.0)
        };
        self.counts.chunks(BINS * kinds).enumerate().filter_map(cell).collect()
    }

    /// Its arrays, for a model's memory.
    pub fn store(&self) -> Arrays {
        let (features, mut arrays) = (self.scores.len(), Arrays::default());
        arrays.put_json("state", &self.state);
        let ranges: Vec<f32> = self.ranges.iter().flat_map(|range| [range.low, range.high]).collect();
        arrays.put("ranges", &[features, 2], ranges);
        arrays.put("counts", &[features, BINS, self.state.totals.len()], self.counts.as_slice());
        arrays.put("sums", &[features, BINS], self.sums.as_slice());
        arrays.put("scores", &[features], self.scores.as_slice());
        arrays
    }

    /// Reads what [`Tally::store`] gave, for a model of so many classes.
    pub fn load(arrays: &Arrays, classes: usize) -> Result<Tally, Error> {
        let state: State = arrays.json("state")?;
        forestall_model::Error::check(state.totals.len() == classes, "the counts are of other classes")?;
        let features = state.names.len();
        let ranges = arrays.get("ranges", &[features, 2])?.as_chunks().0.iter();
        Ok(Tally {
            ranges: ranges.map(|&[low, high]| Range { low, high }).collect(),
            counts: arrays.get("counts", &[features, BINS, classes])?.into(),
            sums: arrays.get("sums", &[features, BINS])?.into(),
            scores: arrays.get("scores", &[features])?.into(),
            state,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLASSES: [usize; 4] = [0, 0, 1, 1];

    /// Four rows, in which each column is set as its pattern says.
    fn batch(columns: &[(&str, [u8; 4])]) -> Features<'static> {
        let row = |row: usize| {
            (0..).zip(columns).filter(|(_, of)| of.1[row] > 0).map(|(at, _)| (at, 1.0)).collect()
        };
        let names = columns.iter().map(|(name, _)| name.to_string()).collect();
        Features { names, rows: (0..4).map(row).collect(), are_counted: false }
    }

    #[test]
    fn a_reloaded_tally_blends_old_scores_and_admits_new_features() {
        let (telling, noise) = ([0, 0, 1, 1], [0, 1, 0, 1]);
        let mut tally = Tally::new(2);
        tally.update(&batch(&[("a", telling), ("b", noise), ("c", noise)]), &CLASSES);
        assert_eq!(tally.scores(), [1.0, 0.0, 0.0]);

        let mut tally = Tally::load(&tally.store(), 2).unwrap();
        tally.update(&batch(&[("new", telling), ("b", telling), ("c", noise), ("a", noise)]), &CLASSES);
        // [1, 0, 0] and [0, 1, 0] correlate at −0.5.
        assert!((tally.alpha() - 0.5).abs() < 1e-9);
        assert_eq!(tally.scores(), [0.5, 0.5, 0.0, 1.0]);
    }

    #[test]
    fn benign_rows_alone_discredit_a_feature_that_they_share_with_ransomware() {
        let mut tally = Tally::new(2);
        tally.update(&batch(&[("a", [0, 0, 1, 1]), ("b", [0, 0, 1, 1])]), &CLASSES);
        tally.update(&batch(&[("a", [1; 4]), ("b", [0; 4])]), &[0; 4]);
        assert!(tally.scores()[0] < 0.6 && tally.scores()[1] > 0.9, "{:?}", tally.scores());
    }
}
