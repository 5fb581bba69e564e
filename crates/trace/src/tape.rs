//! Holds what cannot be judged before the input's end, at a small part of its size in memory.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Items are compressed this many bytes at a time, and a tape that is playing holds one such block.
const BLOCK: usize = 64 << 10;

/// Items that are written once and then read back in order.
pub(crate) struct Tape<T> {
    packed: Vec<Box<[u8]>>,
    open: Vec<u8>,
    items: PhantomData<T>,
}

impl<T> Default for Tape<T> {
    fn default() -> Tape<T> {
        Tape { packed: Vec::new(), open: Vec::new(), items: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Tape<T> {
    pub(crate) fn push(&mut self, item: &T) {
        postcard::to_io(item, &mut self.open).expect("memory takes every write");
        if self.open.len() >= BLOCK {
            let block = zstd::bulk::compress(&std::mem::take(&mut self.open), -1);
            self.packed.push(block.expect("any bytes compress").as_slice().into());
        }
    }

    /// The items, each block being freed once it has been read.
    pub(crate) fn play(self) -> impl Iterator<Item = T> + use<T> {
        let unpack = |block: Box<[u8]>| zstd::decode_all(&*block).expect("it was compressed here");
        self.packed.into_iter().map(unpack).chain([self.open]).flat_map(|block| {
            let mut unread = block.len();
            std::iter::from_fn(move || {
                (unread > 0).then(|| {
                    let taken = postcard::take_from_bytes(&block[block.len() - unread..]);
                    let (item, rest) = taken.expect("it was written here");
                    unread = rest.len();
                    item
                })
            })
        })
    }
}

impl<T: Serialize + DeserializeOwned> FromIterator<T> for Tape<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Tape<T> {
        let mut tape = Tape::default();
        items.into_iter().for_each(|item| tape.push(&item));
        tape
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
    fn many_blocks_play_back_in_order_from_less_memory() {
        let items = || (0..50_000).map(|number| format!(r"C:\Users\ada\Documents\{number}.txt"));
        let tape: Tape<String> = items().collect();
        let packed: usize = tape.packed.iter().map(|block| block.len()).sum();
        assert!(tape.packed.len() > 10 && packed < tape.packed.len() * BLOCK / 4);
        assert!(tape.play().eq(items()));
    }
}
