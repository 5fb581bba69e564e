//! The LSTM's outputs so far, which attention looks back over.

use crate::kernel::{Precision, ROUNDER};

/// Outputs lie within ±1, so one scale serves all.
const SCALE: f32 = 127.0;

/// The outputs, step after step.
pub(super) enum History {
    F32(Vec<f32>),
    Int8(Vec<i8>),
}

impl History {
    pub(super) fn new(precision: Precision, capacity: usize) -> History {
        match precision {
            Precision::F32 => History::F32(Vec::with_capacity(capacity)),
            Precision::Int8 => History::Int8(Vec::with_capacity(capacity)),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            History::F32(values) => values.len(),
            History::Int8(values) => values.len(),
        }
    }

    /// Adds room for values that are yet to be written, and no more: a stream holds one for each process.
    pub(super) fn grow(&mut self, more: usize) {
        fn grow<T: Default + Clone>(values: &mut Vec<T>, more: usize) {
            values.reserve_exact(more);
            values.resize(values.len() + more, T::default());
        }
        match self {
            History::F32(values) => grow(values, more),
            History::Int8(values) => grow(values, more),
        }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, start: usize, outputs: &[f32]) {
        match self {
            History::F32(values) => values[start..][..outputs.len()].copy_from_slice(outputs),
            History::Int8(values) => narrow(outputs, &mut values[start..]),
        }
    }

    /// Fills `outputs` with the values from `start` on.
    #[inline(always)]
    pub(super) fn read(&self, start: usize, outputs: &mut [f32]) {
        match self {
            History::F32(values) => outputs.copy_from_slice(&values[start..][..outputs.len()]),
            History::Int8(values) => widen(&values[start..], outputs),
        }
    }
}

#[inline(always)]
fn narrow(values: &[f32], bytes: &mut [i8]) {
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = value.mul_add(SCALE, ROUNDER).to_bits() as i8;
    }
}

#[inline(always)]
fn widen(bytes: &[i8], values: &mut [f32]) {
    for (value, &byte) in values.iter_mut().zip(bytes) {
        *value = f32::from(byte) * SCALE.recip();
    }
}
