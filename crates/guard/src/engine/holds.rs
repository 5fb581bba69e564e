//! Holds on to the files that were read lately.
//!
//! Nothing can be asked before a file is deleted or renamed over. But it must be read before it can be
//! encrypted, and a pin from that open still leads to the content afterwards.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use forestall_trace::Content;

use super::Engine;
use super::families::MEMORY;
use crate::attributes::Attributes;
use crate::sensor::processes::Process;
use crate::sensor::volumes::{Pin, measure};
use crate::sys::handle::FileId;
use crate::vault::label::Label;
use crate::vault::{Receipt, Source};

/// Files that were copied in place of being held. Their copies stay in the vault beyond this many.
const MAX_COPIED: usize = 20_000;

/// A family that writes one unreadable file for this many that it reads may be about to delete those.
const READS_PER_OUTPUT: u64 = 8;

pub(super) struct Reading {
    pub process: Arc<Process>,
    /// How far its family's counts had got.
    reads: u64,
    outputs: u64,
}

pub(super) enum Grip {
    Pinned(Pin),
    Copied(Arc<Receipt>, Option<Content>),
}

pub(super) struct Hold {
    pub grip: Grip,
    pub path: PathBuf,
    pub attributes: Attributes,
    /// The latest reader, and the latest of another family, so that a backup does not hide an attacker.
    pub readings: [Option<Reading>; 2],
    pub size: u64,
    links: u64,
    since: Instant,
    number: u64,
}

pub(super) struct Holds {
    holds: HashMap<FileId, Box<Hold>>,
    /// By number, which is by age.
    pinned: BTreeMap<u64, FileId>,
    copied: BTreeMap<u64, FileId>,
    /// By the hash of the file's name: a rename does not tell which file it replaced.
    named: BTreeMap<(u64, u64), FileId>,
    next_number: u64,
    capacity: usize,
}

impl Holds {
    pub fn new(capacity: usize) -> Holds {
        let (holds, pinned, copied, named, next_number) = Default::default();
        Holds { holds, pinned, copied, named, next_number, capacity }
    }

    pub fn get(&self, file: &FileId) -> Option<&Hold> {
        self.holds.get(file).map(Box::as_ref)
    }

    pub fn resize(&mut self, file: &FileId, size: u64) {
        self.holds.get_mut(file).into_iter().for_each(|hold| hold.size = size);
    }

    /// Goes on holding a file that has lost a name, if it has another.
    pub fn insert_if_linked(&mut self, file: &FileId, hold: Hold) {
        if let Grip::Pinned(pin) = &hold.grip
            && let Ok(links @ 1..) = pin.metadata().map(|now| now.nlink())
        {
            self.insert(file.clone(), Hold { links, ..hold });
        }
    }

    pub fn insert(&mut self, file: FileId, mut hold: Hold) {
        self.next_number += 1;
        hold.number = self.next_number;
        let by_age = if matches!(hold.grip, Grip::Pinned(_)) { &mut self.pinned } else { &mut self.copied };
        by_age.insert(hold.number, file.clone());
        self.named.insert((self.name_of(&hold.path), hold.number), file.clone());
        self.holds.insert(file, hold.into());
    }

    pub fn take(&mut self, file: &FileId) -> Option<Hold> {
        let hold = self.holds.remove(file)?;
        self.pinned.remove(&hold.number);
        self.copied.remove(&hold.number);
        self.named.remove(&(self.name_of(&hold.path), hold.number));
        Some(*hold)
    }

    pub fn rename(&mut self, file: &FileId, to: &Path) {
        if let Some(hold) = self.take(file) {
            self.insert(file.clone(), Hold { path: to.to_owned(), ..hold });
        }
    }

    /// The held file that was at `path` until another was renamed to it.
    pub fn replaced_at(&self, path: &Path) -> Option<FileId> {
        let name = self.name_of(path);
        let namesakes =
            self.named.range((name, 0)..=(name, u64::MAX)).rev().map(|(_, file)| (file, &self.holds[file]));
        // Under another mount it has another path, so the latest namesakes are all tried.
        let likely = namesakes.enumerate().filter(|(rank, (_, hold))| *rank < 8 || hold.path == path);
        let replaced = likely.filter(|(_, (_, hold))| match &hold.grip {
            Grip::Pinned(pin) => pin.metadata().is_ok_and(|now| now.nlink() < hold.links),
            Grip::Copied(..) => hold.path == path,
        });
        // Several may have been replaced by now, in different folders.
        let shared_end =
            |other: &Path| path.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
        replaced
            .min_by_key(|(_, (_, hold))| Reverse(shared_end(&hold.path)))
            .map(|(_, (file, _))| file.clone())
    }

    fn name_of(&self, path: &Path) -> u64 {
        self.holds.hasher().hash_one(path.file_name().unwrap_or(OsStr::new("")))
    }

    fn oldest(&self, by_age: &BTreeMap<u64, FileId>, capacity: usize, age: Duration) -> Option<FileId> {
        let (_, file) = by_age.first_key_value()?;
        (by_age.len() > capacity || self.holds[file].since.elapsed() > age).then(|| file.clone())
    }
}

