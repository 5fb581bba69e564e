//! `train`, `eval` and `select` on data that is made up here.

use std::fmt::Write;
use std::path::Path;

use forestall_model::Arrays;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{Ran, forestall};

const CLASSICAL: [&str; 8] = ["logistic", "svm", "knn", "tree", "forest", "mlp", "boosted", "dbn"];
const USUAL_CALLS: [&str; 6] =
    ["NtClose", "NtOpenKey", "LdrLoadDll", "NtCreateFile", "NtReadFile", "RegCloseKey"];

/// A folder for a test's files, in which commands are run.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Bench {
        Bench(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path().join(name)).unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = forestall(line.split(' ')).current_dir(self.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        let ran = self.run(&format!("{line} --format json"));
        assert!(!ran.stdout.is_empty(), "{line}: {}", ran.stderr);
        ran.json()
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let ran = self.run(line);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
    }
}

pub fn number(object: &Value, key: &str) -> f64 {
    object[key].as_f64().unwrap_or_else(|| panic!("no {key} in {object}"))
}

/// Columns `f0` to `f19` of noise, of which those in `telling` are higher for ransomware.
pub fn table(rows: usize, telling: &[usize], seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let mut text =
        (0..20).fold("filename,label,family".to_owned(), |text, column| format!("{text},f{column}"));
    for row in 0..rows {
        write!(text, "\n{seed}-{row}.exe,{},family {}", row % 2, row % 7).unwrap();
        for column in 0..20 {
            let shift = if row % 2 == 1 && telling.contains(&column) { 1.1 } else { 0.0 };
            write!(text, ",{:.3}", random.random::<f32>() + shift).unwrap();
        }
    }
    text
}

