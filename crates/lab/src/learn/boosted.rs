//! Gradient-boosted trees, grown by forust and kept in our own arrays.

use std::cmp::Reverse;

use foldhash::HashMap;
use forestall_model::classifier::{Leaves, Node, Trees};
use forust_ml::{GradientBooster, Matrix};

use super::{Rows, logits};
use crate::{Error, limits};

/// How trees are grown.
#[derive(Clone, Copy)]
pub(crate) struct Boosting {
    pub trees: usize,
    pub depth: usize,
    pub learning_rate: f64,
    /// The share of the features that each tree may ask about.
    pub feature_share: f64,
    /// forust needs a dense matrix, so only this many of the features that occur most are used.
    pub max_features: usize,
    pub seed: u64,
}

/// With more than two classes, each gets its own trees against the rest.
pub(crate) fn fit(data: &Rows, boosting: &Boosting) -> Result<Trees, Error> {
    let features = commonest(data, boosting.max_features);
    let (rows, weights) = distinct(data);
    limits::CELLS.check(&[rows.len(), features.len()])?;
    let dense = by_column(data, &rows, &features);
    let matrix = Matrix::new(&dense, rows.len(), features.len());
    let logits = logits(data.class_count);
    let mut trees = Trees::new(Leaves::Logits, logits);
    for (logit, class) in (data.class_count - logits..data.class_count).enumerate() {
        let leaf =
            |value: f32| Node::Leaf((0..logits).map(|at| if at == logit { value } else { 0.0 }).collect());
        let targets: Vec<f64> = rows.iter().map(|&row| f64::from(data.classes[row] == class)).collect();
        let mass = |of: f64| {
            0.5 + targets.iter().zip(&weights).filter(|row| *row.0 == of).map(|row| row.1).sum::<f64>()
        };
        let base = (mass(1.0) / mass(0.0)).ln();
        trees.push([leaf(base as f32)]);
        if features.is_empty() {
            continue;
        }
        let mut booster = GradientBooster::default()
            .set_iterations(boosting.trees)
            .set_max_depth(boosting.depth)
            .set_learning_rate(boosting.learning_rate as f32)
            .set_colsample_bytree(boosting.feature_share.max(FEWEST_ASKED / features.len() as f64).min(1.0))
            .set_min_leaf_weight(0.1)
            .set_nbins(64)
            .set_base_score(base)
            .set_initialize_base_score(false)
            .set_parallel(rayon::current_num_threads() > 1)
            .set_seed(boosting.seed);
        booster.fit(&matrix, &targets, &weights, None).map_err(|cause| Error::Unfit(cause.to_string()))?;
        for tree in &booster.trees {
            trees.push(tree.nodes.iter().map(|node| match node.is_leaf {
                true => leaf(node.weight_value),
                false => Node::Split {
                    feature: features[node.split_feature],
                    // forust goes left below its value, and we up to ours.
                    threshold: (node.split_value as f32).next_down().max(f32::MIN),
                    left: node.left_child as u32,
                    right: node.right_child as u32,
                },
            }));
        }
    }
    Ok(trees)
}

/// However small the share, a tree may ask about this many features.
const FEWEST_ASKED: f64 = 16.0;

fn commonest(data: &Rows, most: usize) -> Vec<u32> {
    let mut mass = vec![0.0f32; data.width];
    for (row, weight) in data.rows.iter().zip(data.weights) {
        row.iter().for_each(|&(feature, _)| mass[feature as usize] += weight);
    }
    let mut features: Vec<u32> =
        (0..data.width as u32).filter(|&feature| mass[feature as usize] > 0.0).collect();
    features.sort_by_key(|&feature| Reverse(mass[feature as usize].to_bits()));
    features.truncate(most);
    features
}

/// The first of each set of equal rows, and the weight of them all. Samples repeat a lot, and a tree cannot
/// tell copies from one heavy row.
fn distinct(data: &Rows) -> (Vec<usize>, Vec<f64>) {
    let (mut places, mut rows, mut weights) = (HashMap::default(), Vec::new(), Vec::new());
    for (row, cells) in data.rows.iter().enumerate() {
        let bits: Vec<[u32; 2]> = cells.iter().map(|&(feature, value)| [feature, value.to_bits()]).collect();
        let place = *places.entry((data.classes[row], bits)).or_insert_with(|| {
            rows.push(row);
            weights.push(0.0);
            rows.len() - 1
        });
        weights[place] += f64::from(data.weights[row]);
    }
    (rows, weights)
}

fn by_column(data: &Rows, rows: &[usize], features: &[u32]) -> Vec<f64> {
    let mut column_of = vec![None; data.width];
    features.iter().enumerate().for_each(|(column, &feature)| column_of[feature as usize] = Some(column));
    let mut dense = vec![0.0; rows.len() * features.len()];
    for (at, &row) in rows.iter().enumerate() {
        for &(feature, value) in &data.rows[row] {
            if let Some(column) = column_of[feature as usize] {
                dense[column * rows.len() + at] = value.into();
            }
        }
    }
    dense
}

#[cfg(test)]
mod tests {
    use forestall_model::{Classifier, Encoded};

    use super::*;

    #[test]
    fn three_classes_are_told_apart_by_a_count() {
        let classes: Vec<usize> = (0..60).map(|row| row % 3).collect();
        let row = |class: usize| Vec::from_iter((class > 0).then_some((7, class as f32)));
        let rows: Vec<_> = classes.iter().map(|&class| row(class)).collect();
        let data = Rows { rows: &rows, width: 9, classes: &classes, class_count: 3, weights: &[1.0; 60] };
        let boosting = Boosting {
            trees: 20,
            depth: 3,
            learning_rate: 0.3,
            feature_share: 0.1,
            max_features: 5,
            seed: 1,
        };
        let inputs = [0, 1, 2].map(|class| Encoded { steps: vec![], features: row(class) });
        for (class, answer) in fit(&data, &boosting).unwrap().batch(&inputs).iter().enumerate() {
            assert!(answer[class] > 0.9, "{class}: {answer:?}");
        }
    }
}
