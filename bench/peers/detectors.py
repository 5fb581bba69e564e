"""MHSA-LSTM and DCA-BiLSTM in PyTorch."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

CALLS, EMBEDDING, DCA_UNITS, MHSA_UNITS, HEADS = 25, 32, 32, 128, 4
CLASSES = ("benign", "ransomware")


class MhsaLstm(nn.Module):  # type: ignore[misc, unused-ignore]
    """The paper's size. It is asked at the last step only, where our training asks at four."""

    def __init__(self, folded: bool) -> None:
        super().__init__()
        self.folded = folded
        self.embedding = nn.Embedding(CALLS, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, MHSA_UNITS, batch_first=True)
        self.attention = nn.MultiheadAttention(MHSA_UNITS, HEADS, batch_first=True)
        dense = nn.Dropout(0.2), nn.Linear(MHSA_UNITS, 50), nn.ReLU(), nn.Dropout(0.2), nn.Linear(50, len(CLASSES))
        self.head = nn.Sequential(nn.LayerNorm(MHSA_UNITS), *dense)

    def forward(self, tokens: Tensor, _: Tensor) -> Tensor:
        outputs, _ = self.lstm(self.embedding(tokens))
        if self.folded:
            attended = self.attend_folded(outputs)
        else:
            attended = self.attention(outputs[:, -1:], outputs, outputs, need_weights=False)[0][:, 0]
        logits: Tensor = self.head(outputs[:, -1] + attended)
        return logits

    def attend_folded(self, outputs: Tensor) -> Tensor:
        """Projects only the query and the weighted sums, as we do, and not every step."""
        query, key, value = self.attention.in_proj_weight.view(3, HEADS, -1, MHSA_UNITS)
        directions = (outputs[:, -1] @ query.mT * query.shape[1] ** -0.5 @ key).transpose(0, 1)
        sums = (directions @ outputs.mT).softmax(2) @ outputs
        mixed: Tensor = self.attention.out_proj((sums.transpose(0, 1) @ value.mT).transpose(0, 1).flatten(1))
        return mixed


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
