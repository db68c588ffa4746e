"""Where the header of a grid of cells is, if it has one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from regraft.data.lookahead import Lookahead
from regraft.data.table import (
    Cell,
    Hints,
    Notes,
    Row,
    Table,
    column_names,
    is_blank,
    name_key,
)

USUAL_NAMES = frozenset(
    {"text", "texts", "sentence", "sentence1", "sentence2", "premise", "hypothesis", "body"}
    | {"content", "message", "review", "comment", "tweet", "utterance", "description", "title"}
    | {"label", "labels", "class", "category", "target", "intent", "sentiment", "score", "topic"}
    | {"id", "index", "word", "words", "token", "tokens", "tag", "tags", "ner", "pos", "question"}
)
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ T-]*")
_SAMPLE_ROWS = 1000
_TITLE_ROWS = 20


def table_of_grid(rows: Iterator[Row], format: str, hints: Hints, notes: Notes) -> Table:
    """Name the columns of `rows`, passing over any title and leaving the data."""
    ahead = Lookahead(rows, hints.waiting, _SAMPLE_ROWS)
    filled = [row for row in ahead.sample if not all(map(is_blank, row[1]))]
    if not filled:
        raise notes.error("has no rows.")
    width = usual_width([cells for _, cells in filled])
    at = None if hints.header is False else _header_at(filled, width, hints, notes)
    if at is None:
        names = column_names([None] * width, notes)
        body: Iterator[Row] = iter(ahead)
        format += ", no header"
    else:
        header_line, header = filled[at]
        for line, _ in filled[:at]:
            notes.remark("text above the header was passed over", line)
        names = column_names(header, notes)
        if len(header) == width - 1 and _are_row_names([cells for _, cells in filled[at + 1 :]]):
            names = column_names([None, *header], notes)
        below = (row for row in ahead if row[0] > header_line)
        body = _without_repeats(below, header, notes)
    if len(names) > 1:
        body = (row for row in body if row[1])
    return Table(
        format=format,
        columns=names,
        rows=body,
        notes=notes,
        named=at is not None,
        waiting=ahead.waiting,
    )


def usual_width(rows: Sequence[Sequence[Cell]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _are_row_names(rows: Sequence[Sequence[Cell]]) -> bool:
    """R writes a header one cell short of its numbered rows."""
    numbers = {str(cells[0]) for cells in rows}
    full = len(set(map(len, rows))) == 1 and not any(is_blank(cells[-1]) for cells in rows)
    return full and len(numbers) == len(rows) and all(map(str.isdigit, numbers))


def _without_repeats(rows: Iterator[Row], header: Sequence[Cell], notes: Notes) -> Iterator[Row]:
    for row in rows:
        if row[1] == header and len(header) > 1:
            notes.leave_out("the header again", row[0])
        else:
            yield row


def _header_at(rows: Sequence[Row], width: int, hints: Hints, notes: Notes) -> int | None:
    grid = [["" if cell is None else str(cell).strip() for cell in cells] for _, cells in rows]
    expected = {name_key(name) for name in hints.names if not name.isdigit()}
    usual = median(sum(map(bool, cells)) for cells in grid)
    first_full = None
    for at, cells in enumerate(grid[:_TITLE_ROWS]):
        filled = sum(map(bool, cells))
        if filled == 1 and usual >= 2 and not (width == 2 and _names_one_of_two(cells, expected)):
            continue
        if first_full is None:
            first_full = at
        evidence = _evidence(cells, [row for row in grid[at + 1 :] if row != cells], expected)
        sparse = filled < usual - 1 or len(cells) < width
        if evidence > (2 if sparse or at > first_full else 0):
            if evidence < 2 and hints.header is None:
                notes.remark(
                    "a row was taken as the header; if it is data, use --no-header", rows[at][0]
                )
            return at
        if not sparse and not _is_set_apart(rows, at):
            break
    return (first_full or 0) if hints.header else None


def _names_one_of_two(cells: Sequence[str], expected: set[str]) -> bool:
    return len(cells) == 2 and name_key("".join(cells)) in expected | USUAL_NAMES


def _is_set_apart(rows: Sequence[Row], at: int) -> bool:
    """Whether a blank line follows soon, as it does a title."""
    near = rows[at : at + 5]
    return at < 4 and near[-1][0] - near[0][0] >= len(near)


def _evidence(cells: Sequence[str], body: Sequence[Sequence[str]], expected: set[str]) -> float:
    """Above 0 when `cells` look more like the names of the columns than like their values."""
    if len(cells) > 1 and [cell for cell in cells if cell] == [
        str(number) for number in range(len(cells) - (not cells[0]))
    ]:
        return 3  # The default names of a pandas frame.
    total = 0.0
    for index, cell in enumerate(cells[:100]):
        values = [row[index] for row in body if index < len(row) and row[index]]
        if cell:
            total += _column_evidence(cell, values, expected, alone=len(cells) == 1)
    return total


def _column_evidence(cell: str, values: list[str], expected: set[str], *, alone: bool) -> float:
    counts = Counter(values)
    key = name_key(cell)
    if (key in expected or key in USUAL_NAMES) and not counts[cell]:
        return 3
    if not values:
        return 0
    if sum(bool(_NUMBER.fullmatch(value)) for value in values) >= 0.9 * len(values):
        return -2 if _NUMBER.fullmatch(cell) else 2
    if counts[cell]:
        return -2
    repeated = 1 - sum(count == 1 for count in counts.values()) / len(values)
    if repeated > 0.5 and not alone:
        return 1.5 if repeated > 0.98 else repeated
    lengths = sorted(map(len, values))
    if len(cell.split()) <= 2 and len(cell) < lengths[len(lengths) // 50] and cell[-1] not in ".!?":
        return 0 if alone else 1
    return -1 if len(cell.split()) > 2 or len(cell) >= lengths[len(lengths) // 2] else 0
