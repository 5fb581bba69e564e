"""Judges whole inputs."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import IO, Any, TypeAlias, cast

from forestall._native import Model, Scanner
from forestall.findings import Failure, Finding

Path: TypeAlias = str | PathLike[str]
Source: TypeAlias = Path | bytes | IO[bytes] | Mapping[str, Any]


class ScanError(ValueError):
    """An input could not be judged. The message names it and the cause."""


def scan(
    source: Source,
    *,
    name: str = "-",
    model: Model | None = None,
    config: Path | None = None,
    first: int | None = None,
    pid: int | None = None,
) -> Finding:
    """Judges one trace, taking the arguments of `scan_all`.

    Raises `ScanError` if it is unreadable, or if it is a folder or dataset of several.
    """
    outcomes = scan_all(source, name=name, model=model, config=config, first=first, pid=pid, threads=1)
    findings = [cast(Finding, outcome) for outcome in outcomes if "verdict" in outcome]
    if not findings and outcomes:
        raise ScanError("{source}: {error}".format_map(outcomes[0]))
    if len(findings) != 1 or any(outcome["source"] != findings[0]["source"] for outcome in outcomes):
        raise ScanError(f"expected one trace but found {len(outcomes)}: use scan_all")
    return findings[0]


def scan_all(
    source: Source | list[Path],
    *,
    name: str = "-",
    model: Model | None = None,
    config: Path | None = None,
    first: int | None = None,
    pid: int | None = None,
    threads: int | None = None,
) -> list[Finding | Failure]:
    """Judges every trace and dataset row in `source`, with the GIL released.

    Args:
        source: A file or folder, a list of those, bytes, a binary file object, or a parsed report.
            Bytes and files may be compressed.
        name: What results call a source that is not a path.
        model: Replaces the built-in model.
        config: A TOML file of exclusions and trusted programs.
        first: Judge only this many events from the start of each trace.
        pid: Judge only this process.
        threads: Threads to use; one a core by default.

    Returns:
        The results in input order. What could not be read is a `Failure`, which has an `error` key.
    """
    scanner = Scanner(model or Model(), config, first, pid, threads)
    if isinstance(source, str | PathLike):
        outcomes = scanner.scan_paths([source])
    elif isinstance(source, list):
        outcomes = scanner.scan_paths(source)
    elif isinstance(source, bytes | bytearray | memoryview):
        outcomes = scanner.scan_bytes(name, bytes(source))
    elif isinstance(source, Mapping):
        outcomes = scanner.scan_parsed(name, source)
    elif hasattr(source, "read"):
        outcomes = scanner.scan_file(name, source)
    else:
        raise TypeError(f"cannot scan {type(source).__name__}: give a path, bytes, a binary file or a parsed report")
    return cast(list[Finding | Failure], json.loads(outcomes))
