//! Attention over the first steps of `[sequences, steps, channels]`, with the keys folded into the queries.

use std::ops::Range;
use std::sync::OnceLock;

use burn::tensor::Tensor;

use super::operation::{self, Operation};
use crate::kernel::{add_scaled, dot, vectorised};

/// For each of `[sequences, queries, channels]`, the mean of its sequence's steps up to its end, weighted by
/// the softmax of their products with it plus their `bias`.
///
/// `ends` has a number of steps for each query, never 0, and `bias` a value for each step of each sequence.
pub fn attend(values: Tensor<3>, queries: Tensor<3>, ends: Vec<usize>, bias: Vec<f32>) -> Tensor<3> {
    let (shape, steps) = (queries.dims(), values.dims()[1]);
    operation::binary(Attention { shape, steps, ends, bias, weights: OnceLock::new() }, values, queries)
}

#[derive(Debug)]
struct Attention {
    shape: [usize; 3],
    steps: usize,
    ends: Vec<usize>,
    bias: Vec<f32>,
    /// Each query's weight for each step, kept for the backward pass.
    weights: OnceLock<Vec<f32>>,
}

impl Attention {
    /// Gives `visit` a query, a step, and the places of their channels, with each step of a sequence read
    /// once for all its queries. It must be `#[inline(always)]`.
    #[inline(always)]
    fn each_pair(&self, sequence: usize, mut visit: impl FnMut(usize, usize, Range<usize>, Range<usize>)) {
        let [_, each, channels] = self.shape;
        let place = |row: usize| row * channels..(row + 1) * channels;
        vectorised(
            #[inline(always)]
            || {
                for step in 0..self.steps {
                    for query in sequence * each..(sequence + 1) * each {
                        if step < self.ends[query] {
                            visit(query, step, place(query), place(sequence * self.steps + step));
                        }
                    }
                }
            },
        );
    }
}

impl Operation for Attention {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn forward(&self, inputs: &[&[f32]], output: &mut [f32]) {
        let ([count, each, _], steps, values, queries) = (self.shape, self.steps, inputs[0], inputs[1]);
        let mut weights = vec![0.0; count * each * steps];
        for sequence in 0..count {
            self.each_pair(
                sequence,
                #[inline(always)]
                |query, step, own, read| {
                    weights[query * steps + step] =
                        dot(&queries[own], &values[read]) + self.bias[sequence * steps + step];
                },
            );
            for query in sequence * each..(sequence + 1) * each {
                softmax(&mut weights[query * steps..][..self.ends[query]]);
            }
            self.each_pair(
                sequence,
                #[inline(always)]
                |query, step, own, read| {
                    add_scaled(&mut output[own], weights[query * steps + step], &values[read])
                },
            );
        }
        self.weights.get_or_init(|| weights);
    }

    fn backward(&self, inputs: &[&[f32]], output: &[f32], gradient: &[f32], of_inputs: &mut [Vec<f32>]) {
        let ([count, _, channels], values, queries) = (self.shape, inputs[0], inputs[1]);
        let [of_values, of_queries] = of_inputs else { unreachable!("there are two inputs") };
        let weights = self.weights.get().expect("the forward pass comes first");
        let means = gradient.chunks(channels).zip(output.chunks(channels)).map(|(of, mean)| dot(of, mean));
        let means: Vec<f32> = means.collect();
        for sequence in 0..count {
            self.each_pair(
                sequence,
                #[inline(always)]
                |query, step, own, read| {
                    let (weight, of_mean) = (weights[query * self.steps + step], &gradient[own.clone()]);
                    let of_score = weight * (dot(of_mean, &values[read.clone()]) - means[query]);
                    add_scaled(&mut of_queries[own.clone()], of_score, &values[read.clone()]);
                    for ((sum, of_mean), query) in of_values[read].iter_mut().zip(of_mean).zip(&queries[own])
                    {
                        *sum += weight * of_mean + of_score * query;
                    }
                },
            );
        }
    }
}

/// The floor keeps weights and their gradients clear of subnormal numbers, which are slow.
fn softmax(scores: &mut [f32]) {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - highest).max(-40.0).exp());
    let share = scores.iter().sum::<f32>().recip();
    scores.iter_mut().for_each(|score| *score *= share);
}
