//! Datasets as CSV: feature tables, and sequences with one call a column.

mod calls;
mod columns;
pub(super) mod dates;
mod names;
mod numbers;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

pub use columns::{ColumnChoice, LeftOut, Rows};

use super::delimited::{self, Layout, Records};
use super::{Format, Head};
use crate::unpack::Bytes;
use crate::{Error, Input};
use names::Role;

pub(super) const FORMAT: Format = Format { recognises, read };

fn recognises(head: &Head) -> bool {
    let Some(layout) =
        Layout::of(head).filter(|_| !head.bytes.starts_with(b"<") && !head.bytes.starts_with(b"["))
    else {
        return false;
    };
    // Prose and logs have commas too, but neither the same number in each line nor numbers between them.
    let regular = layout.rows.iter().filter(|row| row.len() >= layout.header.len()).count();
    let has_numbers = layout.rows.iter().flatten().any(|cell| numbers::parse(cell.as_bytes()).is_some());
    layout.header.iter().any(|name| Role::of(name).is_some())
        || calls::columns(&layout).is_some()
        || (has_numbers && 2 * regular >= layout.rows.len())
        || head.bytes.len() > Head::BYTES / 2 && layout.rows.len() < 2 && layout.header.len() > 100
}

fn read<'a>(_: &Head, bytes: Bytes<'a>) -> Result<Input<'a>, Error> {
    let records = Records::new(bytes)?;
    match calls::columns(&records.layout) {
        Some(columns) => calls::read(records, columns),
        None => Table::read(records).map(Input::Table),
    }
}

/// A feature table whose columns have not been given their roles yet. See [`Table::into_rows`].
#[derive(Debug, Default)]
pub struct Table {
    names: Vec<String>,
    /// Each row's numbers other than zero, by ascending column. A missing cell is NaN.
    numbers: Vec<Vec<(u32, f32)>>,
    /// For each column that has any, the cells that are not numbers, by ascending row.
    texts: BTreeMap<usize, Vec<(usize, Box<str>)>>,
    lines: Vec<u64>,
    /// The rows of each file that was appended, and the columns that it had, in ascending order.
    parts: Vec<(Range<usize>, Vec<usize>)>,
}

impl Table {
    fn read(mut records: Records) -> Result<Table, Error> {
        let header = &records.layout.header;
        let named = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let names = names::distinct(&header[..named])?;
        let verbatim: Vec<bool> = names.iter().map(|name| Role::of(name).is_some()).collect();
        let mut table = Table { names, ..Table::default() };
        let (separator, mut scratch) = (records.layout.separator, Vec::new());
        while let Some((line, record)) = records.next()? {
            let filled = || record.iter().filter(|cell| !cell.trim_ascii().is_empty());
            let is_remark = filled().nth(1).is_none() && filled().all(|cell| numbers::parse(cell).is_none());
            if is_remark && named > 2 {
                continue;
            }
            if record.len() < named
                || (named..record.len()).any(|extra| !record[extra].trim_ascii().is_empty())
            {
                let cause = format!("the row has {} cells, and the header has {named}", record.len());
                return Err(Error::BadRecord { line, cause });
            }
            table.push(line, record, &verbatim, separator, &mut scratch);
        }
        if table.is_empty() {
            return Err(Error::Malformed("the table has a header but no rows".into()));
        }
        table.parts.push((0..table.len(), (0..named).collect()));
        table.read_local_numbers(&verbatim, separator)?;
        Ok(table)
    }

    fn push(
        &mut self,
        line: u64,
        record: &csv::ByteRecord,
        verbatim: &[bool],
        separator: u8,
        numbers: &mut Vec<(u32, f32)>,
    ) {
        numbers.clear();
        for (column, (cell, &verbatim)) in record.iter().zip(verbatim).enumerate() {
            if cell == b"0" && !verbatim {
                continue;
            }
            let must_wait = separator != b',' && numbers::may_mark_thousands(cell);
            match numbers::parse(cell).filter(|number| !(verbatim || must_wait) || number.is_nan()) {
                Some(0.0) => {}
                Some(number) => numbers.push((column as u32, number)),
                None => self.texts.entry(column).or_default().push((self.lines.len(), delimited::text(cell))),
            }
        }
        self.numbers.push(numbers.clone());
        self.lines.push(line);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Adds another file's rows, matching columns by name, so that roles are given over all files at once.
    pub fn append(&mut self, mut other: Table) {
        if self.is_empty() {
            *self = other;
            return;
        }
        let lower_case: HashMap<String, usize> =
            self.names.iter().map(|name| name.to_lowercase()).zip(0..).collect();
        let exact: HashMap<String, usize> = self.names.iter().cloned().zip(0..).collect();
        let mut place = |name: String| {
            let known = exact.get(&name).or_else(|| lower_case.get(&name.to_lowercase()));
            known.copied().unwrap_or_else(|| {
                self.names.push(name);
                self.names.len() - 1
            })
        };
        let places: Vec<usize> = other.names.into_iter().map(&mut place).collect();
        let first = self.len();
        let is_moved = !places.iter().copied().eq(0..places.len());
        for row in other.numbers.iter_mut().filter(|_| is_moved) {
            row.iter_mut().for_each(|cell| cell.0 = places[cell.0 as usize] as u32);
            row.sort_by_key(|cell| cell.0);
            row.dedup_by_key(|cell| cell.0);
        }
        self.numbers.extend(other.numbers);
        for (column, cells) in other.texts {
            let moved = cells.into_iter().map(|(row, text)| (first + row, text));
            self.texts.entry(places[column]).or_default().extend(moved);
        }
        self.lines.extend(other.lines);
        self.parts.extend(other.parts.into_iter().map(|(rows, columns)| {
            let mut columns: Vec<usize> = columns.into_iter().map(|column| places[column]).collect();
            columns.sort_unstable();
            (first + rows.start..first + rows.end, columns)
        }));
    }

    fn number(&self, row: usize, column: usize) -> f32 {
        let cells = &self.numbers[row];
        cells.binary_search_by_key(&(column as u32), |cell| cell.0).map_or(0.0, |at| cells[at].1)
    }

    /// A whole column as text, with `None` where it is missing.
    fn spelled(&self, column: usize) -> Vec<Option<String>> {
        let mut cells = vec![None; self.len()];
        for (row, text) in self.texts.get(&column).into_iter().flatten() {
            cells[*row] = Some(text.to_string());
        }
        for (rows, _) in self.parts.iter().filter(|(_, columns)| columns.binary_search(&column).is_ok()) {
            for (row, cell) in rows.clone().zip(&mut cells[rows.clone()]).filter(|(_, cell)| cell.is_none()) {
                *cell = Some(self.number(row, column)).filter(|n| !n.is_nan()).map(|n| n.to_string());
            }
        }
        cells
    }
}

#[cfg(test)]
mod tests;
