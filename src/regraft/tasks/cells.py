"""What one cell holds: a text, a label, a number, or a list of them."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Sequence
from sys import intern
from typing import Any

from regraft.data.table import Cell, Unlabelled, is_blank

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,'’ ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_UNIT = re.compile(r"^[$€£¥] ?| ?[%$€£¥]$")
_SURROGATE = re.compile("[\ud800-\udfff]")
_QUOTED_ITEM = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_NUMPY_LIST = re.compile(rf"\[{_QUOTED_ITEM}(?:\s+{_QUOTED_ITEM})+\]")
_CHOICES = '{"choices":'  # How Label Studio writes several labels into a CSV cell.
_LONGEST_LITERAL = 200_000
TRUE = frozenset({"1", "1.0", "1,0", "true", "yes", "y", "x", "t"})
FALSE = frozenset({"0", "0.0", "0,0", "false", "no", "n", "f"})
OVERLONG = "more cells than columns; quote the cell that holds a separator"


class LeftOut(ValueError):
    """The row gives no example, for the reason in the message."""


def cell_at(cells: Sequence[Cell], index: int) -> Cell:
    return cells[index] if index < len(cells) else None


def present(cell: Cell) -> Cell:
    if isinstance(cell, Unlabelled):
        raise LeftOut(cell.reason)
    if is_blank(cell):
        raise LeftOut("no label")
    return cell


def spelling(cell: Cell) -> str:
    """A cell as text. Half of a surrogate pair, which JSON allows, would break any output."""
    if type(cell) is str:
        return cell if cell.isascii() else _SURROGATE.sub("\ufffd", cell)
    if cell is None or isinstance(cell, Unlabelled):
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell)


def text_of(cell: Cell) -> str:
    if isinstance(cell, list | tuple):
        return " ".join(map(spelling, cell))
    return spelling(cell)


def number_of(cell: Cell) -> float | None:
    """The finite number in a cell, with a decimal point or comma, or else None."""
    text = spelling(only_item(cell)).strip()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = _UNIT.sub("", text)
    if not _NUMBER.fullmatch(text):
        grouped = _GROUPED.fullmatch(text)
        if grouped is None:
            return None
        text = text.replace(grouped[1], "")
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def only_item(cell: Cell) -> Cell:
    return cell[0] if isinstance(cell, list | tuple) and len(cell) == 1 else cell


def list_of(cell: Cell) -> Sequence[Any] | None:
    """The items of a list, or of one written into a cell as JSON, Python or numpy writes it."""
    if isinstance(cell, list | tuple):
        return cell
    if not isinstance(cell, str):
        return None
    text = cell.strip()
    if text.startswith(_CHOICES):
        text = text[len(_CHOICES) : -1].strip()
    if text[:1] != "[" or text[-1] != "]":
        return None
    if _NUMPY_LIST.fullmatch(text):
        return [item[1:-1] for item in re.findall(_QUOTED_ITEM, text)]
    try:
        try:
            items = json.loads(text)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                items = ast.literal_eval(text[:_LONGEST_LITERAL])
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return items if isinstance(items, list) else None


def items_of(cell: Cell) -> Sequence[Any]:
    """The words or the tags of a sentence, from a list or from text with spaces between them."""
    items = list_of(cell)
    return spelling(cell).split() if items is None else items


def words_of(cell: Cell) -> tuple[str, ...]:
    words = items_of(cell)
    try:
        joined = "".join(words)
    except TypeError:
        return tuple(map(spelling, words))
    return tuple(map(intern, words if spelling(joined) == joined else map(spelling, words)))
