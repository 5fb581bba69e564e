//! Corpus, feature selection, fitting and evaluation.

pub mod adaptation;
pub mod arch;
mod calls;
mod columns;
pub mod corpus;
mod dataset;
mod descent;
mod error;
pub mod evaluation;
pub mod features;
mod fit;
pub mod forecast;
pub mod labels;
mod learn;
mod limits;
pub mod metrics;
mod outliers;
pub mod selection;
mod settings;
pub mod split;

pub use columns::Scaling;
pub use dataset::{Dataset, LoadOptions, Origin};
pub use error::Error;
pub use fit::{Progress, fit};
pub use settings::Settings;
