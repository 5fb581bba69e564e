//! A cell's arithmetic, backwards.

use super::Cell;
use super::cell::tanh;

const LANES: usize = 16;

/// What the forward pass left at one step of one sequence, and at the step before.
pub(super) struct Recorded<'a> {
    pub gates: &'a [f32],
    pub memory: &'a [f32],
    pub earlier_memory: &'a [f32],
    pub earlier_hidden: &'a [f32],
}

/// The gradients at one step of one sequence.
pub(super) struct Slopes<'a> {
    /// Of the layer's output, from outside the layer.
    pub output: &'a [f32],
    /// Of the hidden state. It goes one step back, but for the part that goes through the weights.
    pub hidden: &'a mut [f32],
    /// Of the memory, which goes one step back.
    pub memory: &'a mut [f32],
    /// Filled with that of the table's row.
    pub input: &'a mut [f32],
    /// Filled with that of the recurrent product.
    pub product: &'a mut [f32],
}

impl Slopes<'_> {
    #[inline(always)]
    pub(super) fn step_back(mut self, cell: Cell, step: &Recorded) {
        let units = self.hidden.len();
        for block in 0..units / LANES {
            self.block::<LANES>(cell, step, block * LANES);
        }
        for unit in units / LANES * LANES..units {
            self.block::<1>(cell, step, unit);
        }
    }

    /// Takes `N` units in one pass. Copied into arrays, they cannot overlap, and so become one vector each.
    #[inline(always)]
    fn block<const N: usize>(&mut self, cell: Cell, step: &Recorded, at: usize) {
        let units = self.hidden.len();
        let (output, now) = (load::<N>(self.output, at), load::<N>(step.memory, at));
        let (mut hidden, mut memory) = (load::<N>(self.hidden, at), load::<N>(self.memory, at));
        let (first, second) = (load::<N>(step.gates, at), load::<N>(step.gates, units + at));
        let third = load::<N>(step.gates, 2 * units + at);
        let (mut product, mut third_input) = ([[0.0; N]; 4], [0.0; N]);
        match cell {
            Cell::Lstm => {
                let (fourth, earlier) =
                    (load::<N>(step.gates, 3 * units + at), load::<N>(step.earlier_memory, at));
                for unit in 0..N {
                    let (i, f, g, o) = (first[unit], second[unit], third[unit], fourth[unit]);
                    let (of_hidden, squashed) = (flush(hidden[unit] + output[unit]), tanh(now[unit]));
                    let of_memory = memory[unit] + of_hidden * o * (1.0 - squashed * squashed);
                    product[0][unit] = of_memory * g * i * (1.0 - i);
                    product[1][unit] = of_memory * earlier[unit] * f * (1.0 - f);
                    product[2][unit] = of_memory * i * (1.0 - g * g);
                    product[3][unit] = of_hidden * squashed * o * (1.0 - o);
                    (hidden[unit], memory[unit]) = (0.0, flush(of_memory * f));
                }
                third_input = product[2];
                store(self.product, 3 * units + at, product[3]);
                store(self.input, 3 * units + at, product[3]);
                store(self.memory, at, memory);
            }
            Cell::Gru => {
                let earlier = load::<N>(step.earlier_hidden, at);
                for unit in 0..N {
                    let (r, z, n) = (first[unit], second[unit], third[unit]);
                    let of_hidden = flush(hidden[unit] + output[unit]);
                    third_input[unit] = of_hidden * (1.0 - z) * (1.0 - n * n);
                    product[0][unit] = third_input[unit] * now[unit] * r * (1.0 - r);
                    product[1][unit] = of_hidden * (earlier[unit] - n) * z * (1.0 - z);
                    product[2][unit] = third_input[unit] * r;
                    hidden[unit] = flush(of_hidden * z);
                }
            }
        }
        for (gate, input) in [product[0], product[1], third_input].into_iter().enumerate() {
            store(self.product, gate * units + at, product[gate]);
            store(self.input, gate * units + at, input);
        }
        store(self.hidden, at, hidden);
    }
}

#[inline(always)]
fn load<const N: usize>(values: &[f32], at: usize) -> [f32; N] {
    *values[at..].first_chunk().expect("a value for each unit")
}

#[inline(always)]
fn store<const N: usize>(values: &mut [f32], at: usize, block: [f32; N]) {
    *values[at..].first_chunk_mut().expect("a place for each unit") = block;
}

/// Ends a fading gradient before it turns subnormal, which is slow on many processors.
#[inline(always)]
fn flush(gradient: f32) -> f32 {
    if gradient.abs() < 1e-18 { 0.0 } else { gradient }
}
