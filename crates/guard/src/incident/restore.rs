//! Puts originals back.
//!
//! Whatever is in the way is kept first, and every step can be repeated, so an interrupted run loses nothing.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use nix::fcntl::OFlag;
use serde::Serialize;

use super::place::{Place, Rebuild, has_handle, is_file};
use super::{HarmedFile, Incident};
use crate::attributes::{Attributes, Ownership, StoredPath};
use crate::error::about;
use crate::sensor::folders::unnamed;
use crate::sensor::volumes::Pin;
use crate::state::private_folder;
use crate::sys::handle::{FileId, volume_of};
use crate::sys::path_to;
use crate::vault::label::Label;
use crate::{Error, State, sparse};

/// How to restore.
#[derive(Debug, Default)]
pub struct RestoreOptions {
    /// Change nothing, and tell what would be done.
    pub dry_run: bool,
    /// Leave the guarded folders as they are, and put the originals under this folder.
    pub to: Option<PathBuf>,
}

/// What became of one file.
#[derive(Debug, Serialize)]
pub struct Restoration {
    /// Where the original belongs.
    pub path: StoredPath,
    /// What was done.
    #[serde(flatten)]
    pub outcome: Restored,
}

/// What was done about a file.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Restored {
    /// The original is back.
    Restored {
        /// Where that which was in its place is now.
        displaced: Option<StoredPath>,
    },
    /// The original was there already.
    Intact,
    /// The vault does not have it.
    NotKept {
        /// Why.
        reason: String,
    },
    /// It could not be put back.
    Failed {
        /// Why.
        reason: String,
    },
}

struct Restorer<'a> {
    state: &'a State,
    incident: &'a Incident,
    /// Whose the folders were that the offender removed or renamed.
    folders: HashMap<&'a Path, Ownership>,
    dry_run: bool,
    to: Option<PathBuf>,
}

/// A copy from the vault.
type Original = (Label, File);

impl State {
    /// Gives an incident's files back, with their names, owners, modes, times and extended attributes.
    pub fn restore(&self, incident: &Incident, options: &RestoreOptions) -> Result<Vec<Restoration>, Error> {
        let prepare = |to: &PathBuf| match options.dry_run {
            true => std::path::absolute(to),
            false => private_folder(to).and_then(|()| to.canonicalize()),
        };
        let to = options.to.as_ref().map(|to| prepare(to).map_err(about(to))).transpose()?;
        let folders = incident.folders.iter().rev().map(|folder| (&*folder.path, folder.ownership)).collect();
        let restorer = Restorer { state: self, incident, folders, dry_run: options.dry_run, to };
        let mut seen = HashSet::default();
        let restore = |file: &HarmedFile| {
            let mut path = restorer.destination(file);
            // Several versions, or several files, may have had one name.
            if file.stray.is_none() && !seen.insert(path.clone()) {
                path.add_extension(file.copy.unwrap_or_default().to_string());
            }
            let outcome = restorer
                .restore(file, &path)
                .unwrap_or_else(|error| Restored::Failed { reason: error.to_string() });
            Restoration { path: StoredPath(path), outcome }
        };
        let done: Vec<Restoration> = incident.files.iter().map(restore).collect();
        if !options.dry_run {
            restorer.write_through()?;
        }
        let is_complete = !done.iter().any(|file| matches!(file.outcome, Restored::Failed { .. }));
        if is_complete && !options.dry_run && options.to.is_none() {
            self.write_note(&incident.id, "restored", &incident.files.len().to_string())?;
        }
        Ok(done)
    }
}

