//! With the call model at work, neither where a scan stops nor how it is spread over threads changes a finding.

use std::sync::{Arc, LazyLock};

use forestall_detect::{Finding, Scanner, Settings, Tick};
use forestall_model::Model;
use forestall_model::encoder::CallEncoder;
use forestall_trace::{Api, Observation, Sequence};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

/// The shipped model, with a threshold that many made-up traces reach.
static MODEL: LazyLock<Arc<Model>> = LazyLock::new(|| {
    Model { threshold: 0.5, ..Model::from_arrays(Model::embedded().to_arrays()).unwrap() }.into()
});

/// Each process's calls, in `count` seeded traces. One call in ten is unknown to the model.
fn traces(count: usize) -> Vec<Vec<Vec<Api>>> {
    let known = select(MODEL.encoder.downcast::<CallEncoder>().unwrap().calls().to_vec());
    let process = prop::collection::vec(known, 9).prop_flat_map(|mut used| {
        used.extend(Api::parse("MadeUpCall"));
        prop::collection::vec(select(used), 1..700)
    });
    let traces = prop::collection::vec(prop::collection::vec(process, 1..4), count);
    traces.new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

fn scan(input: &str, first: Option<u64>, sequential: bool) -> Vec<Finding> {
    let settings = Settings { model: Some(MODEL.clone()), ..Settings::default() };
    let scanner = Scanner { settings, first, sequential, ..Scanner::default() };
    scanner.scan_reader("made-up", input.as_bytes()).into_iter().map(Result::unwrap).collect()
}

fn report(processes: &[Vec<Api>]) -> String {
    let calls = |calls: &[Api]| {
        calls.iter().zip(0..).map(|(api, time)| json!({"api": api, "time": time})).collect::<Value>()
    };
    let processes = processes.iter().zip(10..).map(|(log, pid)| json!({"pid": pid, "calls": calls(log)}));
    json!({"behavior": {"processes": processes.collect::<Value>()}}).to_string()
}

fn stream(processes: &[Vec<Api>]) -> String {
    let events = processes.iter().zip(10..).flat_map(|(log, pid)| log.iter().map(move |call| (pid, call)));
    events.map(|(pid, call)| format!("{}\n", json!({"pid": pid, "call": call}))).collect()
}

fn row(processes: &[Vec<Api>]) -> String {
    format!("{}\n", json!({"calls": processes[0]}))
}

#[test]
fn a_prefix_has_what_the_whole_trace_had_by_then() {
    let mut warnings = 0;
    for (processes, seed) in traces(60).iter().zip(0..) {
        for input in [report(processes), stream(processes), row(processes)] {
            let whole = scan(&input, None, true).remove(0);
            let warned = whole.warning.as_ref().and_then(|warning| warning.event);
            warnings += usize::from(warned.is_some());
            for first in
                [20 + seed * 7, 125].into_iter().chain(warned.into_iter().flat_map(|at| [at, at + 1]))
            {
                let prefix = scan(&input, Some(first), true).remove(0);
                assert!(prefix.score <= whole.score, "{seed} at {first}");
                assert!(
                    prefix.verdict.is_flagged() || warned.is_none_or(|at| at >= first),
                    "{seed} at {first}"
                );
                // With several processes, another may be the worst so far.
                if processes.len() == 1 || prefix.pid.is_some() && prefix.pid == whole.pid {
                    let by_then: Vec<Tick> =
                        whole.timeline.iter().filter(|tick| tick.event < first).copied().collect();
                    assert_eq!(prefix.timeline, by_then, "{seed} at {first}");
                    assert_eq!(prefix.warning, whole.warning.clone().filter(|_| warned < Some(first)));
                }
            }
        }
    }
    assert!((30..150).contains(&warnings), "{warnings} of 180 traces warn");
}

#[test]
fn rows_are_judged_alike_alone_in_batches_and_on_any_number_of_threads() {
    let rows: Vec<String> = traces(600).iter().map(|processes| row(processes)).collect();
    let alone: Vec<Finding> = rows.iter().flat_map(|row| scan(row, None, true)).collect();
    assert_eq!(scan(&rows.concat(), None, true), alone);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    assert_eq!(pool.install(|| scan(&rows.concat(), None, false)), alone);
}

#[test]
fn evaluation_scores_a_prefix_as_a_scan_does() {
    for (processes, first) in traces(100).iter().zip((20..).step_by(5)) {
        let mut sequence = Sequence { calls: processes[0].clone(), ..Sequence::default() };
        sequence.cut(first);
        let scanned = scan(&row(processes), Some(first as u64), true).remove(0);
        assert_eq!(
            MODEL.assess(&Observation::Sequence(sequence)).unwrap().score,
            scanned.score.unwrap_or(0.0)
        );
    }
}
