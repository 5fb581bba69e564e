//! Products with weights and inputs rounded to eight bits.
//!
//! Processors with neither VNNI nor AVX2 multiply the same whole numbers as `f32`. That is exact up to a depth
//! of 1,040, so they gain no speed, but get the same results.

use super::{Aligned, Matrix, ROUNDER, Scratch, padded, vectorised};
#[cfg(target_arch = "x86_64")]
use super::{PANEL, avx2, vnni};

/// The largest magnitude after rounding.
const LIMIT: f32 = 127.0;

/// The instructions want unsigned inputs, so this is added to each.
#[cfg(target_arch = "x86_64")]
pub(super) const OFFSET: i32 = 128;

/// Weights as whole numbers, with a scale for each column.
pub(super) struct Quantized {
    depth: usize,
    scales: Aligned,
    packed: Packed,
}

enum Packed {
    #[cfg(target_arch = "x86_64")]
    Vnni(vnni::Panels),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Panels),
    Portable(Matrix),
}

/// Packs row-major whole numbers with so many columns, if this processor can multiply them that way.
type Packer = fn(&[f32], usize) -> Option<Packed>;

/// From the fastest to the one that every processor has.
const PACKERS: &[Packer] = &[
    #[cfg(target_arch = "x86_64")]
    |whole, columns| vnni::Panels::new(whole, columns).map(Packed::Vnni),
    #[cfg(target_arch = "x86_64")]
    |whole, columns| avx2::Panels::new(whole, columns).map(Packed::Avx2),
    |whole, columns| Some(Packed::Portable(Matrix::new(whole, columns))),
];

/// What one step of the rounded values is worth, given the largest magnitude among them.
#[inline(always)]
pub(super) fn scale(largest: f32) -> f32 {
    largest.max(1e-20) * LIMIT.recip()
}

/// The same for a row of inputs. Magnitudes are compared as bits, which vectorises.
#[inline(always)]
pub(super) fn scale_of(row: &[f32]) -> f32 {
    scale(f32::from_bits(row.iter().fold(0, |most, value| value.abs().to_bits().max(most))))
}

#[inline(always)]
fn round(value: f32) -> f32 {
    (value + ROUNDER) - ROUNDER
}

impl Quantized {
    pub(super) fn new(weights: &[f32], columns: usize) -> Quantized {
        let (whole, scales) = round_columns(weights, columns);
        let packed = PACKERS.iter().find_map(|pack| pack(&whole, columns)).expect("the last always packs");
        Quantized { depth: weights.len() / columns, scales, packed }
    }

    pub(super) fn multiply(&self, inputs: &[f32], bias: &[f32], outputs: &mut [f32], scratch: &mut Scratch) {
        match &self.packed {
            #[cfg(target_arch = "x86_64")]
            Packed::Vnni(panels) => panels.multiply(inputs, &self.scales, bias, outputs, scratch),
            #[cfg(target_arch = "x86_64")]
            Packed::Avx2(panels) => panels.multiply(inputs, &self.scales, bias, outputs, scratch),
            Packed::Portable(matrix) => vectorised(
                #[inline(always)]
                || self.multiply_floats(matrix, inputs, bias, outputs, scratch),
            ),
        }
    }

    #[inline(always)]
    fn multiply_floats(
        &self,
        matrix: &Matrix,
        inputs: &[f32],
        bias: &[f32],
        outputs: &mut [f32],
        scratch: &mut Scratch,
    ) {
        scratch.words.resize(inputs.len(), 0);
        scratch.scales.clear();
        let whole: &mut [f32] = bytemuck::cast_slice_mut(&mut scratch.words);
        for (row, whole) in inputs.chunks_exact(self.depth).zip(whole.chunks_exact_mut(self.depth)) {
            let step = scale_of(row);
            for (whole, value) in whole.iter_mut().zip(row) {
                *whole = round(value * step.recip());
            }
            scratch.scales.push(step);
        }
        let outputs = &mut outputs[..scratch.scales.len() * bias.len()];
        outputs.fill(0.0);
        matrix.multiply(whole, None, outputs);
        for (row, step) in outputs.chunks_exact_mut(bias.len()).zip(&scratch.scales) {
            for ((output, scale), bias) in row.iter_mut().zip(self.scales.iter()).zip(bias) {
                *output = output.mul_add(scale * step, *bias);
            }
        }
    }
}

