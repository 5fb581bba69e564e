//! Observations in, numbers out. An encoder is one module and one line in `KINDS`.

mod calls;
mod columns;

use std::any::Any;

use forestall_trace::{Api, Row};

pub use calls::{CallEncoder, Gram, MAX_GRAM, grams};
pub use columns::{Column, ColumnEncoder, Scale};

use crate::{Arrays, Error};

type Load = fn(Arrays) -> Result<Box<dyn Encoder>, Error>;

/// Every encoder that a file can name.
const KINDS: &[(&str, Load)] = &[
    (CallEncoder::KIND, |arrays| Ok(Box::new(CallEncoder::load(&arrays)?))),
    (ColumnEncoder::KIND, |arrays| Ok(Box::new(ColumnEncoder::load(&arrays)?))),
];

/// A call's number in an encoder's vocabulary.
pub type Token = u16;

/// What a classifier gets to see of a sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded {
    /// The calls in order, or nothing where the order is not used.
    pub steps: Vec<Token>,
    /// The features that are not zero, by ascending index. None is NaN.
    pub features: Vec<(u32, f32)>,
}

/// The bounds of what an encoder gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Every step is below this.
    pub tokens: usize,
    /// Every feature's index is below this.
    pub features: usize,
}

/// What was fitted to the inputs. Training and detection both go through it.
pub trait Encoder: Any + Send + Sync {
    /// Its name in the model file.
    fn kind(&self) -> &'static str;

    /// The bounds of what it gives.
    fn shape(&self) -> Shape;

    /// The columns that it needs and that a trace cannot supply.
    fn missing_from_traces(&self) -> Vec<String> {
        Vec::new()
    }

    /// A call's token. A call without one is passed over, and does not use up the model's window.
    fn token(&self, call: &Api) -> Option<Token>;

    /// Encodes the first calls of a process, given as this encoder's tokens.
    fn encode_calls(&self, tokens: &[Token]) -> Encoded;

    /// Brings what [`encode_calls`](Self::encode_calls) gave for the start of `tokens` up to their end.
    fn extend_calls(&self, encoded: &mut Encoded, tokens: &[Token]) {
        *encoded = self.encode_calls(tokens);
    }

    /// For each of `calls`, about what `tokens` would be encoded as without it.
    fn leave_out(&self, tokens: &[Token], calls: &[Token]) -> Vec<Encoded> {
        calls.iter().map(|&call| self.encode_calls(&without(tokens, call))).collect()
    }

    /// Encodes a table row.
    fn encode_row(&self, row: &Row) -> Result<Encoded, Error>;

    /// Everything needed to load it again.
    fn save(&self) -> Arrays;
}

fn without(tokens: &[Token], call: Token) -> Vec<Token> {
    let mut rest = tokens.to_vec();
    rest.retain(|&token| token != call);
    rest
}

impl dyn Encoder {
    /// The tokens of the first `window` calls that have one.
    pub fn tokens(&self, calls: &[Api], window: usize) -> Vec<Token> {
        calls.iter().filter_map(|call| self.token(call)).take(window).collect()
    }

    /// The encoder as its own type, if that is `T`.
    pub fn downcast<T: Encoder>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// Its arrays together with its kind, as [`load`] reads them.
    pub fn store(&self) -> Arrays {
        let mut arrays = self.save();
        arrays.put_json("kind", &self.kind());
        arrays
    }
}

/// Loads an encoder of any kind.
pub fn load(arrays: Arrays) -> Result<Box<dyn Encoder>, Error> {
    let kind: String = arrays.json("kind")?;
    let known = KINDS.iter().find(|(name, _)| *name == kind);
    known.ok_or_else(|| Error::TooNew(format!("the encoder {kind:?}")))?.1(arrays)
}
