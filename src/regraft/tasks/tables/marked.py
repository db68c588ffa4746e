"""Answers for some words, or for pairs of words: which column holds them, and reading a row's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regraft.core.sites import Marked
from regraft.core.types import Array, Input, Kind, Target
from regraft.data.table import Cell, is_blank, quoted
from regraft.tasks.cells import LeftOut, cell_at, items_of, list_of, number_of, present, spelling
from regraft.tasks.tables import roles
from regraft.tasks.tables.survey import Column, Survey

PAIRS = "pairs"
NO_ANSWER = ("_", "")
HOW_TO_GIVE = {
    "sparse": "a list with a label for each word, and _ or null for a word without one",
    "wordnumber": "a list with a number for each word, and _ or null for a word without one",
    "wordpair": "a list of [first, second, label], with the positions of words from 1, or a "
    f"column {PAIRS!r} of [first, second] beside a list of labels",
}


def answer_columns(survey: Survey, kind: Kind, words: Column) -> list[Column]:
    """The likeliest columns to hold the answers."""
    others = [column for column in survey.columns if column is not words and column.values]
    if kind == "wordpair":
        if triples := [column for column in others if _holds_lists_of(column, 3)]:
            return triples
        pairs = survey.named(PAIRS)
        return [c for c in others if pairs and c is not pairs and _is_as_long(c, pairs)]
    found = [column for column in others if _is_as_long(column, words)]
    if kind == "wordnumber":
        found = list(filter(holds_numbers, found))
    if named := roles.named_label(found):
        return [named]
    found = [column for column in found if set(column.vocabulary).difference(NO_ANSWER)]
    return list(filter(has_gaps, found)) or found


def has_gaps(column: Column) -> bool:
    return any(blank in column.vocabulary for blank in NO_ANSWER)


def holds_numbers(column: Column) -> bool:
    filled = [item for item in column.vocabulary if item not in NO_ANSWER]
    return 2 * sum(number_of(item) is not None for item in filled) > len(filled)


def _holds_lists_of(column: Column, length: int) -> bool:
    items = [item for value in column.values for item in list_of(value) or ()]
    return 2 * sum(isinstance(i, list | tuple) and len(i) == length for i in items) > len(items)


def _is_as_long(column: Column, other: Column) -> bool:
    both = [(a, b) for a, b in zip(column.cells, other.cells, strict=True) if a and b]
    return 2 * sum(len(items_of(a)) == len(items_of(b)) for a, b in both) > len(both)


def sites_in(cell: Cell, words: int) -> Array:
    """The pairs of a list of `[first, second]` or of `[first, second, label]`, from 0."""
    pairs = () if is_blank(cell) else list_of(cell)
    if pairs is None or not all(isinstance(p, list | tuple) and 2 <= len(p) <= 3 for p in pairs):
        raise LeftOut("the pairs are not a list like [[1, 2], [3, 2]]")
    positions = [position for pair in pairs for position in pair[:2]]
    if set(map(type, positions)) - {int}:
        positions = [
            int(t) if t.isdecimal() and len(t) < 10 else 0 for t in map(spelling, positions)
        ]
    if positions and not 1 <= min(positions) <= max(positions) <= words:
        raise LeftOut("a pair has a position that is no word's; words are counted from 1")
    return np.array(positions, np.int32).reshape(-1, 2) - 1


class MarkedReader:
    """A row's words with their sites, and the answer at each. There may be none."""

    def __init__(
        self,
        survey: Survey,
        kind: Kind,
        column: Column,
        spell: Callable[[Sequence[Cell]], tuple[str, ...]],
    ) -> None:
        self._kind, self._column, self._spell = kind, column, spell
        self._notes = survey.notes
        pairs = survey.named(PAIRS)
        self._pairs = column if pairs is None or _holds_lists_of(column, 3) else pairs

    def __call__(self, line: int, cells: Sequence[Cell], words: Input) -> tuple[Marked, Target]:
        cell = present(cell_at(cells, self._column.index))
        if self._kind == "wordpair":
            return self._of_pairs(line, cell, cell_at(cells, self._pairs.index), words)
        answers = items_of(cell)
        if len(answers) != len(words):
            raise LeftOut("the words and the labels differ in number")
        at = [at for at, one in enumerate(answers) if spelling(one).strip() not in NO_ANSWER]
        marked, given = Marked(words, np.array(at)[:, None]), [answers[index] for index in at]
        if self._kind == "sparse":
            return marked, self._spell(given)
        numbers = tuple(number for number in map(number_of, given) if number is not None)
        if len(numbers) < len(given):
            raise LeftOut("a word's label is not a number")
        return marked, numbers

    def _of_pairs(self, line: int, cell: Cell, pairs: Cell, words: Input) -> tuple[Marked, Target]:
        try:
            sites = sites_in(pairs, len(words))
        except LeftOut as reason:
            # Not left out: positions that count from 0 would be wrong in the other rows too.
            raise self._notes.error(
                f"{reason}. {quoted(self._pairs.name)} should hold {HOW_TO_GIVE['wordpair']}.", line
            ) from None
        given: Sequence[Any] = items_of(cell)
        if self._pairs is self._column:
            given = [pair[2] if len(pair) == 3 else None for pair in given]
        labels = self._spell(given)
        if len(labels) != len(sites):
            raise LeftOut("the pairs and the labels differ in number")
        if "" in labels:
            raise LeftOut("a pair has no label")
        return Marked(words, sites), labels
