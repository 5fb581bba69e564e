//! The list of measures, false negatives first, and each one's value with its uncertainty.

use super::trial::FLAGGED;
use crate::metrics::{self, Confusion, Interval, Ranking, Spread};

/// How a figure reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A share of some samples.
    Share,
    /// A number of at most 1.
    Index,
    /// A ratio without an upper bound.
    Ratio,
}

/// One measure of one model.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// Its name in JSON.
    pub key: &'static str,
    /// Its name for people.
    pub title: &'static str,
    /// How it reads.
    pub unit: Unit,
    /// Its value over all predictions.
    pub value: f64,
    /// For a share, how many samples of how many.
    pub counts: Option<(u64, u64)>,
    /// Its 95% confidence interval.
    pub interval: Interval,
    /// Its value in each fold.
    pub by_fold: Vec<f64>,
}

impl Figure {
    /// Its mean and deviation over the folds. Leaving out those in which it is infinite would bias them.
    pub fn spread(&self) -> Spread {
        if self.by_fold.iter().any(|value| value.is_infinite()) {
            return Spread { mean: f64::NAN, deviation: f64::NAN };
        }
        Spread::of(self.by_fold.iter().copied())
    }
}

#[derive(Clone, Copy)]
enum Measure {
    /// A share, and the number of samples that it is a share of.
    Share(fn(&Confusion) -> f64, fn(&Confusion) -> u64),
    AtThreshold(Unit, fn(&Confusion) -> f64),
    Ranked(Unit, fn(&Ranking) -> f64),
}

use Measure::{AtThreshold, Ranked, Share};

#[rustfmt::skip]
const MEASURES: &[(&str, &str, Measure)] = &[
    ("false_negative_rate", "Missed ransomware", Share(Confusion::false_negative_rate, Confusion::positives)),
    ("false_positive_rate", "False alarms", Share(Confusion::false_positive_rate, Confusion::negatives)),
    ("recall", "Recall", Share(Confusion::recall, Confusion::positives)),
    ("specificity", "Specificity", Share(Confusion::specificity, Confusion::negatives)),
    ("precision", "Precision", Share(Confusion::precision, Confusion::flagged)),
    ("npv", "Negative predictive value", Share(Confusion::negative_predictive_value, |c| c.total() - c.flagged())),
    ("accuracy", "Accuracy", Share(Confusion::accuracy, Confusion::total)),
    ("recall_at_1pct_fpr", "Recall at 1% false alarms", Ranked(Unit::Share, |ranking| ranking.recall_at(0.01))),
    ("auc", "AUC", Ranked(Unit::Index, Ranking::auc)),
    ("average_precision", "Average precision", Ranked(Unit::Index, Ranking::average_precision)),
    ("f1", "F1", AtThreshold(Unit::Index, Confusion::f1)),
    ("mcc", "Matthews correlation", AtThreshold(Unit::Index, Confusion::mcc)),
    ("youden", "Youden's J", AtThreshold(Unit::Index, Confusion::youden)),
    ("plr", "Positive likelihood ratio", AtThreshold(Unit::Ratio, Confusion::positive_likelihood_ratio)),
    ("nlr", "Negative likelihood ratio", AtThreshold(Unit::Index, Confusion::negative_likelihood_ratio)),
    ("dor", "Diagnostic odds ratio", AtThreshold(Unit::Ratio, Confusion::diagnostic_odds_ratio)),
    ("nnd", "Number needed to diagnose", AtThreshold(Unit::Ratio, Confusion::number_needed_to_diagnose)),
    ("nnm", "Number needed to misdiagnose", AtThreshold(Unit::Ratio, Confusion::number_needed_to_misdiagnose)),
    ("net_benefit", "Net benefit at 0.1", AtThreshold(Unit::Index, |confusion| confusion.net_benefit(0.1))),
];

/// The predictions as parallel lists.
#[derive(Default)]
pub(super) struct Outcomes {
    pub(super) scores: Vec<f32>,
    pub(super) positive: Vec<bool>,
    pub(super) groups: Vec<usize>,
    pub(super) folds: Vec<usize>,
}

impl Outcomes {
    /// Every figure, with samples flagged from `threshold` up.
    pub(super) fn figures(&self, threshold: f32) -> Vec<Figure> {
        let ranking = Ranking::new(&self.scores, &self.positive);
        let (confusion, values) = (ranking.at(threshold), measure(&ranking, threshold));
        let intervals = metrics::bootstrap(&self.scores, &self.positive, &self.groups, |ranking| {
            measure(ranking, threshold)
        });
        let by_fold: Vec<Vec<f64>> = self
            .rows_by_fold()
            .map(|rows| {
                let (scores, positive): (Vec<f32>, Vec<bool>) =
                    rows.iter().map(|&row| (self.scores[row], self.positive[row])).unzip();
                measure(&Ranking::new(&scores, &positive), threshold)
            })
            .collect();
        let figure = |(index, &(key, title, measure)): (usize, &(_, _, Measure))| {
            let (value, interval) = (values[index], intervals[index]);
            let by_fold = by_fold.iter().map(|values| values[index]).collect();
            match measure {
                Share(_, whole) => share(
                    Figure { key, title, unit: Unit::Share, value, counts: None, interval, by_fold },
                    whole(&confusion),
                ),
                AtThreshold(unit, _) | Ranked(unit, _) => {
                    Figure { key, title, unit, value, counts: None, interval, by_fold }
                }
            }
        };
        MEASURES.iter().enumerate().map(figure).collect()
    }

    /// The share of samples whose class was told rightly, where there are more than two.
    pub(super) fn class_accuracy(&self, is_right: &[bool]) -> Figure {
        let scores: Vec<f32> = is_right.iter().map(|&is_right| f32::from(is_right)).collect();
        let of =
            |rows: Vec<usize>| rows.iter().filter(|&&row| is_right[row]).count() as f64 / rows.len() as f64;
        let recall = |ranking: &Ranking| vec![ranking.at(FLAGGED).recall()];
        let figure = Figure {
            key: "accuracy",
            title: "Accuracy over all classes",
            unit: Unit::Share,
            value: of((0..scores.len()).collect()),
            counts: None,
            interval: metrics::bootstrap(&scores, &vec![true; scores.len()], &self.groups, recall)[0],
            by_fold: self.rows_by_fold().map(of).collect(),
        };
        share(figure, scores.len() as u64)
    }

    fn rows_by_fold(&self) -> impl Iterator<Item = Vec<usize>> {
        let folds = self.folds.iter().max().map_or(0, |last| last + 1);
        (0..folds).map(|fold| (0..self.folds.len()).filter(|&row| self.folds[row] == fold).collect())
    }
}

/// Resampling claims certainty where no error was seen, so a share's interval is never narrower than Wilson's.
fn share(figure: Figure, whole: u64) -> Figure {
    let counts = Some(((figure.value * whole as f64).round() as u64, whole));
    Figure { counts, interval: figure.interval.hull(Interval::wilson(figure.value, whole)), ..figure }
}

fn measure(ranking: &Ranking, threshold: f32) -> Vec<f64> {
    let confusion = ranking.at(threshold);
    let value = |(_, _, measure): &(_, _, Measure)| match measure {
        Share(of, _) | AtThreshold(_, of) => of(&confusion),
        Ranked(_, of) => of(ranking),
    };
    MEASURES.iter().map(value).collect()
}
