//! The socket through which the `incident` commands talk to a running guard: one line each way.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt};
use serde::{Deserialize, Serialize};

use crate::{Action, Error, State};

/// How long either side waits for the other.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a running guard protects, and how it fares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// The guard's pid.
    pub pid: u32,
    /// The guarded trees.
    pub folders: Vec<String>,
    /// The folders in them.
    pub subfolders: usize,
    /// What is done to an offender.
    pub action: Action,
    /// The space that the vault takes.
    pub vault_bytes: u64,
    /// The most that it may take.
    pub vault_limit: u64,
    /// The originals in it.
    pub vault_copies: usize,
    /// Originals that could not be kept since the guard started.
    pub not_kept: u64,
    /// Why the latest one could not.
    pub vault_trouble: Option<String>,
    /// The events that the detector has seen.
    pub events: u64,
    /// How often events were lost. The kernel does not say how many.
    pub lost: u64,
}

/// Any request also brings the incidents on the disk up to date, and exempts the asker from the gate.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Request {
    Status,
    Release(String),
}

/// Answers requests on a thread of its own. `answer` also gets the asker's pid, and a way to keep it waiting.
pub(crate) fn serve(
    state: &State,
    answer: impl Fn(Request, u32, &dyn Fn()) -> Status + Send + 'static,
) -> io::Result<()> {
    fs::remove_file(socket(state)).ok();
    let listener = UnixListener::bind(socket(state))?;
    let converse = move |mut line: UnixStream| -> io::Result<()> {
        let asker = getsockopt(&line, sockopt::PeerCredentials)?;
        let request = receive(&line)?;
        let status = answer(request, asker.pid() as u32, &|| drop((&line).write_all(b" ")));
        line.write_all(&encode(&status)?)
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|line| drop(converse(line))));
    Ok(())
}

impl State {
    /// Asks the guard that runs with this state how it fares.
    pub fn status(&self) -> Result<Status, Error> {
        self.ask(&Request::Status)
    }

    pub(crate) fn ask(&self, request: &Request) -> Result<Status, Error> {
        let converse = |mut line: UnixStream| line.write_all(&encode(request)?).and_then(|()| receive(&line));
        UnixStream::connect(socket(self))
            .and_then(converse)
            .map_err(|_| Error::NotRunning(self.path().into()))
    }
}

fn socket(state: &State) -> PathBuf {
    state.run().join("control")
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(message)? + "\n").into())
}

fn receive<T: for<'de> Deserialize<'de>>(line: &UnixStream) -> io::Result<T> {
    line.set_read_timeout(Some(PATIENCE))?;
    let mut text = String::new();
    BufReader::new(line.take(1 << 20)).read_line(&mut text)?;
    Ok(serde_json::from_str(&text)?)
}
