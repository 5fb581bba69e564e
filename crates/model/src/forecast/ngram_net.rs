//! The shipped forecaster: one hidden layer over which n-grams occur, with an output for each API.
//!
//! A regression of embeddings averages over the ways in which a run can go on, and the average is no call
//! at all. This network is asked directly whether each call will come, and how soon.

use super::{Forecaster, Frame, Order, Past, Prediction};
use crate::kernel::{add_scaled, vectorised};
use crate::{Arrays, Encoder, Error, encoder};

/// The numbers of latest steps whose calls are features of their own.
const LATEST: [usize; 3] = [1, 4, 16];

/// The numbers of calls that are features once they have been reached.
const AGES: [u64; 4] = [32, 64, 128, 256];

/// The names of each layer's weights and bias. The hidden layer feeds three others: the log-odds that each
/// target occurs, how soon each call comes, and the mean embedding of each stage.
const LAYERS: [[&str; 2]; 4] = [
    ["hidden.weight", "hidden.bias"],
    ["occurrence.weight", "occurrence.bias"],
    ["onset.weight", "onset.bias"],
    ["stages.weight", "stages.bias"],
];

/// The network and the n-grams that it reads. Every suspicious finding loads it and runs it once, so it
/// works on the file's arrays as they are.
pub struct NgramNet {
    /// Its tokens are the frame's.
    grams: Box<dyn Encoder>,
    weights: Arrays,
}

impl NgramNet {
    pub(super) const KIND: &str = "ngram-net";

    /// Checks that the weights fit the frame and the n-grams.
    pub fn new(frame: &Frame, grams: Box<dyn Encoder>, weights: Arrays) -> Result<NgramNet, Error> {
        Error::check(grams.shape().tokens == frame.calls.len(), "the n-grams are of another vocabulary")?;
        let (_, [units]) = weights.shaped::<f32, 1>("hidden.bias")?;
        for ([weight, bias], shape) in LAYERS.into_iter().zip(NgramNet::shapes(frame, &*grams, units)) {
            weights.get::<f32>(weight, &shape)?;
            weights.get::<f32>(bias, &shape[1..])?;
        }
        Ok(NgramNet { grams, weights })
    }

    /// The numbers of inputs and outputs of the hidden layer, the occurrences, the onsets and the stages.
    pub fn shapes(frame: &Frame, grams: &dyn Encoder, units: usize) -> [[usize; 2]; 4] {
        let inputs = AGES.len() + frame.targets() + LATEST.len() * frame.calls.len() + grams.shape().features;
        let stages = (NgramNet::stage(frame.span.steps - 1) + 1) * frame.embedding.dimensions();
        [[inputs, units], [units, frame.targets()], [units, frame.calls.len()], [units, stages]]
    }

    /// The stage that a step to come belongs to. Stages double in length, as the far future is vaguer.
    pub fn stage(step: usize) -> usize {
        (step + 1).ilog2() as usize
    }

    /// The inputs that are not zero: the process's age, all that it has done, its latest calls and its
    /// n-grams. Together they have length one, so that short and long pasts weigh alike.
    pub fn inputs(frame: &Frame, grams: &dyn Encoder, past: &Past) -> Vec<(usize, f32)> {
        let tokens = frame.tokens(&past.steps);
        let mut present: Vec<bool> = AGES.iter().map(|&age| past.calls >= age).collect();
        present.extend(&past.seen);
        for latest in LATEST {
            let start = present.len();
            present.resize(start + frame.calls.len(), false);
            tokens.iter().rev().take(latest).for_each(|&token| present[start + usize::from(token)] = true);
        }
        let counted =
            grams.encode_calls(&tokens).features.into_iter().map(|(gram, _)| present.len() + gram as usize);
        let inputs: Vec<usize> = (0..present.len()).filter(|&input| present[input]).chain(counted).collect();
        let value = (inputs.len() as f32).sqrt().recip();
        inputs.into_iter().map(|input| (input, value)).collect()
    }

    pub(super) fn load(mut arrays: Arrays, frame: &Frame) -> Result<NgramNet, Error> {
        NgramNet::new(frame, encoder::load(arrays.unnest("grams"))?, arrays)
    }

    fn layer(&self, [weight, bias]: [&str; 2], inputs: &[(usize, f32)]) -> Vec<f32> {
        let (weights, [_, width]) = self.weights.shaped(weight).expect("`new` has checked the weights");
        let mut sums = self.weights.get(bias, &[width]).expect("`new` has checked the bias").to_vec();
        vectorised(
            #[inline(always)]
            || {
                for &(input, value) in inputs {
                    add_scaled(&mut sums, value, &weights[input * width..][..width]);
                }
            },
        );
        sums
    }
}

impl Forecaster for NgramNet {
    fn predict(&self, frame: &Frame, pasts: &[&Past]) -> Vec<Prediction> {
        let ([hidden, heads @ ..], dimensions) = (LAYERS, frame.embedding.dimensions());
        let prediction = |past: &&Past| {
            let sums = self.layer(hidden, &NgramNet::inputs(frame, &*self.grams, past));
            let active: Vec<_> = sums.into_iter().enumerate().filter(|unit| unit.1 > 0.0).collect();
            let [scores, onsets, stages] = heads.map(|head| self.layer(head, &active));
            let point = |step| &stages[NgramNet::stage(step) * dimensions..][..dimensions];
            let path = (0..frame.span.steps).map(point).collect::<Vec<_>>().concat();
            Prediction { path, scores, order: Order::Onsets(onsets) }
        };
        pasts.iter().map(prediction).collect()
    }

    fn save(&self) -> Option<(&'static str, Arrays)> {
        let mut arrays = self.weights.clone();
        arrays.nest("grams", self.grams.store());
        Some((NgramNet::KIND, arrays))
    }
}
