//! Logistic regression on sparse rows, with any number of classes.

use forestall_model::classifier::{Linear, Reading};
use forestall_model::kernel::{add, vectorised};
use rayon::prelude::*;
use wide::f32x8;

use super::{Rows, lbfgs, logits};

/// The rows are summed in this many parts, however many threads there are, so that the result is the same.
const PARTS: usize = 4;
/// The rows that are taken side by side.
const BLOCK: usize = 64;
const LANES: usize = 16;
/// A feature in one of this many rows is quicker to read with its zeros.
const DENSE: usize = 6;

type Across = [f32; BLOCK];

/// Some rows, column by column. Those that fill up the last block have no weight.
struct Block {
    /// A column for each of the dense features.
    dense: Vec<Across>,
    /// The other cells, each with its feature and row.
    sparse: Vec<(u32, u8, f32)>,
    classes: [u32; BLOCK],
    weights: Across,
}

/// Minimises the weighted sum of cross-entropies plus `l2` / 2 times the squared weights.
pub(crate) fn fit(data: &Rows, reading: Reading, l2: f64) -> Linear {
    // Each logit in turn has a weight for each feature, and then the bias.
    let (logits, height) = (logits(data.class_count), data.width + 1);
    let (dense, blocks) = lay_out(data, reading);
    let mut point = vec![0.0; logits * height];
    lbfgs::minimise(&mut point, |point, gradient| {
        let weights: Vec<f32> = point.iter().map(|&weight| weight as f32).collect();
        let parts = blocks.par_chunks(blocks.len().div_ceil(PARTS).max(1));
        let parts: Vec<_> = parts.map(|blocks| differentiate(blocks, &dense, &weights, height)).collect();
        gradient.iter_mut().zip(point).for_each(|(slope, weight)| *slope = l2 * weight);
        gradient.chunks_mut(height).for_each(|slopes| slopes[data.width] = 0.0);
        let mut loss = gradient.iter().zip(point).map(|(slope, weight)| slope * weight).sum::<f64>() / 2.0;
        for (part_loss, slopes) in parts {
            loss += part_loss;
            gradient.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += f64::from(slope));
        }
        loss
    });
    let by_feature = (0..height * logits).map(|cell| point[cell % logits * height + cell / logits] as f32);
    let mut weights: Vec<f32> = by_feature.collect();
    Linear { reading, bias: weights.split_off(data.width * logits), weights }
}

/// The dense features, of which the bias is the last, and the rows in blocks.
fn lay_out(data: &Rows, reading: Reading) -> (Vec<usize>, Vec<Block>) {
    let mut counts = vec![0; data.width];
    data.rows.iter().flatten().for_each(|cell| counts[cell.0 as usize] += 1);
    let is_dense = |&feature: &usize| counts[feature] * DENSE >= data.rows.len();
    let dense: Vec<usize> = (0..data.width).filter(is_dense).chain([data.width]).collect();
    let mut places = vec![None; data.width + 1];
    dense.iter().enumerate().for_each(|(place, &feature)| places[feature] = Some(place));
    let block = |first: usize| {
        let columns = vec![[0.0; BLOCK]; dense.len()];
        let mut block =
            Block { dense: columns, sparse: Vec::new(), classes: [0; BLOCK], weights: [0.0; BLOCK] };
        for (at, row) in (first..data.rows.len()).take(BLOCK).enumerate() {
            (block.classes[at], block.weights[at]) = (data.classes[row] as u32, data.weights[row]);
            for (feature, value) in reading.apply(&data.rows[row]).chain([(data.width as u32, 1.0)]) {
                match places[feature as usize] {
                    Some(place) => block.dense[place][at] = value,
                    None => block.sparse.push((feature, at as u8, value)),
                }
            }
        }
        // Row by row, each addition to a row's sum would wait for the last.
        block.sparse.sort_unstable_by_key(|cell| cell.0);
        block.sparse.shrink_to_fit();
        block
    };
    let blocks = (0..data.rows.len()).into_par_iter().step_by(BLOCK).map(block).collect();
    (dense, blocks)
}

/// The weighted cross-entropy of some rows, and its gradient.
fn differentiate(blocks: &[Block], dense: &[usize], weights: &[f32], height: usize) -> (f64, Vec<f32>) {
    let (mut loss, mut gradient) = (0.0, vec![0.0; weights.len()]);
    let mut errors = vec![[0.0; BLOCK]; weights.len() / height];
    let mut of_dense = vec![[0.0; LANES]; errors.len() * dense.len()];
    vectorised(
        #[inline(always)]
        || {
            for block in blocks {
                for (logits, weights) in errors.iter_mut().zip(weights.chunks(height)) {
                    block.logits(dense, weights, logits);
                }
                loss += block.compare(&mut errors);
                let sums = of_dense.chunks_mut(dense.len()).zip(gradient.chunks_mut(height));
                for (errors, (of_dense, gradient)) in errors.iter().zip(sums) {
                    block.add_slopes(*errors, of_dense, gradient);
                }
            }
        },
    );
    for (of_dense, gradient) in of_dense.chunks(dense.len()).zip(gradient.chunks_mut(height)) {
        dense.iter().zip(of_dense).for_each(|(&feature, lanes)| gradient[feature] = lanes.iter().sum());
    }
    (loss, gradient)
}

