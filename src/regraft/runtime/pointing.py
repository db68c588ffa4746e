"""Answers that point at an example's own rows: an option, or a passage's first and last word.

Logits are (rows, outputs), and each output is a softmax down the rows.
"""

from typing import NamedTuple

import numpy as np

from regraft.core.types import Array
from regraft.text.places import NO_ANSWER

_NOWHERE = (NO_ANSWER, NO_ANSWER)


class Pointed(NamedTuple):
    rows: tuple[int, ...]
    """One for each output."""
    margin: float
    """Its lead over the next best answer."""


def best_option(logits: Array) -> Pointed:
    best, margin = _first_by(logits[:, 0])
    return Pointed((best,), margin)


def best_span(logits: Array, longest: int, cut: float | None = None) -> Pointed:
    """Of at most `longest` words. Given a `cut`, none if its `doubt` is above that."""
    words = len(logits) - 1
    if not words:
        return Pointed(_NOWHERE, np.inf)
    ends = np.concatenate([logits[1:, 1], np.full(longest, -np.inf, logits.dtype)])
    scores = logits[1:, :1] + ends[np.arange(words)[:, None] + np.arange(longest)]
    best, margin = _first_by(scores.ravel())
    first, more = divmod(best, longest)
    span = Pointed((first + 1, first + more + 1), margin)
    if cut is None:
        return span
    excess = doubt(logits, span.rows) - cut
    return Pointed(_NOWHERE, excess) if excess > 0 else Pointed(span.rows, min(margin, -excess))


def doubt(logits: Array, span: tuple[int, ...]) -> float:
    """By how much giving no answer outscores this one."""
    return float(logits[NO_ANSWER].sum() - logits[span[0], 0] - logits[span[1], 1])


def _first_by(scores: Array) -> tuple[int, float]:
    best = int(scores.argmax())
    second = np.partition(scores, -2)[-2] if len(scores) > 1 else -np.inf
    return best, float(scores[best] - second)
