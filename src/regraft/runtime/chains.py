"""Tag sequences scored as a chain: the best one, and each tag's probability at each word.

`table[a, b]` scores the move from tag `a` to tag `b`. Its last row holds the moves from the start
of a sentence, and its last column those to the end.
"""

from collections.abc import Callable, Sequence

import numpy as np

from regraft.core.types import Array

FORBIDDEN = -1e30
"""Marks an impossible move in a table, since JSON has no infinity."""

_LARGEST = float(np.finfo(np.float32).max)
_UNDERFLOW = 1e-280
_BLOCK = 1 << 16  # Cells that stay in the CPU's cache.


class Chains:
    """Sentences of at least one word, each given as (words, tags) emissions.

    They advance together, a word at a time. Results have a row per word, in the given order.
    """

    def __init__(self, emissions: Sequence[Array], table: Array, scale: float = 1.0) -> None:
        table = np.where(table <= FORBIDDEN / 2, -np.inf, table * scale)
        self._moves, self._start, self._end = table[:-1, :-1], table[-1, :-1], table[:-1, -1]
        self._emissions = finite(np.concatenate(emissions)) * scale
        self.lengths = np.array([len(each) for each in emissions])
        self._first = np.cumsum(self.lengths) - self.lengths
        self._last = self._first + self.lengths - 1
        longest_first = np.argsort(-self.lengths)
        longer = len(self.lengths) - np.cumsum(np.bincount(self.lengths))[1:-1]
        starts = self._first[longest_first]
        self._steps = [starts[:count] + word for word, count in enumerate(longer.tolist(), 1)]
        """The rows of all second words, of all third words, and so on."""

    def best(self) -> Array:
        """Viterbi's path."""
        scores = self._forward(_best_step(self._moves))
        tags = np.empty(len(scores), np.int32)
        tags[self._last] = (scores[self._last] + self._end).argmax(1)
        into = self._moves.T
        for rows in reversed(self._steps):
            before = rows - 1
            tags[before] = (scores[before] + into[tags[rows]]).argmax(1)
        return tags

    def log_marginals(self) -> Array:
        after, step = np.empty_like(self._emissions), _summed_step(self._moves.T)
        after[self._last] = self._end
        for rows in reversed(self._steps):
            after[rows - 1] = step(after[rows] + self._emissions[rows])
        through = self._forward(_summed_step(self._moves)) + after
        return np.asarray(through - log_sum(through)[:, None])

    def log_likelihoods(self, tags: Array) -> Array:
        """Of each sentence's tags, and minus infinity where they take a forbidden move."""
        moves = self._moves[np.roll(tags, 1), tags]
        moves[self._first] = self._start[tags[self._first]]
        words = self._emissions[np.arange(len(tags)), tags] + moves
        paths = np.add.reduceat(words, self._first) + self._end[tags[self._last]]
        totals = self._forward(_summed_step(self._moves))[self._last] + self._end
        return np.asarray(paths - log_sum(totals))

    def _forward(self, step: Callable[[Array], Array]) -> Array:
        scores = self._emissions.copy()
        scores[self._first] += self._start
        for rows in self._steps:
            scores[rows] += step(scores[rows - 1])
        return scores


def finite(logits: Array) -> Array:
    """So that no overflow in a model can outweigh a rule about the shape of its answer."""
    if np.isfinite(logits).all():
        return logits.astype(np.float64)
    return np.nan_to_num(logits.astype(np.float64), posinf=_LARGEST, neginf=-_LARGEST)


def log_sum(scores: Array) -> Array:
    top = _top(scores)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(scores - top).sum(1)) + top[:, 0])


def _top(scores: Array) -> Array:
    return np.asarray(scores.max(1, keepdims=True).clip(min=np.finfo(np.float64).min))


def _best_step(moves: Array) -> Callable[[Array], Array]:
    into, ceiling = np.ascontiguousarray(moves.T), moves.max(0)

    def step(scores: Array) -> Array:
        if scores.size * len(moves) <= _BLOCK or len(moves) == 1:
            return np.asarray((scores[:, :, None] + moves).max(1))
        # Most tags are best reached from the leading one. Search only where another could win.
        runner_up, leader = np.partition(scores, -2, axis=1)[:, -2:].T
        reached: Array = leader[:, None] + moves[scores.argmax(1)]
        doubtful = runner_up[:, None] + ceiling > reached
        return _redone(reached, doubtful, scores, into, lambda paths: paths.max(1))

    return step


def _summed_step(moves: Array) -> Callable[[Array], Array]:
    into = np.ascontiguousarray(moves.T)
    ceiling = _top(into).T
    odds = np.exp(moves - ceiling)

    def step(scores: Array) -> Array:
        top = _top(scores)
        sums = np.exp(scores - top) @ odds
        reached = np.log(sums.clip(min=_UNDERFLOW)) + top + ceiling
        return _redone(reached, sums < _UNDERFLOW, scores, into, log_sum)

    return step


def _redone(
    reached: Array, doubtful: Array, scores: Array, into: Array, reduce: Callable[[Array], Array]
) -> Array:
    """Work out the doubtful cells from every move that leads to them."""
    rows, tags = np.nonzero(doubtful)
    size = max(1, _BLOCK // len(into))
    for start in range(0, len(rows), size):
        row, tag = rows[start : start + size], tags[start : start + size]
        reached[row, tag] = reduce(scores[row] + into[tag])
    return reached
