"""How good one query's ranking is, from 0 to 1, as trec_eval has it."""

from collections.abc import Callable, Mapping, Sequence
from math import log2

from regraft.core.documents import ITSELF

Grades = Mapping[int, int]
"""How relevant each judged document is, from 1 up, or `ITSELF`."""


def _discounted(gains: Sequence[int]) -> float:
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _ndcg(gains: Sequence[int], ideal: Sequence[int], depth: int) -> float:
    return _discounted(gains[:depth]) / _discounted(ideal[:depth])


def _reciprocal_rank(gains: Sequence[int], ideal: Sequence[int], depth: int) -> float:
    return next((1 / rank for rank, gain in enumerate(gains[:depth], 1) if gain), 0.0)


def _recall(gains: Sequence[int], ideal: Sequence[int], depth: int) -> float:
    return sum(map(bool, gains[:depth])) / len(ideal)


_MEASURES: dict[str, Callable[[Sequence[int], Sequence[int], int], float]] = {
    "ndcg": _ndcg,
    "mrr": _reciprocal_rank,
    "recall": _recall,
}


def gains_of(ranking: Sequence[int], grades: Grades) -> list[int]:
    return [gain for document in ranking if (gain := grades.get(document, 0)) != ITSELF]


def grade_ranking(metric: str, ranking: Sequence[int], grades: Grades) -> float:
    """`metric` is a measure and a depth, as in `ndcg@10`."""
    measure, _, depth = metric.partition("@")
    ideal = sorted((gain for gain in grades.values() if gain > 0), reverse=True)
    gains = gains_of(ranking[: int(depth) + 1], grades)
    return _MEASURES[measure](gains, ideal, int(depth))
