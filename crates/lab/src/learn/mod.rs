//! Learners over sparse rows, whatever the rows were made from.

pub(crate) mod backprop;
pub(crate) mod belief;
mod blocks;
pub(crate) mod boosted;
pub(crate) mod cart;
pub(crate) mod correction;
pub(crate) mod lbfgs;
pub(crate) mod logistic;
mod quantised;
pub(crate) mod svm;

/// Labelled sparse rows.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    /// The cells that are not zero, by ascending feature.
    pub rows: &'a [Vec<(u32, f32)>],
    /// The number of features.
    pub width: usize,
    /// Each row's class.
    pub classes: &'a [usize],
    pub class_count: usize,
    /// Each row's weight.
    pub weights: &'a [f32],
}

/// The logits that a number of classes needs. Two classes need only the second's.
pub(crate) fn logits(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}
