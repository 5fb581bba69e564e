//! Classification trees by Gini impurity, alone or as a random forest, on sparse rows.

use forestall_model::classifier::{Leaves, Node, Trees};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Rows;
use super::quantised::{Bins, Column, MAX_BINS};

/// Weights are whole numbers of this fraction, so that sums are exact and quick.
const WEIGHT_STEPS: f32 = 32.0;

/// Looking a row up in a sparse column costs as much as walking past this many cells.
const LOOK_UP: usize = 16;

/// One tree on all rows and features.
pub(crate) fn tree(data: &Rows, depth: usize) -> Trees {
    let columns = Column::of_each(data);
    let mut trees = Trees::new(Leaves::Probabilities, data.class_count);
    trees.push(
        Grower::new(data, &columns, whole_weights(data), columns.len(), SmallRng::seed_from_u64(0))
            .grow(depth),
    );
    trees
}

/// Trees on rows drawn with replacement, each split chosen among √n of the features.
pub(crate) fn forest(data: &Rows, count: usize, depth: usize, seed: u64) -> Trees {
    let (columns, weights) = (Column::of_each(data), whole_weights(data));
    let grow = |number: usize| {
        let mut random = SmallRng::seed_from_u64(seed.rotate_left(32) ^ number as u64);
        let mut drawn = vec![0; weights.len()];
        for _ in 0..weights.len() {
            let row = random.random_range(0..weights.len());
            drawn[row] += weights[row];
        }
        Grower::new(data, &columns, drawn, columns.len().isqrt(), random).grow(depth)
    };
    let mut trees = Trees::new(Leaves::Probabilities, data.class_count);
    (0..count).into_par_iter().map(grow).collect::<Vec<_>>().into_iter().for_each(|tree| trees.push(tree));
    trees
}

fn whole_weights(data: &Rows) -> Vec<u32> {
    data.weights.iter().map(|weight| ((weight * WEIGHT_STEPS).round() as u32).max(1)).collect()
}

/// The rows that reach a node, with their weights, for each class.
type Members = Vec<Vec<(u32, u32)>>;

#[derive(Clone, Copy)]
struct Question {
    /// Rises as the children's impurity falls.
    purity: f64,
    feature: usize,
    /// The last bin that goes left, and the first that goes right.
    bins: (usize, usize),
}

struct Grower<'a> {
    data: &'a Rows<'a>,
    columns: &'a [Column],
    weights: Vec<u32>,
    /// How many features each split is chosen among.
    tried: usize,
    random: SmallRng,
    features: Vec<u32>,
    /// The node that each row was last seen at, which is how a sparse column tells the members.
    node_of_row: Vec<u32>,
    /// The members' weight by bin and class. All zero between features.
    histogram: Vec<u32>,
    left: Vec<u32>,
}

impl<'a> Grower<'a> {
    fn new(
        data: &'a Rows<'a>,
        columns: &'a [Column],
        weights: Vec<u32>,
        tried: usize,
        random: SmallRng,
    ) -> Self {
        let (features, node_of_row) = ((0..columns.len() as u32).collect(), vec![u32::MAX; weights.len()]);
        let (histogram, left) = (vec![0; MAX_BINS * data.class_count], vec![0; data.class_count]);
        Grower { data, columns, weights, tried, random, features, node_of_row, histogram, left }
    }

    fn grow(mut self, depth: usize) -> Vec<Node> {
        let mut all: Members = vec![Vec::new(); self.data.class_count];
        for (row, &weight) in (0..).zip(&self.weights).filter(|(_, weight)| **weight > 0) {
            all[self.data.classes[row as usize]].push((row, weight));
        }
        let mut nodes = vec![Node::Leaf(Vec::new())];
        let mut open = vec![(0, depth, all)];
        while let Some((node, depth, members)) = open.pop() {
            let totals: Vec<u32> = members.iter().map(|rows| rows.iter().map(|row| row.1).sum()).collect();
            let is_mixed = totals.iter().filter(|&&total| total > 0).count() > 1;
            let Some(question) =
                (is_mixed && depth > 0).then(|| self.best(node, &members, &totals)).flatten()
            else {
                let total = totals.iter().sum::<u32>() as f32;
                nodes[node as usize] =
                    Node::Leaf(totals.iter().map(|&weight| weight as f32 / total).collect());
                continue;
            };
            let column = &self.columns[question.feature];
            let (yes, no) =
                members.into_iter().map(|rows| column.divide(rows, question.bins.0).into()).unzip();
            let (left, right) = (nodes.len() as u32, nodes.len() as u32 + 1);
            let (feature, threshold) = (question.feature as u32, column.between(question.bins));
            nodes[node as usize] = Node::Split { feature, threshold, left, right };
            nodes.resize(nodes.len() + 2, Node::Leaf(Vec::new()));
            open.extend([(left, depth - 1, yes), (right, depth - 1, no)]);
        }
        nodes
    }

