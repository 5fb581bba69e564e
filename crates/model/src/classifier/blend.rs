//! A classifier of classifiers.

use super::{Carry, Classifier, MhsaLstm, softmax};
use crate::{Arrays, Encoded, Error, Shape};

const MAX_MEMBERS: usize = 64;

/// Keeps a member that is certain from overruling all others.
const LEAST_PROBABILITY: f64 = 1e-9;

/// The weighted sum of its members' logits.
pub struct Blend {
    /// Each member after its weight. There is at least one, and none is itself a blend.
    pub members: Vec<(f32, Box<dyn Classifier>)>,
}

impl Blend {
    pub(super) const KIND: &str = "blend";

    pub(super) fn load(mut arrays: Arrays, shape: Shape, classes: usize) -> Result<Blend, Error> {
        let weights = arrays.shaped::<f32, 1>("weights")?.0.to_vec();
        Error::check((1..=MAX_MEMBERS).contains(&weights.len()), "a blend has no members, or too many")?;
        let members = weights.into_iter().enumerate().map(|(index, weight)| {
            let member = arrays.unnest(&index.to_string());
            Error::check(member.json::<String>("kind")? != Self::KIND, "a blend holds a blend")?;
            Ok((weight, super::load(member, shape, classes)?))
        });
        Ok(Blend { members: members.collect::<Result<_, Error>>()? })
    }

    /// Blends the answers of the members that are `asked`.
    fn batch_of(&self, inputs: &[Encoded], asked: impl Fn(&dyn Classifier) -> bool) -> Vec<Vec<f64>> {
        let members = self.members.iter().filter(|(_, member)| asked(&**member));
        let mut answers: Vec<_> =
            members.map(|(weight, member)| (*weight, member.batch(inputs).into_iter())).collect();
        let next =
            |_| combine(answers.iter_mut().filter_map(|(weight, answers)| Some((*weight, answers.next()?))));
        inputs.iter().map(next).collect()
    }
}

fn combine(answers: impl Iterator<Item = (f32, Vec<f64>)>) -> Vec<f64> {
    let mut logits = Vec::new();
    for (weight, probabilities) in answers {
        logits.resize(probabilities.len(), 0.0);
        for (logit, probability) in logits.iter_mut().zip(probabilities) {
            *logit += f64::from(weight) * probability.max(LEAST_PROBABILITY).ln();
        }
    }
    softmax(logits)
}

impl Classifier for Blend {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn probabilities(&self, input: &Encoded, carry: &mut Carry) -> Vec<f64> {
        let carries = carry.state(|| self.members.iter().map(|_| Carry::default()).collect::<Vec<_>>());
        let members = self.members.iter().zip(carries);
        combine(members.map(|((weight, member), carry)| (*weight, member.probabilities(input, carry))))
    }

    fn batch(&self, inputs: &[Encoded]) -> Vec<Vec<f64>> {
        self.batch_of(inputs, |_| true)
    }

    /// Leaves out the network, which takes most of the time and adds least to the answer.
    fn estimates(&self, inputs: &[Encoded]) -> Vec<Vec<f64>> {
        let is_quick = |member: &dyn Classifier| member.kind() != MhsaLstm::KIND;
        let any_is = self.members.iter().any(|(_, member)| is_quick(&**member));
        self.batch_of(inputs, |member| is_quick(member) || !any_is)
    }

    fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        let weights: Vec<f32> = self.members.iter().map(|(weight, _)| *weight).collect();
        arrays.put("weights", &[weights.len()], weights);
        for (index, (_, member)) in self.members.iter().enumerate() {
            arrays.nest(&index.to_string(), member.store());
        }
        arrays
    }
}
