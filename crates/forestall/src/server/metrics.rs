//! `GET /metrics`, in Prometheus' text format.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use forestall_detect::Outcome;

use super::Server;
use crate::output::tally::Tally;

const BUCKET_SECONDS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, f64::INFINITY];

#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    responses: BTreeMap<u16, u64>,
    tally: Tally,
    bytes: u64,
    in_flight: u64,
    /// The scans that took no longer than each bucket's bound.
    buckets: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

/// Counts an upload for as long as it lives.
pub(super) struct InFlight<'a>(&'a Metrics);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.counts().in_flight -= 1;
    }
}

impl Metrics {
    pub(super) fn answered(&self, status: StatusCode) {
        *self.counts().responses.entry(status.as_u16()).or_default() += 1;
    }

    pub(super) fn in_flight(&self) -> InFlight<'_> {
        self.counts().in_flight += 1;
        InFlight(self)
    }

    pub(super) fn judged(&self, outcome: &Outcome) {
        self.counts().tally.add(outcome);
    }

    pub(super) fn scanned(&self, bytes: u64, time: Duration) {
        let mut counts = self.counts();
        counts.bytes += bytes;
        counts.seconds += time.as_secs_f64();
        for (count, bound) in counts.buckets.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(time.as_secs_f64() <= bound);
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn handle(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let counts = server.metrics.counts();
    let plain = |value: u64| vec![format!(" {value}")];
    let verdicts =
        counts.tally.by_verdict().map(|(verdict, count)| format!("{{verdict=\"{verdict}\"}} {count}"));
    let responses = counts.responses.iter().map(|(code, count)| format!("{{code=\"{code}\"}} {count}"));
    let buckets = BUCKET_SECONDS.iter().zip(counts.buckets).map(|(bound, count)| {
        format!("_bucket{{le=\"{}\"}} {count}", bound.to_string().replace("inf", "+Inf"))
    });
    let totals =
        [format!("_sum {}", counts.seconds), format!("_count {}", counts.buckets[BUCKET_SECONDS.len() - 1])];
    let families = [
        ("findings_total", "counter", "Findings, by verdict.", verdicts.to_vec()),
        (
            "unreadable_total",
            "counter",
            "Inputs and rows that could not be read.",
            plain(counts.tally.failures),
        ),
        ("responses_total", "counter", "HTTP responses, by status.", responses.collect()),
        ("scanned_bytes_total", "counter", "Bytes of the uploads that were scanned.", plain(counts.bytes)),
        (
            "uploads_in_flight",
            "gauge",
            "Uploads that are arriving, waiting or being scanned.",
            plain(counts.in_flight),
        ),
        (
            "scan_seconds",
            "histogram",
            "The time that scanning an upload took.",
            buckets.chain(totals).collect(),
        ),
    ];
    let mut text = String::new();
    for (name, kind, help, samples) in families {
        text += &format!("# HELP forestall_{name} {help}\n# TYPE forestall_{name} {kind}\n");
        text.extend(samples.iter().map(|sample| format!("forestall_{name}{sample}\n")));
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}
