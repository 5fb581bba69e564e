"""The default detector beside n-gram baselines from scikit-learn and LightGBM, over the same folds.

    python -m bench.quality.ngram_baselines PREDICTIONS

PREDICTIONS is what `forestall eval --arch default --predictions` wrote for data that includes `xran-train`.
"""

import csv
import gzip
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import wilcoxon
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline

from bench.measure import data

BASELINES = {
    "Logistic regression on which 1- to 3-grams occur": make_pipeline(
        CountVectorizer(ngram_range=(1, 3), binary=True, min_df=3), LogisticRegression(solver="liblinear")
    ),
    "LightGBM on 1- and 2-gram counts": make_pipeline(
        CountVectorizer(ngram_range=(1, 2), min_df=3, dtype=np.float32),
        LGBMClassifier(n_estimators=300, learning_rate=0.05, colsample_bytree=0.3, verbose=-1, n_jobs=1),
    ),
}


def main() -> None:
    with Path(sys.argv[1]).open() as file:
        predicted = {row["id"]: row for row in csv.DictReader(file)}
    with gzip.open(data("sequences/xran-train.jsonl.gz")) as lines:
        rows = [json.loads(line) for line in lines]
    sizes = Counter(row["group"] for row in rows)
    texts = np.array([" ".join(row["calls"]) for row in rows], dtype=object)
    positive = np.array([row["label"] == "ransomware" for row in rows])
    weights = np.array([sizes[row["group"]] ** -0.5 for row in rows])
    folds = np.array([predicted[row["id"]]["fold"] for row in rows])
    held_out = [folds == fold for fold in np.unique(folds)]

    scores = {"default": np.array([float(predicted[row["id"]]["score"]) for row in rows])}
    for name, pipeline in BASELINES.items():
        scores[name] = np.zeros(len(rows))
        for test in held_out:
            pipeline.fit(texts[~test], positive[~test], **{f"{pipeline.steps[-1][0]}__sample_weight": weights[~test]})
            scores[name][test] = pipeline.predict_proba(texts[test])[:, 1]

    by_fold = {
        name: [roc_auc_score(positive[test], score[test]) for test in held_out] for name, score in scores.items()
    }
    for name, score in scores.items():
        false_positives, recalls, _ = roc_curve(positive, score, drop_intermediate=False)
        recall = recalls[false_positives <= 0.01].max()
        p = "" if name == "default" else f", p {wilcoxon(by_fold[name], by_fold['default']).pvalue:.2f}"
        missed = (1 - recall) * positive.sum()
        print(f"{name}: AUC {roc_auc_score(positive, score):.3f}{p}; at 1%: recall {recall:.3f}, {missed:.0f} missed")


if __name__ == "__main__":
    main()
