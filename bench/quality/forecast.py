"""Two questions about the shipped forecaster that `forestall eval` does not answer.

1. Do its probabilities come true, wherever in a trace it is asked, and in another lab?
2. Does classifying its forecast raise the detector's recall? Both are cross-validated over the same folds.

    python -m bench.quality.forecast [PREDICTIONS]

PREDICTIONS is the file from cross-validating the default detector on its training data, if one is at hand.
"""

import csv
import gzip
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve

from bench.measure import data, forestall

HORIZON, FOLLOWING, EARLY = 375, 125, 125
BANDS = (0.0, 0.05, 0.2, 0.4, 0.6, 1.0)
SHARES = (0.0, 0.1, 0.25, 0.5, 1.0)

Forecast = dict[str, Any]
Array = NDArray[np.float64]


def forecasts(path: Path, *options: str | Path) -> list[Forecast]:
    lines = forestall(["forecast", path, "--format", "json", *options]).output.splitlines()
    return [json.loads(line) for line in lines]


def chances(forecast: Forecast) -> dict[str, float]:
    return {chance["behaviour"]: chance["probability"] for chance in forecast.get("behaviours", [])}


def reliability(name: str, first: int) -> str:
    """A behaviour came true if a forecast from the end of the horizon no longer lists it as unseen."""
    now, later = (forecasts(data(f"sequences/{name}.jsonl.gz"), f"--first={n}") for n in (first, first + HORIZON))
    pairs = [
        (probability, behaviour not in chances(after))
        for before, after in zip(now, later, strict=True)
        if after.get("after_calls", 0) >= first + FOLLOWING
        for behaviour, probability in chances(before).items()
    ]
    said, came = np.array(pairs).T
    bands = (np.digitize(said, BANDS[1:-1]) == band for band in range(len(BANDS) - 1))
    cells = (f"{said[at].mean():.0%} / {came[at].mean():.0%} ({at.sum()})" if at.any() else "-" for at in bands)
    return f"{name:14}{first:6}" + "".join(f"{cell:>20}" for cell in cells)


def recall(positive: NDArray[np.bool_], scores: Array) -> float:
    false_positives, recalls, _ = roc_curve(positive, scores)
    return float(recalls[false_positives <= 0.01].max())


def with_the_detector(predictions: Path, folder: Path) -> None:
    with gzip.open(data("sequences/xran-train.jsonl.gz"), "rt") as lines:
        rows = [json.loads(line) for line in lines]
    with predictions.open() as lines:
        scored = {row["id"]: row for row in csv.DictReader(lines)}
    folds, scores = (np.array([float(scored[row["id"]][column]) for row in rows]) for column in ("fold", "score"))
    positive = np.array([row["label"] == "ransomware" for row in rows])
    _, group, sizes = np.unique([row["group"] for row in rows], return_inverse=True, return_counts=True)
    # A score is the root of the odds as a share, squeezed above 0.5.
    shares = np.where(scores < 0.5, scores, 0.5 + (scores - 0.5) / 0.8).clip(1e-7, 1 - 1e-7)
    detector = 2 * np.log(shares / (1 - shares))

    points = {f"after {EARLY} calls": [f"--first={EARLY}"], "at the end": []}
    features: dict[str, dict[int, dict[str, float]]] = {point: {} for point in points}
    train, test, model = folder / "train", folder / "test", folder / "model"
    for fold in np.unique(folds):
        for path, chosen in ((train, folds != fold), (test, folds == fold)):
            path.write_text("".join(json.dumps(rows[at]) + "\n" for at in np.flatnonzero(chosen)))
        forestall(["train", train, "--arch", "ngram-net", "--set", "threshold_folds=0", "--out", model])
        for point, options in points.items():
            found = zip(np.flatnonzero(folds == fold), forecasts(test, "--model", model, *options), strict=True)
            features[point] |= {int(at): chances(one) | dict.fromkeys(one.get("calls", []), 1.0) for at, one in found}

    print(f"\n{'Recall at 1% (AUC); share of the forecast':44}" + "".join(f"{share:16.0%}" for share in SHARES))
    for point, by_row in features.items():
        table, classified = DictVectorizer().fit_transform(by_row[at] for at in range(len(rows))), np.zeros(len(rows))
        for held in (folds == fold for fold in np.unique(folds)):
            fitted = LogisticRegression(max_iter=500).fit(table[~held], positive[~held], sizes[group][~held] ** -0.5)
            classified[held] = fitted.decision_function(table[held])
        blends = ((1 - share) * detector + share * classified for share in SHARES)
        cells = (f"{recall(positive, blend):.3f} ({roc_auc_score(positive, blend):.3f})" for blend in blends)
        print(f"{'Forecast ' + point:44}" + "".join(f"{cell:>16}" for cell in cells))


def main() -> None:
    print(f"{'Said / came true':20}" + "".join(f"{f'up to {band:.0%}':>20}" for band in BANDS[1:]))
    for name, firsts in (("xran-test", (50, 125, 300)), ("isot", (125,)), ("other-malware", (125, 1000))):
        for first in firsts:
            print(reliability(name, first), flush=True)
    with tempfile.TemporaryDirectory() as name:
        predictions = Path(sys.argv[1] if sys.argv[1:] else f"{name}/predictions.csv")
        if not sys.argv[1:]:
            validate = ["--bystanders", "--arch=default", "--set=threshold_folds=0", f"--predictions={predictions}"]
            paths = data("sequences/xran-train.jsonl.gz"), data("reports/cape")
            forestall(["eval", *paths, *validate])
        with_the_detector(predictions, Path(name))


if __name__ == "__main__":
    main()
