"""Forecasting, and training forecasters, on one core.

An epoch of EPS-Ran is timed beside stock PyTorch on made-up traces with opcodes, using AdamW, clipping, dropout and
batches of 32. Our time is the difference between a long and a short `forestall train`, which cancels loading,
FastText and calibration. The run checks that both give the same errors from the same weights. The other rows are whole
commands.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.datasets import xran_traces
from bench.measure import Timing, best_of, fastest, forestall, one_core
from bench.peers.eps_ran import CHANNELS, DIMENSIONS, HISTORY, OPCODES, STEPS, UNITS, Arrays, EpsRan

TRACES, WORDS, BATCH, EPOCHS, ROUNDS = 256, 40, 32, 10, 2


def made_up(prefix: str, length: int) -> list[str]:
    """No word follows itself, so neither side has repeats to collapse."""
    words = [random.randrange(WORDS)]
    while len(words) < length:
        words.append((words[-1] + random.randrange(1, 4)) % WORDS)
    return [f"{prefix}{word:02}" for word in words]


def embedded(arrays: Arrays, embedding: str, rows: list[list[str]]) -> Tensor:
    words = json.loads(bytes(arrays[f"frame.{embedding}.words"].tolist()))
    return arrays[f"frame.{embedding}.vectors"][torch.tensor([[words.index(word) for word in row] for row in rows])]


def time_peer(calls: Tensor, opcodes: Tensor, futures: Tensor) -> float:
    """Seconds for an epoch. Its batches are embedded beforehand, which ours are not."""
    network = EpsRan()
    optimiser = torch.optim.AdamW(network.parameters())

    def epoch() -> None:
        for *inputs, future in zip(calls.split(BATCH), opcodes.split(BATCH), futures.split(BATCH), strict=True):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(*inputs), future).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    return best_of(2 * ROUNDS, epoch)


def eps_ran_epoch(scratch: Path) -> Timing:
    traces = [made_up("call", HISTORY + STEPS) for _ in range(TRACES)]
    programs = [made_up("op", OPCODES) for _ in range(TRACES)]
    file, model = scratch / "made-up.jsonl", scratch / "model"
    rows = enumerate(zip(traces, programs, strict=True))
    file.write_text("\n".join(json.dumps({"group": at, "calls": calls, "opcodes": ops}) for at, (calls, ops) in rows))
    sizes = {"dimensions": DIMENSIONS, "units": UNITS, "channels": CHANNELS, "threshold_folds": 0}
    train: list[str | Path] = ["train", file, "--arch", "eps-ran", "--out", model]
    train += [f"--set={name}={size}" for name, size in sizes.items()]
    short, long = (fastest(ROUNDS, [*train, f"--set=epochs={epochs}"]) for epochs in (1, 1 + EPOCHS))

    arrays, peer = load_file(model), EpsRan().eval()
    calls, futures = embedded(arrays, "embedding", traces).split([HISTORY, STEPS], 1)
    opcodes = embedded(arrays, "opcodes", programs)
    peer.take(arrays)
    with torch.no_grad():
        errors = (peer(calls, opcodes) - futures).double()
    report = json.loads(forestall(["eval", file, "--model", model, "--format", "json"]).output)
    gap = max(abs(report["mae"] - float(errors.abs().mean())), abs(report["mse"] - float(errors.square().mean())))
    if gap > 1e-6:
        raise SystemExit(f"PyTorch's errors differ by {gap}: it does not compute the same network")
    ours, theirs = (long.seconds - short.seconds) / EPOCHS, time_peer(calls, opcodes, futures)
    return Timing(
        "`eps-ran`, an epoch", "command line", f"{TRACES} made-up traces", ours, long.peak_mb, "PyTorch", theirs
    )


def timings(scratch: Path) -> Iterator[Timing]:
    random.seed(1)
    torch.set_num_threads(1)
    train: list[str | Path] = ["train", "--out", scratch / "model", "--set=threshold_folds=0", "--set=epochs=1"]
    lines: dict[str, list[str | Path]] = {"`forecast`": ["forecast"], "`eval --forecast`": ["eval", "--forecast"]}
    for arch in ("ngram-net", "eps-ran", "dlinear"):
        lines[f"`train --arch {arch}`, one epoch"] = [*train, "--arch", arch]
    with one_core():
        yield eps_ran_epoch(scratch)
        for traces, size in xran_traces(scratch):
            for feature, line in lines.items():
                run = forestall([*line, traces])
                yield Timing(feature, "command line", size, run.seconds, run.peak_mb)
