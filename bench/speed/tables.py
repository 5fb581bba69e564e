"""Times loading a table and training on it beside pandas with scikit-learn or LightGBM, and selection beside
skfeature, all on one core. Name parts to run only those: mlran, flows, ransomtrack, riss, selection."""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from skfeature.function.information_theoretical_based import JMI, MRMR
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from bench.measure import best_of, data, fastest, one_core, unpack

PEERS: dict[str, Callable[[], Any]] = {
    "logistic": LogisticRegression,
    "svm": SVC,
    "knn": KNeighborsClassifier,
    "tree": partial(DecisionTreeClassifier, max_depth=8),
    "forest": RandomForestClassifier,
    "mlp": partial(MLPClassifier, (16,), activation="tanh", max_iter=50),
    "boosted": partial(LGBMClassifier, n_jobs=1, verbose=-1),
}

# Each table's files, its label, and how often it is timed.
TABLES = {
    "mlran": ("mlran-train.csv", "label", 3),
    "flows": ("andmal-flows-*.csv", " Label", 2),
    "ransomtrack": ("ransomtrack-as-published.csv", "yes", 1),
    "riss": ("riss.csv", "label", 1),
}


def load(files: list[Path], label: str) -> tuple[Any, Any]:
    """The features that forestall uses, standardised unless they are all flags."""
    table = pd.concat(map(pd.read_csv, files))
    unused = [label, "id", " Source Port", " Destination Port"]
    rows = table.drop(columns=unused, errors="ignore").select_dtypes("number").to_numpy(np.float32)
    if rows.max() != 1:
        rows = StandardScaler().fit_transform(np.nan_to_num(rows, posinf=0, neginf=0))
    return rows, pd.factorize(table[label])[0]


def training(name: str, folder: Path) -> None:
    """The peer is spared its imports and saving, while forestall is timed from process start to exit."""
    pattern, label, runs = TABLES[name]
    files = sorted(folder.glob(pattern))
    start = time.perf_counter()
    rows, labels = load(files, label)
    loading = time.perf_counter() - start
    if runs > 1:
        loading = best_of(runs, lambda: load(files, label))
    print(f"{name}: {rows.shape[0]} rows of {rows.shape[1]} features, which pandas loads in {loading:.3f} s")
    for arch, peer in PEERS.items():
        ours = fastest(runs, ["train", *files, "--label", label, "--arch", arch, "--out", folder / "model"])
        theirs = loading + best_of(runs, partial(peer().fit, rows, labels))
        print(f"  {arch:9}{ours.seconds:7.3f} s, peer {theirs:7.3f} s: {theirs / ours.seconds:5.1f} times as fast")


def selection(folder: Path) -> None:
    rows, labels = load([folder / "mlran-train.csv"], "label")
    for method, peer in {"mrmr": MRMR.mrmr, "jmi": JMI.jmi}.items():
        ours = fastest(5, ["select", folder / "mlran-train.csv", "--method", method, "--features", "10"])
        theirs = best_of(1, partial(peer, rows.astype(int), labels, n_selected_features=10))
        print(f"10 of MLRan by {method}: {ours.seconds:.3f} s, skfeature {theirs:.1f} s")
    for method in ["info-gain", "imis", "mifs", "mrmr", "jmi", "rcgu", "nhrcu"]:
        mlran, riss = (
            fastest(2, ["select", folder / table, "--method", method, "--features", "50"]).seconds
            for table in ["mlran-train.csv", "riss.csv"]
        )
        print(f"50 by {method}: MLRan {mlran:.3f} s, RISS {riss:.2f} s")


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, one_core(), threadpool_limits(1):
        folder = Path(scratch)
        unpack(data("tables"), folder)
        for part in sys.argv[1:] or [*TABLES, "selection"]:
            if part == "selection":
                selection(folder)
            else:
                training(part, folder)


if __name__ == "__main__":
    main()
