"""Times one scan through the command line, the Python package and HTTP, beside a peer that only parses."""

import http.client
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import forestall
from bench.measure import Timing, best_of, binary, fastest, one_core


@dataclass
class Peer:
    """What any Python tool must do first. It gets its bytes from memory, and judges nothing."""

    name: str
    parse: Callable[[bytes], object]

    def seconds(self, runs: int, contents: list[bytes]) -> float:
        return sum(best_of(runs, partial(self.parse, content)) for content in contents)


@contextmanager
def server() -> Iterator[tuple[str, int]]:
    """The address and pid of a server of our own, which has one core. The client may use another."""
    with one_core():
        process = subprocess.Popen([binary(), "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True)
    try:
        assert process.stderr
        yield process.stderr.readline().strip().split("://")[1], process.pid
    finally:
        process.terminate()
        process.wait()


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def post(address: str, bodies: list[bytes]) -> None:
    with closing(http.client.HTTPConnection(address)) as connection:
        for body in bodies:
            connection.request("POST", "/v1/scan", body)
            response = connection.getresponse()
            answer = response.read()
            if response.status != 200:
                raise SystemExit(f"the server answered {response.status}: {answer!r}")


def crowd(report: Path, clients: int = 200) -> Timing:
    body = report.read_bytes()
    with server() as (address, pid), ThreadPoolExecutor(clients) as pool:
        seconds = best_of(1, lambda: list(pool.map(partial(post, address), [[body]] * clients)))
        return Timing("scan", "HTTP", f"{clients} uploads at once, {size(len(body))} each", seconds, peak_mb(pid))


def size(count: int) -> str:
    return f"{count / 1e6:.3g} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def scans(name: str, paths: Sequence[Path], peer: Peer, runs: int = 7) -> Iterator[Timing]:
    """The command line's time includes starting the process and loading the models."""
    contents = [path.read_bytes() for path in paths]
    with one_core():
        theirs = peer.seconds(runs, contents)
        run = fastest(runs, ["scan", "--format", "json", *paths])
        python = best_of(runs, lambda: forestall.scan_all([*paths], threads=1))
    with server() as (address, pid):
        posted, served_mb = best_of(runs, lambda: post(address, contents)), peak_mb(pid)
    name = f"{name}, {size(sum(map(len, contents)))}"
    yield Timing("scan", "command line", name, run.seconds, run.peak_mb, peer.name, theirs)
    yield Timing("scan", "Python", name, python, None, peer.name, theirs)
    yield Timing("scan", "HTTP", name, posted, served_mb, peer.name, theirs)
