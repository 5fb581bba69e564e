//! Files in format 1, as release 0.1.0 wrote them from the made-up data beside them, still give its answers.

use std::io::Read;

use serde_json::{Value, json};

use crate::training::{Bench, number};

fn with_files() -> Bench {
    let bench = Bench::new();
    for file in crate::program::root().join("crates/forestall/tests/cli/format-1").read_dir().unwrap() {
        let file = file.unwrap();
        std::fs::copy(file.path(), bench.path().join(file.file_name())).unwrap();
    }
    bench
}

#[track_caller]
fn assert_near(objects: &[Value], key: &str, expected: &[f64]) {
    let found: Vec<f64> = objects.iter().map(|object| number(object, key)).collect();
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 5e-4);
    assert!(is_near && found.len() == expected.len(), "{found:?}");
}

#[test]
fn detectors_score_as_they_did_and_can_be_adapted() {
    let bench = with_files();
    for (data, model, scores) in [
        ("table.csv", "table.model", [0.3137, 0.4377, 0.4338, 0.7048, 0.4137, 0.576, 0.5039, 0.5597]),
        ("traces.jsonl", "calls.model", [0.2738, 0.6456, 0.2577, 0.664, 0.2633, 0.6411, 0.262, 0.6658]),
    ] {
        assert_near(&bench.json(&format!("scan {data} --model {model}")), "score", &scores);
        let changes = &bench.json(&format!("train {data} --from {model} --out new"))[0]["changes"];
        assert!(changes["alpha"].is_number() || changes["refreshed_prior"] == true, "{changes}");
    }
}

#[test]
fn a_forecaster_forecasts_as_it_did() {
    let forecast = &with_files().json("forecast traces.jsonl --first 10 --model forecaster.model")[1];
    assert_eq!(forecast["calls"], json!(["NtOpenKey", "NtClose", "LdrLoadDll", "NtReadFile", "NtWriteFile"]));
    assert_near(forecast["behaviours"].as_array().unwrap(), "probability", &[0.8179, 0.1695, 0.007, 0.0066]);
}

#[test]
fn a_corpus_gives_back_its_samples_and_knows_them_again() {
    let (bench, mut corpus) = (with_files(), Vec::new());
    flate2::read::GzDecoder::new(&bench.read("corpus.db.gz")[..]).read_to_end(&mut corpus).unwrap();
    std::fs::write(bench.path().join("db"), corpus).unwrap();
    let fields = |row: Value| ["id", "label", "first_seen", "calls"].map(|key| row[key].clone());
    let added = serde_json::Deserializer::from_reader(std::io::Cursor::new(bench.read("traces.jsonl")));
    let added: Vec<_> = added.into_iter().map(Result::unwrap).map(fields).collect();
    assert_eq!(Vec::from_iter(bench.run("corpus export db").json().into_iter().map(fields)), added);
    assert_eq!(bench.json("corpus add db traces.jsonl")[0]["unchanged"], 8);
}
