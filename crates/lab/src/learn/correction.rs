//! A linear correction to a trained model's logits, learned from new rows without the old ones.
//!
//! The penalty is how far the correction would move the old rows, as far as their moments tell. So it leans
//! on features that the new rows have and the old rows of other classes lack.

use forestall_model::classifier::{Linear, Reading, softmax};

use super::{Rows, lbfgs, logits};

/// No feature counts as rarer than this, relative to the mean, or one unseen n-gram could outweigh the rest.
const LEAST_SQUARE: f64 = 0.05;

/// Each feature's mean and mean square, as the correction reads it, over the old rows of a class.
pub(crate) struct Moments {
    pub means: Vec<f64>,
    pub squares: Vec<f64>,
}

/// `offsets` are the model's present logits for each row and class. `stiffness` weighs the old rows against
/// all the new ones together.
pub(crate) fn fit(
    data: &Rows,
    offsets: &[Vec<f64>],
    reading: Reading,
    protected: &[Moments],
    stiffness: f64,
) -> Linear {
    let logits = logits(data.class_count);
    let total: f64 = data.weights.iter().map(|&weight| f64::from(weight)).sum();
    let squares: Vec<f64> =
        (0..data.width).map(|at| protected.iter().map(|class| class.squares[at]).sum()).collect();
    let floor = (LEAST_SQUARE * squares.iter().sum::<f64>() / data.width as f64).max(1e-9);
    // In these units the penalty is the plain sum of squares, which suits the optimiser.
    let units: Vec<f64> = squares.iter().map(|square| (square + floor).sqrt().recip()).collect();
    // The last feature is the bias.
    let scaled = |cells: &mut dyn Iterator<Item = (u32, f64)>| -> Vec<(u32, f32)> {
        let cells = cells.map(|(at, value)| (at, (value * units[at as usize]) as f32));
        cells.chain([(data.width as u32, 1.0)]).collect()
    };
    let read = |row: &Vec<_>| scaled(&mut reading.apply(row).map(|(at, value)| (at, value.into())));
    let rows: Vec<_> = data.rows.iter().map(read).collect();
    let means: Vec<_> =
        protected.iter().map(|class| scaled(&mut (0..).zip(class.means.iter().copied()))).collect();
    let mut point = vec![0.0; (data.width + 1) * logits];
    lbfgs::minimise(&mut point, |point, gradient| {
        let shift = |row: &[(u32, f32)], logit: usize| {
            // Four sums, so that each addition need not wait for the last.
            let term = |&(at, value): &(u32, f32)| point[at as usize * logits + logit] * f64::from(value);
            let (fours, rest) = row.as_chunks::<4>();
            let sums = fours
                .iter()
                .fold([0.0; 4], |sums, four| std::array::from_fn(|at| sums[at] + term(&four[at])));
            sums.into_iter().chain(rest.iter().map(term)).sum::<f64>()
        };
        gradient.iter_mut().zip(point).for_each(|(slope, weight)| *slope = stiffness * weight);
        let mut add = |row: &[(u32, f32)], logit: usize, slope: f64| {
            row.iter()
                .for_each(|&(at, value)| gradient[at as usize * logits + logit] += slope * f64::from(value));
        };
        let mut loss = stiffness / 2.0 * point.iter().map(|weight| weight * weight).sum::<f64>();
        for (mean, logit) in means.iter().flat_map(|mean| (0..logits).map(move |logit| (mean, logit))) {
            loss += stiffness / 2.0 * shift(mean, logit).powi(2);
            add(mean, logit, stiffness * shift(mean, logit));
        }
        let first = data.class_count - logits;
        for (((row, offsets), &class), &weight) in
            rows.iter().zip(offsets).zip(data.classes).zip(data.weights)
        {
            let corrected = |(of, offset): (usize, &f64)| {
                offset + of.checked_sub(first).map_or(0.0, |logit| shift(row, logit))
            };
            let (probabilities, weight) =
                (softmax(offsets.iter().enumerate().map(corrected)), f64::from(weight) / total);
            loss -= weight * probabilities[class].max(f64::MIN_POSITIVE).ln();
            (0..logits).for_each(|logit| {
                add(row, logit, weight * (probabilities[first + logit] - f64::from(first + logit == class)))
            });
        }
        loss
    });
    let unscaled =
        point.iter().enumerate().map(|(at, weight)| (weight * units.get(at / logits).unwrap_or(&1.0)) as f32);
    let mut weights: Vec<f32> = unscaled.collect();
    Linear { reading, bias: weights.split_off(data.width * logits), weights }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feature 0 is in every old ransomware row and feature 1 in none. The new benign row has both.
    #[test]
    fn the_correction_spares_what_the_old_rows_have() {
        let rows = [vec![(0, 1.0), (1, 1.0)]];
        let data = Rows { rows: &rows, width: 2, classes: &[0], class_count: 2, weights: &[1.0] };
        let ransomware = Moments { means: vec![1.0, 0.0], squares: vec![1.0, 0.0] };
        let Linear { weights, bias, .. } = fit(&data, &[vec![0.0, 3.0]], Reading::Values, &[ransomware], 0.1);
        assert!(weights[1] < -5.0 && (weights[0] + bias[0]).abs() < 0.2, "{weights:?} {bias:?}");
    }
}
