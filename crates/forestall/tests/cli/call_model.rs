//! The default architecture on made-up traces, and the shipped model on real ones.

use std::collections::HashSet;

use forestall_lab::{Dataset, LoadOptions};
use forestall_model::classifier::{Blend, MhsaLstm};
use forestall_model::encoder::CallEncoder;
use forestall_model::kernel::Precision;
use forestall_model::{Model, Scorer};
use forestall_trace::{Api, Observation, Sample};
use serde_json::Value;

use crate::program::{data, run};
use crate::training::{Bench, number, sequences};

const XRAN_TEST: &str = "sequences/xran-test.jsonl.gz";

fn made_up(rows: u64) -> Bench {
    let bench = Bench::new();
    for (name, first) in [("train.jsonl", 0), ("test.jsonl", 5000)] {
        let benign = sequences("benign", &["LoadStringW"], first..first + rows);
        let ransomware = sequences("ransomware", &["CryptEncrypt"], first + rows..first + 2 * rows);
        bench.write(name, &(benign + &ransomware));
    }
    bench
}

#[test]
fn a_trained_model_warns_and_names_the_call_that_tells() {
    let bench = made_up(20);
    for arch in ["default", "mhsa-lstm", "mhsa-lstm --features 2 --set window=50 --set prior=false"] {
        bench.json(&format!("train train.jsonl --out model --set epochs=8 --set units=16 --arch {arch}"));
        let findings = bench.json("scan test.jsonl --model model");
        let warned = |finding: &&Value| finding["verdict"] == "suspicious";
        assert!(findings[..20].iter().filter(warned).count() <= 1, "{arch}");
        let explained =
            findings[20..].iter().filter(|found| found["evidence"].to_string().contains("CryptEncrypt"));
        assert!(explained.count() >= 19, "{arch}");
    }
}

#[test]
fn the_seed_alone_decides_the_model() {
    let bench = made_up(20);
    let train = |options: &str| {
        bench
            .json(&format!("train train.jsonl --out model --set epochs=2 --set threshold_folds=2 {options}"));
        bench.read("model")
    };
    let first = train("--seed 5 --threads 1");
    assert!(first == train("--seed 5 --threads 3") && first != train("--seed 6 --threads 1"));
}

#[test]
fn training_stops_once_the_held_out_loss_no_longer_falls() {
    let bench = Bench::new();
    bench.write("noise.jsonl", &(sequences("benign", &[], 0..150) + &sequences("ransomware", &[], 150..300)));
    let options = "--arch mhsa-lstm --set epochs=200 --set patience=3 --set units=8 --set threshold_folds=0";
    bench.json(&format!("train noise.jsonl --out model {options}"));
    let losses = Model::load(&bench.path().join("model")).unwrap().provenance.losses;
    let held_out: Vec<f32> = losses.iter().map(|epoch| epoch.validation.unwrap()).collect();
    assert!(held_out.len() < 200 && held_out.iter().all(|&loss| loss >= held_out[held_out.len() - 4]));
}

#[test]
fn the_shipped_model_holds_its_figures() {
    let Some(test) = data(XRAN_TEST) else { return };
    let whole = run(["eval", &test, "--format", "json"]).json().remove(0);
    assert!(number(&whole, "auc") >= 0.975 && number(&whole, "recall_at_1pct_fpr") >= 0.70, "{whole}");
    assert!(number(&whole, "fp") <= 0.015 * (number(&whole, "fp") + number(&whole, "tn")));
    let early = run(["eval", &test, "--first", "125", "--format", "json"]).json().remove(0);
    assert!(number(&early, "recall_at_1pct_fpr") >= 0.60);
}

fn load(path: &str, bystanders: bool) -> Option<Vec<Sample>> {
    let options = LoadOptions { bystanders, ..LoadOptions::default() };
    Some(Dataset::load(&[data(path)?.into()], &options).unwrap().samples)
}

fn calls(sample: &mut Sample) -> &mut Vec<Api> {
    let Observation::Sequence(sequence) = &mut sample.observation else { panic!("a table") };
    &mut sequence.calls
}

fn scores(model: &Model, samples: &[Sample]) -> Vec<f32> {
    samples.iter().map(|sample| model.assess(&sample.observation).unwrap().score).collect()
}

#[test]
fn calls_that_only_cape_logs_change_no_score() {
    let Some(mut test) = load(XRAN_TEST, false) else { return };
    let mut cuckoo = load("sequences/xran-train.jsonl.gz", false).unwrap();
    let cuckoo: HashSet<Api> = cuckoo.iter_mut().flat_map(|sample| calls(sample).drain(..)).collect();
    let mut cape = load("reports/cape", true).unwrap();
    let cape = cape.iter_mut().flat_map(|sample| calls(sample).drain(..));
    let only_cape: Vec<Api> = cape.filter(|call| !cuckoo.contains(call)).collect();
    assert!(only_cape.len() > 1000);

    let before = scores(&Model::embedded(), &test);
    let mut padding = only_cape.iter().cloned().cycle();
    for calls in test.iter_mut().map(calls) {
        *calls = calls.drain(..).zip(&mut padding).flat_map(<[Api; 2]>::from).collect();
    }
    assert_eq!(scores(&Model::embedded(), &test), before);
}

#[test]
fn removing_the_named_calls_lowers_a_real_warning_more_than_removing_any_others() {
    let Some(mut test) = load(XRAN_TEST, false) else { return };
    let (model, mut warnings, mut explained) = (Model::embedded(), 0, 0);
    test.retain(|sample| model.assess(&sample.observation).unwrap().score >= 0.5);
    for sample in &mut test {
        let mut scorer = Scorer::new(model.clone()).unwrap();
        calls(sample).iter().for_each(|call| _ = scorer.push(call));
        scorer.finish();
        let mut seen: HashSet<Api> = scorer.explain().iter().cloned().collect();
        let others: Vec<Api> =
            calls(sample).iter().filter(|&call| seen.insert(call.clone())).cloned().collect();
        let without = |removed: &[Api]| {
            let mut rest = sample.clone();
            calls(&mut rest).retain(|call| !removed.contains(call));
            model.assess(&rest.observation).unwrap().score
        };
        let (named, count) = (without(scorer.explain()), scorer.explain().len());
        warnings += 1;
        explained += usize::from(others.chunks_exact(count).all(|others| named < without(others)));
    }
    println!("{explained} of {warnings} warnings");
    assert!(warnings > 300 && explained * 10 >= warnings * 9);
}

#[test]
fn int8_changes_next_to_no_verdict() {
    let Some(test) = load(XRAN_TEST, false) else { return };
    let mut exact = Model::from_arrays(Model::embedded().to_arrays()).unwrap();
    let tokens = exact.encoder.downcast::<CallEncoder>().unwrap().calls().len();
    let blend: &mut dyn std::any::Any = &mut *exact.classifier;
    let (_, network) = &mut blend.downcast_mut::<Blend>().unwrap().members[0];
    *network = Box::new(MhsaLstm::new(network.save(), tokens, 2, Precision::F32).unwrap());

    let (exact, shipped) = (scores(&exact, &test), scores(&Model::embedded(), &test));
    let changed = exact.iter().zip(&shipped).filter(|(a, b)| (**a >= 0.5) != (**b >= 0.5)).count();
    let furthest = exact.iter().zip(&shipped).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    println!("{changed} of {} verdicts differ, and no score by more than {furthest}", test.len());
    assert!(furthest > 0.0 && changed * 500 <= test.len());
}
