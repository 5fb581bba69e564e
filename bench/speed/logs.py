"""A whole scan of logs and datasets on one core, beside the quickest way for Python merely to parse them."""

import csv
import io
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import evtx
import orjson

from bench import made_up
from bench.interfaces import Peer, scans
from bench.measure import Timing, data, unpack

DOCUMENT = Peer("orjson", orjson.loads)
LINES = Peer("orjson", lambda text: deque(map(orjson.loads, text.splitlines()), 0))
CSV = Peer("csv", lambda text: deque(csv.reader(io.StringIO(text.decode())), 0))
XML = Peer("ElementTree", lambda text: ElementTree.fromstring(b"<Events>%b</Events>" % text))
EVTX = Peer("evtx", lambda log: deque(evtx.PyEvtxParser(io.BytesIO(log), number_of_threads=1).records(), 0))


def timings(scratch: Path) -> Iterator[Timing]:
    for folder in ("host", "reports/drakvuf", "reports/speakeasy", "sequences"):
        unpack(data(folder), scratch)
    shutil.copy(data("host/shadow-delete-wmi.evtx"), scratch)
    for name, pattern, peer in [
        ("Linux events", "linux-*", LINES),
        ("Procmon", "procmon-*", CSV),
        ("Sysmon XML", "sysmon-*", XML),
        ("EVTX", "*.evtx", EVTX),
        ("DRAKVUF", "*.log", LINES),
        ("Speakeasy", "*.json", DOCUMENT),
        ("`xran-train`", "xran-train*", LINES),
    ]:
        yield from scans(name, sorted(scratch.glob(pattern)), peer, runs=3)
    for count in (50_000, 500_000):
        log = made_up.write(scratch / "made-up", made_up.sysmon(count))
        yield from scans("Made-up Sysmon JSON", [log], LINES, runs=2)
