"""Workbooks: .xlsx, .xls, .xlsb and .ods."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from regraft.core.errors import InputError, suggestion
from regraft.core.wording import listed
from regraft.data import limits
from regraft.data.headers import table_of_grid
from regraft.data.streams import Stream, check_size
from regraft.data.table import Cell, Hints, Notes, Table, name_key

OLD_MAGIC = b"\xd0\xcf\x11\xe0"
_EXTENT = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,8})"')


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def read_excel(stream: Stream, hints: Hints) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    notes = Notes(stream.name, unit="row")
    content = stream.read()
    with _workbook_errors(notes):
        if not content.startswith(OLD_MAGIC):
            _check_extent(content, notes)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if hints.sheet is None:
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            name = _main_sheet({n: book.get_sheet_by_name(n).height for n in visible}, notes)
        else:
            name = _named_sheet([sheet.name for sheet in sheets], hints.sheet, notes)
        grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    rows = ((number, list(map(_cell, cells))) for number, cells in enumerate(grid, 1))
    return table_of_grid(rows, f"Excel, sheet {name}", hints, notes)


@contextmanager
def _workbook_errors(notes: Notes) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # The reader is in Rust, whose panics are no Exception.
        raise notes.error(
            f"cannot be read as a workbook ({error}). It may be damaged or have a password. "
            "Save it again as .xlsx or CSV."
        ) from error


def _check_extent(content: bytes, notes: Notes) -> None:
    """The reader holds a sheet as a full rectangle, so one far-off cell could exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), notes.source)
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/") or not name.endswith(".xml"):
                continue
            with archive.open(name) as sheet:
                extent = _EXTENT.search(sheet.read(4096))
            if extent is None:
                continue
            width = sum((c - 64) * 26**power for power, c in enumerate(reversed(extent[1])))
            if width * int(extent[2]) > limits.SHEET_CELLS:
                raise notes.error(
                    f"a sheet reaches cell {(extent[1] + extent[2]).decode()}, past the limit of "
                    f"{limits.SHEET_CELLS:,} cells. Copy the table to a new workbook."
                )


def _main_sheet(heights: dict[str, int], notes: Notes) -> str:
    """The only sheet with rows, or one that dwarfs the rest, as data does its notes."""
    filled = sorted((name for name in heights if heights[name]), key=lambda name: -heights[name])
    if not filled:
        raise notes.error("has no rows.")
    if filled[1:]:
        if heights[filled[0]] < 5 * heights[filled[1]]:
            sizes = listed(f"{name} ({heights[name]:,} rows)" for name in filled)
            raise notes.error(f"has several sheets: {sizes}. Name one with --sheet.")
        notes.say(f"sheet {filled[0]} is read, not {listed(filled[1:])}; --sheet chooses.")
    return filled[0]


def _named_sheet(names: list[str], wanted: str | int, notes: Notes) -> str:
    for name in names:
        if isinstance(wanted, str) and name_key(name) == name_key(wanted):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    near = suggestion(str(wanted), names)
    raise notes.error(f"--sheet {wanted!r} is not one of its sheets: {listed(names, 30)}.{near}")


def _cell(value: Any) -> Cell:
    """Excel keeps every number as a float, and shows a whole one without a point."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if whole else value
