"""Times one scan through the command line, the Python package and HTTP, beside a peer that only parses."""

import http.client
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
def server() -> Iterator[http.client.HTTPConnection]:
    """A connection to a server of our own, which has one core. The client may use another."""
    with one_core():
        process = subprocess.Popen([binary(), "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True)
    try:
        assert process.stderr
        yield http.client.HTTPConnection(process.stderr.readline().strip().split("://")[1])
    finally:
        process.terminate()
        process.wait()


def post(connection: http.client.HTTPConnection, bodies: list[bytes]) -> None:
    for body in bodies:
        connection.request("POST", "/v1/scan", body)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise SystemExit(f"the server answered {response.status}: {answer!r}")


def size(count: int) -> str:
    return f"{count / 1e6:.3g} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def scans(name: str, paths: Sequence[Path], peer: Peer, runs: int = 7) -> Iterator[Timing]:
    """The command line's time includes starting the process and loading the models."""
    contents = [path.read_bytes() for path in paths]
    with one_core():
        theirs = peer.seconds(runs, contents)
        run = fastest(runs, ["scan", "--format", "json", *paths])
        python = best_of(runs, lambda: forestall.scan_all([*paths], threads=1))
    with server() as connection:
        http = best_of(runs, lambda: post(connection, contents))
    name = f"{name}, {size(sum(map(len, contents)))}"
    yield Timing("scan", "command line", name, run.seconds, run.peak_mb, peer.name, theirs)
    yield Timing("scan", "Python", name, python, None, peer.name, theirs)
    yield Timing("scan", "HTTP", name, http, None, peer.name, theirs)
