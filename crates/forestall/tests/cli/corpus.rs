//! `corpus`, and folders of reports as data. Everything here is made up.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::program::forestall;
use crate::training::{Bench, calls, sequences, table};

/// A report with the sample, its child, and a service that is not its own.
fn report(special: &[&'static str], seed: u64) -> String {
    let process = |pid: u64, ppid: u64, special| {
        let calls = calls(special, seed * 10 + pid).into_iter().zip(0..);
        let calls: Vec<Value> =
            calls.map(|(api, time)| json!({"api": api, "time": time, "arguments": {}})).collect();
        json!({"pid": pid, "ppid": ppid, "process_name": "a.exe", "calls": calls})
    };
    json!({"behavior": {"processes": [process(1, 9, special), process(2, 1, special), process(3, 8, &[])]}})
        .to_string()
}

fn with_reports() -> Bench {
    let bench = Bench::new();
    for seed in 0..6 {
        bench.write(&format!("reports/benign/{seed}.json"), &report(&[], seed));
        bench.write(&format!("reports/Ransomware/locker/{seed}.json"), &report(&["CryptEncrypt"], 10 + seed));
    }
    bench.write("reports/README", "Not a report.");
    bench
}

#[test]
fn a_reports_label_covers_its_own_tree_and_counts_once() {
    let bench = with_reports();
    assert_eq!(bench.json("train reports --arch tree --out model")[0]["samples"], json!([12, 12]));
    assert_eq!(
        bench.json("train reports --bystanders --arch tree --out model")[0]["samples"],
        json!([24, 12])
    );
    let report = &bench.json("eval reports --model model")[0];
    assert_eq!(
        [&report["tp"], &report["tn"], &report["families"][0]["family"]],
        [&json!(6), &json!(6), &json!("locker")]
    );
}

#[test]
fn adding_is_idempotent_and_exports_read_back() {
    let bench = with_reports();
    assert_eq!(bench.json("corpus add db reports")[0], json!({"added": 12, "updated": 0, "unchanged": 0}));
    assert_eq!(bench.json("corpus add db reports")[0], json!({"added": 0, "updated": 0, "unchanged": 12}));
    let stats = &bench.json("corpus stats db")[0];
    assert_eq!([&stats["processes"], &stats["calls"], &stats["labels"]["ransomware"]], [24, 24 * 60, 6]);

    assert_eq!(
        bench.run("corpus export db --out all.jsonl").code + bench.run("corpus export db --out all.csv").code,
        0
    );
    let ranking = bench.json("select reports --features 5");
    for data in ["db", "all.jsonl"] {
        assert_eq!(bench.json(&format!("select {data} --features 5")), ranking, "{data}");
    }
    bench.json("train all.csv --arch logistic --out model");
    assert_eq!(bench.json("scan reports/Ransomware/locker/0.json --model model")[0]["verdict"], "suspicious");
    assert_eq!(bench.json("corpus add db reports/benign/0.json --as ransomware")[0]["updated"], 1);
}

#[test]
fn table_rows_keep_their_values() {
    let bench = Bench::new();
    bench.write("data.csv", &table(50, &[3], 1));
    bench.json("corpus add db data.csv");
    assert_eq!(bench.json("select db"), bench.json("select data.csv"));
}

#[test]
fn a_failed_or_killed_add_changes_nothing() {
    let bench = Bench::new();
    bench.write("some.jsonl", &sequences("benign", &[], 0..5));
    bench.write("many.jsonl", &sequences("benign", &[], 5..20_000));
    bench.write("broken.jsonl", &(sequences("benign", &[], 5..9) + "{\"calls\": 7}\n"));
    bench.json("corpus add db some.jsonl");
    let before = bench.json("corpus stats db");
    bench.refuses("corpus add db broken.jsonl", "line 5");
    bench.refuses("train some.jsonl --from default --out db", "is a database");
    bench.refuses("corpus add many.jsonl some.jsonl", "not a database");

    // Killed once the file has grown, when pages of the unfinished transaction are already in it.
    let size = || bench.path().join("db").metadata().unwrap().len();
    let committed = size();
    let mut adding = forestall(["corpus", "add", "db", "many.jsonl"]);
    let mut adding = adding.current_dir(bench.path()).stdout(Stdio::null()).spawn().unwrap();
    while size() == committed && adding.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    adding.kill().unwrap();
    assert!(!adding.wait().unwrap().success(), "it finished before it could be killed");
    assert_eq!(bench.json("corpus stats db"), before);
}
