//! Starts the guard's parts, keeps them going, and ends them.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forestall_detect::{Policy, VaultLimits};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::clerk::Clerk;
use crate::engine::{Parts, Shared};
use crate::error::about;
use crate::reporter::{Recorder, Reporter};
use crate::sensor::folders::{Folders, KERNELS_OWN};
use crate::sensor::fuse::Fuse;
use crate::sensor::gate::Gate;
use crate::sensor::procfs;
use crate::sys::fanotify::Group;
use crate::sys::process;
use crate::vault::Vault;
use crate::{Action, Error, Report, State, control};

const TICK: Duration = Duration::from_secs(1);

/// After a streak of opens and notices that come this fast, the notices are taken in batches. Waking for each
/// would only slow their source, and every open takes them in anyway.
const BUSY: Duration = Duration::from_micros(300);
const STREAK: u64 = 32;
const NAP: Duration = Duration::from_millis(1);

/// How many folders are guarded unless the settings say otherwise. Any user can make more.
pub const MAX_FOLDERS: usize = 2_000_000;

/// What to guard, and how.
#[derive(Default)]
pub struct Settings {
    /// The trees to protect.
    pub folders: Vec<PathBuf>,
    /// Where the vault and the incidents are kept. It is made if it is missing.
    pub state: PathBuf,
    /// What is done to an offender.
    pub action: Action,
    /// Exclusions and trusted programs.
    pub policy: Arc<Policy>,
    /// The most folders to guard, in place of [`MAX_FOLDERS`].
    pub max_folders: Option<usize>,
    /// The vault's limits.
    pub vault: VaultLimits,
    /// A program and its arguments, which gets each incident's finding on standard input.
    pub on_incident: Vec<String>,
    /// A file to which the events are appended.
    pub record: Option<PathBuf>,
}

/// Guards until the process gets `SIGTERM` or `SIGINT`. The process should exit when this returns.
///
/// It forks, so it must be called before any other thread is started.
pub fn run(settings: Settings, show: impl FnMut(Report) + Send + 'static) -> Result<(), Error> {
    let opens = Arc::new(Group::for_opens().map_err(Error::Fanotify)?);
    // Every opener waits for the guard, so it should not wait for them.
    process::set_niceness(-10).ok();
    // Huge pages would make each thread's first allocation two megabytes.
    nix::sys::prctl::set_thp_disable(true).ok();
    let descriptors = raise_descriptor_limit()?;
    let fuse = Fuse::light(&opens, descriptors)?;
    process::reserve_descriptors(&opens, descriptors);
    process::catch_end_signals()?;

    let roots = roots(&settings.folders)?;
    let notices = Arc::new(Group::for_notices().map_err(Error::Fanotify)?);
    let (state, _lock) = State::claim(&settings.state)?;
    let append = |path: &PathBuf| {
        File::options().append(true).create(true).mode(0o600).open(path).map_err(about(path))
    };
    let recording = settings.record.as_ref().map(append).transpose()?;
    let max_folders = settings.max_folders.unwrap_or(MAX_FOLDERS);
    let mut folders = Folders::new(opens.clone(), notices.clone(), &fs::metadata(state.path())?, max_folders);
    add_roots(&mut folders, &roots, &state)?;

    // A third each for held files, for waiting copies and for the threads at the gate. An open that finds
    // no descriptor free would be refused.
    let share = descriptors.saturating_sub(24 + 2 * roots.len()) / 3;
    let vault =
        Vault::open(&state.vault(), settings.vault, share.max(1)).map_err(state.about(&state.vault()))?;
    let reporter = Reporter::start(settings.on_incident, show);
    let clerk = Clerk::start(state.clone(), vault.clone(), reporter.clone());
    let recorder = recording.map(|file| Recorder::start(file, reporter.clone()));
    let (action, policy) = (settings.action, settings.policy);
    let parts = Parts {
        folders,
        notices: notices.clone(),
        vault: vault.clone(),
        clerk: clerk.clone(),
        reporter: reporter.clone(),
        recorder,
    };
    let shared = Shared::new(parts, &state, action, policy, share.clamp(1, 16_384))?;

    let gate = Gate::start(opens.clone(), (share / 5).clamp(2, 256), shared.clone())?;
    let (asked, writer, store) = (shared.clone(), clerk.clone(), vault.clone());
    control::serve(&state, move |request, asker, still_here| {
        asked.lock().answer(request, asker);
        writer.catch_up(&store, still_here);
        asked.lock().status()
    })?;

    keep_going(&shared, &notices, &gate, &fuse, &reporter);

    notify_systemd("STOPPING=1");
    opens.unmark_all()?;
    let recorder = shared.lock().finish();
    recorder.into_iter().for_each(Recorder::finish);
    clerk.tidy();
    clerk.catch_up(&vault, &|| ());
    reporter.finish();
    Ok(())
}

