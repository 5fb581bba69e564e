//! Marks every guarded folder and file, and knows the folders' paths.
//!
//! Marks on inodes cost work elsewhere nothing, and they hold for hard links and bind mounts.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, ReadDir};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;

use super::processes::Process;
use super::volumes::Volumes;
use crate::attributes::Ownership;
use crate::sys::fanotify::Group;
use crate::sys::handle::FileId;
use crate::sys::path_to;

const FOLDER_NOTICES: u64 =
    libc::FAN_CREATE | libc::FAN_DELETE | libc::FAN_RENAME | libc::FAN_ATTRIB | libc::FAN_ONDIR;

/// Where no documents lie.
pub(crate) const KERNELS_OWN: [&str; 3] = ["/proc", "/sys", "/dev"];

/// How many entries are marked at a time, so that a large tree holds up no open for long.
const BATCH: usize = 256;

/// The kernel's own limit. Folders can be nested far deeper, and every change would then cost megabytes.
const MAX_PATH: usize = libc::PATH_MAX as usize;

struct Folder {
    /// `None` for a root, whose name is its whole path.
    parent: Option<FileId>,
    name: Box<OsStr>,
    ownership: Ownership,
}

/// A folder whose entries are being marked.
struct Scan {
    id: FileId,
    folder: File,
    entries: ReadDir,
    born: Option<SystemTime>,
    maker: Option<Arc<Process>>,
}

/// A file that was put into a new folder before that could be marked.
pub(crate) struct Found {
    pub file: FileId,
    pub path: PathBuf,
    /// Who made the folder.
    pub maker: Arc<Process>,
}

/// The guarded folders.
pub(crate) struct Folders {
    pub volumes: Volumes,
    pub roots: Vec<PathBuf>,
    /// Folders that could not be guarded, and why.
    pub failures: Vec<(PathBuf, io::Error)>,
    opens: Arc<Group>,
    notices: Arc<Group>,
    known: HashMap<FileId, Folder>,
    unmarked: Vec<(FileId, Option<Arc<Process>>)>,
    scan: Option<Scan>,
    /// The device and inode of the guard's own state, which it leaves out.
    state: (u64, u64),
    limit: usize,
}

impl Scan {
    /// Who made an entry, if the folder is new. What is older than the folder was only moved there.
    fn maker_of(&self, entry: &fs::DirEntry) -> Option<Arc<Process>> {
        self.maker.clone().filter(|_| entry.metadata().is_ok_and(|entry| entry.created().ok() >= self.born))
    }
}

impl Folders {
    pub fn new(opens: Arc<Group>, notices: Arc<Group>, state: &Metadata, limit: usize) -> Folders {
        let (volumes, roots, failures, known, unmarked, scan) = Default::default();
        let state = (state.dev(), state.ino());
        Folders { volumes, roots, failures, opens, notices, known, unmarked, scan, state, limit }
    }

    /// Adds a tree. It is guarded once [`Folders::is_marking`] no longer holds.
    pub fn add_root(&mut self, path: &Path) -> io::Result<()> {
        let folder = File::open(path)?;
        let id = self.volumes.add_mount(&folder, &self.opens)?;
        self.notices.mark(self.volumes.open(&id)?, FOLDER_NOTICES)?;
        self.insert(id, None, path.as_os_str(), &folder.metadata()?, None);
        self.roots.push(path.to_owned());
        Ok(())
    }

    /// Takes note that a folder was made at, or moved to, `name` in `parent`.
    pub fn place(&mut self, id: &FileId, parent: &FileId, name: &OsStr, maker: Option<Arc<Process>>) {
        if let Some(known) = self.known.get_mut(id) {
            (known.parent, known.name) = (Some(parent.clone()), name.into());
        } else if let Ok(metadata) = self.volumes.pin(id).and_then(|pin| pin.metadata()) {
            self.insert(id.clone(), Some(parent.clone()), name, &metadata, maker);
        }
    }

    fn insert(
        &mut self,
        id: FileId,
        parent: Option<FileId>,
        name: &OsStr,
        metadata: &Metadata,
        maker: Option<Arc<Process>>,
    ) {
        if let Some(parent) = &parent
            && self.known.len() >= self.limit
            && !self.known.contains_key(&id)
        {
            let cause = format!("there are more than {} folders; raise --max-folders", self.limit);
            self.failures.push((self.path(parent, name).unwrap_or_default(), io::Error::other(cause)));
        } else if (metadata.dev(), metadata.ino()) != self.state {
            self.known.insert(id.clone(), Folder { parent, name: name.into(), ownership: metadata.into() });
            self.unmarked.push((id, maker));
        }
    }

    /// Takes note that a folder's owner or mode may have changed.
    pub fn refresh(&mut self, id: &FileId) {
        if let (Some(known), Ok(metadata)) =
            (self.known.get_mut(id), self.volumes.pin(id).and_then(|pin| pin.metadata()))
        {
            known.ownership = (&metadata).into();
        }
    }

