//! The int8 tiles for AVX2, whose instruction multiplies 32 pairs of bytes into sums of only 16 bits.
//!
//! Widening each of those would take the multiplier a second time. So they are added up twice in 16 bits: as
//! they are, which wraps around, and without their lower bytes, which says how often it did.

use std::arch::x86_64::__m256i;

use bytemuck::{Zeroable, cast, cast_slice_mut};
use pulp::x86::V3;

use super::int8::{OFFSET, interleave, scale_of};
use super::{PANEL, ROUNDER, Scratch, padded};

/// Up to here, the sum of the upper bytes and that of the lower bytes each fit 16 bits.
const DEEPEST: usize = 512;

/// Two rows of a panel, with each column's two bytes together.
type Slot = [__m256i; PANEL / 16];

/// Packed weights. They exist only on a processor that has the instructions.
pub(super) struct Panels {
    simd: V3,
    depth: usize,
    slots: Vec<Slot>,
    /// For each column, what cancels [`OFFSET`].
    starts: Vec<[i32; PANEL]>,
}

impl Panels {
    /// Packs row-major whole numbers, if this processor can multiply them.
    pub(super) fn new(whole: &[f32], columns: usize) -> Option<Panels> {
        let (depth, panels) = (whole.len() / columns, padded(columns) / PANEL);
        let (simd, words) = (V3::try_new().filter(|_| depth <= DEEPEST)?, depth.div_ceil(2));
        let (mut slots, mut starts) = (vec![Slot::zeroed(); panels * words], vec![[0; PANEL]; panels]);
        interleave::<2>(whole, columns, words, cast_slice_mut(&mut slots), starts.as_flattened_mut());
        Some(Panels { simd, depth, slots, starts })
    }

    pub(super) fn multiply(
        &self,
        inputs: &[f32],
        scales: &[f32],
        bias: &[f32],
        outputs: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (scales, bias) = (scales.as_chunks::<PANEL>().0, bias.as_chunks::<PANEL>().0);
        let outputs = outputs.as_chunks_mut::<PANEL>().0.chunks_exact_mut(self.starts.len());
        scratch.words.resize(self.depth.div_ceil(2), 0);
        self.simd.vectorize(
            #[inline(always)]
            || {
                for (inputs, outputs) in inputs.chunks_exact(self.depth).zip(outputs) {
                    let step = quantize(inputs, &mut scratch.words);
                    for (panel, outputs) in outputs.iter_mut().enumerate() {
                        let (sums, scales, bias) =
                            (self.tile(&scratch.words, panel), &scales[panel], &bias[panel]);
                        write(outputs, &sums, step, scales, bias);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn tile(&self, words: &[u32], panel: usize) -> [i32; PANEL] {
        let V3 { avx, avx2, .. } = self.simd;
        let (mut wrapped, mut upper) = (Slot::zeroed(), Slot::zeroed());
        for (&word, slot) in words.iter().zip(&self.slots[panel * words.len()..]) {
            let inputs = avx._mm256_set1_epi32(word as i32);
            for vector in 0..slot.len() {
                let pairs = avx2._mm256_maddubs_epi16(inputs, slot[vector]);
                wrapped[vector] = avx2._mm256_add_epi16(wrapped[vector], pairs);
                upper[vector] = avx2._mm256_add_epi16(upper[vector], avx2._mm256_srai_epi16::<8>(pairs));
            }
        }
        let (wrapped, upper): ([i16; PANEL], [i16; PANEL]) = (cast(wrapped), cast(upper));
        let mut sums = self.starts[panel];
        for column in 0..PANEL {
            let lower = wrapped[column].wrapping_sub(upper[column] << 8).cast_unsigned();
            sums[column] += (i32::from(upper[column]) << 8) + i32::from(lower);
        }
        sums
    }
}

/// Rounds a row into words that each hold two neighbours twice, and gives its scale.
#[inline(always)]
fn quantize(row: &[f32], words: &mut [u32]) -> f32 {
    let step = scale_of(row);
    let byte = |value: f32| (value * step.recip() + (ROUNDER + OFFSET as f32)).to_bits() & 0xff;
    let (pairs, rest) = row.as_chunks();
    for (word, &[first, second]) in words.iter_mut().zip(pairs) {
        *word = (byte(first) | byte(second) << 8) * 0x1_0001;
    }
    if let [last] = rest {
        words[pairs.len()] = byte(*last) * 0x1_0001;
    }
    step
}

#[inline(always)]
fn write(
    outputs: &mut [f32; PANEL],
    sums: &[i32; PANEL],
    step: f32,
    scales: &[f32; PANEL],
    bias: &[f32; PANEL],
) {
    for column in 0..PANEL {
        outputs[column] = (sums[column] as f32).mul_add(scales[column] * step, bias[column]);
    }
}
