"""Rows to a file, in the format that its name asks for. Text never becomes a formula."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, time
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError
from regraft.core.extras import import_extra
from regraft.data.table import Cell

Rows = Iterable[Sequence[Cell]]
Writer = Callable[[Path, Sequence[str], Rows], None]

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]\s*\S")
_SIGNED_NUMBER = re.compile(r"\s*[-+]\d*[.,]?\d+([eE][-+]?\d+)?\s*")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767


def writer_for(path: Path) -> Writer:
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"a table's name must end in one of {', '.join(_WRITERS)}.", file=path)
    if suffix == ".parquet":
        import_extra("pyarrow", "parquet", str(path))
    return _WRITERS[suffix]


def _text(cell: Cell) -> str:
    if isinstance(cell, list | tuple | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _encodable(cell: Cell) -> str:
    return _text(cell).encode("utf-8", "backslashreplace").decode()


def _inert(cell: Cell) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    text = _text(cell)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _write_delimited(path: Path, names: Sequence[str], rows: Rows, *, separator: str) -> None:
    # Without the byte order mark, Excel reads a CSV file in the local code page.
    encoding = "utf-8-sig" if separator == "," else "utf-8"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(map(_inert, row) for row in chain([names], rows))


def _write_json_lines(path: Path, names: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in rows:
            record = dict(zip(names, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def _write_excel(path: Path, names: Sequence[str], rows: Rows) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for number, row in enumerate(chain([names], rows)):
            longest = max((len(_text(cell)) for cell in row), default=0)
            if number >= _SHEET_ROWS or len(row) > _SHEET_COLUMNS or longest > _SHEET_CHARACTERS:
                raise InputError(
                    f"row {number + 1:,} does not fit Excel, which holds {_SHEET_ROWS:,} rows "
                    f"and {_SHEET_CHARACTERS:,} characters in a cell. Write CSV instead."
                )
            for column, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(number, column, cell)
                elif isinstance(cell, int | float) and abs(cell) < 1e15 and math.isfinite(cell):
                    sheet.write_number(number, column, cell)
                elif (isinstance(cell, date) and cell.year >= 1900) or isinstance(cell, time):
                    sheet.write_datetime(number, column, cell, moment)
                elif cell is not None:
                    sheet.write_string(number, column, _encodable(cell))


def _write_parquet(path: Path, names: Sequence[str], rows: Rows) -> None:
    import pyarrow
    import pyarrow.parquet

    def array(cells: Sequence[Cell]) -> Any:
        try:
            return pyarrow.array(cells)
        except (pyarrow.ArrowException, OverflowError, UnicodeError):  # Mixed types.
            return pyarrow.array([None if cell is None else _encodable(cell) for cell in cells])

    columns = list(zip(*rows, strict=True)) or [() for _ in names]
    pyarrow.parquet.write_table(pyarrow.table(list(map(array, columns)), list(names)), path)


_WRITERS: dict[str, Writer] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
}
