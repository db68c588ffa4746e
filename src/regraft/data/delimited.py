"""CSV and TSV: the separator, the quoting rule, and rows that were typed by hand."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from regraft.data.headers import USUAL_NAMES, table_of_grid, usual_width
from regraft.data.quoting import Dialect, is_quoted, plain_rows, quoted_rows
from regraft.data.table import Hints, Notes, Row, Table, name_key
from regraft.data.text import Text

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe"}
_BY_SUFFIX = {".tsv": "\t", ".tab": "\t", ".csv": ","}
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(text: Text, hints: Hints) -> Table:
    declared = _DECLARATION.fullmatch(text.opening[0]) if text.opening else None
    separator = hints.separator or (declared and declared[1]) or find_separator(text, hints)
    if separator is None:
        return _one_column(text, hints)
    dialect = _find_dialect(text.opening, separator)
    width = usual_width(_opening_rows(text.opening, dialect) or [[]])
    quoting = is_quoted(text, dialect, width) if hints.quoting is None else hints.quoting
    if quoting:
        rows = quoted_rows(text.lines(), dialect, text.notes, width)
    else:
        rows = plain_rows(text.lines(), separator, text.notes)
    format = f"{SEPARATORS.get(separator, repr(separator))}-separated"
    format += "" if quoting else ", quotes as text"
    rows = islice(rows, 1 if declared else 0, None)
    table = table_of_grid(rows, text.described(format), hints, text.notes)
    table.separator = separator
    if separator in ",;" and not dialect.padded:
        table.rows = _rejoined(table.rows, separator, len(table.columns), text.notes)
    elif separator == "\t":
        table.rows = _parted(table.rows, text.opening, width, text.notes)
    return table


def find_separator(text: Text, hints: Hints) -> str | None:
    """The separator that cuts the opening lines most evenly, if any does."""
    known = USUAL_NAMES | {name_key(name) for name in hints.names}
    scores = {}
    for separator in SEPARATORS:
        if not any(separator in line for line in text.opening):
            continue
        rows = _opening_rows(text.opening, _find_dialect(text.opening, separator))
        cut = [cells for cells in rows if len(cells) > 1]
        if not cut:
            continue
        width = usual_width(cut)
        even = sum(len(cells) == width for cells in rows) / len(rows)
        named = any(
            name_key(cell) in known for cells in cut[:5] for cell in cells if len(cell) < 99
        )
        expected = separator == _BY_SUFFIX.get(text.suffix)
        if len(rows[0]) == 1 and name_key(rows[0][0]) in known and not named:
            continue
        if separator == "," and not named and even < 0.9 and _is_padded(text.opening, ","):
            continue
        if even >= 0.9 or (len(cut) > len(rows) / 2 and (named or expected or separator == "\t")):
            # Prose is full of commas, so any other separator is the better sign.
            scores[separator] = even + named + {"\t": 0.3, ",": 0}.get(separator, 0.02)
        elif named and expected:
            scores[separator] = even
    return max(scores, key=scores.__getitem__, default=None)


def _one_column(text: Text, hints: Hints) -> Table:
    """A CSV file of one column has quotes but no separators."""
    if hints.quoting is False:
        rows = plain_rows(text.lines(), "\0", text.notes)
    else:
        rows = quoted_rows(text.lines(), Dialect("\0"), text.notes, 1)
    return table_of_grid(rows, text.described("one column"), hints, text.notes)


def _is_padded(lines: Sequence[str], separator: str) -> bool:
    """Whether a space follows every separator, save perhaps those before a quote."""
    unquoted = re.sub(r'"[^"\n]*"', '"', "".join(lines))
    following = set(re.findall(rf'{re.escape(separator)}(?=([^"\r\n]))', unquoted))
    return separator not in "\t " and following == {" "}


def _find_dialect(lines: Sequence[str], separator: str) -> Dialect:
    sample = "".join(lines)
    mark = re.escape(separator)
    cut = [line for line in lines if separator in line]
    padded = _is_padded(lines, separator)
    edge = rf"(?:^|{mark} ?)"
    single = len(re.findall(rf"{edge}'[^\n]*?'(?={mark}|\r?$)", sample, re.MULTILINE))
    double = len(re.findall(rf'{edge}"', sample, re.MULTILINE))
    usual = Dialect(separator, padded)
    options = [usual]
    if '\\"' in sample:
        options.append(Dialect(separator, padded, escape="\\"))
    if single > double and separator != "\t":
        options.insert(0 if single >= len(cut) - 1 else 1, Dialect(separator, padded, quote="'"))
    return min(options, key=lambda option: _faults(lines, option)) if options[1:] else usual


def _faults(lines: Sequence[str], dialect: Dialect) -> int:
    notes = Notes("")
    rows = [cells for _, cells in quoted_rows(lines, dialect, notes, None) if cells]
    width = usual_width(rows or [[]])
    return sum(len(cells) != width for cells in rows) + sum(map(len, notes.remarks.values()))


def _opening_rows(lines: Sequence[str], dialect: Dialect) -> list[Sequence[str]]:
    return [cells for _, cells in quoted_rows(lines, dialect, Notes(""), None, cut=True) if cells]


def _rejoined(rows: Iterator[Row], separator: str, width: int, notes: Notes) -> Iterator[Row]:
    """Rejoin `well, thanks`, typed without quotes, when that gives the row its right width."""
    for number, cells in rows:
        if len(cells) > width:
            joined = [cells[0]]
            for cell in cells[1:]:
                if cell[:1] == " ":
                    joined[-1] += separator + cell
                else:
                    joined.append(cell)
            if len(joined) == width:
                notes.remark(f"an unquoted {SEPARATORS[separator]} was read as text", number)
                cells = joined
        yield number, cells


def _parted(rows: Iterator[Row], opening: Sequence[str], width: int, notes: Notes) -> Iterator[Row]:
    """Part a last cell that follows a space instead of a tab, where last cells are a few codes."""
    codes = {
        line.rpartition("\t")[2].strip() for line in opening[1:] if line.count("\t") == width - 1
    }
    coded = all(map(str.isdigit, codes)) and len(codes) * 10 < len(opening)
    for number, cells in rows:
        if coded and len(cells) == width - 1 > 0:
            start, _, last = cells[-1].rpartition(" ")
            if start and last in codes:
                notes.remark("a space before the last cell was read as a tab", number)
                cells = [*cells[:-1], start, last]
        yield number, cells
