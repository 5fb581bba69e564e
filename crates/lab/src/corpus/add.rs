//! Adds samples to a corpus: all of them or none, and each only once.

use foldhash::{HashMap, HashSet};
use forestall_trace::{Api, Observation, Row, Sample, Sequence};
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params, params_from_iter};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Corpus;
use crate::{Dataset, Error, Origin};

/// The numbers of rows that a statement inserts.
const STATEMENT_ROWS: [usize; 3] = [64, 8, 1];

/// What became of the samples that were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Added {
    /// They were new.
    pub added: usize,
    /// They were there, and took a new label, family, group or date.
    pub updated: usize,
    /// They were there as they are.
    pub unchanged: usize,
}

impl Corpus {
    /// Adds a dataset in one transaction. A sample is known by its id and content, not by its file.
    pub fn add(&mut self, dataset: &Dataset) -> Result<Added, Error> {
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        let transaction = transaction.map_err(|cause| self.fault(cause))?;
        if !self.has_schema()? {
            transaction.execute_batch(include_str!("schema.sql")).map_err(|cause| self.fault(cause))?;
        }
        let other_kind = if dataset.is_table() { "processes" } else { "features" };
        let query = format!("SELECT EXISTS (SELECT 1 FROM {other_kind})");
        if transaction.query_row(&query, [], |row| row.get(0)).map_err(|cause| self.fault(cause))? {
            return Err(
                self.fault("a corpus holds either traces or table rows, and this one holds the other")
            );
        }
        let writer = Writer { connection: &transaction, apis: HashMap::default(), features: Vec::new() };
        let added = writer.add(dataset);
        added.and_then(|added| transaction.commit().map(|()| added)).map_err(|cause| self.fault(cause))
    }
}

struct Writer<'a> {
    connection: &'a Connection,
    apis: HashMap<Api, i64>,
    /// The id of each of the table's columns.
    features: Vec<i64>,
}

