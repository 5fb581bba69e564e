//! Takes in the notices: what was created, closed, renamed and deleted.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use forestall_trace::{Change, Content, Op};

use super::holds::Hold;
use super::ledger::{Deed, Entry, Outcome};
use super::writes::Writing;
use super::{Engine, text};
use crate::sensor::folders::Found;
use crate::sensor::processes::Process;
use crate::sensor::volumes::measure;
use crate::sys::fanotify::Notice;
use crate::sys::handle::FileId;

/// A file counts as its creator's temporary file for this long.
const FRESH: Duration = Duration::from_secs(10);
const MAX_FRESH: usize = 8192;

const TINY: u64 = 128;

/// A file that was created a moment ago.
pub(super) struct Fresh {
    /// Its creator's pid and its path, until the open that created it reaches the gate.
    unopened: Option<(u32, PathBuf)>,
    creator: Option<Arc<Process>>,
    at: Instant,
}

impl Fresh {
    /// Its path, if this is the open that created it.
    pub fn open(&mut self, process: &Arc<Process>) -> Option<PathBuf> {
        let (_, path) = self.unopened.take_if(|(pid, _)| *pid == process.id.pid)?;
        self.creator = Some(process.clone());
        Some(path)
    }

    pub fn is_made_by(&self, process: &Process) -> bool {
        self.creator.as_ref().is_some_and(|creator| creator.id == process.id)
    }

    pub fn is_recent(&self) -> bool {
        self.at.elapsed() < FRESH
    }
}

impl Engine {
    /// Takes in all that has happened so far, and marks some of what is new.
    pub fn catch_up(&mut self) {
        // A process that keeps the queue full must not keep the lock for ever.
        for _ in 0..128 {
            let notices = self.parts.notices.next_notices(&mut self.notice_buffer);
            self.handled += notices.len() as u64;
            notices.iter().for_each(|notice| self.take_notice(notice));
            if notices.len() < 16 {
                break;
            }
        }
        for found in self.parts.folders.mark_some() {
            self.found(found);
        }
    }

    fn take_notice(&mut self, notice: &Notice) {
        if notice.is(libc::FAN_Q_OVERFLOW) {
            return self.recover("files changed faster than the guard could follow");
        }
        let folders = &mut self.parts.folders;
        let Some(file) = &notice.file else {
            return notice.place.iter().for_each(|(folder, _)| folders.refresh(folder));
        };
        let [path, new_path] = [&notice.place, &notice.new_place]
            .map(|place| place.as_ref().and_then(|(folder, name)| folders.path(folder, name)));
        if notice.is(libc::FAN_ONDIR) {
            return self.take_folder_notice(notice, file, path);
        }
        if let Some(path) = path.as_ref().filter(|_| notice.is(libc::FAN_CREATE)) {
            self.created(notice.pid, file, path);
        }
        if notice.is(libc::FAN_CLOSE_WRITE) {
            self.end_write(file);
        }
        if notice.is(libc::FAN_RENAME) {
            self.renamed(notice.pid, file, path, new_path);
        } else if let Some(path) = path.filter(|_| notice.is(libc::FAN_DELETE)) {
            self.deleted(notice.pid, file, path);
        }
    }

    fn take_folder_notice(&mut self, notice: &Notice, folder: &FileId, path: Option<PathBuf>) {
        let process = self.doer(notice.pid, &[]);
        if let (Some((parent, name)), Some(path), true) = (&notice.place, &path, notice.is(libc::FAN_CREATE))
        {
            self.parts.folders.place(folder, parent, name, Some(process.clone()));
            self.emit(&process, Op::MakeFolder { path: text(path) });
        }
        if let Some(path) = path.filter(|_| notice.is(libc::FAN_DELETE | libc::FAN_RENAME))
            && let Some(ownership) = self.parts.folders.ownership(folder)
        {
            self.ledger
                .add(Entry::new(&process, folder, path, Deed::RemovedFolder(ownership)), &self.families);
        }
        // A folder that is moved out stays guarded, under the name to which its files would be restored.
        if let Some((parent, name)) = &notice.new_place {
            self.parts.folders.place(folder, parent, name, None);
        }
        if notice.is(libc::FAN_DELETE) {
            self.parts.folders.remove(folder);
        }
    }

