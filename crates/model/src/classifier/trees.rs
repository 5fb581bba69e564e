//! Decision trees, alone, as a forest or boosted.

use serde::{Deserialize, Serialize};

use super::{Carry, Classifier, check_logits, softmax};
use crate::{Arrays, Encoded, Error, Shape};

/// A node of a tree, as a learner hands it over.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A question about one feature. Children are indices into the tree, and come after their parent.
    Split {
        /// The feature that is asked about. It is zero where a sample does not have it.
        feature: u32,
        /// The highest value that goes left.
        threshold: f32,
        /// The child for values up to the threshold.
        left: u32,
        /// The child for the others.
        right: u32,
    },
    /// An answer, with a value for each output.
    Leaf(Vec<f32>),
}

/// What the leaves hold, and so how the trees' answers are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Leaves {
    /// Class probabilities, which are averaged.
    Probabilities,
    /// Logits, which are added. A starting value is a tree of one leaf.
    Logits,
}

/// In a file, stands for the feature of a leaf, whose left child is then its row of values.
const LEAF: u32 = u32::MAX;

/// The trees that are walked side by side, so that each one's loads hide the latency of the others'.
const ABREAST: usize = 8;

/// A node as it is walked. A leaf leads to itself, so that a step needs no branch.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Fork {
    feature: u32,
    /// The bits of a split's threshold, or a leaf's row of values.
    payload: u32,
    children: [u32; 2],
}

impl Fork {
    fn leaf(at: u32, row: u32) -> Fork {
        Fork { feature: 0, payload: row, children: [at; 2] }
    }

    fn split(feature: u32, threshold: f32, children: [u32; 2]) -> Fork {
        Fork { feature, payload: threshold.to_bits(), children }
    }
}

/// An ensemble of trees in flat arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct Trees {
    leaves: Leaves,
    outputs: usize,
    roots: Vec<u32>,
    forks: Vec<Fork>,
    values: Vec<f32>,
    /// Every feature that is asked about is below this.
    width: usize,
}

impl Trees {
    pub(super) const KIND: &str = "trees";

    /// An ensemble without trees, whose leaves will have `outputs` values each.
    pub fn new(leaves: Leaves, outputs: usize) -> Trees {
        Trees { leaves, outputs, roots: vec![], forks: vec![], values: vec![], width: 1 }
    }

    /// Adds a tree whose root is its first node.
    pub fn push(&mut self, tree: impl IntoIterator<Item = Node>) {
        let root = self.forks.len() as u32;
        self.roots.push(root);
        for node in tree {
            match node {
                Node::Split { feature, threshold, left, right } => {
                    self.forks.push(Fork::split(feature, threshold, [root + left, root + right]));
                    self.width = self.width.max(feature as usize + 1);
                }
                Node::Leaf(values) => {
                    assert_eq!(values.len(), self.outputs, "a leaf has a value for each output");
                    self.forks
                        .push(Fork::leaf(self.forks.len() as u32, (self.values.len() / self.outputs) as u32));
                    self.values.extend(values);
                }
            }
        }
    }

    pub(super) fn load(arrays: &Arrays, shape: Shape, classes: usize) -> Result<Trees, Error> {
        let leaves = arrays.json("leaves")?;
        let (values, [rows, outputs]) = arrays.shaped("values")?;
        check_logits(outputs, classes)?;
        Error::check(leaves == Leaves::Logits || outputs == classes, "a leaf lacks a class")?;
        let (thresholds, [count]) = arrays.shaped("thresholds")?;
        let nodes: &[[u32; 3]] = arrays.get("nodes", &[count, 3])?.as_chunks().0;
        let (roots, [_]) = arrays.shaped::<u32, 1>("roots")?;
        let ends = roots.iter().skip(1).map(|&root| root as usize).chain([count]);
        Error::check(roots.first() == Some(&0), "there is no first tree")?;
        for (&root, end) in roots.iter().zip(ends) {
            Error::check((root as usize) < end && end <= count, "the trees overlap")?;
            let sound = (root as usize..end).all(|at| match nodes[at].map(|field| field as usize) {
                [feature, row, _] if feature == LEAF as usize => row < rows,
                [feature, left, right] => {
                    feature < shape.features && at < left.min(right) && left.max(right) < end
                }
            });
            Error::check(sound, "a node points outside its tree")?;
        }
        let fork = |((&[feature, left, right], &threshold), at): ((&[u32; 3], &f32), u32)| match feature {
            LEAF => Fork::leaf(at, left),
            _ => Fork::split(feature, threshold, [left, right]),
        };
        let forks: Vec<Fork> = nodes.iter().zip(thresholds).zip(0..).map(fork).collect();
        let width = forks.iter().fold(1, |width, fork| width.max(fork.feature as usize + 1));
        Ok(Trees { leaves, outputs, roots: roots.into(), forks, values: values.into(), width })
    }

