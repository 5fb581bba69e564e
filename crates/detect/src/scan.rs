//! Judges whole inputs. The command line, the server and the Python package all come through here.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use forestall_trace::{
    Coverage, Error, Event, Input, Observation, Origin, Process, Sample, Sequence, Source,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::finding::counted;
use crate::{Detector, Evidence, EvidenceKind, Finding, Point, Risk, Settings, Verdict};

/// Dataset rows that are judged in parallel at a time.
const BATCH: usize = 512;

/// A finding, or why there is none.
pub type Outcome = Result<Finding, Failure>;

/// An input, or a row of one, that could not be judged.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{name}: {error}")]
pub struct Failure {
    /// The input's name.
    #[serde(rename = "source")]
    pub name: String,
    /// The cause.
    pub error: String,
}

impl Failure {
    /// A failure of the input with this name.
    pub fn new(name: &str, cause: impl fmt::Display) -> Failure {
        Failure { name: name.to_owned(), error: cause.to_string() }
    }
}

/// Gives a finding for each trace and each dataset row of an input.
#[derive(Clone, Default)]
pub struct Scanner {
    /// What to judge with.
    pub settings: Settings,
    /// Judge only this many records from the start.
    pub first: Option<u64>,
    /// Judge only this process of a trace.
    pub pid: Option<u32>,
    /// Do everything on the calling thread, and not on rayon's current pool.
    pub sequential: bool,
}

impl Scanner {
    /// Scans files side by side. `report` gets each outcome with its file's index, in the order of `files`
    /// so that nothing depends on timing. An error from it ends the scan.
    pub fn scan_files<E: Send>(
        &self,
        files: &[PathBuf],
        mut report: impl FnMut(usize, Outcome) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        // Taken one by one, the rows of a long dataset need not wait for its end.
        if self.sequential || files.len() == 1 {
            return files.iter().enumerate().try_for_each(|(index, file)| {
                let mut reported = Ok(());
                self.scan_path(file, |outcome| {
                    if reported.is_ok() {
                        reported = report(index, outcome);
                    }
                });
                reported
            });
        }
        let queue = Mutex::new((BTreeMap::new(), 0, report));
        files.iter().enumerate().par_bridge().try_for_each(|(index, file)| {
            let mut outcomes = Vec::new();
            self.scan_path(file, |outcome| outcomes.push(outcome));
            let (early, next, report) = &mut *queue.lock().expect("a panic in `report` ends the scan");
            early.insert(index, outcomes);
            while let Some(outcomes) = early.remove(next) {
                outcomes.into_iter().try_for_each(|outcome| report(*next, outcome))?;
                *next += 1;
            }
            Ok(())
        })
    }

    /// Scans a file, or standard input for `-`.
    pub fn scan_path(&self, path: &Path, mut emit: impl FnMut(Outcome)) {
        forestall_trace::open(path, |name, input| self.scan(name, input, &mut emit));
    }

    /// Scans bytes from anywhere, under the given name.
    pub fn scan_reader(&self, name: &str, bytes: impl Read, mut emit: impl FnMut(Outcome)) {
        forestall_trace::read(name, bytes, |name, input| self.scan(name, input, &mut emit));
    }

    fn scan(&self, name: &str, input: Result<Input, Error>, emit: &mut dyn FnMut(Outcome)) {
        match input {
            Ok(Input::Trace(source)) => self.scan_trace(name, source, emit),
            Ok(Input::Samples(samples)) => self.scan_samples(name, samples, emit),
            Ok(Input::Table(table)) => {
                self.scan_samples(name, table.into_samples().into_iter().map(Ok), emit)
            }
            Err(error) => emit(Err(Failure::new(name, error))),
        }
    }

