//! The thread that does the guard's writing in order: copies that nobody waits for, and incidents.

use std::fs;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use crate::State;
use crate::incident::Incident;
use crate::reporter::Reporter;
use crate::vault::Vault;

const TIDY_EVERY: Duration = Duration::from_secs(5);
const PURGE_EVERY: Duration = Duration::from_secs(60);

/// Space set aside so that an incident can be recorded on a disk that others have filled.
const BALLAST: usize = 256 << 10;

enum Task {
    Copy(u64),
    Save(Box<Incident>),
    Tidy,
    Done(Sender<()>),
}

/// Takes tasks without ever blocking.
#[derive(Clone)]
pub(crate) struct Clerk(Sender<Task>);

struct Desk {
    state: State,
    vault: Arc<Vault>,
    reporter: Reporter,
    /// Incidents that could not be written yet.
    unsaved: HashMap<String, Incident>,
    /// Copies that a lease has put off.
    leased: Vec<u64>,
    /// The incidents whose copies have been dropped.
    purged: HashSet<String>,
    /// Has the vault written through, by a thread that may take its time.
    sync: SyncSender<()>,
}

impl Clerk {
    pub fn start(state: State, vault: Arc<Vault>, reporter: Reporter) -> Clerk {
        let ((sender, tasks), (sync, syncs)) = (mpsc::channel(), mpsc::sync_channel(1));
        let (unsaved, leased, purged) = Default::default();
        let desk = Desk { state, vault: vault.clone(), reporter, unsaved, leased, purged, sync };
        thread::spawn(move || desk.work(&tasks));
        thread::spawn(move || syncs.iter().for_each(|()| vault.sync()));
        Clerk(sender)
    }

    pub fn copy(&self, id: u64) {
        self.0.send(Task::Copy(id)).ok();
    }

    pub fn save(&self, incident: Incident) {
        self.0.send(Task::Save(Box::new(incident))).ok();
    }

    pub fn tidy(&self) {
        self.0.send(Task::Tidy).ok();
    }

    /// A channel that closes when all that was asked so far is done.
    pub fn when_done(&self) -> Receiver<()> {
        let (sign, done) = mpsc::channel();
        self.0.send(Task::Done(sign)).ok();
        done
    }

    /// Waits until all that was asked so far is done, or the disk stalls.
    pub fn catch_up(&self, vault: &Vault, meanwhile: &dyn Fn()) {
        let done = self.when_done();
        while done.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout)
            && !vault.is_stalled()
        {
            meanwhile();
        }
    }
}

impl Desk {
    fn work(mut self, tasks: &Receiver<Task>) {
        let (mut tidied, mut purged) = (Instant::now(), Instant::now());
        self.vault.working(|| fs::write(self.state.run().join("ballast"), vec![0; BALLAST])).ok();
        loop {
            match tasks.recv_timeout(TIDY_EVERY) {
                Ok(Task::Copy(id)) => self.leased.extend((!self.vault.make(id)).then_some(id)),
                Ok(Task::Save(incident)) => self.save(*incident),
                Ok(Task::Tidy) => self.vault.tidy(),
                Ok(Task::Done(_sign)) => self.leased.retain(|&id| !self.vault.make(id)),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            if tidied.elapsed() >= TIDY_EVERY {
                if purged.elapsed() >= PURGE_EVERY {
                    self.purge();
                    purged = Instant::now();
                }
                self.leased.retain(|&id| !self.vault.make(id));
                self.vault.tidy();
                self.unsaved.retain(|_, incident| self.vault.working(|| incident.save(&self.state)).is_err());
                tidied = Instant::now();
            }
        }
    }

    fn save(&mut self, mut incident: Incident) {
        for file in &mut incident.files {
            if let Some(reason) = file.copy.and_then(|id| self.vault.failure(id)) {
                (file.copy, file.not_kept) = (None, Some(reason));
            }
        }
        let write = || self.vault.working(|| incident.save(&self.state));
        let saved = write().or_else(|error| {
            fs::remove_file(self.state.run().join("ballast")).map_err(|_| error).and_then(|()| write())
        });
        self.sync.try_send(()).ok();

        let failed_before = self.unsaved.remove(&incident.id).is_some();
        if let Err(error) = saved {
            if !failed_before {
                self.reporter.warn(format!("cannot record incident {} yet: {error}", incident.id));
            }
            self.unsaved.insert(incident.id.clone(), incident);
        }
    }

    /// Drops the copies of incidents that are dealt with, once they are old or their space is needed.
    fn purge(&mut self) {
        let is_tight =
            self.vault.trouble().is_some() || self.vault.usage().0 > self.vault.limits.max_size() / 2;
        let age = if is_tight { PURGE_EVERY * 10 } else { self.vault.limits.max_age() };
        // Records are read only when one is due: years of them would keep an idle guard busy.
        let is_due = |id: &String| self.state.is_closed_for(id, age) && !self.purged.contains(id);
        if !self.state.incident_ids().is_ok_and(|ids| ids.iter().any(is_due)) {
            return;
        }
        let Ok(incidents) = self.state.recorded_incidents() else {
            return;
        };
        let (spent, open): (Vec<_>, Vec<_>) = incidents.iter().partition(|incident| {
            self.state.is_closed_for(&incident.id, age) && !self.state.has_grown(incident)
        });
        let needed: HashSet<u64> =
            open.into_iter().chain(self.unsaved.values()).flat_map(Incident::copies).collect();
        for incident in spent {
            incident.copies().filter(|id| !needed.contains(id)).for_each(|id| self.vault.discard(id));
            self.purged.insert(incident.id.clone());
        }
    }
}
