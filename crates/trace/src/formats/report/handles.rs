//! The path behind each of a process's open handles. Older monitors name only the handle in a write.

use foldhash::HashMap;

/// Room for some 400,000 open files, after which all are forgotten. Closed handles' numbers are used again.
const MAX_BYTES: usize = 64 << 20;

/// What an entry takes besides its path.
const ENTRY_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Handles {
    paths: HashMap<u64, String>,
    bytes: usize,
}

impl Handles {
    pub(super) fn path(&self, handle: Option<u64>) -> Option<&String> {
        self.paths.get(&handle?)
    }

    /// Notes what a handle stands for from now on, if anything.
    pub(super) fn set(&mut self, handle: Option<u64>, path: Option<&String>) {
        let Some(handle) = handle else { return };
        self.bytes -= self.paths.remove(&handle).map_or(0, |old| old.len() + ENTRY_BYTES);
        if self.bytes > MAX_BYTES {
            *self = Handles::default();
        }
        if let Some(path) = path {
            self.bytes += path.len() + ENTRY_BYTES;
            self.paths.insert(handle, path.clone());
        }
    }
}
