//! Copies files without filling their holes. Anyone can make a file of a terabyte that takes no space.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

/// Bytes copied between two signs of life.
const CHUNK: u64 = 1 << 20;

/// How many of a file's first `size` bytes are not in holes.
pub(crate) fn data_in(file: &File, size: u64) -> io::Result<u64> {
    let (mut at, mut total) = (0, 0);
    while let Some(data) = next_data(file, at..size)? {
        (at, total) = (data.end, total + data.end - data.start);
    }
    Ok(total)
}

/// Copies up to `size` bytes to an empty file, for as long as `go_on` agrees. Returns the copy's length.
pub(crate) fn copy(mut from: &File, mut to: &File, size: u64, go_on: impl Fn() -> bool) -> io::Result<u64> {
    let mut at = 0;
    while let Some(data) = next_data(from, at..size)? {
        at = from.seek(SeekFrom::Start(data.start))?;
        to.seek(SeekFrom::Start(at))?;
        while at < data.end {
            // Where the file system can share blocks, this does.
            match io::copy(&mut from.take((data.end - at).min(CHUNK)), &mut to)? {
                _ if !go_on() => return Err(io::ErrorKind::TimedOut.into()),
                0 => return to.set_len(at).map(|()| at),
                copied => at += copied,
            }
        }
    }
    if at < size {
        at = from.metadata()?.len().min(size);
        to.set_len(at)?;
    }
    Ok(at)
}

fn next_data(file: &File, within: Range<u64>) -> io::Result<Option<Range<u64>>> {
    if within.is_empty() {
        return Ok(None);
    }
    let data = lseek(file, within.start as _, Whence::SeekData)
        .and_then(|start| Ok(start as u64..(lseek(file, start, Whence::SeekHole)? as u64).min(within.end)));
    match data {
        Err(Errno::ENXIO) => Ok(None),
        data => Ok(Some(data?).filter(|data| !data.is_empty())),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn holes_at_the_start_in_the_middle_and_at_the_end_are_kept() {
        let [from, to] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut expected = vec![0; 9 << 20];
        for (at, length) in [(70_000, 5), (4 << 20, CHUNK as usize + 1)] {
            expected[at..at + length].fill(7);
            from.write_all_at(&expected[at..at + length], at as u64).unwrap();
        }
        from.set_len(9 << 20).unwrap();
        assert_eq!(copy(&from, &to, u64::MAX, || true).unwrap(), 9 << 20);
        let mut copied = vec![1; 9 << 20];
        to.read_exact_at(&mut copied, 0).unwrap();
        assert!(copied == expected);
        assert!(data_in(&to, 9 << 20).unwrap() <= data_in(&from, 9 << 20).unwrap());
    }
}
