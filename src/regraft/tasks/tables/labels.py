"""A row's label cells as its target, in the user's own spelling."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from sys import intern

from regraft.core.types import LabelValue, Target
from regraft.data.table import NOTHING_MARKED, Cell, quoted
from regraft.tasks.cells import (
    FALSE,
    TRUE,
    LeftOut,
    cell_at,
    items_of,
    list_of,
    number_of,
    present,
    spelling,
)
from regraft.tasks.tables.kinds import DELIMITERS, find_delimiter, is_indicator_list, thousands_mark
from regraft.tasks.tables.layout import Layout
from regraft.tasks.tables.survey import Column, Survey

TargetReader = Callable[[Sequence[Cell]], Target]


class Spellings:
    """One spelling for each label across all splits. Only outer spaces and the encoding of
    accents, which nobody can see, are evened out.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.values: dict[str, LabelValue] = {}
        self.evened: dict[str, str] = {}
        """Spellings that were taken for another."""
        self._by_form = {unicodedata.normalize("NFC", label): label for label in known}
        self._by_text: dict[str, str] = {}

    def __contains__(self, label: str) -> bool:
        return unicodedata.normalize("NFC", label) in self._by_form

    def of(self, cell: Cell) -> str:
        text = cell if type(cell) is str else spelling(cell)
        label = self._by_text.get(text)
        if label is None:
            stripped = intern(spelling(text).strip())
            label = self._by_form.setdefault(unicodedata.normalize("NFC", stripped), stripped)
            self._by_text[text] = label
            if label and label != text:
                self.evened[text] = label
            if isinstance(cell, bool | int | float):
                self.values[label] = cell
        return label

    def of_each(self, cells: Sequence[Cell]) -> tuple[str, ...]:
        try:
            return tuple(map(self._by_text.__getitem__, cells))
        except (KeyError, TypeError):
            return tuple(map(self.of, cells))


def target_reader(
    survey: Survey, layout: Layout, spellings: Spellings, names: Sequence[str]
) -> TargetReader:
    """`names` are those of the label columns in the training data."""
    if len(layout.label) > 1:
        same = len(names) == len(layout.label)
        return _flags(layout.label, names if same else [column.name for column in layout.label])
    column = layout.label[0]
    index = column.index
    if layout.kind == "number":
        mark = thousands_mark(survey, column)
        return lambda cells: _number(present(cell_at(cells, index)), mark)
    if layout.kind == "similarity":
        return lambda cells: _likeness(present(cell_at(cells, index)), layout.positive)
    if layout.kind == "retrieval":
        return lambda cells: _documents(present(cell_at(cells, index)))
    if layout.kind == "multilabel" and is_indicator_list(column):
        survey.notes.say("the lists of 0 and 1 are read as labels named by position, from 1.")
        return lambda cells: _ones(present(cell_at(cells, index)))
    if layout.kind == "multilabel":
        return _several(survey, column, spellings)
    if layout.kind == "class":
        listed = column.shape == "list"
        return lambda cells: _one(present(cell_at(cells, index)), spellings, listed)
    return lambda cells: spellings.of_each(items_of(present(cell_at(cells, index))))


def _one(cell: Cell, spellings: Spellings, listed: bool) -> str:
    if (listed or type(cell) is not str) and (items := list_of(cell)) is not None:
        if len(items) > 1:
            raise LeftOut("several labels where one is expected; see --kind multilabel")
        cell = present(items[0] if items else None)
    return spellings.of(cell)


def _number(cell: Cell, thousands: str | None) -> float:
    number = number_of(cell.replace(thousands, "") if thousands and type(cell) is str else cell)
    if number is None:
        raise LeftOut("the label is not a number")
    return number


def _likeness(cell: Cell, positive: str | None) -> float:
    label = spelling(cell).strip()
    if positive is not None:
        return float(label == positive)
    if label.casefold() in TRUE | FALSE:
        return float(label.casefold() in TRUE)
    return _number(cell, None)


def _documents(cell: Cell) -> tuple[str, ...]:
    items = cell if isinstance(cell, list | tuple) else [cell]
    if not (texts := tuple(text for item in items if (text := spelling(item).strip()))):
        raise LeftOut("no label")
    return texts


def _ones(cell: Cell) -> tuple[str, ...]:
    marks = [spelling(item) for item in items_of(cell)]
    if not TRUE.union(FALSE).issuperset(marks):
        raise LeftOut("the list holds more than 0 and 1")
    return tuple(sorted(str(position) for position, mark in enumerate(marks, 1) if mark in TRUE))


def _several(survey: Survey, column: Column, spellings: Spellings) -> TargetReader:
    texts = {cell.strip() for cell in survey.all_values(column) if isinstance(cell, str)}
    mark = find_delimiter(texts) or next(
        (mark for mark in DELIMITERS if any(mark in text for text in texts)),
        find_delimiter(texts, " /+"),
    )

    def read(cells: Sequence[Cell]) -> Target:
        cell = cell_at(cells, column.index)
        items = [] if cell is NOTHING_MARKED else list_of(present(cell))
        if items is None:
            whole = mark is None or not isinstance(cell, str) or cell.strip() in spellings
            items = [cell] if whole else [part.strip() for part in cell.split(mark)]
        return tuple(sorted(set(spellings.of_each(items)) - {""}))

    return read


def _flags(columns: Sequence[Column], names: Sequence[str]) -> TargetReader:
    """0/1 columns. Where only the ones are filled in, a blank is a zero."""
    has_zeros = any(value.casefold() in FALSE for column in columns for value in column.counts)
    named = sorted(zip(names, (column.index for column in columns), strict=True))

    def read(cells: Sequence[Cell]) -> Target:
        marks = {name: spelling(cell_at(cells, at)).strip().casefold() for name, at in named}
        for name, mark in marks.items():
            if mark and mark not in TRUE and mark not in FALSE:
                raise LeftOut(f"{quoted(name)} is neither 0 nor 1")
        if has_zeros and not any(marks.values()):
            raise LeftOut("no label")
        return tuple(name for name, mark in marks.items() if mark in TRUE)

    return read
