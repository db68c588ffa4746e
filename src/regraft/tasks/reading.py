"""What a user may say about their data, and what a saved model remembers of it."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack

from regraft.core.asking import NOTHING_ASKED, Asking
from regraft.core.errors import InputError, require_choice, suggestion
from regraft.core.types import KINDS, WORD_KINDS, Kind, LabelValue, WordRule
from regraft.data.delimited import SEPARATORS
from regraft.data.formats import FORMATS
from regraft.data.table import Hints
from regraft.metrics.names import TITLES
from regraft.tasks.cells import spelling

ColumnRef = str | int
"""A column's name, or its position from 1."""

_SEPARATOR_NAMES = {name: mark for mark, name in SEPARATORS.items()} | {r"\t": "\t", "space": " "}
_FORMAT_NAMES = {"tsv": "csv", "jsonl": "json", "conllu": "conll", "conllulex": "conll"}
_FORMAT_NAMES |= {"ptb": "brackets", "mrg": "brackets", "corefud": "conll"}
_REPEATABLE = {"text": "text", "label": "label", "slice": "slices"}
_REPEATABLE |= {"option": "options", "mark": "marks"}


class ReadingOptions(TypedDict, total=False):
    """How to read data. Whatever is left out, or None, is inferred."""

    text: ColumnRef | Sequence[ColumnRef] | None
    label: ColumnRef | Sequence[ColumnRef] | None
    option: ColumnRef | Sequence[ColumnRef] | None
    mark: ColumnRef | Sequence[ColumnRef] | None
    kind: str | None
    task: str | Sequence[str] | None
    metric: str | None
    positive: LabelValue | None
    slice: ColumnRef | Sequence[ColumnRef] | None
    group: ColumnRef | None
    time: ColumnRef | None
    sheet: str | int | None
    format: str | None
    separator: str | None
    encoding: str | None
    header: bool | None
    quoting: bool | None


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What a saved model remembers of the data that it was fitted on."""

    kind: Kind
    metric: str
    text: tuple[str, ...]
    label: tuple[str, ...]
    labels: tuple[str, ...]
    positive: str | None = None
    word_rule: WordRule = "plain"
    derived: str | None = None
    asking: Asking = NOTHING_ASKED

    @property
    def word_level(self) -> bool:
        return self.kind in WORD_KINDS


@dataclass(frozen=True, kw_only=True)
class Reading:
    text: tuple[ColumnRef, ...] = ()
    label: tuple[ColumnRef, ...] = ()
    options: tuple[ColumnRef, ...] = ()
    marks: tuple[ColumnRef, ...] = ()
    kind: Kind | None = None
    task: str | None = None
    """The name of a rule, which makes the labels out of a corpus."""
    metric: str | None = None
    positive: str | None = None
    slices: tuple[ColumnRef, ...] = ()
    group: ColumnRef | None = None
    time: ColumnRef | None = None
    sheet: str | int | None = None
    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    quoting: bool | None = None

    def __post_init__(self) -> None:
        if len(self.text) > 2:
            raise InputError(f"--text names one column, or two for a pair, not {len(self.text)}.")
        for flag, value, known in (
            ("--kind", self.kind, KINDS),
            ("--metric", self.metric, TITLES),
            ("--format", self.format, FORMATS),
        ):
            if value is not None:
                require_choice(flag, value, known)
        if self.options and (self.marks or self.kind not in (None, "choice")):
            raise InputError("--option is for --kind choice, which takes no --mark.")
        if self.task and self.label:
            raise InputError(f"--task {self.task} makes its own labels. Leave out --label.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            names = ", ".join(SEPARATORS.values())
            raise InputError(f"--separator {self.separator!r} must be one character, or {names}.")

    @classmethod
    def of(cls, **options: Unpack[ReadingOptions]) -> Self:
        known = ReadingOptions.__annotations__
        for name in options.keys() - known.keys():
            raise TypeError(f"unexpected keyword argument {name!r}.{suggestion(name, known)}")
        given: dict[str, Any] = {k: value for k, value in options.items() if value is not None}
        for option, field in _REPEATABLE.items():
            given[field] = _several(given.pop(option, ()))
        for option, normalise in (
            ("kind", lambda kind: kind.lower().replace("-", "").replace("_", "")),
            ("task", _one_task),
            ("metric", lambda metric: metric.lower().replace("-", "_")),
            ("format", lambda name: _FORMAT_NAMES.get(name.lower(), name.lower())),
            ("separator", lambda mark: _SEPARATOR_NAMES.get(mark, mark)),
            ("encoding", _encoding),
            ("positive", spelling),
        ):
            if option in given:
                given[option] = normalise(given[option])
        return cls(**given)

    def hints(self, like: Schema | None = None) -> Hints:
        """What helps a reader, given the training data if this source is to be `like` it."""
        asked = (*self.options, *self.marks, *(like.asking.columns if like else ()))
        columns = (*self.text, *self.label, *asked, *self.slices, self.group, self.time)
        names = [column for column in columns if isinstance(column, str)]
        kind = like.kind if like else self.kind
        return Hints(
            format=self.format,
            separator=self.separator,
            encoding=self.encoding,
            header=self.header,
            quoting=self.quoting,
            sheet=self.sheet,
            names=(*names, *like.text, *like.label) if like else tuple(names),
            words=True if self.task else None if kind is None else kind in WORD_KINDS,
        )


INFERRED = Reading()
"""Nothing is said, so all is inferred."""


def _several(columns: ColumnRef | Iterable[ColumnRef]) -> tuple[ColumnRef, ...]:
    return (columns,) if isinstance(columns, str | int) else tuple(dict.fromkeys(columns))


def _one_task(names: str | Sequence[str]) -> str | None:
    tasks = [str(name).lower().replace("_", "-") for name in _several(names)]
    if tasks[1:]:
        raise InputError("only `regraft probe` takes --task more than once.")
    return next(iter(tasks), None)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {name!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(name).name
