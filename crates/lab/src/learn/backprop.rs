//! Trains a feed-forward network on sparse rows.
//!
//! burn's loop serves the sequence networks. These are so small, and their input so sparse, that its cost
//! for each operation would be most of the time.

use forestall_model::Epoch;
use forestall_model::classifier::{Layer, Perceptron, softmax};
use forestall_model::kernel::add_scaled;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::{Rows, logits};
use crate::{Error, Progress};

/// How gradients become steps.
#[derive(Clone, Copy)]
pub(crate) enum Optimiser {
    Adam,
    /// Plain descent that keeps this share of its last step.
    Momentum(f32),
}

/// How a network is trained.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub epochs: usize,
    pub batch: usize,
    pub learning_rate: f32,
    pub l2: f32,
    pub optimiser: Optimiser,
}

/// A layer with Glorot's random weights.
pub(crate) fn random_layer(inputs: usize, outputs: usize, random: &mut impl Rng) -> Layer {
    let bound = (6.0 / (inputs + outputs) as f32).sqrt();
    let weights = (0..inputs * outputs).map(|_| random.random_range(-bound..bound)).collect();
    Layer { weights, bias: vec![0.0; outputs] }
}

/// Puts an output layer on `hidden`, and trains all of them to lower the cross-entropy.
pub(crate) fn fit(
    data: &Rows,
    mut hidden: Vec<Layer>,
    schedule: &Schedule,
    random: &mut impl Rng,
    progress: &dyn Fn(Progress),
) -> Result<(Perceptron, Vec<Epoch>), Error> {
    let top = hidden.last().map_or(data.width, |layer| layer.bias.len());
    hidden.push(random_layer(top, logits(data.class_count), random));
    let mut layers = hidden;
    let blank =
        |layer: &Layer| Layer { weights: vec![0.0; layer.weights.len()], bias: vec![0.0; layer.bias.len()] };
    let mut gradients: Vec<Layer> = layers.iter().map(blank).collect();
    let mut moments: Vec<[Moments; 2]> =
        layers.iter().map(|l| [&l.weights, &l.bias].map(|of| Moments::new(of.len()))).collect();
    let mut order: Vec<usize> = (0..data.rows.len()).collect();
    let total_weight: f32 = data.weights.iter().sum();
    let share = data.rows.len() as f32 / total_weight / schedule.batch.min(order.len()) as f32;
    let mut losses = Vec::new();
    for done in 1..=schedule.epochs {
        order.shuffle(random);
        let (gradients, moments) = (&mut gradients[..], &mut moments[..]);
        let pass = Pass { data, order: &order, schedule, share, layers: &mut layers, gradients, moments };
        let loss = pulp::Arch::new().dispatch(pass);
        if !layers.iter().flat_map(|layer| &layer.bias).all(|bias| bias.is_finite()) {
            return Err(Error::Unfit("training diverged; lower learning_rate".into()));
        }
        losses.push(Epoch { training: loss / total_weight, validation: None });
        progress(Progress::Epoch { done, of: schedule.epochs, loss: losses[done - 1] });
    }
    Ok((Perceptron { layers }, losses))
}

/// One epoch, which pulp compiles once for each width of vectors, with everything that it calls inlined.
struct Pass<'a> {
    data: &'a Rows<'a>,
    order: &'a [usize],
    schedule: &'a Schedule,
    share: f32,
    layers: &'a mut [Layer],
    gradients: &'a mut [Layer],
    moments: &'a mut [[Moments; 2]],
}

impl pulp::WithSimd for Pass<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> f32 {
        let Pass { data, order, schedule, share, layers, gradients, moments } = self;
        let mut loss = 0.0;
        for batch in order.chunks(schedule.batch) {
            loss += differentiate(layers, data, batch, share, gradients);
            for ((layer, gradient), [weights, bias]) in
                layers.iter_mut().zip(&mut *gradients).zip(&mut *moments)
            {
                weights.step(&mut layer.weights, &mut gradient.weights, schedule);
                bias.step(&mut layer.bias, &mut gradient.bias, &Schedule { l2: 0.0, ..*schedule });
            }
        }
        loss
    }
}

