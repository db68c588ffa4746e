"""Targets as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regraft.core.arcs import head_of, pack_arcs, relation_of, spell_arc, unpack_arcs
from regraft.core.sites import rows_of
from regraft.core.types import (
    MARKED_KINDS,
    MATCHING_KINDS,
    POINTING_KINDS,
    WORD_KINDS,
    Array,
    Input,
    Kind,
    Span,
    Target,
)
from regraft.metrics.spans import spans_of
from regraft.tasks.keys import UNREACHABLE, Key

_ALL = slice(None)
DOCUMENTS_KEPT = 10


def labels_of(kind: Kind, target: Any) -> Sequence[str]:
    """The labels in one target that has several. Those of a tree are its relations."""
    labels: Sequence[str] = [relation_of(arc) for arc in target] if kind == "tree" else target
    return labels


def labels_in(kind: Kind, targets: Iterable[Any]) -> set[str]:
    if kind in ("number", "wordnumber", *POINTING_KINDS, *MATCHING_KINDS):
        return set()
    if kind == "class":
        return set(targets)
    return {label for each in targets for label in labels_of(kind, each)}


@dataclass(frozen=True, kw_only=True)
class Gold:
    """The right answers, one row per example or, for word labels, per word or site."""

    kind: Kind
    """Never a marked one: it is the kind that those are scored as."""
    by_word: bool
    labels: tuple[str, ...]
    known: int
    """A model can give the first `known` labels. The rest are absent from its training data."""
    values: Array
    """Label numbers, packed arcs, a (rows, labels) table of booleans, numbers to predict, or
    for each output the row that it should point at. For a query, its most relevant document."""
    lengths: Array
    """How many rows each example has."""
    spans: list[Sequence[Span]] | None
    origin: float
    """For numbers, a typical one. Heads learn the difference, which float32 can hold."""
    keys: list[Key] | None = None
    """For the kinds that point."""
    sets: Array | None = None
    """Examples that share a number are also scored as one."""

    grades: list[dict[int, int]] | None = None
    """For a query, by each document's number. One that the corpus lacks is past its end."""
    documents: Sequence[str] = ()
    """Their ids."""

    @classmethod
    def of_queries(cls, judged: Sequence[Mapping[str, int]], documents: Sequence[str]) -> "Gold":
        wanted = {name for grades in judged for name in grades}
        number = {name: at for at, name in enumerate(documents) if name in wanted}
        number |= {name: at for at, name in enumerate(sorted(wanted - set(number)), len(documents))}
        grades = [{number[name]: grade for name, grade in each.items()} for each in judged]
        return cls(
            kind="retrieval",
            by_word=False,
            labels=(),
            known=0,
            values=np.array([[max(each, key=each.__getitem__)] for each in grades], np.int32),
            lengths=np.ones(len(grades), np.int64),
            spans=None,
            origin=0.0,
            grades=grades,
            documents=documents,
        )

    @classmethod
    def of(
        cls,
        kind: Kind,
        targets: Sequence[Target],
        known: Sequence[str],
        spans: Sequence[Sequence[Span] | None] | None = None,
        inputs: Sequence[Input] = (),
    ) -> "Gold":
        labels = (*known, *sorted(labels_in(kind, targets) - set(known)))
        number = {label: index for index, label in enumerate(labels)}
        each: Sequence[Any] = targets
        lengths = np.ones(len(targets), np.int64)
        stated, keys = spans or [None] * len(each), None
        values: Array
        if kind in POINTING_KINDS:
            keys = [Key.of(*example) for example in zip(inputs, each, stated, strict=True)]
            nowhere = (UNREACHABLE,) * POINTING_KINDS[kind]
            values = np.array([next(iter(key.right), nowhere) for key in keys], np.int32)
        elif kind in ("number", "similarity"):
            values = np.array(each, np.float64)
        elif kind == "wordnumber":
            lengths, values = np.array(list(map(len, each))), np.concatenate(each, dtype=np.float64)
        elif kind == "multilabel":
            values = np.zeros((len(each), len(labels)), bool)
            for row, chosen in enumerate(each):
                values[row, [number[label] for label in chosen]] = True
        elif kind in WORD_KINDS:
            lengths = np.array([len(tags) for tags in each])
            tags = (tag for target in each for tag in labels_of(kind, target))
            values = np.fromiter(map(number.__getitem__, tags), np.int32)
            if kind == "tree":
                heads = np.fromiter((head_of(arc) for arcs in each for arc in arcs), np.int64)
                values = pack_arcs(heads, values)
        else:
            values = np.array([number[label] for label in each], np.int32)
        gold_spans = None
        if kind == "spans":
            gold_spans = [
                spans_of(tags) if given is None else given
                for tags, given in zip(each, stated, strict=True)
            ]
        scored_as = MARKED_KINDS.get(kind, kind)
        return cls(
            kind=scored_as,
            by_word=kind in WORD_KINDS,
            labels=labels,
            known=len(known),
            values=values,
            lengths=lengths,
            spans=gold_spans,
            origin=float(np.median(values[:5])) if scored_as == "number" else 0.0,
            keys=keys,
        )

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "similarity")

    @property
    def yes_or_no(self) -> bool:
        """Whether it is a similarity that is 0 or 1."""
        return self.kind == "similarity" and bool(np.isin(self.values, (0, 1)).all())

    @property
    def outputs(self) -> int:
        """How many logits a head gives for each vector."""
        return POINTING_KINDS.get(self.kind) or max(1, self.known)

    @cached_property
    def sizes(self) -> Array:
        """How many vectors each example has: one for each of its rows, or of those to point at."""
        return self.lengths if self.keys is None else np.array([key.size for key in self.keys])

    @cached_property
    def owners(self) -> Array:
        """The example of each vector."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def vectors(self, examples: Array) -> Array:
        return rows_of(self.sizes, examples)

    def by_example(self, logits: Array) -> list[Array]:
        """The logits of all its vectors, in as many parts as deciding needs."""
        return [logits] if self.keys is None else np.split(logits, np.cumsum(self.sizes)[:-1])

    @cached_property
    def _shares(self) -> Array:
        return np.concatenate([key.shares(self.outputs) for key in self.keys or ()])

    def to_learn(self, rows: Array | slice = _ALL) -> Array:
        """For each of these vectors."""
        if self.keys is not None:
            return self._shares[rows]
        values = self.values[rows]
        return np.asarray(values - self.origin if self.kind == "number" else values)

    def rows(self, examples: Array) -> Array:
        """The rows of these examples, in their order."""
        return rows_of(self.lengths, examples)

    def take(self, examples: Array) -> "Gold":
        return replace(
            self,
            values=self.values[self.rows(examples)],
            lengths=self.lengths[examples],
            spans=self.spans and [self.spans[index] for index in examples],
            keys=self.keys and [self.keys[index] for index in examples],
            grades=self.grades and [self.grades[index] for index in examples],
            sets=None if self.sets is None else self.sets[examples],
        )

    def label_numbers(self, values: Array) -> Array:
        """An array shaped like `values`, without the heads if it holds arcs."""
        return unpack_arcs(values)[1] if self.kind == "tree" else values

    def targets(self, values: Array) -> list[Target]:
        """An array shaped like `values`, back as one target per example."""
        if self.keys is not None:
            return [key.text(rows) for key, rows in zip(self.keys, values.tolist(), strict=True)]
        if self.grades is not None:
            tops = values[:, :DOCUMENTS_KEPT].tolist()
            return [tuple(self.documents[at] for at in top if at >= 0) for top in tops]
        if self.kind == "multilabel":
            return [tuple(self.labels[index] for index in np.flatnonzero(row)) for row in values]
        each: list[Any] = self.label_numbers(values).tolist()
        if not self.numeric:
            each = [self.labels[index] for index in each]
        if self.kind == "tree":
            each = list(map(spell_arc, unpack_arcs(values)[0].tolist(), each))
        if not self.by_word:
            return each
        ends = np.cumsum(self.lengths).tolist()
        return [tuple(each[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
