"""Learning-rate schedules: the share of the peak rate at each step."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

Shape = Literal["linear", "slanted", "cosine", "constant", "flat"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
WARMUP = 0.1
SLANT = 32


@dataclass(frozen=True)
class Schedule:
    """All but `flat` rise for a tenth. `slanted` is ULMFiT's triangle, from and to 1/32."""

    shape: Shape
    total: int
    start: int = 0
    """The steps that earlier stages have already taken of it."""

    def __call__(self, step: int) -> float:
        step += self.start
        peak = max(1, math.floor(WARMUP * self.total))
        left = max(0.0, 1 - (step - peak) / max(1, self.total - peak))
        if self.shape == "slanted":
            return (1 + (SLANT - 1) * (step / peak if step < peak else left)) / SLANT
        if step < peak and self.shape != "flat":
            return (step + 1) / peak
        if self.shape == "cosine":
            return (1 - math.cos(math.pi * left)) / 2
        return left if self.shape == "linear" else 1.0
