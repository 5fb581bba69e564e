//! Acts on convictions: stops the offender, and keeps its incident up to date.

use std::sync::Arc;
use std::time::Instant;

use forestall_detect::{Finding, Verdict};
use forestall_trace::Op;

use super::Engine;
use super::case::Case;
use super::families::MEMORY;
use super::opens::Open;
use crate::incident::Incident;
use crate::sensor::processes::Process;
use crate::sensor::procfs::{self, Intent};
use crate::sensor::roles::Role;
use crate::{Action, Error, Report, State};

/// A growing incident is written whole each time, so it waits a second for each this many files.
const FILES_PER_SECOND: usize = 5000;

impl Engine {
    /// Takes up the incidents of earlier runs, so that a restart neither frees nor refreezes anyone.
    pub(super) fn reopen_cases(&mut self, state: &State) -> Result<(), Error> {
        let boot = procfs::boot();
        for incident in state.recorded_incidents()? {
            incident.copies().for_each(|id| self.parts.vault.pin(id));
            self.freezer.remove(&incident.id);
            let is_running = incident.boot == boot && incident.actor.is_alive();
            if state.is_released(&incident.id) {
                self.exempt.extend((is_running && !incident.spared).then_some(incident.actor));
            } else if is_running || incident.client.is_some() {
                self.cases.push(Case::new(incident));
            }
        }
        Ok(())
    }

    pub(super) fn case_of(&self, process: &Arc<Process>) -> Option<usize> {
        self.cases.iter().position(|case| case.covers(process))
    }

    pub(super) fn act_on(&mut self, mut finding: Finding) {
        let actor = finding
            .pid
            .filter(|_| finding.verdict == Verdict::Ransomware)
            .and_then(|pid| self.processes.known(pid));
        let Some(actor) = actor else {
            return self.parts.reporter.report(Report::Finding(Box::new(finding)));
        };
        if self.case_of(&actor).is_some() {
            return;
        }
        // When workers were convicted before their parent, all of it is one incident.
        let is_under = |inner: &Arc<Process>| inner.lineage().any(|ancestor| ancestor.id == actor.id);
        let is_recent = |case: &Case| case.span.is_some_and(|(_, last)| last.elapsed().as_secs() < 10);
        let inner =
            self.cases.iter().position(|case| case.actor.as_ref().is_some_and(is_under) && is_recent(case));
        let index = inner.unwrap_or_else(|| {
            self.cases.push(Case::new(Incident::begin(self.action, &self.parts.folders.roots)));
            self.cases.len() - 1
        });
        let case = &mut self.cases[index];
        finding.id = Some(case.incident.id.clone());
        (case.actor, case.revision, case.is_saved) = (Some(actor.clone()), 0, false);
        let incident = &mut case.incident;
        (incident.actor, incident.client) =
            (actor.id, actor.lineage().find_map(|process| process.client.clone()));
        (incident.spared, incident.finding) = (actor.role != Role::Ordinary, Some(finding.clone()));

        self.cases[index].span.get_or_insert((Instant::now(), Instant::now()));
        self.stop(index, &actor);
        self.update_cases();
        self.parts.reporter.incident(finding, self.parts.clerk.when_done());
    }

    /// Stops a process if its tree is convicted, and returns its case.
    pub(super) fn restrain(&mut self, process: &Arc<Process>) -> Option<usize> {
        // All processes of an outer PID namespace have the number 0.
        let index = self.case_of(process).filter(|_| self.action != Action::Alert && process.id.pid != 0)?;
        // Of what a spared shell drives, only the job that comes for the files is stopped.
        let is_in_job =
            |ancestor: &&Arc<Process>| ancestor.role == Role::Ordinary && self.cases[index].covers(ancestor);
        let job = process.lineage().take_while(is_in_job).last().unwrap_or(process).clone();
        self.stop(index, &job);
        self.stop(index, process);
        if !self.cases[index].is_saved {
            self.update_cases();
        }
        Some(index)
    }

