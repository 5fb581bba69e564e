//! The detector, driven by made-up event streams.

mod attacks;
mod look_alikes;
mod prefixes;
mod processes;
mod properties;
mod stream;
