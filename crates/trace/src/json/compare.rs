//! Compares 64 bytes at a time, with the widest vectors that the processor has.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256i, __m512i};

#[cfg(target_arch = "x86_64")]
use pulp::cast;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use wide::u8x16;

/// The bytes that are compared at a time.
pub(super) const BLOCK: usize = 64;

/// Each method gives a bit for each byte, lowest first.
pub(super) trait Compare: Copy {
    /// The bytes that are `byte` once the `ignored` bits are set in them.
    fn equal(self, bytes: &[u8; BLOCK], byte: u8, ignored: u8) -> u64;

    /// The bytes up to `byte`.
    fn at_most(self, bytes: &[u8; BLOCK], byte: u8) -> u64;
}

/// The 16-byte vectors that every processor has.
#[derive(Clone, Copy)]
pub(super) struct Narrow;

impl Narrow {
    #[inline(always)]
    fn mask(bytes: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
        let quarters = bytes.as_chunks::<16>().0.iter().rev();
        quarters
            .fold(0, |bits, quarter| bits << 16 | u64::from(test(u8x16::from_array(*quarter)).to_bitmask()))
    }
}

impl Compare for Narrow {
    #[inline(always)]
    fn equal(self, bytes: &[u8; BLOCK], byte: u8, ignored: u8) -> u64 {
        Narrow::mask(bytes, |lanes| (lanes | u8x16::splat(ignored)).simd_eq(u8x16::splat(byte)))
    }

    #[inline(always)]
    fn at_most(self, bytes: &[u8; BLOCK], byte: u8) -> u64 {
        Narrow::mask(bytes, |lanes| lanes.max(u8x16::splat(byte)).simd_eq(u8x16::splat(byte)))
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn equal_halves(simd: V3, halves: [__m256i; 2], byte: u8) -> u64 {
    let mut bits = 0;
    for half in halves.into_iter().rev() {
        let equal = simd.avx2._mm256_cmpeq_epi8(half, cast([byte; 32]));
        bits = bits << 32 | u64::from(simd.avx2._mm256_movemask_epi8(equal) as u32);
    }
    bits
}

#[cfg(target_arch = "x86_64")]
impl Compare for V3 {
    #[inline(always)]
    fn equal(self, bytes: &[u8; BLOCK], byte: u8, ignored: u8) -> u64 {
        let ([low, high], ignored): ([__m256i; 2], _) = (cast(*bytes), cast([ignored; 32]));
        equal_halves(
            self,
            [self.avx2._mm256_or_si256(low, ignored), self.avx2._mm256_or_si256(high, ignored)],
            byte,
        )
    }

    #[inline(always)]
    fn at_most(self, bytes: &[u8; BLOCK], byte: u8) -> u64 {
        let ([low, high], most): ([__m256i; 2], _) = (cast(*bytes), cast([byte; 32]));
        equal_halves(
            self,
            [self.avx2._mm256_max_epu8(low, most), self.avx2._mm256_max_epu8(high, most)],
            byte,
        )
    }
}

#[cfg(target_arch = "x86_64")]
impl Compare for V4 {
    #[inline(always)]
    fn equal(self, bytes: &[u8; BLOCK], byte: u8, ignored: u8) -> u64 {
        let lanes: __m512i = self.avx512f._mm512_or_si512(cast(*bytes), cast([ignored; BLOCK]));
        self.avx512bw._mm512_cmpeq_epi8_mask(lanes, cast([byte; BLOCK]))
    }

    #[inline(always)]
    fn at_most(self, bytes: &[u8; BLOCK], byte: u8) -> u64 {
        self.avx512bw._mm512_cmple_epu8_mask(cast(*bytes), cast([byte; BLOCK]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(simd: impl Compare) {
        for first in (0..=u8::MAX).step_by(BLOCK) {
            let bytes: [u8; BLOCK] = std::array::from_fn(|at| first + at as u8);
            let plainly =
                |test: fn(u8) -> bool| (0..BLOCK).map(|at| u64::from(test(bytes[at])) << at).sum::<u64>();
            assert_eq!(simd.equal(&bytes, b'{', 0x20), plainly(|byte| matches!(byte, b'{' | b'[')));
            assert_eq!(simd.at_most(&bytes, b' '), plainly(|byte| byte <= b' '));
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_a_plain_loop() {
        check(Narrow);
        #[cfg(target_arch = "x86_64")]
        {
            V3::try_new().into_iter().for_each(check);
            V4::try_new().into_iter().for_each(check);
        }
    }
}
