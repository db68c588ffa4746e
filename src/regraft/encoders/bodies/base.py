"""The least that makes an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from regraft.encoders.base import Ability
from regraft.encoders.shape import Shape


class Body(nn.Module, ABC):
    """The layers above the pieces' vectors, which say nothing of position.

    Set `context`, make `shape.layers` layers in `__init__(self, shape)`, and write `forward`.
    """

    context: ClassVar[Literal["causal", "split", "full"]]
    """What a position may see: the text up to it; that in the first half of its vector and the
    text from it on in the second; or all."""
    abilities: ClassVar[Collection[Ability]] = frozenset()
    """`{"memory"}` for a causal body that has `carry`."""
    batch_scale: ClassVar[int] = 1
    """How many times larger than a transformer's its batches are best made."""
    piece_dropout = 0.0
    """The share of the vocabulary whose vectors are zero in a training step."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    @abstractmethod
    def forward(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        """Layers 1 to `shape.layers`, each as wide as `vectors`, or twice that if `split`.

        `vectors` is (rows, positions, shape.width). `mask` is (rows, positions), and False at the
        padding, which is on the right and may hold anything.
        """

    def carry(self, vectors: Tensor, memory: list[Tensor] | None) -> tuple[Tensor, list[Tensor]]:
        """The top layer for unpadded `vectors` that follow `memory`, and the next memory.

        The first axis of each tensor in a memory is the row.
        """
        raise NotImplementedError("a body with the memory ability must define carry")

    @classmethod
    def directions(cls) -> int:
        """A layer is this many times `shape.width` wide."""
        return 2 if cls.context == "split" else 1

    def options_below(self) -> dict[str, Any]:
        """Keywords, as JSON, that make a body of fewer layers the lower part of this one."""
        return {}


Reader = Callable[[Tensor], list[Tensor]]


def both_ways(ahead: Reader, back: Reader, vectors: Tensor, mask: Tensor) -> list[Tensor]:
    """Each layer of one causal reader, joined to that of another that starts at the row's end."""
    places = torch.arange(mask.shape[1], device=mask.device)
    starts = torch.arange(mask.shape[0], device=mask.device)[:, None] * mask.shape[1]
    order = starts + torch.where(mask, mask.sum(1, keepdim=True) - 1 - places, places)

    def mirrored(states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, order.flatten()).view_as(states)

    halves = zip(ahead(vectors), map(mirrored, back(mirrored(vectors))), strict=True)
    return [torch.cat(pair, -1) for pair in halves]
