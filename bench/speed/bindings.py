"""Times the installed Python package beside the command line, alone and on Ray."""

import json
import logging
import os
import tempfile
import time
from pathlib import Path

import forestall
from bench.measure import best_of, data, fastest, one_core, unpack

RUNS = 3
ARCHIVE = 2000


def beside_command_line(name: str, paths: list[Path]) -> None:
    with one_core():
        command_line = fastest(RUNS, ["scan", "--format", "json", *paths]).seconds
        python = best_of(RUNS, lambda: forestall.scan_all([*paths]))
    print(f"{name}: command line {command_line * 1000:.0f} ms, Python {python / command_line:.2f} times that")


def other_sources(report: Path) -> None:
    contents = report.read_bytes()
    parsed = json.loads(contents)
    path = best_of(RUNS, lambda: forestall.scan(report))
    in_memory = best_of(RUNS, lambda: forestall.scan(contents))
    from_dict = best_of(RUNS, lambda: forestall.scan(parsed))
    print(f"One report: path {path * 1000:.0f} ms, bytes {in_memory * 1000:.0f} ms, parsed {from_dict * 1000:.0f} ms")


def on_ray(reports: list[Path], scratch: Path) -> None:
    """The archive is the real reports, still gzipped, copied over and over."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray

    from forestall.archive import read_findings

    archive = scratch / "archive"
    archive.mkdir()
    for number in range(ARCHIVE):
        (archive / f"{number}.json.gz").write_bytes(reports[number % len(reports)].read_bytes())
    cores = len(os.sched_getaffinity(0))
    ray.init(address="local", num_cpus=cores, include_dashboard=False, logging_level=logging.ERROR)
    start = time.perf_counter()
    read_findings(str(archive)).write_parquet(str(scratch / "findings"))
    rate = ARCHIVE / (time.perf_counter() - start) / cores
    print(f"Ray on {cores} cores: {rate:.0f} reports a second and core, {1e6 / rate / 3600:.1f} core-hours a million")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cape = unpack(data("reports/cape"), scratch / "cape")
        beside_command_line("CAPE reports", cape)
        beside_command_line("Cuckoo reports", unpack(data("reports/cuckoo"), scratch / "cuckoo"))
        beside_command_line("A dataset", [data("sequences/xran-train.jsonl.gz")])
        other_sources(cape[0])
        on_ray(sorted([*data("reports/cape").iterdir(), *data("reports/cuckoo").iterdir()]), scratch)


if __name__ == "__main__":
    main()
