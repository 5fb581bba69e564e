//! DCA-BiLSTM, CNN-LSTM and the stacked LSTM: training, reloading, naming a class, and the ablations.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::program::data;
use crate::training::{Bench, number};

const ARCHITECTURES: [&str; 3] = ["dca-bilstm", "cnn-lstm", "stacked-lstm"];
const CLASSES: [&str; 3] = ["benign", "ransomware/locker", "trojan"];

/// Made-up traces. Every class makes each call equally often, and only their order tells them apart.
fn traces(seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let trace = |row: usize| {
        let mut calls = Vec::new();
        for _ in 0..random.random_range(6..12) {
            calls.push(format!("Noise{}", random.random_range(0..30)));
            calls.extend([[0, 1, 2], [2, 1, 0], [1, 0, 2]][row % 3].map(|step| format!("Step{step}")));
        }
        json!({"label": CLASSES[row % 3], "calls": calls}).to_string() + "\n"
    };
    (0..90).map(trace).collect()
}

/// A made-up table in which the size of one column tells the class. Its last row is an outlier.
fn table(seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let row = |row: usize| {
        let size = 1000.0 * (row % 3) as f32 + random.random_range(0.0..300.0);
        let ratio = if row == 89 { 9.0 } else { random.random_range(0.0..1.0) };
        format!("{},{size:.1},{ratio:.2},{}\n", CLASSES[row % 3], random.random_range(0..2))
    };
    ["label,size,ratio,flag\n".to_owned()].into_iter().chain((0..90).map(row)).collect()
}

/// Trains `model` on `known`, quickly.
fn train(bench: &Bench, options: &str) -> Value {
    bench.json(&format!("train known --out model --set threshold_folds=0 --set units=16 {options}")).remove(0)
}

#[test]
fn scan_names_the_class_and_assesses_its_risk() {
    let bench = Bench::new();
    for (make, arch) in [traces, table].into_iter().flat_map(|make| ARCHITECTURES.map(|arch| (make, arch))) {
        bench.write("known", &make(1));
        bench.write("unseen", &make(2));
        train(&bench, &format!("--arch {arch} --set epochs=20"));
        let findings = bench.json("scan unseen --model model");
        let named =
            findings.iter().zip(CLASSES.iter().cycle()).filter(|(found, class)| found["class"] == **class);
        assert!(named.count() >= 80, "{arch} on {:.20}", make(2));
        let outcome = |class: &str| {
            let finding = findings.iter().find(|finding| finding["class"] == class).unwrap();
            format!("{} {} {}", finding["verdict"], finding["risk"]["level"], finding["risk"]["actions"])
        };
        assert_eq!(outcome("benign"), r#""not-detected" "low" []"#);
        assert!(outcome("trojan").starts_with(r#""not-detected" "medium" ["It resembles"#));
        assert!(outcome("ransomware/locker").contains("locks the screen"));
    }
}

#[test]
fn the_same_seed_gives_the_same_model_and_every_switch_another() {
    let bench = Bench::new();
    let on_table = ["scaling=none", "outlier_filter=true", "features=2"];
    let on_traces =
        ["features=5", "bidirectional=false", "channel_attention=false", "spatial_attention=false"];
    for (data, switches) in [(table(1), &on_table[..]), (traces(1), &on_traces[..])] {
        bench.write("known", &data);
        let losses = |switch| {
            train(&bench, &format!("--arch dca-bilstm --set epochs=2 --set {switch}"))["losses"].take()
        };
        let usual = losses("layers=2");
        assert_eq!(losses("layers=2"), usual);
        switches.iter().for_each(|switch| assert_ne!(losses(switch), usual, "{switch}"));
    }
}

#[test]
fn impossible_sizes_are_refused() {
    let bench = Bench::new();
    bench.write("known", &traces(1));
    for size in ["layers=0", "layers=99", "units=1000"] {
        bench.refuses(&format!("eval known --arch stacked-lstm --set {size}"), "layers must be from 1 to 4");
    }
}

#[test]
fn each_network_learns_from_real_data_and_reloads() {
    let (Some(root), bench) = (data(""), Bench::new()) else { return };
    let measure = |files: [&str; 2], arch, label, figure| {
        for (file, name) in files.into_iter().zip(["known", "unseen"]) {
            std::fs::write(bench.path().join(name), std::fs::read(format!("{root}/{file}")).unwrap())
                .unwrap();
        }
        train(&bench, &format!("--arch {arch} --set epochs=3 --set window=100 --label {label}"));
        number(&bench.json(&format!("eval unseen --model model --label {label}"))[0], figure)
    };
    for arch in ARCHITECTURES {
        let traces = ["sequences/xran-train.jsonl.gz", "sequences/xran-test.jsonl.gz"];
        let auc = measure(traces, arch, "label", "auc");
        // Guessing gives 0.5.
        assert!(auc > 0.7, "{arch}: {auc}");
    }
    // Naming the commonest type would be right 52% of the time.
    let table = ["tables/mlran-train.csv.gz", "tables/mlran-test.csv.gz"];
    let accuracy = measure(table, "dca-bilstm", "type", "accuracy");
    assert!(accuracy > 0.7, "{accuracy}");
}
