//! The flags and the progress bar that `train`, `eval`, `select` and `corpus` share.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use forestall_lab::arch;
use forestall_lab::corpus::Corpus;
use forestall_lab::evaluation::{self, Axis, Candidate, ThresholdRule};
use forestall_lab::forecast::Kind;
use forestall_lab::{Dataset, LoadOptions, Progress, Settings};
use forestall_trace::ColumnChoice;
use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// Tables, sequence datasets, corpora, or reports in folders named by label
    #[arg(required = true, value_name = "DATA")]
    pub paths: Vec<PathBuf>,
    /// The column that holds the label [default: label]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The labels that mean ransomware, where their names do not say
    #[arg(long, value_name = "LABEL", value_delimiter = ',', allow_negative_numbers = true)]
    positive: Vec<String>,
    /// The label of everything that has none of its own
    #[arg(long = "as", value_name = "LABEL")]
    default_label: Option<String>,
    /// Take each report's processes outside the sample's tree as benign, even from reports without a label
    #[arg(long)]
    bystanders: bool,
    /// Use these columns though they look like identifiers
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    keep: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    drop: Vec<String>,
    /// Read only the first N calls of each sequence
    #[arg(long, value_name = "N")]
    first: Option<usize>,
}

impl DataArgs {
    pub fn options(&self) -> LoadOptions {
        LoadOptions {
            columns: ColumnChoice {
                label: self.label.clone(),
                keep: self.keep.clone(),
                drop: self.drop.clone(),
                ..ColumnChoice::default()
            },
            positive: self.positive.clone(),
            default_label: self.default_label.clone(),
            bystanders: self.bystanders,
            first: self.first,
            ..LoadOptions::default()
        }
    }
}

/// Fails now, and not after the work, if `path` cannot take a result or is one of the `inputs`.
pub fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> anyhow::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{}: there is no such folder", folder.display());
    ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
    let is_input =
        |real| inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == real));
    ensure!(!path.canonicalize().is_ok_and(is_input), "{} is an input; name another file", path.display());
    ensure!(!Corpus::is_at(path), "{} is a database; name another file", path.display());
    Ok(())
}

