//! Predicts what a process will call next. A forecaster is one module and one line in `KINDS`.
//!
//! A [`History`] follows a process. A [`ForecastModel`] has its [`Frame`] turn that into a [`Past`], asks
//! its [`Forecaster`] for a [`Prediction`], and calibrates that into a [`Forecast`].

mod behaviour;
mod dlinear;
mod embedding;
mod eps_ran;
mod frame;
mod history;
mod inputs;
mod model;
mod ngram_net;
mod outlook;

use burn::module::Module;
use burn::tensor::Tensor;

pub use behaviour::Behaviour;
pub use dlinear::DLinear;
pub use embedding::Embedding;
pub use eps_ran::{Distiller, EpsRan, Sizes, TemporalBlock};
pub use frame::{Frame, Past, Span};
pub use history::History;
pub use inputs::{Selection, Subject};
pub use model::{Calibration, ForecastModel};
pub use ngram_net::NgramNet;
pub use outlook::{Chance, Forecast, Horizon};

use crate::nn::{self, Random};
use crate::{Arrays, Error};

/// Loads a forecaster. It must check the arrays so well that no past in this frame can make it panic.
type Load = fn(Arrays, &Frame) -> Result<Box<dyn Forecaster>, Error>;

/// Every forecaster that a file can name.
const KINDS: &[(&str, Load)] = &[
    (DLinear::KIND, |arrays, frame| Ok(Box::new(DLinear::load(&arrays, frame)?))),
    (EpsRan::KIND, |arrays, frame| Ok(Box::new(EpsRan::load(&arrays, frame)?))),
    (NgramNet::KIND, |arrays, frame| Ok(Box::new(NgramNet::load(arrays, frame)?))),
];

/// The learned part of a forecast model.
pub trait Forecaster: Send + Sync {
    /// What follows each of at least one past.
    fn predict(&self, frame: &Frame, pasts: &[&Past]) -> Vec<Prediction>;

    /// Its name in the model file and everything needed to load it again. A baseline is never stored.
    fn save(&self) -> Option<(&'static str, Arrays)>;
}

/// A forecaster's raw answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The expected embedding of each of the [`Span::steps`] to come.
    pub path: Vec<f32>,
    /// For each of the [`Frame::targets`], a number that rises with the chance that it will occur.
    pub scores: Vec<f32>,
    /// In what order calls will come.
    pub order: Order,
}

/// The two ways in which a forecaster can put calls in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// By the embeddings on its path.
    Path,
    /// For each token, a number that rises with the wait until it is next called.
    Onsets(Vec<f32>),
}

/// A network that regresses the embeddings of the steps to come.
pub trait PathNetwork: Module + Send + Sync {
    /// Its name in the model file.
    const KIND: &str;

    /// Gives `[pasts, steps, dimensions]`. With `random`, as in training, it applies dropout.
    fn paths(&self, frame: &Frame, pasts: &[&Past], random: Option<&mut Random>) -> Tensor<3>;

    /// Everything needed to load it again.
    fn arrays(&self) -> Arrays {
        nn::store(self)
    }
}

impl<N: PathNetwork> Forecaster for N {
    fn predict(&self, frame: &Frame, pasts: &[&Past]) -> Vec<Prediction> {
        let paths = nn::values(self.paths(frame, pasts, None));
        paths.chunks(paths.len() / pasts.len()).map(|path| frame.decode(path.into())).collect()
    }

    fn save(&self) -> Option<(&'static str, Arrays)> {
        Some((N::KIND, self.arrays()))
    }
}

fn load(arrays: Arrays, frame: &Frame) -> Result<Box<dyn Forecaster>, Error> {
    let kind: String = arrays.json("kind")?;
    let known = KINDS.iter().find(|(name, _)| *name == kind);
    known.ok_or_else(|| Error::TooNew(format!("the forecaster {kind:?}")))?.1(arrays, frame)
}
