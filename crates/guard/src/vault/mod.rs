//! Keeps originals, within limits of space and of time.
//!
//! Asking for a copy touches no disk. The copy is made by another thread, and whoever waits for it gives up
//! when the disk stalls, so that a broken vault never holds up the files that it is there to protect.

pub(crate) mod label;
mod receipt;
mod shelf;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Instant, SystemTime};

use forestall_detect::VaultLimits;
use serde::{Deserialize, Serialize};

use crate::sensor::volumes::Pin;
use crate::sparse;
use label::Label;
pub(crate) use receipt::Receipt;
use shelf::{Shelf, Slot, Stage, Worth};

const BLOCK: u64 = 4096;

/// Why an original is not in the vault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each has its message")]
pub enum NotKept {
    #[error("it is larger than the vault's limit for one file")]
    TooLarge,
    #[error("the vault is full")]
    Full,
    #[error("the vault's disk is stalled or too slow")]
    Stalled,
    #[error("its copy was dropped to make room, or for its age")]
    Dropped,
    #[error("it was deleted without having been read shortly before")]
    Unread,
    #[error("it was moved out of the guarded folders")]
    MovedOut,
    #[error("it could not be copied ({0})")]
    Failed(String),
}

/// What a copy is made from.
pub(crate) enum Source {
    Open(File),
    /// It is opened when its turn comes, and someone's lease may put that off.
    Pinned(Pin),
}

/// The store of originals.
pub(crate) struct Vault {
    path: PathBuf,
    folder: File,
    pub limits: VaultLimits,
    max_waiting: usize,
    shelf: Mutex<Shelf>,
    finished: Condvar,
}

impl Vault {
    /// Opens a vault with what earlier runs left in it. Up to `max_waiting` copies may hold a descriptor.
    pub fn open(path: &Path, limits: VaultLimits, max_waiting: usize) -> io::Result<Arc<Vault>> {
        let (folder, path) = (File::open(path)?, path.to_owned());
        // Incidents refer to copies by id, so no id may come twice, even after the vault was emptied.
        let mut shelf = Shelf::new(jiff::Timestamp::now().as_microsecond() as u64);
        for id in label::ids(&path)? {
            shelf.next_id = shelf.next_id.max(id + 1);
            let content = fs::metadata(label::content_path(&path, id))?;
            if label::label_path(&path, id).exists() {
                let (bytes, made) =
                    (space_for(content.len().min(content.blocks() * 512)), content.modified()?);
                shelf.slots.insert(id, Slot { stage: Stage::Kept, worth: Worth::Doubtful, bytes, made });
                shelf.used += bytes;
            } else {
                shelf.trash.push(id);
            }
        }
        Ok(Arc::new(Vault {
            path,
            folder,
            limits,
            max_waiting,
            shelf: shelf.into(),
            finished: Condvar::new(),
        }))
    }

    /// Books a copy, which [`Vault::make`] or [`Receipt::wait`] then makes.
    pub fn order(self: &Arc<Vault>, source: io::Result<Source>, label: Label) -> Arc<Receipt> {
        let mut shelf = self.shelf();
        let id = shelf.next_id;
        shelf.next_id += 1;
        shelf.slots.insert(
            id,
            Slot { stage: Stage::Copying, worth: Worth::Doubtful, bytes: 0, made: SystemTime::now() },
        );
        let stage = match source {
            _ if label.size > self.limits.max_file() => Stage::Failed(NotKept::TooLarge),
            _ if shelf.is_stalled() || shelf.waiting >= self.max_waiting => Stage::Failed(NotKept::Stalled),
            Err(error) => Stage::Failed(error.into()),
            Ok(source) => Stage::Waiting(Box::new((source, label))),
        };
        shelf.advance(id, stage);
        Arc::new(Receipt { id, vault: self.clone() })
    }

