"""The real reports, still gzipped and copied over and over, into Parquet on a local Ray cluster of all cores."""

import logging
import os
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import ray

from bench.measure import Timing, data, fastest
from forestall.archive import read_findings


def timings(scratch: Path) -> Iterator[Timing]:
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    reports = sorted([*data("reports/cape").iterdir(), *data("reports/cuckoo").iterdir()])
    ray.init(address="local", include_dashboard=False, logging_level=logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        for count in (200, 2000):
            archive = scratch / str(count)
            archive.mkdir()
            for number, report in enumerate(islice(cycle(reports), count)):
                (archive / f"{number}.json.gz").write_bytes(report.read_bytes())
            start = time.perf_counter()
            read_findings(str(archive)).write_parquet(f"{archive}-findings")
            name = f"{count:,} gzipped reports"
            yield Timing("scan, all cores", "Ray", name, time.perf_counter() - start)
            run = fastest(1, ["scan", "--format", "json", archive])
            yield Timing("scan, all cores", "command line", name, run.seconds, run.peak_mb)
    finally:
        ray.shutdown()
