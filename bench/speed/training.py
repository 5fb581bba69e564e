"""Times training beside stock PyTorch on one core, after checking that both compute the same DCA-BiLSTM.

Both sides train on the same made-up traces with AdamW, clipping, dropout and batches of 32 sorted by length.
Our time is the difference between a short and a long run of `forestall train`, which cancels loading the data.

    pip install torch safetensors
    python bench/training.py
"""

import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from bench.measure import best_of, fastest, forestall, one_core

TRACES, STEPS, CALLS, EMBEDDING, BATCH, EPOCHS, ROUNDS = 512, 200, 25, 32, 32, 2, 3
DCA_UNITS, MHSA_UNITS = 32, 128
CLASSES = ("benign", "ransomware")

Trace = list[int]


class DcaBilstm(nn.Module):  # type: ignore[misc, unused-ignore]
    """Without `packed`, the backward direction also reads a batch's padding. That is wrong, but faster."""

    def __init__(self, packed: bool) -> None:
        super().__init__()
        self.packed, channels = packed, 2 * DCA_UNITS
        self.embedding = nn.Embedding(CALLS + 1, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, DCA_UNITS, num_layers=2, bidirectional=True, batch_first=True)
        self.channel = nn.Sequential(nn.Linear(channels, channels // 4), nn.ReLU(), nn.Linear(channels // 4, channels))
        self.spatial = nn.Conv1d(2, 1, 7, padding=3)
        self.norm, self.dropout = nn.LayerNorm(2 * channels), nn.Dropout(0.2)
        self.dense, self.output = nn.Linear(2 * channels, 64), nn.Linear(64, len(CLASSES))

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        inputs = self.embedding(tokens)
        if self.packed:
            packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
            outputs, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        else:
            outputs, _ = self.lstm(inputs)
        padding = (torch.arange(tokens.shape[1]) >= lengths[:, None])[..., None]

        def pool(values: Tensor) -> list[Tensor]:
            if self.packed:
                return [values.sum(1) / lengths[:, None], values.masked_fill(padding, -1).max(1).values]
            return [values.mean(1), values.max(1).values]

        mean, highest = pool(outputs)
        outputs = outputs * torch.sigmoid(self.channel(mean) + self.channel(highest))[:, None]
        by_step = self.spatial(torch.stack([outputs.mean(2), outputs.max(2).values], 1))
        summary = self.norm(torch.cat(pool(outputs * torch.sigmoid(by_step).mT), 1))
        logits: Tensor = self.output(self.dropout(torch.relu(self.dense(self.dropout(summary)))))
        return logits

    def take(self, model: Path) -> None:
        """Takes the weights in one of our model files."""
        ours = {name.removeprefix("classifier."): array for name, array in load_file(model).items()}
        weights = {
            "embedding.weight": ours["embedding"],
            "norm.weight": ours["norm.gamma"],
            "norm.bias": ours["norm.beta"],
        }
        linear = {"dense": "dense", "output": "output", "spatial": "attention.spatial.taps"}
        for name, source in (linear | {"channel.0": "attention.channel.0", "channel.2": "attention.channel.1"}).items():
            weights |= {f"{name}.weight": ours[f"{source}.weight"].T, f"{name}.bias": ours[f"{source}.bias"]}
        weights["spatial.weight"] = weights["spatial.weight"].reshape(1, -1, 2).mT
        for layer in range(2):
            for direction, suffix in (("forwards", ""), ("backwards", "_reverse")):
                source, name = f"layers.{layer}.{direction}", f"l{layer}{suffix}"
                weights[f"lstm.weight_ih_{name}"] = ours[f"{source}.input.weight"].T
                weights[f"lstm.weight_hh_{name}"] = ours[f"{source}.recurrent.weight"].T
                weights[f"lstm.bias_hh_{name}"] = ours[f"{source}.recurrent.bias"]
                weights[f"lstm.bias_ih_{name}"] = torch.zeros(4 * DCA_UNITS)
        self.load_state_dict(weights)


class MhsaLstm(nn.Module):  # type: ignore[misc, unused-ignore]
    """The paper's size. It is asked at the last step only, where our training asks at four."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(CALLS, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, MHSA_UNITS, batch_first=True)
        self.attention = nn.MultiheadAttention(MHSA_UNITS, 4, batch_first=True)
        dense = nn.Dropout(0.2), nn.Linear(MHSA_UNITS, 50), nn.ReLU(), nn.Dropout(0.2), nn.Linear(50, len(CLASSES))
        self.head = nn.Sequential(nn.LayerNorm(MHSA_UNITS), *dense)

    def forward(self, tokens: Tensor, _: Tensor) -> Tensor:
        outputs, _ = self.lstm(self.embedding(tokens))
        attended, _ = self.attention(outputs[:, -1:], outputs, outputs, need_weights=False)
        logits: Tensor = self.head(outputs[:, -1] + attended[:, 0])
        return logits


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


def time_peer(network: nn.Module, traces: list[Trace], show: Callable[[Trace], Trace]) -> float:
    """Seconds for an epoch. Its batches are made beforehand, which ours are not."""
    shown = [show(trace) for trace in traces]
    shown = [trace for at in range(0, TRACES, 8 * BATCH) for trace in sorted(shown[at : at + 8 * BATCH], key=len)]
    batches = [batch_of(shown[at : at + BATCH]) for at in range(0, TRACES, BATCH)]
    optimiser, classes = torch.optim.AdamW(network.parameters()), torch.arange(BATCH) % 2

    def epoch() -> None:
        for batch in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(*batch), classes).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    return best_of(ROUNDS, epoch)


def time_ours(data: Path, model: Path, arch: str, units: int) -> float:
    settings = ["--arch", arch, f"--set=units={units}", "--set=threshold_folds=0", "--set=teacher=false"]
    short, long = (
        fastest(ROUNDS, ["train", data, "--out", model, *settings, "--set", f"epochs={epochs}"]).seconds
        for epochs in (1, 1 + EPOCHS)
    )
    return (long - short) / EPOCHS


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


def main() -> None:
    random.seed(1)
    torch.set_num_threads(1)
    traces = [made_up(STEPS) for _ in range(TRACES)]
    with tempfile.TemporaryDirectory() as name, one_core():
        folder = Path(name)
        data, model = write(folder / "traces.jsonl", traces), folder / "model"
        mhsa = time_ours(data, model, "mhsa-lstm", MHSA_UNITS)
        dca = time_ours(data, model, "dca-bilstm", DCA_UNITS)
        if (error := disagreement(model, folder)) > 1e-4:
            raise SystemExit(f"PyTorch is off by {error}: it does not compute the same network")
        rows = {
            "DCA-BiLSTM": (dca, time_peer(DcaBilstm(packed=True), traces, thinned)),
            "  PyTorch reading the padding": (dca, time_peer(DcaBilstm(packed=False), traces, thinned)),
            "MHSA-LSTM": (mhsa, time_peer(MhsaLstm(), traces, damaged)),
        }
    print(f"DCA-BiLSTM's probabilities match PyTorch {torch.__version__} to {error:.0e}")
    print(f"{'Traces/s':30}{'Forestall':>10}{'PyTorch':>10}{'Ratio':>8}")
    for network, (ours, theirs) in rows.items():
        print(f"{network:30}{TRACES / ours:10,.0f}{TRACES / theirs:10,.0f}{theirs / ours:8.2f}")


if __name__ == "__main__":
    main()