/// Loads a dataset, and says on standard error what was left out or assumed.
pub fn load(paths: &[PathBuf], options: &LoadOptions) -> anyhow::Result<Dataset> {
    let dataset = Dataset::load(paths, options)?;
    dataset.notes.iter().for_each(output::note);
    for alike in dataset.left_out.chunk_by(|a, b| a.reason == b.reason) {
        let names: Vec<String> = alike.iter().take(20).map(|left| format!("{:?}", left.column)).collect();
        let more =
            Some(alike.len() - names.len()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
        output::note(format_args!(
            "left out {}{}: {}",
            names.join(", "),
            more.unwrap_or_default(),
            alike[0].reason
        ));
    }
    Ok(dataset)
}

/// Loads traces for a forecaster, with near-duplicates joined.
pub fn load_unlabelled(paths: &[PathBuf], args: &DataArgs) -> anyhow::Result<Dataset> {
    let mut dataset = load(paths, &LoadOptions { without_labels: true, ..args.options() })?;
    dataset.join_near_duplicates();
    Ok(dataset)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct FitArgs {
    #[arg(long, value_name = "NAME", value_delimiter = ',', help = arch_help(), long_help = arch_table())]
    pub arch: Vec<String>,
    /// Choose features by info-gain, imis, mifs, mrmr, jmi, rcgu or nhrcu
    #[arg(long, value_name = "METHOD", value_delimiter = ',')]
    select: Vec<String>,
    /// How many features to keep; a list tries each
    #[arg(long, value_name = "K", value_delimiter = ',')]
    features: Vec<String>,
    /// Change a setting, such as `kernel=linear`; `depth=4,8` tries each, and several make a grid
    #[arg(long, visible_alias = "grid", value_name = "NAME=VALUES", value_parser = parse_axis)]
    set: Vec<Axis>,
    /// Set the threshold to flag at most this share of what is not ransomware [default for traces: 0.01]
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    false_positives: Option<f64>,
    /// Set the threshold of least cost, where a miss costs as much as N false alarms
    #[arg(long, value_name = "N", value_parser = parse_cost, conflicts_with = "false_positives")]
    miss_cost: Option<f64>,
    /// The same seed and data give the same result
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    pub seed: u64,
}

impl FitArgs {
    pub fn threshold_rule(&self) -> Option<ThresholdRule> {
        self.false_positives
            .map(ThresholdRule::FalsePositives)
            .or(self.miss_cost.map(ThresholdRule::MissCost))
    }

    /// Whether anything was said about how to build a model.
    pub fn shapes_a_model(&self) -> bool {
        self.axes().iter().any(|axis| !axis.values.is_empty())
    }

    /// Whether the architectures are forecasters. They cannot be mixed with detectors.
    pub fn names_forecasters(&self) -> anyhow::Result<bool> {
        let candidates = evaluation::candidates(&Settings::default(), &self.axes())?;
        let count = candidates.iter().filter_map(|candidate| Kind::named(&candidate.settings.arch)).count();
        ensure!(
            count == 0 || count == candidates.len(),
            "forecasters and detectors cannot be compared with each other"
        );
        Ok(count > 0)
    }

    /// Every combination of the settings that were given.
    pub fn candidates(&self, dataset: &Dataset) -> anyhow::Result<Vec<Candidate>> {
        let mut base = Settings { seed: self.seed, miss_cost: self.miss_cost, ..Settings::default() };
        base.false_positives = self.false_positives.unwrap_or(base.false_positives);
        if dataset.is_table() {
            base.arch = "logistic".into();
            // A row is judged once, so its likeliest class is the natural answer.
            if self.threshold_rule().is_none() {
                base.threshold_folds = 0;
            }
        }
        let candidates = evaluation::candidates(&base, &self.axes())?;
        for Axis { name, .. } in &self.set {
            let readers =
                || arch::catalogue().filter(|entry| entry.settings.split(' ').any(|own| own == name));
            let is_chosen =
                |entry: &arch::Entry| candidates.iter().any(|one| one.settings.arch == entry.name);
            if readers().next().is_some() && !readers().any(is_chosen) {
                let readers = Vec::from_iter(readers().map(|entry| entry.name)).join(", ");
                output::note(format_args!("`{name}` changes nothing here; it is a setting of {readers}"));
            }
        }
        Ok(candidates)
    }

    /// The settings for adapting a model.
    pub fn adaptation(&self) -> anyhow::Result<Settings> {
        for Axis { name, .. } in self.set.iter().filter(|axis| !["stiffness", "seed"].contains(&&*axis.name))
        {
            output::note(format_args!("`{name}` changes nothing here; --from reads only `stiffness`"));
        }
        let mut candidates =
            evaluation::candidates(&Settings { seed: self.seed, ..Settings::default() }, &self.axes())?;
        ensure!(candidates.len() == 1, "--from takes one value for each setting");
        Ok(candidates.remove(0).settings)
    }

    fn axes(&self) -> Vec<Axis> {
        let flags = [("arch", &self.arch), ("select", &self.select), ("features", &self.features)];
        let flags = flags.map(|(name, values)| Axis { name: name.into(), values: values.clone() });
        flags.into_iter().chain(self.set.iter().cloned()).collect()
    }
}

fn arch_help() -> String {
    format!(
        "The kind of model, or several to compare: {}",
        Vec::from_iter(arch::catalogue().map(|entry| entry.name)).join(", ")
    )
}

fn arch_table() -> String {
    let line = |entry: &arch::Entry| {
        let settings =
            (!entry.settings.is_empty()).then(|| format!("; --set {}", entry.settings.replace(' ', ", ")));
        format!("\n- {}: {}{}", entry.name, entry.about, settings.unwrap_or_default())
    };
    format!("The kind of model, or several to compare\n{}", arch::catalogue().map(line).collect::<String>())
}

fn parse_axis(text: &str) -> anyhow::Result<Axis> {
    let (name, values) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok(Axis {
        name: name.trim().replace('-', "_"),
        values: values.split(',').map(|v| v.trim().into()).collect(),
    })
}

fn parse_share(text: &str) -> anyhow::Result<f64> {
    let share = match text.strip_suffix('%') {
        Some(per_cent) => per_cent.parse::<f64>()? / 100.0,
        None => text.parse()?,
    };
    ensure!((0.0..1.0).contains(&share), "give a share below 1, such as 0.01 or 1%");
    Ok(share)
}

fn parse_cost(text: &str) -> anyhow::Result<f64> {
    match text.parse::<f64>()? {
        cost if cost > 0.0 && cost.is_finite() => Ok(cost),
        _ => bail!("give a number above 0"),
    }
}

/// Shows on a terminal how far training has come, until it is dropped.
pub struct Fits(ProgressBar);

impl Fits {
    /// For training each candidate `times` times.
    pub fn new(candidates: &[Candidate], times: usize) -> anyhow::Result<Fits> {
        let fits = |candidate: &Candidate| match (
            Kind::named(&candidate.settings.arch),
            candidate.settings.threshold_folds,
        ) {
            (Some(forecaster), _) => forecaster.fits(&candidate.settings),
            (None, 0 | 1) => 1,
            (None, folds) => folds + 1,
        };
        let style = ProgressStyle::with_template("{spinner} {bar:24} {pos} of {len} fits, {elapsed} {msg}")?;
        let bar =
            ProgressBar::new((candidates.iter().map(fits).sum::<usize>() * times) as u64).with_style(style);
        Ok(Fits(bar.with_finish(indicatif::ProgressFinish::AndClear)))
    }

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Epoch { done, of, loss } => {
                self.0.set_message(format!("epoch {done} of {of}, loss {:.4}", loss.training));
            }
            Progress::Fitted => self.0.inc(1),
        }
    }
}
