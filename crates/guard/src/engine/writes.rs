//! Follows a file from being opened for writing until its last writer closes it.

use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forestall_trace::{Change, Content, Op};

use super::families::MEMORY;
use super::ledger::{Deed, Entry, Outcome};
use super::opens::Open;
use super::originals::{Original, Stamp, stamp};
use super::{Engine, text};
use crate::sensor::folders::KERNELS_OWN;
use crate::sensor::processes::Process;
use crate::sensor::volumes::measure;
use crate::sys::handle::FileId;
use crate::vault::Receipt;

/// Open files are looked at after one second, then at doubling intervals up to this.
const MAX_INTERVAL: Duration = Duration::from_secs(8);

/// The time that looking at open files may take at once.
const LOOK_BUDGET: Duration = Duration::from_millis(20);

/// A family's latest writes that are looked at before its next open.
const LATEST_WRITES: usize = 4;

/// How many new files are compared with the one that was read before them.
const WRITES_PER_SOURCE: usize = 16;

/// Names of which it is remembered which file they stood for.
const MAX_NAMES: usize = 14_000;

/// A file that is open for writing.
pub(super) struct Writing {
    pub process: Arc<Process>,
    pub path: PathBuf,
    /// Its inode, if the detector would take its path for another file's, or ignore it.
    disguised: Option<u64>,
    before: Option<Content>,
    /// Its entry in the ledger and its copy, unless it is new.
    original: Option<(u64, Arc<Receipt>)>,
    /// What the family read last, and so may be making this file from.
    source: Option<FileId>,
    opened_as: Stamp,
    seen_as: Stamp,
    reported: bool,
    writers: u32,
    /// The opens that its writer has made since.
    opens_since: u32,
    since: Instant,
    looked: Instant,
}

impl Writing {
    /// For a file that was empty or not there.
    fn new(process: &Arc<Process>, path: PathBuf) -> Writing {
        let (process, now) = (process.clone(), Instant::now());
        let (disguised, original, source, opened_as, seen_as, reported, opens_since) = Default::default();
        let before = Some(Content::Empty);
        Writing {
            process,
            path,
            disguised,
            before,
            original,
            source,
            opened_as,
            seen_as,
            reported,
            writers: 1,
            opens_since,
            since: now,
            looked: now,
        }
    }

    /// For a new file whose open was not seen, so that its close may have been missed as well.
    pub fn unseen(process: &Arc<Process>, path: PathBuf) -> Writing {
        Writing { writers: 0, ..Writing::new(process, path) }
    }
}

impl Engine {
    /// Starts to follow a write. Returns the copy that must be made before the file may be changed.
    pub(super) fn begin_write(&mut self, open: &Open) -> Option<Arc<Receipt>> {
        let outcome = self.look_at(&open.id, false);
        let earlier = self.writing.remove(&open.id).inspect(|earlier| self.conclude(earlier, outcome));
        let mut writing = Writing::new(&open.process, open.path.clone());
        writing.writers += earlier.map_or(0, |earlier| earlier.writers);
        (writing.opened_as, writing.seen_as) = (stamp(&open.metadata), stamp(&open.metadata));

        let family = self.families.of(&open.process);
        family.writes_since_read += 1;
        let is_recent = family.writes_since_read <= WRITES_PER_SOURCE;
        writing.source = family.latest_read.clone().filter(|source| is_recent && *source != open.id);
        family.latest_writes.truncate(LATEST_WRITES - 1);
        family.latest_writes.push_front(open.id.clone());

        let is_reused = self.is_name_reused(open);
        if self.is_worth_keeping(open) {
            let Original { content, copy, copy_age } = self.original_of(open);
            let inode = open.metadata.ino();
            let stray = (!self.parts.folders.is_name_of(&open.path, &open.metadata)).then_some(inode);
            let is_ignored = || {
                KERNELS_OWN.iter().any(|own| open.path.starts_with(own))
                    || self.policy.excludes(&text(&open.path))
            };
            writing.before = content;
            writing.disguised = (is_reused || stray.is_some() && is_ignored()).then_some(inode);
            let entry =
                Entry::new(&open.process, &open.id, open.path.clone(), Deed::Overwritten(Outcome::Pending));
            let linked = stray.is_some() || open.metadata.nlink() > 1;
            let entry = Entry { stray, linked, copy: Some(copy.clone()), copy_age, ..entry };
            writing.original = Some((self.ledger.add(entry, &self.families), copy));
        }
        // A file that it made itself is its own under any name, as when it wipes an older version of a key.
        if self.fresh.get(&open.id).is_some_and(|fresh| fresh.is_made_by(&open.process)) {
            let change = Change { existed: Some(false), before: None, after: Some(Content::Empty) };
            self.emit(&open.process, Op::Create { path: text(&writing.path), change });
        }
        self.parts.folders.mark_written(open.file);
        let copy = writing.original.as_ref().map(|(_, copy)| copy.clone());
        self.writing.insert(open.id.clone(), writing);
        copy
    }

    /// Whether another file was written under this name. Links, mounts and renames let any number share one.
    fn is_name_reused(&mut self, open: &Open) -> bool {
        if self.written_as.len() >= MAX_NAMES {
            self.written_as.clear();
        }
        let hasher = self.written_as.hasher();
        let (name, file) = (hasher.hash_one(open.path.as_os_str()), hasher.hash_one(&open.id));
        let first = self.written_as.entry(name).or_insert(file);
        if open.is_new {
            *first = file;
        }
        *first != file
    }