    /// Makes a copy that is still waiting. This blocks for as long as the disk does.
    ///
    /// Returns false if a lease is in the way. The kernel ends that within a minute of this attempt.
    pub fn make(&self, id: u64) -> bool {
        let waiting = {
            let mut shelf = self.shelf();
            let is_waiting = shelf.slots.get(&id).is_some_and(|slot| matches!(slot.stage, Stage::Waiting(_)));
            is_waiting.then(|| shelf.advance(id, Stage::Copying)).flatten()
        };
        let Some(Stage::Waiting(order)) = waiting else {
            return true;
        };
        let (source, label) = *order;
        let source = match source {
            Source::Open(file) => Ok(file),
            Source::Pinned(pin) => match pin.open() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let mut shelf = self.shelf();
                    if shelf.is_copying(id) {
                        shelf.advance(id, Stage::Waiting(Box::new((Source::Pinned(pin), label))));
                    }
                    return false;
                }
                opened => opened,
            },
        };
        self.working(|| {
            let outcome = source.map_err(NotKept::from).and_then(|source| {
                self.make_room(id, space_for(sparse::data_in(&source, label.size)?))?;
                Ok(label.store(&source, &self.path, id, || self.moved().is_copying(id))?)
            });
            let mut shelf = self.shelf();
            if outcome.is_err() || !shelf.is_copying(id) {
                shelf.trash.push(id);
            }
            // If its opener was let through meanwhile, the copy may be torn.
            if shelf.is_copying(id) {
                shelf.advance(id, outcome.map_or_else(Stage::Failed, |()| Stage::Kept));
            }
        });
        self.finished.notify_all();
        true
    }

    fn make_room(&self, id: u64, bytes: u64) -> Result<(), NotKept> {
        loop {
            let disk = nix::sys::statvfs::fstatvfs(&self.folder).map_err(io::Error::from)?;
            let in_bytes = |blocks| blocks * disk.fragment_size() as u64;
            let room = in_bytes(disk.blocks_available() as u64);
            let needed = bytes + self.limits.reserve(in_bytes(disk.blocks() as u64));
            let mut shelf = self.shelf();
            if shelf.used + bytes <= self.limits.max_size() && needed <= room {
                shelf
                    .slots
                    .get_mut(&id)
                    .filter(|slot| matches!(slot.stage, Stage::Copying))
                    .ok_or(NotKept::Dropped)?
                    .bytes = bytes;
                shelf.used += bytes;
                return Ok(());
            }
            let could_fit = bytes <= self.limits.max_size() && needed <= room + shelf.used;
            if shelf.trash.is_empty() && !(could_fit && shelf.evict()) {
                return Err(NotKept::Full);
            }
            drop(shelf);
            self.empty_trash();
        }
    }

    /// Runs something that touches the vault's disk, so that a stall in it is noticed.
    pub fn working<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut shelf = self.shelf();
        if shelf.working == 0 {
            shelf.progress = Instant::now();
        }
        shelf.working += 1;
        drop(shelf);
        let outcome = work();
        self.moved().working -= 1;
        outcome
    }

    /// Removes the copies that are too old or no longer needed.
    pub fn tidy(&self) {
        self.shelf().expire(self.limits.max_age());
        self.working(|| self.empty_trash());
    }

    fn empty_trash(&self) {
        while let Some(id) = { self.moved().trash.pop() } {
            label::remove(&self.path, id);
        }
    }

    /// Keeps a copy until it is discarded, for an incident.
    pub fn pin(&self, id: u64) {
        self.shelf().value(id, Worth::Evidence);
    }

    pub fn discard(&self, id: u64) {
        self.shelf().discard(id);
    }

    /// Writes all copies through to the disk.
    pub fn sync(&self) {
        nix::unistd::syncfs(&self.folder).ok();
    }

    /// Why a copy will never be there.
    pub fn failure(&self, id: u64) -> Option<NotKept> {
        match self.shelf().slots.get(&id).map(|slot| &slot.stage) {
            None => Some(NotKept::Dropped),
            Some(Stage::Failed(reason)) => Some(reason.clone()),
            Some(_) => None,
        }
    }

    /// The bytes in use, the number of copies, and how many could not be made.
    pub fn usage(&self) -> (u64, usize, u64) {
        let shelf = self.shelf();
        (
            shelf.used,
            shelf.slots.values().filter(|slot| matches!(slot.stage, Stage::Kept)).count(),
            shelf.failures,
        )
    }

    /// What keeps copies from being made just now.
    pub fn trouble(&self) -> Option<NotKept> {
        let shelf = self.shelf();
        if shelf.is_stalled() { Some(NotKept::Stalled) } else { shelf.trouble.clone() }
    }

    /// Why a copy has failed since the last call, or would fail now.
    pub fn take_news(&self) -> Option<NotKept> {
        let mut shelf = self.shelf();
        shelf.news.take().or(shelf.is_stalled().then_some(NotKept::Stalled))
    }

    pub fn is_stalled(&self) -> bool {
        self.shelf().is_stalled()
    }

    fn moved(&self) -> MutexGuard<'_, Shelf> {
        let mut shelf = self.shelf();
        shelf.progress = Instant::now();
        shelf
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().expect("the books are kept without panicking")
    }
}

impl From<io::Error> for NotKept {
    fn from(error: io::Error) -> NotKept {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => NotKept::Full,
            _ => NotKept::Failed(error.to_string()),
        }
    }
}

/// The space that a copy and its label take.
fn space_for(size: u64) -> u64 {
    size.next_multiple_of(BLOCK) + BLOCK
}