/// Sixty usual calls, a fifth of them replaced by the special ones.
pub fn calls(special: &[&'static str], seed: u64) -> Vec<&'static str> {
    let mut random = StdRng::seed_from_u64(seed);
    let call = |at: usize| match special.get(at / 5 % special.len().max(1)) {
        Some(call) if at.is_multiple_of(5) => *call,
        _ => USUAL_CALLS[random.random_range(0..USUAL_CALLS.len())],
    };
    (0..60).map(call).collect()
}

pub fn sequences(label: &str, special: &[&'static str], seeds: std::ops::Range<u64>) -> String {
    seeds
        .map(|seed| format!("{}\n", json!({"id": seed, "label": label, "calls": calls(special, seed)})))
        .collect()
}

#[test]
fn every_classical_model_learns_a_table_and_scans_as_it_was_evaluated() {
    let bench = Bench::new();
    bench.write("train.csv", &table(200, &[3, 7, 11], 1));
    bench.write("test.csv", &table(60, &[3, 7, 11], 2));
    for arch in CLASSICAL {
        let trained = &bench.json(&format!("train train.csv --arch {arch} --out model"))[0];
        assert_eq!(trained["left_out"][0]["column"], "filename");
        let report = &bench.json("eval test.csv --model model")[0];
        assert!(number(report, "accuracy") > 0.93, "{arch}: {}", report["accuracy"]);
        let flagged =
            bench.json("scan test.csv --model model").iter().filter(|f| f["verdict"] == "suspicious").count();
        assert_eq!(flagged as f64, number(report, "tp") + number(report, "fp"), "{arch}");
    }
    for kernel in ["linear", "polynomial", "sigmoid"] {
        let report =
            &bench.json(&format!("eval train.csv --test test.csv --arch svm --set kernel={kernel}"))[0];
        assert!(number(report, "accuracy") > 0.93, "{kernel}");
    }
}

#[test]
fn every_classical_model_learns_api_counts_and_scans_traces() {
    let bench = Bench::new();
    bench.write(
        "train.jsonl",
        &(sequences("benign", &[], 0..40) + &sequences("ransomware", &["CryptEncrypt"], 40..80)),
    );
    bench.write(
        "test.jsonl",
        &(sequences("benign", &[], 90..91) + &sequences("ransomware", &["CryptEncrypt"], 91..92)),
    );
    for arch in CLASSICAL {
        bench.json(&format!("train train.jsonl --arch {arch} --out model"));
        let verdicts: Vec<_> =
            bench.json("scan test.jsonl --model model").iter().map(|f| f["verdict"].clone()).collect();
        assert_eq!(verdicts, ["not-detected", "suspicious"], "{arch}");
    }
}

#[test]
fn a_seed_reproduces_a_model_on_any_number_of_threads() {
    let bench = Bench::new();
    bench.write("table", &table(700, &[3], 1));
    bench.write("traces", &(sequences("benign", &[], 0..40) + &sequences("ransomware", &["send"], 40..80)));
    let of_traces =
        ["mhsa-lstm", "dca-bilstm", "cnn-lstm", "stacked-lstm", "ngram-net", "eps-ran", "dlinear"];
    for (data, arch) in
        CLASSICAL.map(|arch| ("table", arch)).into_iter().chain(of_traces.map(|arch| ("traces", arch)))
    {
        let train = |options| {
            let quickly = "--set epochs=2 --set threshold_folds=2 --set dimensions=4";
            bench.json(&format!("train {data} --arch {arch} {quickly} --out model {options}"));
            let mut arrays = Arrays::read(&bench.path().join("model")).unwrap();
            // It names the seed, and so would differ whatever had been learned.
            arrays.put_json("provenance", &());
            arrays
        };
        let first = train("--seed 5 --threads 1");
        assert!(first == train("--seed 5 --threads 3"), "{arch}");
        if ["forest", "mlp", "dca-bilstm"].contains(&arch) {
            assert!(first != train("--seed 6"), "{arch}");
        }
    }
}

#[test]
fn an_evaluation_is_the_same_on_any_number_of_threads() {
    let bench = Bench::new();
    bench.write("table", &table(150, &[3], 1));
    bench.write("traces", &(sequences("benign", &[], 0..40) + &sequences("ransomware", &["send"], 40..80)));
    for line in [
        "eval table --arch logistic,forest,boosted --select jmi --features 9 --false-positives 5% --folds 3",
        "eval traces",
        "eval traces --arch mhsa-lstm --set epochs=1 --set threshold_folds=2 --folds 2",
        "eval traces --arch ngram-net,nearest --set epochs=1 --set threshold_folds=2 --folds 2",
        "select table --method jmi",
    ] {
        let [one, three] = [1, 3].map(|threads| {
            let mut results = bench.json(&format!("{line} --threads {threads}"));
            for cost in ["training_seconds", "inference_microseconds", "peak_memory_bytes"] {
                results.iter_mut().for_each(|result| result[cost] = Value::Null);
            }
            results
        });
        assert_eq!(one, three, "{line}");
    }
}

/// A limit on the size of files kills it at the worst moment, partway through writing.
#[cfg(unix)]
#[test]
fn a_killed_train_leaves_the_old_model_whole() {
    let bench = Bench::new();
    bench.write("data.csv", &table(200, &[3], 1));
    bench.json("train data.csv --arch tree --out model");
    let before = bench.read("model");
    let script = r#"ulimit -c 0; ulimit -f 8; exec "$0" train data.csv --arch knn --out model"#;
    let mut shell = std::process::Command::new("sh");
    let ended =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_forestall")]).current_dir(bench.path()).status();
    assert_eq!(ended.unwrap().code(), None, "it was not killed");
    assert_eq!(bench.read("model"), before);
}

#[test]
fn a_cut_trace_has_ended_in_training_and_goes_on_for_a_trained_model() {
    let bench = Bench::new();
    let whole = sequences("benign", &[], 0..20) + &sequences("ransomware", &["send"], 20..40);
    let shorten = |line: &str| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        row["calls"].as_array_mut().unwrap().truncate(40);
        format!("{row}\n")
    };
    bench.write("whole", &whole);
    bench.write("short", &whole.lines().map(shorten).collect::<String>());
    let threshold =
        |data| bench.json(&format!("train {data} --arch logistic --out model"))[0]["threshold"].take();
    assert_eq!(threshold("whole --first 40"), threshold("short"));

    let scores = |line: &str| -> Vec<f32> {
        bench.json(&format!("eval {line} --predictions rows"));
        let rows = String::from_utf8(bench.read("rows")).unwrap();
        rows.lines().skip(1).map(|row| row.split(',').nth(3).unwrap().parse().unwrap()).collect()
    };
    assert_eq!(scores("whole --first 40 --arch logistic"), scores("short --arch logistic"));
    let scanned = bench.json("scan whole --first 40 --model model");
    let scanned: Vec<f32> = scanned.iter().map(|finding| number(finding, "score") as f32).collect();
    assert!(scores("whole --first 40 --model model") == scanned && scores("short --model model") != scanned);
}

#[test]
fn every_file_after_test_is_tested_on() {
    let bench = Bench::new();
    (1..4).for_each(|seed| bench.write(&format!("{seed}.csv"), &table(40, &[3], seed)));
    let report = &bench.json("eval 1.csv --test 2.csv 3.csv --arch tree")[0];
    assert_eq!(number(report, "tp") + number(report, "fn"), 40.0);
    bench.refuses("eval 1.csv --test 2.csv --arch tree --predictions 2.csv", "is an input");
}

#[test]
fn a_setting_that_no_chosen_architecture_reads_is_pointed_out() {
    let bench = Bench::new();
    bench.write("data.csv", &table(40, &[3], 1));
    let is_noted =
        |arch| bench.run(&format!("eval data.csv --arch {arch} --set depth=2")).stderr.contains("`depth`");
    assert_eq!(["svm", "svm,tree"].map(is_noted), [true, false]);
}

#[test]
fn copies_flatter_a_random_split_but_not_the_default_one() {
    let bench = Bench::new();
    let noise = table(150, &[], 1);
    let copy = |name: &str| noise.split_once('\n').unwrap().1.replace(".exe", name);
    bench.write("data.csv", &format!("{noise}\n{}\n{}", copy(".a"), copy(".b")));
    assert!(number(&bench.json("eval data.csv --arch forest --split random")[0], "auc") > 0.95);
    let report = &bench.json("eval data.csv --arch forest --select jmi --features 5")[0];
    assert!((number(report, "auc") - 0.5).abs() < 0.15, "{}", report["auc"]);
}

#[test]
fn a_sweep_compares_its_models_and_writes_predictions_and_a_page() {
    let bench = Bench::new();
    bench.write("data.csv", &table(120, &[3], 1).replace("family 1", "<script>").replace("1-0.exe", "=1+1"));
    let reports = bench
        .json("eval data.csv --arch tree,mlp --features 1,9 --split family --html page --predictions rows");
    let names: Vec<_> = reports.iter().map(|report| report["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["tree features=1", "tree features=9", "mlp features=1", "mlp features=9"]);
    assert_eq!(reports[0]["families"].as_array().unwrap().len(), 7);
    assert_eq!((&reports[0]["plr"], &reports[0]["wilcoxon"][0]["against"]), (&Value::Null, &json!(names[1])));

    let (page, rows) =
        (String::from_utf8(bench.read("page")).unwrap(), String::from_utf8(bench.read("rows")).unwrap());
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<script") && page.matches("<svg").count() == 6
    );
    assert!(rows.lines().count() == 1 + 4 * 120 && rows.lines().nth(1).unwrap().starts_with("'=1+1,"));
}

#[test]
fn a_dearer_miss_means_fewer_misses() {
    let bench = Bench::new();
    bench.write("data.csv", &table(200, &[], 1));
    let misses =
        |cost| number(&bench.json(&format!("eval data.csv --arch logistic --miss-cost {cost}"))[0], "fn");
    assert!(misses("20") < 10.0 && misses("0.05") > 90.0);
}

#[test]
fn every_method_finds_the_telling_columns() {
    let bench = Bench::new();
    bench.write("data.csv", &table(200, &[13], 1));
    for method in ["info-gain", "imis", "mifs", "mrmr", "jmi", "rcgu", "nhrcu"] {
        let ranked = bench.json(&format!("select data.csv --method {method} --features 3"));
        assert!(
            ranked.len() == 3 && ranked[0]["feature"] == "f13" && number(&ranked[0], "score") > 0.9,
            "{method}"
        );
    }
}

#[test]
fn adapting_to_benign_traces_clears_them_and_keeps_the_ransomware() {
    let bench = Bench::new();
    let (attack, backup) =
        (["CryptEncrypt", "MoveFileW"], ["CryptEncrypt", "CryptEncrypt", "CryptEncrypt", "send"]);
    let benign = sequences("benign", &[], 0..30) + &sequences("benign", &["send"], 30..34);
    bench.write(
        "old.jsonl",
        &(benign
            + &sequences("ransomware", &attack, 40..80)
            + &sequences("ransomware", &["CryptEncrypt"], 80..90)),
    );
    bench.write("site.jsonl", &sequences("benign", &backup, 100..110));
    bench.write(
        "later.jsonl",
        &(sequences("benign", &backup, 110..120) + &sequences("ransomware", &attack, 120..130)),
    );
    for arch in ["logistic", "forest", "knn"] {
        bench.json(&format!("train old.jsonl --arch {arch} --out old"));
        let adapted = &bench.json("train site.jsonl --from old --out new")[0];
        assert!(number(&adapted["before"], "fp") > 0.0 && adapted["after"]["fp"] == 0, "{arch}: {adapted}");
        let later = &bench.json("eval later.jsonl --model new")[0];
        // Nearest neighbours also go by the noise in the usual calls.
        let allowed = if arch == "knn" { 4.0 } else { 0.0 };
        assert!(number(later, "fp") + number(later, "fn") <= allowed, "{arch}");
    }
    let shipped = &bench.json("train site.jsonl --from default --out new")[0];
    assert_eq!((&shipped["changes"]["refreshed_prior"], &shipped["after"]["fp"]), (&json!(true), &json!(0)));
}

#[test]
fn adapting_reselects_once_the_old_columns_tell_nothing() {
    let bench = Bench::new();
    bench.write("old.csv", &table(200, &[3, 4], 1));
    bench.write("new.csv", &table(200, &[8, 9], 2).replace(",f9", ",novel"));
    bench.json("train old.csv --arch logistic --select imis --features 2 --out old");
    let adapted = &bench.json("train new.csv --from old --out new")[0];
    assert_eq!(adapted["changes"]["added_features"], json!(["f8", "novel"]));
    assert!(
        number(&adapted["before"], "fn") > 80.0 && number(&adapted["held_out"], "fn") < 10.0,
        "{adapted}"
    );
}

#[test]
fn what_cannot_be_learned_or_judged_is_refused_with_its_cause() {
    let bench = Bench::new();
    bench.write("data.csv", &table(40, &[3], 1));
    bench.write("few.csv", &table(3, &[3], 1));
    bench.write("unnamed.csv", "a,b,yes\n1,2,0\n3,4,1\n5,6,0\n7,8,1\n");
    bench.write("words.csv", "a,label\n1,x\n2,y\n");
    bench.write("benign.jsonl", &sequences("benign", &[], 0..20));
    bench.json("train data.csv --arch tree --out model");
    let before = bench.read("model");
    bench.refuses("train benign.jsonl --arch tree --out model", "only one class");
    bench.refuses("train few.csv --arch tree --out model", "too few rows");
    bench.refuses("train unnamed.csv --out model", "--label (it could be \"yes\")");
    bench.refuses("train words.csv --out model", "--positive");
    bench.refuses("train data.csv --out data.csv", "is an input");
    bench.refuses("train data.csv benign.jsonl --out model", "cannot be mixed");
    bench.refuses("eval benign.jsonl --model model", "\"f0\", \"f1\"");
    bench.refuses("eval data.csv", "reads call sequences");
    bench.refuses("eval data.csv --arch tree --keep fielname", "it has [\"filename\"");
    bench.refuses("select benign.jsonl --drop NtClose", "the data is traces");
    bench.refuses("eval data.csv --arch tree --set depth=deep", "expected whole number");
    bench.refuses("eval data.csv --arch tree --split time", "`first_seen`");
    bench.refuses("eval data.csv --arch tree --set dept=3", "no setting \"dept\"");
    assert_eq!(bench.read("model"), before);
}
