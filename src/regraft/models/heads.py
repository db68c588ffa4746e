"""Heads: from a grid of vectors and which of its places are present, to logits."""

import torch
from torch import Tensor, nn

from regraft.models.biaffine import Biaffine
from regraft.models.grid import at_sites
from regraft.models.pooling import compared

DROPOUT = 0.1
TASK_MODEL_DROPOUT = 0.3
HIDDEN = 192
_ABSENT = -1e4  # Finite, as half precision and ONNX both want.


class Readout(nn.Module):
    """A head whose logits come from one linear map, into which calibration can be folded."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(outputs, features))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.dropout = nn.Dropout(dropout)

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        return vectors

    def forward(self, vectors: Tensor, present: Tensor, sites: Tensor | None = None) -> Tensor:
        features = self.dropout(at_sites(self.features(vectors, present), sites))
        return nn.functional.linear(features, self.weight, self.bias)

    @torch.no_grad()
    def rescale(self, scale: float, shift: float) -> None:
        self.weight.mul_(scale)
        self.bias.mul_(scale).add_(shift)


class Linear(Readout):
    """For a text, a word, or with `paired` two marks or two texts that are encoded apart."""

    def __init__(self, width: int, outputs: int, *, paired: bool) -> None:
        super().__init__(4 * width + 1 if paired else width, outputs, DROPOUT)
        self._paired = paired

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        return compared(vectors) if self._paired else vectors


class Concatenated(Linear):
    """ULMFiT's pooling: the state that has seen the whole text, the maximum and the mean."""

    def __init__(self, width: int, outputs: int, *, paired: bool, causal: bool) -> None:
        super().__init__(3 * width, outputs, paired=paired)
        self._causal = causal

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        end = _reversed(vectors, present) if self._causal else vectors
        pooled = torch.cat([end[:, 0], _maximum(vectors, present), _mean(vectors, present)], -1)
        return super().features(pooled[:, None], present)


class BiLSTM(nn.Module):
    """Two one-way LSTMs over right-padded rows: on a CPU, several times faster than packing."""

    def __init__(
        self, width: int, hidden: int = HIDDEN, dropout: float = TASK_MODEL_DROPOUT
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.ahead = nn.LSTM(width, hidden, batch_first=True)
        self.back = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        vectors = self.dropout(vectors)
        back = self.back(_reversed(vectors, present))[0]
        return torch.cat([self.ahead(vectors)[0], _reversed(back, present)], -1)


class Recurrent(Readout):
    """A BiLSTM over the words."""

    def __init__(self, width: int, outputs: int, *, links: bool) -> None:
        super().__init__(2 * HIDDEN * (3 if links else 1), outputs, TASK_MODEL_DROPOUT)
        self.reader = BiLSTM(width)

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        states: Tensor = self.reader(vectors, present)
        return states


class RecurrentParser(Biaffine):
    """Dozat and Manning's parser whole: a BiLSTM under the biaffine scorer."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(2 * HIDDEN, labels)
        self.reader = BiLSTM(width)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        return super().forward(self.reader(vectors, present), present)

    def loss(self, vectors: Tensor, present: Tensor, heads: Tensor, relations: Tensor) -> Tensor:
        return super().loss(self.reader(vectors, present), present, heads, relations)


class Attentive(Readout):
    """A BiLSTM over the pieces, pooled by attention, maximum and mean, under an MLP.

    The sides of a pair that is encoded apart are first aligned with each other, as in ESIM.
    """

    def __init__(self, width: int, outputs: int, *, paired: bool) -> None:
        super().__init__(2 * HIDDEN, outputs, TASK_MODEL_DROPOUT)
        self.compare = nn.Sequential(nn.Linear(4 * width, HIDDEN), nn.ReLU()) if paired else None
        self.reader = BiLSTM(HIDDEN if paired else width)
        self.attention = nn.Linear(2 * HIDDEN, 1)
        self._pooled = 6 * HIDDEN * (2 if paired else 1)
        self.hidden = nn.Sequential(nn.Linear(self._pooled, 2 * HIDDEN), nn.GELU())

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        if self.compare is not None:
            other, there = _swapped(vectors), _swapped(present)
            likeness = vectors @ other.transpose(1, 2) / vectors.shape[2] ** 0.5
            aligned = likeness.masked_fill(~there[:, None], _ABSENT).softmax(2) @ other
            vectors = self.compare(
                torch.cat([vectors, aligned, vectors - aligned, vectors * aligned], -1)
            )
        states = self.reader(vectors, present)
        shares = self.attention(states).masked_fill(~present[..., None], _ABSENT).softmax(1)
        pooled = [(shares * states).sum(1), _maximum(states, present), _mean(states, present)]
        both = torch.cat(pooled, -1).reshape(-1, 1, self._pooled)
        features: Tensor = self.hidden(both)
        return features


def _mean(vectors: Tensor, present: Tensor) -> Tensor:
    weights = present[..., None].to(vectors.dtype)
    return (vectors * weights).sum(1) / weights.sum(1)


def _maximum(vectors: Tensor, present: Tensor) -> Tensor:
    return vectors.masked_fill(~present[..., None], _ABSENT).amax(1)


def _reversed(vectors: Tensor, present: Tensor) -> Tensor:
    """Each row back to front, with its padding still on the right."""
    places = torch.arange(vectors.shape[1], device=vectors.device)
    mirrored = torch.where(present, present.long().sum(1, keepdim=True) - 1 - places, places)
    return vectors.gather(1, mirrored[..., None].expand_as(vectors))


def _swapped(rows: Tensor) -> Tensor:
    """In place of each side of a pair, the other."""
    return torch.stack([rows[1::2], rows[0::2]], 1).flatten(0, 1)
