//! Why an input could not be read.

use std::io;

/// Why an input, or one record of it, could not be read. The caller adds the input's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Reading or decompressing failed.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// What must be kept of a large input cannot be.
    #[error("an input this large needs a temporary file in {}: {}", std::env::temp_dir().display(), .0)]
    Unstored(io::Error),
    /// The input holds nothing.
    #[error("the input is empty")]
    Empty,
    /// No reader recognises the input.
    #[error("unknown format: {0}")]
    UnknownFormat(String),
    /// The input ends in the middle of a document.
    #[error("the input is truncated: it ends inside its JSON after {0} bytes")]
    Truncated(u64),
    /// The input as a whole breaks its format's rules.
    #[error("{0}")]
    Malformed(String),
    /// One line or row is unreadable, and the rest may be fine.
    #[error("line {line}: {cause}")]
    BadRecord {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// The input is past one of the [`limits`](crate::limits).
    #[error("{what} exceeds the limit of {limit}")]
    TooLarge {
        /// What is too large, and in which unit.
        what: &'static str,
        /// The most that is accepted.
        limit: u64,
    },
}

impl Error {
    /// Fails with [`Error::TooLarge`] if `count` is past the `limit`.
    pub(crate) fn within(count: usize, limit: usize, what: &'static str) -> Result<(), Error> {
        if count > limit { Err(Error::TooLarge { what, limit: limit as u64 }) } else { Ok(()) }
    }

    /// Whether reading can go on with the next record.
    pub fn is_bad_record(&self) -> bool {
        matches!(self, Error::BadRecord { .. })
    }
}
