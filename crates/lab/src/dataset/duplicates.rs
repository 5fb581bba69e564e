//! Finds near-duplicates, so that a split can keep them on one side.
//!
//! Each sample becomes a set: of its call 3-grams, or of its columns with their values.

use foldhash::HashMap;
use forestall_model::Checkpoints;
use forestall_trace::{Observation, Sample};
use rayon::prelude::*;

use super::Origin;
use super::likeness::{self, Set, hash};

/// For sequences: the similarity, and the length of the n-grams. The second is for data with so few different
/// calls that unrelated sequences share their 3-grams.
const SEQUENCE_LIKENESS: [(f64, usize); 2] = [(0.7, 3), (0.5, 8)];
/// For rows: the similarity, and the quantiles that a column of many values is compared by, so that noise does
/// not hide a copy. The first is usual, as unrelated programs share more columns than 3-grams. The others are
/// for data so crowded that neighbours of neighbours would join much of it into one group.
const ROW_LIKENESS: [(f64, usize); 4] = [(0.85, 10), (0.9, 30), (0.95, 100), (0.99, 1000)];
/// A group with a larger share of the rows than this is checked for being such a chain.
const CROWDED: f64 = 0.2;

pub(super) fn join(samples: &mut [Sample], origins: &[Origin]) {
    if samples.iter().all(|sample| sample.group.is_some()) {
        return;
    }
    let mut components = Components((0..samples.len()).collect());
    let mut first = HashMap::default();
    for (index, sample) in samples.iter().enumerate() {
        // A row's own group is taken on trust. Of ids only a hash says that two rows are one program: others
        // start again in each file, or name a connection.
        let hash =
            sample.id.as_ref().filter(|id| id.len() >= 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let key = sample.group.as_ref().map(|group| (true, group)).or(hash.map(|id| (false, id)));
        key.inspect(|&key| components.join(*first.entry(key).or_insert(index), index));
        if index > 0 && origins[index].is_same_row(&origins[index - 1]) {
            components.join(index - 1, index);
        }
    }
    let mut similar = find_similar(samples);
    (0..samples.len()).for_each(|index| components.join(index, similar.root(index)));

    let mut names: HashMap<usize, String> = HashMap::default();
    for (index, sample) in samples.iter().enumerate() {
        sample
            .group
            .as_ref()
            .map(|group| names.entry(components.root(index)).or_insert_with(|| group.clone()));
    }
    for (index, sample) in samples.iter_mut().enumerate() {
        let root = components.root(index);
        sample.group = Some(names.get(&root).cloned().unwrap_or_else(|| format!("near row {}", root + 1)));
    }
}

/// Joins by the loosest likeness that leaves no crowded group of samples that are mostly unlike each other.
fn find_similar(samples: &[Sample]) -> Components {
    let is_table = matches!(samples[0].observation, Observation::Row(_));
    let sets_at = |grain: usize| -> Vec<Set> {
        let levels = levels(samples, grain);
        samples.par_iter().map(|sample| set_of(&sample.observation, &levels, grain)).collect()
    };
    let mut similar = Components(Vec::new());
    for &(least, grain) in if is_table { &ROW_LIKENESS[..] } else { &SEQUENCE_LIKENESS[..] } {
        similar = join_similar(samples, &sets_at(grain), least);
        let crowded = similar.crowded();
        let (least, grain) = if is_table { (least, grain) } else { SEQUENCE_LIKENESS[1] };
        let sets = if crowded.is_empty() { Vec::new() } else { sets_at(grain) };
        let is_loose = |members: &Vec<usize>| {
            let (first, second) = members.split_at(members.len() / 2);
            let unlike =
                first.iter().zip(second).filter(|&(&a, &b)| sets[a].jaccard(&sets[b]) < least * least);
            2 * unlike.count() > first.len()
        };
        if !crowded.iter().any(is_loose) {
            break;
        }
    }
    similar
}

fn join_similar(samples: &[Sample], sets: &[Set], least: f64) -> Components {
    let mut components = Components((0..samples.len()).collect());
    let may_join = |a: usize, b: usize| samples[a].group.is_none() || samples[b].group.is_none();

    let mut order: Vec<usize> = (0..sets.len()).collect();
    order.sort_by_key(|&index| (&sets[index].members, samples[index].group.is_some()));
    let mut distinct: Vec<usize> = Vec::new();
    for equal in order.chunk_by(|&a, &b| sets[a].members == sets[b].members) {
        equal
            .iter()
            .filter(|&&index| may_join(equal[0], index))
            .for_each(|&index| components.join(equal[0], index));
        distinct.push(equal[0]);
    }
    likeness::each_candidate(sets, distinct, least, |a, b| {
        if components.root(a) != components.root(b) && may_join(a, b) && sets[a].jaccard(&sets[b]) >= least {
            components.join(a, b);
        }
    });
    components
}

/// For each column of a table, the values that part its levels. Sequences have none.
fn levels(samples: &[Sample], quantiles: usize) -> Vec<Vec<f32>> {
    let mut columns: Vec<Vec<f32>> = Vec::new();
    for sample in samples {
        if let Observation::Row(row) = &sample.observation {
            columns.resize(row.columns.len(), Vec::new());
            row.cells.iter().for_each(|&(column, value)| columns[column as usize].push(value));
        }
    }
    columns.par_iter_mut().for_each(|values| {
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f32::total_cmp);
        if values.chunk_by(f32::eq).count() > quantiles {
            *values = (1..quantiles).map(|level| values[values.len() * level / quantiles]).collect();
        }
        values.dedup();
    });
    columns
}

