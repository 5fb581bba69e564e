//! Ways to divide samples into those that a model learns from and those that it is judged on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use forestall_trace::Sample;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::Serialize;

use crate::{Error, labels, limits};

/// What has to be new to a model about the samples that it is judged on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// Their group, so that no near-duplicate was trained on.
    #[default]
    Group,
    /// Their ransomware family, and their group.
    Family,
    /// Their date: they are later than everything trained on.
    Time,
    /// Nothing. Duplicates leak, so its figures flatter.
    Random,
}

/// Indices of the samples on either side of one fold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    /// The samples to learn from.
    pub train: Vec<usize>,
    /// The samples to judge.
    pub test: Vec<usize>,
}

impl Split {
    /// Divides the samples into at most `count` folds, with the classes spread evenly where possible.
    pub fn folds(self, samples: &[&Sample], count: usize, seed: u64) -> Result<Vec<Fold>, Error> {
        match self {
            Split::Group => grouped(samples, count, seed),
            Split::Family => by_family(samples, count, seed),
            Split::Time => by_time(samples, count),
            Split::Random => deal(samples, &Vec::from_iter(0..samples.len()), count, seed),
        }
    }
}

/// At most `count` stratified folds that keep each group whole.
pub fn grouped(samples: &[&Sample], count: usize, seed: u64) -> Result<Vec<Fold>, Error> {
    deal(samples, &group_indices(samples), count, seed)
}

/// The samples at these indices.
pub fn pick<'a>(samples: &[&'a Sample], indices: &[usize]) -> Vec<&'a Sample> {
    indices.iter().map(|&index| samples[index]).collect()
}

/// A weight of 1/√(size of its group) for each sample, so that a much-repeated program does not dominate.
pub fn group_weights(samples: &[&Sample]) -> Vec<f32> {
    let groups = group_indices(samples);
    let mut sizes = vec![0.0_f32; samples.len()];
    groups.iter().for_each(|&group| sizes[group] += 1.0);
    groups.iter().map(|&group| sizes[group].sqrt().recip()).collect()
}

/// For each sample, the index of the first one in its group. A sample without a group is alone.
pub fn group_indices(samples: &[&Sample]) -> Vec<usize> {
    first_with_same_key(samples.iter().map(|sample| sample.group.as_deref()))
}

fn first_with_same_key<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = Option<K>>) -> Vec<usize> {
    let mut first: HashMap<K, usize> = HashMap::default();
    keys.enumerate().map(|(index, key)| key.map_or(index, |key| *first.entry(key).or_insert(index))).collect()
}

/// Deals whole units, largest first, each to the fold that is shortest of its classes.
fn deal(samples: &[&Sample], unit_of: &[usize], count: usize, seed: u64) -> Result<Vec<Fold>, Error> {
    let class_of = first_with_same_key(samples.iter().map(|sample| Some(sample.label.as_deref())));
    let mut units: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let mut class_sizes: HashMap<usize, f64> = HashMap::default();
    let mut class_units: BTreeMap<usize, HashSet<usize>> = BTreeMap::new();
    for (index, (&unit, &class)) in unit_of.iter().zip(&class_of).enumerate() {
        units.entry(unit).or_default().push(index);
        *class_sizes.entry(class).or_default() += 1.0;
        class_units.entry(class).or_default().insert(unit);
    }
    if class_units.values().filter(|units| units.len() >= 2).count() < class_units.len().clamp(1, 2) {
        let scarcest = class_units.iter().min_by_key(|(_, units)| units.len());
        let label = scarcest.and_then(|(&first, _)| samples[first].label.as_deref()).unwrap_or("the data");
        return Err(Error::TooFewRows(format!(
            "{label} has only one group of near-duplicates, so none is left to test on; --split random ignores groups"
        )));
    }
    let mut units: Vec<Vec<usize>> = units.into_values().collect();
    units.shuffle(&mut StdRng::seed_from_u64(seed));
    units.sort_by_key(|unit| Reverse(unit.len()));

    let count = count.clamp(2, units.len());
    limits::FOLDS.check(&[samples.len(), count])?;
    let mut shares: Vec<HashMap<usize, f64>> = vec![HashMap::default(); count];
    let mut sizes = vec![0; count];
    let mut fold_of = vec![0; samples.len()];
    for unit in units {
        let crowding = |fold: usize| -> f64 {
            let share = |class| shares[fold].get(class).unwrap_or(&0.0) / class_sizes[class];
            unit.iter().map(|&index| share(&class_of[index])).sum()
        };
        let fold = (0..count)
            .min_by(|&a, &b| crowding(a).total_cmp(&crowding(b)).then(sizes[a].cmp(&sizes[b])))
            .unwrap_or(0);
        sizes[fold] += unit.len();
        for index in unit {
            *shares[fold].entry(class_of[index]).or_default() += 1.0 / class_sizes[&class_of[index]];
            fold_of[index] = fold;
        }
    }
    let fold = |fold| {
        let (test, train) = (0..samples.len()).partition(|&index| fold_of[index] == fold);
        Fold { train, test }
    };
    Ok((0..count).map(fold).collect())
}