    fn scan_trace(&self, name: &str, source: Source, emit: &mut dyn FnMut(Outcome)) {
        if let Err(error) = self.settings.check() {
            return emit(Err(Failure::new(name, error)));
        }
        let mut detector = Detector::new(self.settings.clone(), name, source.coverage);
        let (mut skipped, mut first_skipped, mut fatal, mut goes_on) = (0, None, None, false);
        for event in source.events {
            match event {
                Ok(event) if self.pid.is_some_and(|pid| pid != event.process.pid) => {}
                Ok(event) if event.origin != Origin::Implied && self.first == Some(detector.events()) => {
                    goes_on = true;
                    break;
                }
                Ok(event) => detector.observe(&event),
                Err(error) if error.is_bad_record() => {
                    skipped += 1;
                    first_skipped.get_or_insert(error);
                }
                Err(error) => {
                    fatal = Some(error);
                    break;
                }
            }
        }
        let finding = if goes_on { detector.cut_short() } else { detector.finish() };
        let mut finding = Finding { id: source.id, skipped, ..finding };
        match first_skipped {
            Some(error) if skipped > finding.events => fatal = fatal.or(Some(error)),
            Some(error) => finding
                .caveats
                .push(format!("Skipped {}, first {error}.", counted(skipped, "unreadable line"))),
            None => {}
        }
        let narrowed = match self.pid {
            _ if goes_on => Some(format!(
                "Reading stopped after {}, as asked, which is too soon for a verdict.",
                counted(finding.events, "event")
            )),
            pid => pid.filter(|_| finding.events == 0).map(|pid| format!("No event comes from pid {pid}.")),
        };
        if let Some(cause) = narrowed.filter(|_| finding.verdict == Verdict::Insufficient) {
            (finding.caveats, finding.risk.actions) = (vec![cause], Vec::new());
        }
        // Damage later in a file must not hide an attack earlier in it, nor pass for a clean trace.
        if fatal.is_none() || finding.verdict.is_flagged() {
            finding.caveats.extend(fatal.iter().map(|error| format!("Reading stopped early: {error}.")));
            emit(Ok(finding));
        }
        if let Some(error) = fatal {
            emit(Err(Failure::new(name, error)));
        }
    }

    fn scan_samples(
        &self,
        name: &str,
        mut samples: impl Iterator<Item = Result<Sample, Error>>,
        emit: &mut dyn FnMut(Outcome),
    ) {
        loop {
            let batch: Vec<_> = samples.by_ref().take(BATCH).collect();
            let judge = |row: Result<Sample, Error>| row.map(|sample| self.judge(name, sample));
            let judged: Vec<_> = match self.sequential {
                true => batch.into_iter().map(judge).collect(),
                false => batch.into_par_iter().map(judge).collect(),
            };
            let is_last = judged.len() < BATCH;
            for row in judged {
                match row {
                    Ok(Ok(finding)) => emit(Ok(finding)),
                    Err(unreadable) => emit(Err(Failure::new(name, unreadable))),
                    // A model that cannot take one row of a dataset can take none.
                    Ok(Err(unfit)) => return emit(Err(Failure::new(name, unfit))),
                }
            }
            if is_last {
                return;
            }
        }
    }

    fn judge(&self, name: &str, mut sample: Sample) -> Result<Finding, forestall_model::Error> {
        let finding = match &mut sample.observation {
            Observation::Sequence(sequence) => self.judge_sequence(name, sequence)?,
            row => self.judge_row(name, row)?,
        };
        Ok(Finding { id: sample.id, ..finding })
    }

    fn judge_sequence(&self, name: &str, sequence: &mut Sequence) -> Result<Finding, forestall_model::Error> {
        self.settings.check()?;
        let mut detector = Detector::new(self.settings.clone(), name, Coverage::FULL);
        let mut event = Event {
            process: Arc::new(Process::default()),
            time: None,
            call: None,
            op: None,
            origin: Origin::Record,
        };
        sequence.cut(self.first.map_or(usize::MAX, |first| first as usize));
        for (index, call) in sequence.calls.drain(..).enumerate() {
            (event.time, event.call) = (sequence.times.get(index).copied(), Some(call));
            detector.observe(&event);
        }
        // A sequence has no pid, so the one that it was replayed under must not show.
        let finding = if sequence.goes_on { detector.cut_short() } else { detector.finish() };
        let warning = finding.warning.map(|point| Point { pid: None, ..point });
        Ok(Finding { pid: None, warning, processes: Vec::new(), ..finding })
    }

    fn judge_row(&self, name: &str, row: &Observation) -> Result<Finding, forestall_model::Error> {
        let mut finding = Finding { source: name.to_owned(), events: 1, ..Finding::default() };
        if let Some(model) = &self.settings.model {
            let assessment = model.assess(row)?;
            finding.verdict = Verdict::of(assessment.score);
            (finding.score, finding.class) = (Some(assessment.score), assessment.class);
        }
        if finding.verdict.is_flagged() {
            finding.warning = Some(Point::default());
            finding.evidence.push(Evidence::new(
                EvidenceKind::ModelWarning,
                None,
                "Its features resemble ransomware's".into(),
            ));
        }
        finding.risk = Risk::of(&finding);
        Ok(finding)
    }
}
