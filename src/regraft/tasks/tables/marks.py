"""Marked stretches of a text: which columns say where they are, and reading a row's."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from regraft.core.asking import Marking
from regraft.core.inputs import Focused, Mark
from regraft.data.table import Cell, Notes, is_blank, name_key
from regraft.tasks.cells import LeftOut, cell_at, list_of, spelling, text_of
from regraft.tasks.tables.survey import Column, Survey
from regraft.text.places import occurrences

_START = re.compile(r"(?<![a-z])(start|begin)(?![a-z])")
_TAG = re.compile(r"<(/?)e([12])>", re.IGNORECASE)
_MOSTLY = 0.9


class MarkColumns(NamedTuple):
    text: int
    columns: Sequence[Column]

    def named(self) -> Marking:
        return Marking(text=self.text, columns=tuple(column.name for column in self.columns))


def with_end(survey: Survey, column: Column) -> list[Column]:
    """A column of starts, such as `subj_start`, goes with `subj_end`."""
    end, found = _START.subn("end", name_key(column.name))
    return [column, *(each for each in survey.columns if found and name_key(each.name) == end)]


def offset_columns(survey: Survey) -> list[list[Column]]:
    return [both for column in survey.columns if (both := with_end(survey, column))[1:]]


def tagged_marks(text: Sequence[Column]) -> list[MarkColumns]:
    """Those that nearly every row has in its text, as `<e1>` and `<e2>`."""
    return [
        MarkColumns(index, ())
        for number in "12"
        for index, column in enumerate(text)
        if sum(f"</e{number}>" in text_of(cell).lower() for cell in column.values)
        > _MOSTLY * len(column.values)
    ][:2]


def placed(text: Sequence[Column], marks: Sequence[Sequence[Column]]) -> list[MarkColumns]:
    """Each mark is in the text that it fits best. Where two fit alike, they are in one each."""

    def home(number: int, columns: Sequence[Column]) -> int:
        usual = number if len(marks) == len(text) else 0
        return max(range(len(text)), key=lambda at: fit(text[at], columns) + 0.1 * (at == usual))

    return [MarkColumns(home(number, columns), columns) for number, columns in enumerate(marks)]


def fit(text: Column, columns: Sequence[Column]) -> float:
    """The share of the sampled rows in which the columns mark whole words of this text."""
    whole = 0
    for cell, *given in zip(text.cells, *(column.cells for column in columns), strict=True):
        try:
            written, start, end = _located(cell, given)
        except LeftOut:
            continue
        edges = (written[max(0, at - 1) : at + 1] for at in (start, end))
        whole += not any(len(edge) == 2 and edge.isalnum() for edge in edges)
    return whole / max(1, len(text.values))


def fits_well(text: Sequence[Column], marks: Sequence[MarkColumns]) -> bool:
    return all(fit(text[mark.text], mark.columns) >= _MOSTLY for mark in marks)


def focused(
    line: int,
    cells: Sequence[Cell],
    text: Sequence[Column],
    marks: Sequence[MarkColumns],
    notes: Notes,
) -> Focused:
    given = [cell_at(cells, column.index) for column in text]
    if not marks[0].columns:
        return _untagged(list(map(text_of, given)), marks)
    texts, found = list(map(_written, given)), []
    for mark in marks:
        where = [cell_at(cells, column.index) for column in mark.columns]
        found.append(Mark(mark.text, *_located(given[mark.text], where)[1:]))
        if _offsets(where) is None and occurrences(texts[mark.text], spelling(where[0]))[1:]:
            notes.remark("marked words are in their text twice or more; the first is taken", line)
    return Focused(texts, found)


def _written(cell: Cell) -> str:
    return text_of(list_of(cell) or cell)


def _offsets(where: Sequence[Cell]) -> list[str] | None:
    both = where if where[1:] else list_of(where[0])
    return None if both is None else [spelling(each).strip().removesuffix(".0") for each in both]


def _located(cell: Cell, where: Sequence[Cell]) -> tuple[str, int, int]:
    """Offsets count characters from 0, or words if the text is a list. The end is left out."""
    text, offsets, words = _written(cell), _offsets(where), list_of(cell)
    if any(map(is_blank, where)):
        raise LeftOut("a mark is blank")
    if offsets is None:
        if not (found := occurrences(text, spelling(where[0]))):
            raise LeftOut("the marked words are not in the text")
        return text, *found[0]
    if len(offsets) != 2 or not all(each.isdecimal() and len(each) < 12 for each in offsets):
        raise LeftOut("a mark is not a start and an end, counted from 0")
    start, end = map(int, offsets)
    if not start < end <= len(words or text):
        raise LeftOut("a mark is empty or runs past the end of the text")
    if words:
        starts = list(accumulate((len(spelling(word)) + 1 for word in words), initial=0))
        start, end = starts[start], starts[end] - 1
    if not text[start:end].strip():
        raise LeftOut("a mark covers no word")
    return text, start, end


def _untagged(texts: Sequence[str], marks: Sequence[MarkColumns]) -> Focused:
    edges = {}
    for index, text in enumerate(texts):
        removed = 0
        for tag in _TAG.finditer(text):
            edges[index, int(tag[2]), tag[1]] = tag.start() - removed
            removed += len(tag[0])
    found = [
        Mark(mark.text, *(edges.get((mark.text, number, slash), -1) for slash in ("", "/")))
        for number, mark in enumerate(marks, 1)
    ]
    if not all(0 <= mark.start < mark.end for mark in found):
        raise LeftOut("a mark's tags, such as <e1> and </e1>, are missing")
    return Focused([_TAG.sub("", text) for text in texts], found)
