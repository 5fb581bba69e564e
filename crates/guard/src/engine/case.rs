//! Gathers what one offender changed into its incident.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::ledger::{Deed, Entry, Span};
use crate::NotKept;
use crate::attributes::StoredPath;
use crate::incident::{HarmedFile, Incident, RemovedFolder};
use crate::sensor::processes::Process;
use crate::sys::handle::FileId;
use crate::vault::Vault;

/// An incident whose offender has not been released.
pub(super) struct Case {
    pub incident: Incident,
    /// `None` if the incident is from an earlier run, of which the detector knows nothing.
    pub actor: Option<Arc<Process>>,
    pub span: Span,
    /// The state of the ledger that has been taken into account.
    pub revision: u64,
    pub is_saved: bool,
    pub last_saved: Instant,
    /// Where each file is in the incident.
    positions: HashMap<FileId, usize>,
    /// The hashes of the files' paths.
    paths: HashSet<u64>,
}

impl Case {
    pub fn new(incident: Incident) -> Case {
        let (actor, span, revision, positions, paths) = Default::default();
        let (is_saved, last_saved) = (true, Instant::now());
        let mut case = Case { incident, actor, span, revision, is_saved, last_saved, positions, paths };
        for (position, file) in case.incident.files.iter().enumerate() {
            case.positions.extend(FileId::from_hex(&file.handle).map(|id| (id, position)));
            is_new(&mut case.paths, &file.path);
        }
        case
    }

    pub fn covers(&self, process: &Arc<Process>) -> bool {
        let Incident { actor, client, .. } = &self.incident;
        process.lineage().any(|ancestor| match client {
            Some(_) => ancestor.client == *client,
            None => ancestor.id == *actor,
        })
    }

    /// Adds a change. Of several to one file, the first has the original.
    pub fn add(&mut self, entry: Entry, vault: &Vault) {
        self.is_saved = false;
        if let Deed::RemovedFolder(ownership) = entry.deed {
            return self.incident.folders.push(RemovedFolder { path: entry.path, ownership });
        }
        let Some(file) = self.file_for(&entry) else {
            return;
        };
        if file.stray.is_some() && entry.stray.is_none() {
            (file.path, file.stray) = (entry.path, None);
        }
        file.linked |= entry.linked;
        match (entry.deed, entry.copy) {
            (Deed::Moved { to }, _) => {
                if file.copy.is_none() {
                    file.not_kept = to.is_none().then_some(NotKept::MovedOut);
                }
                file.moved_to = to.map(StoredPath);
            }
            _ if file.copy.is_some() => {}
            (_, None) => file.not_kept = Some(NotKept::Unread),
            (_, Some(copy)) => {
                vault.pin(copy.id);
                (file.copy, file.not_kept) = (Some(copy.id), None);
                file.copy_age = entry.copy_age.map(|age| age.as_secs_f64().ceil() as u64);
            }
        }
    }

    /// The record that a change belongs to. `None` if it only befell what took a harmed file's place.
    fn file_for(&mut self, entry: &Entry) -> Option<&mut HarmedFile> {
        let files = &mut self.incident.files;
        let is_new_name = entry.stray.is_none() && is_new(&mut self.paths, &entry.path);
        let added = match self.positions.get(&entry.file) {
            Some(&position) => {
                let known = &files[position];
                let was_moved_here = known.moved_to.as_ref().is_some_and(|to| to.0 == entry.path);
                if !is_new_name || was_moved_here || known.stray.is_some() {
                    return Some(&mut files[position]);
                }
                // Another name of the same file has the same original.
                HarmedFile { moved_to: None, ..known.clone() }
            }
            None if is_new_name || entry.stray.is_some() || entry.is_suspect() || entry.linked => {
                HarmedFile { handle: entry.file.to_hex(), ..HarmedFile::default() }
            }
            None => return None,
        };
        self.positions.insert(entry.file.clone(), files.len());
        Some(files.push_mut(HarmedFile { path: entry.path.clone(), stray: entry.stray, ..added }))
    }
}

fn is_new(paths: &mut HashSet<u64>, path: &Path) -> bool {
    paths.insert(paths.hasher().hash_one(path))
}
