"""What every reader returns: named columns, a stream of rows, and what was noticed."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from regraft.core.errors import InputError
from regraft.core.types import Kind
from regraft.core.wording import counted, listed
from regraft.data import limits
from regraft.data.lookahead import Waiting, never

Cell = Any
"""Text, or whatever a typed source holds: None, a number, a date, a list."""

Row = tuple[int, Sequence[Cell]]
"""Where the row starts, from 1, and its cells, which may be fewer or more than the columns."""

_PLACES_SHOWN = 10


@dataclass(frozen=True)
class Unlabelled:
    """Stands in a label's cell when an annotation tool says why there is none."""

    reason: str


NOTHING_MARKED = Unlabelled("the annotator marked nothing")
"""No class, but a true answer where there may be no spans or no labels."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the caller knows of a source. None leaves it to the reader."""

    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    quoting: bool | None = None
    sheet: str | int | None = None
    names: tuple[str, ...] = ()
    """Columns that are expected: they give a header away, and may be paths into JSON."""
    words: bool | None = None
    """Whether sentences of words are expected."""
    plain: bool = False
    """Take text of no evident format as one text a line."""
    streaming: bool = False
    """Read a pipe as it comes, judging it by its start."""
    waiting: Waiting = never
    verbatim: bool = False
    """Leave records nested as they are."""


@dataclass
class Notes:
    """What was noticed in one source, with the places gathered under each remark."""

    source: str
    unit: str = "line"
    general: list[str] = field(default_factory=list)
    remarks: dict[str, list[int]] = field(default_factory=dict)
    left_out: dict[str, list[int]] = field(default_factory=dict)

    def say(self, message: str) -> None:
        if message not in self.general:
            self.general.append(message)

    def remark(self, message: str, line: int) -> None:
        self.remarks.setdefault(message, []).append(line)

    def leave_out(self, reason: str, line: int) -> None:
        self.left_out.setdefault(reason, []).append(line)

    def error(self, message: str, line: int | None = None) -> InputError:
        if line is None or self.unit == "line":
            return InputError(message, file=self.source, line=line)
        return InputError(message, file=f"{self.source}, {self.unit} {line}")

    def places(self, lines: Sequence[int]) -> str:
        lines = sorted(set(lines))
        unit = self.unit if len(lines) == 1 else f"{self.unit}s"
        return f"{unit} {listed(map(str, lines), _PLACES_SHOWN)}"

    def messages(self) -> list[str]:
        found = [
            *self.general,
            *(
                f"{counted(len(lines), 'row')} left out: {reason} ({self.places(lines)})."
                for reason, lines in self.left_out.items()
            ),
            *(f"{remark} ({self.places(lines)})." for remark, lines in self.remarks.items()),
        ]
        return [f"{self.source}: {message}" for message in found]


@dataclass(frozen=True, kw_only=True)
class Stated:
    """What a published layout says of its columns. The user's flags come first."""

    kind: Kind
    label: str
    text: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    metric: str | None = None
    group: str | None = None
    sets: str | None = None
    """Rows that share a value here are also scored as one, as the answers to a question are."""


@dataclass(kw_only=True)
class Table:
    format: str
    """How the source was read, in a few words."""
    columns: list[str]
    """Grows as the rows are read, when a later record brings a new field."""
    rows: Iterator[Row]
    notes: Notes
    named: bool = True
    """False when the columns are known by position alone, as "1", "2" and so on."""
    separator: str | None = None
    sentences: bool = False
    """Each row is a sentence from a file with a word a line, and its cells are tuples."""
    lines: Callable[[], Iterable[str]] = tuple
    """Reads such a file again, as it is written."""
    vouched: bool = False
    """The source tells a text with nothing to mark from one that nobody annotated."""
    waiting: Waiting = never
    for_rules: bool = False
    """A linguistic corpus, whose columns are there for a rule to make a task of."""
    unit: str = "sentence"
    """What a row of words is."""
    stated: Stated | None = None

    @classmethod
    def of_corpus(cls, format: str, columns: list[str], rows: Iterator[Row], notes: Notes) -> Self:
        return cls(
            format=format, columns=columns, rows=rows, notes=notes, sentences=True, for_rules=True
        )


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or accent encoding."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def column_names(cells: Iterable[Cell], notes: Notes) -> list[str]:
    """A distinct name for each header cell. An unnamed column goes by its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        check_width(position, notes)
        name = str(position) if is_blank(cell) else str(cell).strip()
        while name in names:
            notes.say(f"two columns are named {name!r}; the name means the first.")
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def check_width(columns: int, notes: Notes) -> None:
    if columns > limits.COLUMNS:
        raise notes.error(f"has more than {limits.COLUMNS:,} columns. Keep those that are needed.")


def quoted(text: object, most: int = 60) -> str:
    text = str(text)
    return repr(text if len(text) <= most else f"{text[:most]}…")
