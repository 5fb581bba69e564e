//! Stored rows, laid out so that a new row can be compared with all of them at once.

use crate::kernel::vectorised;
use crate::{Arrays, Error};

/// Below this share of rows, walking a feature's cells beats a vector pass over all rows.
const SPARSE: usize = 24;

/// One feature of every row.
#[derive(Clone, Debug)]
enum Column {
    /// Zeros and ones, a quarter the size of floats and so four times as fast.
    Flags(Vec<u8>),
    Dense(Vec<f32>),
    Sparse(Vec<(u32, f32)>),
}

/// Training rows that a classifier keeps.
#[derive(Clone, Debug)]
pub struct Exemplars {
    /// Where each row's cells end.
    ends: Vec<u32>,
    features: Vec<u32>,
    values: Vec<f32>,
    columns: Vec<Column>,
    squares: Vec<f32>,
}

impl Exemplars {
    /// Keeps sparse rows whose features are below `width`.
    pub fn new<'a>(rows: impl IntoIterator<Item = &'a Vec<(u32, f32)>>, width: usize) -> Exemplars {
        let (mut ends, mut features, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            features.extend(row.iter().map(|cell| cell.0));
            values.extend(row.iter().map(|cell| cell.1));
            ends.push(values.len() as u32);
        }
        Exemplars::index(ends, features, values, width)
    }

    fn index(ends: Vec<u32>, features: Vec<u32>, values: Vec<f32>, width: usize) -> Exemplars {
        let rows = ends.len();
        let mut tallies = vec![(0, true); width];
        for (&feature, &value) in features.iter().zip(&values) {
            let (cells, are_ones) = &mut tallies[feature as usize];
            (*cells, *are_ones) = (*cells + 1, *are_ones && value == 1.0);
        }
        let column = |(cells, are_ones): (usize, bool)| match (cells * SPARSE < rows, are_ones) {
            (true, _) => Column::Sparse(Vec::with_capacity(cells)),
            (false, true) => Column::Flags(vec![0; rows]),
            (false, false) => Column::Dense(vec![0.0; rows]),
        };
        let mut columns: Vec<Column> = tallies.into_iter().map(column).collect();
        let (mut squares, mut start) = (vec![0.0; rows], 0);
        for (row, &end) in ends.iter().enumerate() {
            for cell in std::mem::replace(&mut start, end as usize)..end as usize {
                squares[row] += values[cell] * values[cell];
                match &mut columns[features[cell] as usize] {
                    Column::Flags(flags) => flags[row] = 1,
                    Column::Dense(all) => all[row] = values[cell],
                    Column::Sparse(cells) => cells.push((row as u32, values[cell])),
                }
            }
        }
        Exemplars { ends, features, values, columns, squares }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The rows as they were given.
    pub fn rows(&self) -> impl Iterator<Item = Vec<(u32, f32)>> {
        let starts = std::iter::once(&0).chain(&self.ends);
        let cell = |at: u32| (self.features[at as usize], self.values[at as usize]);
        starts.zip(&self.ends).map(move |(&start, &end)| (start..end).map(cell).collect())
    }

    /// The dot product with each row.
    pub fn dots(&self, row: &[(u32, f32)]) -> Vec<f32> {
        let (mut dots, mut shared) = (vec![0.0; self.count()], vec![0_u8; self.count()]);
        vectorised(
            #[inline(always)]
            || {
                for cells in row.chunks(u8::MAX.into()) {
                    for &(feature, value) in cells {
                        match &self.columns[feature as usize] {
                            Column::Flags(flags) if value == 1.0 => {
                                shared.iter_mut().zip(flags).for_each(|(n, flag)| *n += flag)
                            }
                            Column::Flags(flags) => dots
                                .iter_mut()
                                .zip(flags)
                                .for_each(|(dot, &flag)| *dot += value * f32::from(flag)),
                            Column::Dense(all) => {
                                dots.iter_mut().zip(all).for_each(|(dot, other)| *dot += value * other)
                            }
                            Column::Sparse(cells) => {
                                cells.iter().for_each(|&(row, other)| dots[row as usize] += value * other)
                            }
                        }
                    }
                    dots.iter_mut()
                        .zip(&mut shared)
                        .for_each(|(dot, count)| *dot += f32::from(std::mem::take(count)));
                }
            },
        );
        dots
    }

    /// The squared Euclidean distance from each row.
    pub fn squared_distances(&self, row: &[(u32, f32)]) -> Vec<f32> {
        let square: f32 = row.iter().map(|cell| cell.1 * cell.1).sum();
        let mut distances = self.dots(row);
        distances
            .iter_mut()
            .zip(&self.squares)
            .for_each(|(dot, other)| *dot = (square + other - 2.0 * *dot).max(0.0));
        distances
    }

    pub(super) fn load(arrays: &Arrays, width: usize) -> Result<Exemplars, Error> {
        let (ends, [_]) = arrays.shaped::<u32, 1>("ends")?;
        let (features, [cells]) = arrays.shaped::<u32, 1>("features")?;
        Error::check(
            ends.is_sorted() && ends.last().map_or(0, |&end| end as usize) == cells,
            "rows overlap",
        )?;
        Error::check(
            features.iter().all(|&feature| (feature as usize) < width),
            "a row has an unknown feature",
        )?;
        Ok(Exemplars::index(ends.into(), features.into(), arrays.get("values", &[cells])?.into(), width))
    }

    pub(super) fn save(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put("ends", &[self.ends.len()], self.ends.as_slice());
        arrays.put("features", &[self.features.len()], self.features.as_slice());
        arrays.put("values", &[self.values.len()], self.values.as_slice());
        arrays
    }
}

#[cfg(test)]
mod tests {
    use super::Exemplars;

    #[test]
    fn every_layout_gives_the_plain_distance() {
        let dense = |row: usize| [(row % 2) as f32, row as f32 - 3.0, if row == 7 { 2.5 } else { 0.0 }];
        let sparse = |values: [f32; 3]| (0..).zip(values).filter(|cell| cell.1 != 0.0).collect::<Vec<_>>();
        let rows: Vec<_> = (0..50).map(|row| sparse(dense(row))).collect();
        let exemplars = Exemplars::load(&Exemplars::new(&rows, 3).save(), 3).unwrap();
        for query in [[1.0, 2.0, 4.0], [0.5, 0.0, -1.0]] {
            let plain = |row| dense(row).iter().zip(query).map(|(a, b)| (a - b) * (a - b)).sum();
            assert_eq!(exemplars.squared_distances(&sparse(query)), (0..50).map(plain).collect::<Vec<f32>>());
        }
    }
}
