"""Text with spans by character offset, as words with tags and gold spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from sys import intern
from typing import Any, NamedTuple

from regraft.core.types import Span
from regraft.data.table import Notes
from regraft.metrics.spans import OUTSIDE
from regraft.tasks.cells import LeftOut, only_item, spelling
from regraft.text.words import split_words

_STARTS = ("start", "start_offset", "startOffset", "begin")
_ENDS = ("end", "end_offset", "endOffset")
_TYPES = ("label", "labels", "type", "entity", "tag", "entity_group")


class CharacterSpan(NamedTuple):
    start: int
    end: int
    types: tuple[str, ...]
    text: str | None = None
    """What the tool says that the span covers."""


class Tagged(NamedTuple):
    words: tuple[str, ...]
    tags: tuple[str, ...]
    spans: tuple[Span, ...]


def span_of(item: Any) -> CharacterSpan | None:
    """Read `[0, 4, "PER"]`, or an object with a start, an end and a label."""
    text = None
    if isinstance(item, dict):
        start, end, label = (
            next((item[key] for key in keys if item.get(key) is not None), None)
            for keys in (_STARTS, _ENDS, _TYPES)
        )
        text = item["text"] if isinstance(item.get("text"), str) else None
    elif isinstance(item, list | tuple) and len(item) == 3:
        start, end, label = item
    else:
        return None
    offsets = [spelling(start), spelling(end)]
    labels = label if isinstance(label, list) else [label]
    types = tuple(spelling(only_item(label)).strip() for label in labels)
    if not (all(o.isdecimal() and len(o) < 12 for o in offsets) and types and all(types)):
        return None
    return CharacterSpan(int(offsets[0]), int(offsets[1]), types, text)


def counts_in_utf16(texts: Sequence[tuple[str, Sequence[CharacterSpan]]]) -> bool:
    """Whether offsets count an emoji as two, as JavaScript does. The whole file has one rule."""
    evidence = 0
    for text, marks in texts:
        if marks and max(text, default="") > "\uffff":
            evidence += _fit(text, _from_utf16(text, marks)) - _fit(text, marks)
    return evidence > 0


def _fit(text: str, marks: Sequence[CharacterSpan]) -> int:
    words = split_words(text, "fine")
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    return sum(
        (mark.start in starts) + (mark.end in ends) + 4 * (text[mark.start : mark.end] == mark.text)
        for mark in marks
    )


def _from_utf16(text: str, marks: Sequence[CharacterSpan]) -> list[CharacterSpan]:
    units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))
    return [
        mark._replace(start=bisect_left(units, mark.start), end=bisect_left(units, mark.end))
        for mark in marks
    ]


def tag_text(
    text: str, marks: Sequence[CharacterSpan], utf16: bool, notes: Notes, line: int
) -> Tagged:
    """Split the text as `predict` will, and tag each word that a span touches."""
    if utf16 and max(text) > "\uffff":
        marks = _from_utf16(text, marks)
    words = split_words(text, "fine")
    if not words:
        raise LeftOut("no text")
    starts, ends = [start for start, _ in words], [end for _, end in words]
    placed: dict[Span, Span] = {}
    for mark in marks:
        start, end = _trimmed(text, mark)
        first, after = bisect_right(ends, start), bisect_left(starts, end)
        if first >= after:
            raise LeftOut("a span covers no word")
        exact = starts[first] >= start and ends[after - 1] <= end
        if not exact:
            notes.remark("a span starts or ends inside a word, and will count as missed", line)
        for span_type in mark.types:
            covered = (first, after, span_type)
            placed[covered if exact else (-1 - start, end, span_type)] = covered
    tags = [OUTSIDE] * len(words)
    for first, after, span_type in sorted(placed.values(), key=lambda s: (s[0] - s[1], s)):
        if any(tag != OUTSIDE for tag in tags[first:after]):
            notes.remark("spans overlap: the longest is learnt, and all are scored", line)
            continue
        tags[first:after] = [intern(f"I-{span_type}")] * (after - first)
        tags[first] = intern(f"B-{span_type}")
    spelled = tuple(intern(text[start:end]) for start, end in words)
    return Tagged(spelled, tuple(tags), tuple(sorted(placed)))


def _trimmed(text: str, mark: CharacterSpan) -> tuple[int, int]:
    if not mark.start < mark.end <= len(text):
        raise LeftOut("a span is empty or runs past the end of the text")
    covered = text[mark.start : mark.end]
    # Label Studio writes a line break in a span's text as a backslash and an n.
    if mark.text and covered.split() not in (
        mark.text.split(),
        mark.text.replace("\\n", "\n").split(),
    ):
        raise LeftOut("a span's offsets do not point at its text")
    start = mark.end - len(covered.lstrip())
    return start, max(start, mark.start + len(covered.rstrip()))


def marks_of(items: Sequence[Any]) -> list[CharacterSpan]:
    marks = []
    for item in items:
        if (mark := span_of(item)) is None:
            raise LeftOut("a span lacks a start, an end or a label")
        marks.append(mark)
    return marks
