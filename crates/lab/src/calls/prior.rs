//! μ: how much each call tells about the class, kept as counts so that new data can refresh it.

use forestall_model::{Arrays, Token};

use crate::selection::information;

const BINS: usize = 10;

/// For each call, a histogram by class of how often a sample makes it.
pub(crate) struct Prior {
    classes: usize,
    /// The bins are equally wide in log(1 + count), from 0 up to this.
    highest: Vec<f32>,
    /// The weight of the samples by call, class and bin.
    counts: Vec<f32>,
}

impl Prior {
    /// Fixes the bins on these sequences over a vocabulary of `calls`, and counts them.
    pub(crate) fn fit(
        calls: usize,
        classes: usize,
        tokens: &[Vec<Token>],
        of_sample: &[usize],
        weights: &[f32],
    ) -> Prior {
        let mut highest = vec![0.0f32; calls];
        for tokens in tokens {
            highest
                .iter_mut()
                .zip(log_counts(tokens, calls))
                .for_each(|(highest, value)| *highest = highest.max(value));
        }
        let mut prior = Prior { classes, highest, counts: vec![0.0; calls * classes * BINS] };
        prior.add(tokens, of_sample, weights);
        prior
    }

    /// Counts more sequences, each with its class and weight.
    pub(crate) fn add(&mut self, tokens: &[Vec<Token>], of_sample: &[usize], weights: &[f32]) {
        for ((tokens, class), weight) in tokens.iter().zip(of_sample).zip(weights) {
            for (call, value) in log_counts(tokens, self.highest.len()).enumerate() {
                let bin = ((value / self.highest[call] * BINS as f32) as usize).min(BINS - 1);
                self.counts[(call * self.classes + class) * BINS + bin] += weight;
            }
        }
    }

    /// Each call's information gain, as a multiple of the mean, and drawn halfway to 1. At full strength it
    /// hides calls that tell little alone but much in sequence.
    pub(crate) fn gains(&self) -> Vec<f32> {
        let gain = |counts: &[f32]| information([self.classes, BINS], |cell| counts[cell]) as f32;
        let gains: Vec<f32> = self.counts.chunks(self.classes * BINS).map(gain).collect();
        let mean = (gains.iter().sum::<f32>() / gains.len() as f32).max(f32::MIN_POSITIVE);
        gains.iter().map(|gain| (gain / mean).midpoint(1.0)).collect()
    }

    /// For each class in turn, the share of its samples that make each call often enough to leave bin 0.
    pub(crate) fn shares(&self) -> Vec<f32> {
        let share = |bins: &[f32]| 1.0 - bins[0] / bins.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        (0..self.classes)
            .flat_map(|class| self.counts.chunks(BINS).skip(class).step_by(self.classes))
            .map(share)
            .collect()
    }

    /// Reads the counts from a model's memory.
    pub(crate) fn load(
        memory: &Arrays,
        calls: usize,
        classes: usize,
    ) -> Result<Prior, forestall_model::Error> {
        let highest = memory.get("prior.highest", &[calls])?.into();
        Ok(Prior { classes, highest, counts: memory.get("prior.counts", &[calls, classes, BINS])?.into() })
    }

    /// Adds the counts to a model's memory.
    pub(crate) fn store(&self, memory: &mut Arrays) {
        memory.put("prior.highest", &[self.highest.len()], self.highest.as_slice());
        memory.put("prior.counts", &[self.highest.len(), self.classes, BINS], self.counts.as_slice());
    }
}

/// On a plain scale one busy loop would put all other samples into the first bin.
pub(crate) fn log_counts(tokens: &[Token], calls: usize) -> impl Iterator<Item = f32> + use<> {
    let mut counts = vec![0.0f32; calls];
    tokens.iter().for_each(|&token| counts[usize::from(token)] += 1.0);
    counts.into_iter().map(f32::ln_1p)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_tells_the_class_has_gain() {
        let tokens = [vec![0], vec![0, 1], vec![0, 2], vec![0, 1, 2]];
        let mut prior = Prior::fit(3, 2, &tokens, &[0, 0, 1, 1], &[1.0; 4]);
        assert_eq!(prior.gains(), [0.5, 0.5, 2.0]);
        prior.add(&[vec![0, 2], vec![0, 1]], &[0, 1], &[2.0; 2]);
        assert!(prior.gains()[1] > 1.5);
    }
}
