//! `forestall submit`

use std::cell::RefCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use forestall_detect::{Failure, Finding, Scanner};
use forestall_lab::corpus::Corpus;
use forestall_lab::{Dataset, LoadOptions};
use forestall_trace::limits::DECOMPRESSED_BYTES;
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;

use crate::options::{DetectorArgs, checked_token};
use crate::output::findings::{FindingFormatArg, Printer};
use crate::output::{self, inert};
use crate::sandbox::{Kind, Patience, Sandbox};

/// Run files in your CAPE or Cuckoo sandbox, and judge the reports
///
/// Each task's id is printed as soon as it is known. If the wait is cut short, the task runs on, and --task
/// takes it up again. The exit code is that of `scan`.
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders to send
    #[arg(value_name = "FILE", required_unless_present = "task")]
    files: Vec<PathBuf>,
    /// The sandbox's address, such as http://cape.lab:8000
    #[arg(long, value_name = "URL", env = "FORESTALL_SANDBOX", hide_env_values = true)]
    sandbox: String,
    /// Which sandbox it is [default: found by asking it]
    #[arg(long, value_enum)]
    kind: Option<Kind>,
    /// The sandbox's API token. Prefer the variable, which `ps` does not show
    #[arg(long, env = "FORESTALL_SANDBOX_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// Wait for tasks that were submitted earlier
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    task: Vec<u64>,
    /// Give up when no task has finished for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    timeout: u32,
    /// Keep the reports in this folder
    #[arg(long, value_name = "DIR")]
    reports: Option<PathBuf>,
    /// Add the reports to this corpus, under the label given with --as
    #[arg(long, value_name = "DB", requires = "label")]
    corpus: Option<PathBuf>,
    /// What you know the files to be, such as ransomware or benign. A verdict is never taken for a label
    #[arg(long = "as", value_name = "LABEL", requires = "corpus")]
    label: Option<String>,
    #[command(flatten)]
    detector: DetectorArgs,
    #[command(flatten)]
    output: FindingFormatArg,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Whatever can fail here must do so before a sample has run.
    let scanner = Scanner { settings: args.detector.settings()?, ..Scanner::default() };
    let mut corpus = args.corpus.as_deref().map(Corpus::open_or_create).transpose()?;
    let scratch = tempfile::tempdir()?;
    let folder = args.reports.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;

    let (progress, mut printer) = (Progress::new()?, Printer::live(args.output.format));
    let tell = |state: &str| progress.tell(state);
    let afresh =
        || Patience { until: Instant::now() + Duration::from_secs(args.timeout.into()), tell: &tell };
    let sandbox = Sandbox::at(&args.sandbox, checked_token(args.token.clone())?, args.kind, &afresh())?;
    let fail = |printer: &mut Printer, name: &str, error: anyhow::Error| {
        progress.bar.suspend(|| printer.failure(&Failure::new(name, format_args!("{error:#}"))))
    };

    let mut tasks: Vec<(u64, String)> =
        args.task.iter().map(|&task| (task, format!("task {task}"))).collect();
    for file in forestall_trace::files(&args.files) {
        let name = file.to_string_lossy();
        progress.turn_to(&name, "sending");
        match sandbox.submit(&file, &afresh()) {
            Ok(made) => tasks.extend(made.into_iter().map(|task| {
                progress.bar.suspend(|| output::note(format_args!("{name} is task {task}")));
                (task, name.to_string())
            })),
            Err(error) => fail(&mut printer, &name, error)?,
        }
    }

    let mut patience = afresh();
    for (index, (task, name)) in tasks.iter().enumerate() {
        progress.turn_to(&format!("task {task} ({} of {})", index + 1, tasks.len()), "waiting");
        let fetched = sandbox.wait(*task, &patience).and_then(|()| {
            patience = afresh();
            let report = sandbox.report(*task, &patience).and_then(|report| save(report, folder, *task));
            report.with_context(|| format!("task {task} is done, but its report could not be fetched"))
        });
        let report = match fetched {
            Ok(report) => report,
            Err(error) => {
                fail(&mut printer, name, error)?;
                continue;
            }
        };
        for outcome in scanner.scan_path(&report) {
            let outcome = outcome.map(|finding| Finding { source: name.clone(), ..finding });
            progress
                .bar
                .suspend(|| printer.outcome(&outcome.map_err(|failure| Failure::new(name, failure.error))))?;
        }
        if let Some(Err(error)) = corpus.as_mut().map(|corpus| add(corpus, &report, name, &args.label)) {
            fail(&mut printer, name, error.context("not added to the corpus"))?;
        }
        if args.reports.is_none() {
            std::fs::remove_file(report)?;
        }
    }
    progress.bar.finish_and_clear();
    Ok(printer.finish()?)
}

/// Saves a report whole or not at all, and never over another: two sandboxes can use one task id.
fn save(report: impl Read, folder: &Path, task: u64) -> anyhow::Result<PathBuf> {
    let mut file = NamedTempFile::new_in(folder)?;
    let bytes = io::copy(&mut report.take(DECOMPRESSED_BYTES), &mut file)?;
    ensure!(bytes < DECOMPRESSED_BYTES, "it exceeds the limit of {DECOMPRESSED_BYTES} bytes");
    let numbered = (2..).map(|copy| format!("task-{task}-{copy}.json"));
    let mut paths = [format!("task-{task}.json")].into_iter().chain(numbered).map(|name| folder.join(name));
    let path = paths.find(|path| !path.exists()).context("no name is free")?;
    file.persist_noclobber(&path)?;
    Ok(path)
}

fn add(corpus: &mut Corpus, report: &Path, name: &str, label: &Option<String>) -> anyhow::Result<()> {
    let options = LoadOptions { default_label: label.clone(), ..LoadOptions::default() };
    let mut dataset = Dataset::load(&[report.to_owned()], &options)?;
    let source = Arc::from(name);
    dataset.origins.iter_mut().for_each(|origin| origin.source = Arc::clone(&source));
    corpus.add(&dataset)?;
    Ok(())
}

/// A spinner on a terminal, and a line for each change elsewhere.
struct Progress {
    bar: ProgressBar,
    state: RefCell<String>,
}

impl Progress {
    fn new() -> anyhow::Result<Progress> {
        let style = ProgressStyle::with_template("{spinner} {prefix}: {wide_msg} {elapsed}")?;
        let bar =
            ProgressBar::new_spinner().with_style(style).with_prefix("sandbox").with_message("connecting");
        bar.enable_steady_tick(Duration::from_millis(120));
        Ok(Progress { bar, state: RefCell::default() })
    }

    fn turn_to(&self, subject: &str, state: &'static str) {
        self.bar.set_prefix(inert(subject).into_owned());
        self.bar.set_message(state);
        self.state.take();
    }

    fn tell(&self, state: &str) {
        self.bar.set_message(inert(state).into_owned());
        if self.state.replace(state.into()) != state && self.bar.is_hidden() {
            output::note(format_args!("{}: {state}", self.bar.prefix()));
        }
    }
}
