"""A table with the names that its file lacks, or with part of a column's cells removed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from regraft.core.errors import suggestion
from regraft.core.wording import counted, listed
from regraft.data.table import Row, Table

GAP = "..."


def reshaped(table: Table, columns: Sequence[str], trim: Mapping[str, str]) -> Table:
    if columns and not table.named:
        names = [name for name in columns if name != GAP]
        table = replace(table, columns=names, named=True, rows=_named(table, columns))
    for column, pattern in trim.items():
        if column not in table.columns:
            raise table.notes.error(
                f"has no column {column!r} to trim: {listed(table.columns)}."
                + suggestion(column, table.columns)
            )
        rows = _trimmed(table.rows, table.columns.index(column), re.compile(pattern))
        table = replace(table, rows=rows)
    return table


def _named(table: Table, columns: Sequence[str]) -> Iterator[Row]:
    if GAP not in columns:
        yield from table.rows
        return
    first, wanted = columns.index(GAP), len(columns) - 1
    for line, cells in table.rows:
        if len(cells) < wanted and any(cells):
            raise table.notes.error(f"has {counted(len(cells), 'cell')}, not {wanted}.", line)
        yield line, [*cells[:first], *cells[len(cells) - wanted + first :]]


def _trimmed(rows: Iterator[Row], index: int, pattern: re.Pattern[str]) -> Iterator[Row]:
    for line, cells in rows:
        if index < len(cells) and isinstance(cells[index], str):
            cells = [*cells[:index], pattern.sub("", cells[index]), *cells[index + 1 :]]
        yield line, cells