    fn created(&mut self, pid: u32, file: &FileId, path: &Path) {
        let Ok(pin) = self.parts.folders.volumes.pin(file) else {
            return;
        };
        let Ok(metadata) = pin.metadata() else { return };
        if metadata.len() == 0 && metadata.nlink() == 1 {
            if self.fresh.len() >= MAX_FRESH {
                self.fresh.clear();
            }
            let fresh = Fresh { unopened: Some((pid, path.to_owned())), creator: None, at: Instant::now() };
            self.fresh.insert(file.clone(), fresh);
        } else if let Ok(linked) = pin.open() {
            self.parts.folders.mark_file(&linked);
            // It was written without a name, and then given one. An old file has only traded its name for a link.
            let is_old = metadata.created().is_ok_and(|born| born + FRESH * 6 < SystemTime::now());
            if metadata.nlink() == 1 && !is_old {
                let maker = self.doer(pid, &[]);
                self.found(Found { file: file.clone(), path: path.to_owned(), maker });
            }
        }
    }

    /// A new file whose open did not pass the gate. Its writer may or may not have finished.
    fn found(&mut self, Found { file, path, maker }: Found) {
        let Ok(opened) = self.parts.folders.volumes.open(&file) else {
            return;
        };
        if self.writing.contains_key(&file) || self.is_exempt(&maker) {
            return;
        }
        self.parts.folders.mark_written(&opened);
        self.emit(&maker, Op::Create { path: text(&path), change: Change::existed(false) });
        self.writing.insert(file.clone(), Writing::unseen(&maker, path));
        self.look_at(&file, false);
    }

    fn deleted(&mut self, pid: u32, file: &FileId, path: PathBuf) {
        let process = self.doer(pid, &[file]);
        let hold = self.holds.take(file);
        let is_own = self.fresh.remove(file).is_some_and(|fresh| fresh.is_made_by(&process));
        if self.writing.get(file).is_some_and(|writing| writing.path == path) {
            self.abandon_write(file);
        }
        if self.is_exempt(&process) || self.policy.excludes(&text(&path)) {
            return;
        }
        let amid_output = self.families.of(&process).run_at(Instant::now()).is_some();
        let mut before = None;
        if !is_own || amid_output {
            before = hold.as_ref().and_then(Hold::measure);
            let deed = match &hold {
                // Its ciphertext would have been too short to show.
                Some(hold) if hold.size < TINY && !amid_output => Deed::Overwritten(Outcome::Unclear),
                _ => Deed::Deleted { suspect: amid_output && before.is_some_and(Content::is_readable) },
            };
            // Nothing is lost with a file that its creator never filled or read.
            if hold.is_some() || !is_own {
                self.note_loss(Entry::new(&process, file, path.clone(), deed), hold.as_ref());
            }
        }
        hold.into_iter().for_each(|hold| self.holds.insert_if_linked(file, hold));
        self.emit(
            &process,
            Op::Delete { path: text(&path), change: Change { existed: Some(true), before, after: None } },
        );
        self.after_removal(&process, amid_output && before.is_some_and(Content::is_readable));
    }

