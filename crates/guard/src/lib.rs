//! The live guard for Linux: sensor, vault and response.
//!
//! [`run`] holds up each open in the guarded folders, keeps the original of whatever may be changed, and
//! tells a detector what it measures. When that convicts a process, the guard stops it and records an
//! [`Incident`](incident::Incident), whose files can be restored whether or not the guard still runs.
//! The guard only measures: it never judges.
#![cfg(target_os = "linux")]

mod attributes;
mod clerk;
mod control;
pub mod drill;
mod engine;
mod error;
mod freezer;
pub mod incident;
mod reporter;
mod sensor;
mod service;
mod sparse;
mod state;
mod sys;
mod vault;

pub use control::Status;
pub use error::Error;
pub use freezer::Action;
pub use reporter::Report;
pub use sensor::procfs::ProcessId;
pub use sensor::roles::Client;
pub use service::{MAX_FOLDERS, Settings, run};
pub use state::State;
pub use vault::NotKept;
