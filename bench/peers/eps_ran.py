"""EPS-Ran in PyTorch."""

from itertools import pairwise

import torch
from torch import Tensor, nn

HISTORY, STEPS, OPCODES = 125, 240, 110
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
