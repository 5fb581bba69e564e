//! MHSA-LSTM: an LSTM over the calls, then attention from the last step to all of them.
//!
//! μ, each call's information gain, enters twice. Its projection scales queries and keys, and its
//! logarithm is added to each step's attention before the softmax.

mod attention;
mod history;

use super::{Carry, Classifier, check_logits, softmax};
use crate::kernel::{Aligned, Cell, Layer, Matrix, Precision, Run, State, Table, add, padded};
use crate::{Arrays, Encoded, Error, Shape, Token};
use attention::Attention;
use history::History;

/// A call that is repeated more often than this in a row adds no further step.
const LONGEST_RUN: usize = 2;

/// The sequences that run together: enough to fill the tiles, and few enough to stay in the cache.
const BATCH: usize = 8;

/// The most values in the table of projected calls, which is larger than its two factors in the file.
const MAX_TABLE: usize = 1 << 26;

/// The trained network, without burn.
pub struct MhsaLstm {
    parameters: Arrays,
    precision: Precision,
    units: usize,
    /// Each call's embedding, already projected onto the gates.
    table: Aligned,
    log_prior: Vec<f32>,
    lstm: Layer,
    attention: Attention,
    norm: [Vec<f32>; 2],
    dense: Dense,
    output: Dense,
}

/// What the network keeps of one sequence.
pub struct Trail {
    state: State,
    history: History,
}

impl MhsaLstm {
    pub(super) const KIND: &str = "mhsa-lstm";

    /// The number of attention heads. The units are a multiple of it.
    pub const HEADS: usize = 4;

    /// The widest network.
    pub const MAX_UNITS: usize = 1024;

    /// Added to the variance in layer normalisation.
    pub const EPSILON: f32 = 1e-5;

    /// Checks and packs the parameters that training gives.
    pub fn new(
        parameters: Arrays,
        tokens: usize,
        classes: usize,
        precision: Precision,
    ) -> Result<MhsaLstm, Error> {
        let (weight, [units, width]) = parameters.shaped("lstm.weight")?;
        let sized =
            (1..=Self::MAX_UNITS).contains(&units) && units.is_multiple_of(Self::HEADS) && width == 4 * units;
        Error::check(
            sized && (1..=MAX_TABLE / width).contains(&tokens),
            "the network has an impossible size",
        )?;
        let (input, [depth, _]) = parameters.shaped("input.weight")?;
        Error::check(depth > 0 && input.len() == depth * width, "the embedding does not fit the LSTM")?;
        let mut table = Aligned::zeros(tokens * padded(width));
        Matrix::new(input, width).multiply(parameters.get("embedding", &[tokens, depth])?, None, &mut table);
        let prior: &[f32] = parameters.get("prior", &[tokens])?;
        Error::check(prior.iter().all(|&gain| gain > 0.0), "the prior is not positive")?;
        let dense = Dense::load(&parameters, "dense", units)?;
        let output = Dense::load(&parameters, "output", dense.bias.len())?;
        check_logits(output.bias.len(), classes)?;
        Ok(MhsaLstm {
            log_prior: prior.iter().map(|gain| gain.ln()).collect(),
            lstm: Layer::new(Cell::Lstm, weight, parameters.get("lstm.bias", &[width])?, precision),
            attention: Attention::load(&parameters, prior, units)?,
            norm: [
                parameters.get("norm.gamma", &[units])?.into(),
                parameters.get("norm.beta", &[units])?.into(),
            ],
            parameters,
            precision,
            units,
            table,
            dense,
            output,
        })
    }

    /// Loads the network as detection runs it.
    pub(super) fn load(arrays: Arrays, shape: Shape, classes: usize) -> Result<MhsaLstm, Error> {
        MhsaLstm::new(arrays, shape.tokens, classes, Precision::Int8)
    }

    /// The steps that the network takes for these calls. More calls only ever add steps.
    pub fn steps(calls: &[Token]) -> Vec<u32> {
        let runs = calls.chunk_by(Token::eq).flat_map(|run| run.iter().take(LONGEST_RUN));
        runs.map(|&token| token.into()).collect()
    }

