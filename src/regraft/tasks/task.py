"""A task: labelled examples, what kind of answer they want, and how it is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from regraft.core.asking import NOTHING_ASKED, Asking
from regraft.core.documents import Documents
from regraft.core.results import Provenance
from regraft.core.types import (
    POINTING_KINDS,
    WORD_KINDS,
    Input,
    Kind,
    LabelValue,
    Span,
    Target,
    WordRule,
)
from regraft.text.layouts import Layout


@dataclass(frozen=True, kw_only=True)
class Examples:
    """The examples of one source, as parallel lists."""

    source: str
    """The file as the user named it, or a few words for a table in memory."""
    inputs: list[Input]
    targets: list[Target]
    lines: list[int]
    """Where each example starts in its source, from 1."""
    unit: str = "line"
    """What those count: also rows, records, questions or a folder's files."""
    slices: dict[str, list[str]] = field(default_factory=dict)
    """The columns that scores are to be broken down by."""
    groups: list[str] | None = None
    """Examples that share a non-blank value stay in one split."""
    times: list[float] | None = None
    """Larger is newer. The newest examples are held out."""
    spans: list[tuple[Span, ...]] | None = None
    """The gold spans, where tags cannot hold them all. One off the word edges starts below 0.

    For answers in a passage, the characters that each is.
    """
    grades: list[dict[str, int]] | None = None
    """For a query, how relevant each of its documents is, by id."""
    sets: list[str] | None = None
    """Examples that share a value are also scored as one."""
    ids: list[Any] | None = None
    """What a benchmark's files call each example."""
    format: str = ""
    """How the source was read, in a few words."""
    left_out: dict[str, list[int]] = field(default_factory=dict)
    """The lines of the rows that gave no example, by reason."""

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, rows: Sequence[int]) -> Self:
        def pick(values: list[Any]) -> list[Any]:
            return [values[row] for row in rows]

        return replace(
            self,
            inputs=pick(self.inputs),
            targets=pick(self.targets),
            lines=pick(self.lines),
            slices={name: pick(values) for name, values in self.slices.items()},
            groups=self.groups and pick(self.groups),
            times=self.times and pick(self.times),
            spans=self.spans and pick(self.spans),
            grades=self.grades and pick(self.grades),
            sets=self.sets and pick(self.sets),
            ids=self.ids and pick(self.ids),
        )


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    kind: Kind
    metric: str
    text: tuple[str, ...]
    """The names of the input columns."""
    label: tuple[str, ...]
    """The name of the label column, of each 0/1 column, or of a tree's heads and relations."""
    train: Examples
    dev: Examples | None = None
    tests: dict[str, Examples] = field(default_factory=dict)
    positive: str | None = None
    """The class that the `f1` metric is about."""
    label_values: dict[str, LabelValue] = field(default_factory=dict)
    """The labels that were not strings in the data, by their spelling as strings."""
    word_rule: WordRule = "plain"
    warnings: tuple[str, ...] = ()
    derived: str | None = None
    """The linguistic task, such as `syntax-arc`, by whose rule the files gave these examples."""
    attaches: bool = False
    """Whether pairs are (child, head), labelled `positive` if they are an arc."""
    asking: Asking = NOTHING_ASKED
    documents: Documents | None = None
    corpus: Provenance | None = None

    @property
    def parts(self) -> list[Examples]:
        """The training examples, any for dev, and then each test set."""
        return [self.train, *([self.dev] if self.dev else []), *self.tests.values()]

    def with_each_part(self, change: Callable[[Examples], Examples]) -> Self:
        return replace(
            self,
            train=change(self.train),
            dev=self.dev and change(self.dev),
            tests={name: change(each) for name, each in self.tests.items()},
        )

    @property
    def word_level(self) -> bool:
        return self.kind in WORD_KINDS

    @property
    def paired(self) -> bool:
        """Whether it has pairs of texts to compare. Each option makes one."""
        if self.kind in POINTING_KINDS:
            return self.kind == "choice"
        return not self.word_level and len(self.text) == 2

    @property
    def marks(self) -> tuple[int, ...]:
        """Which text each mark is in."""
        return tuple(mark.text for mark in self.asking.marks)

    @property
    def layouts(self) -> list[Layout]:
        """The ways in which an encoder can read it."""
        if self.kind == "similarity":
            return ["apart"]
        if self.paired:
            return ["joined", "apart"] if self.marks in ((), (0, 1)) else ["joined"]
        return ["words" if self.word_level else "passage" if self.kind == "answer" else "text"]
