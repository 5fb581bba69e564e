//! Gives each waiting open a thread of its own, so that none waits behind another's lease, turn or copy.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::arrivals::Arrivals;
use crate::sys::fanotify::Group;
use crate::sys::process::has_thread;

/// A thread ends when it finds this many others idle.
const SPARE_THREADS: usize = 4;

/// A thread spins once this many opens have come soon after the one before, and each spin that fails cancels as
/// many. So it costs little where it cannot help, as when the opener needs the same core.
const STREAK: usize = 32;

/// Without spinning, the gap between two opens includes waking the opener and then a thread here.
const SOON: Duration = Duration::from_millis(1);

/// Whoever answers the opens.
pub(crate) trait Keeper: Send + Sync {
    /// Decides whether `thread` may open `file`, and returns when its original is safe.
    fn decide(&self, thread: u32, file: &File) -> bool;

    /// Does work that the next open would otherwise wait for.
    fn prepare(&self);
}

/// The threads that answer opens.
pub(crate) struct Gate {
    opens: Arc<Group>,
    arrivals: Arrivals,
    /// With one core, a thread that spins would only keep the opener from running.
    may_spin: bool,
    keeper: Arc<dyn Keeper>,
    idle: AtomicUsize,
    threads: AtomicUsize,
    max_threads: usize,
    taken: AtomicUsize,
}

impl Gate {
    pub fn start(opens: Arc<Group>, max_threads: usize, keeper: Arc<dyn Keeper>) -> io::Result<Arc<Gate>> {
        let arrivals = Arrivals::new(opens.clone())?;
        let may_spin = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        let (idle, threads, taken) = Default::default();
        let gate = Arc::new(Gate { opens, arrivals, may_spin, keeper, idle, threads, max_threads, taken });
        gate.add_thread()?;
        Ok(gate)
    }

    /// Whether every thread is busy and none has taken an open since the last call.
    pub fn is_jammed(&self) -> bool {
        self.taken.swap(0, SeqCst) == 0 && self.idle.load(SeqCst) == 0 && self.opens.queued() > 0
    }

    /// Whether one of its threads has the keeper prepare for the next open without being woken.
    pub fn is_spinning(&self) -> bool {
        self.arrivals.is_spinning()
    }

    fn add_thread(self: &Arc<Gate>) -> io::Result<()> {
        let gate = self.clone();
        self.idle.fetch_add(1, SeqCst);
        self.threads.fetch_add(1, SeqCst);
        std::thread::Builder::new()
            .name("gate".into())
            .spawn(move || gate.serve())
            .map(drop)
            .inspect_err(|_| self.retire())
    }

    fn retire(&self) {
        self.idle.fetch_sub(1, SeqCst);
        self.threads.fetch_sub(1, SeqCst);
    }

    /// Returns when an open has arrived, with the streak as it then stands.
    fn await_open(&self, streak: usize) -> usize {
        let (begun, spins) = (Instant::now(), self.may_spin && streak >= STREAK);
        if spins && self.arrivals.spin(|| self.keeper.prepare()) {
            return (streak + 1).min(8 * STREAK);
        }
        self.arrivals.wait();
        match (spins, begun.elapsed() < SOON) {
            (true, _) => streak - STREAK,
            (false, true) => streak + 1,
            (false, false) => streak.saturating_sub(4),
        }
    }

    fn serve(self: Arc<Gate>) {
        let (own_pid, mut streak) = (std::process::id(), 0);
        loop {
            streak = self.await_open(streak);
            if self.idle.fetch_sub(1, SeqCst) == 1 && self.threads.load(SeqCst) < self.max_threads {
                self.add_thread().ok();
            }
            // Opens that arrived together woke only this thread, which the first may hold up.
            if self.opens.queued() > 1 {
                self.arrivals.pass_on();
                streak = 0;
            }
            if let Ok((thread, file)) = self.opens.next_open() {
                self.taken.fetch_add(1, SeqCst);
                let allow = has_thread(own_pid, thread) || self.keeper.decide(thread, &file);
                self.opens.answer(file.as_raw_fd(), allow);
            }
            if self.idle.fetch_add(1, SeqCst) >= SPARE_THREADS {
                self.arrivals.pass_on();
                return self.retire();
            }
        }
    }
}
