//! The page of a scan: its only finding, or a table that leads to each of many.

use std::cmp::Reverse;

use forestall_detect::{Failure, Finding, Outcome, Verdict};
use maud::{Markup, html};

use super::finding::{badge, view};
use super::scripted_shell;
use crate::output::inert;
use crate::output::tally::Tally;
use crate::output::text::floored;

/// The table's rows, and how many of them lead to a view. A browser cannot show a page of every size.
const MAX_ROWS: usize = 5000;
const MAX_VIEWS: usize = 500;

/// Collects a scan's outcomes in bounded memory, keeping the worst.
#[derive(Default)]
pub struct Triage {
    findings: Vec<Finding>,
    failures: Vec<Failure>,
    tally: Tally,
}

impl Triage {
    pub fn add(&mut self, outcome: Outcome) {
        self.tally.add(&outcome);
        match outcome {
            Ok(finding) => {
                self.findings.push(finding);
                if self.findings.len() == 2 * MAX_ROWS {
                    self.rank();
                }
            }
            Err(failure) => self.failures.extend((self.failures.len() < MAX_VIEWS).then_some(failure)),
        }
    }

    pub fn page(mut self) -> Markup {
        self.rank();
        match &self.findings[..] {
            [only] => scripted_shell(
                &format!("{}: {}", only.verdict, only.source),
                html! { (self.failures()) (view(only)) },
            ),
            [] => {
                scripted_shell("Nothing judged", html! { h1 { "Nothing could be judged" } (self.failures()) })
            }
            _ => scripted_shell("Triage", self.batch()),
        }
    }

    fn rank(&mut self) {
        // Scores are never negative, so their bits sort as they do.
        self.findings.sort_by_key(|finding| Reverse((finding.verdict, finding.score.map(f32::to_bits))));
        self.findings.truncate(MAX_ROWS);
    }

    fn batch(&self) -> Markup {
        let judged = self.tally.judged();
        let headings = [("Verdict", false), ("Input", false), ("Process", false), ("Why", false)]
            .into_iter()
            .chain(["Score", "Risk", "At event", "Second", "Harmed"].map(|heading| (heading, true)));
        html! {
            .triage #triage {
                h1 { "Triage of " (judged) " traces" }
                ul .figures {
                    @for (verdict, count) in self.tally.by_verdict() {
                        li class=(verdict) { span { (verdict) } strong { (count) } }
                    }
                    li { span { "unreadable" } strong { (self.tally.failures) } }
                }
                @if judged > MAX_VIEWS as u64 {
                    p .caveat {
                        "The table has the worst " (self.findings.len()) ", and the worst " (MAX_VIEWS)
                        " lead to their details. The JSON output has every finding."
                    }
                }
                .card .scroll { table .sortable {
                    thead { tr { @for (heading, is_number) in headings {
                        th .number[is_number] { button type="button" { (heading) } }
                    } } }
                    tbody { @for (index, finding) in self.findings.iter().enumerate() { (row(index, finding)) } }
                } }
                (self.failures())
            }
            @for (index, finding) in self.findings.iter().enumerate().take(MAX_VIEWS) {
                .detail id={ "finding-" (index) } { p { a href="#triage" { "← All traces" } } (view(finding)) }
            }
        }
    }

    fn failures(&self) -> Markup {
        let unlisted = self.tally.failures - self.failures.len() as u64;
        html! { @if !self.failures.is_empty() {
            section .card .failures {
                h2 { "Could not be read" }
                table { @for failure in &self.failures {
                    tr { td .text { (inert(&failure.name)) } td .text .bad { (inert(&failure.error)) } }
                } }
                @if unlisted > 0 { p .muted { "And " (unlisted) " more." } }
            }
        } }
    }
}

fn row(index: usize, finding: &Finding) -> Markup {
    let point = finding.turning_point();
    let process = inert(finding.process.as_deref().unwrap_or_default());
    let name = html! {
        (inert(&finding.source))
        @if let Some(id) = finding.row_id() { " " (inert(id)) }
    };
    html! { tr {
        td data-key=(finding.verdict as usize) { (badge(finding.verdict)) }
        td .text { @if index < MAX_VIEWS { a href={ "#finding-" (index) } { (name) } } @else { (name) } }
        td .clipped title=(process) { (process) }
        td { @if let Some(evidence) = finding.evidence.first() { (evidence.kind) } }
        td .number data-key=[finding.score] { @if let Some(score) = finding.score { (floored(score)) } }
        td .number { @if finding.verdict != Verdict::Insufficient { (finding.risk.score) } }
        td .number { @if let Some(event) = point.and_then(|point| point.event) { (event) } }
        td .number { @if let Some(seconds) = point.and_then(|point| point.seconds) { (format!("{seconds:.1}")) } }
        td .number { @if finding.files_harmed > 0 { (finding.files_harmed) } }
    } }
}
