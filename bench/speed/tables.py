"""Training, evaluating, ranking and storing tables, on one core.

Forestall is timed from process start to exit, so `train` includes counting what `--from` needs and writing the model
to disk. The peer's time is `pandas.read_csv` and `fit`, without its imports or any saving. `eval` is ten folds on both
sides; only ours also looks for near-duplicates and computes intervals. The enlarged tables are made up from MLRan.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from skfeature.function.information_theoretical_based import MRMR
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from bench.datasets import enlarged
from bench.measure import Timing, best_of, data, fastest, one_core, unpack

PEERS: dict[str, Callable[[], Any]] = {
    "logistic": LogisticRegression,
    "svm": SVC,
    "knn": KNeighborsClassifier,
    "tree": partial(DecisionTreeClassifier, max_depth=8),
    "forest": RandomForestClassifier,
    "mlp": partial(MLPClassifier, (16,), activation="tanh", max_iter=50),
    "boosted": partial(LGBMClassifier, n_jobs=1, verbose=-1),
}
# A peer that is slower than this many seconds is run only once.
SLOW = 0.5

Work = Callable[[Any, Any], object]


@dataclass
class Table:
    name: str
    files: list[Path]
    label: str
    runs: int

    def __post_init__(self) -> None:
        self.loading = best_of(self.runs, self.load)

    def load(self) -> None:
        """Takes the features that forestall uses, standardised unless they are all flags."""
        table = pd.concat(map(pd.read_csv, self.files))
        unused = [self.label, "id", " Source Port", " Destination Port"]
        self.rows = table.drop(columns=unused, errors="ignore").select_dtypes("number").to_numpy(np.float32)
        if self.rows.max() != 1:
            self.rows = StandardScaler().fit_transform(np.nan_to_num(self.rows, posinf=0, neginf=0))
        self.labels = pd.factorize(table[self.label])[0]

    def time(self, line: str, more: list[str | Path], peer: str = "", work: Work | None = None) -> Timing:
        run, theirs = fastest(self.runs, [*line.split(), *more, *self.files, "--label", self.label]), None
        if work:
            theirs = best_of(1, job := partial(work, self.rows, self.labels))
            theirs = self.loading + (theirs if theirs > SLOW else min(theirs, best_of(self.runs, job)))
        return Timing(f"`{line}`", "command line", self.name, run.seconds, run.peak_mb, peer, theirs)

    def train(self, arch: str, with_peer: bool = True) -> Timing:
        line, out = f"train --arch {arch}", self.files[0].with_suffix(".model")
        if not with_peer:
            return self.time(line, ["--out", out])
        return self.time(line, ["--out", out], "LightGBM" if arch == "boosted" else "scikit-learn", PEERS[arch]().fit)

    def evaluate(self, arch: str) -> Timing:
        validate = partial(cross_val_predict, PEERS[arch](), cv=10, method="predict_proba")
        return self.time(f"eval --arch {arch}", [], "scikit-learn", validate)

    def store(self) -> Iterator[Timing]:
        corpus = self.files[0].with_suffix(".db")
        lines: dict[str, list[str | Path]] = {"add": [*self.files], "export": ["--out", corpus.with_suffix(".out")]}
        for action, more in lines.items():
            run = fastest(1, ["corpus", action, corpus, *more])
            yield Timing(f"`corpus {action}`", "command line", self.name, run.seconds, run.peak_mb)


def mrmr(rows: Any, labels: Any) -> None:
    MRMR.mrmr(rows.astype(int), labels, n_selected_features=3)


def timings(scratch: Path) -> Iterator[Timing]:
    unpack(data("tables"), scratch)
    file = scratch / "mlran-train.csv"
    with one_core(), threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        mlran = Table("MLRan, 3,905 by 483", [file], "label", 3)
        flows = Table("Flows, 8,381 by 79", sorted(scratch.glob("andmal-flows-*.csv")), " Label", 3)
        for table in (mlran, flows):
            yield from map(table.train, PEERS)
            yield from map(table.evaluate, ("logistic", "knn"))
        yield mlran.time("select --method mrmr --features 3", [], "skfeature", mrmr)
        larger = [
            Table(f"MLRan, 10 times the {what}", [enlarged(file, scratch / f"{what}.csv", *times)], "label", 1)
            for what, times in {"rows": (10, 1), "columns": (1, 10)}.items()
        ]
        for table in larger:
            # scikit-learn's SVM would take minutes, and its network a quarter of one.
            yield from (table.train(arch, with_peer=arch not in ("svm", "mlp")) for arch in PEERS)
            yield table.evaluate("logistic")
        for table in (mlran, *larger):
            table.runs = 1
            yield table.train("dbn --set epochs=2", with_peer=False)
            yield table.time("select --method jmi", [])
            yield from table.store()
