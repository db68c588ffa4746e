"""The heads that come with an encoder from its pretraining."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from torch import Tensor, nn

from regraft.encoders.base import Encoder
from regraft.encoders.native import Native
from regraft.encoders.projected import Projected


class Companion(NamedTuple):
    module: nn.Module
    trained: bool
    """Whether the checkpoint had all of its weights."""


class Companions:
    """Those of an encoder that regraft implements: none."""

    has_decoder = False
    saved_cut = False
    """Whether the checkpoint stops below the layer that a head of its family reads."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def piece_head(self) -> Companion | None:
        """From the top layer's vectors, (targets, width), to the logits of pieces."""
        return None

    def decoder(self) -> Companion | None:
        return None

    def weights(self, head: str) -> Mapping[str, Tensor]:
        """What the checkpoint has for one of regraft's own heads, under regraft's names."""
        return {}

    def share_layers(self, shared: str) -> None:
        """Tie again what was saved as copies."""

    def save(self, folder: Path, heads: nn.ModuleDict) -> set[str]:
        """Write the encoder. Gives the heads that need no saving of their own."""
        self._encoder.save(folder)
        return set()


def companions_of(encoder: Encoder) -> Companions:
    if isinstance(encoder, Native | Projected):
        return Companions(encoder)
    from regraft.encoders.huggingface.language_heads import Published

    return Published(encoder)
