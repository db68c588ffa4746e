"""Means of scores, as tallies of their own, so that they can be resampled like any other."""

from collections.abc import Sequence

import numpy as np

from regraft.core.types import Array
from regraft.metrics.scores import Tally


class Alongside(Tally):
    """The mean of several scores on the same examples, less a fixed number of points."""

    def __init__(self, tallies: Sequence[Tally], less: float = 0.0) -> None:
        self._tallies, self._less = tallies, less
        self.examples = tallies[0].examples
        self.lowest = float(np.mean([tally.lowest for tally in tallies]))

    def scores(self, weights: Array) -> Array:
        return np.asarray(np.mean([each.scores(weights) for each in self._tallies], 0) - self._less)


class Across(Tally):
    """The mean of scores that each have their own examples. Those follow one another."""

    def __init__(self, tallies: Sequence[Tally]) -> None:
        self._tallies = tallies
        self._ends = np.cumsum([tally.examples for tally in tallies])
        self.examples = int(self._ends[-1])
        self.lowest = float(np.mean([tally.lowest for tally in tallies]))

    def scores(self, weights: Array) -> Array:
        parts = zip(self._tallies, np.split(weights, self._ends[:-1]), strict=True)
        return np.asarray(np.mean([tally.scores(part) for tally, part in parts], axis=0))


def units_across(units: Sequence[Array]) -> Array:
    """The units of each part of an `Across`, numbered so that no two parts share one."""
    starts = np.cumsum([0, *(each.max() + 1 for each in units)])
    return np.concatenate([each + start for each, start in zip(units, starts, strict=False)])
