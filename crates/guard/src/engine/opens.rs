//! Answers opens.

use std::fs::{self, File, Metadata};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forestall_trace::Op;

use super::{Engine, Shared, text};
use crate::sensor::folders::unnamed;
use crate::sensor::gate::Keeper;
use crate::sensor::processes::Process;
use crate::sensor::procfs::{self, Intent, Stat};
use crate::sys::handle::FileId;
use crate::sys::path_to;
use crate::vault::Receipt;

/// The longest that an open waits for its turn.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// A waiting open.
pub(super) struct Open<'a> {
    pub file: &'a File,
    pub id: FileId,
    /// The name by which it is opened, in the opener's view of the mounts.
    pub path: PathBuf,
    pub metadata: Metadata,
    pub process: Arc<Process>,
    pub intent: Intent,
    /// This open created it, and `path` is its name in the guarded folders.
    pub is_new: bool,
    /// It had content when the opener's family last opened it, and no write that was seen has removed that.
    pub was_emptied: bool,
}

impl Keeper for Shared {
    fn decide(&self, thread: u32, file: &File) -> bool {
        self.try_to_decide(thread, file).unwrap_or(true)
    }

    fn prepare(&self) {
        if self.notices.queued() > 0
            && let Ok(mut engine) = self.engine.try_lock()
        {
            engine.catch_up();
        }
    }
}

impl Shared {
    fn try_to_decide(&self, thread: u32, file: &File) -> Option<bool> {
        let stat = Stat::of(procfs::process_of(thread));
        // Two guards over one folder would each wait for the other's look at a file.
        if stat
            .as_ref()
            .is_some_and(|stat| Some(&stat.name) == self.name.as_ref() && procfs::is_guard(stat.id.pid))
        {
            return None;
        }
        let metadata = file.metadata().ok()?;
        // Most empty files have just been created, which the notices tell at less cost.
        let intent = (metadata.len() > 0).then(|| Intent::of(thread));

        let mut engine = self.lock();
        engine.handled += 1;
        engine.catch_up();
        let id = engine.parts.folders.volumes.identify(file, &metadata).ok()?;
        // A process of an outer PID namespace has no number here.
        let process = match stat {
            Some(stat) => engine.processes.identify(&stat),
            None => engine.doer(0, &[]),
        };
        let created = engine.fresh.get_mut(&id).and_then(|fresh| fresh.open(&process));
        let is_new = created.is_some();
        let path = created.or_else(|| fs::read_link(path_to(file)).ok());
        let path = path.unwrap_or_else(|| unnamed(&id.to_hex(), "file".as_ref()));
        let intent = match intent {
            _ if is_new => {
                engine.parts.folders.mark_file(file);
                Intent::Write
            }
            Some(intent) => intent,
            None => {
                drop(engine);
                let intent = Intent::of(thread);
                engine = self.lock();
                intent
            }
        };
        if engine.is_exempt(&process)
            || engine.policy.excludes(&text(&path)) && engine.parts.folders.is_name_of(&path, &metadata)
        {
            return None;
        }
        engine.look_at_files_of(&process);

        let begun = Instant::now();
        while intent != Intent::Read
            && engine.case_of(&process).is_none()
            && begun.elapsed() < MAX_WAIT
            && let Err(ends) = engine.families.take_turn(&process, thread, &id)
        {
            engine =
                self.turn_ended.wait_timeout(engine, ends.saturating_duration_since(Instant::now())).ok()?.0;
            engine.catch_up();
        }

        let metadata = file.metadata().ok()?;
        let was_emptied = metadata.len() == 0
            && !engine.writing.contains_key(&id)
            && engine.holds.get(&id).is_some_and(|hold| hold.size > 0 && hold.reading_by(&process).is_some());
        let open = Open { file, id, path, metadata, process, intent, is_new, was_emptied };
        let held = engine.note_read(&open);
        if !engine.may_go_on(&open) {
            return Some(false);
        }
        let kept = (intent != Intent::Read).then(|| engine.begin_write(&open)).flatten();
        drop(engine);
        if held.is_none() && kept.is_none() {
            return Some(true);
        }
        held.iter().chain(&kept).for_each(|copy| copy.wait());
        // Its tree may have been convicted meanwhile.
        Some(self.lock().may_go_on(&open))
    }
}

impl Engine {
    /// Holds the file even if the open is then refused: whoever drives the opener may go on to delete it.
    fn note_read(&mut self, open: &Open) -> Option<Arc<Receipt>> {
        if !self.is_worth_keeping(open) {
            return None;
        }
        self.emit(&open.process, Op::Open { path: text(&open.path) });
        let family = self.families.of(&open.process);
        (family.latest_read, family.writes_since_read) = (Some(open.id.clone()), 0);
        self.hold(&open.id, open.path.clone(), &open.metadata, &open.process)
    }

    /// Even an empty file is, unless it was made a moment ago.
    pub(super) fn is_worth_keeping(&self, open: &Open) -> bool {
        open.metadata.len() > 0 || !self.fresh.contains_key(&open.id)
    }
}