    /// The leaves that a row reaches from the roots.
    fn descend(&self, mut places: [u32; ABREAST], row: &[f32]) -> [u32; ABREAST] {
        loop {
            let mut moved = 0;
            for at in &mut places {
                let fork = &self.forks[*at as usize];
                let next =
                    fork.children[usize::from(row[fork.feature as usize] > f32::from_bits(fork.payload))];
                moved |= next ^ std::mem::replace(at, next);
            }
            if moved == 0 {
                return places;
            }
        }
    }
}

impl Classifier for Trees {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn probabilities(&self, input: &Encoded, _: &mut Carry) -> Vec<f64> {
        let mut row = vec![0.0; self.width];
        for &(feature, value) in input.features.iter().take_while(|cell| (cell.0 as usize) < self.width) {
            row[feature as usize] = value;
        }
        let mut sums = vec![0.0; self.outputs];
        for roots in self.roots.chunks(ABREAST) {
            let leaves = self.descend(std::array::from_fn(|lane| roots[lane.min(roots.len() - 1)]), &row);
            for &leaf in &leaves[..roots.len()] {
                let values = &self.values[self.forks[leaf as usize].payload as usize * self.outputs..];
                sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
            }
        }
        match self.leaves {
            Leaves::Probabilities => sums.iter().map(|sum| sum / self.roots.len() as f64).collect(),
            Leaves::Logits => softmax(sums),
        }
    }

    fn save(&self) -> Arrays {
        let stored = |(&Fork { feature, payload, children: [left, right] }, at)| match left == at {
            true => ([LEAF, payload, 0], 0.0),
            false => ([feature, left, right], f32::from_bits(payload)),
        };
        let (nodes, thresholds): (Vec<[u32; 3]>, Vec<f32>) = self.forks.iter().zip(0..).map(stored).unzip();
        let mut arrays = Arrays::default();
        arrays.put_json("leaves", &self.leaves);
        arrays.put("roots", &[self.roots.len()], self.roots.as_slice());
        arrays.put("nodes", &[nodes.len(), 3], nodes.as_flattened());
        arrays.put("thresholds", &[nodes.len()], thresholds);
        arrays.put("values", &[self.values.len() / self.outputs, self.outputs], self.values.as_slice());
        arrays
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: Shape = Shape { tokens: 0, features: 4 };

    fn stump() -> Trees {
        let mut trees = Trees::new(Leaves::Probabilities, 2);
        trees.push([Node::Leaf(vec![0.5, 0.5])]);
        let split = Node::Split { feature: 2, threshold: 1.0, left: 1, right: 2 };
        trees.push([split, Node::Leaf(vec![1.0, 0.0]), Node::Leaf(vec![0.0, 1.0])]);
        trees
    }

    #[test]
    fn a_reloaded_forest_averages_its_leaves() {
        let trees = Trees::load(&stump().save(), SHAPE, 2).unwrap();
        let inputs = [vec![], vec![(2, 1.0)], vec![(2, 1.5), (3, 9.0)]];
        let answers = trees.batch(&inputs.map(|features| Encoded { steps: vec![], features }));
        assert_eq!(answers, [[0.75, 0.25], [0.75, 0.25], [0.25, 0.75]]);
    }

    #[test]
    fn a_tree_that_loops_is_refused() {
        let mut arrays = stump().save();
        arrays.put("nodes", &[4, 3], [LEAF, 0, 0, 2, 1, 3, LEAF, 1, 0, LEAF, 2, 0]);
        assert!(matches!(Trees::load(&arrays, SHAPE, 2), Err(Error::Damaged(_))));
    }
}
