//! Walks a JSON document of any size in bounded memory.
//!
//! Most of a report is of no use to us, so what is not asked for is passed over by its quotes and brackets
//! alone. That is faster than parsing, and a `NaN` or a broken escape in there cannot cause a refusal.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::ops::Range;

use super::compare::BLOCK;
use super::index::{Block, Indexer};
use super::scalar;
use crate::unpack::Bytes;
use crate::{Error, limits};

/// Small enough to stay in the processor's cache between the kernel's copy and our scan.
const CHUNK: usize = 64 << 10;

/// A position in a JSON document that only moves forward.
pub(crate) struct Walker<'a> {
    reader: Bytes<'a>,
    buffer: Cow<'a, [u8]>,
    /// How much of the buffer has been read into.
    filled: usize,
    /// Describes each whole block that has been read. Walking never goes past these.
    blocks: Vec<Block>,
    indexer: Indexer,
    position: usize,
    /// Where the current block ends, and its tokens that are not yet taken. Finding the next token in these
    /// does not have to wait for the position of the last.
    block_end: usize,
    ahead: u64,
    /// The start of a value that must stay in the buffer until its end is found.
    held: Option<usize>,
    discarded: u64,
    /// The document's length, once its end has been read.
    length: Option<u64>,
}

impl<'a> Walker<'a> {
    /// Walks a document as it is read.
    pub(crate) fn new(reader: Bytes<'a>) -> Walker<'a> {
        Walker {
            reader,
            buffer: Cow::Borrowed(&[]),
            filled: 0,
            blocks: Vec::new(),
            indexer: Indexer::default(),
            position: 0,
            block_end: 0,
            ahead: 0,
            held: None,
            discarded: 0,
            length: None,
        }
    }

    /// Walks a document that is in memory already. Spans are then offsets into it.
    pub(super) fn over(document: &'a [u8]) -> Walker<'a> {
        let mut json = Walker::new(Box::new(std::io::empty()));
        (json.buffer, json.length) = (document.into(), Some(document.len() as u64));
        let ((whole, rest), mut last) = (document.as_chunks(), [b' '; BLOCK]);
        last[..rest.len()].copy_from_slice(rest);
        json.blocks.reserve_exact(whole.len() + 1);
        json.indexer.index(whole, &mut json.blocks);
        json.indexer.index(&[last], &mut json.blocks);
        json
    }

    /// Steps into the next value if it starts with `bracket`. Any other value is passed over.
    pub(crate) fn enter(&mut self, bracket: u8) -> Result<bool, Error> {
        if self.peek()? == bracket {
            self.step();
            return Ok(true);
        }
        self.skip()?;
        Ok(false)
    }

    /// Whether the array that was entered has another item. Steps out of it if not.
    #[inline]
    pub(crate) fn next_item(&mut self) -> Result<bool, Error> {
        let ends = self.peek()? == b']';
        if ends {
            self.step();
        }
        Ok(!ends)
    }

    /// The next key of the object that was entered, as spelled. Steps out of it if there is none.
    /// The caller must take or skip the key's value.
    #[inline(always)]
    pub(crate) fn next_key(&mut self) -> Result<Option<&[u8]>, Error> {
        Ok(self.key_span()?.map(|span| &self.buffer[span]))
    }

    #[inline(always)]
    pub(super) fn key_span(&mut self) -> Result<Option<Range<usize>>, Error> {
        match self.take()? {
            b'"' => self.held = Some(self.position),
            b'}' => return Ok(None),
            _ => return Err(self.unexpected("a key")),
        }
        self.take()?;
        let length = self.position - 1 - self.held.unwrap_or_default();
        if self.take()? != b':' {
            return Err(self.unexpected("a colon"));
        }
        let start = self.held.take().unwrap_or_default();
        Ok(Some(start..start + length))
    }

    /// Passes over the next value, letting `read` take the member named `key` if it is an object with one.
    pub(crate) fn member(
        &mut self,
        key: &[u8],
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.enter(b'{')? {
            while let Some(found) = self.next_key()? {
                if found == key { read(self)? } else { self.skip()? }
            }
        }
        Ok(())
    }

    /// The next value's JSON text.
    #[inline]
    pub(crate) fn raw(&mut self) -> Result<&[u8], Error> {
        self.value_span().map(|span| &self.buffer[span])
    }

    #[inline(always)]
    pub(super) fn value_span(&mut self) -> Result<Range<usize>, Error> {
        self.peek()?;
        self.held = Some(self.position);
        self.skip()?;
        Ok(self.held.take().unwrap_or_default()..self.position)
    }

    /// The next value as text, if it is a string, number or boolean.
    pub(crate) fn scalar(&mut self) -> Result<Option<Cow<'_, str>>, Error> {
        self.raw().map(scalar)
    }

    /// Passes over the next value.
    #[inline(always)]
    pub(crate) fn skip(&mut self) -> Result<(), Error> {
        match self.take()? {
            b'"' => self.take().map(drop),
            b'{' | b'[' => self.skip_container(),
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' | b'N' | b'I' => self.skip_word(),
            _ => Err(self.unexpected("a value")),
        }
    }

    /// Whether only white space is left. Reading to the end also has a decompressor check its checksum.
    pub(crate) fn at_end(&mut self) -> Result<bool, Error> {
        match self.peek() {
            Err(Error::Truncated(_)) => Ok(true),
            other => other.map(|_| false),
        }
    }

    /// The next token's first byte. Commas count as white space.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Result<u8, Error> {
        while self.ahead == 0 {
            self.next_block()?;
        }
        self.position = self.place(self.ahead);
        Ok(self.buffer[self.position])
    }

