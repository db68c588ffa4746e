"""What a model keeps of the text so far, so that it can read or write on."""

from typing import Protocol, cast

from torch import Tensor


class Memory(Protocol):
    def select(self, rows: Tensor) -> "Memory":
        """The memory of these rows, which may repeat. It may use this one up."""


class Remembered(list[Tensor]):
    """Tensors whose first axis is the batch."""

    @staticmethod
    def of(memory: Memory) -> "Remembered":
        return cast(Remembered, memory)

    def select(self, rows: Tensor) -> "Remembered":
        return Remembered(tensor[rows] for tensor in self)
