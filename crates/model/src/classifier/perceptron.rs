//! A feed-forward network over sparse rows: the multilayer perceptron, and a deep belief network once tuned.

use super::{Carry, Classifier, check_logits, softmax};
use crate::kernel::add_scaled;
use crate::{Arrays, Encoded, Error, Shape};

const MAX_LAYERS: usize = 64;

/// A fully connected layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// Row-major, a row for each input and a column for each output.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
}

impl Layer {
    /// Fills `sums` with each output's weighted sum of the inputs that are not zero.
    #[inline(always)]
    pub fn apply(&self, inputs: impl IntoIterator<Item = (u32, f32)>, sums: &mut [f32]) {
        sums.copy_from_slice(&self.bias);
        for (input, value) in inputs {
            let weights = &self.weights[input as usize * sums.len()..][..sums.len()];
            add_scaled(sums, value, weights);
        }
    }
}

/// Layers with tanh between them. The last gives the logits.
#[derive(Clone, Debug, PartialEq)]
pub struct Perceptron {
    /// The layers, of which there is at least one.
    pub layers: Vec<Layer>,
}

impl Perceptron {
    pub(super) const KIND: &str = "perceptron";

    /// tanh to within 10⁻⁴, as a Padé approximant, which compilers vectorise.
    #[inline(always)]
    pub fn activate(sum: f32) -> f32 {
        let x = sum.clamp(-4.97, 4.97);
        let square = x * x;
        x * (135_135.0 + square * (17_325.0 + square * (378.0 + square)))
            / (135_135.0 + square * (62_370.0 + square * (3150.0 + square * 28.0)))
    }

    pub(super) fn load(arrays: &Arrays, shape: Shape, classes: usize) -> Result<Perceptron, Error> {
        let count: usize = arrays.json("layers")?;
        Error::check((1..=MAX_LAYERS).contains(&count), "a network has no layers, or too many")?;
        let (mut layers, mut inputs) = (Vec::new(), shape.features);
        for layer in 0..count {
            let (bias, [outputs]) = arrays.shaped(&format!("{layer}.bias"))?;
            Error::check(outputs > 0, "a layer has no outputs")?;
            let weights = arrays.get(&format!("{layer}.weights"), &[inputs, outputs])?;
            layers.push(Layer { weights: weights.into(), bias: bias.into() });
            inputs = outputs;
        }
        check_logits(inputs, classes)?;
        Ok(Perceptron { layers })
    }
}

impl Classifier for Perceptron {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn probabilities(&self, input: &Encoded, _: &mut Carry) -> Vec<f64> {
        let mut sums = vec![0.0; self.layers[0].bias.len()];
        self.layers[0].apply(input.features.iter().copied(), &mut sums);
        for layer in &self.layers[1..] {
            let below = std::mem::replace(&mut sums, vec![0.0; layer.bias.len()]);
            layer.apply((0..).zip(below.into_iter().map(Perceptron::activate)), &mut sums);
        }
        softmax(sums.into_iter().map(f64::from))
    }

    fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_json("layers", &self.layers.len());
        for (index, Layer { weights, bias }) in self.layers.iter().enumerate() {
            arrays.put(
                &format!("{index}.weights"),
                &[weights.len() / bias.len(), bias.len()],
                weights.as_slice(),
            );
            arrays.put(&format!("{index}.bias"), &[bias.len()], bias.as_slice());
        }
        arrays
    }
}

#[cfg(test)]
mod tests {
    use super::Perceptron;

    #[test]
    fn the_activation_is_tanh() {
        for x in (-900..900).map(|step| step as f32 / 100.0) {
            assert!((Perceptron::activate(x) - x.tanh()).abs() < 1e-4, "{x}");
        }
    }
}
