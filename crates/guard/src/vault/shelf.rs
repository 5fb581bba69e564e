//! The vault's books: what it holds, what that is worth, and what goes first. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use super::label::Label;
use super::{NotKept, Source};

/// The disk counts as stalled when no work on it has moved for this long.
const STALL: Duration = Duration::from_secs(2);

/// A copy in doubt may make room for a newer one after this long.
const DOUBT_OUTRANKS: Duration = Duration::from_secs(600);

pub(super) enum Stage {
    Waiting(Box<(Source, Label)>),
    Copying,
    Kept,
    Failed(NotKept),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worth {
    /// The change that it was made for did no harm.
    Harmless,
    Doubtful,
    /// It belongs to an incident, and is never dropped to make room.
    Evidence,
}

pub(super) struct Slot {
    pub stage: Stage,
    pub worth: Worth,
    /// The space that it takes, once that is set aside.
    pub bytes: u64,
    pub made: SystemTime,
}

pub(super) struct Shelf {
    pub slots: BTreeMap<u64, Slot>,
    /// The copies that go first. A full vault need not search for them.
    harmless: BTreeSet<u64>,
    pub next_id: u64,
    pub used: u64,
    /// Copies that hold a descriptor while they wait to be made.
    pub waiting: usize,
    /// Copies that are off the books but still on the disk.
    pub trash: Vec<u64>,
    /// Threads at work on the disk, and when one last got anywhere.
    pub working: usize,
    pub progress: Instant,
    pub failures: u64,
    /// Why the latest copy failed, until one succeeds.
    pub trouble: Option<NotKept>,
    /// The same, until it has been reported.
    pub news: Option<NotKept>,
}

impl Shelf {
    pub fn new(next_id: u64) -> Shelf {
        let (slots, harmless, used, waiting, trash, working, failures, trouble, news) = Default::default();
        let progress = Instant::now();
        Shelf { slots, harmless, next_id, used, waiting, trash, working, progress, failures, trouble, news }
    }

    pub fn is_stalled(&self) -> bool {
        self.working > 0 && self.progress.elapsed() > STALL
    }

    /// Moves a copy on, and returns the stage that it was at.
    pub fn advance(&mut self, id: u64, stage: Stage) -> Option<Stage> {
        let slot = self.slots.get_mut(&id)?;
        let before = std::mem::replace(&mut slot.stage, stage);
        self.waiting -= usize::from(matches!(before, Stage::Waiting(_)));
        match &slot.stage {
            Stage::Waiting(_) => self.waiting += 1,
            Stage::Failed(reason) => {
                self.used -= std::mem::take(&mut slot.bytes);
                self.failures += 1;
                (self.trouble, self.news) = (Some(reason.clone()), Some(reason.clone()));
            }
            Stage::Kept => self.trouble = None,
            Stage::Copying => {}
        }
        Some(before)
    }

    pub fn is_copying(&self, id: u64) -> bool {
        self.slots.get(&id).is_some_and(|slot| matches!(slot.stage, Stage::Copying))
    }

    pub fn discard(&mut self, id: u64) {
        let Some(slot) = self.slots.remove(&id) else {
            return;
        };
        self.harmless.remove(&id);
        self.used -= slot.bytes;
        match slot.stage {
            Stage::Waiting(_) => self.waiting -= 1,
            Stage::Kept => self.trash.push(id),
            Stage::Copying | Stage::Failed(_) => {}
        }
    }

    /// Discards the copy that is least worth its space. False if all are needed.
    pub fn evict(&mut self) -> bool {
        let is_kept = |id: &u64| matches!(self.slots[id].stage, Stage::Kept);
        let harmless = self.harmless.iter().copied().find(is_kept);
        let least = harmless.or_else(|| self.spare_after(DOUBT_OUTRANKS).find(is_kept));
        least.inspect(|&id| self.discard(id)).is_some()
    }

    pub fn expire(&mut self, max_age: Duration) {
        self.spare_after(max_age).collect::<Vec<_>>().into_iter().for_each(|id| self.discard(id));
    }

    /// Says what a copy is worth, unless it is evidence already.
    pub fn value(&mut self, id: u64, worth: Worth) {
        if let Some(slot) = self.slots.get_mut(&id).filter(|slot| slot.worth != Worth::Evidence) {
            slot.worth = worth;
            if worth == Worth::Harmless {
                self.harmless.insert(id)
            } else {
                self.harmless.remove(&id)
            };
        }
    }

    /// The copies of at least this age that are no evidence, oldest first.
    fn spare_after(&self, age: Duration) -> impl Iterator<Item = u64> {
        let now = SystemTime::now();
        let old = self.slots.iter().take_while(move |(_, slot)| slot.made + age < now);
        old.filter(|(_, slot)| slot.worth != Worth::Evidence).map(|(&id, _)| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harmless_copies_go_first_then_old_doubts_and_never_evidence() {
        let mut shelf = Shelf::new(0);
        let slots =
            [(Worth::Evidence, 9000), (Worth::Doubtful, 900), (Worth::Doubtful, 5), (Worth::Harmless, 1)];
        for (id, (worth, age)) in (0..).zip(slots) {
            let made = SystemTime::now() - Duration::from_secs(age);
            shelf.slots.insert(id, Slot { stage: Stage::Kept, worth: Worth::Doubtful, bytes: 1, made });
            shelf.value(id, worth);
            shelf.used += 1;
        }
        while shelf.evict() {}
        assert_eq!((&shelf.trash[..], shelf.used), (&[3, 1][..], 2));
        shelf.expire(Duration::from_secs(1));
        assert_eq!(shelf.slots.keys().collect::<Vec<_>>(), [&0]);
    }
}
