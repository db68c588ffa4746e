"""One example a line: bare text, fastText's `__label__` lines, or a label and then the text."""

import re
from collections.abc import Iterator

from regraft.data.table import Hints, Row, Table
from regraft.data.text import Text

_PREFIX = "__label__"
_MARKED = re.compile(rf"(?:^|[ \t]+){_PREFIX}(\S+)")
_CODE = re.compile(r"[-+]?\d+(\.\d+)?|[A-Z]{2,}([:_-]\S+)?")


def read_lines(text: Text, hints: Hints) -> Table:
    rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(text.lines(), 1))
    format = text.described("one text a line")
    return Table(
        format=format, columns=["text"], rows=rows, notes=text.notes, waiting=hints.waiting
    )


def looks_like_fasttext(text: Text) -> bool:
    filled = [line for line in text.opening if line.strip()]
    return sum(bool(_MARKED.search(line)) for line in filled) > len(filled) / 2


def looks_label_first(text: Text) -> bool:
    parts = [line.split(None, 1) for line in text.opening if line.strip()]
    if not parts or not all(_CODE.fullmatch(part[0]) for part in parts):
        return False
    worded = sum(len(part) == 2 for part in parts)
    return worded > 0.9 * len(parts) and len({part[0] for part in parts}) <= len(parts) / 2


def read_fasttext(text: Text, hints: Hints) -> Table:
    marked = any(_PREFIX in line for line in text.opening)
    return Table(
        format=text.described("fastText" if marked else "a label, then the text"),
        columns=["label", "text"],
        rows=_marked_rows(text) if marked else _label_first_rows(text),
        notes=text.notes,
        waiting=hints.waiting,
    )


def _marked_rows(text: Text) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        yield number, [_MARKED.findall(line) or None, _MARKED.sub("", line).strip()]


def _label_first_rows(text: Text) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        yield number, line.rstrip("\r\n").split(None, 1)