fn by_family(samples: &[&Sample], count: usize, seed: u64) -> Result<Vec<Fold>, Error> {
    let is_benign = |sample: &Sample| sample.label.as_deref() == Some(labels::BENIGN);
    let nameless = samples.iter().filter(|sample| !is_benign(sample) && sample.family.is_none()).count();
    if nameless > 0 {
        return Err(Error::CannotSplit { by: "family", column: "`family`", lacking: nameless });
    }
    let families: HashSet<_> = samples.iter().filter(|s| !is_benign(s)).map(|s| &s.family).collect();
    if families.len() < 2 {
        return Err(Error::TooFewRows("a split by family needs two families".to_owned()));
    }
    let units = first_with_same_key(samples.iter().map(|sample| match is_benign(sample) {
        true => sample.group.as_deref().map(|group| (true, group)),
        false => sample.family.as_deref().map(|family| (false, family)),
    }));
    let mut folds = deal(samples, &units, count.min(families.len()), seed)?;
    // Two families can share a packer and leave the same trace. Joining them would chain most families
    // into one, so the twins are only kept out of training.
    let groups = group_indices(samples);
    for fold in &mut folds {
        let tested: HashSet<usize> = fold.test.iter().map(|&index| groups[index]).collect();
        fold.train.retain(|&index| !tested.contains(&groups[index]));
    }
    Ok(folds)
}

/// The later half is cut into periods, and each is judged by a model of everything before it.
fn by_time(samples: &[&Sample], count: usize) -> Result<Vec<Fold>, Error> {
    let undated = samples.iter().filter(|sample| sample.first_seen.is_none()).count();
    if undated > 0 {
        return Err(Error::CannotSplit {
            by: "time",
            column: "`first_seen`, such as 2024-03-25",
            lacking: undated,
        });
    }
    let mut order: Vec<usize> = (0..samples.len()).collect();
    order.sort_by_key(|&index| samples[index].first_seen);
    let day = |position: usize| samples[order[position]].first_seen;
    let half = order.len() / 2;
    let mut starts: Vec<usize> = (0..count)
        .map(|period| half + (order.len() - half) * period / count)
        .filter(|&position| position < order.len())
        .map(|position| order.partition_point(|&index| samples[index].first_seen < day(position)))
        .filter(|&start| start > 0)
        .collect();
    starts.dedup();
    if starts.is_empty() {
        return Err(Error::TooFewRows("a split by time needs rows from more than one day".to_owned()));
    }
    limits::FOLDS.check(&[samples.len(), starts.len()])?;
    let ends = starts.iter().skip(1).copied().chain([order.len()]);
    let fold = |(&start, end)| Fold { train: order[..start].to_vec(), test: order[start..end].to_vec() };
    Ok(starts.iter().zip(ends).map(fold).collect())
}

#[cfg(test)]
mod tests {
    use forestall_trace::{Observation, Sequence};

    use super::*;

    fn samples() -> Vec<Sample> {
        let sample = |index: usize| Sample {
            label: Some(if index.is_multiple_of(4) { "ransomware" } else { "benign" }.to_owned()),
            family: Some(format!("family {}", index % 5)),
            group: Some(format!("group {}", index % 48)),
            first_seen: format!("2020-01-{:02}", 1 + index * 7 % 28).parse().ok(),
            ..Sample::unlabelled(Observation::Sequence(Sequence::default()))
        };
        (0..96).map(sample).collect()
    }

    fn assert_apart(split: Split, together: impl Fn(&Sample, &Sample) -> bool) {
        let samples = samples();
        let folds = split.folds(&Vec::from_iter(&samples), 4, 1).unwrap();
        assert!(folds.len() > 1);
        for fold in folds {
            assert!(!fold.train.is_empty() && !fold.test.is_empty());
            for &tested in &fold.test {
                assert!(!fold.train.iter().any(|&trained| together(&samples[trained], &samples[tested])));
            }
        }
    }

    #[test]
    fn no_split_trains_on_what_it_keeps_apart() {
        assert_apart(Split::Group, |a, b| a.group == b.group);
        assert_apart(Split::Time, |trained, tested| trained.first_seen >= tested.first_seen);
        assert_apart(Split::Family, |a, b| {
            a.group == b.group || (a.family == b.family && labels::positives(&[a, b]) == [true, true])
        });
    }

    #[test]
    fn folds_are_stratified_and_test_each_sample_once() {
        let samples = samples();
        let samples = Vec::from_iter(&samples);
        let folds = grouped(&samples, 4, 7).unwrap();
        for fold in &folds {
            let positives = labels::positives(&pick(&samples, &fold.test));
            assert_eq!((positives.len(), positives.iter().filter(|&&is| is).count()), (24, 6));
        }
        let tested: HashSet<usize> = folds.iter().flat_map(|fold| fold.test.clone()).collect();
        assert_eq!(tested.len(), samples.len());
    }
}
