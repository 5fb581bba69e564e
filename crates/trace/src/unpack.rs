//! Removes compression and text encodings, telling them by their first bytes.

use std::cell::Cell;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::SpooledTempFile;
use zip::ZipArchive;

use crate::{Error, limits};

/// A larger archive waits in a temporary file.
const ARCHIVE_IN_MEMORY: usize = 32 << 20;

/// What each file in an archive counts as on top of its bytes, so that empty ones cannot make a bomb.
const MEMBER_BYTES: u64 = 8 << 10;

/// A stream of bytes from anywhere.
pub(crate) type Bytes<'a> = Box<dyn Read + 'a>;

/// Reads up to `length` bytes, and returns them with a stream that still starts with them.
pub(crate) fn peek<'a>(mut bytes: Bytes<'a>, length: usize) -> io::Result<(Vec<u8>, Bytes<'a>)> {
    let mut head = Vec::with_capacity(length);
    bytes.by_ref().take(length as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// Calls `visit` with the name and UTF-8 content of the input, or of each file in it if it is an archive.
/// Decompression stops with an error after `limit` bytes.
pub(crate) fn unpack(
    name: &str,
    bytes: Bytes<'_>,
    limit: u64,
    visit: &mut dyn FnMut(&str, Result<Bytes<'_>, Error>),
) {
    Unpacker { budget: &Budget::new("the decompressed size in bytes", limit), visit }.unpack(name, bytes, 0);
}

struct Unpacker<'v> {
    budget: &'v Budget,
    visit: &'v mut dyn FnMut(&str, Result<Bytes<'_>, Error>),
}

impl Unpacker<'_> {
    fn unpack(&mut self, name: &str, bytes: Bytes<'_>, depth: usize) {
        if let Err(error) = self.peel(name, bytes, depth) {
            (self.visit)(name, Err(error));
        }
    }

    fn peel(&mut self, name: &str, bytes: Bytes<'_>, depth: usize) -> Result<(), Error> {
        Error::within(depth, limits::COMPRESSION_LAYERS, "the number of compression layers")?;
        let (magic, bytes) = peek(bytes, 4)?;
        match magic.as_slice() {
            [0x1f, 0x8b, ..] => self.inflate(name, "gzip", MultiGzDecoder::new(bytes), depth),
            // The second is a skippable frame, which parallel compressors write first.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                self.inflate(name, "zstd", zstd::Decoder::new(bytes)?, depth);
            }
            b"PK\x03\x04" | b"PK\x05\x06" => self.unzip(name, bytes, depth)?,
            _ => {
                let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
                (self.visit)(name, Ok(Box::new(text)));
            }
        }
        Ok(())
    }

    fn inflate(&mut self, name: &str, codec: &'static str, decoder: impl Read, depth: usize) {
        let bytes = Metered { bytes: Inflated { codec, decoder }, budget: self.budget };
        self.unpack(name, Box::new(bytes), depth + 1);
    }

    fn unzip(&mut self, name: &str, bytes: Bytes<'_>, depth: usize) -> Result<(), Error> {
        let mut whole = SpooledTempFile::new(ARCHIVE_IN_MEMORY);
        let stored = Budget::new("the zip archive's size in bytes", limits::ARCHIVE_BYTES);
        let (mut bytes, mut chunk) = (Metered { bytes, budget: &stored }, Vec::new());
        while bytes.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
            whole.write_all(&chunk).map_err(Error::Unstored)?;
            chunk.clear();
        }
        if depth == 0 {
            self.budget.grant(stored.spent.get() * limits::ARCHIVE_RATIO);
        }
        let unreadable = |error| Error::Malformed(format!("truncated or unreadable zip archive: {error}"));
        let index = Budget::new("the search for its index in bytes", limits::ARCHIVE_INDEX_BYTES);
        let mut archive = ZipArchive::new(Metered { bytes: whole, budget: &index }).map_err(unreadable)?;
        index.grant(u64::MAX);
        self.budget.spend(archive.len() as u64 * MEMBER_BYTES)?;
        let members: Vec<(usize, String)> = (0..archive.len())
            .filter_map(|index| Some((index, archive.name_for_index(index)?.ok()?.into_owned())))
            .filter(|(_, member)| !member.ends_with('/') && !member.starts_with("__MACOSX/"))
            .collect();
        if members.is_empty() {
            return Err(Error::Empty);
        }
        for (index, member) in &members {
            self.budget.spend(0)?;
            let name = if members.len() == 1 { name.to_owned() } else { format!("{name}!{member}") };
            match archive.by_index(*index) {
                Ok(file) => self.inflate(&name, "zip", file, depth),
                Err(error) => (self.visit)(&name, Err(unreadable(error))),
            }
        }
        Ok(())
    }
}

/// A decoder that names itself in errors.
struct Inflated<R> {
    codec: &'static str,
    decoder: R,
}

impl<R: Read> Read for Inflated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            let state = match error.kind() {
                ErrorKind::FileTooLarge => return error,
                ErrorKind::UnexpectedEof => "truncated",
                _ => "damaged",
            };
            io::Error::new(error.kind(), format!("{state} {} data: {error}", self.codec))
        })
    }
}

/// Bytes that any number of readers draw on together.
struct Budget {
    what: &'static str,
    limit: Cell<u64>,
    spent: Cell<u64>,
}

impl Budget {
    fn new(what: &'static str, limit: u64) -> Budget {
        Budget { what, limit: limit.into(), spent: 0.into() }
    }

    fn grant(&self, bytes: u64) {
        self.limit.update(|limit| limit.saturating_add(bytes));
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.spent.update(|spent| spent + bytes);
        let (what, limit) = (self.what, self.limit.get());
        if self.spent.get() > limit {
            return Err(io::Error::new(ErrorKind::FileTooLarge, Error::TooLarge { what, limit }));
        }
        Ok(())
    }
}

/// Fails once its budget is overdrawn.
struct Metered<'b, R> {
    bytes: R,
    budget: &'b Budget,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.budget.spend(count as u64).map(|()| count)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}
