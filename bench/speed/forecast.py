"""Times the training of EPS-Ran beside stock PyTorch on one core, after checking that both compute the same.

Both sides train on made-up traces with opcodes, using AdamW, clipping, dropout and batches of 32. Our time is the
difference between a short and a long run of `forestall train`, which cancels loading, FastText and calibration.

    pip install torch safetensors
    python bench/forecast.py
"""

import json
import random
import tempfile
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.measure import best_of, fastest, forestall, one_core

TRACES, HISTORY, STEPS, OPCODES, WORDS, BATCH, EPOCHS, ROUNDS = 256, 125, 240, 110, 40, 32, 6, 3
DIMENSIONS, UNITS, CHANNELS = 16, 32, 32

Arrays = dict[str, Tensor]


class Branch(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.distillers = nn.ModuleList(nn.Conv1d(DIMENSIONS, DIMENSIONS, 3) for _ in range(2))
        self.gru = nn.GRU(DIMENSIONS, UNITS, num_layers=3, bidirectional=True, batch_first=True)
        self.dense, self.output = nn.Linear(2 * UNITS, UNITS), nn.Linear(UNITS, DIMENSIONS)

    def forward(self, embedded: Tensor) -> Tensor:
        values = embedded.mT
        for convolution in self.distillers:
            values = nn.functional.max_pool1d(nn.functional.elu(convolution(values)), 3, 2)
        features: Tensor = self.output(torch.relu(self.dense(self.gru(values.mT)[0])))
        return features


class TemporalBlock(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(inputs, outputs, 3, dilation=dilation)
        self.second = nn.Conv1d(outputs, outputs, 3, dilation=dilation)
        self.shortcut, self.dropout, self.before = nn.Conv1d(inputs, outputs, 1), nn.Dropout(0.2), 2 * dilation

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs
        for convolution in (self.first, self.second):
            values = self.dropout(torch.relu(convolution(nn.functional.pad(values, (self.before, 0)))))
        outputs: Tensor = values + self.shortcut(inputs)
        return outputs


class EpsRan(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.calls, self.opcodes = Branch(), Branch()
        # Two distilling layers leave 29 of the calls' steps and 25 of the opcodes'.
        widths = pairwise([29 + 25, CHANNELS, 2 * CHANNELS, 4 * CHANNELS, STEPS])
        self.blocks = nn.ModuleList(TemporalBlock(*pair, 2**at) for at, pair in enumerate(widths))

    def forward(self, calls: Tensor, opcodes: Tensor) -> Tensor:
        values = torch.cat([self.opcodes(opcodes), self.calls(calls)], 1)
        for at, block in enumerate(self.blocks):
            values = block(torch.relu(values) if at else values)
        return values

    def take(self, ours: Arrays) -> None:
        """Takes the weights in one of our model files."""
        weights = {}
        for name, own in self.state_dict().items():
            *path, leaf = name.split(".")
            if path[-1] == "gru":
                leaf, side, layer, *reverse = leaf.split("_")
                sweep = "backwards" if reverse else "forwards"
                path[-1:] = ["recurrent", layer[1:], sweep, "input" if side == "ih" else "recurrent"]
            elif path[-1] not in ("dense", "output"):
                path += ["convolution", "taps"] if "distillers" in path else ["taps"]
            stored = ours[".".join(["forecaster", *path, leaf])]
            weights[name] = stored.reshape(own.shape[::-1]).permute(*reversed(range(own.dim())))
        self.load_state_dict(weights)


def made_up(prefix: str, length: int) -> list[str]:
    """No word follows itself, so neither side has repeats to collapse."""
    words = [random.randrange(WORDS)]
    while len(words) < length:
        words.append((words[-1] + random.randrange(1, 4)) % WORDS)
    return [f"{prefix}{word:02}" for word in words]


def embedded(arrays: Arrays, embedding: str, rows: list[list[str]]) -> Tensor:
    words = json.loads(bytes(arrays[f"frame.{embedding}.words"].tolist()))
    return arrays[f"frame.{embedding}.vectors"][torch.tensor([[words.index(word) for word in row] for row in rows])]


def time_ours(data: Path, model: Path) -> float:
    """Seconds for an epoch."""
    sizes = {"dimensions": DIMENSIONS, "units": UNITS, "channels": CHANNELS, "threshold_folds": 0}
    train = ["train", str(data), "--arch", "eps-ran", "--out", str(model)]
    train += [f"--set={name}={size}" for name, size in sizes.items()]
    short, long = (fastest(ROUNDS, [*train, f"--set=epochs={epochs}"]).seconds for epochs in (1, 1 + EPOCHS))
    return (long - short) / EPOCHS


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

    return best_of(ROUNDS * EPOCHS // 2, epoch)


def main() -> None:
    random.seed(1)
    torch.set_num_threads(1)
    traces = [made_up("call", HISTORY + STEPS) for _ in range(TRACES)]
    programs = [made_up("op", OPCODES) for _ in range(TRACES)]
    with tempfile.TemporaryDirectory() as name, one_core():
        data, model = Path(name) / "traces.jsonl", Path(name) / "model"
        rows = enumerate(zip(traces, programs, strict=True))
        lines = (json.dumps({"group": at, "calls": calls, "opcodes": opcodes}) for at, (calls, opcodes) in rows)
        data.write_text("\n".join(lines))
        ours = time_ours(data, model)
        arrays = load_file(model)
        calls, futures = embedded(arrays, "embedding", traces).split([HISTORY, STEPS], 1)
        opcodes = embedded(arrays, "opcodes", programs)
        theirs = time_peer(calls, opcodes, futures)

        peer = EpsRan().eval()
        peer.take(arrays)
        with torch.no_grad():
            errors = (peer(calls, opcodes) - futures).double()
        report = json.loads(forestall(["eval", data, "--model", model, "--format", "json"]).output)
    gap = max(abs(report["mae"] - float(errors.abs().mean())), abs(report["mse"] - float(errors.square().mean())))
    if gap > 1e-6:
        raise SystemExit(f"PyTorch's errors differ by {gap}: it does not compute the same network")
    print(f"With the same weights, MAE and MSE match PyTorch {torch.__version__} to {gap:.0e}")
    print(f"Traces/s: Forestall {TRACES / ours:,.0f}, PyTorch {TRACES / theirs:,.0f}, ratio {theirs / ours:.2f}")


if __name__ == "__main__":
    main()
