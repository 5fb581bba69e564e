//! Keeps a bounded hash table at its size.

use std::hash::Hash;

use foldhash::HashMap;

/// Wipes the marks that removed entries leave. They count as load, so the table would double as it refills.
pub(crate) fn compact<K: Hash + Eq, V>(table: &mut HashMap<K, V>) {
    let entries: Vec<(K, V)> = table.drain().collect();
    table.extend(entries);
}
