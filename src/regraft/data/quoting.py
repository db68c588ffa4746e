"""The two rules for quotes in delimited text, and which of them a file follows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from regraft.data import limits
from regraft.data.table import Notes, Row
from regraft.data.text import Text

_REREADINGS = 20  # Keeps the time in step with the file, however its quotes fall.


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False
    """A space follows each separator."""
    quote: str = '"'
    escape: str | None = None


def is_quoted(text: Text, dialect: Dialect, width: int) -> bool:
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
    rows = quoted_rows(lines(), dialect, notes, None)
    uneven = sum(len(cells) != width for _, cells in rows if "".join(cells).strip())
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


def plain_rows(lines: Iterable[str], separator: str, notes: Notes) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        line = line.rstrip("\r\n")
        cells = line.split(separator) if line else []
        if len(line) > limits.CELL_CHARACTERS and max(map(len, cells)) > limits.CELL_CHARACTERS:
            raise _too_long(notes, number)
        yield number, cells


def quoted_rows(
    lines: Iterable[str], dialect: Dialect, notes: Notes, width: int | None, *, cut: bool = False
) -> Iterator[Row]:
    """Rows by the rules of CSV. A line that breaks them is taken literally, if it then has
    `width` cells: a lenient parser would let its stray quote swallow the rows after it.

    `cut` lines are only the start of a file, and may end inside a cell.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    source = iter(lines)
    taken: list[str] = []
    returned: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(source, None)) is not None:
            taken.append(line)
            yield line

    number, reread = 1, 0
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
            if cut and number > 1 and "end of data" in str(error):
                return
            cells = _literal_cells(taken[0], dialect)
            if width is not None:
                if "field limit" in str(error) and len(cells) != width:
                    raise _too_long(notes, number) from error
                _check_literal(cells, taken, width, str(error), notes, number)
        reread += len(taken)
        if reread > _REREADINGS * (number + len(taken)):
            raise notes.error("quotes do not pair up. Use --no-quoting if they are text.", number)
        notes.remark("a stray quote was kept as part of the text", number)
        yield number, cells
        number += 1
        returned.extendleft(reversed(taken[1:]))
        taken.clear()


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Commas are too common in prose to show it."""
    return (
        separator != "," and width > 1 and all(line.count(separator) == width - 1 for line in lines)
    )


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
