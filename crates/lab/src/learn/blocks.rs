//! Logistic regression's pass over its rows, 64 at a time, with each feature in the form that is quickest.

use forestall_model::classifier::Reading;
use forestall_model::kernel::add;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;
use wide::f32x8;

use super::Rows;

/// The rows that are taken side by side.
const BLOCK: usize = 64;
const LANES: usize = 16;
/// A feature in one of this many rows is quicker to read with its zeros.
const DENSE: usize = 6;
/// And so is a flag, as a bit for each row, in one of this many.
const COMMON: usize = 40;

type Across = [f32; BLOCK];

/// The features that are kept with their zeros. The bias is the last of the flags.
pub(super) struct Features {
    flags: Vec<usize>,
    dense: Vec<usize>,
}

/// Some rows, column by column. Those that fill up the last block have no weight.
pub(super) struct Block {
    /// A column for each of the [`Features::flags`], and one for each of the dense ones.
    flags: Vec<[u16; BLOCK / LANES]>,
    dense: Vec<Across>,
    /// The other cells, each with its feature and row.
    sparse: Vec<(u32, u8, f32)>,
    classes: [u32; BLOCK],
    weights: Across,
}

pub(super) fn lay_out(data: &Rows, reading: Reading) -> (Features, Vec<Block>) {
    let mut tallies = vec![(0, true); data.width];
    for (feature, value) in data.rows.iter().flat_map(|row| reading.apply(row)) {
        let (cells, is_flag) = &mut tallies[feature as usize];
        (*cells, *is_flag) = (*cells + 1, *is_flag & (value == 1.0));
    }
    tallies.push((data.rows.len(), true));
    let is_kept = |&feature: &usize| {
        let (cells, is_flag) = tallies[feature];
        cells * if is_flag { COMMON } else { DENSE } >= data.rows.len()
    };
    let (flags, dense): (Vec<_>, Vec<_>) =
        (0..tallies.len()).filter(is_kept).partition(|&feature| tallies[feature].1);
    let mut places = vec![None; tallies.len()];
    flags.iter().chain(&dense).enumerate().for_each(|(place, &feature)| places[feature] = Some(place));
    let block = |first: usize| {
        let mut block = Block {
            flags: vec![[0; BLOCK / LANES]; flags.len()],
            dense: vec![[0.0; BLOCK]; dense.len()],
            sparse: Vec::new(),
            classes: [0; BLOCK],
            weights: [0.0; BLOCK],
        };
        for (at, row) in (first..data.rows.len()).take(BLOCK).enumerate() {
            (block.classes[at], block.weights[at]) = (data.classes[row] as u32, data.weights[row]);
            for (feature, value) in reading.apply(&data.rows[row]).chain([(data.width as u32, 1.0)]) {
                match places[feature as usize] {
                    Some(place) if place < flags.len() => block.flags[place][at / LANES] |= 1 << (at % LANES),
                    Some(place) => block.dense[place - flags.len()][at] = value,
                    None => block.sparse.push((feature, at as u8, value)),
                }
            }
        }
        // Row by row, each addition to a row's sum would wait for the last.
        block.sparse.sort_unstable_by_key(|cell| cell.0);
        block.sparse.shrink_to_fit();
        block
    };
    let blocks = (0..data.rows.len()).into_par_iter().step_by(BLOCK).map(block).collect();
    (Features { flags, dense }, blocks)
}

/// The weighted cross-entropy of some rows, and its gradient.
pub(super) struct Pass<'a> {
    pub blocks: &'a [Block],
    pub features: &'a Features,
    /// For each logit in turn, a weight for each feature and then the bias.
    pub weights: &'a [f32],
    pub logits: usize,
}

impl WithSimd for Pass<'_> {
    type Output = (f64, Vec<f32>);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> (f64, Vec<f32>) {
        let Pass { blocks, features, weights, logits } = self;
        let (height, kept) = (weights.len() / logits, [&features.flags[..], &features.dense].concat());
        let (mut loss, mut gradient) = (0.0, vec![0.0; weights.len()]);
        let (mut errors, mut of_kept) = (vec![[0.0; BLOCK]; logits], vec![[0.0; LANES]; logits * kept.len()]);
        for block in blocks {
            for (logits, weights) in errors.iter_mut().zip(weights.chunks(height)) {
                block.logits(simd, features, weights, logits);
            }
            loss += block.compare(&mut errors);
            let sums = of_kept.chunks_mut(kept.len()).zip(gradient.chunks_mut(height));
            for (errors, (of_kept, gradient)) in errors.iter().zip(sums) {
                block.add_slopes(simd, *errors, of_kept, gradient);
            }
        }
        for (of_kept, gradient) in of_kept.chunks(kept.len()).zip(gradient.chunks_mut(height)) {
            kept.iter().zip(of_kept).for_each(|(&feature, lanes)| gradient[feature] = lanes.iter().sum());
        }
        (loss, gradient)
    }
}

