"""Made-up streams from 1,000 processes on 10 hosts, on one core, beside `orjson.loads` merely parsing each line."""

import gzip
import json
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import orjson

import forestall
from bench import made_up
from bench.measure import Timing, best_of, data, fastest, one_core


def calls(count: int) -> Iterator[str]:
    """Real benign call sequences side by side, so that the call model runs on all of them at once."""
    with gzip.open(data("sequences/xran-train.jsonl.gz")) as lines:
        rows = [row["calls"] for row in map(json.loads, lines) if row["label"] == "benign"]
    for number in range(count):
        step, process = divmod(number, made_up.PROCESSES)
        yield made_up.event(number, {"call": rows[process][step % len(rows[process])]})


def watch(name: str, stream: Path) -> Iterator[Timing]:
    lines = stream.read_text().splitlines()
    with one_core():
        theirs = best_of(2, lambda: deque(map(orjson.loads, lines), 0))
        run = fastest(2, ["watch", "--format", "json", stream])
        python = best_of(2, lambda: deque(map(forestall.Detector().push, lines), 0))
    name = f"{len(lines):,} {name}"
    yield Timing("watch", "command line", name, run.seconds, run.peak_mb, "orjson", theirs)
    yield Timing("watch", "Python", name, python, None, "orjson", theirs)


def timings(scratch: Path) -> Iterator[Timing]:
    for name, lines in [("file operations", made_up.events), ("calls", calls)]:
        for count in (300_000, 3_000_000):
            yield from watch(name, made_up.write(scratch / "stream", lines(count)))
