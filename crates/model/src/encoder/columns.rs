//! Named columns, scaled: those of a table, or the counts of a process's calls.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use forestall_trace::{Api, Row};

use super::{Encoded, Encoder, Shape, Token};
use crate::{Arrays, Error};

/// Stands for the call of a column that counts none.
const NO_CALL: u32 = u32::MAX;

/// How a column's values become a feature's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// The least value seen in training. Values are kept from here to `high`, so that none can swamp the rest.
    pub low: f32,
    /// The greatest.
    pub high: f32,
    /// Whether the logarithm is taken first, as it is for counts and other long tails.
    pub logarithmic: bool,
    /// What is then subtracted.
    pub centre: f32,
    /// What the result is multiplied by.
    pub factor: f32,
    /// The feature's value where the cell is missing.
    pub missing: f32,
}

impl Scale {
    /// The feature's value for a cell.
    #[inline]
    pub fn apply(&self, value: f32) -> f32 {
        if value.is_nan() {
            return self.missing;
        }
        let value = value.max(self.low).min(self.high);
        let value = if self.logarithmic { value.abs().ln_1p().copysign(value) } else { value };
        ((f64::from(value) - f64::from(self.centre)) * f64::from(self.factor)).clamp(-1e30, 1e30) as f32
    }
}

/// One feature.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its heading. `kind=value` is 1 where the text column `kind` has that value.
    pub name: String,
    /// The call that it counts, if a trace can supply it.
    pub call: Option<Token>,
    /// Its scaling.
    pub scale: Scale,
}

/// The features of each of an input's columns or calls.
type Feeds = Vec<Vec<u32>>;
type Headings = Arc<[String]>;

/// Takes its columns from a table by name, or from a trace by counting calls.
pub struct ColumnEncoder {
    columns: Vec<Column>,
    calls: Vec<Api>,
    tokens: HashMap<Api, Token>,
    by_token: Feeds,
    /// The features that are not zero where their cell is.
    shifted: Vec<(u32, f32)>,
    /// The last table's headings, so that they are matched once and not for each row.
    by_heading: Mutex<Option<(Headings, Arc<Feeds>)>>,
}

impl ColumnEncoder {
    pub(super) const KIND: &str = "columns";

    /// `calls` are all that count towards the window, with or without a column of their own.
    ///
    /// # Panics
    /// If a column's call is not among them.
    pub fn new(columns: Vec<Column>, calls: Vec<Api>) -> ColumnEncoder {
        let mut by_token = vec![Vec::new(); calls.len()];
        for (feature, column) in (0..).zip(&columns) {
            column.call.inspect(|&token| by_token[usize::from(token)].push(feature));
        }
        let zeros = (0..).zip(&columns).map(|(feature, column)| (feature, column.scale.apply(0.0)));
        let shifted = zeros.filter(|cell| cell.1 != 0.0).collect();
        let tokens = calls.iter().cloned().zip(0..=Token::MAX).collect();
        ColumnEncoder { columns, calls, tokens, by_token, shifted, by_heading: Mutex::default() }
    }

    /// The columns, by feature.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Scales the raw values of features that are not zero.
    pub fn encode(&self, cells: impl Iterator<Item = (u32, f32)>) -> Vec<(u32, f32)> {
        let scaled =
            cells.map(|(feature, value)| (feature, self.columns[feature as usize].scale.apply(value)));
        let mut features = Vec::with_capacity(scaled.size_hint().1.unwrap_or(0) + self.shifted.len());
        features.extend(scaled.chain(self.shifted.iter().copied()));
        // The sort is stable, so a cell comes before its column's value for zero, which is dropped.
        features.sort_by_key(|cell| cell.0);
        features.dedup_by_key(|cell| cell.0);
        features.retain(|cell| cell.1 != 0.0);
        features
    }

    pub(super) fn load(arrays: &Arrays) -> Result<ColumnEncoder, Error> {
        let (names, calls): (Vec<String>, Vec<String>) = (arrays.json("names")?, arrays.json("calls")?);
        let calls: Vec<Api> =
            calls.iter().filter_map(|name| Api::parse(name)).take(Token::MAX.into()).collect();
        let tokens = arrays.get::<u32>("tokens", &[names.len()])?;
        let is_known = |&token: &u32| token == NO_CALL || (token as usize) < calls.len();
        Error::check(tokens.iter().all(is_known), "a column counts an unknown call")?;
        let scales = arrays.get::<f32>("scales", &[names.len(), 6])?.as_chunks().0;
        let columns = names.into_iter().zip(tokens).zip(scales).map(|((name, &token), scale)| {
            let &[low, high, logarithmic, centre, factor, missing] = scale;
            let scale = Scale { low, high, logarithmic: logarithmic != 0.0, centre, factor, missing };
            Column { name, call: token.try_into().ok(), scale }
        });
        Ok(ColumnEncoder::new(columns.collect(), calls))
    }