    /// The trail of a sequence that has not begun, with room for so many steps.
    pub fn start(&self, steps: usize) -> Trail {
        Trail { state: State::new(self.units), history: History::new(self.precision, steps * self.units) }
    }

    /// Takes more steps in each trail, given as rows of a table of projected inputs.
    pub fn advance(&self, table: Table, trails: &mut [Trail], rows: &[&[u32]]) {
        let (mut runs, mut histories) = (Vec::new(), Vec::new());
        for (Trail { state, history }, rows) in trails.iter_mut().zip(rows) {
            let start = history.len();
            history.grow(rows.len() * self.units);
            runs.push(Run { state, rows });
            histories.push((history, start));
        }
        self.lstm.advance(
            table,
            &mut runs,
            #[inline(always)]
            |step| {
                let (history, start) = &mut histories[step.run];
                history.write(*start + step.index * self.units, step.hidden);
            },
        );
    }

    /// The class probabilities after a trail's steps, given log μ for each of them.
    pub fn conclude(&self, trail: &Trail, log_prior: &[f32]) -> Vec<f64> {
        let mut summary = self.attention.attend(trail.state.hidden(), &trail.history, log_prior);
        add(&mut summary, trail.state.hidden());
        let mean = summary.iter().sum::<f32>() / self.units as f32;
        let variance = summary.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / self.units as f32;
        let spread = (variance + Self::EPSILON).sqrt();
        for ((value, gamma), beta) in summary.iter_mut().zip(&self.norm[0]).zip(&self.norm[1]) {
            *value = (*value - mean) / spread * gamma + beta;
        }
        let dense: Vec<f32> = self.dense.apply(&summary).into_iter().map(|value| value.max(0.0)).collect();
        softmax(self.output.apply(&dense).into_iter().map(f64::from))
    }

    /// Brings trails up to the end of their inputs, and classifies each.
    fn classify(&self, trails: &mut [Trail], inputs: &[Encoded]) -> Vec<Vec<f64>> {
        let steps: Vec<Vec<u32>> = inputs.iter().map(|input| Self::steps(&input.steps)).collect();
        let new = steps.iter().zip(&*trails).map(|(steps, trail)| &steps[trail.history.len() / self.units..]);
        let new: Vec<&[u32]> = new.collect();
        self.advance(Table { values: &self.table, stride: padded(4 * self.units) }, trails, &new);
        let conclude = |(trail, steps): (&Trail, &Vec<u32>)| {
            self.conclude(trail, &steps.iter().map(|&step| self.log_prior[step as usize]).collect::<Vec<_>>())
        };
        trails.iter().zip(&steps).map(conclude).collect()
    }
}

impl Classifier for MhsaLstm {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn probabilities(&self, input: &Encoded, carry: &mut Carry) -> Vec<f64> {
        let trail = carry.state(|| self.start(0));
        self.classify(std::slice::from_mut(trail), std::slice::from_ref(input)).remove(0)
    }

    fn batch(&self, inputs: &[Encoded]) -> Vec<Vec<f64>> {
        let classify = |inputs: &[Encoded]| {
            self.classify(&mut inputs.iter().map(|_| self.start(0)).collect::<Vec<_>>(), inputs)
        };
        inputs.chunks(BATCH).flat_map(classify).collect()
    }

    fn save(&self) -> Arrays {
        self.parameters.clone()
    }
}

struct Dense {
    weight: Matrix,
    bias: Vec<f32>,
}

impl Dense {
    fn load(arrays: &Arrays, name: &str, inputs: usize) -> Result<Dense, Error> {
        let (bias, [outputs]) = arrays.shaped(&format!("{name}.bias"))?;
        Error::check(outputs > 0, "a layer has no outputs")?;
        let weight = Matrix::new(arrays.get(&format!("{name}.weight"), &[inputs, outputs])?, outputs);
        Ok(Dense { weight, bias: bias.into() })
    }

    fn apply(&self, input: &[f32]) -> Vec<f32> {
        let mut output = self.weight.times(input);
        add(&mut output, &self.bias);
        output
    }
}
