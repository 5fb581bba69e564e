//! The guard's own way to the guarded files, which passes no gate.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

use forestall_trace::Content;
use forestall_trace::content::FileView;
use nix::fcntl::OFlag;

use crate::sys::fanotify::Group;
use crate::sys::handle::{self, FileId, VolumeId};
use crate::sys::path_to;

/// The guarded file systems.
#[derive(Default)]
pub(crate) struct Volumes(Vec<Volume>);

struct Volume {
    device: u64,
    id: VolumeId,
    /// A private mount, whose opens the gate ignores.
    mount: File,
}

/// Keeps a file's content in existence after its last name is gone.
///
/// It is not an open in the usual sense, so it breaks no lease and keeps nobody from taking one.
pub(crate) struct Pin(pub File);

impl Volumes {
    /// Adds the file system that `folder` is on.
    pub fn add_mount(&mut self, folder: &File, opens: &Group) -> io::Result<FileId> {
        if self.volume(&folder.metadata()?).is_none() {
            let mount = handle::private_mount(folder)?;
            opens.ignore_mount(&mount)?;
            self.add(folder, mount)?;
        }
        self.identify(folder, &folder.metadata()?)
    }

    /// The id of a folder inside `parent`. On btrfs it may be a volume of its own.
    pub fn add_subfolder(&mut self, folder: &File, parent: &FileId) -> io::Result<FileId> {
        let metadata = folder.metadata()?;
        if self.volume(&metadata).is_none() {
            self.add(folder, self.mount(parent)?.try_clone()?)?;
        }
        self.identify(folder, &metadata)
    }

    fn add(&mut self, folder: &File, mount: File) -> io::Result<()> {
        self.0.push(Volume { device: folder.metadata()?.dev(), id: handle::volume_of(folder)?, mount });
        Ok(())
    }

    pub fn identify(&self, file: &File, metadata: &Metadata) -> io::Result<FileId> {
        FileId::of(self.volume(metadata).ok_or(io::ErrorKind::NotFound)?.id, file, OsStr::new(""))
    }

    pub fn pin(&self, file: &FileId) -> io::Result<Pin> {
        file.open(self.mount(file)?, OFlag::O_PATH).map(Pin)
    }

    /// Opens what is known to be a regular file or a folder.
    pub fn open(&self, file: &FileId) -> io::Result<File> {
        file.open(self.mount(file)?, OFlag::O_NONBLOCK | OFlag::O_NOATIME)
    }

    fn volume(&self, file: &Metadata) -> Option<&Volume> {
        self.0.iter().find(|volume| volume.device == file.dev())
    }

    fn mount(&self, file: &FileId) -> io::Result<&File> {
        let volume = self.0.iter().find(|volume| volume.id == file.volume());
        Ok(&volume.ok_or(io::ErrorKind::NotFound)?.mount)
    }
}

impl Pin {
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    pub fn has_name(&self) -> bool {
        self.metadata().is_ok_and(|file| file.nlink() > 0)
    }

    /// Opens the file, unless it is a device, a pipe or a link, or someone has a lease on it.
    pub fn open(&self) -> io::Result<File> {
        self.open_with(libc::O_NONBLOCK)
    }

    /// Opens it as well, but waits for a lease to end.
    pub fn open_patiently(&self) -> io::Result<File> {
        self.open_with(0)
    }

    fn open_with(&self, flags: i32) -> io::Result<File> {
        if !self.metadata()?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        File::options().read(true).custom_flags(flags | libc::O_NOATIME).open(path_to(&self.0))
    }
}

/// Measures a file, against the one that it was made from if that is at hand.
pub(crate) fn measure(file: &File, source: Option<&File>, unfinished: bool) -> Option<Content> {
    view(file, unfinished, |new| {
        let compared = source.and_then(|old| view(old, false, |old| Content::of_rewrite(old, new)));
        compared.or_else(|| Content::of_file(new))
    })
}

fn view(file: &File, unfinished: bool, measure: impl FnOnce(FileView) -> Option<Content>) -> Option<Content> {
    let read_at = |offset, buffer: &mut [u8]| file.read_at(buffer, offset).unwrap_or(0);
    measure(FileView { size: file.metadata().ok()?.len(), unfinished, read_at: &read_at })
}