impl Restorer<'_> {
    /// Under `--to`, a file keeps its path below the guarded folder if there is only one.
    fn destination(&self, file: &HarmedFile) -> PathBuf {
        let (path, Some(to)) = (&file.path, &self.to) else {
            return file.path.clone();
        };
        match (file.stray, &self.incident.roots[..]) {
            (Some(_), _) => to.join(unnamed(&file.handle, path.file_name().unwrap_or("file".as_ref()))),
            (_, [root]) if let Ok(below) = path.strip_prefix(&root.0) => to.join(below),
            _ => to.join(relative(path)),
        }
    }

    fn restore(&self, file: &HarmedFile, path: &Path) -> io::Result<Restored> {
        let moved =
            file.moved_to.as_ref().filter(|to| to.0 != path).and_then(|to| Place::of(&to.0, None).ok());
        let moved = moved.filter(|moved| moved.has_handle(&file.handle) && self.to.is_none());
        let original = match (file.copy, &file.not_kept) {
            (Some(id), _) => Label::load(&self.state.vault(), id).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => io::Error::other("its copy is not in the vault"),
                _ => error,
            })?,
            (None, Some(reason)) => return Ok(Restored::NotKept { reason: reason.to_string() }),
            (None, None) if moved.is_some() => return self.put_back(file, path, moved, None),
            (None, None) if has_handle(&file.path, &file.handle) || self.to.is_some() => {
                return Ok(Restored::Intact);
            }
            (None, None) => {
                let reason = "it was renamed, and has since been moved or deleted".into();
                return Ok(Restored::NotKept { reason });
            }
        };
        // In mounts of its own an offender can open its file as /etc/passwd. Nothing is put at such a path.
        if self.to.is_none() && (file.stray.is_some() || path.is_relative()) {
            let unknown = || io::Error::other("its name in the guarded folders is not known; use --to");
            return self.mend(file, &original)?.ok_or_else(unknown);
        }
        let outcome = self.put_back(file, path, moved, Some(&original))?;
        let elsewhere = if file.linked && self.to.is_none() { self.mend(file, &original)? } else { None };
        Ok(elsewhere.filter(|_| outcome == Restored::Intact).unwrap_or(outcome))
    }

    /// Gives a name its file back: by renaming it from where it was `moved`, from its copy, or both.
    fn put_back(
        &self,
        file: &HarmedFile,
        path: &Path,
        moved: Option<Place>,
        original: Option<&Original>,
    ) -> io::Result<Restored> {
        let present = Place::of(path, None).and_then(|place| open_regular(&place)).ok();
        if let (Some((label, copy)), Some(present)) = (original, &present)
            && is_identical(copy, present)?
        {
            // Any other file may be planted, and still be open to whoever did that, so it gets no attributes.
            let is_harmed_file = is_file(present, OsStr::new(""), &file.handle);
            if is_harmed_file && !self.dry_run {
                label.apply(present)?;
            }
            let Attributes { ownership, modified, .. } = (&present.metadata()?).into();
            if is_harmed_file
                || (ownership, modified) == (label.attributes.ownership, label.attributes.modified)
            {
                return Ok(Restored::Intact);
            }
        }
        if self.dry_run {
            return Ok(Restored::Restored { displaced: None });
        }

        let owner = original.map(|(label, _)| label.attributes.ownership);
        let place = self.make_way_to(path, owner.or_else(|| Some((&moved.as_ref()?.metadata()?).into())))?;
        let mut displaced = None;
        if let Some(moved) = moved {
            displaced = self.displace(&place, path)?;
            fs::rename(moved.path(), place.path())?;
        }
        if let Some(original) = original {
            displaced = displaced.or(self.displace(&place, path)?);
            put(original, &place, &file.handle)?;
        }
        Ok(Restored::Restored { displaced: displaced.map(StoredPath) })
    }

    /// Writes the original into the harmed file, whatever names it has now. `None` if it has none.
    fn mend(&self, file: &HarmedFile, original: &Original) -> io::Result<Option<Restored>> {
        let find = |id: FileId| {
            let mut roots = self.incident.roots.iter().filter_map(|root| open_folder(&root.0));
            let root = roots.find(|root| volume_of(root).is_ok_and(|volume| volume == id.volume()))?;
            id.open(root, OFlag::O_PATH).ok().map(Pin).filter(Pin::has_name)
        };
        let Some(pin) = FileId::from_hex(&file.handle).and_then(find) else {
            return Ok(None);
        };
        let present = pin.open_patiently()?;
        if is_identical(&original.1, &present)? {
            if !self.dry_run {
                original.0.apply(&present)?;
            }
            return Ok(Some(Restored::Intact));
        }
        if self.dry_run {
            return Ok(Some(Restored::Restored { displaced: None }));
        }
        let kept = self.keep(&present, &unnamed(&file.handle, "file".as_ref()))?;
        fill(original, &File::options().write(true).open(path_to(&present))?)?;
        Ok(Some(Restored::Restored { displaced: Some(StoredPath(kept)) }))
    }

    /// A folder whose mode is not known is closed to all but the file's owner. It may have been private.
    fn make_way_to(&self, path: &Path, file: Option<Ownership>) -> io::Result<Place> {
        const ROOTS_OWN: Ownership = Ownership { uid: 0, gid: 0, mode: 0o700 };
        let ownership = |path: &Path| match self.folders.get(path) {
            _ if self.to.is_some() => ROOTS_OWN,
            Some(recorded) => *recorded,
            None => file.map_or(ROOTS_OWN, |file| Ownership { mode: 0o700, ..file }),
        };
        let may_clear =
            |path: &Path| self.incident.roots.iter().any(|root| path.starts_with(&root.0) && path != root.0);
        Place::of(path, Some(&Rebuild { ownership: &ownership, may_clear: &may_clear }))
    }

    /// Keeps what is at a place now, and says where. Anything but a file is moved aside.
    fn displace(&self, place: &Place, path: &Path) -> io::Result<Option<PathBuf>> {
        let kept = place.metadata().map(|present| match present.is_file() {
            true => self.keep(&open_regular(place)?, path),
            false => Ok(path.with_file_name(place.move_aside()?)),
        });
        kept.transpose()
    }

    /// Copies a file to the incident's folder.
    fn keep(&self, present: &File, path: &Path) -> io::Result<PathBuf> {
        let refusal =
            |error| io::Error::other(format!("what is there now cannot be kept ({error}); use --to"));
        // Each attempt has a folder of its own, so no kept version replaces another.
        let mut attempt = 0;
        loop {
            attempt += 1;
            let kept =
                self.state.note(&self.incident.id, &format!("displaced-{attempt}")).join(relative(path));
            let created = private_folder(kept.parent().unwrap_or(&kept))
                .and_then(|()| File::options().write(true).create_new(true).mode(0o600).open(&kept));
            let copy = match created {
                Err(error) if matches!(error.raw_os_error(), Some(libc::EEXIST | libc::ENOTDIR)) => continue,
                created => created.map_err(refusal)?,
            };
            let copied = sparse::copy(present, &copy, u64::MAX, || true).and_then(|_| copy.sync_all());
            copied.inspect_err(|_| drop(fs::remove_file(&kept))).map_err(refusal)?;
            return Ok(self.state.spell(&kept));
        }
    }

    /// Waits for the disks once, and not for each file. Until then the vault has every original.
    fn write_through(&self) -> Result<(), Error> {
        let roots = self.incident.roots.iter().map(|root| &root.0).filter(|_| self.to.is_none());
        for top in roots.chain(&self.to) {
            open_folder(top)
                .map(nix::unistd::syncfs)
                .transpose()
                .map_err(|errno| about(top)(errno.into()))?;
        }
        Ok(())
    }
}

