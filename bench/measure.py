"""What the benchmarks share: the release binary, the real data, and ways to time things."""

import gzip
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Timing:
    """One row of the results: a feature, through one interface, on one input."""

    feature: str
    interface: str
    input: str
    seconds: float
    peak_mb: float | None = None
    peer: str = ""
    peer_seconds: float | None = None

    @property
    def lead(self) -> float | None:
        """How many times as fast as the peer."""
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


@cache
def binary() -> str:
    """The program to time: `FORESTALL_BIN`, or else a fresh release build."""
    if given := os.environ.get("FORESTALL_BIN"):
        return given
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return str(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "forestall")


def data(path: str) -> Path:
    """A path in the real data."""
    if folder := os.environ.get("FORESTALL_DATA"):
        return Path(folder) / path
    sys.exit("This benchmark needs the real data: set FORESTALL_DATA.")


def unpack(folder: Path, into: Path) -> list[Path]:
    """Decompresses a folder's gzip files, so that no one is timed on zlib."""
    into.mkdir(exist_ok=True)
    for packed in folder.glob("*.gz"):
        (into / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return sorted(into.iterdir())


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this process, and those that it starts, to a single core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def best_of(runs: int, work: Callable[[], object]) -> float:
    """The shortest of several runs in seconds, since noise only ever adds time."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class Run:
    """What one run of the program cost and printed."""

    seconds: float
    peak_mb: float
    output: bytes


def forestall(arguments: Sequence[str | Path]) -> Run:
    """Runs the program from process start to exit. GNU time gives its own peak, free of Python's."""
    command = ["/usr/bin/time", "--quiet", "--format=%M", binary(), *arguments]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    *messages, peak_kb = done.stderr.splitlines()
    if any(not line.startswith(b"note:") for line in messages) or done.returncode > 2:
        sys.exit(f"{command} failed: {done.stderr.decode()}")
    return Run(seconds, int(peak_kb) * 1024 / 1e6, done.stdout)


def fastest(runs: int, arguments: Sequence[str | Path]) -> Run:
    """The fastest of several runs of the program."""
    return min((forestall(arguments) for _ in range(runs)), key=lambda run: run.seconds)