    pub fn ownership(&self, id: &FileId) -> Option<Ownership> {
        self.known.get(id).map(|folder| folder.ownership)
    }

    pub fn remove(&mut self, id: &FileId) {
        self.known.remove(id);
    }

    pub fn count(&self) -> usize {
        self.known.len()
    }

    /// The path of `name` in a folder, or an [`unnamed`] one if that is too long.
    pub fn path(&self, folder: &FileId, name: &OsStr) -> Option<PathBuf> {
        let (mut names, mut length, mut next) = (vec![name], name.len(), Some(folder));
        while let Some(id) = next {
            let above = self.known.get(id)?;
            length += 1 + above.name.len();
            // This also ends a cycle, which lost notices could leave in the table.
            if length >= MAX_PATH {
                return Some(unnamed(&folder.to_hex(), name));
            }
            names.push(&above.name);
            next = above.parent.as_ref();
        }
        Some(names.iter().rev().collect())
    }

    /// Whether this is the file's name in the guarded folders, rather than a link's or another mount's.
    pub fn is_name_of(&self, path: &Path, file: &Metadata) -> bool {
        // The opener chose the path, and a symbolic link on it could lead to a mount that never answers.
        let how =
            OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        let named = || File::from(openat2(AT_FDCWD, path, how).ok()?).metadata().ok();
        self.roots.iter().any(|root| path.starts_with(root))
            && named().is_some_and(|named| (named.dev(), named.ino()) == (file.dev(), file.ino()))
    }

    /// Gates a file under all its names.
    pub fn mark_file(&self, file: &File) {
        self.opens.mark(file, libc::FAN_OPEN_PERM).ok();
    }

    /// Asks to be told when a file's writers close it.
    pub fn mark_written(&self, file: &File) {
        self.notices.mark(file, libc::FAN_CLOSE_WRITE).ok();
    }

    /// Starts over from the roots, because marks or notices were lost.
    pub fn mark_again(&mut self) {
        let roots = self.known.iter().filter(|(_, folder)| folder.parent.is_none());
        self.unmarked = roots.map(|(id, _)| (id.clone(), None)).collect();
    }

    pub fn is_marking(&self) -> bool {
        self.scan.is_some() || !self.unmarked.is_empty()
    }

    /// Marks a batch of what is still unmarked.
    pub fn mark_some(&mut self) -> Vec<Found> {
        let mut found = Vec::new();
        for _ in 0..BATCH {
            let outcome = if let Some(mut scan) = self.scan.take() {
                let Some(Ok(entry)) = scan.entries.next() else {
                    continue;
                };
                let outcome =
                    self.mark_entry(&scan, &entry, &mut found).map_err(|error| (scan.id.clone(), error));
                self.scan = Some(scan);
                outcome
            } else if let Some((id, maker)) = self.unmarked.pop() {
                self.begin_scan(&id, maker).map_err(|error| (id, error))
            } else {
                break;
            };
            // Whatever has gone meanwhile needs no mark.
            if let Err((folder, error)) = outcome
                && !matches!(
                    error.raw_os_error(),
                    Some(libc::ENOENT | libc::ESTALE | libc::ENOTDIR | libc::ELOOP)
                )
            {
                self.failures.push((self.path(&folder, OsStr::new("")).unwrap_or_default(), error));
            }
        }
        found
    }

    fn begin_scan(&mut self, id: &FileId, maker: Option<Arc<Process>>) -> io::Result<()> {
        let folder = self.volumes.open(id)?;
        self.notices.mark(&folder, FOLDER_NOTICES)?;
        self.opens.mark(&folder, libc::FAN_OPEN_PERM | libc::FAN_EVENT_ON_CHILD)?;
        let born = maker.as_ref().and_then(|_| folder.metadata().ok()?.created().ok());
        self.scan =
            Some(Scan { id: id.clone(), entries: fs::read_dir(path_to(&folder))?, folder, born, maker });
        Ok(())
    }

    fn mark_entry(&mut self, scan: &Scan, entry: &fs::DirEntry, found: &mut Vec<Found>) -> io::Result<()> {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if kind.is_dir() {
            let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
            let folder = File::from(openat(&scan.folder, name.as_os_str(), flags, Mode::empty())?);
            let id = self.volumes.add_subfolder(&folder, &scan.id)?;
            self.insert(id, Some(scan.id.clone()), &name, &folder.metadata()?, scan.maker_of(entry));
        } else if kind.is_file() {
            self.opens.mark_entry(&scan.folder, &name, libc::FAN_OPEN_PERM)?;
            if let Some(maker) = scan.maker_of(entry)
                && let Some(path) = self.path(&scan.id, &name)
            {
                let file = FileId::of(scan.id.volume(), &scan.folder, &name)?;
                found.push(Found { file, path, maker });
            }
        }
        Ok(())
    }
}

/// Stands for a path that is too long or not known. It is relative, so nothing is ever restored to it.
pub(crate) fn unnamed(handle: &str, name: &OsStr) -> PathBuf {
    Path::new("unnamed").join(handle).join(name)
}
