"""IMIS against a fixed selection on MLRan in date order: each year is judged by models of the years before."""

import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import wilcoxon

from bench.measure import data, forestall

YEARS = range(2016, 2025)
FEATURES = "25"


def results(*arguments: str | Path) -> list[Any]:
    return [json.loads(line) for line in forestall([*arguments, "--format", "json"]).output.splitlines()]


def main(folder: Path) -> None:
    table = pd.concat(pd.read_csv(data(f"tables/mlran-{part}.csv.gz")) for part in ["train", "test"])
    year_of = table.first_seen.str[:4].astype(int)
    past, narrowed, present = (folder / name for name in ["past.csv", "narrowed.csv", "present.csv"])
    logistic = ["--arch", "logistic", "--features", FEATURES]

    table[year_of < YEARS[0]].to_csv(past, index=False)
    fixed = [row["feature"] for row in results("select", past, "--method", "imis", "--features", FEATURES)]
    for name in ["never updated", "train --from"]:
        results("train", past, *logistic, "--select", "imis", "--out", folder / name)

    names = ["never updated", "fixed selection", "info-gain", "imis", "train --from"]
    reports: dict[str, list[Any]] = {name: [] for name in names}
    for year in YEARS:
        table[year_of < year].to_csv(past, index=False)
        table[year_of < year][["label", *fixed]].to_csv(narrowed, index=False)
        table[year_of == year].to_csv(present, index=False)
        results("train", narrowed, *logistic, "--out", folder / "fixed selection")
        for method in ["info-gain", "imis"]:
            results("train", past, *logistic, "--select", method, "--out", folder / method)
        for name in names:
            reports[name] += results("eval", present, "--model", folder / name)
        results("train", present, "--from", folder / "train --from", "--out", folder / "train --from")

    for name, years in reports.items():
        tp, fp, tn, fn = (sum(year[count] for year in years) for count in ["tp", "fp", "tn", "fn"])
        gains = [
            ours["accuracy"] - base["accuracy"] for ours, base in zip(years, reports["fixed selection"], strict=True)
        ]
        test = f", p = {wilcoxon(gains).pvalue:.2f} against fixed" if any(gains) else ""
        print(
            f"{name:16} missed {fn} of {tp + fn}, false alarms {fp} of {fp + tn}, accuracy {(tp + tn) / (tp + fp + tn + fn):.4f}{test}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