    fn feeds(&self, headings: &Headings) -> Result<Arc<Feeds>, Error> {
        let mut last = self.by_heading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, feeds)) = last.as_ref().filter(|(known, _)| Arc::ptr_eq(known, headings)) {
            return Ok(Arc::clone(feeds));
        }
        let exact: HashMap<&str, usize> = headings.iter().map(String::as_str).zip(0..).collect();
        let folded: HashMap<String, usize> =
            headings.iter().map(|name| name.to_lowercase()).zip(0..).collect();
        let worded: HashSet<&str> = folded.keys().filter_map(|name| Some(name.split_once('=')?.0)).collect();
        let (mut feeds, mut missing) = (vec![Vec::new(); headings.len()], Vec::new());
        for (feature, Column { name, .. }) in (0..).zip(&self.columns) {
            match exact.get(name.as_str()).or_else(|| folded.get(&name.to_lowercase())) {
                Some(&heading) => feeds[heading].push(feature),
                // A value that no row of this table has.
                None if name.split_once('=').is_some_and(|(of, _)| worded.contains(&*of.to_lowercase())) => {}
                None => missing.push(name.clone()),
            }
        }
        if !missing.is_empty() {
            return Err(Error::MissingColumns(missing));
        }
        Ok(Arc::clone(&last.insert((Arc::clone(headings), Arc::new(feeds))).1))
    }

    fn feed(&self, cells: impl Iterator<Item = (usize, f32)>, feeds: &Feeds) -> Encoded {
        let cells = cells.flat_map(|(at, value)| feeds[at].iter().map(move |&feature| (feature, value)));
        Encoded { steps: Vec::new(), features: self.encode(cells) }
    }
}

impl Encoder for ColumnEncoder {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn shape(&self) -> Shape {
        Shape { tokens: self.calls.len(), features: self.columns.len() }
    }

    fn missing_from_traces(&self) -> Vec<String> {
        self.columns.iter().filter(|column| column.call.is_none()).map(|column| column.name.clone()).collect()
    }

    fn token(&self, call: &Api) -> Option<Token> {
        self.tokens.get(call).copied()
    }

    fn encode_calls(&self, tokens: &[Token]) -> Encoded {
        let mut counts = vec![0.0; self.calls.len()];
        tokens.iter().for_each(|&token| counts[usize::from(token)] += 1.0);
        self.feed(counts.into_iter().enumerate().filter(|cell| cell.1 > 0.0), &self.by_token)
    }

    fn encode_row(&self, row: &Row) -> Result<Encoded, Error> {
        let cells = row.cells.iter().map(|&(column, value)| (column as usize, value));
        Ok(self.feed(cells, &*self.feeds(&row.columns)?))
    }

    fn save(&self) -> Arrays {
        let columns = || self.columns.iter();
        let scale = |Column { scale, .. }: &Column| {
            [scale.low, scale.high, scale.logarithmic.into(), scale.centre, scale.factor, scale.missing]
        };
        let tokens: Vec<u32> = columns().map(|column| column.call.map_or(NO_CALL, u32::from)).collect();
        let mut arrays = Arrays::default();
        arrays.put_json("names", &columns().map(|column| &column.name).collect::<Vec<_>>());
        arrays.put_json("calls", &self.calls.iter().map(Api::spelling).collect::<Vec<_>>());
        arrays.put("tokens", &[self.columns.len()], tokens);
        arrays.put("scales", &[self.columns.len(), 6], columns().flat_map(scale).collect::<Vec<_>>());
        arrays
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_taken_by_name_and_missing_ones_are_named() {
        let scale =
            |centre| Scale { low: 0.0, high: 9.0, logarithmic: false, centre, factor: 2.0, missing: 0.5 };
        let column = |name: &str, centre| Column { name: name.into(), call: None, scale: scale(centre) };
        let columns = vec![column("a", 0.0), column("b", 1.0), column("c", 0.0), column("kind=dll", 0.0)];
        let encoder = ColumnEncoder::load(&ColumnEncoder::new(columns, Vec::new()).save()).unwrap();
        let row = |names: [&str; 4]| Row {
            columns: names.map(String::from).into(),
            cells: vec![(0, f32::NAN), (2, 50.0)],
        };
        let encoded = encoder.encode_row(&row(["C", "b", "a", "kind=exe"])).unwrap();
        assert_eq!(encoded.features, [(0, 18.0), (1, -2.0), (2, 0.5)]);
        let refusal = encoder.encode_row(&row(["c", "x", "a", "y"]));
        assert!(matches!(refusal, Err(Error::MissingColumns(names)) if names == ["b", "kind=dll"]));
    }
}
