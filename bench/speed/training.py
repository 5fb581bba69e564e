"""Training, evaluating and storing traces, on one core.

An epoch is timed beside PyTorch on made-up traces of 200 calls, shortened on both sides as our training does, with
AdamW, clipping, dropout and batches of 32 sorted by length. MHSA-LSTM has the paper's size. Our time is the difference
between a long and a short `forestall train`, which cancels loading. Tuned PyTorch folds the attention, computes in
bfloat16 with a fused optimiser, and has an allocator that keeps its memory; we compute in f32. The run first checks
that PyTorch gives the same probabilities from our DCA-BiLSTM's weights. The other rows are whole commands.
"""

import ctypes
import json
import multiprocessing
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from bench.datasets import xran_traces
from bench.measure import Timing, best_of, fastest, forestall, one_core
from bench.peers.detectors import CALLS, CLASSES, DCA_UNITS, MHSA_UNITS, DcaBilstm, MhsaLstm

TRACES, STEPS, BATCH, EPOCHS, ROUNDS = 512, 200, 32, 5, 3
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

Trace = list[int]


def made_up(length: int) -> Trace:
    """No call follows itself, so neither side has repeats to shorten."""
    trace = [random.randrange(CALLS)]
    while len(trace) < length:
        trace.append((trace[-1] + random.randrange(1, CALLS)) % CALLS)
    return trace


def thinned(trace: Trace) -> Trace:
    """What DCA-BiLSTM's training shows of a trace: half are cut short, and a tenth of the steps skipped."""
    end = random.randrange(20, len(trace)) if random.random() < 0.5 else len(trace)
    return [CALLS, *(call for call in trace[:end] if random.random() >= 0.1)]


def damaged(trace: Trace) -> Trace:
    """MHSA-LSTM's training cuts out a quarter of the stretches of a trace, but never the first."""
    kept: Trace = []
    while trace:
        length = random.randrange(4, 20)
        if not kept or random.random() >= 0.25:
            kept += trace[:length]
        trace = trace[length:]
    return kept


def write(path: Path, traces: list[Trace]) -> Path:
    rows = (
        {"label": CLASSES[at % 2], "calls": [f"Call{call:02}" for call in trace]} for at, trace in enumerate(traces)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def batch_of(traces: list[Trace]) -> tuple[Tensor, Tensor]:
    tokens = pad_sequence([torch.tensor(trace) for trace in traces], batch_first=True)
    return tokens, torch.tensor([len(trace) for trace in traces])


def peer_epoch(
    network: nn.Module, traces: list[Trace], show: Callable[[Trace], Trace], rounds: int, fused: bool = False
) -> float:
    """Its batches are made beforehand, which ours are not."""
    shown = [show(trace) for trace in traces]
    shown = [trace for at in range(0, TRACES, 8 * BATCH) for trace in sorted(shown[at : at + 8 * BATCH], key=len)]
    batches = [batch_of(shown[at : at + BATCH]) for at in range(0, TRACES, BATCH)]
    optimiser, classes = torch.optim.AdamW(network.parameters(), fused=fused), torch.arange(BATCH) % 2

    def epoch() -> None:
        for batch in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(*batch), classes).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    return best_of(rounds, epoch)


def tuned_epoch(traces: list[Trace]) -> float:
    """The faster of two precisions, since bfloat16 is slow on processors that lack it."""
    allocator = ctypes.CDLL(None)
    allocator.mallopt(M_MMAP_MAX, 0)
    allocator.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    networks = (MhsaLstm(folded=True).to(precision) for precision in (torch.bfloat16, torch.float32))
    return min(peer_epoch(network, traces, damaged, 2 * ROUNDS, fused=True) for network in networks)


def our_epoch(traces: Path, model: Path, arch: str, *settings: str) -> tuple[float, float]:
    """The seconds and the peak memory."""
    train: list[str | Path] = ["train", traces, "--out", model, "--arch", arch, "--set=threshold_folds=0"]
    train += [f"--set={setting}" for setting in settings]
    short, long = (fastest(ROUNDS, [*train, f"--set=epochs={epochs}"]) for epochs in (1, 1 + EPOCHS))
    return (long.seconds - short.seconds) / EPOCHS, long.peak_mb


def disagreement(model: Path, folder: Path) -> float:
    """The largest difference in probability, on traces that end before the first checkpoint."""
    traces = [made_up(length) for length in range(20, 50)]
    findings = forestall(["scan", write(folder / "short.jsonl", traces), "--model", model, "--format", "json"]).output
    scores = torch.tensor([json.loads(line)["score"] for line in findings.splitlines()])
    # With a threshold of one half, a score is the root of the odds as a share, squeezed above 0.5.
    shares = torch.where(scores < 0.5, scores, 0.5 + (scores - 0.5) / 0.8)
    peer = DcaBilstm(packed=True).eval()
    peer.take(model)
    with torch.no_grad():
        expected = peer(*batch_of([[CALLS, *trace] for trace in traces])).softmax(1)[:, 1]
    return float((torch.sigmoid(2 * shares.logit()) - expected).abs().max())


def epochs(scratch: Path) -> Iterator[Timing]:
    traces = [made_up(STEPS) for _ in range(TRACES)]
    file, model, size = write(scratch / "made-up.jsonl", traces), scratch / "model", f"{TRACES} made-up traces"
    ours = (
        "`mhsa-lstm`, an epoch",
        "command line",
        size,
        *our_epoch(file, model, "mhsa-lstm", f"units={MHSA_UNITS}", "teacher=false"),
    )
    # In a process of its own, so that no other peer inherits its allocator.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        yield Timing(*ours, "PyTorch, tuned", pool.submit(tuned_epoch, traces).result())
    yield Timing(*ours, "PyTorch, stock", peer_epoch(MhsaLstm(folded=False), traces, damaged, ROUNDS))

    ours = "`dca-bilstm`, an epoch", "command line", size, *our_epoch(file, model, "dca-bilstm", f"units={DCA_UNITS}")
    if (error := disagreement(model, scratch)) > 1e-4:
        raise SystemExit(f"PyTorch is off by {error}: it does not compute the same network")
    yield Timing(*ours, "PyTorch, packed sequences", peer_epoch(DcaBilstm(packed=True), traces, thinned, 1))
    yield Timing(*ours, "PyTorch, reading the padding", peer_epoch(DcaBilstm(packed=False), traces, thinned, ROUNDS))


def commands(traces: Path, size: str) -> Iterator[Timing]:
    corpus = traces.with_suffix(".db")
    train: list[str | Path] = ["train", traces, "--out", traces.with_suffix(".model"), "--set=threshold_folds=0"]
    lines: dict[str, list[str | Path]] = {
        f"`train --arch {arch}`, one epoch": [*train, "--arch", arch, "--set=epochs=1"]
        for arch in ("default", "dca-bilstm", "cnn-lstm", "stacked-lstm")
    }
    lines |= {
        "`train --from default`, 100 calls of each": [*train[:-1], "--from", "default", "--first=100"],
        "`eval`": ["eval", traces],
        "`select`": ["select", traces],
        "`corpus add`": ["corpus", "add", corpus, traces],
        "`corpus export`": ["corpus", "export", corpus, "--out", traces.with_suffix(".out")],
    }
    for feature, line in lines.items():
        run = forestall(line)
        yield Timing(feature, "command line", size, run.seconds, run.peak_mb)


def timings(scratch: Path) -> Iterator[Timing]:
    random.seed(1)
    torch.set_num_threads(1)
    with one_core():
        yield from epochs(scratch)
        for traces, size in xran_traces(scratch):
            yield from commands(traces, size)
