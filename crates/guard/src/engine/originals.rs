//! Keeps the original of a file that is opened for writing.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use forestall_trace::Content;

use super::Engine;
use super::opens::Open;
use crate::attributes::Attributes;
use crate::sensor::volumes::measure;
use crate::vault::label::Label;
use crate::vault::{Receipt, Source};

/// A large file is copied again only after a second for each this many bytes.
const BYTES_PER_SECOND: u64 = 16 << 20;

/// Tells versions of a file apart.
pub(super) type Stamp = (u64, i64, i64, i64, i64);

pub(super) fn stamp(file: &Metadata) -> Stamp {
    (file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
}

/// The latest copy of a file, which the next writer may share.
pub(super) struct LatestCopy {
    copy: Weak<Receipt>,
    of: Stamp,
    taken: Instant,
}

impl LatestCopy {
    pub fn is_in_use(&self) -> bool {
        self.copy.strong_count() > 0
    }
}

/// What a file held before a write.
pub(super) struct Original {
    pub content: Option<Content>,
    pub copy: Arc<Receipt>,
    /// The copy is this old, and the file has changed since.
    pub copy_age: Option<Duration>,
}

impl Engine {
    /// Orders a copy of the file as it is. A recent one serves if the file is large, or has been emptied since.
    pub(super) fn original_of(&mut self, open: &Open) -> Original {
        let (size, now) = (open.metadata.len(), stamp(&open.metadata));
        let content = measure(open.file, None, false);
        if let Some(latest) = self.copies.get(&open.id)
            && let Some(copy) =
                latest.copy.upgrade().filter(|copy| self.parts.vault.failure(copy.id).is_none())
            && let is_emptied = size == 0
            && latest.of.0 > 0
            && (latest.of == now
                || is_emptied
                || latest.taken.elapsed().as_secs() < latest.of.0.min(size) / BYTES_PER_SECOND)
        {
            copy.set_harmless(false);
            // Emptying a file in one open and filling it in the next is still overwriting it.
            let content =
                if is_emptied { copy.open().and_then(|copy| measure(&copy, None, false)) } else { content };
            return Original { content, copy, copy_age: (latest.of != now).then(|| latest.taken.elapsed()) };
        }
        let source = match open.was_emptied {
            true => Err(io::Error::other("it was emptied without being opened")),
            false => open.file.try_clone().map(Source::Open),
        };
        let attributes =
            self.holds.get(&open.id).map_or_else(|| Attributes::from(&open.metadata), |hold| hold.attributes);
        let copy = self.parts.vault.order(source, Label::new(open.path.clone(), size, attributes));
        let latest = LatestCopy { copy: Arc::downgrade(&copy), of: now, taken: Instant::now() };
        self.copies.insert(open.id.clone(), latest);
        Original { content: content.filter(|_| !open.was_emptied), copy, copy_age: None }
    }
}
