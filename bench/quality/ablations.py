"""Cross-validates the networks and their ablations over the same six folds, with Wilcoxon tests.

Each variant changes one thing, which a grid in `forestall eval` cannot express. Six folds are the fewest in
which a two-sided test can fall below 0.05. Windows and epochs are cut down so that it takes minutes.

    python -m bench.quality.ablations traces detector flows
"""

import argparse
import csv
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.stats import wilcoxon

from bench.measure import binary, data


@dataclass
class Study:
    """Each variant is an architecture followed by settings, and is tested against the first."""

    files: list[str]
    options: str
    figures: list[str]
    variants: list[str]


def dca(*switches: str) -> list[str]:
    return ["dca-bilstm", *(f"dca-bilstm {switch}" for switch in switches)]


XRAN = ["sequences/xran-train.jsonl.gz"]
SHORTENED = "--set window=200 --set epochs=12 --set threshold_folds=0"
RANKING = ["auc", "recall_at_1pct_fpr"]
STUDIES = {
    "traces": Study(
        XRAN,
        f"{SHORTENED} --set caution=1.5",
        RANKING,
        [
            *dca("channel_attention=false", "spatial_attention=false", "bidirectional=false"),
            *("dca-bilstm features=25", "dca-bilstm outlier_filter=true"),
            *("cnn-lstm", "stacked-lstm", "mhsa-lstm teacher=false", "mhsa-lstm teacher=false prior=false"),
        ],
    ),
    "detector": Study(XRAN, SHORTENED, RANKING, ["default", "default+dca"]),
    "flows": Study(
        [f"tables/andmal-flows-{kind}.csv.gz" for kind in ("adware", "benign", "ransomware")],
        "--set epochs=10",
        ["accuracy", "auc"],
        [*dca("scaling=none", "outlier_filter=true", "features=25"), "forest"],
    ),
}


def evaluate(study: Study, variant: str, stem: Path) -> tuple[dict[str, Any], list[str]]:
    """A variant's report, and the fold of each row."""
    report, predictions = Path(f"{stem}.json"), Path(f"{stem}.csv")
    if not report.exists():
        arch, *settings = variant.split()
        options = [*study.options.split(), *(f"--set={setting}" for setting in settings)]
        command = [binary(), "eval", *map(str, map(data, study.files)), "--arch", arch, "--folds", "6", *options]
        report.write_bytes(subprocess.check_output([*command, "--format", "json", "--predictions", str(predictions)]))
    with predictions.open() as rows:
        return json.loads(report.read_text()), [row["fold"] for row in csv.DictReader(rows)]


def compare(name: str, folder: Path) -> None:
    study = STUDIES[name]
    print(f"{name:38}" + "".join(f"{figure:>34}{'p':>7}" for figure in study.figures))
    first, folds = evaluate(study, study.variants[0], folder / f"{name} {study.variants[0]}")
    for variant in study.variants:
        report, own_folds = evaluate(study, variant, folder / f"{name} {variant}")
        if own_folds != folds:
            raise SystemExit(f"{variant} was measured on other folds")
        line = f"{variant:38}"
        for figure in study.figures:
            ours, theirs = report["by_fold"][figure], first["by_fold"][figure]
            low, high = report["intervals"][figure]
            test = "" if ours == theirs else f"{wilcoxon(ours, theirs).pvalue:.2f}"
            line += f"{report[figure]:17.3f} ({low:.3f} to {high:.3f}){test:>7}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--keep", type=Path, help="a folder for the reports; those already in it are not run again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.studies:
            compare(name, arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
