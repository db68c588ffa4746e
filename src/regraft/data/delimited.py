"""CSV and TSV: the separator, the quoting rule, and rows that were typed by hand."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from regraft.data import limits
from regraft.data.headers import USUAL_NAMES, table_of_grid, usual_width
from regraft.data.table import Hints, Notes, Row, Table, name_key
from regraft.data.text import Text

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe"}
_BY_SUFFIX = {".tsv": "\t", ".tab": "\t", ".csv": ","}
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False
    """A space follows each separator."""
    quote: str = '"'
    escape: str | None = None


def read_delimited(text: Text, hints: Hints) -> Table:
    declared = _DECLARATION.fullmatch(text.opening[0]) if text.opening else None
    separator = hints.separator or (declared and declared[1]) or find_separator(text, hints)
    if separator is None:
        return _one_column(text, hints)
    dialect = _find_dialect(text.opening, separator)
    width = usual_width(_opening_rows(text.opening, dialect) or [[]])
    quoting = _is_quoted(text, dialect, width) if hints.quoting is None else hints.quoting
    if quoting:
        rows = _quoted_rows(text.lines(), dialect, text.notes, width)
    else:
        rows = _plain_rows(text.lines(), separator, text.notes)
    format = f"{SEPARATORS.get(separator, repr(separator))}-separated"
    format += "" if quoting else ", quotes as text"
    rows = islice(rows, 1 if declared else 0, None)
    table = table_of_grid(rows, text.described(format), hints, text.notes)
    if separator in ",;" and not dialect.padded:
        table.rows = _mended(table.rows, separator, len(table.columns), text.notes)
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
        if even >= 0.9 or (len(cut) > len(rows) / 2 and (named or expected or separator == "\t")):
            # Prose is full of commas, so any other separator is the better sign.
            scores[separator] = even + named + {"\t": 0.3, ",": 0}.get(separator, 0.02)
        elif named and expected:
            scores[separator] = even
    return max(scores, key=scores.__getitem__, default=None)


def _one_column(text: Text, hints: Hints) -> Table:
    """A CSV file of one column has quotes but no separators."""
    if hints.quoting is False:
        rows = _plain_rows(text.lines(), "\0", text.notes)
    else:
        rows = _quoted_rows(text.lines(), Dialect("\0"), text.notes, 1)
    return table_of_grid(rows, text.described("one column"), hints, text.notes)


def _find_dialect(lines: Sequence[str], separator: str) -> Dialect:
    sample = "".join(lines)
    mark = re.escape(separator)
    cut = [line for line in lines if separator in line]
    padded = separator not in "\t " and all(f"{separator} " in line for line in cut)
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
    rows = [cells for _, cells in _quoted_rows(lines, dialect, notes, None) if cells]
    width = usual_width(rows or [[]])
    return sum(len(cells) != width for cells in rows) + sum(map(len, notes.remarks.values()))


def _opening_rows(lines: Sequence[str], dialect: Dialect) -> list[Sequence[str]]:
    return [cells for _, cells in _quoted_rows(lines, dialect, Notes(""), None) if cells]


def _is_quoted(text: Text, dialect: Dialect, width: int) -> bool:
    """Whether quotes wrap cells or are part of the text. The whole file is the evidence."""
    separator = dialect.separator

    def lines() -> Iterable[str]:
        return text.opening if text.once else text.lines()

    if separator != "\t" or dialect.escape:
        return True
    seen: Counter[str] = Counter()
    for line in lines():
        seen["uneven"] += bool(line.strip()) and line.count(separator) != width - 1
        if '"' in line:
            seen.update(_quote_use(cell) for cell in line.rstrip("\r\n").split(separator))
    if not (seen["wrapped"] or seen["doubled"] or seen["open"]):
        return not seen["bare"]
    notes = Notes("")
    rows = _quoted_rows(lines(), dialect, notes, None)
    uneven = sum(len(cells) != width for _, cells in rows if cells)
    broken = sum(map(len, notes.remarks.values()))
    if uneven + broken < seen["uneven"] or seen["doubled"] > seen["open"] + seen["bare"]:
        return True
    return not (seen["open"] or seen["bare"])


def _quote_use(cell: str) -> str:
    if '"' not in cell:
        return "none"
    if cell[0] != '"':
        return "bare"
    if len(cell) < 2 or cell[-1] != '"' or '"' in cell[1:-1].replace('""', ""):
        return "open"
    return "doubled" if '""' in cell[1:-1] else "wrapped"


def _plain_rows(lines: Iterable[str], separator: str, notes: Notes) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        line = line.rstrip("\r\n")
        cells = line.split(separator) if line else []
        if len(line) > limits.CELL_CHARACTERS and max(map(len, cells)) > limits.CELL_CHARACTERS:
            raise _too_long(notes, number)
        yield number, cells


def _quoted_rows(
    lines: Iterable[str], dialect: Dialect, notes: Notes, width: int | None
) -> Iterator[Row]:
    """Rows by the rules of CSV. A line that breaks them is taken literally, if it then has
    `width` cells: a lenient parser would let its stray quote swallow the rows after it.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    source = iter(lines)
    taken: list[str] = []
    returned: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(source, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    while True:
        reader = csv.reader(
            feed(),
            delimiter=dialect.separator,
            quotechar=dialect.quote,
            escapechar=dialect.escape,
            skipinitialspace=dialect.padded,
            strict=True,
        )
        try:
            for cells in reader:
                if len(taken) > 1 and width and _are_rows(taken, dialect.separator, width):
                    notes.remark(
                        "a quoted cell spans lines that look like rows; if they are, "
                        "mend the quotes or use --no-quoting",
                        number,
                    )
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            cells = _literal_cells(taken[0], dialect)
            if width is not None:
                if "field limit" in str(error) and len(cells) != width:
                    raise _too_long(notes, number) from error
                _check_literal(cells, taken, width, str(error), notes, number)
        notes.remark("a stray quote was kept as part of the text", number)
        yield number, cells
        number += 1
        returned.extendleft(reversed(taken[1:]))
        taken.clear()


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    return width > 1 and all(line.count(separator) == width - 1 for line in lines)


def _literal_cells(line: str, dialect: Dialect) -> list[str]:
    """Unwrap the cells that are well quoted and leave the others as they stand."""
    mark, quote = re.escape(dialect.separator), dialect.quote
    wrapped = rf" *{quote}((?:[^{quote}]|{quote}{quote})*+){quote} *"
    cell = re.compile(rf"(?:{wrapped}|([^{mark}]*)){mark}")
    found = cell.findall(line.rstrip("\r\n") + dialect.separator)
    return [inner.replace(quote * 2, quote) or bare for inner, bare in found]


def _check_literal(
    cells: Sequence[str], taken: Sequence[str], width: int, cause: str, notes: Notes, number: int
) -> None:
    if max(map(len, cells)) > limits.CELL_CHARACTERS:
        raise _too_long(notes, number)
    unclosed = "end of data" in cause
    if len(cells) == width and not (unclosed and not taken[-1].endswith(("\n", "\r"))):
        return
    if unclosed:
        problem = "a quote opens here and never closes, so the file may be cut off. Close it"
    else:
        problem = "a quoted cell goes on after its closing quote. Double the quotes inside it"
    raise notes.error(f"{problem}, or use --no-quoting if quotes are part of the text.", number)


def _too_long(notes: Notes, number: int) -> Exception:
    return notes.error(
        f"a cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quote that never closes.",
        number,
    )


def _mended(rows: Iterator[Row], separator: str, width: int, notes: Notes) -> Iterator[Row]:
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
