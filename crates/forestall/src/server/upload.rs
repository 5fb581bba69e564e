//! Takes in a request's whole body before a scan starts, so that a slow client holds none up. Bodies wait in
//! memory while there is room, and otherwise on disk.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tempfile::SpooledTempFile;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::{Refusal, Server};

/// The kibibytes of memory that all waiting uploads may take.
pub(super) const MEMORY_PERMITS: usize = 64 << 10;
/// What any upload may keep in memory.
const SMALL_BYTES: usize = 64 << 10;
/// The disk that all may take, unless one body is allowed more.
const SPOOL_BYTES: u64 = 8 << 30;
/// The longest pause within a body, and the longest time for all of it.
const PAUSE: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(900);

/// A whole body. Its room is given back when this is dropped.
pub(super) struct Upload {
    store: Store,
    pub(super) bytes: u64,
    room: OwnedSemaphorePermit,
}

enum Store {
    Memory(Vec<u8>),
    /// A file that has no name, once it is past [`SMALL_BYTES`].
    Disk(SpooledTempFile),
}

impl Upload {
    /// Only a body of known length can be promised its memory.
    fn start(server: &Server, length: Option<u64>) -> Result<Upload, Refusal> {
        if let Some(length) = length
            && let Ok(room) = take(&server.memory, length.div_ceil(1024))
        {
            return Ok(Upload { store: Store::Memory(Vec::with_capacity(length as usize)), bytes: 0, room });
        }
        let file = SpooledTempFile::new(SMALL_BYTES);
        Ok(Upload { store: Store::Disk(file), bytes: 0, room: take(&server.spool, 0)? })
    }

    fn add(&mut self, chunk: &[u8]) -> Result<(), Refusal> {
        self.bytes += chunk.len() as u64;
        match &mut self.store {
            Store::Memory(bytes) => bytes.extend_from_slice(chunk),
            Store::Disk(file) => {
                let more = self.bytes.div_ceil(1024) - self.room.num_permits() as u64;
                self.room.merge(take(self.room.semaphore(), more)?);
                file.write_all(chunk).map_err(unstored)?;
            }
        }
        Ok(())
    }

    pub(super) fn reader(&mut self) -> Result<Box<dyn Read + '_>, Refusal> {
        match &mut self.store {
            Store::Memory(bytes) => Ok(Box::new(&bytes[..])),
            Store::Disk(file) => file.rewind().map(|()| Box::new(file) as _).map_err(unstored),
        }
    }
}

/// Fails at once, since waiting for room could deadlock uploads that each hold some.
fn take(room: &Arc<Semaphore>, kibibytes: u64) -> Result<OwnedSemaphorePermit, Refusal> {
    let taken = room.clone().try_acquire_many_owned(kibibytes as u32);
    taken
        .map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "too many uploads are waiting; try again"))
}

fn unstored(error: io::Error) -> Refusal {
    Refusal::new(StatusCode::INSUFFICIENT_STORAGE, format!("cannot store the upload: {error}"))
}

pub(super) fn spool_permits(max_body_bytes: u64) -> usize {
    SPOOL_BYTES.max(max_body_bytes).div_ceil(1024) as usize
}

pub(super) async fn receive(server: &Server, body: Body) -> Result<Upload, Refusal> {
    let limit = server.options.max_body_bytes;
    let check = |bytes: u64| match bytes > limit {
        true => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body exceeds the limit of {limit} bytes; compress it"),
        )),
        false => Ok(()),
    };
    check(body.size_hint().lower())?;
    let mut upload = Upload::start(server, body.size_hint().exact())?;
    let (mut chunks, deadline) = (body.into_data_stream(), Instant::now() + PATIENCE);
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + PAUSE), chunks.next()).await.map_err(too_slow)?
    {
        let chunk = chunk
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
        check(upload.bytes + chunk.len() as u64)?;
        upload.add(&chunk)?;
    }
    Ok(upload)
}
