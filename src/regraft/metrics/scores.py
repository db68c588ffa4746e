"""Metrics as functions of example weights, so that one tally serves a score and its resamples."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from regraft.core.types import Array
from regraft.metrics.names import FEWEST_TO_SCORE


class Tally(ABC):
    """What a set of predictions got right and wrong, example by example."""

    examples: int
    lowest = 0.0

    @abstractmethod
    def scores(self, weights: Array) -> Array:
        """The score, out of 100, under each column of an (examples, draws) array of weights."""

    @property
    def score(self) -> float:
        return float(self.scores(np.ones((self.examples, 1)))[0])

    @property
    def evidence(self) -> float:
        """How many examples the score effectively rests on."""
        return self.examples


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros(above.shape), where=below > 0))


def f1_scores(hits: Array, predicted: Array, gold: Array) -> Array:
    return _ratio(2 * hits, predicted + gold)


def _micro_f1(hits: Array, predicted: Array, gold: Array) -> Array:
    return f1_scores(hits.sum(0), predicted.sum(0), gold.sum(0))


def _macro_f1(hits: Array, predicted: Array, gold: Array) -> Array:
    """Over the labels that occur or are predicted, as scikit-learn does for classes."""
    return _ratio(f1_scores(hits, predicted, gold).sum(0), (predicted + gold > 0).sum(0))


def _matthews(hits: Array, predicted: Array, gold: Array) -> Array:
    total = gold.sum(0)
    covariance = hits.sum(0) * total - (predicted * gold).sum(0)
    spread = (total**2 - (predicted**2).sum(0)) * (total**2 - (gold**2).sum(0))
    return _ratio(covariance, np.sqrt(spread.clip(min=0)))


_BY_LABEL: dict[str, Callable[[Array, Array, Array], Array]] = {
    "macro_f1": _macro_f1,
    "matthews": _matthews,
}


class Counts(Tally):
    """Three sparse (examples, labels) tables: right answers, all answers, and gold labels.

    With one label per item, accuracy is micro F1; with one column, so is that label's F1.
    """

    def __init__(
        self,
        metric: str,
        hits: sparse.csr_array,
        predicted: sparse.csr_array,
        gold: sparse.csr_array,
    ) -> None:
        self.examples = gold.shape[0]
        self._formula = _BY_LABEL.get(metric, _micro_f1)
        tables = [hits, predicted, gold]
        if metric not in _BY_LABEL:
            tables = [sparse.csr_array(table.sum(1)[:, None]) for table in tables]
        self.lowest = -100.0 if metric == "matthews" else 0.0
        self._table = sparse.hstack(tables).T.tocsr().astype(np.float64)

    def scores(self, weights: Array) -> Array:
        counts = (self._table @ weights).reshape(3, -1, weights.shape[1])
        if self._formula is _macro_f1:
            # A rare label that a resample misses keeps its own F1. Were it left out, the average
            # would jump between resamples for a reason that has nothing to do with the model.
            counts = np.where(counts.any(0), counts, self._table.sum(1).reshape(3, -1, 1))
        return 100 * self._formula(*counts)

    @property
    def evidence(self) -> float:
        """The examples with a label, and fewer where rare labels count as much as common ones."""
        support = np.split(np.diff(self._table.indptr), 3)[2]
        scorable = support[support >= FEWEST_TO_SCORE]  # A stray label must not veto every tie.
        support = scorable if len(scorable) > 1 else support[support > 0]
        if not len(support):
            return 0.0
        return min(self.examples, float(len(support) ** 2 / (1 / support).sum()))


class Mean(Tally):
    """The mean of grades from 0 to 1. An example that is part of an item has a `share` of it."""

    def __init__(self, grades: Array, shares: Array | None = None) -> None:
        self.examples = len(grades)
        self._grades, self._shares = grades, np.ones(len(grades)) if shares is None else shares

    def scores(self, weights: Array) -> Array:
        return 100 * _ratio((self._grades * self._shares) @ weights, self._shares @ weights)

    @property
    def evidence(self) -> float:
        return float(self._shares.sum())


class AveragePrecision(Tally):
    """Of the pairs that are alike, among all in the order of their scores. Ties count together."""

    def __init__(self, alike: Array, scores: Array) -> None:
        self.examples, self._alike = len(alike), alike.astype(np.float64)
        self._levels = _members(-scores)[0]

    def scores(self, weights: Array) -> Array:
        hits = self._levels @ (weights * self._alike[:, None])
        precisions = _ratio(hits.cumsum(0), (self._levels @ weights).cumsum(0))
        return 100 * _ratio((hits * precisions).sum(0), hits.sum(0))

    @property
    def evidence(self) -> float:
        return float(self._alike.sum())


def _members(values: Array) -> tuple[sparse.csr_array, Array]:
    """A table of (distinct values, examples), and each example's row in it."""
    _, level = np.unique(values, return_inverse=True)
    return sparse.csr_array((np.ones(len(values)), (level, np.arange(len(values))))), level


def _correlation(weights: Array, first: Array, second: Array) -> Array:
    total = weights.sum(0).clip(min=1)
    first = first - (weights * first).sum(0) / total
    second = second - (weights * second).sum(0) / total
    spreads = (weights * first**2).sum(0) * (weights * second**2).sum(0)
    return 100 * _ratio((weights * first * second).sum(0), np.sqrt(spreads))


class Correlation(Tally):
    """Pearson's or Spearman's. A constant prediction scores 0."""

    lowest = -100.0

    def __init__(
        self, metric: str, gold: Array, predicted: Array, lengths: Array | None = None
    ) -> None:
        """`lengths` is how many of the numbers each example has, if not one."""
        self._lengths = np.ones(len(gold), int) if lengths is None else lengths
        self.examples = len(self._lengths)
        self._ranked = metric == "spearman"
        # Shifted by one of its own values, a constant is exactly 0 and so has no spread.
        self._sides = [side.astype(np.float64) - float(side[0]) for side in (gold, predicted)]

    def scores(self, weights: Array) -> Array:
        weights = np.repeat(weights, self._lengths, axis=0)
        sides = [_ranks(side, weights) if self._ranked else side[:, None] for side in self._sides]
        return _correlation(weights, *sides)


def _ranks(values: Array, weights: Array) -> Array:
    """The mid-ranks that the values would have if each were repeated by its weight."""
    members, level = _members(values)
    counts = members @ weights
    return np.asarray((np.cumsum(counts, axis=0) - counts / 2)[level])
