"""Times every feature through each interface, beside its peer, and prints a Markdown table for each suite."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from bench import speed
from bench.measure import Timing

SUITES = [module.name for module in pkgutil.iter_modules(speed.__path__)]
HEADER = "| Feature | Through | Input | Time | Memory | Peer | Its time | Lead |\n|---|---|---|--:|--:|---|--:|--:|"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def row(timing: Timing) -> str:
    cells = [
        timing.feature,
        timing.interface,
        timing.input,
        duration(timing.seconds),
        f"{timing.peak_mb:.0f} MB" if timing.peak_mb else "",
        timing.peer,
        duration(timing.peer_seconds) if timing.peer_seconds else "",
        f"{timing.lead:.2f}" if timing.lead else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"only these, of {', '.join(SUITES)}")
    suites = parser.parse_args().suites or SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}")
    compared = []
    for name in suites:
        print(f"\n## {name}\n\n{HEADER}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for timing in importlib.import_module(f"bench.speed.{name}").timings(Path(scratch)):
                print(row(timing), flush=True)
                # Work cannot be faster under the guard, so that is a cost and not a gap.
                if timing.lead and timing.interface != "guard":
                    compared.append((timing.lead, row(timing)))
    print(f"\n## The smallest leads\n\n{HEADER}", *(line for _, line in sorted(compared)[:5]), sep="\n")


main()