    fn renamed(&mut self, pid: u32, file: &FileId, from: Option<PathBuf>, to: Option<PathBuf>) {
        let replaced =
            to.as_deref().and_then(|to| self.holds.replaced_at(to)).filter(|replaced| replaced != file);
        let process = self.doer(pid, &[file, replaced.as_ref().unwrap_or(file)]);
        let replaced = replaced.and_then(|replaced| Some((self.holds.take(&replaced)?, replaced)));
        let moved = self.parts.folders.volumes.pin(file).and_then(|pin| pin.open()).ok();
        if let Some(to) = &to {
            moved.iter().filter(|_| from.is_none()).for_each(|moved| self.parts.folders.mark_file(moved));
            self.writing.entry(file.clone()).and_modify(|writing| writing.path = to.clone());
            self.holds.rename(file, to);
        }
        if self.is_exempt(&process) {
            return;
        }
        let original = replaced.as_ref().and_then(|(hold, _)| hold.open());
        let unfinished = self.writing.contains_key(file);
        let after = moved.and_then(|moved| measure(&moved, original.as_ref(), unfinished));
        let before = replaced.as_ref().and_then(|(hold, _)| hold.measure());
        let mut change = Change { existed: replaced.is_some().then_some(true), before, after };

        let is_opaque = matches!(after, Some(Content::Opaque | Content::Encrypted));
        if is_opaque && (replaced.is_some() || from.is_none()) {
            self.families.wrote_opaque(&process);
        }
        if let (Some((hold, replaced)), Some(to)) = (replaced, &to) {
            let outcome = Outcome::of(before, after);
            self.note_loss(
                Entry::new(&process, &replaced, to.clone(), Deed::Overwritten(outcome)),
                Some(&hold),
            );
        }
        if let Some(from) = from.as_ref().filter(|_| !self.fresh.contains_key(file)) {
            self.ledger.add(
                Entry::new(&process, file, from.clone(), Deed::Moved { to: to.clone() }),
                &self.families,
            );
        }
        let op = match (from, to) {
            (Some(from), Some(to)) => Op::Rename { path: text(&from), to: text(&to), change },
            (Some(from), None) => Op::Delete {
                path: text(&from),
                change: Change { existed: Some(true), before: after, after: None },
            },
            (None, Some(to)) => {
                change.existed.get_or_insert(false);
                Op::Write { path: text(&to), written: None, change }
            }
            (None, None) => return,
        };
        self.emit(&process, op);
        self.after_removal(&process, Outcome::of(before, after) == Outcome::Harmed);
    }

    fn after_removal(&mut self, process: &Arc<Process>, is_suspect: bool) {
        if is_suspect {
            self.slow_down(process);
        }
        self.families.removed(process);
        // An `rm` never comes to the gate.
        self.restrain(process);
    }

    /// Enters a file that is gone in the ledger, with a copy if whoever removed it may have encrypted it.
    fn note_loss(&mut self, mut entry: Entry, hold: Option<&Hold>) {
        if let Some(hold) = hold {
            let mut readings = hold.readings.iter().flatten();
            // What an offender has read is part of its incident, whoever seems to have removed it.
            if let Some(reading) = readings.clone().find(|reading| self.case_of(&reading.process).is_some())
                && self.case_of(&entry.process).is_none()
                && matches!(entry.deed, Deed::Deleted { .. })
            {
                entry.process = reading.process.clone();
            }
            let kin = hold.reading_by(&entry.process);
            if kin.is_some() || readings.any(|reading| self.may_delete(reading)) {
                entry.copy = Some(self.copy_held(hold, &entry.path));
            }
            // The detector goes by paths, and this one was read under another.
            if let Some(reading) = kin.filter(|_| hold.path != entry.path) {
                self.emit(&reading.process, Op::Open { path: text(&entry.path) });
            }
        }
        self.ledger.add(entry, &self.families);
    }

    /// The process behind a notice. An `rm` is often gone before its notice is read, having opened nothing.
    /// It is then taken for a child of whatever still drives the process that last used these files.
    pub(super) fn doer(&mut self, pid: u32, files: &[&FileId]) -> Arc<Process> {
        let found = self.processes.find(pid);
        if let Some(process) = found.as_ref().filter(|process| !process.is_nameless_session()) {
            return process.clone();
        }
        let user = files.iter().find_map(|&file| {
            let reader = self
                .holds
                .get(file)
                .and_then(|hold| hold.readings[0].as_ref())
                .map(|reading| &reading.process);
            reader.or_else(|| self.fresh.get(file)?.creator.as_ref())
        });
        let is_alive = |process: &&Arc<Process>| process.id.is_alive();
        let parent = user.and_then(|user| user.lineage().find(is_alive).or(user.lineage().last())).cloned();
        // A nameless session is taken to serve the client that last used the files.
        let is_anothers = user.is_some_and(|user| user.client.is_some() && !user.is_nameless_session());
        found.filter(|_| !is_anothers).unwrap_or_else(|| self.processes.presume(pid, parent))
    }
}
