//! `forestall train`

mod forecaster;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::ensure;
use forestall_lab::adaptation::{self, Changes, Review};
use forestall_lab::evaluation::{self, Candidate};
use forestall_lab::{Dataset, split};
use forestall_model::Model;
use serde_json::json;

use crate::options::{ModelArg, ThreadsArg};
use crate::output::tables::{self, Table, percent};
use crate::output::{self, Format, FormatArg, inert};
use crate::training::{self, DataArgs, FitArgs, Fits};

const SEARCH_FOLDS: usize = 5;

/// Fit a model to labelled data, for `scan --model` or `forecast --model`
///
/// Given several architectures or values, it cross-validates each and keeps the best. Without --arch it
/// trains the shipped architecture on traces, and logistic regression on a table.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the model; a file that is there stays whole until the new one is
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Adapt this model, or `default` for the shipped one, to the data, which may be benign only
    #[arg(long, value_name = "FILE", conflicts_with_all = ["select", "features", "false_positives", "miss_cost"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: FormatArg,
    #[command(flatten)]
    threads: ThreadsArg,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    fit: FitArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.threads.apply()?;
    training::check_output(&args.out, &args.data.paths)?;
    match &args.from {
        Some(base) => adapt(base, &args)?,
        None if args.fit.names_forecasters()? => forecaster::train(&args)?,
        None => train(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn train(args: &Args) -> anyhow::Result<()> {
    let start = Instant::now();
    let mut dataset = training::load(&args.data.paths, &args.data.options())?;
    let mut candidates = args.fit.candidates(&dataset)?;
    if !dataset.is_table() || candidates.len() > 1 || candidates[0].settings.threshold_folds > 1 {
        dataset.join_near_duplicates();
    }
    if candidates.len() > 1 {
        candidates = vec![best(candidates, &dataset, args.fit.seed)?];
    }
    let fits = Fits::new(&candidates, 1)?;
    let mut model =
        forestall_lab::fit(&dataset.refs(), &candidates[0].settings, &|progress| fits.show(progress))?;
    drop(fits);
    save(&mut model, args)?;

    let seconds = start.elapsed().as_secs_f64();
    match args.output.format {
        Format::Text => describe(&model, &candidates[0].name, &args.out, seconds)?,
        Format::Json => {
            let mut object = json!(model.provenance);
            object["model"] = json!(args.out.to_string_lossy());
            object["classes"] = json!(model.classes);
            object["features"] = json!(model.encoder.shape().features);
            object["threshold"] = json!(model.threshold);
            object["left_out"] = json!(dataset.left_out);
            object["seconds"] = json!(seconds);
            output::json_line(&object)?;
        }
    }
    Ok(())
}

fn adapt(base: &Path, args: &Args) -> anyhow::Result<()> {
    let base = ModelArg { model: (base != "default").then(|| base.into()) }.load()?;
    let arch = &base.provenance.arch;
    ensure!(args.fit.arch.iter().all(|name| name == arch), "--from keeps the model's architecture, {arch}");
    let settings = &args.fit.adaptation()?;
    let mut dataset = training::load(&args.data.paths, &args.data.options().serving(&base))?;
    dataset.join_near_duplicates();
    let (mut model, changes) = adaptation::adapt(&base, &dataset.refs(), settings)?;
    let review = Review::of(&base, &model, &dataset, settings)?;
    save(&mut model, args)?;
    if args.output.format == Format::Json {
        let model = args.out.to_string_lossy();
        let Review { before, after, held_out } = review;
        return Ok(output::json_line(&json!({
            "arch": arch, "model": model, "changes": changes, "before": before, "after": after, "held_out": held_out,
        }))?);
    }
    let out = &mut anstream::stdout().lock();
    let (count, path) = (review.before.total(), args.out.to_string_lossy());
    writeln!(out, "Adapted {} to {count} samples and saved it to {}", inert(arch), inert(&path))?;
    Ok(compare(out, &changes, &review)?)
}

fn compare(out: &mut impl Write, changes: &Changes, review: &Review) -> io::Result<()> {
    let mut lines = vec![["Weights".into(), "updated".into()]];
    lines.extend(changes.refreshed_prior.then(|| ["μ".into(), "refreshed".into()]));
    lines.extend(changes.alpha.map(|alpha| ["IMIS".into(), format!("refreshed, with α = {alpha:.2}")]));
    for (label, names) in [("Added", &changes.added_features), ("Dropped", &changes.dropped_features)] {
        let some = names[..names.len().min(5)].join(", ");
        lines.extend(
            (!names.is_empty()).then(|| [label.into(), format!("{} features, such as {some}", names.len())]),
        );
    }
    tables::fields(out, &lines)?;
    let outcomes = [
        ("Before", Some(review.before)),
        ("After", Some(review.after)),
        ("After, held out", review.held_out),
    ];
    let rows = outcomes.into_iter().filter_map(|(when, counts)| {
        let missed = format!("{} of {}", counts?.false_negatives, counts?.positives());
        Some(vec![when.into(), missed, format!("{} of {}", counts?.false_positives, counts?.negatives())])
    });
    writeln!(out)?;
    Table::new(&["On the new data", "Missed", "False alarms"], rows).print(out)
}

fn best(candidates: Vec<Candidate>, dataset: &Dataset, seed: u64) -> anyhow::Result<Candidate> {
    let folds = split::grouped(&dataset.refs(), SEARCH_FOLDS, seed)?;
    let fits = Fits::new(&candidates, folds.len())?;
    let mut ranked = evaluation::search(candidates, dataset, &folds, &|progress| fits.show(progress))?;
    drop(fits);
    for (candidate, report) in &ranked {
        let figure = report.deciding_figure();
        output::note(format_args!(
            "{}: cross-validated {figure} {:.4}",
            candidate.name,
            report.value(figure)
        ));
    }
    Ok(ranked.swap_remove(0).0)
}

fn save(model: &mut Model, args: &Args) -> anyhow::Result<()> {
    model.provenance.data.extend(data_names(args));
    Ok(model.save(&args.out)?)
}

/// Only the last part of each path, since a model gets passed on and its maker's folders need not.
fn data_names(args: &Args) -> Vec<String> {
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    args.data.paths.iter().map(name).collect()
}

fn describe(model: &Model, name: &str, path: &Path, seconds: f64) -> io::Result<()> {
    let out = &mut anstream::stdout().lock();
    writeln!(
        out,
        "Trained {} in {seconds:.1} s and saved it to {}",
        inert(name),
        inert(&path.to_string_lossy())
    )?;
    let classes =
        model.classes.iter().zip(&model.provenance.samples).map(|(class, count)| format!("{count} {class}"));
    let shape = model.encoder.shape();
    let inputs = if shape.features > 0 {
        format!("{} features", shape.features)
    } else {
        format!("{} calls", shape.tokens)
    };
    let mut lines = vec![
        ["Samples".into(), classes.collect::<Vec<_>>().join(", ")],
        ["Inputs".into(), inputs],
        ["Threshold".into(), format!("a probability of {:.4}", model.threshold)],
    ];
    if let Some(held_out) = model.provenance.validation {
        let (missed, false_alarms) = (percent(1.0 - held_out.recall), percent(held_out.false_positive_rate));
        let figures = format!("{missed} missed, {false_alarms} false alarms, AUC {:.4}", held_out.auc);
        lines.push(["Held out".into(), format!("{figures}, over the {} folds that set it", held_out.folds)]);
    }
    tables::fields(out, &lines)
}