    /// Goes on past the features that it was to try until one of them parts the members.
    fn best(&mut self, node: u32, members: &Members, totals: &[u32]) -> Option<Question> {
        members.iter().flatten().for_each(|&(row, _)| self.node_of_row[row as usize] = node);
        let mut best: Option<Question> = None;
        for drawn in 0..self.features.len() {
            if drawn >= self.tried && best.is_some() {
                break;
            }
            let pick = self.random.random_range(drawn as u32..self.features.len() as u32);
            self.features.swap(drawn, pick as usize);
            let feature = self.features[drawn] as usize;
            let occupied = self.count(feature, node, members, totals);
            self.sweep(feature, occupied, totals, &mut best);
        }
        best
    }

    /// Fills the histogram, and gives a bit for each bin that may hold something.
    fn count(&mut self, feature: usize, node: u32, members: &Members, totals: &[u32]) -> u128 {
        let (column, classes) = (&self.columns[feature], totals.len());
        let mut occupied = 0;
        match &column.bins {
            // Summing in a register is several times as fast as counting in memory.
            Bins::Dense(bins) if column.bin_count() == 2 => {
                for (class, rows) in members.iter().enumerate() {
                    let high: u32 =
                        rows.iter().map(|&(row, weight)| weight * u32::from(bins[row as usize])).sum();
                    (self.histogram[class], self.histogram[classes + class]) = (totals[class] - high, high);
                }
                occupied = 0b11;
            }
            Bins::Dense(bins) => {
                for (class, rows) in members.iter().enumerate() {
                    for &(row, weight) in rows {
                        let bin = usize::from(bins[row as usize]);
                        self.histogram[bin * classes + class] += weight;
                        occupied |= 1 << bin;
                    }
                }
            }
            Bins::Sparse(cells) => {
                let mut add = |&(row, bin): &(u32, u8)| {
                    if occupied == 0 {
                        self.histogram[column.zero * classes..][..classes].copy_from_slice(totals);
                    }
                    let (class, weight) = (self.data.classes[row as usize], self.weights[row as usize]);
                    self.histogram[usize::from(bin) * classes + class] += weight;
                    self.histogram[column.zero * classes + class] -= weight;
                    occupied |= 1 << bin | 1 << column.zero;
                };
                // Walking the whole column for each of a deep tree's small nodes would take quadratic time.
                if members.iter().map(Vec::len).sum::<usize>() * LOOK_UP < cells.len() {
                    let find = |&(row, _): &(u32, u32)| cells.binary_search_by_key(&row, |cell| cell.0).ok();
                    members.iter().flatten().filter_map(find).for_each(|at| add(&cells[at]));
                } else {
                    cells.iter().filter(|cell| self.node_of_row[cell.0 as usize] == node).for_each(add);
                }
            }
        }
        occupied
    }

    /// Tries each boundary between occupied bins, and empties the histogram.
    fn sweep(&mut self, feature: usize, mut occupied: u128, totals: &[u32], best: &mut Option<Question>) {
        let mut previous = None;
        while occupied != 0 {
            let bin = occupied.trailing_zeros() as usize;
            occupied &= occupied - 1;
            let weights = &mut self.histogram[bin * totals.len()..][..totals.len()];
            if weights.iter().all(|&weight| weight == 0) {
                continue;
            }
            match previous.replace(bin) {
                None => self
                    .left
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(left, weight)| *left = std::mem::take(weight)),
                Some(previous) => {
                    let right = totals.iter().zip(&self.left).map(|(total, left)| total - left);
                    let purity = purity(self.left.iter().copied()) + purity(right);
                    if best.is_none_or(|best| purity > best.purity) {
                        *best = Some(Question { purity, feature, bins: (previous, bin) });
                    }
                    self.left
                        .iter_mut()
                        .zip(weights)
                        .for_each(|(left, weight)| *left += std::mem::take(weight));
                }
            }
        }
    }
}

/// A node's weight times one less its Gini impurity.
fn purity(weights: impl Iterator<Item = u32>) -> f64 {
    let (sum, squares) =
        weights.map(f64::from).fold((0.0, 0.0), |(sum, squares), w| (sum + w, squares + w * w));
    squares / sum
}

#[cfg(test)]
mod tests {
    use forestall_model::{Classifier, Encoded};

    use super::*;

    /// The class takes a dense column, a flag and a rare column with negative values to tell.
    #[test]
    fn a_full_tree_fits_every_kind_of_column() {
        let values = |row: usize| {
            [(row * 37 % 100) as f32 - 20.0, (row % 2) as f32, if row % 50 == 3 { -2.0 } else { 0.0 }]
        };
        let class = |[a, b, c]: [f32; 3]| if c < 0.0 { 2 } else { usize::from((a > 11.0) != (b > 0.0)) };
        let rows: Vec<Vec<_>> =
            (0..400).map(|row| (0..).zip(values(row)).filter(|cell| cell.1 != 0.0).collect()).collect();
        let classes: Vec<usize> = (0..400).map(|row| class(values(row))).collect();
        let data = Rows { rows: &rows, width: 3, classes: &classes, class_count: 3, weights: &[1.0; 400] };
        let inputs: Vec<_> =
            rows.iter().map(|row| Encoded { steps: vec![], features: row.clone() }).collect();
        for (answer, &class) in tree(&data, usize::MAX).batch(&inputs).iter().zip(&classes) {
            assert_eq!(answer[class], 1.0);
        }
    }
}
