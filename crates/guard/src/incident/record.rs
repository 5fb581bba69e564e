//! What the guard records of an incident.

use std::io;
use std::path::PathBuf;

use forestall_detect::Finding;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::attributes::{Ownership, StoredPath, any_path};
use crate::freezer::Stopped;
use crate::sensor::procfs;
use crate::state::{private_folder, replace};
use crate::{Action, Client, NotKept, ProcessId, State};

pub(super) const VERSION: u32 = 1;
pub(super) const FILE_NAME: &str = "incident.json";

/// One offender, what was done to it, and the files that it changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Incident {
    pub(super) version: u32,
    /// Its name, which starts with the date and time in UTC.
    pub id: String,
    /// When the offender was convicted, in seconds since 1970.
    pub time: i64,
    /// What the guard was set to do to offenders.
    pub action: Action,
    /// The convicted process.
    pub actor: ProcessId,
    /// Whom it served, if it was a Samba session.
    pub client: Option<Client>,
    /// Why it was convicted. `None` if the record could not be written.
    pub finding: Option<Finding>,
    /// The files that it changed, in order.
    pub files: Vec<HarmedFile>,
    /// The actor is one that others depend on, so only what it starts is stopped.
    pub(crate) spared: bool,
    pub(crate) boot: String,
    pub(crate) roots: Vec<StoredPath>,
    pub(crate) stopped: Vec<Stopped>,
    pub(crate) folders: Vec<RemovedFolder>,
}

/// A file that an offender overwrote, deleted or renamed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HarmedFile {
    /// Where it was.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// Its original's number in the vault. A file that was only renamed needs none.
    pub copy: Option<u64>,
    /// Why it cannot be given back.
    pub not_kept: Option<NotKept>,
    /// The copy is this many seconds older than the harm, and lacks the changes made in between.
    pub copy_age: Option<u64>,
    /// What it was renamed to.
    pub moved_to: Option<StoredPath>,
    pub(crate) handle: String,
    /// Its inode, if `path` is not a name in the guarded folders. The offender may have chosen such a path.
    pub(crate) stray: Option<u64>,
    /// It was overwritten while it had other names, under which it may live on.
    pub(crate) linked: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RemovedFolder {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub ownership: Ownership,
}

impl Incident {
    pub(crate) fn begin(action: Action, roots: &[PathBuf]) -> Incident {
        let now = Timestamp::now();
        Incident {
            version: VERSION,
            id: format!("{}-{:04x}", now.strftime("%Y%m%d-%H%M%S"), rand::random::<u16>()),
            time: now.as_second(),
            action,
            boot: procfs::boot(),
            roots: roots.iter().cloned().map(StoredPath).collect(),
            ..Incident::default()
        }
    }

    pub(crate) fn copies(&self) -> impl Iterator<Item = u64> {
        self.files.iter().filter_map(|file| file.copy)
    }

    pub(crate) fn has_stopped(&self, process: ProcessId) -> bool {
        self.stopped.iter().any(|stopped| stopped.process == process)
    }

    pub(crate) fn save(&self, state: &State) -> io::Result<()> {
        let folder = state.incidents_folder().join(&self.id);
        private_folder(&folder)?;
        replace(&folder.join(FILE_NAME), |file| Ok(serde_json::to_writer(file, self)?))
    }
}
