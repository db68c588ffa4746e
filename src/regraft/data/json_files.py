"""JSON Lines, and JSON in the shapes that tables are saved in."""

import json
import re
from collections.abc import Iterator
from typing import Any

from regraft.core.wording import listed
from regraft.data.records import Record, records_of_columns, table_of_records, too_deep
from regraft.data.table import Hints, Notes, Table
from regraft.data.text import Text

SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:|\s*\[\s*\[\s*"')
_SPACE = re.compile(r"[\s\x1a]*")
# NaN is how Python's own tools write a missing value. People type tabs inside strings.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None, strict=False)


def looks_like_json(text: Text) -> bool:
    return bool(_OPENING.match("".join(text.opening[:50])))


def read_json(text: Text, hints: Hints) -> Table:
    filled = [line for line in text.opening if line.strip()]
    if filled and _is_first_of_lines(filled[0], alone=len(filled) == 1, paused=text.paused):
        records, format = _lines(text), "JSON Lines"
    else:
        records, format = _document(text.read(), text.suffix, text.notes), "JSON"
    return table_of_records(records, text.described(format), hints, text.notes)


def read_value(text: Text) -> Any:
    content = text.read()
    value, end = _decode(content, _skip(content, 0), text.notes)
    if _skip(content, end) < len(content):
        raise text.notes.error("holds more than one JSON value. Name it alone, as one file.")
    return value


def _is_first_of_lines(line: str, *, alone: bool, paused: bool) -> bool:
    """An only line is a document, unless it is one sentence or more lines may be on their way."""
    try:
        value = _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    if not alone or not isinstance(value, dict):
        return not alone
    words = value.get("tokens", value.get("words"))
    sentence = isinstance(words, list) and all(isinstance(word, str) for word in words)
    return sentence or (paused and (isinstance(value.get("text"), str) or not _holders(value)))


def _holders(whole: dict[str, Any]) -> list[str]:
    """The keys that hold lists of records."""
    return [
        name
        for name, value in whole.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]


def _decode(content: str, start: int, notes: Notes, first_line: int = 1) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(content, start)
    except json.JSONDecodeError as error:
        raise notes.error(
            f"is not valid JSON at column {error.colno} ({error.msg.removesuffix(' at')}). "
            "Mend it, or export the file again if it is cut off.",
            first_line + error.lineno - 1,
        ) from error
    except ValueError as error:
        raise notes.error("holds a number too long to read. Put it in quotes.") from error
    except RecursionError:
        raise too_deep(notes, first_line + content.count("\n", 0, start)) from None


def _skip(content: str, position: int) -> int:
    space = _SPACE.match(content, position)
    return space.end() if space else position


def _lines(text: Text) -> Iterator[Record]:
    for number, line in enumerate(text.lines(), 1):
        line = line.strip()
        position = 0
        while position < len(line):
            record, position = _decode(line, position, text.notes, number)
            yield number, record
            if position < len(line):
                position = _skip(line, position + (line[position] == ","))


def _document(content: str, suffix: str, notes: Notes) -> Iterator[Record]:
    start = _skip(content, 0)
    if content.startswith("[", start):
        return _items(content, start + 1, notes, closed=True)
    value, end = _decode(content, start, notes)
    if _skip(content, end) < len(content) or suffix in SUFFIXES[1:] or not isinstance(value, dict):
        return _items(content, start, notes, closed=False)
    notes.unit = "record"
    return _unwrapped(value, notes)


def _items(content: str, position: int, notes: Notes, *, closed: bool) -> Iterator[Record]:
    """Values one after another, up to a `]` if `closed`, each with the line that it starts on."""
    line, counted_to = 1, 0
    while True:
        position = _skip(content, position)
        line += content.count("\n", counted_to, position)
        counted_to = position
        if closed and content.startswith("]", position):
            if _skip(content, position + 1) < len(content):
                raise notes.error("has more after the end of its list. Make it one list.", line)
            return
        if not closed and position == len(content):
            return
        record, position = _decode(content, position, notes)
        yield line, record
        position = _skip(content, position)
        position += content.startswith(",", position)


def _unwrapped(whole: dict[str, Any], notes: Notes) -> Iterator[Record]:
    """The records in one object: under a key, by id, or column by column."""
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        names = list(map(str, whole["columns"]))
        rows = (row if isinstance(row, list) else [row] for row in whole["data"])
        return enumerate((dict(zip(names, row, strict=False)) for row in rows), 1)
    holders = _holders(whole)
    if "text" in whole and isinstance(whole["text"], str):
        return iter([(1, whole)])
    if len(holders) == 1:
        return enumerate(whole[holders[0]], 1)
    if holders:
        raise notes.error(f"holds several lists ({listed(holders)}). Save each as its own file.")
    if values and all(isinstance(value, list) for value in values):
        return records_of_columns(whole, notes)
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdigit() for key in values[0]):
            return enumerate(values, 1)
        by_row = ({name: column.get(row) for name, column in whole.items()} for row in values[0])
        return enumerate(by_row, 1)
    return iter([(1, whole)])
