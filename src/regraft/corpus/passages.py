"""The small unit in which running text flows, and what is noticed on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from regraft.core.wording import counted, listed
from regraft.corpus.sentences import safe_cut
from regraft.data.splits import Role
from regraft.data.table import Notes
from regraft.text.normal import normal_form

LONGEST_PASSAGE = 2000
_MOST_WARNINGS = 20


class Origin(NamedTuple):
    """What the passages of one stream have in common."""

    role: Role = "train"
    language: str | None = None
    code: str | None = None
    targets: tuple[str, ...] = ()
    """The languages of its translations."""


class Passage(NamedTuple):
    """A line, a paragraph or a part of a long one. End to end they make a document's text."""

    origin: Origin
    text: str
    """In normal form, unwrapped, and with no markup."""
    written: str
    """As the file has it."""
    opens: bool
    """It starts a document."""
    whole: bool = False
    """It is known to be no more than one sentence."""
    within: bool = False
    """It carries on the sentence of the passage before."""
    translations: tuple[str, ...] = ()


@dataclass
class Findings:
    """How files were read and what was amiss, each with the files that it holds for."""

    ways: Counter[str] = field(default_factory=Counter)
    problems: dict[str, dict[str, None]] = field(default_factory=dict)

    def warn(self, source: str, problem: str) -> None:
        self.problems.setdefault(problem, {})[source] = None

    def take(self, notes: Notes) -> None:
        for message in notes.messages():
            self.warn(notes.source, message.removeprefix(f"{notes.source}: "))

    def warnings(self) -> list[str]:
        found = [f"{listed(sources, 3)}: {problem}" for problem, sources in self.problems.items()]
        if (more := len(found) - _MOST_WARNINGS) > 0:
            found[_MOST_WARNINGS:] = [f"There are {counted(more, 'more warning')}."]
        return found


def _short_parts(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > LONGEST_PASSAGE:
        cut = start + safe_cut(text[start : start + LONGEST_PASSAGE])
        yield text[start:cut]
        start = cut
    yield text[start:]


def text_passages(origin: Origin, text: str, opens: bool, whole: bool) -> Iterable[Passage]:
    return (
        Passage(origin, normal_form(part), part, opens and not number, whole, number > 0)
        for number, part in enumerate(_short_parts(text))
    )


def parallel_passage(origin: Origin, sides: list[str], notes: Notes, line: int) -> list[Passage]:
    """One, or none if a side is blank."""
    source, *targets = texts = [normal_form(side.strip()) for side in sides]
    if all(texts):
        return [Passage(origin, source, sides[0], True, True, False, tuple(targets))]
    if any(texts):
        notes.leave_out("a side of the translation is blank", line)
    return []
