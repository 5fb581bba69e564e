//! Decides which process answers for a deed, and lets an administrator clear one.

use foldhash::HashSet;

use super::Detector;
use crate::Verdict;
use crate::harm::{Charge, Deed, Harm};
use crate::processes::Id;

/// A worker that starts within this many seconds after a conviction, and does harm within `SOON`, had a part in it.
const ALONGSIDE: f64 = 0.2;
const SOON: f64 = 10.0;

impl Detector {
    /// Enters a deed in the ledgers of its doer and of those that drive it. The lowest to be flagged by it
    /// is the actor.
    pub(super) fn charge(&mut self, Charge { to, by, deed }: &Charge, time: Option<f64>) {
        let program = self.processes.program(*by);
        if self
            .processes
            .lineage(*to)
            .any(|id| self.cases.get(&id).is_some_and(|case| case.released.contains(&program)))
        {
            return;
        }
        self.processes.mark(*to);
        let answerable: Vec<Id> = match (self.convicted_over(*to), deed) {
            (Some(actor), _) => vec![actor],
            // The tracker counts notes for each ancestor itself.
            (None, Deed::Noted { .. }) => vec![*to],
            // Workers cannot shed their parent by waiting before they encrypt.
            (None, Deed::Harmed { harm: Harm::Encrypted, .. }) => self.processes.lineage(*to).collect(),
            (None, _) => self.processes.drivers(*to, time).collect(),
        };
        // What a descendant is flagged for already does not make an actor of its ancestors.
        let mut below = self
            .processes
            .lineage(*by)
            .take_while(|id| id != to)
            .filter_map(|id| self.cases.get(&id))
            .map(|case| Verdict::of(case.ledger.score()))
            .max();
        for id in answerable {
            let before = Verdict::of(self.cases.entry(id).or_default().ledger.score());
            if matches!(deed, Deed::Harmed { harm: Harm::Encrypted, .. }) {
                self.join_accomplices(id, *by, time);
            }
            let case = self.cases.entry(id).or_default();
            case.ledger.record(deed, program, self.now.event);
            let after = Verdict::of(case.ledger.score());
            let accounts_for_it =
                case.is_actor() || after > before && Some(after) > below || !after.is_flagged();
            below = below.max(Some(after));
            if accounts_for_it && case.weigh(self.now) {
                self.flag(id);
                if after == Verdict::Ransomware {
                    return self.clear_ancestors(id, time);
                }
            }
        }
    }

    fn clear_ancestors(&mut self, convicted: Id, time: Option<f64>) {
        for ancestor in self.processes.lineage(convicted).skip(1).filter(|&id| id != convicted) {
            if let [Some(theirs), Some(case)] = self.cases.get_disjoint_mut([&convicted, &ancestor])
                && !case.is_actor()
            {
                case.ledger.forget(&theirs.ledger);
                case.cleared_of = time.map(|time| (convicted, time));
            }
        }
    }

    /// One of several workers may be convicted before the others have begun. When one that was started
    /// alongside it then does the same work, their ancestor answers for both after all.
    fn join_accomplices(&mut self, ancestor: Id, doer: Id, now: Option<f64>) {
        let Some((convicted, then)) = self.cases.get(&ancestor).and_then(|case| case.cleared_of) else {
            return;
        };
        let branch = self.processes.lineage(doer).take_while(|&id| id != ancestor).last();
        let born = branch.and_then(|branch| self.processes.get(branch)?.born);
        let is_alongside =
            born.zip(now).is_some_and(|(born, now)| born < then + ALONGSIDE && now < then + SOON);
        let program = self.processes.program(doer);
        if let [Some(theirs), Some(case)] = self.cases.get_disjoint_mut([&convicted, &ancestor])
            && is_alongside
            && theirs.ledger.programs.contains(&program)
        {
            case.ledger.recall(&theirs.ledger);
        }
    }

    /// Closes the cases of a process and its descendants, and lets the same programs go on under it.
    pub(super) fn release(&mut self, id: Id) {
        let mut programs =
            self.cases.get_mut(&id).map(|case| std::mem::take(&mut case.released)).unwrap_or_default();
        let mut actors = HashSet::default();
        for other in self.processes.take_marked(id) {
            if let Some(case) = self.cases.get_mut(&other) {
                actors.extend(case.is_actor().then_some(other));
                programs.extend(case.close());
            }
        }
        self.processes.mark(id);
        self.cases.entry(id).or_default().released = programs;
        if !actors.is_empty() {
            self.actors.retain(|actor| !actors.contains(actor));
            self.risen.retain(|actor| !actors.contains(actor));
        }
    }
}
