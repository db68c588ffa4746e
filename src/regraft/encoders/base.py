"""What every encoder offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from regraft.encoders.adapters import Adapters
from regraft.encoders.memory import Memory, Remembered
from regraft.text.tokenizer import Tokenizer

Context = Literal["none", "causal", "split", "full"]
Ability = Literal["memory", "streams", "languages"]
"""To read on past its window; to run XLNet's query stream; to be told each piece's language."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    context: Context
    """Which other positions a position's vector depends on. If `split`, the first half of the
    width has read up to the position, and the second half back to it from the end."""
    depth: int
    """The number of the top layer. The embeddings are layer 0."""
    width: int
    abilities: frozenset[Ability] = frozenset()


class Encoder(nn.Module, ABC):
    name: str
    revision: str | None
    tokenizer: Tokenizer
    traits: Traits
    batch_scale = 1
    """How many times larger than a transformer's its batches are best made."""

    def __init__(self) -> None:
        super().__init__()
        self.adapters = Adapters()

    @abstractmethod
    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        """Layers 0 to `traits.depth`, each of shape (windows, positions, width).

        The arguments are those of `Padded` windows, whose `ids` may have an axis of characters.
        """

    def states(self, ids: Tensor, mask: Tensor, segments: Tensor, **more: Tensor) -> Tensor:
        """The top layer. Some abilities come with `more` inputs."""
        layers: list[Tensor] = self(ids, mask, segments)
        return layers[-1]

    def carry(self, ids: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        """A causal encoder's top layer for unpadded `ids`, which follow what is in `memory`.

        Without the `memory` ability, all that has been read must fit the window.
        """
        whole = ids if memory is None else torch.cat([*Remembered.of(memory), ids], 1)
        mask = whole.new_ones(whole.shape[:2])
        states = self.states(whole, mask, torch.zeros_like(mask))
        return states[:, -ids.shape[1] :], Remembered([whole])

    @abstractmethod
    def cut(self, depth: int) -> "Encoder":
        """An encoder that shares these weights, stops at `depth` and gives the same vectors."""

    @abstractmethod
    def input_embeddings(self) -> "Encoder":
        """An encoder of depth 0 that gives each piece its own vector, wherever it stands."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a folder that is itself accepted as an encoder."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of everything in the encoder that decides its vectors."""

    @abstractmethod
    def operations(self, positions: float) -> float:
        """About how many multiply-adds an input of that length takes."""

    @property
    def piece_table(self) -> nn.Embedding | None:
        """The pieces' vectors, which a head may share."""
        return None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def precision(self) -> str:
        return str(next(self.parameters()).dtype).removeprefix("torch.")
