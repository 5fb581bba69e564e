//! Sets of hashes, and which of them are alike.
//!
//! MinHash proposes pairs in about linear time, and their true Jaccard similarity decides.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use forestall_model::kernel::vectorised;

/// With 24 bands of 4 hashes, a pair at 0.7 is missed once in 700.
const BAND: usize = 4;
const HASHES: usize = 24 * BAND;
/// How many of those that share a band each set is compared with, which bounds the work.
const NEIGHBOURS: usize = 48;
const WORDS: usize = 16;

/// A set, with two summaries that rule most others out at a glance.
pub(super) struct Set {
    pub(super) members: Vec<u32>,
    minima: [u32; HASHES],
    /// Each member flips a bit, so two sets differ in at least as many members as bits.
    bits: [u64; WORDS],
}

impl Set {
    pub(super) fn new(mut members: Vec<u32>) -> Set {
        members.sort_unstable();
        members.dedup();
        let factors: [u32; HASHES] = std::array::from_fn(|index| hash(index) | 1);
        let (mut minima, mut bits) = ([u32::MAX; HASHES], [0; WORDS]);
        vectorised(
            #[inline(always)]
            || {
                for member in &members {
                    bits[*member as usize / 64 % WORDS] ^= 1 << (member % 64);
                    for at in 0..HASHES {
                        minima[at] = member.wrapping_mul(factors[at]).min(minima[at]);
                    }
                }
            },
        );
        Set { members, minima, bits }
    }

    pub(super) fn jaccard(&self, other: &Set) -> f64 {
        let (mut left, mut right, mut shared) = (0, 0, 0);
        while let (Some(x), Some(y)) = (self.members.get(left), other.members.get(right)) {
            shared += usize::from(x == y);
            left += usize::from(x <= y);
            right += usize::from(y <= x);
        }
        shared as f64 / (self.members.len() + other.members.len() - shared) as f64
    }

    #[inline(always)]
    fn may_resemble(&self, other: &Set, least: f64) -> bool {
        let differing: u32 = self.bits.iter().zip(&other.bits).map(|(a, b)| (a ^ b).count_ones()).sum();
        let (differing, total) = (f64::from(differing), (self.members.len() + other.members.len()) as f64);
        let agreeing = self.minima.iter().zip(&other.minima).map(|(a, b)| u32::from(a == b));
        // The margin is four standard deviations of what a pair at the limit would show.
        (total - differing) / (total + differing) >= least
            && agreeing.sum::<u32>() >= ((least - 0.19) * HASHES as f64) as u32
    }
}

/// Shows `propose` the pairs among `chosen` whose similarity may be at least `least`, some of them often.
pub(super) fn each_candidate(
    sets: &[Set],
    mut chosen: Vec<usize>,
    least: f64,
    mut propose: impl FnMut(usize, usize),
) {
    for band in 0..HASHES / BAND {
        let key = |index: usize| sets[index].minima.as_chunks::<BAND>().0[band];
        chosen.sort_by_cached_key(|&index| key(index));
        vectorised(
            #[inline(always)]
            || {
                for bucket in chosen.chunk_by(|&a, &b| key(a) == key(b)) {
                    for (at, &a) in bucket.iter().enumerate() {
                        for &b in &bucket[at.saturating_sub(NEIGHBOURS)..at] {
                            if sets[a].may_resemble(&sets[b], least) {
                                propose(a, b);
                            }
                        }
                    }
                }
            },
        );
    }
}

pub(super) fn hash(value: impl std::hash::Hash) -> u32 {
    FixedState::with_seed(0).hash_one(value) as u32
}
