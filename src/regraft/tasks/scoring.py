"""Predictions against the right answers, for each kind of task."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from regraft.core.arcs import unpack_arcs, without_subtype
from regraft.core.types import Array
from regraft.metrics.answers import GRADERS
from regraft.metrics.names import METRICS, OF_SETS, similarity_metrics
from regraft.metrics.ranking import gains_of, grade_ranking
from regraft.metrics.scores import AveragePrecision, Correlation, Counts, Mean, Tally
from regraft.metrics.spans import spans_of
from regraft.tasks.targets import Gold
from regraft.tasks.task import Task


class LabelCounts(NamedTuple):
    """Sparse (examples, labels) tables."""

    labels: tuple[str, ...]
    hits: sparse.csr_array
    predicted: sparse.csr_array
    gold: sparse.csr_array


def metrics_for(task: Task, gold: Gold) -> list[str]:
    """All that suit it. Parity is for sets whose examples should be answered alike."""
    if gold.kind == "similarity":
        return list(similarity_metrics(yes_or_no=gold.yes_or_no))
    metrics = [each for each in METRICS[task.kind] if each != "f1" or task.positive is not None]
    if gold.sets is None:
        return metrics
    alike = _alike(gold.sets, gold.values).all()
    return [*metrics, *(each for each in OF_SETS if each != "parity" or alike)]


def tally(gold: Gold, predicted: Array, metric: str, positive: str | None = None) -> Tally:
    if gold.keys is not None:
        return Mean(grades(gold, predicted, metric))
    if gold.grades is not None:
        queries = zip(predicted.tolist(), gold.grades, strict=True)
        return Mean(np.array([grade_ranking(metric, *each) for each in queries]))
    if metric == "average_precision":
        return AveragePrecision(gold.values, predicted)
    if gold.sets is not None and metric in OF_SETS:
        good = _alike(gold.sets, predicted) if metric == "parity" else agreement(gold, predicted)
        spoiled = np.bincount(gold.sets, ~good) > 0
        return Mean(~spoiled[gold.sets], 1 / np.bincount(gold.sets)[gold.sets])
    if gold.numeric:
        return Correlation(metric, gold.values, predicted, gold.lengths)
    if gold.kind == "multilabel" and metric == "accuracy":
        exact = agreement(gold, predicted)[:, None]
        every = sparse.csr_array(np.ones(exact.shape))
        return Counts(metric, sparse.csr_array(exact.astype(float)), every, every)
    if metric == "uas":
        right = unpack_arcs(predicted)[0] == unpack_arcs(gold.values)[0]
        attached = np.add.reduceat(right.astype(float), np.cumsum(gold.lengths) - gold.lengths)
        words = sparse.csr_array(gold.lengths[:, None].astype(float))
        return Counts(metric, sparse.csr_array(attached[:, None]), words, words)
    labels, *tables = label_counts(gold, predicted, by_span=metric == "span_f1")
    if metric == "f1":
        tables = [table[:, [labels.index(str(positive))]] for table in tables]
    return Counts(metric, *tables)


def grades(gold: Gold, predicted: Array, metric: str) -> Array:
    """From 0 to 1, for each example of a kind that points."""
    grade, answers = GRADERS[metric], zip(gold.keys or (), predicted.tolist(), strict=True)
    return np.array([grade(key.text(rows), key.accepted) for key, rows in answers])


def _alike(sets: Array, values: Array) -> Array:
    """Whether each value is that of the first example in its set."""
    _, first, number = np.unique(sets, return_index=True, return_inverse=True)
    return np.asarray(values == values[first][number])


def widened(gold: Gold, predicted: Array) -> Array:
    """Multi-label predictions, with a column for each label that the model cannot give."""
    return np.pad(predicted, [(0, 0), (0, len(gold.labels) - predicted.shape[1])])


def as_scored(gold: Gold, values: Array) -> tuple[tuple[str, ...], Array]:
    """The labels that count as different, and each row's number among them."""
    if gold.kind != "tree":
        return gold.labels, values
    labels, numbers = np.unique(list(map(without_subtype, gold.labels)), return_inverse=True)
    return tuple(labels.tolist()), numbers[gold.label_numbers(values)]


def agreement(gold: Gold, predicted: Array) -> Array:
    """Whether each row is right. A query is if a relevant document comes first."""
    if gold.grades is not None:
        return np.asarray(first_hits(gold, predicted) == 1)
    if gold.keys is not None:
        return grades(gold, predicted, "accuracy" if gold.kind == "choice" else "exact_match") > 0
    if gold.kind == "multilabel":
        return np.asarray((widened(gold, predicted) == gold.values).all(1))
    right = as_scored(gold, predicted)[1] == as_scored(gold, gold.values)[1]
    if gold.kind == "tree":
        right &= unpack_arcs(predicted)[0] == unpack_arcs(gold.values)[0]
    return np.asarray(right)


def first_hits(gold: Gold, rankings: Array) -> Array:
    """The rank of each query's first relevant document, or infinity."""
    gains = map(gains_of, rankings.tolist(), gold.grades or ())
    return np.array([next((at for at, g in enumerate(each, 1) if g), np.inf) for each in gains])


def label_counts(gold: Gold, predicted: Array, *, by_span: bool) -> LabelCounts:
    if by_span:
        return _span_counts(gold, predicted)
    if gold.keys or gold.grades:
        hits = sparse.csr_array(agreement(gold, predicted)[:, None].astype(float))
        every = sparse.csr_array(np.ones(hits.shape))
        return LabelCounts((gold.kind,), hits, every, every)
    if gold.kind == "multilabel":
        predicted = widened(gold, predicted)
        tables = (predicted & gold.values, predicted, gold.values)
        return LabelCounts(gold.labels, *(sparse.csr_array(each).astype(float) for each in tables))
    (labels, wanted), (_, given) = as_scored(gold, gold.values), as_scored(gold, predicted)
    shape = (len(gold.lengths), len(labels))
    example = np.repeat(np.arange(shape[0]), gold.lengths)
    right = agreement(gold, predicted)
    return LabelCounts(
        labels,
        _table(example[right], given[right], shape),
        _table(example, given, shape),
        _table(example, wanted, shape),
    )


def _span_counts(gold: Gold, predicted: Array) -> LabelCounts:
    tags: list[Any] = gold.targets(predicted)
    found = {(index, *span) for index, each in enumerate(tags) for span in spans_of(each)}
    wanted = {(index, *span) for index, each in enumerate(gold.spans or []) for span in each}
    types = sorted({span[-1] for span in found | wanted}) or [""]
    number = {name: index for index, name in enumerate(types)}
    tables = [
        _table(
            np.array([span[0] for span in spans], int),
            np.array([number[span[-1]] for span in spans], int),
            (len(tags), len(types)),
        )
        for spans in (found & wanted, found, wanted)
    ]
    return LabelCounts(tuple(types), *tables)


def _table(examples: Array, labels: Array, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(examples)), (examples, labels)), shape=shape)
