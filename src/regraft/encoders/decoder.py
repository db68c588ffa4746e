"""What every decoder offers: it writes one text while it attends to an encoder's states."""

from abc import ABC, abstractmethod
from typing import Literal

from torch import Tensor, nn

from regraft.encoders.memory import Memory

DecoderKind = Literal["recurrent", "transformer", "evolved"]


class Decoder(nn.Module, ABC):
    start_id: int
    """The piece that it reads before it has written any."""

    @abstractmethod
    def begin(self, source: Tensor, mask: Tensor) -> Memory:
        """`source` is the encoder's top layer, (rows, positions, width), padded on the right."""

    @abstractmethod
    def forward(
        self, ids: Tensor, memory: Memory, wanted: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        """The logits of the piece after each of `ids`, which follow what is in `memory`.

        They are (rows, positions, pieces), or (targets, pieces) for the places that are `wanted`.
        """
