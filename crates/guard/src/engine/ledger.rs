//! The recent changes to files that were there before, each with its copy, until they prove harmless.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use forestall_trace::Content;

use super::Engine;
use super::families::{Families, MEMORY};
use crate::attributes::Ownership;
use crate::sensor::processes::Process;
use crate::sys::handle::FileId;
use crate::vault::Receipt;

/// How long a change that looks harmless could still turn out to be part of an attack.
const PROBATION: Duration = Duration::from_secs(15);

/// How far from the harm in time a change may be and still be counted with it.
const MARGIN: Duration = Duration::from_secs(2);

const CAPACITY: usize = 30_000;

/// Of those, the changes that left a file readable. Honest work makes them by the thousand.
const MAX_READABLE: usize = 5_000;

pub(super) enum Deed {
    /// Written in place, or renamed over.
    Overwritten(Outcome),
    /// `suspect` if it was readable, and its family has been writing unreadable files.
    Deleted { suspect: bool },
    /// `None` if it left the guarded folders.
    Moved { to: Option<PathBuf> },
    /// Or renamed.
    RemovedFolder(Ownership),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The file is still open.
    Pending,
    Unchanged,
    Readable,
    /// Empty, too short to tell, or not seen.
    Unclear,
    /// Unreadable, as it was before.
    Opaque,
    /// Unreadable, which it was not before.
    Harmed,
}

impl Outcome {
    pub fn of(before: Option<Content>, after: Option<Content>) -> Outcome {
        match after {
            None | Some(Content::Empty) => Outcome::Unclear,
            Some(after) if after.is_readable() => Outcome::Readable,
            Some(_) if before.is_some_and(Content::is_readable) => Outcome::Harmed,
            Some(_) => Outcome::Opaque,
        }
    }
}

pub(super) struct Entry {
    pub at: Instant,
    pub process: Arc<Process>,
    pub file: FileId,
    pub path: PathBuf,
    /// Its inode, if `path` is not its name in the guarded folders.
    pub stray: Option<u64>,
    /// It has other names than `path`.
    pub linked: bool,
    pub deed: Deed,
    pub copy: Option<Arc<Receipt>>,
    /// The copy is this old, and the file has changed since.
    pub copy_age: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Boxed, since a tree that only grows at its end leaves half of each node empty.
    entries: BTreeMap<u64, Box<Entry>>,
    readable: VecDeque<u64>,
    /// Counts additions and corrections, and numbers the entries.
    pub revision: u64,
}

/// When an attack was seen to do harm, first and last.
pub(super) type Span = Option<(Instant, Instant)>;

impl Entry {
    pub fn new(process: &Arc<Process>, file: &FileId, path: PathBuf, deed: Deed) -> Entry {
        let (process, file) = (process.clone(), file.clone());
        Entry {
            at: Instant::now(),
            process,
            file,
            path,
            stray: None,
            linked: false,
            deed,
            copy: None,
            copy_age: None,
        }
    }

    /// Whether it looks like harm by itself.
    pub fn is_suspect(&self) -> bool {
        matches!(self.deed, Deed::Overwritten(Outcome::Harmed) | Deed::Deleted { suspect: true })
    }

    fn is_amid_opaque_output(&self, families: &Families) -> bool {
        families.get(&self.process).is_some_and(|family| family.run_at(self.at).is_some())
    }

    /// Whether it belongs to an attack by its process, whenever that does its harm.
    fn is_in_doubt(&self, families: &Families) -> bool {
        match self.deed {
            _ if self.process.is_culprit() || self.is_suspect() => true,
            Deed::Overwritten(Outcome::Opaque) => true,
            Deed::Deleted { .. } => self.is_amid_opaque_output(families),
            _ => false,
        }
    }
}

impl Ledger {
    /// Returns the entry's number.
    pub fn add(&mut self, entry: Entry, families: &Families) -> u64 {
        if let (Some(copy), false) = (&entry.copy, matches!(entry.deed, Deed::Overwritten(Outcome::Pending)))
        {
            copy.set_harmless(!entry.is_suspect());
        }
        if self.entries.len() >= CAPACITY {
            // The oldest go, but harm only after all else. Its copies stay in the vault even then.
            let mut ranked: Vec<_> = self
                .entries
                .iter()
                .map(|(&number, entry)| {
                    (u8::from(entry.is_in_doubt(families)) + u8::from(entry.copy.is_some()), number)
                })
                .collect();
            ranked.sort_unstable();
            ranked[..CAPACITY / 4].iter().for_each(|(_, number)| drop(self.entries.remove(number)));
        }
        self.revision += 1;
        self.entries.insert(self.revision, entry.into());
        self.make_room_for(self.revision);
        self.revision
    }

