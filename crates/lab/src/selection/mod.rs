//! Feature selection by mutual information, in bits, over features cut into equal-width bins.

mod binned;
mod greedy;
mod tally;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use forestall_trace::Sample;
use serde::{Deserialize, Serialize};

pub use binned::Binned;
pub use tally::Tally;

use crate::features::Features;
use crate::labels::Classes;
use crate::{Error, limits};

/// IMIS takes dated samples in at most this many batches, of at least so many rows.
const BATCHES: usize = 5;
const BATCH_ROWS: usize = 100;

/// How features are chosen. Each greedy method scores a candidate x against the chosen set S.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// I(x;C) alone.
    InfoGain,
    /// I(x;C), averaged over batches with more weight on the recent.
    Imis,
    /// I(x;C) − β Σ I(x;s), with β = 0.5.
    Mifs,
    /// I(x;C) − Σ I(x;s) / |S|.
    Mrmr,
    /// Σ I(x,s;C).
    Jmi,
    /// MIFS with β = |S| / the number of features.
    Rcgu,
    /// MIFS with β = tanh(|S| / K) / tanh(1), where K features are wanted.
    Nhrcu,
}

impl Method {
    /// Every method.
    pub const ALL: [Method; 7] = [
        Method::InfoGain,
        Method::Imis,
        Method::Mifs,
        Method::Mrmr,
        Method::Jmi,
        Method::Rcgu,
        Method::Nhrcu,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Method::InfoGain => "info-gain",
            Method::Imis => "imis",
            Method::Mifs => "mifs",
            Method::Mrmr => "mrmr",
            Method::Jmi => "jmi",
            Method::Rcgu => "rcgu",
            Method::Nhrcu => "nhrcu",
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Method {
    type Err = String;

    fn from_str(name: &str) -> Result<Method, String> {
        (Method::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name)))
            .ok_or_else(|| format!("the methods are {}", Method::ALL.map(Method::name).join(", ")))
    }
}

/// A chosen feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    /// Its index.
    pub feature: usize,
    /// The method's score for it when it was chosen.
    pub score: f64,
}

/// The names and scores of the `count` best features, best first. Of a sequence, `window` calls are counted.
pub fn rank(
    samples: &[&Sample],
    method: Method,
    count: usize,
    window: usize,
) -> Result<Vec<(String, f64)>, Error> {
    let (features, classes) = (Features::of(samples, window), Classes::of(samples)?);
    limits::COUNTS.check(&[features.names.len(), classes.names.len()])?;
    let ranked = choose(
        &features,
        &LazyLock::new(|| tally(&features, samples, &classes, method)),
        &classes,
        method,
        count,
    );
    Ok(ranked.into_iter().map(|Ranked { feature, score }| (features.names[feature].clone(), score)).collect())
}

/// Counts the samples: for IMIS in batches by date, if they all have one, and otherwise at once.
pub(crate) fn tally(features: &Features, samples: &[&Sample], classes: &Classes, method: Method) -> Tally {
    let mut order: Vec<usize> = (0..samples.len()).collect();
    let mut batches = 1;
    if method == Method::Imis && samples.iter().all(|sample| sample.first_seen.is_some()) {
        order.sort_by_key(|&row| samples[row].first_seen);
        batches = (samples.len() / BATCH_ROWS).clamp(1, BATCHES);
    }
    let mut tally = Tally::new(classes.names.len());
    for rows in order.chunks(samples.len().div_ceil(batches).max(1)) {
        tally.update(
            &features.pick(rows),
            &rows.iter().map(|&row| classes.of_sample[row]).collect::<Vec<_>>(),
        );
    }
    tally
}

/// Applies a method to the features. Only IMIS needs them counted.
pub(crate) fn choose(
    features: &Features,
    tally: &LazyLock<Tally, impl FnOnce() -> Tally>,
    classes: &Classes,
    method: Method,
    count: usize,
) -> Vec<Ranked> {
    match method {
        Method::Imis => best(tally.scores().iter().map(|&score| score.into()), count),
        _ => Binned::new(&features.rows_to_bin(), features.names.len(), &classes.of_sample)
            .select(method, count),
    }
}

/// The mutual information between the rows and the columns of a row-major table of counts.
pub(crate) fn information([rows, columns]: [usize; 2], count: impl Fn(usize) -> f32) -> f64 {
    let term = |count: f64| if count > 0.0 { count * count.log2() } else { 0.0 };
    let at = |row: usize, column: usize| f64::from(count(row * columns + column));
    let cells: f64 = (0..rows * columns).map(|cell| term(count(cell).into())).sum();
    let by_row: f64 = (0..rows).map(|row| term((0..columns).map(|column| at(row, column)).sum())).sum();
    let column_totals = (0..columns).map(|column| (0..rows).map(|row| at(row, column)).sum::<f64>());
    let (total, by_column) =
        column_totals.fold((0.0, 0.0), |(total, terms), count| (total + count, terms + term(count)));
    ((cells - by_row - by_column + term(total)) / total).max(0.0)
}

/// The `count` highest scores, best first. Of equals, the earlier wins.
pub(crate) fn best(scores: impl IntoIterator<Item = f64>, count: usize) -> Vec<Ranked> {
    let mut ranked: Vec<Ranked> =
        scores.into_iter().enumerate().map(|(feature, score)| Ranked { feature, score }).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked.truncate(count);
    ranked
}
