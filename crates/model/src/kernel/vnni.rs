//! The int8 tiles for AVX-512 VNNI, whose instruction multiplies 64 pairs of bytes. pulp does not wrap it.

#![expect(unsafe_code, reason = "calls code that is compiled for an instruction set found at run time")]

use std::arch::x86_64::*;

use bytemuck::{Zeroable, cast, cast_slice_mut};

use super::int8::{OFFSET, interleave, scale};
use super::{PANEL, Scratch, padded};

const LANES: usize = 16;
const VECTORS: usize = PANEL / LANES;

/// The rows that go through all panels together, so that their outputs are written while in the cache.
const BLOCK: usize = 8;

/// Four rows of a panel, with each column's four bytes together.
type Slot = [__m512i; VECTORS];

/// Packed weights. They exist only on a processor that has the instructions.
pub(super) struct Panels {
    depth: usize,
    /// The slots in a panel, an even number.
    words: usize,
    slots: Vec<Slot>,
    /// For each panel, what cancels [`OFFSET`].
    starts: Vec<Slot>,
}

/// Where a product's sums go, and how they become floats.
struct Outputs<'a> {
    rows: &'a mut [f32],
    scales: &'a [f32],
    bias: &'a [f32],
}

impl Panels {
    /// Packs row-major whole numbers, if this processor can multiply them.
    pub(super) fn new(whole: &[f32], columns: usize) -> Option<Panels> {
        if !(is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")) {
            return None;
        }
        let (depth, panels) = (whole.len() / columns, padded(columns) / PANEL);
        let words = depth.div_ceil(8) * 2;
        let (mut slots, mut starts) = (vec![Slot::zeroed(); panels * words], vec![Slot::zeroed(); panels]);
        interleave::<4>(whole, columns, words, cast_slice_mut(&mut slots), cast_slice_mut(&mut starts));
        Some(Panels { depth, words, slots, starts })
    }

    pub(super) fn multiply(
        &self,
        inputs: &[f32],
        scales: &[f32],
        bias: &[f32],
        outputs: &mut [f32],
        scratch: &mut Scratch,
    ) {
        // SAFETY: `new`, the only constructor, has checked that the processor has both features.
        unsafe { self.tiles(inputs, &mut Outputs { rows: outputs, scales, bias }, scratch) }
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    fn tiles(&self, inputs: &[f32], outputs: &mut Outputs, scratch: &mut Scratch) {
        let rows = inputs.len() / self.depth;
        let stride = self.words.next_multiple_of(4);
        scratch.words.resize(rows * stride, 0);
        scratch.scales.resize(rows, 0.0);
        for row in 0..rows {
            let words = &mut scratch.words[row * stride..][..stride];
            scratch.scales[row] = quantize(&inputs[row * self.depth..][..self.depth], words);
        }
        scratch.backwards = !scratch.backwards;
        for first in (0..rows).step_by(BLOCK) {
            let end = rows.min(first + BLOCK);
            for index in 0..self.starts.len() {
                let panel = if scratch.backwards { self.starts.len() - 1 - index } else { index };
                let mut row = first;
                while row < end {
                    row += match end - row {
                        4.. => self.tile::<4, 1>(scratch, row, panel, outputs),
                        2.. => self.tile::<2, 1>(scratch, row, panel, outputs),
                        _ => self.tile::<1, 2>(scratch, row, panel, outputs),
                    };
                }
            }
        }
    }

    /// Computes `ROWS` rows of a panel. A lone row takes two `CHAINS` of sums to hide the latency.
    #[inline]
    #[target_feature(enable = "avx512f,avx512vnni")]
    fn tile<const ROWS: usize, const CHAINS: usize>(
        &self,
        scratch: &Scratch,
        row: usize,
        panel: usize,
        outputs: &mut Outputs,
    ) -> usize {
        let used = self.depth.div_ceil(4).next_multiple_of(CHAINS);
        let slots = self.slots[panel * self.words..][..used].as_chunks::<CHAINS>().0;
        let mut inputs: [&[[u32; CHAINS]]; ROWS] = [&[]; ROWS];
        let mut sums = [[Slot::zeroed(); CHAINS]; ROWS];
        for at in 0..ROWS {
            let words = &scratch.words[(row + at) * self.words.next_multiple_of(4)..];
            inputs[at] = &words.as_chunks().0[..slots.len()];
            sums[at][0] = self.starts[panel];
        }
        for (k, slots) in (0..slots.len()).zip(slots) {
            for at in 0..ROWS {
                for chain in 0..CHAINS {
                    let input = _mm512_set1_epi32(inputs[at][k][chain] as i32);
                    for (sum, weights) in sums[at][chain].iter_mut().zip(slots[chain]) {
                        *sum = _mm512_dpbusd_epi32(*sum, input, weights);
                    }
                }
            }
        }
        let floats = |values: &[f32]| cast::<_, [__m512; VECTORS]>(values.as_chunks::<PANEL>().0[panel]);
        let (scales, bias) = (floats(outputs.scales), floats(outputs.bias));
        for (at, chains) in sums.into_iter().enumerate() {
            let step = _mm512_set1_ps(scratch.scales[row + at]);
            let mut values = bias;
            for vector in 0..VECTORS {
                let mut sum = chains[0][vector];
                for chain in &chains[1..] {
                    sum = _mm512_add_epi32(sum, chain[vector]);
                }
                let scale = _mm512_mul_ps(scales[vector], step);
                values[vector] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sum), scale, bias[vector]);
            }
            outputs.rows.as_chunks_mut::<PANEL>().0[(row + at) * self.starts.len() + panel] = cast(values);
        }
        ROWS
    }
}

/// Rounds a row into bytes, and gives its scale.
#[inline]
#[target_feature(enable = "avx512f")]
fn quantize(row: &[f32], words: &mut [u32]) -> f32 {
    let (vectors, rest) = row.as_chunks::<LANES>();
    // SAFETY: the mask covers only the floats of `rest`, and other lanes are not read.
    let last = unsafe { _mm512_maskz_loadu_ps((1 << rest.len()) - 1, rest.as_ptr()) };
    let mut largest = _mm512_abs_ps(last);
    for &vector in vectors {
        largest = _mm512_max_ps(largest, _mm512_abs_ps(cast(vector)));
    }
    let step = scale(_mm512_reduce_max_ps(largest));
    let (factor, offset) = (_mm512_set1_ps(step.recip()), _mm512_set1_epi32(OFFSET));
    for (at, bytes) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let vector = if at < vectors.len() { cast(vectors[at]) } else { last };
        let whole = _mm512_cvtps_epi32(_mm512_mul_ps(vector, factor));
        *bytes = cast(_mm512_cvtepi32_epi8(_mm512_add_epi32(whole, offset)));
    }
    step
}