fn set_of(observation: &Observation, levels: &[Vec<f32>], gram: usize) -> Set {
    Set::new(match observation {
        Observation::Sequence(sequence) => {
            let calls: Vec<u32> = sequence.calls.iter().take(Checkpoints::MAX_WINDOW).map(hash).collect();
            calls.windows(calls.len().clamp(1, gram)).map(hash).collect()
        }
        Observation::Row(row) => {
            let level =
                |column: u32, value: f32| levels[column as usize].partition_point(|&edge| edge <= value);
            row.cells.iter().map(|&(column, value)| hash((column, level(column, value)))).collect()
        }
    })
}

/// A union-find forest, in which each set's root is its earliest member.
struct Components(Vec<usize>);

impl Components {
    fn root(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }

    /// The members of each set that holds too large a share of them all.
    fn crowded(&mut self) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new(); self.0.len()];
        (0..self.0.len()).for_each(|index| sets[self.root(index)].push(index));
        sets.retain(|set| set.len() as f64 > CROWDED * self.0.len() as f64);
        sets
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use forestall_trace::{Api, Row, Sequence};

    use super::*;
    use crate::split::group_indices;

    fn groups(observations: impl Iterator<Item = Observation>) -> Vec<usize> {
        let mut samples: Vec<Sample> = observations.map(Sample::unlabelled).collect();
        let origins: Vec<_> =
            (0..samples.len()).map(|row| Origin { source: "".into(), row, process: None }).collect();
        join(&mut samples, &origins);
        group_indices(&Vec::from_iter(&samples))
    }

    #[test]
    fn a_sequence_joins_its_edited_copies_and_no_other() {
        let call = |row: usize, at: usize| if at == row * 7 { 0 } else { hash((row % 3, at)) % 50 };
        let calls = |row| (0..200).filter_map(|at| Api::parse(&format!("Call{}", call(row, at)))).collect();
        let sequences =
            (0..9).map(|row| Observation::Sequence(Sequence { calls: calls(row), ..Sequence::default() }));
        assert_eq!(groups(sequences), [0, 1, 2, 0, 1, 2, 0, 1, 2]);
    }

    #[test]
    fn unrelated_sequences_of_a_few_calls_stay_apart() {
        let calls =
            |row| (0..300).filter_map(|at| Api::parse(&format!("Call{}", hash((row, at)) % 4))).collect();
        let sequences =
            (0..6).map(|row| Observation::Sequence(Sequence { calls: calls(row), ..Sequence::default() }));
        assert_eq!(groups(sequences), [0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn noisy_copies_of_a_row_are_joined_but_a_chain_of_neighbours_is_not() {
        let columns: Arc<[String]> = vec![String::new(); 200].into();
        let row = |cells| Observation::Row(Row { columns: Arc::clone(&columns), cells });
        let value =
            |copy: u32, at: u32| (hash((copy % 40, at)) % 1000) as f32 + 1.0 + (copy / 40) as f32 * 0.1;
        let copies = groups((0..120).map(|copy| row((0..40).map(|at| (at, value(copy, at))).collect())));
        assert!((0..120).all(|copy| copies[copy] == copy % 40));
        let chain = groups((0..100).map(|start| row((start..start + 30).map(|at| (at, 1.0)).collect())));
        assert_eq!(chain, Vec::from_iter(0..100));
    }
}
