"""Texts that come with more: options to choose from, or marks on the parts that matter."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from regraft.core.types import Input

_BLANK = re.compile(r"@placeholder|(?<!\w)_+(?!\w)")


class _Detailed(tuple[str, ...]):
    """Equal to another only if their details are too."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and super().__eq__(other) and vars(other) == vars(self)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((tuple(self), *vars(self).values()))

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (tuple(self), *vars(self).values())


class Choices(_Detailed):
    """A question, or a passage and a question, with its options."""

    options: tuple[str, ...]

    def __new__(cls, texts: Iterable[str], options: Iterable[str]) -> Self:
        choices = super().__new__(cls, texts)
        choices.options = tuple(options)
        return choices

    def pairs(self) -> list[Input]:
        """The first text with each option, which fills the question's blank or else follows it."""
        if not self[1:]:
            return [(self[0], option) for option in self.options]
        before, *after = _BLANK.split(self[1], maxsplit=1)
        if not after:
            before += " "
        return [(self[0], "".join([before, option, *after])) for option in self.options]


class Mark(NamedTuple):
    """The characters `start:end` of the first text, 0, or of the second."""

    text: int
    start: int
    end: int


class Focused(_Detailed):
    """A text or a pair, whose label is about one marked stretch or two."""

    marks: tuple[Mark, ...]

    def __new__(cls, texts: Iterable[str], marks: Iterable[Sequence[int]]) -> Self:
        focused = super().__new__(cls, texts)
        focused.marks = tuple(Mark(*mark) for mark in marks)
        return focused

    def side(self, text: int) -> "Focused":
        own = (mark._replace(text=0) for mark in self.marks if mark.text == text)
        return Focused([self[text]], own)


def details_of(item: Input) -> dict[str, Any]:
    """What JSON would lose of an input, and `with_details` puts back."""
    return vars(item) if isinstance(item, _Detailed) else {}


def with_details(texts: Iterable[str], details: Mapping[str, Any]) -> Input:
    if "options" in details:
        return Choices(texts, details["options"])
    return Focused(texts, details["marks"]) if "marks" in details else tuple(texts)


def spelled_out(item: Input) -> bytes:
    """For a digest."""
    return json.dumps([item, details] if (details := details_of(item)) else item).encode()
