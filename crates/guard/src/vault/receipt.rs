//! What the engine holds in place of a copy.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use super::shelf::{Shelf, Slot, Stage, Worth};
use super::{NotKept, Vault, label};

/// The longest that an open waits for its copy, even one that is getting on.
const DEADLINE: Duration = Duration::from_secs(10);

/// A thread that makes the copies that it is sent.
type Copier = Sender<(Arc<Vault>, u64)>;

thread_local! {
    /// Each waiting thread has its own, and leaves it behind if it gets stuck on the disk.
    static COPIER: Cell<Option<Copier>> = const { Cell::new(None) };
}

/// Stands for a copy, finished or not. A harmless copy is dropped with its receipt.
pub(crate) struct Receipt {
    pub id: u64,
    pub(super) vault: Arc<Vault>,
}

impl Receipt {
    /// Returns when the copy is made, or is given up.
    pub fn wait(&self) {
        let (vault, id, begun) = (&self.vault, self.id, Instant::now());
        let is_pending = |shelf: &Shelf| {
            shelf.slots.get(&id).is_some_and(|slot| matches!(slot.stage, Stage::Waiting(_) | Stage::Copying))
        };
        if !is_pending(&vault.shelf()) {
            return;
        }
        let copier = COPIER.take().or_else(start_copier);
        if copier.as_ref().is_none_or(|copier| copier.send((vault.clone(), id)).is_err()) {
            vault.make(id);
        }
        let mut shelf = vault.shelf();
        while is_pending(&shelf) {
            if shelf.is_stalled() || begun.elapsed() > DEADLINE {
                shelf.advance(id, Stage::Failed(NotKept::Stalled));
                return;
            }
            let Ok(woken) = vault.finished.wait_timeout(shelf, Duration::from_millis(100)) else {
                return;
            };
            shelf = woken.0;
        }
        COPIER.set(copier);
    }

    /// Says whether the change that the copy was made for did no harm.
    pub fn set_harmless(&self, harmless: bool) {
        self.vault.shelf().value(self.id, if harmless { Worth::Harmless } else { Worth::Doubtful });
    }

    /// Opens the copy, if it is there and its disk responds.
    pub fn open(&self) -> Option<File> {
        let shelf = self.vault.shelf();
        let is_there = matches!(shelf.slots.get(&self.id)?.stage, Stage::Kept) && !shelf.is_stalled();
        drop(shelf);
        let path = is_there.then(|| label::content_path(&self.vault.path, self.id))?;
        File::options().read(true).custom_flags(libc::O_NOATIME).open(path).ok()
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let mut shelf = self.vault.shelf();
        let is_useless = |slot: &Slot| match slot.worth {
            Worth::Harmless => true,
            Worth::Doubtful => matches!(slot.stage, Stage::Failed(_)),
            Worth::Evidence => false,
        };
        if shelf.slots.get(&self.id).is_some_and(is_useless) {
            shelf.discard(self.id);
        }
    }
}

fn start_copier() -> Option<Copier> {
    let (copier, orders): (Copier, _) = mpsc::channel();
    let work = move || orders.iter().for_each(|(vault, id)| _ = vault.make(id));
    std::thread::Builder::new().name("copy".into()).spawn(work).ok().map(|_| copier)
}
