//! What a cell computes between two matrix products.
//!
//! These are plain loops over units. They are inlined into code that is compiled for each instruction
//! set, and vectorised there.

/// A kind of recurrent cell. Gates are in PyTorch's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// Input, forget, candidate and output gates. Its memory is the cell state.
    Lstm,
    /// Reset, update and candidate gates. Its memory is the candidate's recurrent term, for the backward pass.
    Gru,
}

impl Cell {
    /// The number of gates for each unit.
    pub fn gates(self) -> usize {
        match self {
            Cell::Lstm => 4,
            Cell::Gru => 3,
        }
    }

    /// Advances `memory` and `hidden`. `gates` comes with the recurrent product and leaves activated.
    #[inline(always)]
    pub(super) fn forward(self, input: &[f32], gates: &mut [f32], memory: &mut [f32], hidden: &mut [f32]) {
        let units = hidden.len();
        let memory = &mut memory[..units];
        match self {
            Cell::Lstm => {
                let ([i, f, g, o], [xi, xf, xg, xo]) = (split_mut(gates, units), split(input, units));
                lstm(i, f, g, o, [xi, xf, xg, xo], memory, hidden);
            }
            Cell::Gru => {
                let ([r, z, n], [xr, xz, xn]) = (split_mut(gates, units), split(input, units));
                activate(r, xr, sigmoid);
                activate(z, xz, sigmoid);
                for at in 0..units {
                    memory[at] = n[at];
                    n[at] = tanh(r[at].mul_add(n[at], xn[at]));
                    hidden[at] = z[at].mul_add(hidden[at] - n[at], n[at]);
                }
            }
        }
    }
}

/// The slices that are written are parameters of their own, which tells the compiler that none overlap.
#[inline(always)]
fn lstm(
    i: &mut [f32],
    f: &mut [f32],
    g: &mut [f32],
    o: &mut [f32],
    inputs: [&[f32]; 4],
    memory: &mut [f32],
    hidden: &mut [f32],
) {
    let [xi, xf, xg, xo] = inputs;
    for at in 0..hidden.len() {
        let gates =
            [sigmoid(i[at] + xi[at]), sigmoid(f[at] + xf[at]), tanh(g[at] + xg[at]), sigmoid(o[at] + xo[at])];
        [i[at], f[at], g[at], o[at]] = gates;
        memory[at] = f[at].mul_add(memory[at], i[at] * g[at]);
    }
    for at in 0..hidden.len() {
        hidden[at] = o[at] * tanh(memory[at]);
    }
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    scaled_tanh(x, 1.0)
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    scaled_tanh(x, 0.5) + 0.5
}

/// `scale` × tanh(`scale` × `x`) by a minimax rational function, within 1e-6. The scale is a constant
/// wherever this is inlined, so it folds into the coefficients.
#[inline(always)]
fn scaled_tanh(x: f32, scale: f32) -> f32 {
    let x = x.clamp(-7.0 / scale, 7.0 / scale);
    let (square, s) = (x * x, scale * scale);
    let above = square.mul_add(3.929_607e-6 * s * s * s * s, 2.276_902e-3 * s * s * s);
    let below = square.mul_add(1.423_414_5e-4 * s * s * s, 2.107_177_3e-2 * s * s);
    let above = above.mul_add(square, 0.123_020_85 * s * s).mul_add(square, 0.999_995_7 * s);
    x * above / below.mul_add(square, 0.456_339_33 * s).mul_add(square, 1.0)
}

#[inline(always)]
fn activate(gate: &mut [f32], input: &[f32], function: impl Fn(f32) -> f32) {
    for (gate, input) in gate.iter_mut().zip(input) {
        *gate = function(*gate + input);
    }
}

#[inline(always)]
fn split<const N: usize>(gates: &[f32], units: usize) -> [&[f32]; N] {
    let mut parts = [gates; N];
    for (gate, part) in parts.iter_mut().enumerate() {
        *part = &gates[gate * units..][..units];
    }
    parts
}

#[inline(always)]
fn split_mut<const N: usize>(mut gates: &mut [f32], units: usize) -> [&mut [f32]; N] {
    std::array::from_fn(
        #[inline(always)]
        |_| {
            let (part, rest) = std::mem::take(&mut gates).split_at_mut(units);
            gates = rest;
            part
        },
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn activations_are_accurate_and_bounded() {
        for x in (-2000..2000).map(|step| step as f32 / 100.0) {
            assert!((super::tanh(x) - x.tanh()).abs() < 2e-6 && super::tanh(x).abs() <= 1.0, "{x}");
            assert!((super::sigmoid(x) - 1.0 / (1.0 + (-x).exp())).abs() < 2e-6, "{x}");
        }
    }
}
