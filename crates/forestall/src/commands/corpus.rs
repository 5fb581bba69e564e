//! `forestall corpus`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use forestall_lab::Dataset;
use forestall_lab::corpus::{Added, Corpus, export};

use crate::output::{self, Format, FormatArg, tables};
use crate::training::{self, DataArgs};

/// Keep labelled traces in SQLite, for training and for plain SQL
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add samples, all or none; those that are there already are not added again
    Add {
        /// The corpus, which is made if it does not exist
        db: PathBuf,
        #[command(flatten)]
        output: FormatArg,
        #[command(flatten)]
        data: DataArgs,
    },
    /// Write the corpus as a dataset
    Export {
        /// The corpus
        db: PathBuf,
        /// The form to write [default: table if --out ends in .csv or the corpus has no calls, else sequences]
        #[arg(long = "as", value_enum, value_name = "FORM")]
        form: Option<Form>,
        /// Where to write it [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Count what the corpus holds
    Stats {
        /// The corpus
        db: PathBuf,
        #[command(flatten)]
        output: FormatArg,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// CSV, with a count for each API
    Table,
    /// JSON Lines, with the calls in order
    Sequences,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Add { db, output, data } => add(&db, &data, output.format)?,
        Action::Export { db, form, out } => export(&db, form, out.as_deref())?,
        Action::Stats { db, output } => stats(&db, output.format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn add(db: &Path, data: &DataArgs, format: Format) -> anyhow::Result<()> {
    let dataset = training::load(&data.paths, &data.options())?;
    let counts = Corpus::open_or_create(db)?.add(&dataset)?;
    let Added { added, updated, unchanged } = counts;
    Ok(match format {
        Format::Json => output::json_line(&counts),
        Format::Text => writeln!(io::stdout(), "{added} added, {updated} updated, {unchanged} already there"),
    }?)
}

fn export(db: &Path, form: Option<Form>, path: Option<&Path>) -> anyhow::Result<()> {
    path.map(|path| training::check_output(path, [])).transpose()?;
    let (samples, origins) = Corpus::open(db)?.samples()?.into_iter().unzip();
    let dataset = Dataset { samples, origins, ..Dataset::default() };
    ensure!(
        form != Some(Form::Sequences) || !dataset.is_table(),
        "the corpus holds table rows, which have no calls"
    );
    let is_csv =
        path.and_then(Path::extension).is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let out: Box<dyn Write> = match path {
        Some(path) => Box::new(File::create(path).with_context(|| path.display().to_string())?),
        None => Box::new(io::stdout().lock()),
    };
    Ok(match form.map_or(is_csv || dataset.is_table(), |form| form == Form::Table) {
        true => export::table(&dataset, out),
        false => export::sequences(&dataset, BufWriter::new(out)),
    }?)
}

fn stats(db: &Path, format: Format) -> anyhow::Result<()> {
    let stats = Corpus::open(db)?.stats()?;
    if format == Format::Json {
        return Ok(output::json_line(&stats)?);
    }
    let commonest = |counts: &BTreeMap<String, i64>| {
        let mut counts: Vec<_> = counts.iter().collect();
        counts.sort_by_key(|(_, count)| -**count);
        let shown: Vec<String> =
            counts.iter().take(8).map(|(name, count)| format!("{count} {name}")).collect();
        shown.join(", ") + if counts.len() > shown.len() { ", ..." } else { "" }
    };
    let mut lines = vec![["Samples".into(), format!("{}: {}", stats.samples, commonest(&stats.labels))]];
    if !stats.families.is_empty() {
        lines.push(["Families".into(), format!("{}: {}", stats.families.len(), commonest(&stats.families))]);
    }
    lines.extend(
        stats.first_seen.zip(stats.last_seen).map(|(from, to)| ["Seen".into(), format!("{from} to {to}")]),
    );
    lines.push(match stats.features {
        0 => [
            "Calls".into(),
            format!("{} to {} APIs, by {} processes", stats.calls, stats.apis, stats.processes),
        ],
        columns => ["Columns".into(), columns.to_string()],
    });
    Ok(tables::fields(&mut anstream::stdout().lock(), &lines)?)
}
