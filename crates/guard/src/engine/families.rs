//! What each login session, service or client has been doing lately, and whose turn it is to write.
//!
//! Sixteen workers could harm sixteen files before the first is judged. So the first few writes of a burst,
//! and the first few after any harm, are admitted one at a time. A turn that is not used runs out.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::ProcessId;
use crate::sensor::processes::Process;
use crate::sys::handle::FileId;

/// Writes that are admitted one at a time. It is more than a conviction takes.
const TURNS: u8 = 6;
const TURN: Duration = Duration::from_millis(30);
const TURN_AFTER_HARM: Duration = Duration::from_millis(250);

/// A pause of this length ends a burst of writes.
const PAUSE: Duration = Duration::from_secs(2);

/// How long reads and unreadable outputs are remembered.
pub(super) const MEMORY: Duration = Duration::from_secs(600);

/// Beyond this many families, those that are idle and have written nothing unreadable are forgotten.
const CROWD: usize = 10_000;

struct Turn {
    thread: u32,
    file: FileId,
    ends: Instant,
    /// Its file is written and unreadable. Whether that is harm shows when another file is removed.
    awaits_removal: bool,
}

#[derive(Default)]
pub(super) struct Family {
    pub reads: u64,
    pub latest_read: Option<FileId>,
    pub writes_since_read: usize,
    /// The unreadable files that it has written.
    pub outputs: u64,
    /// When it wrote the first and the latest of a run of them.
    pub run: Option<(Instant, Instant)>,
    /// The files that it last opened for writing.
    pub latest_writes: VecDeque<FileId>,
    seen: Option<Instant>,
    wrote: Option<Instant>,
    turn: Option<Turn>,
    turns_left: u8,
    has_harmed: bool,
}

pub(super) struct Families {
    families: HashMap<ProcessId, Family>,
    turn_ended: Arc<Condvar>,
}

impl Families {
    pub fn new(turn_ended: Arc<Condvar>) -> Families {
        Families { families: HashMap::default(), turn_ended }
    }

    pub fn of(&mut self, process: &Process) -> &mut Family {
        let family = self.families.entry(process.family).or_default();
        family.seen = Some(Instant::now());
        family
    }

    pub fn get(&self, process: &Process) -> Option<&Family> {
        self.families.get(&process.family)
    }

    pub fn expire(&mut self) {
        let is_crowded = self.families.len() > CROWD;
        self.families.retain(|_, family| {
            let memory = if is_crowded && family.outputs == 0 { PAUSE } else { MEMORY * 2 };
            family.seen.is_some_and(|seen| seen.elapsed() < memory)
        });
    }

    /// Gives the thread its turn to write, or says until when it is another's.
    pub fn take_turn(&mut self, process: &Process, thread: u32, file: &FileId) -> Result<(), Instant> {
        let (family, now) = (self.of(process), Instant::now());
        if family.wrote.replace(now).is_none_or(|wrote| now - wrote > PAUSE) {
            (family.turns_left, family.has_harmed) = (TURNS, false);
        }
        if let Some(turn) = family.turn.as_ref().filter(|turn| turn.thread != thread && turn.ends > now) {
            return Err(turn.ends);
        }
        family.turn = (family.turns_left > 0).then(|| {
            family.turns_left -= 1;
            let ends = now + if family.has_harmed { TURN_AFTER_HARM } else { TURN };
            Turn { thread, file: file.clone(), ends, awaits_removal: false }
        });
        Ok(())
    }

    /// A written file was closed and judged.
    pub fn closed(&mut self, process: &Process, file: &FileId, awaits_removal: bool) {
        let turn = &mut self.of(process).turn;
        match turn.as_mut().filter(|turn| turn.file == *file) {
            Some(turn) if awaits_removal => turn.awaits_removal = true,
            Some(_) => {
                *turn = None;
                self.turn_ended.notify_all();
            }
            None => {}
        }
    }

    /// A file was deleted or renamed, and that was judged.
    pub fn removed(&mut self, process: &Process) {
        if self.of(process).turn.take_if(|turn| turn.awaits_removal).is_some() {
            self.turn_ended.notify_all();
        }
    }

    pub fn harmed(&mut self, process: &Process) {
        let family = self.of(process);
        (family.turns_left, family.has_harmed) = (TURNS, true);
    }

    pub fn wrote_opaque(&mut self, process: &Process) {
        process.note_opaque_output();
        let (family, now) = (self.of(process), Instant::now());
        family.outputs += 1;
        family.run = Some((family.run_at(now).unwrap_or(now), now));
    }
}

impl Family {
    /// The start of the run of unreadable outputs that was going on at this time.
    pub fn run_at(&self, time: Instant) -> Option<Instant> {
        self.run.filter(|&(first, latest)| first <= time && time <= latest + MEMORY).map(|(first, _)| first)
    }
}
