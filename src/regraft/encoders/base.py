"""What every encoder offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from regraft.encoders.adapters import Adapters
from regraft.text.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Traits:
    context: Literal["none", "causal", "split", "full"]
    """Which other positions a position's vector depends on. If `split`, the first half of the
    width has read up to the position, and the second half back to it from the end."""
    depth: int
    """The number of the top layer. The embeddings are layer 0."""
    width: int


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

        The arguments are those of a `Batch`, whose `ids` may have an axis of characters.
        """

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
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def precision(self) -> str:
        return str(next(self.parameters()).dtype).removeprefix("torch.")