    /// One of a file's writers has closed it.
    pub(super) fn end_write(&mut self, file: &FileId) {
        let Some(writing) = self.writing.get_mut(file) else {
            return;
        };
        writing.writers = writing.writers.saturating_sub(1);
        let is_last = writing.writers == 0;
        let outcome = self.look_at(file, is_last);
        let Some(writing) = self.writing.get(file) else {
            return;
        };
        self.families.closed(
            &writing.process,
            file,
            writing.reported && writing.before == Some(Content::Empty),
        );
        if is_last && let Some(writing) = self.writing.remove(file) {
            self.conclude(&writing, outcome);
        }
    }

    /// A file was deleted while it was open.
    pub(super) fn abandon_write(&mut self, file: &FileId) {
        self.look_at(file, false);
        if let Some(writing) = self.writing.remove(file) {
            // What was last written to it is unknown.
            self.conclude(&writing, Outcome::Unclear);
            self.families.closed(&writing.process, file, false);
        }
    }

    fn conclude(&mut self, writing: &Writing, outcome: Outcome) {
        if let Some((entry, _)) = writing.original.as_ref().filter(|_| !writing.reported) {
            self.ledger.settle(*entry, outcome);
        }
    }

    /// Looks at what a process has written but not closed: often at first, then ever more rarely.
    pub(super) fn look_at_files_of(&mut self, process: &Arc<Process>) {
        let Some(family) = self.families.get(process) else {
            return;
        };
        let mut due = Vec::new();
        for file in &family.latest_writes {
            if let Some(writing) =
                self.writing.get_mut(file).filter(|writing| writing.process.id == process.id)
            {
                writing.opens_since = writing.opens_since.saturating_add(1);
                due.extend(writing.opens_since.is_power_of_two().then(|| file.clone()));
            }
        }
        due.iter().for_each(|file| _ = self.look_at(file, false));
    }

    /// Looks at the files that stay open, since a writer need never close them.
    pub(super) fn look_at_open_files(&mut self) {
        let is_due = |writing: &Writing| {
            writing.looked.elapsed() >= (writing.looked - writing.since).min(MAX_INTERVAL)
        };
        let due = self.writing.iter().filter(|(_, writing)| is_due(writing));
        let mut due: Vec<_> = due.map(|(file, writing)| (writing.looked, file.clone())).collect();
        due.sort_unstable_by_key(|(looked, _)| *looked);
        let begun = Instant::now();
        for (_, file) in due.iter().take_while(|_| begun.elapsed() < LOOK_BUDGET) {
            let Some(writing) = self.writing.get(file) else {
                continue;
            };
            // The kernel merges a process's closes into one notice, so the count can stay too high.
            let age = writing.since.elapsed();
            let is_left_over =
                writing.writers == 0 && age > MAX_INTERVAL || age > MEMORY && !writing.process.id.is_alive();
            let outcome = self.look_at(file, false);
            if is_left_over && let Some(writing) = self.writing.remove(file) {
                self.conclude(&writing, outcome);
            }
        }
    }

    /// Measures a file that is being written. Until it is finished, only an unreadable result is reported.
    pub(super) fn look_at(&mut self, file: &FileId, finished: bool) -> Outcome {
        let Some(writing) = self.writing.get_mut(file) else {
            return Outcome::Unchanged;
        };
        writing.looked = Instant::now();
        let opened =
            self.parts.folders.volumes.open(file).and_then(|opened| Ok((stamp(&opened.metadata()?), opened)));
        let Ok((now, opened)) = opened else {
            return Outcome::Unclear;
        };
        self.holds.resize(file, now.0);
        // Writing through a mapping need not change the times, so at first they are not relied on.
        let is_as_seen = std::mem::replace(&mut writing.seen_as, now) == now;
        if !finished && (writing.reported || is_as_seen && writing.since.elapsed() > MAX_INTERVAL * 8) {
            return Outcome::Readable;
        }
        let source = match &writing.original {
            Some((_, copy)) if writing.before != Some(Content::Empty) => copy.open(),
            _ => writing.source.as_ref().and_then(|source| self.holds.get(source)?.open_if_about(now.0)),
        };
        let after = measure(&opened, source.as_ref(), !finished);
        let is_opaque = matches!(after, Some(Content::Opaque | Content::Encrypted));
        if now == writing.opened_as && after == writing.before {
            return Outcome::Unchanged;
        }
        let outcome = Outcome::of(writing.before, after);
        if !is_opaque && !finished || is_opaque && writing.reported {
            return outcome;
        }
        let (process, before) = (writing.process.clone(), writing.before);
        let path = match writing.disguised {
            Some(inode) if outcome == Outcome::Harmed => format!("inode {inode}"),
            _ => text(&writing.path),
        };
        let op = Op::Write { path, written: None, change: Change { existed: Some(true), before, after } };
        writing.reported = is_opaque;
        if let Some((entry, _)) = &writing.original {
            self.ledger.settle(*entry, outcome);
        }
        if is_opaque {
            self.families.wrote_opaque(&process);
        }
        self.emit(&process, op);
        if outcome == Outcome::Harmed {
            self.slow_down(&process);
        }
        outcome
    }

    /// Admits a family's next writes one at a time, if the detector holds its latest change against it.
    pub(super) fn slow_down(&mut self, process: &Process) {
        if self.is_doubted(process) {
            self.families.harmed(process);
        }
    }
}