fn keep_going(shared: &Shared, notices: &Group, gate: &Gate, fuse: &Fuse, reporter: &Reporter) {
    let (mut ticked, mut announced, mut has_fuse) = (Instant::now(), false, true);
    let (mut woke, mut handled, mut streak) = (Instant::now(), 0, 0);
    while !process::asked_to_end() {
        let mut engine = shared.lock();
        engine.catch_up();
        if ticked.elapsed() >= TICK {
            ticked = Instant::now();
            engine.tick();
            // Both watchers hear from the guard only while it can answer opens.
            if !gate.is_jammed() {
                notify_systemd("WATCHDOG=1");
                match fuse.reassure() {
                    Ok(false) => {}
                    Ok(true) => {
                        engine.recover("the guard did not respond for a while, and opens were let through")
                    }
                    Err(_) if std::mem::take(&mut has_fuse) => {
                        reporter.warn(
                            "the fuse process is gone: if the guard hangs now, so will its folders".into(),
                        );
                    }
                    Err(_) => {}
                }
            }
        }
        let is_marking = engine.is_marking();
        if !is_marking && !std::mem::replace(&mut announced, true) {
            engine.warn_of_trouble();
            reporter.report(Report::Guarding(engine.status()));
            notify_systemd("READY=1");
        }
        let new = engine.handled - std::mem::replace(&mut handled, engine.handled);
        let passed = std::mem::replace(&mut woke, Instant::now()).elapsed();
        streak = if BUSY.saturating_mul(new.max(1) as u32) > passed { streak + new } else { 0 };
        drop(engine);
        if is_marking {
            // Lets waiting opens take the lock.
            std::thread::sleep(Duration::from_micros(50));
        } else {
            if streak > STREAK {
                std::thread::sleep(NAP);
            }
            // The gate then takes in the notices at once, and would only have to wait for this thread.
            while gate.is_spinning() && ticked.elapsed() < TICK {
                std::thread::sleep(NAP);
            }
            let until_tick = TICK.saturating_sub(ticked.elapsed()).as_millis() as u16 + 1;
            poll(&mut [PollFd::new(notices.as_fd(), PollFlags::POLLIN)], until_tick).ok();
        }
    }
}

/// The folders' real paths, the outer ones first.
fn roots(folders: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let resolve = |path: &PathBuf| {
        let real = path.canonicalize().and_then(|real| fs::read_dir(&real).map(|_| real));
        real.map_err(|cause| Error::Folder { path: path.clone(), cause })
    };
    let mut roots = folders.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    roots.sort();
    roots.dedup();
    Ok(roots)
}

/// Adds the roots and whatever is mounted inside them.
fn add_roots(folders: &mut Folders, roots: &[PathBuf], state: &State) -> Result<(), Error> {
    for path in roots {
        let added = match path.starts_with(state.path()) {
            true => Err(std::io::Error::other("it is where the state is kept")),
            false => folders.add_root(path),
        };
        added.map_err(|cause| Error::Folder { path: path.clone(), cause })?;
    }
    for (path, _) in procfs::mounts() {
        let is_inside = roots.iter().any(|root| path.starts_with(root)) && !folders.roots.contains(&path);
        let is_left_out =
            path.starts_with(state.path()) || KERNELS_OWN.iter().any(|own| path.starts_with(own));
        if is_inside
            && !is_left_out
            && path.is_dir()
            && let Err(cause) = folders.add_root(&path)
        {
            folders.failures.push((path, cause));
        }
    }
    Ok(())
}

/// Returns how many descriptors the guard may have.
fn raise_descriptor_limit() -> Result<usize, Error> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let limit = hard.min(1 << 16);
    setrlimit(Resource::RLIMIT_NOFILE, limit, hard)?;
    Ok(limit as usize)
}

fn notify_systemd(message: &str) {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else {
        return;
    };
    let address = match socket.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&socket),
    };
    let send = |socket: UnixDatagram| {
        socket.set_nonblocking(true)?;
        socket.send_to_addr(message.as_bytes(), &address?)
    };
    UnixDatagram::unbound().and_then(send).ok();
}
