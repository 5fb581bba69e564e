//! Logistic regression on sparse rows, with any number of classes.

use forestall_model::classifier::{Linear, Reading};
use rayon::prelude::*;

use super::blocks::{Pass, lay_out};
use super::{Rows, lbfgs, logits};

/// The rows are summed in this many parts, however many threads there are, so that the result is the same.
const PARTS: usize = 4;

/// Minimises the weighted sum of cross-entropies plus `l2` / 2 times the squared weights.
pub(crate) fn fit(data: &Rows, reading: Reading, l2: f64) -> Linear {
    let (logits, height) = (logits(data.class_count), data.width + 1);
    let (features, blocks) = lay_out(data, reading);
    let mut point = vec![0.0; logits * height];
    lbfgs::minimise(&mut point, |point, gradient| {
        let weights: Vec<f32> = point.iter().map(|&weight| weight as f32).collect();
        let parts = blocks.par_chunks(blocks.len().div_ceil(PARTS).max(1));
        let parts: Vec<_> = parts
            .map(|blocks| {
                pulp::Arch::new().dispatch(Pass { blocks, features: &features, weights: &weights, logits })
            })
            .collect();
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
