"""Sentences that are asked about in some places only: at chosen words, or at pairs of words."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from regraft.core.types import Array, Input


class Marked(tuple[str, ...]):
    """Words, equal to the plain tuple of them, so that an encoder reads them once for all tasks."""

    sites: Array
    """A row for each answer that is wanted: one position from 0, or the two of a pair."""

    def __new__(cls, words: Iterable[str], sites: ArrayLike) -> Self:
        marked = super().__new__(cls, words)
        marked.sites = np.asarray(sites, np.int32)
        return marked

    def __reduce__(self) -> tuple[type[Self], tuple[Input, Array]]:
        return type(self), (tuple(self), self.sites)


def sites_of(words: Input) -> Array:
    """With none marked, every word is one."""
    return words.sites if isinstance(words, Marked) else np.arange(len(words))[:, None]


def padded_sites(inputs: Sequence[Input]) -> Array:
    """Of shape (inputs, sites, 1 or 2). Padding points at the first word."""
    each = list(map(sites_of, inputs))
    padded = np.zeros((len(each), max(1, *map(len, each)), each[0].shape[1]), np.int64)
    for row, sites in zip(padded, each, strict=True):
        row[: len(sites)] = sites
    return padded


def marked_rows(item: Input) -> Array | slice:
    """Which of an input's answers are wanted, given one for each word."""
    return item.sites[:, 0] if isinstance(item, Marked) else slice(None)


def runs_from(starts: Array, lengths: Array) -> Array:
    """So many rows from each start: 5 and 0, of lengths 2 and 1, give 5 6 0."""
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.asarray(np.arange(lengths.sum()) + shifts)


def rows_of(lengths: Array, examples: Array) -> Array:
    """The rows of some examples, in their order, given how many every example has."""
    return runs_from((np.cumsum(lengths) - lengths)[examples], lengths[examples])


def answers_for(words: Input) -> int:
    return len(words.sites if isinstance(words, Marked) else words)
