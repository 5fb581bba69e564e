//! Reaches a path one name at a time, without following any link: the offender may have planted it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, RenameFlags, openat, renameat2};
use nix::sys::stat::{Mode, mkdirat};

use crate::attributes::Ownership;
use crate::sys::handle::{FileId, volume_of};
use crate::sys::path_to;

/// A name in a folder that is held open.
pub(super) struct Place {
    pub folder: File,
    pub name: OsString,
}

/// What to do about a folder that is not there.
pub(super) struct Rebuild<'a> {
    /// Whose it is to be.
    pub ownership: &'a dyn Fn(&Path) -> Ownership,
    /// Whether a link or file that stands in its place may be moved aside.
    pub may_clear: &'a dyn Fn(&Path) -> bool,
}

impl Place {
    /// Finds the place of an absolute path. Its folders must be there unless `rebuild` is given.
    pub fn of(path: &Path, rebuild: Option<&Rebuild>) -> io::Result<Place> {
        let is_plain =
            path.is_absolute() && path.components().skip(1).all(|part| matches!(part, Component::Normal(_)));
        let (Some(parent), Some(name), true) = (path.parent(), path.file_name(), is_plain) else {
            return Err(io::Error::other("its name is not known"));
        };
        let (mut folder, mut reached) = (File::open("/")?, PathBuf::from("/"));
        for name in parent.iter().skip(1) {
            reached.push(name);
            folder = Place { folder, name: name.to_owned() }.enter(&reached, rebuild)?;
        }
        Ok(Place { folder, name: name.to_owned() })
    }

    fn enter(&self, path: &Path, rebuild: Option<&Rebuild>) -> io::Result<File> {
        let rebuild = match (self.open(OFlag::O_DIRECTORY), rebuild) {
            (Err(Errno::ENOENT), Some(rebuild)) => rebuild,
            (Err(Errno::ENOTDIR | Errno::ELOOP), Some(rebuild)) if (rebuild.may_clear)(path) => {
                self.move_aside()?;
                rebuild
            }
            (Err(Errno::ENOTDIR | Errno::ELOOP), _) => {
                return Err(io::Error::new(
                    io::ErrorKind::NotADirectory,
                    format!("{} is no longer a folder", path.display()),
                ));
            }
            (opened, _) => return Ok(opened?),
        };
        mkdirat(&self.folder, self.name.as_os_str(), Mode::S_IRWXU)?;
        let folder = self.open(OFlag::O_DIRECTORY)?;
        // Whoever can write here could have swapped in someone else's folder, to be given it.
        if folder.metadata()?.uid() != 0 || fs::read_dir(path_to(&folder))?.next().is_some() {
            return Err(io::Error::other(format!("{} was replaced meanwhile", path.display())));
        }
        (rebuild.ownership)(path).apply(&folder)?;
        Ok(folder)
    }

    pub fn open(&self, flags: OFlag) -> nix::Result<File> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        openat(&self.folder, self.name.as_os_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from)
    }

    /// A path to it that passes only through the open folder.
    pub fn path(&self) -> PathBuf {
        path_to(&self.folder).join(&self.name)
    }

    /// What is there. A link is described, not followed.
    pub fn metadata(&self) -> Option<Metadata> {
        fs::symlink_metadata(self.path()).ok()
    }

    pub fn has_handle(&self, handle: &str) -> bool {
        is_file(&self.folder, &self.name, handle)
    }

    /// Gives what is here another name in the same folder, and returns that.
    pub fn move_aside(&self) -> io::Result<String> {
        let name = format!("displaced-{:08x}", rand::random::<u32>());
        renameat2(&self.folder, &*self.name, &self.folder, &*name, RenameFlags::RENAME_NOREPLACE)?;
        Ok(name)
    }
}

/// Whether `name` in `folder`, or with an empty name `folder` itself, is the file with this handle.
pub(super) fn is_file(folder: &File, name: &OsStr, handle: &str) -> bool {
    volume_of(folder)
        .and_then(|volume| FileId::of(volume, folder, name))
        .is_ok_and(|id| id.to_hex() == handle)
}

/// Whether the file at `path` is the one with this handle.
pub(super) fn has_handle(path: &Path, handle: &str) -> bool {
    Place::of(path, None).is_ok_and(|place| place.has_handle(handle))
}
