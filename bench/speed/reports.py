"""A whole scan of sandbox reports on one core, beside `orjson.loads` merely parsing the same uncompressed bytes."""

import gzip
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson

import forestall
from bench import made_up
from bench.interfaces import Peer, crowd, scans
from bench.measure import ROOT, Timing, best_of, data, fastest, one_core, unpack

ORJSON = Peer("orjson", orjson.loads)


def other_ways(reports: list[Path], scratch: Path) -> Iterator[Timing]:
    name = f"The {len(reports)} reports"
    contents = [report.read_bytes() for report in reports]
    with one_core():
        theirs = ORJSON.seconds(3, contents)
        parsed = sum(best_of(3, partial(forestall.scan, orjson.loads(content))) for content in contents)
        yield Timing("scan", "Python, parsed", name, parsed, None, ORJSON.name, theirs)
        for feature, flags in [("--format ocsf", ["--format", "ocsf"]), ("--html", ["--html", f"{scratch}/page.html"])]:
            run = fastest(5, ["scan", *flags, *reports])
            yield Timing(f"scan {feature}", "command line", name, run.seconds, run.peak_mb, ORJSON.name, theirs)
    one, two = (fastest(7, ["scan", "--format", "json", "--threads", threads, *reports * 10]) for threads in "12")
    yield Timing("scan, 2 cores", "command line", f"{name}, 10 times", two.seconds, two.peak_mb, "1 core", one.seconds)


def gigabyte(scratch: Path) -> Iterator[Timing]:
    plain, packed = made_up.write(scratch / "huge", made_up.cuckoo_report(1000)), scratch / "huge.gz"
    with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    for name, path in [("Made-up file calls, 1 GB", plain), ("The same, gzipped", packed)]:
        with one_core():
            run = fastest(1, ["scan", "--format", "json", path])
        yield Timing("scan", "command line", name, run.seconds, run.peak_mb)


def timings(scratch: Path) -> Iterator[Timing]:
    cape, cuckoo = (unpack(data(f"reports/{name}"), scratch / name) for name in ("cape", "cuckoo"))
    yield from scans(f"All {len(cape + cuckoo)} real reports", cape + cuckoo, ORJSON)
    yield from scans(f"The {len(cape)} from CAPE", cape, ORJSON)
    yield from scans(f"The {len(cuckoo)} from Cuckoo", cuckoo, ORJSON)
    yield from scans("`examples/encryptor.json`", [ROOT / "examples/encryptor.json"], ORJSON, runs=30)
    yield crowd(max(cuckoo, key=lambda report: report.stat().st_size))
    yield from other_ways(cape + cuckoo, scratch)
    yield from scans("Made-up file calls", [made_up.write(scratch / "large", made_up.cuckoo_report(100))], ORJSON, 2)
    yield from gigabyte(scratch)
