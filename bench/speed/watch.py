"""Times `forestall watch` on one core, on made-up streams from 1,000 processes."""

import gzip
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import data, fastest, one_core

PROCESSES = 1000

Event = dict[str, object]


def file_activity(count: int) -> Iterator[Event]:
    """Everyday work on ever new paths, which is the worst case for the tracker's tables."""
    chance = random.Random(1)
    for number in range(count):
        extension = chance.choice(["txt", "docx", "jpg", "log", "dat"])
        path = f"/srv/share/team{number % 97}/project{number % 1009}/file{chance.randrange(10**6)}.{extension}"
        op = chance.choices(["open", "read", "write", "create", "delete", "list"], [30, 35, 20, 5, 5, 5])[0]
        yield {"op": op, "path": path} | ({"bytes": 4096, "entropy": 4.6} if op == "write" else {})


def calls(count: int) -> Iterator[Event]:
    """Real benign call sequences side by side, so that the call model runs on all of them at once."""
    with gzip.open(data("sequences/xran-train.jsonl.gz")) as lines:
        rows = [row["calls"] for row in map(json.loads, lines) if row["label"] == "benign"]
    for number in range(count):
        step, process = divmod(number, PROCESSES)
        yield {"call": rows[process][step % len(rows[process])]}


def measure(name: str, events: Callable[[int], Iterator[Event]], count: int) -> None:
    with tempfile.NamedTemporaryFile("w") as stream:
        for number, event in enumerate(events(count)):
            process = number % PROCESSES
            who = {"time": number / 1e4, "host": f"host{process % 10}", "pid": 100 + process, "ppid": 1}
            print(json.dumps(who | {"process": "worker"} | event), file=stream)
        stream.flush()
        with one_core():
            run = fastest(2, ["watch", "--format", "json", Path(stream.name)])
    print(f"{name}, {count:,} events: {count / run.seconds:,.0f} a second in {run.peak_mb:.0f} MB")


def main() -> None:
    measure("File activity", file_activity, 300_000)
    measure("File activity", file_activity, 3_000_000)
    measure("Calls, all within the model's window", calls, 500_000)
    measure("Calls", calls, 2_000_000)


if __name__ == "__main__":
    main()
