"""A look at a table's columns, to learn what each could be."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain
from typing import Literal

from regraft.core.errors import suggestion
from regraft.core.wording import listed
from regraft.data.lookahead import Lookahead
from regraft.data.table import Cell, Row, Table, Unlabelled, is_blank, name_key, quoted
from regraft.tasks.cells import (
    FALSE,
    TRUE,
    LeftOut,
    cell_at,
    items_of,
    list_of,
    number_of,
    spelling,
)
from regraft.tasks.reading import ColumnRef
from regraft.tasks.tables.character_spans import span_of

Shape = Literal["empty", "prose", "category", "number", "id", "list", "spans", "nested"]

_SAMPLE_CELLS = 30_000
_SAMPLE_ROWS = 1000
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_CODES = re.compile(r"\d+(\s*[,;|]\s*\d+)*")


@dataclass(eq=False)
class Column:
    index: int
    name: str
    cells: list[Cell]
    """One from each sampled row."""

    @cached_property
    def key(self) -> str:
        """The name, loosely, and without the path that leads to it."""
        return name_key(self.name.rpartition(".")[2] or self.name)

    @cached_property
    def values(self) -> list[Cell]:
        return [c for c in self.cells if not is_blank(c) and not isinstance(c, Unlabelled)]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(spelling(value).strip() for value in self.values)

    @cached_property
    def vocabulary(self) -> Counter[str]:
        """The items of its lists, or the words of its texts."""
        return Counter(map(spelling, chain.from_iterable(map(items_of, self.values))))

    @cached_property
    def mean_words(self) -> float:
        starts = [text[:300] for text in self.counts]
        words = sum(len(text.split()) + len(_UNSPACED.findall(text)) / 2 for text in starts)
        return words / max(1, len(starts))

    @cached_property
    def shape(self) -> Shape:
        values, counts = self.values, self.counts
        if not values:
            return "empty"
        lists = [items for items in map(list_of, values) if items is not None]
        if len(lists) > len(values) / 2 or any(map(_is_list, values)):
            nested = [item for items in lists for item in items if isinstance(item, list | dict)]
            if not nested:
                return "list"
            return "spans" if sum(bool(span_of(i)) for i in nested) > len(nested) / 2 else "nested"
        if any(isinstance(value, date | dict) for value in values):
            return "nested"
        distinct = len(counts) / len(values)
        if self._share(text for text in counts if _DATE.match(text)) > 0.9:
            return "id"
        if self._share(text for text in counts if number_of(text) is not None) >= 0.9:
            whole = all(text.lstrip("-").isdigit() for text in counts)
            padded = any(len(text) > 2 and text[0] == "0" for text in counts)
            serial = distinct == 1 or (len(counts) > 50 and (padded or distinct > 0.9))
            return "id" if whole and serial and len(values) > 3 else "number"
        parts = {part.strip() for text in counts for part in re.split("[,;|]", text)}
        if len(parts) * 2 < len(counts) or all(_CODES.fullmatch(text) for text in counts):
            return "category"
        words = self.mean_words
        if (words >= 2.5 and distinct > 0.6) or (words >= 6 and distinct > 0.1) or words >= 12:
            return "prose"
        return "id" if distinct > 0.9 and len(values) > 3 else "category"

    @property
    def yes_or_no(self) -> bool:
        return all(value.casefold() in TRUE | FALSE for value in self.counts)

    def _share(self, texts: Iterable[str]) -> float:
        return sum(self.counts[text] for text in texts) / len(self.values)

    def shown(self) -> str:
        """The name and a few values, for a message."""
        counts = self.vocabulary if self.shape == "list" else self.counts
        examples = ", ".join(quoted(text, 20) for text, _ in counts.most_common(3))
        return f"{self.name} ({examples})" if examples else self.name


def _is_list(cell: Cell) -> bool:
    """Brackets in a few cells may be part of a text, but a list inside braces is no accident."""
    return list_of(cell) is not None and not (isinstance(cell, str) and cell.lstrip()[0] == "[")


class Survey:
    """A table with a sample of its rows. Files are often sorted by label, so the sample is drawn
    from all of them, unless they must be streamed. Sentences are, unless the `whole` is asked for.
    """

    def __init__(self, table: Table, *, streaming: bool = False, whole: bool = False) -> None:
        self.table = table
        self.notes = table.notes
        self.rows: Iterable[Row]
        self.waiting = table.waiting
        if streaming or (table.sentences and not whole):
            ahead = Lookahead(table.rows, table.waiting, _SAMPLE_ROWS // 2)
            self.held, self.rows, self.waiting = ahead.sample, ahead, ahead.waiting
        else:
            self.rows = self.held = list(table.rows)
        size = max(50, min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(table.columns))))
        sample = self.held if len(self.held) <= size else random.Random(0).sample(self.held, size)
        self.columns = [
            Column(index, name, [cell_at(cells, index) for _, cells in sample])
            for index, name in enumerate(table.columns)
        ]

    def named(self, name: str) -> Column | None:
        for matches in (
            lambda column: column.name == name,
            lambda column: name_key(column.name) == name_key(name),
            lambda column: name_key(column.name) == name_key(name.removeprefix("data.")),
            lambda column: column.key == name_key(name),
        ):
            found = list(filter(matches, self.columns))
            if len(found) == 1:
                return found[0]
        return None

    def find(self, reference: ColumnRef, flag: str) -> Column:
        """The column of that name, or else at that position."""
        name = str(reference).strip()
        if isinstance(reference, str) and (column := self.named(name)):
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        if name.isdecimal():
            hint = f" Positions run from 1 to {len(self.columns)}."
        elif self.table.named:
            hint = suggestion(name, self.table.columns)
        else:
            hint = " No header was found: give a position, or use --header."
        raise self.notes.error(
            f"{flag} {name!r} is not a column. The columns are {self.names()}.{hint}"
        )

    def names(self) -> str:
        return listed(self.table.columns, 30) if self.table.named else shown(self.columns)

    def is_overlong(self, cells: Sequence[Cell]) -> bool:
        """Whether a row has anything past the last column."""
        return not all(map(is_blank, cells[len(self.table.columns) :]))

    def leave_out(self, reason: LeftOut, line: int, cells: Sequence[Cell]) -> None:
        """A row that is all blank goes without a word."""
        if not all(map(is_blank, cells)):
            self.notes.leave_out(str(reason), line)

    def all_values(self, column: Column) -> Iterable[Cell]:
        """The column's cells in every row that is held, not only in the sample."""
        index = column.index
        return (cells[index] for _, cells in self.held if index < len(cells))


def shown(columns: Sequence[Column]) -> str:
    return listed((column.shown() for column in columns), 12)
