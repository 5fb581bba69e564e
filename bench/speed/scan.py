"""Times a whole `forestall scan` beside `orjson.loads` merely parsing the same reports."""

import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import orjson

from bench.measure import ROOT, best_of, data, fastest, forestall, one_core, unpack

RUNS = 5


def beside_orjson(sandbox: str, reports: list[Path]) -> None:
    """The peer gets its bytes from memory, while the scan starts a process and reads the files."""
    contents = [report.read_bytes() for report in reports]
    megabytes = sum(map(len, contents)) / 1e6
    with one_core():
        ours = fastest(RUNS, ["scan", "--format", "json", *reports])
        theirs = sum(best_of(RUNS, lambda c=content: orjson.loads(c)) for content in contents)  # type: ignore[misc]
    print(
        f"{sandbox}, {megabytes:.0f} MB, one core: scan {megabytes / ours.seconds:.0f} MB/s in {ours.peak_mb:.0f} MB,"
        f" orjson {megabytes / theirs:.0f} MB/s: {theirs / ours.seconds:.1f} times as fast"
    )


def scaling(reports: list[Path]) -> None:
    one, two = (fastest(3, ["scan", "--threads", threads, *reports * 5]) for threads in "12")
    print(f"Two threads: {one.seconds / two.seconds:.2f} times one")


def gigabyte_report(real: Path) -> Iterator[bytes]:
    """A made-up report: a real one's longest process, with its calls repeated."""
    processes = json.loads(real.read_bytes())["behavior"]["processes"]
    calls = json.dumps(max((process["calls"] for process in processes), key=len))[1:-1].encode()
    yield b'{"behavior": {"processes": [{"process_id": 2, "calls": [' + calls
    for _ in range(10**9 // len(calls)):
        yield b"," + calls
    yield b"]}]}}"


def large(real: Path, scratch: Path) -> None:
    with (scratch / "plain").open("wb") as plain, gzip.open(scratch / "gzip", "wb", compresslevel=1) as packed:
        for piece in gigabyte_report(real):
            plain.write(piece)
            packed.write(piece)
    for name in ("plain", "gzip"):
        run = forestall(["scan", "--format", "json", scratch / name])
        calls = json.loads(run.output)["events"]
        print(f"1 GB of {calls:,} calls, {name}: {run.seconds:.2f} s in {run.peak_mb:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cape = unpack(data("reports/cape"), scratch / "cape")
        beside_orjson("CAPE", cape)
        beside_orjson("Cuckoo", unpack(data("reports/cuckoo"), scratch / "cuckoo"))
        scaling(cape)
        small = fastest(20, ["scan", ROOT / "examples/encryptor.json"])
        print(f"A small report: {small.seconds * 1000:.1f} ms from process start")
        large(cape[0], scratch)


if __name__ == "__main__":
    main()