    /// Stops an opener whose tree is convicted, and says whether its open may go through.
    pub(super) fn may_go_on(&mut self, open: &Open) -> bool {
        let Some(index) = self.restrain(&open.process) else {
            return true;
        };
        // A frozen process cannot use what it opens. If it is released, an error would send a script on to
        // its `rm`, so only an open that does harm by itself is refused.
        let is_frozen = self.action_for(index, &open.process) == Action::Freeze && self.freezer.has_cgroups();
        is_frozen && (open.intent != Intent::Truncate || open.metadata.len() == 0)
    }

    fn action_for(&self, case: usize, process: &Process) -> Action {
        let incident = &self.cases[case].incident;
        match process.role {
            _ if self.action == Action::Alert => Action::Alert,
            // A frozen session could hold locks that other clients need.
            Role::Session => Action::Kill,
            Role::Shell | Role::Supervisor | Role::Client => Action::Alert,
            // The shell would go on to its next command.
            Role::Ordinary if incident.spared && incident.client.is_none() => Action::Freeze,
            Role::Ordinary => self.action,
        }
    }

    fn stop(&mut self, case: usize, top: &Process) {
        let action = self.action_for(case, top);
        let Case { incident, is_saved, .. } = &mut self.cases[case];
        if action != Action::Alert && !incident.has_stopped(top.id) && top.id.is_alive() {
            let stopped = self.freezer.stop(&incident.id, top.id, action, std::process::id());
            *is_saved &= stopped.is_empty();
            incident.stopped.extend(stopped);
        }
    }

    /// Moves the offenders' changes from the ledger to their incidents, and has those saved.
    pub(super) fn update_cases(&mut self) {
        self.update_cases_if(|_| true);
    }

    /// The same, when nobody is waiting for it.
    pub(super) fn update_cases_in_time(&mut self) {
        self.update_cases_if(|case| {
            case.last_saved.elapsed().as_secs() as usize >= case.incident.files.len() / FILES_PER_SECOND
        });
    }

    fn update_cases_if(&mut self, is_due: impl Fn(&Case) -> bool) {
        for case in &mut self.cases {
            if std::mem::replace(&mut case.revision, self.ledger.revision) != self.ledger.revision {
                let mut span = case.span;
                let entries =
                    self.ledger.take_attack(|process| case.covers(process), &mut span, &self.families);
                case.span = span;
                entries.into_iter().for_each(|entry| case.add(entry, &self.parts.vault));
            }
            if !case.is_saved && is_due(case) {
                (case.is_saved, case.last_saved) = (true, Instant::now());
                let latest = case.actor.as_ref().and_then(|actor| {
                    self.detector.finding_of(actor.described.host.as_deref(), actor.id.pid)
                });
                if let Some(latest) = latest.filter(|latest| latest.verdict == Verdict::Ransomware) {
                    case.incident.finding = Some(Finding { id: Some(case.incident.id.clone()), ..latest });
                }
                self.parts.clerk.save(case.incident.clone());
            }
        }
    }

    /// Forgets the cases whose offenders are long gone. Their incidents stay on the disk.
    pub(super) fn expire_cases(&mut self) {
        self.cases.retain(|Case { incident, span, .. }| {
            let is_recent = span.is_some_and(|(_, last)| last.elapsed() < MEMORY);
            is_recent
                || incident.client.is_some()
                || incident.actor.is_alive()
                || !self.freezer.remove(&incident.id)
        });
    }

    /// Closes a case, and tells the detector that its work is harmless.
    pub(super) fn release(&mut self, id: &str) {
        let Some(index) = self.cases.iter().position(|case| case.incident.id == id) else {
            return;
        };
        let Case { incident, actor, .. } = self.cases.remove(index);
        match &actor {
            Some(actor) => self.emit(actor, Op::Release),
            None => self.exempt.extend((!incident.spared).then_some(incident.actor)),
        }
        // All clients are served by one program, so exempting that would leave this one unwatched for good.
        incident.client.iter().for_each(|client| self.processes.forget_client(client));
    }
}