/// Adds `share` times the gradient of a batch's weighted loss to `gradients`, and gives that loss.
#[inline(always)]
fn differentiate(layers: &[Layer], data: &Rows, batch: &[usize], share: f32, gradients: &mut [Layer]) -> f32 {
    let width = layers[0].bias.len();
    let mut first = vec![0.0; batch.len() * width];
    for (sums, &row) in first.chunks_exact_mut(width).zip(batch) {
        layers[0].apply(data.rows[row].iter().copied(), sums);
    }
    let mut sums = Array2::from_shape_vec((batch.len(), width), first).expect("a row of sums for each row");
    let mut inputs = Vec::new();
    for layer in &layers[1..] {
        for sum in sums.as_slice_memory_order_mut().expect("contiguous") {
            *sum = Perceptron::activate(*sum);
        }
        let next = sums.dot(&matrix(layer)) + ndarray::aview1(&layer.bias);
        inputs.push(std::mem::replace(&mut sums, next));
    }

    let (mut errors, mut loss) = (sums, 0.0);
    for (mut logits, &row) in errors.rows_mut().into_iter().zip(batch) {
        let probabilities = softmax(logits.iter().map(|&logit| logit.into()));
        loss -= data.weights[row] * probabilities[data.classes[row]].max(1e-30).ln() as f32;
        for (error, class) in logits.iter_mut().rev().zip((0..data.class_count).rev()) {
            *error = share
                * data.weights[row]
                * (probabilities[class] as f32 - f32::from(class == data.classes[row]));
        }
    }
    for ((layer, gradient), input) in layers[1..].iter().zip(&mut gradients[1..]).zip(&inputs).rev() {
        let mut slopes =
            ArrayViewMut2::from_shape(matrix(layer).dim(), &mut gradient.weights).expect("the layer's shape");
        general_mat_mul(1.0, &input.t(), &errors, 1.0, &mut slopes);
        add_scaled(&mut gradient.bias, 1.0, &errors.sum_axis(Axis(0)).to_vec());
        let mut below = Array2::zeros(input.dim());
        general_mat_mul(1.0, &errors, &matrix(layer).t(), 0.0, &mut below);
        below.zip_mut_with(input, |error, output| *error *= 1.0 - output * output);
        errors = below;
    }
    for (errors, &row) in errors.as_slice().expect("row-major").chunks_exact(width).zip(batch) {
        add_scaled(&mut gradients[0].bias, 1.0, errors);
        for &(feature, value) in &data.rows[row] {
            add_scaled(&mut gradients[0].weights[feature as usize * width..][..width], value, errors);
        }
    }
    loss
}

fn matrix(layer: &Layer) -> ArrayView2<'_, f32> {
    let outputs = layer.bias.len();
    ArrayView2::from_shape((layer.weights.len() / outputs, outputs), &layer.weights)
        .expect("a row for each input")
}

/// What an optimiser remembers of the gradients of some parameters.
struct Moments {
    first: Vec<f32>,
    second: Vec<f32>,
    steps: i32,
}

impl Moments {
    fn new(parameters: usize) -> Moments {
        Moments { first: vec![0.0; parameters], second: vec![0.0; parameters], steps: 0 }
    }

    /// Takes a step, and leaves the gradient zero for the next batch.
    #[inline(always)]
    fn step(&mut self, values: &mut [f32], gradient: &mut [f32], schedule: &Schedule) {
        /// Keeps unused weights and their moments from decaying into subnormal numbers, which are slow.
        const TINY: f32 = 1e-12;
        let Schedule { learning_rate, l2, optimiser, .. } = *schedule;
        self.steps += 1;
        let corrected =
            learning_rate * (1.0 - 0.999_f32.powi(self.steps)).sqrt() / (1.0 - 0.9_f32.powi(self.steps));
        let moments = self.first.iter_mut().zip(&mut self.second);
        for ((value, slope), (first, second)) in values.iter_mut().zip(gradient).zip(moments) {
            let slope = std::mem::take(slope) + l2 * *value + TINY;
            match optimiser {
                Optimiser::Momentum(kept) => {
                    *first = kept * *first + slope;
                    *value -= learning_rate * *first;
                }
                Optimiser::Adam => {
                    *first = 0.9 * *first + 0.1 * slope;
                    *second = 0.999 * *second + 0.001 * slope * slope + TINY * TINY;
                    *value -= corrected * *first / (second.sqrt() + 1e-8);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        let rows = [vec![(0, 1.0), (2, -0.5)], vec![(1, 2.0)], vec![]];
        let data =
            Rows { rows: &rows, width: 3, classes: &[0, 2, 1], class_count: 3, weights: &[1.0, 0.5, 2.0] };
        let random = &mut StdRng::seed_from_u64(1);
        let layers = [(3, 4), (4, 5), (5, 3)].map(|(inputs, outputs)| random_layer(inputs, outputs, random));
        let run = |layers: &[Layer; 3]| {
            let mut gradients = layers.clone();
            gradients.iter_mut().for_each(|gradient| gradient.weights.fill(0.0));
            (differentiate(layers, &data, &[0, 1, 2], 1.0, &mut gradients), gradients)
        };
        let gradients = run(&layers).1;
        for (layer, at) in (0..3).flat_map(|layer| (0..12).map(move |at| (layer, at))) {
            let [above, below] = [0.01, -0.01].map(|nudge| {
                let mut nudged = layers.clone();
                nudged[layer].weights[at] += nudge;
                run(&nudged).0
            });
            assert!(((above - below) / 0.02 - gradients[layer].weights[at]).abs() < 2e-3, "{layer} {at}");
        }
    }
}
