//! A map that stays bounded by forgetting what has gone unused the longest.

use std::hash::Hash;

use foldhash::HashMap;

use crate::tables::compact;

/// What is remembered of one thing.
pub(super) trait Memory: Default {
    /// How likely it is to be half of a harmful deed, which harmless work must not be able to crowd out.
    fn weight(&self) -> u8 {
        0
    }
}

impl Memory for bool {}
impl Memory for u32 {}

/// Keeps at most twice `CAPACITY` entries: the most recently used, and the weightiest of any age.
/// A capacity just under seven eighths of a power of two fills its tables.
pub(super) struct Recent<K, V, const CAPACITY: usize> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V, const CAPACITY: usize> Default for Recent<K, V, CAPACITY> {
    fn default() -> Self {
        Recent { young: HashMap::default(), old: HashMap::default() }
    }
}

impl<K: Hash + Eq + Copy, V: Memory, const CAPACITY: usize> Recent<K, V, CAPACITY> {
    /// The entry, which starts as the default.
    pub(super) fn entry(&mut self, key: K) -> &mut V {
        if self.young.len() >= CAPACITY {
            std::mem::swap(&mut self.young, &mut self.old);
            // Entries of one weight stay or go together, so that nothing depends on the hasher's order.
            for least in 1.. {
                self.young.retain(|_, memory| memory.weight() >= least);
                if self.young.len() <= CAPACITY / 10 {
                    break;
                }
            }
            compact(&mut self.young);
        }
        self.young.entry(key).or_insert_with(|| self.old.remove(&key).unwrap_or_default())
    }

    pub(super) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.young.get_mut(&key).or_else(|| self.old.get_mut(&key))
    }

    /// Takes the entry out, or gives the default.
    pub(super) fn take(&mut self, key: K) -> V {
        self.young.remove(&key).or_else(|| self.old.remove(&key)).unwrap_or_default()
    }
}