/// Writes the original into the harmed file itself, which mends its other names too, or else replaces what is there.
fn put(original: &Original, place: &Place, handle: &str) -> io::Result<()> {
    let pin = place.open(OFlag::O_PATH).ok().filter(|pin| is_file(pin, OsStr::new(""), handle));
    if let Some(file) = pin.and_then(|pin| File::options().write(true).open(path_to(&pin)).ok()) {
        return fill(original, &file);
    }
    // The name is the same on every run, so a later run clears away what an interrupted one left.
    let name = format!(".forestall-{}", &handle[handle.len().saturating_sub(32)..]);
    let temporary = Place { folder: place.folder.try_clone()?, name: name.into() };
    fs::remove_file(temporary.path()).ok();
    fill(original, &temporary.open(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?)
        .and_then(|()| fs::rename(temporary.path(), place.path()))
        .inspect_err(|_| drop(fs::remove_file(temporary.path())))
}

fn fill((label, copy): &Original, file: &File) -> io::Result<()> {
    file.set_len(0)?;
    sparse::copy(copy, file, label.size, || true)?;
    label.apply(file)
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn open_folder(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path).ok()
}

/// Opens what is at a place for reading, unless it is a link, a device or a pipe.
fn open_regular(place: &Place) -> io::Result<File> {
    Pin(place.open(OFlag::O_PATH)?).open_patiently()
}

fn is_identical(mut left: &File, mut right: &File) -> io::Result<bool> {
    if left.metadata()?.len() != right.metadata()?.len() {
        return Ok(false);
    }
    left.rewind().and_then(|()| right.rewind())?;
    let [mut left, mut right] = [left, right].map(|file| BufReader::with_capacity(1 << 16, file));
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
