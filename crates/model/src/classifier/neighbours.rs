//! A vote of the nearest training rows.

use super::{Carry, Classifier, Exemplars};
use crate::{Arrays, Encoded, Error, Shape};

/// The rows that are passed over together if none of them is near.
const BLOCK: usize = 64;

/// The k nearest neighbours by Euclidean distance, each with one vote.
#[derive(Clone, Debug)]
pub struct Neighbours {
    /// The training rows. There is at least one.
    pub rows: Exemplars,
    /// Each row's class.
    pub classes: Vec<u32>,
    /// The number of classes.
    pub class_count: usize,
    /// How many rows vote, at least one.
    pub voters: usize,
}

impl Neighbours {
    pub(super) const KIND: &str = "neighbours";

    pub(super) fn load(arrays: &Arrays, shape: Shape, class_count: usize) -> Result<Neighbours, Error> {
        let (rows, voters) = (Exemplars::load(arrays, shape.features)?, arrays.json("voters")?);
        let classes: Vec<u32> = arrays.get("classes", &[rows.count()])?.into();
        Error::check(
            classes.iter().all(|&class| (class as usize) < class_count),
            "a row has an unknown class",
        )?;
        Error::check((1..=rows.count()).contains(&voters), "there are no voters, or more than rows")?;
        Ok(Neighbours { rows, classes, class_count, voters })
    }
}

impl Classifier for Neighbours {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn probabilities(&self, input: &Encoded, _: &mut Carry) -> Vec<f64> {
        let distances = self.rows.squared_distances(&input.features);
        // Distances are not negative, so their bits sort as they do, and faster.
        let distances: &[u32] = bytemuck::cast_slice(&distances);
        let last_voter = |mut ranked: Vec<u32>| match ranked.len() < self.voters {
            true => u32::MAX,
            false => *ranked.select_nth_unstable(self.voters - 1).1,
        };
        // No voter is further off than if each block could only send its nearest row.
        let nearest =
            |block: &[u32]| block.iter().fold(i32::MAX, |least, &bits| least.min(bits as i32)) as u32;
        let nearest: Vec<u32> = distances.chunks(BLOCK).map(nearest).collect();
        let bound = last_voter(nearest.clone());
        let blocks = distances.chunks(BLOCK).zip(self.classes.chunks(BLOCK)).zip(nearest);
        let rows =
            blocks.filter(|block| block.1 <= bound).flat_map(|((far, classes), _)| far.iter().zip(classes));
        let near: Vec<(&u32, &u32)> = rows.filter(|row| *row.0 <= bound).collect();
        let farthest = last_voter(near.iter().map(|row| *row.0).collect());
        let (mut nearer, mut tied) = (vec![0.0; self.class_count], vec![0.0; self.class_count]);
        for (&distance, &class) in near.into_iter().filter(|row| *row.0 <= farthest) {
            (if distance < farthest { &mut nearer } else { &mut tied })[class as usize] += 1.0;
        }
        // Rows tied for the last places share them, so that the order of the training data decides nothing.
        let share = (self.voters as f64 - nearer.iter().sum::<f64>()) / tied.iter().sum::<f64>();
        nearer.iter().zip(tied).map(|(nearer, tied)| (nearer + tied * share) / self.voters as f64).collect()
    }

    fn save(&self) -> Arrays {
        let mut arrays = self.rows.save();
        arrays.put("classes", &[self.classes.len()], self.classes.as_slice());
        arrays.put_json("voters", &self.voters);
        arrays
    }
}
