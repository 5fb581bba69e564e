"""What the guard costs against the same work unguarded, and how it scales. It takes root.

A child process works in mount and PID namespaces of its own, on an ext4 image that it makes, with made-up text
files of 4 KB in folders of 10. Memory is the guard's peak, plus what its second process does not share with it.
An open's cost is a hand-over between two cores, so these figures need both to be idle.
`python -m bench.speed.guard NAME...` runs only some of the jobs.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from bench.measure import ROOT, Timing, best_of, binary, forestall

FILES = 10_000
ISOLATED = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
SPOIL = "import glob, os\nfor f in glob.iglob('*/*'): open(f, 'r+b').write(os.urandom(4200))"


@dataclass(frozen=True)
class Job:
    """Shell commands, run in the guarded folder. Only `work` is timed."""

    title: str
    work: str
    setup: str = "cp -r ../tree ."
    reset: str = "true"
    runs: int = 2


def sqlite(mode: str, transactions: int) -> Job:
    return Job(
        f"SQLite, {transactions:,} transactions, journal mode {mode}",
        setup=f"{{ echo 'pragma journal_mode = {mode}; create table t(a);'; "
        f"yes 'insert into t values (randomblob(200));' | head -n {transactions}; }} >../load.sql",
        reset="rm -f load.db*",
        work="sqlite3 load.db <../load.sql",
    )


JOBS = {
    "cargo": Job(
        "`cargo build --release`",
        setup=f"cargo new -q --vcs none app; cd app; cp {ROOT}/Cargo.lock .; "
        "cargo add -q --offline serde -F derive; cargo add -q --offline serde_json; "
        "mkdir .cargo; cargo vendor -q --offline; "
        "echo 'source.crates-io.replace-with = \"v\"' >.cargo/config.toml; "
        "echo 'source.v.directory = \"vendor\"' >>.cargo/config.toml",
        reset="rm -rf app/target",
        work="cd app; cargo build -q --offline --release",
        runs=1,
    ),
    "grep": Job(f"`grep -r`, {FILES:,} files", work="! grep -r absent tree"),
    "tar": Job(
        f"`tar x`, {FILES:,} files",
        setup="tar cf ../tree.tar -C .. tree",
        reset="mv tree $(mktemp -dp ..) || true",
        work="tar xf ../tree.tar",
    ),
    "checkout": Job(
        f"`git checkout`, {FILES:,} files",
        setup="cp -r ../tree .; git init -q -b one; git config gc.auto 0; git add .; git commit -qm one; "
        "git checkout -qb two; find tree -type f | xargs truncate -s -1; git commit -qam two; git gc -q",
        reset="git checkout -q one; sleep 1; git status -s",
        work="git checkout -q two",
    ),
    "sed": Job(f"`sed -i`, {FILES:,} files, each copied", work="find tree -type f | xargs sed -i s/a/a/", runs=1),
    "sqlite-wal": sqlite("wal", 1000),
    "sqlite-journal": sqlite("delete", 500),
    "outside": Job("`grep -r` outside the guarded folder", work="for _ in {1..5}; do ! grep -r absent ../tree; done"),
}


def shell(script: str, folder: Path) -> None:
    subprocess.run(["bash", "-c", script], cwd=folder, check=True, capture_output=True)


def timed(script: str, folder: Path) -> float:
    return best_of(1, partial(shell, script, folder))


def make_tree(tree: Path, files: int) -> None:
    text = "".join(f"{random.getrandbits(24):06x}{' ' if word % 10 else os.linesep}" for word in range(9000))
    for number in range(files):
        if number % 10 == 0:
            (tree / f"{number // 10}").mkdir(parents=True)
        (tree / f"{number // 10}/{number}.txt").write_text(f"{number}\n{text[number % 50_000 :]}"[:4200])


class Guard:
    """A running guard."""

    def __init__(self, folder: Path, action: str) -> None:
        self.state = ["--state", tempfile.mkdtemp(dir=folder.parent), "--format", "json"]
        begun = time.perf_counter()
        command = [binary(), "guard", str(folder), "--action", action, *self.state]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        self.wait_for(b"guarding")
        self.start_up = time.perf_counter() - begun
        self.fuse = int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def wait_for(self, word: bytes) -> None:
        assert self.process.stderr and any(line.startswith(word) for line in self.process.stderr)

    def cpu_seconds(self) -> float:
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in (self.process.pid, self.fuse))

    def peak_mb(self) -> float:
        fields = [(f"{self.process.pid}/status", "VmHWM:"), (f"{self.fuse}/smaps_rollup", "Private_Dirty:")]
        return sum(int(Path("/proc", file).read_text().split(name)[1].split()[0]) for file, name in fields) * 1024 / 1e6


@contextmanager
def guarding(folder: Path, action: str = "freeze") -> Iterator[Guard]:
    guard = Guard(folder, action)
    with guard.process:
        try:
            yield guard
            status = json.loads(forestall(["guard", "--status", *guard.state]).output)
            assert status["lost"] == status["not_kept"] == 0, status
        finally:
            guard.process.terminate()


def cost(job: Job, folder: Path) -> Iterator[Timing]:
    folder.mkdir()
    shell(job.setup, folder)
    plain, guarded = [], []
    for _ in range(job.runs):
        shell(f"{job.reset}; sync -f .", folder)
        plain.append(timed(job.work, folder))
        shell(f"{job.reset}; sync -f .", folder)
        with guarding(folder, "alert") as guard:
            guarded.append((timed(job.work, folder), guard.peak_mb()))
    yield Timing("Guarded work", "guard", job.title, *min(guarded), "unguarded", min(plain))


def scale(files: int, folder: Path) -> Iterator[Timing]:
    make_tree(folder, files)
    size, read = f"{files:,} files in {files // 10:,} folders", "sync -f .; ! grep -r absent ."
    shell(read, folder)
    plain = timed(read, folder)
    with guarding(folder) as guard:
        yield Timing("Start-up", "guard", size, guard.start_up, guard.peak_mb())
        yield Timing("Reading every file", "guard", size, timed(read, folder), guard.peak_mb(), "unguarded", plain)
        if files > FILES:
            before = guard.cpu_seconds()
            time.sleep(5)
            yield Timing("CPU time in 5 idle seconds after that", "guard", size, guard.cpu_seconds() - before)
        with subprocess.Popen(
            [sys.executable, "-ISc", f"input()\n{SPOIL}"], cwd=folder, stdin=subprocess.PIPE
        ) as attack:
            time.sleep(0.1)
            assert attack.stdin
            os.write(attack.stdin.fileno(), b"\n")
            seconds = best_of(1, partial(guard.wait_for, b"incident"))
            forestall(["incident", "kill", *guard.state])
        yield Timing("Stopping and recording an attack", "guard", size, seconds, guard.peak_mb())


def restore(files: int, folder: Path) -> Iterator[Timing]:
    make_tree(folder, files)
    size = f"{files:,} overwritten files"
    with guarding(folder, "alert") as guard:
        seconds = best_of(1, partial(subprocess.run, [sys.executable, "-ISc", SPOIL], cwd=folder, check=True))
        forestall(["incident", "list", *guard.state])
        yield Timing("An attack under `--action alert`", "guard", size, seconds, guard.peak_mb())
    shell("sync -f .", folder)
    run = forestall(["incident", "restore", *guard.state])
    assert run.output.count(b'"restored"') == files
    yield Timing("Restore", "command line", size, run.seconds, run.peak_mb)


def inside(names: list[str]) -> None:
    """Runs as the first process of the namespaces, in an empty folder, and prints the timings."""
    parts: dict[str, Callable[[Path], Iterator[Timing]]] = {name: partial(cost, job) for name, job in JOBS.items()}
    parts |= {f"scale-{files}": partial(scale, files) for files in (FILES, FILES * 10)}
    parts |= {f"restore-{files}": partial(restore, files) for files in (300, 3000)}
    os.environ.pop("CARGO_TARGET_DIR", None)
    os.environ |= {f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    make = "mkfs.ext4 -q -N 600000 -E lazy_itable_init=0,lazy_journal_init=0 image"
    shell(f"truncate -s 6G image && {make} && mkdir disk && mount -o loop image disk", Path.cwd())
    make_tree(Path("disk/tree"), FILES)
    for name in names or parts:
        for timing in parts[name](Path.cwd() / "disk" / name):
            print(json.dumps(asdict(timing)), flush=True)


def timings(scratch: Path, *names: str) -> Iterator[Timing]:
    if os.geteuid() != 0 or subprocess.call([*ISOLATED, "true"]) != 0:
        print("SKIPPED guard: it takes root and namespaces", file=sys.stderr)
        return
    command = [*ISOLATED, sys.executable, "-m", "bench.speed.guard", *names]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "FORESTALL_BIN": str(Path(binary()).resolve())}
    with subprocess.Popen(command, cwd=scratch, env=environment, stdout=subprocess.PIPE) as child:
        assert child.stdout
        yield from (Timing(**json.loads(line)) for line in child.stdout)
    if child.returncode:
        sys.exit("The guard's benchmark failed.")


if __name__ == "__main__":
    if os.getpid() == 1:
        inside(sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as stage:
            print(*timings(Path(stage), *sys.argv[1:]), sep="\n")
