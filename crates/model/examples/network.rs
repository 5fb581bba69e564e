//! Our side of `bench/speed/network.py`, which makes the network and reads these figures.
//!
//! Usage: `network FILE f32|int8 BATCH SECONDS`. The file holds the parameters and the `windows`.
//! Inputs are dense here, as the peer's are, so their projection is a product and not a look-up.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use forestall_model::Arrays;
use forestall_model::classifier::MhsaLstm;
use forestall_model::kernel::{Aligned, Precision, Scratch, Table, Weights, padded};

/// As in the `forestall` program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The rows that are projected at a time, so that they are still in the cache when they are read.
const ROWS: usize = 160;

struct Network {
    projection: Weights,
    rest: MhsaLstm,
    inputs: usize,
    steps: usize,
    stride: usize,
}

impl Network {
    fn classify(&self, windows: &[f32], table: &mut [f32]) -> Vec<Vec<f64>> {
        let windows: Vec<&[f32]> = windows.chunks(self.steps * self.inputs).collect();
        let mut trails: Vec<_> = windows.iter().map(|_| self.rest.start(self.steps)).collect();
        let (span, mut scratch) = (ROWS / windows.len(), Scratch::default());
        let all_rows: Vec<u32> = (0..ROWS as u32).collect();
        for first in (0..self.steps).step_by(span) {
            let count = span.min(self.steps - first);
            for (window, rows) in windows.iter().zip(table.chunks_mut(count * self.stride)) {
                self.projection.apply(
                    &window[first * self.inputs..][..count * self.inputs],
                    rows,
                    &mut scratch,
                );
            }
            let rows: Vec<&[u32]> = all_rows.chunks(count).collect();
            self.rest.advance(Table { values: table, stride: self.stride }, &mut trails, &rows);
        }
        let log_prior = vec![0.0; self.steps];
        trails.iter().map(|trail| self.rest.conclude(trail, &log_prior)).collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, precision, batch, seconds] = arguments.as_slice() else {
        return Err("usage: network FILE f32|int8 BATCH SECONDS".into());
    };
    let precision = if precision == "int8" { Precision::Int8 } else { Precision::F32 };
    let (batch, seconds): (usize, f64) = (batch.parse::<usize>()?.clamp(1, ROWS), seconds.parse()?);
    let arrays = Arrays::read(file.as_ref())?;
    let (windows, [count, steps, inputs]) = arrays.shaped::<f32, 3>("windows")?;
    let (weights, [_, width]) = arrays.shaped("input.weight")?;
    let network = Network {
        projection: Weights::new(weights, &vec![0.0; width], precision),
        rest: MhsaLstm::new(arrays.clone(), inputs, 2, precision)?,
        inputs,
        steps,
        stride: padded(width),
    };
    let mut table = Aligned::zeros(ROWS * network.stride);
    let mut pass = || -> Vec<Vec<f64>> {
        let batches = black_box(windows).chunks(batch * steps * inputs);
        batches.flat_map(|windows| network.classify(windows, &mut table)).collect()
    };
    let probabilities = pass();
    let (start, mut fastest) = (Instant::now(), f64::INFINITY);
    while start.elapsed().as_secs_f64() < seconds {
        let start = Instant::now();
        black_box(pass());
        fastest = fastest.min(start.elapsed().as_secs_f64());
    }
    println!("{}", serde_json::json!({"seconds": fastest / count as f64, "probabilities": probabilities}));
    Ok(())
}
