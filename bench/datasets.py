"""Labelled data at its usual size and ten times that."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bench.measure import data

FLIPPED = 0.02


def xran_traces(scratch: Path) -> Iterator[tuple[Path, str]]:
    """A tenth of XRan's training traces and then all of them, each with its description."""
    lines = gzip.decompress(data("sequences/xran-train.jsonl.gz").read_bytes()).splitlines(keepends=True)
    for chosen in (lines[::10], lines):
        path = scratch / f"xran-{len(chosen)}.jsonl"
        path.write_bytes(b"".join(chosen))
        yield path, f"{len(chosen):,} XRan traces"


def enlarged(table: Path, into: Path, rows: int, columns: int) -> Path:
    """A made-up table of copies of a table of flags, with some cells flipped so that no copy is exact."""
    original = pd.read_csv(table)
    flags = np.tile(original.filter(like=":").to_numpy(np.uint8), (rows, columns))
    flags ^= np.random.default_rng(1).random(flags.shape, np.float32) < FLIPPED
    cells = np.full((len(flags), 2 * flags.shape[1]), ord(","), np.uint8)
    cells[:, 1::2] = flags + ord("0")
    header = ",".join(["label", *(f"flag:{column}" for column in range(flags.shape[1]))])
    lines = (label + row.tobytes().decode() for label, row in zip(list(original.label) * rows, cells, strict=True))
    into.write_text("\n".join([header, *lines]))
    return into
