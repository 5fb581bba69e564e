//! `forecast`, and `train` and `eval` for forecasters.

#[path = "../../../trace/tests/readers/pe.rs"]
#[expect(dead_code, reason = "the reader's own tests use the rest")]
mod pe;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::program::{data, root, run};
use crate::training::{Bench, number};

const ENCRYPTS: [&str; 2] = ["CryptEncrypt", "NtWriteFile"];
const DRAWS: [&str; 2] = ["DrawTextExW", "GetCursorPos"];

/// A made-up trace: 20 calls at random, and then one of two loops.
fn trace(seed: u64, hint: Option<&str>, future: [&str; 2]) -> Value {
    let mut random = StdRng::seed_from_u64(seed);
    let mut calls: Vec<String> = (0..20).map(|_| format!("Start{}", random.random_range(0..12))).collect();
    calls.splice(19..19 + usize::from(hint.is_some()), hint.map(String::from));
    calls.extend(future.iter().cycle().take(20).map(|call| call.to_string()));
    json!({"id": seed.to_string(), "calls": calls})
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Traces whose twentieth call tells what follows.
fn hinted(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Value> {
    seeds.map(|seed| match seed % 2 {
        0 => trace(seed, Some("FindFirstFileExW"), ENCRYPTS),
        _ => trace(seed, Some("LoadStringW"), DRAWS),
    })
}

fn new_calls(forecast: &Value) -> Vec<&str> {
    let mut names: Vec<&str> =
        forecast["new_calls"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    names.sort_unstable();
    names
}

#[test]
fn every_forecaster_learns_and_reloads() {
    let bench = Bench::new();
    bench.write("train", &lines(hinted(0..200)));
    bench.write("test", &lines(hinted(200..240)));
    let small = "--set history=20 --set units=8 --set channels=8 --set threshold_folds=2";
    let reports = bench.run(&format!(
        "eval train --test test --arch commonest,repeat,ngram-net,eps-ran,dlinear {small} --format json"
    ));
    let [commonest, repeat, learned @ ..] = &reports.json()[..] else { panic!("{}", reports.stderr) };
    assert!(number(commonest, "f1") < 0.7 && number(repeat, "mse") > number(commonest, "mse"));
    assert_eq!(learned.len(), 3);
    for report in learned {
        let arch = report["arch"].as_str().unwrap();
        // DLinear can only mix the calls that it has read, and none of these comes again.
        let has_learned = number(report, "f1") > 0.95 && number(report, "mse") < number(commonest, "mse");
        assert!(has_learned || arch == "dlinear", "{report}");
        assert_eq!(number(report, "rmse") as f32, number(report, "mse").sqrt() as f32);

        let trained = &bench.json(&format!("train train --arch {arch} {small} --out model"))[0];
        assert!(number(&trained["losses"][19], "training") < number(&trained["losses"][0], "training"));
        let reloaded = &bench.json("eval test --model model")[0];
        assert_eq!([&reloaded["f1"], &reloaded["mse"]], [&report["f1"], &report["mse"]], "{arch}");
        assert_eq!(bench.json("forecast test --first 20 --model model").len(), 40);
    }
}

#[test]
fn the_opcode_branch_learns_what_only_opcodes_tell() {
    let bench = Bench::new();
    // xor, rol and add in 32 bits; push, call and pop in 64.
    let programs = [
        ("cipher.exe", pe::X86, &[0x31, 0xd8, 0xd1, 0xc0, 0x01, 0xc8][..], ENCRYPTS),
        ("window.exe", pe::X64, &[0x50, 0xff, 0xd0, 0x58], DRAWS),
    ];
    let opcodes = programs.map(|(name, machine, code, _)| {
        let bytes = pe::program(machine, &[(".text", pe::CODE, &code.repeat(40))]);
        std::fs::write(bench.path().join(name), &bytes).unwrap();
        forestall_trace::opcodes::parse(&bytes, 110).unwrap()
    });
    let row = |seed: u64| {
        let mut row = trace(seed, None, programs[seed as usize % 2].3);
        row["opcodes"] = json!(opcodes[seed as usize % 2]);
        row
    };
    bench.write("train", &lines((0..200).map(row)));
    bench.write("test", &lines((200..240).map(row)));
    bench.write("bare", &lines([trace(300, None, DRAWS)]));

    let small = "--arch eps-ran --set history=20 --set units=8 --set channels=8";
    let reports = bench.json(&format!("eval train --test test {small} --set opcodes=true,false"));
    assert!(number(&reports[0], "f1") > 0.95 && number(&reports[1], "f1") < 0.75, "{reports:?}");

    assert_eq!(bench.run(&format!("train train {small} --out model")).code, 0);
    for (name, .., future) in programs {
        let ran = bench.run(&format!("forecast bare --first 20 --model model --binary {name} --format json"));
        assert_eq!(new_calls(&ran.json()[0]), future);
        assert_eq!(ran.json()[0]["calls"], json!(future.repeat(10)));
    }
    assert!(bench.run("forecast bare --model model").stderr.contains("--binary"));
    bench.refuses("forecast bare --model model --binary bare", "not a Windows program");
}

#[test]
fn traces_with_times_are_divided_by_the_clock() {
    let bench = Bench::new();
    let timed = |mut row: Value| {
        // The last call comes after the horizon, so it is no part of the future.
        row["calls"][39] = json!("NtTerminateProcess");
        row["times"] =
            (0..40).map(|call| if call < 39 { 7.0 + 1.5 * f64::from(call) } else { 500.0 }).collect();
        row
    };
    bench.write("timed", &lines(hinted(0..100).map(timed)));
    bench.write("untimed", &lines(hinted(0..2)));
    assert_eq!(bench.run("train timed --arch ngram-net --set threshold_folds=2 --out model").code, 0);
    let forecast = &bench.json("forecast timed --first 20 --model model")[0];
    assert_eq!((&forecast["horizon"], new_calls(forecast)), (&json!({"seconds": 90.0}), ENCRYPTS.into()));
    assert!(bench.run("eval untimed --model model").stderr.contains("no `times`"));
    assert!(bench.run("eval timed --arch nearest --set history_seconds=900").stderr.contains("clock=false"));
}

#[test]
fn mistakes_are_named() {
    let bench = Bench::new();
    bench.write("data", &lines(hinted(0..20)));
    bench.write("table", "label,a,b\nbenign,1,2\nransomware,3,4\n");
    for model in ["default.safetensors", "forecast.safetensors"] {
        std::fs::copy(root().join("crates/model").join(model), bench.path().join(model)).unwrap();
    }
    for (line, cause) in [
        ("train data --arch nearest --out model", "baseline"),
        ("train data --arch eps-ran --set channels=0 --out model", "channels must be from 1"),
        ("train table --arch dlinear --out model", "table"),
        ("eval data --arch eps-ran,logistic", "cannot be compared"),
        ("eval data --forecast", "no trace has 250 calls"),
        ("forecast data --first 5", "needs 20 API calls"),
        ("forecast table", "table"),
        ("forecast data --model default.safetensors", "does not forecast"),
        ("scan data --model forecast.safetensors", "is a forecaster"),
    ] {
        bench.refuses(line, cause);
    }
}

#[test]
fn the_shipped_forecaster_beats_the_baselines_on_real_traces() {
    let (Some(train), Some(test)) =
        (data("sequences/xran-train.jsonl.gz"), data("sequences/xran-test.jsonl.gz"))
    else {
        return;
    };
    let shipped = &run(["eval", &test, "--forecast", "--format", "json"]).json()[0];
    assert!(number(shipped, "f1") >= 0.65 && number(shipped, "calibration_error") < 0.05, "{shipped}");
    let reports =
        run(["eval", &train, "--test", &test, "--arch", "commonest,eps-ran,dlinear", "--format", "json"])
            .json();
    let [trivial, networks @ ..] = &reports[..] else { panic!("nothing was measured") };
    for network in networks {
        assert!(number(network, "mse") < number(trivial, "mse"), "{network}");
        assert!((number(trivial, "f1")..number(shipped, "f1")).contains(&number(network, "f1")), "{network}");
    }
}

#[test]
fn a_suspicious_finding_carries_the_forecast() {
    let Some(traces) = data("sequences/isot.jsonl.gz") else { return };
    let findings = run(["scan", &traces, "--format", "json"]).json();
    let forecasts = run(["forecast", &traces, "--format", "json"]).json();
    assert!(findings.iter().any(|finding| finding["verdict"] == "suspicious"));
    for (finding, forecast) in findings.iter().zip(forecasts) {
        let expected =
            if finding["verdict"] == "suspicious" { &forecast["behaviours"] } else { &Value::Null };
        assert_eq!(&finding["forecast"]["behaviours"], expected);
    }
}

#[test]
fn real_reports_train_a_timed_eps_ran() {
    let Some(reports) = data("reports") else { return };
    let [cape, cuckoo, report] =
        ["cape", "cuckoo", "cape/0a0882b8.json.gz"].map(|name| format!("{reports}/{name}"));
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model");
    let model = model.to_str().unwrap();
    let train = [
        "train",
        &cape,
        &cuckoo,
        "--bystanders",
        "--arch",
        "eps-ran",
        "--set",
        "epochs=3",
        "--format",
        "json",
    ];
    let trained = &run(train.into_iter().chain(["--out", model])).json()[0];
    assert_eq!(trained["span"]["history_seconds"], 30.0);
    assert!(number(&trained["losses"][2], "training") < number(&trained["losses"][0], "training"));
    let forecast = &run(["forecast", &report, "--model", model, "--format", "json"]).json()[0];
    assert_eq!((&forecast["pid"], &forecast["horizon"]), (&json!(3944), &json!({"seconds": 90.0})));
}