    /// If this change left its file readable, forgets the oldest such change beyond the limit.
    fn make_room_for(&mut self, number: u64) {
        let is_harmless = |entry: &Entry| {
            matches!(entry.deed, Deed::Overwritten(Outcome::Readable | Outcome::Unchanged))
                && !entry.process.is_culprit()
        };
        self.readable.extend(self.entries.get(&number).filter(|entry| is_harmless(entry)).map(|_| number));
        if self.readable.len() > MAX_READABLE
            && let Some(oldest) = self.readable.pop_front()
            && self.entries.get(&oldest).is_some_and(|entry| is_harmless(entry))
        {
            self.entries.remove(&oldest);
        }
    }

    /// Notes what came of a write.
    pub fn settle(&mut self, number: u64, outcome: Outcome) {
        if let Some(entry) = self.entries.get_mut(&number) {
            self.revision += 1;
            entry.deed = Deed::Overwritten(outcome);
            entry
                .copy
                .iter()
                .for_each(|copy| copy.set_harmless(!matches!(outcome, Outcome::Opaque | Outcome::Harmed)));
            self.make_room_for(number);
        }
    }

    /// Takes out the changes that belong to an attack, oldest first, and widens its span.
    ///
    /// A shell or a Samba client also does honest work, which a restore must not undo.
    pub fn take_attack(
        &mut self,
        is_offender: impl Fn(&Arc<Process>) -> bool,
        span: &mut Span,
        families: &Families,
    ) -> Vec<Entry> {
        let mut harmed = HashSet::default();
        for entry in self.entries.values().filter(|entry| is_offender(&entry.process) && entry.is_suspect()) {
            *span = Some(
                span.map_or((entry.at, entry.at), |(first, last)| (first.min(entry.at), last.max(entry.at))),
            );
            harmed.insert(entry.file.clone());
        }
        let is_during = |entry: &Entry| {
            let early = match entry.deed {
                Deed::Overwritten(Outcome::Unchanged) => return false,
                Deed::Overwritten(Outcome::Unclear) => PROBATION,
                Deed::Moved { .. } if harmed.contains(&entry.file) => MARGIN,
                _ => Duration::ZERO,
            };
            span.is_some_and(|(first, last)| entry.at + early >= first && entry.at <= last + MARGIN)
        };
        let belongs =
            |entry: &Entry| is_offender(&entry.process) && (entry.is_in_doubt(families) || is_during(entry));
        self.entries.extract_if(.., |_, entry| belongs(entry)).map(|(_, entry)| *entry).collect()
    }
}

impl Engine {
    /// Forgets the changes that have proved harmless, which drops their copies.
    pub(super) fn expire_changes(&mut self) {
        let max_age = self.parts.vault.limits.max_age();
        let mut entries = std::mem::take(&mut self.ledger.entries);
        entries.retain(|_, entry| {
            let age = entry.at.elapsed();
            let is_needed = match entry.deed {
                Deed::Overwritten(Outcome::Pending) => age < max_age,
                _ if age < PROBATION => true,
                Deed::Overwritten(Outcome::Unclear) if age < MEMORY && self.is_doubted(&entry.process) => {
                    true
                }
                _ if age < MEMORY => entry.is_in_doubt(&self.families),
                // An attacker may wait as long as it likes between two files.
                _ => age < max_age && entry.copy.is_some() && self.is_doubted(&entry.process),
            };
            if !is_needed {
                entry.copy.iter().for_each(|copy| copy.set_harmless(true));
            }
            is_needed
        });
        self.ledger.entries = entries;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensor::processes::Processes;

    #[test]
    fn no_flood_of_other_changes_outgrows_the_ledger_or_pushes_harm_out() {
        let (mut ledger, families) = (Ledger::default(), Families::new(Arc::default()));
        let process = Processes::new(false).presume(2, None);
        let file = FileId::from_hex(&"00".repeat(16)).unwrap();
        let add =
            |ledger: &mut Ledger, deed| ledger.add(Entry::new(&process, &file, "a".into(), deed), &families);
        let harm = add(&mut ledger, Deed::Overwritten(Outcome::Harmed));
        (0..CAPACITY).for_each(|_| _ = add(&mut ledger, Deed::Overwritten(Outcome::Readable)));
        assert_eq!(ledger.entries.len(), MAX_READABLE + 1);
        (0..CAPACITY * 2).for_each(|_| _ = add(&mut ledger, Deed::Deleted { suspect: false }));
        assert!(ledger.entries.len() <= CAPACITY && ledger.entries.contains_key(&harm));
    }
}
