//! The shipped model, call by call, on made-up sequences.

use forestall_model::encoder::CallEncoder;
use forestall_model::{MIN_CALLS, Model, Scorer};
use forestall_trace::{Api, Observation, Sequence};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// Draws from 25 of the calls that the model knows.
pub fn made_up_calls(seed: u64, length: usize) -> Vec<Api> {
    let (model, mut random) = (Model::embedded(), StdRng::seed_from_u64(seed));
    let known = model.encoder.downcast::<CallEncoder>().unwrap().calls();
    let used: Vec<&Api> = known.sample(&mut random, 25).collect();
    (0..length).map(|_| Api::clone(used.choose(&mut random).unwrap())).collect()
}

pub fn sequence(calls: &[Api]) -> Observation {
    Observation::Sequence(Sequence { calls: calls.into(), ..Sequence::default() })
}

fn stream(calls: &[Api]) -> (Scorer, Vec<f32>) {
    let mut scorer = Scorer::new(Model::embedded()).unwrap();
    let mut assessments: Vec<_> = calls.iter().filter_map(|call| scorer.push(call)).collect();
    assessments.extend(scorer.finish());
    (scorer, assessments.iter().map(|assessment| assessment.score).collect())
}

fn score(calls: &[Api]) -> f32 {
    Model::embedded().assess(&sequence(calls)).unwrap().score
}

#[test]
fn streaming_gives_the_score_of_the_whole() {
    for length in [MIN_CALLS, 49, 50, 125, 333, 500, 900] {
        let calls = made_up_calls(length as u64, length);
        assert_eq!(stream(&calls).1.into_iter().reduce(f32::max), Some(score(&calls)), "{length}");
    }
    assert!(stream(&made_up_calls(1, MIN_CALLS - 1)).1.is_empty());
}

#[test]
fn neither_unknown_calls_nor_calls_past_the_window_count() {
    let calls = made_up_calls(2, 900);
    let unknown = Api::parse("MadeUpCall").unwrap();
    let padded: Vec<Api> = calls.iter().flat_map(|call| [unknown.clone(), call.clone()]).collect();
    assert_eq!(stream(&padded).1, stream(&calls[..Model::embedded().window()]).1);
}

#[test]
fn removing_the_named_calls_lowers_the_score_more_than_removing_others() {
    for seed in 0..10 {
        let calls = made_up_calls(seed, 300);
        let named = stream(&calls).0.explain().to_vec();
        assert!((1..=5).contains(&named.len()));
        let without = |removed: &[Api]| {
            score(&Vec::from_iter(calls.iter().filter(|call| !removed.contains(call)).cloned()))
        };
        let mut others: Vec<Api> = calls.iter().filter(|call| !named.contains(call)).cloned().collect();
        others.sort_by(|a, b| a.canonical().cmp(b.canonical()));
        others.dedup();
        assert!(without(&named) < score(&calls));
        assert!(others.chunks_exact(named.len()).all(|others| without(&named) < without(others)), "{seed}");
    }
}