impl Block {
    #[inline(always)]
    fn logits(&self, dense: &[usize], weights: &[f32], logits: &mut Across) {
        let mut sums = [0.0; BLOCK];
        for (&feature, column) in dense.iter().zip(&self.dense) {
            let weight = weights[feature];
            for row in 0..BLOCK {
                sums[row] += weight * column[row];
            }
        }
        *logits = sums;
        for &(feature, row, value) in &self.sparse {
            logits[usize::from(row) % BLOCK] += weights[feature as usize] * value;
        }
    }

    /// Turns each logit into the slope of its row's weighted loss, and gives the sum of those losses.
    #[inline(always)]
    fn compare(&self, logits: &mut [Across]) -> f64 {
        // With a single logit, the first class's is zero.
        let mut implied = [[0.0; BLOCK]];
        let implied = &mut implied[..usize::from(logits.len() == 1)];
        let (mut highest, mut own, mut totals) = ([f32::MIN; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
        for (class, logits) in (0..).zip(implied.iter().chain(&*logits)) {
            for row in 0..BLOCK {
                highest[row] = if logits[row] > highest[row] { logits[row] } else { highest[row] };
                own[row] = if self.classes[row] == class { logits[row] } else { own[row] };
            }
        }
        for logits in implied.iter_mut().chain(&mut *logits) {
            for (logits, highest) in logits.as_chunks_mut().0.iter_mut().zip(highest.as_chunks().0) {
                *logits = (f32x8::from_array(*logits) - f32x8::from_array(*highest))
                    .fast_max(f32x8::splat(-60.0))
                    .exp()
                    .to_array();
            }
            add(&mut totals, logits);
        }
        for (class, shares) in (implied.len() as u32..).zip(logits) {
            for row in 0..BLOCK {
                shares[row] =
                    self.weights[row] * (shares[row] / totals[row] - f32::from(self.classes[row] == class));
            }
        }
        let mut losses = f32x8::ZERO;
        for part in 0..BLOCK / 8 {
            let lanes = |of: &Across| f32x8::from_array(of.as_chunks().0[part]);
            losses += lanes(&self.weights) * (lanes(&highest) - lanes(&own) + lanes(&totals).ln());
        }
        losses.reduce_add().into()
    }

    #[inline(always)]
    fn add_slopes(&self, errors: Across, of_dense: &mut [[f32; LANES]], gradient: &mut [f32]) {
        for (lanes, column) in of_dense.iter_mut().zip(&self.dense) {
            let mut sums = *lanes;
            for (errors, values) in errors.as_chunks::<LANES>().0.iter().zip(column.as_chunks::<LANES>().0) {
                for lane in 0..LANES {
                    sums[lane] += errors[lane] * values[lane];
                }
            }
            *lanes = sums;
            // Keeps the compiler from vectorising across features instead, with gathers.
            std::hint::black_box(());
        }
        for &(feature, row, value) in &self.sparse {
            gradient[feature as usize] += errors[usize::from(row) % BLOCK] * value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With one indicator and no penalty, the fit must give the observed log-odds on either side.
    #[test]
    fn finds_the_maximum_likelihood() {
        let rows = [vec![], vec![], vec![(0, 1.0)], vec![(0, 1.0)]];
        let weights = [3.0, 1.0, 1.0, 2.0];
        let data = Rows { rows: &rows, width: 1, classes: &[0, 1, 0, 1], class_count: 2, weights: &weights };
        let linear = fit(&data, Reading::Values, 0.0);
        assert!((linear.bias[0] + 3f32.ln()).abs() < 0.01, "{linear:?}");
        assert!((linear.weights[0] - 6f32.ln()).abs() < 0.01, "{linear:?}");
    }

    #[test]
    fn a_rare_feature_is_fitted_like_a_common_one() {
        let rows: Vec<_> = (0..200).map(|row| Vec::from_iter((row >= 196).then_some((0, 1.0)))).collect();
        let classes: Vec<usize> = (0..200).map(|row| usize::from((row % 4 == 0) == (row < 196))).collect();
        let data = Rows { rows: &rows, width: 1, classes: &classes, class_count: 2, weights: &[1.0; 200] };
        let linear = fit(&data, Reading::Values, 0.0);
        assert!((linear.weights[0] - 9f32.ln()).abs() < 0.05, "{linear:?}");
    }

    #[test]
    fn five_classes_get_their_observed_shares() {
        let (rows, weights) = (vec![vec![(1, 2.0)]; 5], [1.0, 2.0, 3.0, 4.0, 10.0]);
        let data =
            Rows { rows: &rows, width: 2, classes: &[0, 1, 2, 3, 4], class_count: 5, weights: &weights };
        let input = forestall_model::Encoded { steps: vec![], features: rows[0].clone() };
        let shares =
            forestall_model::Classifier::batch(&fit(&data, Reading::Values, 0.1), &[input]).remove(0);
        assert!(
            shares
                .iter()
                .zip(weights)
                .all(|(share, weight)| (share - f64::from(weight) / 20.0).abs() < 0.005)
        );
    }
}
