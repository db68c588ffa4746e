"""Lines, prose, tables and JSON on standard output, with users' text kept as text."""

import json
import re
from collections.abc import Iterable, Sequence

from regraft.core.progress import plain_console, printable

# Legal in JSON as they are, but a terminal obeys some, and others end a line for some readers.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def print_prose(paragraphs: Iterable[str]) -> None:
    console = plain_console(stderr=False)
    for paragraph in paragraphs:
        console.print(printable(paragraph))


def print_json(value: object, indent: int | None = None) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    print(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int], wrap: bool = False
) -> None:
    """The columns at the positions in `left` are words, and the others numbers."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, header in enumerate(headers):
        table.add_column(
            printable(header),
            justify="left" if index in left else "right",
            no_wrap=(index > 0) != wrap,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(printable, row))
    console = plain_console(stderr=False)
    if not console.is_terminal:
        console.width, console.soft_wrap = 200, False
    console.print(table)