impl Block {
    #[inline(always)]
    fn logits<S: Simd>(&self, simd: S, features: &Features, weights: &[f32], logits: &mut Across) {
        let mut sums = [[0.0; LANES]; BLOCK / LANES];
        for (&feature, column) in features.flags.iter().zip(&self.flags) {
            let weights = [weights[feature]; LANES];
            for (sums, &bits) in sums.iter_mut().zip(column) {
                add_flagged(simd, sums, bits, &weights);
            }
        }
        logits.copy_from_slice(sums.as_flattened());
        let mut sums = *logits;
        for (&feature, column) in features.dense.iter().zip(&self.dense) {
            let weight = weights[feature];
            for row in 0..BLOCK {
                sums[row] += weight * column[row];
            }
        }
        *logits = sums;
        for &(feature, row, value) in &self.sparse {
            logits[usize::from(row) % BLOCK] += weights[feature as usize] * value;
        }
    }

    /// Turns each logit into the slope of its row's weighted loss, and gives the sum of those losses.
    #[inline(always)]
    fn compare(&self, logits: &mut [Across]) -> f64 {
        // With a single logit, the first class's is zero.
        let mut implied = [[0.0; BLOCK]];
        let implied = &mut implied[..usize::from(logits.len() == 1)];
        let (mut highest, mut own, mut totals) = ([f32::MIN; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
        for (class, logits) in (0..).zip(implied.iter().chain(&*logits)) {
            for row in 0..BLOCK {
                highest[row] = if logits[row] > highest[row] { logits[row] } else { highest[row] };
                own[row] = if self.classes[row] == class { logits[row] } else { own[row] };
            }
        }
        for logits in implied.iter_mut().chain(&mut *logits) {
            for (logits, highest) in logits.as_chunks_mut().0.iter_mut().zip(highest.as_chunks().0) {
                *logits = (f32x8::from_array(*logits) - f32x8::from_array(*highest))
                    .fast_max(f32x8::splat(-60.0))
                    .exp()
                    .to_array();
            }
            add(&mut totals, logits);
        }
        for (class, shares) in (implied.len() as u32..).zip(logits) {
            for row in 0..BLOCK {
                shares[row] =
                    self.weights[row] * (shares[row] / totals[row] - f32::from(self.classes[row] == class));
            }
        }
        let mut losses = f32x8::ZERO;
        for part in 0..BLOCK / 8 {
            let lanes = |of: &Across| f32x8::from_array(of.as_chunks().0[part]);
            losses += lanes(&self.weights) * (lanes(&highest) - lanes(&own) + lanes(&totals).ln());
        }
        losses.reduce_add().into()
    }

    #[inline(always)]
    fn add_slopes<S: Simd>(
        &self,
        simd: S,
        errors: Across,
        of_kept: &mut [[f32; LANES]],
        gradient: &mut [f32],
    ) {
        let (of_flags, of_dense) = of_kept.split_at_mut(self.flags.len());
        for (lanes, column) in of_flags.iter_mut().zip(&self.flags) {
            let mut sums = *lanes;
            for (errors, &bits) in errors.as_chunks().0.iter().zip(column) {
                add_flagged(simd, &mut sums, bits, errors);
            }
            *lanes = sums;
        }
        for (lanes, column) in of_dense.iter_mut().zip(&self.dense) {
            let mut sums = *lanes;
            for (errors, values) in errors.as_chunks::<LANES>().0.iter().zip(column.as_chunks::<LANES>().0) {
                for lane in 0..LANES {
                    sums[lane] += errors[lane] * values[lane];
                }
            }
            *lanes = sums;
            // Keeps the compiler from vectorising across features instead, with gathers.
            std::hint::black_box(());
        }
        for &(feature, row, value) in &self.sparse {
            gradient[feature as usize] += errors[usize::from(row) % BLOCK] * value;
        }
    }
}

/// Adds the terms whose bits are set.
#[inline(always)]
fn add_flagged<S: Simd>(simd: S, sums: &mut [f32; LANES], bits: u16, terms: &[f32; LANES]) {
    const BITS: [u32; LANES] =
        [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16_384, 32_768];
    let (sums, terms) = (S::as_mut_simd_f32s(sums).0, S::as_simd_f32s(terms).0);
    for ((sum, &term), &own) in sums.iter_mut().zip(terms).zip(S::as_simd_u32s(&BITS).0) {
        let is_set = simd.equal_u32s(simd.and_u32s(simd.splat_u32s(bits.into()), own), own);
        *sum = simd.select_f32s(is_set, simd.add_f32s(*sum, term), *sum);
    }
}
