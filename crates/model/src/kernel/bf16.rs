//! Products in bfloat16, which AVX-512 multiplies two at a time and so twice as fast as `f32`.
//!
//! Two neighbours along a product's depth share the bits of one `f32`, so a [`Matrix`](super::Matrix) packs
//! and tiles them as it does floats. Sums stay in `f32`.

use super::matrix::Product;

/// It exists only on a processor that has the instruction.
#[derive(Clone, Copy)]
pub(super) struct Bf16(#[cfg(target_arch = "x86_64")] pulp::x86::V4);

/// Both values, rounded to their upper halves.
#[inline(always)]
pub(super) fn pair(first: f32, second: f32) -> f32 {
    let [first, second] = [first.to_bits().wrapping_add(0x8000), second.to_bits().wrapping_add(0x8000)];
    f32::from_bits(first >> 16 | second & 0xffff_0000)
}

#[cfg(not(target_arch = "x86_64"))]
impl Bf16 {
    pub(super) fn detect() -> Option<Bf16> {
        None
    }

    pub(super) fn compute<const TRANSPOSED: bool>(self, _: Product<TRANSPOSED>) {
        unreachable!("it is never detected")
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "calls code that is compiled for an instruction set found at run time")]
impl Bf16 {
    pub(super) fn detect() -> Option<Bf16> {
        pulp::x86::V4::try_new().filter(|_| is_x86_feature_detected!("avx512bf16")).map(Bf16)
    }

    pub(super) fn compute<const TRANSPOSED: bool>(self, product: Product<TRANSPOSED>) {
        // SAFETY: `detect`, the only constructor, has checked that the processor has both features.
        unsafe { self.tiles(product) }
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    fn tiles<const TRANSPOSED: bool>(self, product: Product<TRANSPOSED>) {
        use std::arch::x86_64::{__m512bh, _mm512_dpbf16_ps};

        use bytemuck::cast;

        // SAFETY: both are 512 bits, of which every pattern is valid.
        let halves = |pairs| unsafe { std::mem::transmute::<pulp::f32x16, __m512bh>(pairs) };
        product.tiles(self.0, |inputs, weights, sums| {
            cast(_mm512_dpbf16_ps(cast(sums), halves(inputs), halves(weights)))
        });
    }
}
