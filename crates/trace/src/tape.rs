//! Holds what cannot be judged before the input's end, in bounded memory.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use crate::Error;

/// Past this many compressed bytes, an input's tapes move to a temporary file.
const IN_MEMORY: usize = 64 << 20;

/// Items are compressed a block at a time. Each tape that is playing holds one, so blocks get smaller as an
/// input's tapes become many: the nth has `SHARED / n` bytes.
const SHARED: usize = 4 << 20;
const SMALLEST_BLOCK: usize = 1 << 10;
const LARGEST_BLOCK: usize = 64 << 10;

/// Where the tapes of one input keep their blocks.
#[derive(Clone, Default)]
pub(crate) struct Store(Rc<RefCell<Blocks>>);

struct Blocks {
    file: SpooledTempFile,
    codec: Option<(zstd::bulk::Compressor<'static>, zstd::bulk::Decompressor<'static>)>,
    tapes: usize,
    failure: Option<io::Error>,
}

impl Default for Blocks {
    fn default() -> Blocks {
        Blocks { file: SpooledTempFile::new(IN_MEMORY), codec: None, tapes: 0, failure: None }
    }
}

/// A block's place in the file, and its length before compression.
struct Place {
    start: u64,
    packed: u32,
    length: u32,
}

impl Store {
    pub(crate) fn tape<T>(&self) -> Tape<T> {
        let tapes = &mut self.0.borrow_mut().tapes;
        *tapes += 1;
        let block = (SHARED / *tapes).clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
        Tape { store: self.clone(), block, places: Vec::new(), open: Vec::new(), items: PhantomData }
    }

    /// The events that came off its tapes, and then an error if any block was lost.
    pub(crate) fn vouch_for<E>(
        self,
        events: impl Iterator<Item = E>,
    ) -> impl Iterator<Item = Result<E, Error>> {
        let failure = std::iter::from_fn(move || self.0.borrow_mut().failure.take());
        events.map(Ok).chain(failure.map(|cause| Err(Error::Unstored(cause))))
    }

    fn attempt<R>(&self, work: impl FnOnce(&mut Blocks) -> io::Result<R>) -> Option<R> {
        let blocks = &mut *self.0.borrow_mut();
        work(blocks).map_err(|cause| blocks.failure = Some(cause)).ok()
    }
}

impl Blocks {
    fn put(&mut self, block: &[u8]) -> io::Result<Place> {
        let (compressor, _) = match &mut self.codec {
            Some(codec) => codec,
            none => none.insert((zstd::bulk::Compressor::new(-1)?, zstd::bulk::Decompressor::new()?)),
        };
        let (packed, start) = (compressor.compress(block)?, self.file.seek(SeekFrom::End(0))?);
        self.file.write_all(&packed)?;
        Ok(Place { start, packed: packed.len() as u32, length: block.len() as u32 })
    }

    fn get(&mut self, place: &Place) -> io::Result<Vec<u8>> {
        let mut packed = vec![0; place.packed as usize];
        self.file.seek(SeekFrom::Start(place.start))?;
        self.file.read_exact(&mut packed)?;
        let (_, decompressor) = self.codec.as_mut().expect("a block has been put");
        decompressor.decompress(&packed, place.length as usize)
    }
}

/// Items that are written once and then read back in order.
pub(crate) struct Tape<T> {
    store: Store,
    block: usize,
    places: Vec<Place>,
    open: Vec<u8>,
    items: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Tape<T> {
    pub(crate) fn push(&mut self, item: &T) {
        postcard::to_io(item, &mut self.open).expect("memory takes every write");
        if self.open.len() >= self.block {
            self.pack();
        }
    }

    /// Says that nothing more will come. One of many tapes then holds nothing in memory.
    pub(crate) fn close(&mut self) {
        if self.block < LARGEST_BLOCK {
            self.pack();
            self.open = Vec::new();
        }
    }

    fn pack(&mut self) {
        self.places.extend(self.store.attempt(|blocks| blocks.put(&self.open)));
        self.open.clear();
    }

    pub(crate) fn play(self) -> impl Iterator<Item = T> + use<T> {
        let Tape { store, places, open, .. } = self;
        let packed = places.into_iter().filter_map(move |place| store.attempt(|blocks| blocks.get(&place)));
        let (mut blocks, mut block, mut unread) = (packed.chain([open]), Vec::new(), 0);
        std::iter::from_fn(move || {
            while unread == 0 {
                block = blocks.next()?;
                unread = block.len();
            }
            let (item, rest) =
                postcard::take_from_bytes(&block[block.len() - unread..]).expect("it was written here");
            unread = rest.len();
            Some(item)
        })
    }
}

/// The bytes that an item takes on a tape, before compression.
pub(crate) fn length(item: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(item, postcard::ser_flavors::Size::default())
        .expect("counting cannot fail")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tapes_that_share_a_store_each_play_back_their_own_items() {
        let (store, item) = (Store::default(), |tape, number| format!("item {number} of tape {tape}"));
        let mut tapes: Vec<Tape<String>> = (0..100).map(|_| store.tape()).collect();
        for number in 0..9000 {
            tapes.iter_mut().enumerate().for_each(|(index, tape)| tape.push(&item(index, number)));
        }
        for (index, mut tape) in tapes.into_iter().enumerate() {
            tape.close();
            assert!(tape.places.len() > 1 && tape.play().eq((0..9000).map(|number| item(index, number))));
        }
    }
}
