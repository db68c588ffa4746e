"""The right answers of an example that is answered by pointing: at an option, or at a span."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from regraft.core.inputs import Choices
from regraft.core.types import Array, Input, Span
from regraft.text.places import NO_ANSWER, answer_span, occurrences, passage_words

UNREACHABLE = -1
"""In place of the rows of an answer that its passage does not hold."""


class Key(NamedTuple):
    input: Input
    accepted: tuple[str, ...]
    size: int
    """How many rows there are to point at."""
    right: list[tuple[int, ...]]
    """The rows of each accepted answer: its option, or its first word and its last."""

    @classmethod
    def of(cls, item: Input, accepted: tuple[str, ...], spans: Sequence[Span] | None) -> "Key":
        """`spans` count characters. Without them, an answer is where it first stands."""
        if isinstance(item, Choices):
            chosen = [(row,) for row, option in enumerate(item.options) if option in accepted]
            return cls(item, accepted, len(item.options), list(chosen))
        if spans is None:
            spans = [(*at, text) for text in accepted for at in occurrences(item[1], text)[:1]]
        words = passage_words(item[1])
        right: list[tuple[int, ...]] = [] if accepted else [(NO_ANSWER, NO_ANSWER)]
        for start, end, _ in spans:
            first = bisect_right(words, start, key=itemgetter(1)) + 1
            if first <= (last := bisect_left(words, end, key=itemgetter(0))):
                right.append((first, last))
        return cls(item, accepted, 1 + len(words), right)

    def text(self, rows: Sequence[int]) -> str:
        if isinstance(self.input, Choices):
            return self.input.options[rows[0]]
        start, end = answer_span(self.input[1], *rows)
        return self.input[1][start:end]

    def place(self, rows: Sequence[int]) -> str:
        """Where an answer is, in words that give none of the text away."""
        if isinstance(self.input, Choices):
            return f"option {rows[0] + 1}"
        if rows[0] <= NO_ANSWER:
            return "(no answer)" if rows[0] == NO_ANSWER else "(not in the passage)"
        return "characters {} to {}".format(*answer_span(self.input[1], *rows))

    def shares(self, outputs: int) -> Array:
        """What each output should give each row: the accepted answers count alike."""
        shares = np.zeros((self.size, outputs), np.float32)
        for rows in self.right:
            shares[rows, range(outputs)] += 1 / len(self.right)
        return shares
