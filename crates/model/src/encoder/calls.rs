//! Call sequences as tokens and as counts of n-grams.

use std::cell::RefCell;

use foldhash::HashMap;
use forestall_trace::{Api, Row};

use super::{Encoded, Encoder, Shape, Token, without};
use crate::{Arrays, Error};

/// The most calls in an n-gram.
pub const MAX_GRAM: usize = 4;

/// A run of consecutive calls: each token plus one, the latest first, padded with zeros.
pub type Gram = [Token; MAX_GRAM];

/// Every run of 1 to `longest` calls in `tokens`, repeats included.
pub fn grams(tokens: &[Token], longest: usize) -> impl Iterator<Item = Gram> {
    (1..=tokens.len()).flat_map(move |end| {
        tokens[..end].iter().rev().take(longest).enumerate().scan([0; MAX_GRAM], |gram, (back, token)| {
            gram[back] = token + 1;
            Some(*gram)
        })
    })
}

/// A vocabulary of calls, and the n-grams over it that are counted as features.
#[derive(Clone, Debug)]
pub struct CallEncoder {
    calls: Vec<Api>,
    tokens: HashMap<Api, Token>,
    grams: Vec<Gram>,
    /// By the n-gram's bytes as one number.
    features: HashMap<u64, u32>,
}

impl CallEncoder {
    pub(super) const KIND: &str = "calls";

    /// The most calls that a vocabulary can hold.
    pub const MAX_CALLS: usize = Token::MAX as usize;

    /// A call's token is its index in `calls`, and an n-gram's feature its index in `grams`.
    /// An n-gram is counted only if the one without its earliest call is listed too.
    ///
    /// # Panics
    /// If there are more than [`CallEncoder::MAX_CALLS`] calls.
    pub fn new(calls: Vec<Api>, grams: Vec<Gram>) -> CallEncoder {
        assert!(calls.len() <= Self::MAX_CALLS);
        let tokens = calls.iter().cloned().zip(0..=Token::MAX).collect();
        let features = grams.iter().map(|&gram| bytemuck::cast(gram)).zip(0..).collect();
        CallEncoder { calls, tokens, grams, features }
    }

    /// The vocabulary, by token.
    pub fn calls(&self) -> &[Api] {
        &self.calls
    }

    /// The n-grams, by feature.
    pub fn grams(&self) -> &[Gram] {
        &self.grams
    }

    pub(super) fn load(arrays: &Arrays) -> Result<CallEncoder, Error> {
        let names: Vec<String> = arrays.json("calls")?;
        Error::check(names.len() <= Self::MAX_CALLS, "the vocabulary is too large")?;
        let calls = names.iter().map(|name| Api::parse(name)).collect::<Option<_>>();
        let calls = calls.ok_or_else(|| Error::Damaged("a name in the vocabulary is not a call".into()))?;
        let (grams, [_, length]) = arrays.shaped::<Token, 2>("grams")?;
        Error::check(length == MAX_GRAM, "the n-grams have the wrong length")?;
        Ok(CallEncoder::new(calls, grams.as_chunks().0.into()))
    }
}

impl Encoder for CallEncoder {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn shape(&self) -> Shape {
        Shape { tokens: self.calls.len(), features: self.grams.len() }
    }

    fn token(&self, call: &Api) -> Option<Token> {
        self.tokens.get(call).copied()
    }

    fn encode_calls(&self, tokens: &[Token]) -> Encoded {
        let mut encoded = Encoded::default();
        self.extend_calls(&mut encoded, tokens);
        encoded
    }

    fn extend_calls(&self, Encoded { steps, features }: &mut Encoded, tokens: &[Token]) {
        TALLY.with_borrow_mut(|tally| {
            tally.hold(self.grams.len());
            features.drain(..).for_each(|(feature, count)| tally.add(feature, count));
            let with = |run: u64, token: &Token| run << Token::BITS | u64::from(token + 1);
            let mut run = steps[steps.len().saturating_sub(MAX_GRAM)..].iter().fold(0, with);
            for (token, read) in tokens.iter().zip(1..).skip(steps.len()) {
                run = with(run, token);
                for length in 1..=read.min(MAX_GRAM as u32) {
                    let gram = run & u64::MAX >> (u64::BITS - length * Token::BITS);
                    let Some(&feature) = self.features.get(&gram) else { break };
                    tally.add(feature, 1.0);
                }
            }
            tally.drain_into(features);
        });
        steps.extend(&tokens[steps.len()..]);
    }

    /// Drops the n-grams that hold the call. Those that its neighbours would form are not added.
    fn leave_out(&self, tokens: &[Token], calls: &[Token]) -> Vec<Encoded> {
        let features = self.encode_calls(tokens).features;
        let grams: Vec<Gram> = features.iter().map(|&(feature, _)| self.grams[feature as usize]).collect();
        let variant = |&call: &Token| {
            let (mut rest, mut grams) = (features.clone(), grams.iter());
            rest.retain(|_| grams.next().is_some_and(|gram| !gram.contains(&(call + 1))));
            Encoded { steps: without(tokens, call), features: rest }
        };
        calls.iter().map(variant).collect()
    }

    fn encode_row(&self, _: &Row) -> Result<Encoded, Error> {
        Err(Error::NeedsCalls)
    }

    fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_json("calls", &self.calls.iter().map(Api::spelling).collect::<Vec<_>>());
        arrays.put("grams", &[self.grams.len(), MAX_GRAM], self.grams.as_flattened());
        arrays
    }
}

thread_local! {
    /// Reused, since clearing a count for every n-gram would take longer than counting those that occur.
    static TALLY: RefCell<Tally> = RefCell::default();
}

/// Counts by feature, all zero between uses. A bit for each that occurs lists them in order without a sort.
#[derive(Default)]
struct Tally {
    counts: Vec<f32>,
    occurs: Vec<u64>,
}

impl Tally {
    fn hold(&mut self, features: usize) {
        self.counts.resize(features, 0.0);
        self.occurs.resize(features.div_ceil(64), 0);
    }

    fn add(&mut self, feature: u32, count: f32) {
        self.counts[feature as usize] += count;
        self.occurs[feature as usize / 64] |= 1 << (feature % 64);
    }

    fn drain_into(&mut self, features: &mut Vec<(u32, f32)>) {
        features.reserve_exact(self.occurs.iter().map(|bits| bits.count_ones() as usize).sum());
        for (first, bits) in (0u32..).step_by(64).zip(&mut self.occurs) {
            while *bits != 0 {
                let feature = first + bits.trailing_zeros();
                features.push((feature, std::mem::take(&mut self.counts[feature as usize])));
                *bits &= *bits - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_listed_runs() {
        let calls = ["NtOpenFile", "NtClose"].map(|name| Api::parse(name).unwrap());
        let (open, close, open_then_close) = ([1, 0, 0, 0], [2, 0, 0, 0], [2, 1, 0, 0]);
        let encoder = CallEncoder::new(calls.into(), vec![open, close, open_then_close]);
        assert_eq!(encoder.encode_calls(&[0, 1, 1, 0, 1]).features, [(0, 2.0), (1, 3.0), (2, 2.0)]);
        assert_eq!(grams(&[0, 1], 2).collect::<Vec<_>>(), [open, close, open_then_close]);
    }
}