/// AVX2 adds the products of two rows in 16 bits, so a column's scale also covers the sum of each pair.
fn round_columns(weights: &[f32], columns: usize) -> (Vec<f32>, Aligned) {
    let mut scales = Aligned::zeros(padded(columns));
    for pair in weights.chunks(2 * columns) {
        for (column, largest) in scales[..columns].iter_mut().enumerate() {
            let (first, second) = (pair[column], pair.get(columns + column).copied().unwrap_or(0.0));
            *largest = largest.max(first.abs()).max(second.abs()).max((first + second).abs());
        }
    }
    scales.iter_mut().for_each(|largest| *largest = scale(*largest));
    let whole =
        weights.iter().zip(scales[..columns].iter().cycle()).map(|(weight, step)| round(weight / step));
    (whole.collect(), scales)
}

/// Lays row-major whole numbers out in panels of `words` slots, where a slot has each column's `ROWS` bytes
/// together. `starts` gets what cancels [`OFFSET`] in each column.
#[cfg(target_arch = "x86_64")]
pub(super) fn interleave<const ROWS: usize>(
    whole: &[f32],
    columns: usize,
    words: usize,
    bytes: &mut [i8],
    starts: &mut [i32],
) {
    for (k, row) in whole.chunks_exact(columns).enumerate() {
        for (column, &weight) in row.iter().enumerate() {
            let slot = column / PANEL * words + k / ROWS;
            bytes[(slot * PANEL + column % PANEL) * ROWS + k % ROWS] = weight as i8;
            starts[column] = starts[column].wrapping_sub(OFFSET * i32::from(weight as i8));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The product, once every kernel that this processor has agrees on it.
    fn agreed(inputs: &[f32], weights: &[f32], bias: &[f32], columns: usize) -> Vec<f32> {
        let ((whole, scales), depth) = (round_columns(weights, columns), weights.len() / columns);
        let multiply = |packed| {
            let mut outputs = vec![9.0; inputs.len() / depth * bias.len()];
            let matrix = Quantized { depth, scales: scales.clone(), packed };
            matrix.multiply(inputs, bias, &mut outputs, &mut Scratch::default());
            outputs
        };
        let mut products: Vec<_> =
            PACKERS.iter().filter_map(|pack| pack(&whole, columns)).map(multiply).collect();
        products.dedup();
        assert_eq!(products.len(), 1, "the kernels differ at a depth of {depth}");
        products.remove(0)
    }

    #[test]
    fn products_are_close_to_f32_and_the_same_on_every_processor() {
        for (rows, depth, columns) in [(1, 1, 1), (7, 25, 70), (13, 128, 256)] {
            let inputs: Vec<f32> = (0..rows * depth).map(|at| (at as f32 + 1.0).sin()).collect();
            let weights: Vec<f32> = (0..depth * columns).map(|at| (at as f32 * 0.7).cos() / 8.0).collect();
            let bias = vec![0.25; padded(columns)];
            let rounded = agreed(&inputs, &weights, &bias, columns);
            let mut exact = rounded.clone();
            Matrix::new(&weights, columns).multiply(&inputs, Some(&bias), &mut exact);
            assert!(rounded.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 0.02));
        }
    }

    #[test]
    fn the_largest_sums_do_not_overflow() {
        for depth in [2, 511, 512, 514, 1024] {
            let inputs = [vec![1.0; depth], vec![-1.0; depth]].concat();
            let sums = agreed(&inputs, &[1.0, -1.0].repeat(depth), &[0.0; 64], 2);
            for (sum, sign) in [(sums[0], 1.0), (sums[1], -1.0), (sums[64], -1.0), (sums[65], 1.0)] {
                assert!((sum / depth as f32 - sign).abs() < 0.01, "{sum} at a depth of {depth}");
            }
        }
    }
}
