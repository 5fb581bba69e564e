"""Judges events as they happen."""

import json
from collections.abc import Mapping
from typing import Any, cast

from forestall import _native
from forestall.findings import Finding
from forestall.scanning import Path


class Detector:
    """The detector behind `forestall watch`: any number of hosts and processes, in bounded memory."""

    def __init__(self, *, name: str = "-", model: _native.Model | None = None, config: Path | None = None) -> None:
        """`name` is the `source` of its findings. `model` and `config` are as for `scan_all`."""
        self._native = _native.Detector(name, model or _native.Model(), config)

    def push(self, event: Mapping[str, Any] | str) -> Finding | None:
        """Takes an event, parsed or as a line of JSON. Returns an actor's finding if its verdict has risen.

        A bad event raises `ValueError` and changes nothing.
        """
        risen = self._native.push(event)
        return cast(Finding, json.loads(risen)) if risen else None

    def finish(self) -> Finding:
        """Ends the stream, and returns what `scan` would say of all of it."""
        return cast(Finding, json.loads(self._native.finish()))
