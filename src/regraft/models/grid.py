"""From an encoder's positions to a grid of vectors: a row per input, and a place per word."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from regraft.text.feeds import Feed


class Tensors(NamedTuple):
    """A `Feed` on a device."""

    ids: Tensor
    mask: Tensor
    segments: Tensor
    slots: Tensor
    present: Tensor
    pairs: Tensor | None = None

    @classmethod
    def of(cls, feed: Feed, device: torch.device) -> "Tensors":
        return cls(*(torch.from_numpy(array).to(device) for array in feed if array is not None))


def pool(states: Tensor, slots: Tensor, present: Tensor, *, maximum: bool) -> Tensor:
    """(windows, positions, width) to (inputs, places, width). An empty place is all zeros."""
    # The ONNX exporter mistranslates index_add, and cannot translate include_self=False.
    states = states.flatten(0, 1).float()
    cells = slots.reshape(-1, 1) + 1  # Positions that count for nothing go to a spare cell at 0.
    empty = states.new_zeros(present.shape[0] * present.shape[1] + 1, states.shape[1])
    counts = empty[:, :1].scatter_add(0, cells, torch.ones_like(states[:, :1]))
    if maximum:
        grid = (empty - torch.inf).scatter_reduce(0, cells.expand_as(states), states, "amax")
        grid = grid.masked_fill(counts == 0, 0.0)
    else:
        grid = empty.scatter_add(0, cells.expand_as(states), states) / counts.clamp(min=1)
    return grid[1:].reshape(present.shape[0], present.shape[1], states.shape[1])


def at_sites(vectors: Tensor, sites: Tensor | None) -> Tensor:
    """The vector of each marked word, or [x; y; x * y] for each marked pair."""
    if sites is None:
        return vectors
    sides = [
        vectors.gather(1, places[..., None].expand(-1, -1, vectors.shape[2]))
        for places in sites.unbind(2)
    ]
    return sides[0] if len(sides) == 1 else torch.cat([*sides, sides[0] * sides[1]], -1)


def log_shares(logits: Tensor, owners: Tensor) -> Tensor:
    """A log-softmax down the rows of each example. `owners` is each row's, rising from 0."""
    blank = logits.new_zeros(int(owners[-1]) + 1, logits.shape[1])
    places = owners[:, None].expand_as(logits)
    highest = blank.scatter_reduce(0, places, logits.detach(), "amax", include_self=False)
    shifted = logits - highest[owners]
    return shifted - blank.index_add(0, owners, shifted.clamp(min=-60).exp()).log()[owners]


class ScalarMix(nn.Module):
    """ELMo's learned average of layers, which starts as their mean."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers))
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        """From (..., layers, width) to (..., width)."""
        shares = self.scale * self.logits.softmax(0)
        return (shares[:, None] * layers).sum(-2)
