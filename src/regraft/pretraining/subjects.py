"""What a model learns, with its losses on held-out data beside those of a trivial predictor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from regraft.core.types import Array
from regraft.objectives.base import Draw, Objective
from regraft.objectives.together import Member


class Facts(NamedTuple):
    kind: str
    weight: float
    steady: bool = True


class Losses(NamedTuple):
    """One term's, with an entry for each example."""

    examples: Array
    targets: Array
    sums: Array
    trivial: Array

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.targets.sum())


class Subject(ABC):
    member: Member
    terms: dict[str, Facts]
    held: Mapping[str, Objective]
    """By split."""
    notes: list[str]

    def losses(self, split: str, positions: int, seed: int) -> dict[str, Losses]:
        """On a sample of about so many positions. The seed fixes it, and its masks."""
        shapes = self.held[split].shapes
        order = np.random.default_rng(seed).permutation(len(shapes))[:positions]
        count = 1 + np.searchsorted(np.cumsum(shapes[order].prod(1)), positions)
        found = self._losses(split, np.sort(order[:count]), Draw(seed, 0))
        return {name: each for name, each in found.items() if each.targets.any()}

    @abstractmethod
    def _losses(self, split: str, examples: Array, draw: Draw) -> dict[str, Losses]: ...