    #[inline(always)]
    fn take(&mut self) -> Result<u8, Error> {
        self.peek().inspect(|_| self.step())
    }

    /// Takes the token that was peeked at.
    #[inline(always)]
    fn step(&mut self) {
        self.ahead &= self.ahead - 1;
        self.position += 1;
    }

    /// Where the first of these bits of the current block lies.
    #[inline(always)]
    fn place(&self, bits: u64) -> usize {
        self.block_end - BLOCK + bits.trailing_zeros() as usize
    }

    #[cold]
    fn unexpected(&self, what: &str) -> Error {
        let offset = self.discarded + self.position as u64;
        Error::Malformed(format!("malformed JSON: expected {what} at byte {offset}"))
    }

    /// Passes over the rest of a number, or of a word such as `true`.
    #[inline(always)]
    fn skip_word(&mut self) -> Result<(), Error> {
        let mut stops = self.blocks[self.block_end / BLOCK - 1].stops() & !1 << ((self.position - 1) % BLOCK);
        while stops == 0 {
            stops = self.next_block()?.stops();
        }
        self.position = self.place(stops);
        self.ahead &= !0 << stops.trailing_zeros();
        Ok(())
    }

    fn skip_container(&mut self) -> Result<(), Error> {
        let (mut depth, mut brackets) = (1, self.blocks[self.block_end / BLOCK - 1].brackets & self.ahead);
        loop {
            while brackets == 0 {
                brackets = self.next_block()?.brackets;
            }
            let at = self.place(brackets);
            depth = if matches!(self.buffer[at], b'{' | b'[') { depth + 1 } else { depth - 1 };
            if depth == 0 {
                self.position = at + 1;
                self.ahead &= !1 << brackets.trailing_zeros();
                return Ok(());
            }
            Error::within(depth, limits::NESTING, "the JSON's nesting")?;
            brackets &= brackets - 1;
        }
    }

    /// Leaves what is left of the current block, reading on as needed.
    #[inline(always)]
    fn next_block(&mut self) -> Result<Block, Error> {
        if self.block_end / BLOCK >= self.blocks.len() {
            (self.position, self.ahead) = (self.block_end, 0);
            self.refill()?;
        }
        let block = self.blocks[self.block_end / BLOCK];
        (self.block_end, self.ahead) = (self.block_end + BLOCK, block.tokens);
        Ok(block)
    }

    /// Drops the blocks that are done with, then reads and indexes at least one more.
    #[inline(never)]
    fn refill(&mut self) -> Result<(), Error> {
        if let Some(length) = self.length {
            return Err(Error::Truncated(length));
        }
        let buffer = self.buffer.to_mut();
        let spent = self.held.unwrap_or(self.position) / BLOCK * BLOCK;
        if spent > 0 {
            buffer.copy_within(spent..self.filled, 0);
            self.blocks.drain(..spent / BLOCK);
            self.discarded += spent as u64;
            self.position -= spent;
            self.block_end -= spent;
            self.filled -= spent;
            self.held = self.held.map(|held| held - spent);
        }
        let indexed = self.blocks.len() * BLOCK;
        if indexed == buffer.len() {
            Error::within(indexed + 1, limits::RECORD_BYTES, "a value's size in bytes")?;
            buffer.resize(CHUNK.max(indexed * 2), 0);
        }
        while self.filled < indexed + BLOCK {
            match self.reader.read(&mut buffer[self.filled..]) {
                Ok(0) => {
                    self.length = Some(self.discarded + self.filled as u64);
                    buffer[self.filled..indexed + BLOCK].fill(b' ');
                    self.filled = indexed + BLOCK;
                }
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.indexer.index(buffer[indexed..self.filled].as_chunks().0, &mut self.blocks);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Tokens and gaps are of every length, so that they end at every place in a block.
    fn value() -> impl Strategy<Value = String> {
        let scalar = r#"[0-9]{1,70}|true|null|"([a\[}:, ]|\\"|\\\\){0,70}""#;
        scalar.prop_recursive(3, 20, 4, |inner| {
            let items = prop::collection::vec((inner, " {0,70}"), 0..4);
            (items, any::<bool>()).prop_map(|(items, is_object)| {
                let key = if is_object { r#""k":"# } else { "" };
                let items =
                    Vec::from_iter(items.iter().map(|(item, gap)| format!("{key}{item}{gap}"))).join(",");
                if is_object { format!("{{{items}}}") } else { format!("[{items}]") }
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_value_is_found_whole(values in prop::collection::vec(value(), 0..8), cut: prop::sample::Index) {
            let document = format!("[{}]", values.join(","));
            let (first, rest) = document.as_bytes().split_at(cut.index(document.len()));
            for mut json in [Walker::over(document.as_bytes()), Walker::new(Box::new(first.chain(rest)))] {
                prop_assert!(json.enter(b'[').unwrap());
                for value in &values {
                    prop_assert!(json.next_item().unwrap());
                    prop_assert_eq!(json.raw().unwrap(), value.as_bytes());
                }
                prop_assert!(!json.next_item().unwrap() && json.at_end().unwrap());
            }
        }
    }
}
