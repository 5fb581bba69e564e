#!/usr/bin/env python3
"""Measures what the guard costs, against the same work unguarded.

Run as root: bench/guard.py [--runs N] [JOB...]. It works in mount and PID namespaces of its own, on an ext4
image that it makes, and prints the rows of the table in docs/guard.md. The files are made up.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.measure import ROOT, binary

FILES = 10_000


@dataclass(frozen=True)
class Job:
    """Shell commands, run in the guarded folder. Only `work` is timed."""

    work: str
    setup: str = "true"
    reset: str = "true"
    opens: int = 0


def sqlite(mode: str, transactions: int) -> Job:
    return Job(
        setup=f"{{ echo 'pragma journal_mode = {mode}; create table t(a);'; "
        f"yes 'insert into t values (randomblob(200));' | head -n {transactions}; }} >../load.sql",
        reset="rm -f load.db*",
        work="sqlite3 load.db <../load.sql",
    )


JOBS = {
    "cargo": Job(
        setup=f"cargo new -q --vcs none app; cd app; cp {ROOT}/Cargo.lock .; "
        "cargo add -q --offline serde -F derive; cargo add -q --offline serde_json toml csv; "
        "mkdir .cargo; cargo vendor -q --offline; "
        "echo 'source.crates-io.replace-with = \"v\"' >.cargo/config.toml; "
        "echo 'source.v.directory = \"vendor\"' >>.cargo/config.toml",
        reset="rm -rf app/target",
        work="cd app; cargo build -q --offline --release",
    ),
    "grep": Job(setup="cp -r ../tree .", work="grep -r absent tree || true", opens=FILES),
    "tar": Job(setup="tar cf ../tree.tar -C .. tree", reset="rm -rf tree", work="tar xf ../tree.tar", opens=FILES),
    "checkout": Job(
        setup="cp -r ../tree .; git init -q -b one; git config gc.auto 0; git add .; git commit -qm one; git checkout -qb two; "
        "find tree -type f | xargs sed -i 1d; git commit -qam two; git gc -q",
        reset="git checkout -q one; sleep 1; git status -s",
        work="git checkout -q two",
        opens=FILES,
    ),
    "sed": Job(setup="cp -r ../tree .", work="find tree -type f | xargs sed -i s/a/a/", opens=2 * FILES),
    "sqlite-wal": sqlite("wal", 5000),
    "sqlite-journal": sqlite("delete", 1000),
    "outside": Job(setup="cp -r ../tree .", work="for _ in {1..20}; do grep -r absent ../tree; done || true"),
}


def shell(script: str, folder: Path) -> None:
    subprocess.run(["bash", "-c", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def cpu_seconds(pid: int) -> float:
    """The CPU time of all of a process's threads, from its CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


def processes_of(guard: int) -> list[int]:
    return [guard, *map(int, Path(f"/proc/{guard}/task/{guard}/children").read_text().split())]


def peak_megabytes(guard: int) -> float:
    lines = (line for pid in processes_of(guard) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


@contextmanager
def guarding(program: str, folder: Path) -> Iterator[int]:
    state = ["--state", str(folder.parent / "state"), "--format", "json"]
    with subprocess.Popen([program, "guard", folder, "--action", "alert", *state], stderr=subprocess.PIPE) as guard:
        try:
            assert guard.stderr and any(b"guarding" in line for line in guard.stderr)
            yield guard.pid
            status = json.loads(subprocess.check_output([program, "guard", "--status", *state]))
            assert status["lost"] == status["not_kept"] == 0, status
        finally:
            guard.terminate()


def timed(job: Job, folder: Path) -> float:
    begun = time.perf_counter()
    shell(job.work, folder)
    return time.perf_counter() - begun


def measure(program: str, name: str, folder: Path, runs: int) -> None:
    job = JOBS[name]
    shell(job.setup, folder)
    plain, guarded, cpu, memory = [], [], [], []
    for _ in range(runs):
        shell(f"{job.reset}; sync -f .", folder)
        plain.append(timed(job, folder))
        shell(f"{job.reset}; sync -f .", folder)
        with guarding(program, folder) as guard:
            before = cpu_seconds(guard)
            guarded.append(timed(job, folder))
            cpu.append(cpu_seconds(guard) - before)
            memory.append(peak_megabytes(guard))
    without, under = statistics.median(plain), statistics.median(guarded)
    each = f"{(under - without) / job.opens * 1e6:.0f} µs" if job.opens else ""
    print(
        f"| {name} | {without:.3f} s | {under:.3f} s | {under / without:.2f} | {each} "
        f"| {statistics.median(cpu):.3f} s | {max(memory):.0f} MB |",
        flush=True,
    )


def idle(program: str, folder: Path) -> None:
    seconds = 20
    shell("cp -r ../tree .", folder)
    with guarding(program, folder) as guard:
        shell("grep -r absent tree || true", folder)
        before = sum(map(cpu_seconds, processes_of(guard)))
        time.sleep(seconds)
        share = (sum(map(cpu_seconds, processes_of(guard))) - before) / seconds
        print(f"idle: {share:.3%} of a core, {peak_megabytes(guard):.0f} MB")


def make_tree(tree: Path) -> None:
    words = [f"{random.getrandbits(24):x}" for _ in range(2000)]
    for number in range(FILES):
        path = tree / f"{number // 50}" / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(" ".join(random.choices(words, k=10)) + "\n" for _ in range(60)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS, "idle"], help=f"of {', '.join(JOBS)} and idle")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if os.getpid() != 1:
        with tempfile.TemporaryDirectory() as stage:
            isolated = [
                "timeout",
                "--foreground",
                "-s",
                "KILL",
                "3600",
                "unshare",
                "-mpf",
                "--mount-proc",
                "--kill-child",
            ]
            environment = {**os.environ, "STAGE": stage, "FORESTALL_BIN": binary()}
            sys.exit(subprocess.call([*isolated, sys.executable, *sys.argv], env=environment))

    disk = Path(os.environ["STAGE"]) / "disk"
    os.environ.pop("CARGO_TARGET_DIR", None)
    os.environ |= {f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    make = "mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 image"
    shell(f"truncate -s 4G image && {make} && mkdir disk && mount -o loop image disk", disk.parent)
    random.seed(1)
    make_tree(disk / "tree")
    print("| Job | Unguarded | Guarded | Ratio | Added per open | The guard's CPU time | Its peak memory |")
    for name in arguments.jobs:
        folder = disk / name
        folder.mkdir()
        if name == "idle":
            idle(binary(), folder)
        else:
            measure(binary(), name, folder, arguments.runs)


if __name__ == "__main__":
    main()