impl Writer<'_> {
    fn add(mut self, dataset: &Dataset) -> rusqlite::Result<Added> {
        let members: Vec<(&Sample, &Origin)> = dataset.samples.iter().zip(&dataset.origins).collect();
        let (mut added, mut seen) = (Added::default(), HashSet::default());
        for program in members.chunk_by(|a, b| a.1.is_same_row(b.1)) {
            let (Sample { id, label, family, group, first_seen, .. }, origin) = program[0];
            let (digest, first_seen) = (digest(program), first_seen.map(|date| date.to_string()));
            // Of two copies in one batch the first counts, or adding it again would flip between their labels.
            if !seen.insert(digest.clone()) {
                added.unchanged += 1;
                continue;
            }
            let insert = "INSERT INTO samples (digest, label, family, group_name, first_seen, name, source)
                          VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id";
            let update = "UPDATE samples
                          SET (label, family, group_name, first_seen) =
                              (?2, ifnull(?3, family), ifnull(?4, group_name), ifnull(?5, first_seen))
                          WHERE digest = ?1 AND (label, family, group_name, first_seen) IS NOT
                              (?2, ifnull(?3, family), ifnull(?4, group_name), ifnull(?5, first_seen))";
            let values = params![digest, label, family, group, first_seen, id, &*origin.source];
            match self.id(insert, values).optional()? {
                Some(id) => {
                    program.iter().try_for_each(|(sample, origin)| match &sample.observation {
                        Observation::Sequence(sequence) => self.add_process(id, origin, sequence),
                        Observation::Row(row) => self.add_row(id, row),
                    })?;
                    added.added += 1;
                }
                None if self.connection.prepare_cached(update)?.execute(&values[..5])? > 0 => {
                    added.updated += 1
                }
                None => added.unchanged += 1,
            }
        }
        Ok(added)
    }

    fn id(&self, query: &str, values: impl rusqlite::Params) -> rusqlite::Result<i64> {
        self.connection.prepare_cached(query)?.query_row(values, |row| row.get(0))
    }

    fn add_process(&mut self, sample: i64, origin: &Origin, sequence: &Sequence) -> rusqlite::Result<()> {
        let process = origin.process.as_deref();
        let opcodes = Some(sequence.opcodes.join(" ")).filter(|opcodes| !opcodes.is_empty());
        let id = self.id(
            "INSERT INTO processes (sample, pid, ppid, name, opcodes) VALUES (?, ?, ?, ?, ?) RETURNING id",
            (
                sample,
                process.map(|p| p.pid),
                process.and_then(|p| p.ppid),
                process.and_then(|p| p.name.as_ref()),
                opcodes,
            ),
        )?;
        let apis = sequence.calls.iter().map(|call| self.api(call)).collect::<Result<Vec<_>, _>>()?;
        let call = |(position, &api): (usize, &i64)| {
            [id.into(), (position as i64).into(), api.into(), sequence.times.get(position).copied().into()]
        };
        self.insert(
            "INSERT OR FAIL INTO calls (process, position, api, seconds)",
            apis.iter().enumerate().map(call),
        )?;
        let mut sorted = apis;
        sorted.sort_unstable();
        let counts = sorted.chunk_by(i64::eq).map(|run| [id, run[0], run.len() as i64].map(Value::from));
        self.insert("INSERT OR FAIL INTO api_counts (process, api, count)", counts)
    }

    /// Inserts many rows with each statement, since starting one costs more than a row does. `OR FAIL` spares
    /// SQLite a journal for the statement; a failure undoes the whole transaction anyway.
    fn insert<const N: usize>(
        &self,
        into: &str,
        rows: impl Iterator<Item = [Value; N]>,
    ) -> rusqlite::Result<()> {
        let (rows, place) = (Vec::from_iter(rows), format!("({})", ["?"; N].join(",")));
        let mut rest = rows.as_slice();
        for size in STATEMENT_ROWS {
            let batches = rest.chunks_exact(size);
            rest = batches.remainder();
            if batches.len() > 0 {
                let query = format!("{into} VALUES {}{place}", format!("{place},").repeat(size - 1));
                let mut statement = self.connection.prepare_cached(&query)?;
                batches.into_iter().try_for_each(|rows| {
                    statement.execute(params_from_iter(rows.as_flattened())).map(drop)
                })?;
            }
        }
        Ok(())
    }

    fn api(&mut self, call: &Api) -> rusqlite::Result<i64> {
        if !self.apis.contains_key(call) {
            let upsert = "INSERT INTO apis (canonical, name) VALUES (?, ?) ON CONFLICT DO UPDATE SET name = name RETURNING id";
            self.apis.insert(call.clone(), self.id(upsert, (call.canonical(), call.spelling()))?);
        }
        Ok(self.apis[call])
    }

    fn add_row(&mut self, sample: i64, row: &Row) -> rusqlite::Result<()> {
        if self.features.is_empty() {
            let upsert =
                "INSERT INTO features (name) VALUES (?) ON CONFLICT DO UPDATE SET name = name RETURNING id";
            self.features =
                row.columns.iter().map(|name| self.id(upsert, [name])).collect::<Result<_, _>>()?;
        }
        // SQLite stores NaN as NULL.
        let cell = |&(column, value): &(u32, f32)| {
            [sample.into(), self.features[column as usize].into(), f64::from(value).into()]
        };
        self.insert("INSERT OR FAIL INTO cells (sample, feature, value)", row.cells.iter().map(cell))
    }
}

fn digest(program: &[(&Sample, &Origin)]) -> String {
    let mut hasher = Sha256::new();
    let mut feed = |text: &str| [text, "\0"].into_iter().for_each(|part| hasher.update(part));
    feed(program[0].0.id.as_deref().unwrap_or_default());
    for (sample, _) in program {
        match &sample.observation {
            Observation::Sequence(sequence) => {
                sequence.calls.iter().for_each(|call| feed(call.canonical()));
                sequence.opcodes.iter().for_each(|opcode| feed(opcode));
            }
            Observation::Row(row) => {
                let cell =
                    |&(column, value): &(u32, f32)| format!("{}={value}", row.columns[column as usize]);
                let mut cells: Vec<String> = row.cells.iter().map(cell).collect();
                cells.sort_unstable();
                cells.iter().for_each(|cell| feed(cell));
            }
        }
        feed("");
    }
    hex::encode(hasher.finalize())
}