impl Engine {
    /// Holds a file that is being opened. Returns a copy that the opener should wait for.
    pub(super) fn hold(
        &mut self,
        file: &FileId,
        path: PathBuf,
        metadata: &Metadata,
        process: &Arc<Process>,
    ) -> Option<Arc<Receipt>> {
        let family = self.families.of(process);
        family.reads += 1;
        let reading = Reading { process: process.clone(), reads: family.reads, outputs: family.outputs };
        let mut attributes = Attributes::from(metadata);
        let (mut pin, mut other) = (None, None);
        if let Some(earlier) = self.holds.take(file) {
            // Its own reading is part of what it does to the file.
            let is_same = |reading: &Reading| reading.process.id == process.id;
            if earlier.attributes.modified == attributes.modified
                && earlier.readings[0].as_ref().is_some_and(is_same)
            {
                attributes.accessed = earlier.attributes.accessed;
            }
            other = earlier
                .readings
                .into_iter()
                .flatten()
                .find(|reading| reading.process.family != process.family);
            if let Grip::Pinned(earlier) = earlier.grip {
                pin = Some(earlier);
            }
        }
        let grip = Grip::Pinned(pin.or_else(|| self.parts.folders.volumes.pin(file).ok())?);
        let (readings, links, since) = ([Some(reading), other], metadata.nlink(), Instant::now());
        self.holds.insert(
            file.clone(),
            Hold { grip, path, attributes, readings, size: metadata.len(), links, since, number: 0 },
        );
        // Whoever causes copies waits for them, or they would pile up.
        self.let_go_of_oldest()?.filter(|(_, reader)| reader.family == process.family).map(|(copy, _)| copy)
    }

    pub(super) fn expire_holds(&mut self) {
        while self.let_go_of_oldest().is_some() {}
        while let Some(file) =
            self.holds.oldest(&self.holds.copied, MAX_COPIED, self.parts.vault.limits.max_age())
        {
            self.holds.take(&file);
        }
    }

    /// Lets go of the oldest pin if it is due. It is copied first if one of its readers is in doubt.
    fn let_go_of_oldest(&mut self) -> Option<Option<(Arc<Receipt>, Arc<Process>)>> {
        let file = self.holds.oldest(&self.holds.pinned, self.holds.capacity, MEMORY)?;
        let hold = self.holds.take(&file)?;
        let Some(reader) = hold.readings.iter().flatten().find(|reading| self.may_delete(reading)) else {
            return Some(None);
        };
        let (reader, before) = (reader.process.clone(), hold.measure());
        let copy = self.copy_held(&hold, &hold.path);
        self.holds.insert(file, Hold { grip: Grip::Copied(copy.clone(), before), ..hold });
        Some(Some((copy, reader)))
    }

    /// Whether the reader's family has since written unreadable files at about the rate at which it reads.
    pub(super) fn may_delete(&self, reading: &Reading) -> bool {
        self.families.get(&reading.process).is_some_and(|family| {
            let outputs = family.outputs.saturating_sub(reading.outputs);
            outputs > 0 && outputs * READS_PER_OUTPUT >= family.reads.saturating_sub(reading.reads)
        })
    }

    /// Has a held file copied, without waiting for it.
    pub(super) fn copy_held(&self, hold: &Hold, path: &Path) -> Arc<Receipt> {
        let pin = match &hold.grip {
            Grip::Pinned(pin) => pin,
            Grip::Copied(copy, _) => return copy.clone(),
        };
        let mut attributes = hold.attributes;
        let size = pin.metadata().map_or(0, |now| {
            attributes.modified = Attributes::from(&now).modified;
            // If a write has cleared the set-id bits since, they must not come back on what it wrote.
            attributes.ownership.mode &= now.mode() | 0o1777;
            now.len()
        });
        let source = pin.0.try_clone().map(|pin| Source::Pinned(Pin(pin)));
        let copy = self.parts.vault.order(source, Label::new(path.to_owned(), size, attributes));
        self.parts.clerk.copy(copy.id);
        copy
    }
}

impl Hold {
    /// The latest reading by a process's family.
    pub fn reading_by(&self, process: &Process) -> Option<&Reading> {
        self.readings.iter().flatten().find(|reading| reading.process.family == process.family)
    }

    pub fn open(&self) -> Option<File> {
        match &self.grip {
            Grip::Pinned(pin) => pin.open().ok(),
            Grip::Copied(copy, _) => copy.open(),
        }
    }

    /// Opens it if a file of this size could be an encrypted form of it.
    pub fn open_if_about(&self, size: u64) -> Option<File> {
        size.checked_sub(self.size).filter(|&growth| growth <= 4096).and_then(|_| self.open())
    }

    pub fn measure(&self) -> Option<Content> {
        match &self.grip {
            Grip::Pinned(pin) => measure(&pin.open().ok()?, None, false),
            Grip::Copied(_, content) => *content,
        }
    }
}
