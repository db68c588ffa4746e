"""The user's table again, with predictions as new columns, or their treebank with new arcs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from os import PathLike
from pathlib import Path

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import atomic_file
from regraft.core.types import LabelValue
from regraft.data.conllu import Parse, is_conllu, new_sentences, with_arcs
from regraft.data.sources import Data, open_table
from regraft.data.table import Cell, Table, name_key
from regraft.data.writers import writer_for
from regraft.tasks.opening import rule_for
from regraft.tasks.reading import INFERRED, Reading, Schema
from regraft.tasks.unlabelled import input_hints

Added = Mapping[str, LabelValue | None]


def write_table(
    data: Data,
    out: Path,
    columns: Iterable[Added],
    *,
    trained: Schema,
    reading: Reading = INFERRED,
) -> None:
    """Write `data` to `out` with one dict of new cells for each input that `read_bursts` gives.

    A new column whose name is taken gets a number after it.
    """
    write = writer_for(out)
    _check_paths(data, out)
    hints = replace(input_hints(trained, reading), verbatim=True)
    rule = rule_for(trained, reading)

    def open_rows() -> Table:
        table = open_table(data, hints)
        return rule.regroup(table) if rule and rule.regroup else table

    own = _own_columns(open_rows())
    new_cells = list(columns)
    added = list(dict.fromkeys(name for row in new_cells for name in row))

    def rows() -> Iterator[Sequence[Cell]]:
        for row, new in zip(open_rows().rows, new_cells, strict=True):
            cells = [cell for _, cell in zip_longest(own, row[1][: len(own)])]
            yield [*cells, *map(new.get, added)]

    with _replacing(out) as partial:
        write(partial, [*own, *_unclaimed(added, own)], rows())


def write_trees(
    data: Data, out: Path, parses: Iterable[Parse], *, trained: Schema, reading: Reading = INFERRED
) -> None:
    """Write CoNLL-U, from one parse for each input that `read_bursts` gives."""
    if trained.kind != "tree":
        raise InputError(
            f"CoNLL-U is written for trees, and the model's kind is {trained.kind}. "
            "Write .jsonl or .csv instead.",
            file=out,
        )
    _check_paths(data, out)
    table = open_table(data, input_hints(trained, reading))
    lines = with_arcs(table, parses) if is_conllu(table) else new_sentences(parses)
    with (
        _replacing(out) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)


@contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    if out.is_file():
        progress.warn(f"{out} exists, and is replaced.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(out) as partial:
            yield partial
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}.", file=out) from error


def _check_paths(data: Data, out: Path) -> None:
    if isinstance(data, Iterator):
        raise InputError("an iterator cannot be read twice to write a table. Pass a list.")
    if not isinstance(data, str | PathLike):
        return
    source = Path(data).expanduser()
    if str(data) == "-" or source.is_fifo():
        raise InputError("a table cannot be written back from a pipe. Save the input as a file.")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError("is the input itself. Write the table under another name.", file=out)


def _own_columns(table: Table) -> list[str]:
    """Every column, with those that only a late or an overlong row has."""
    width = max((len(cells) for _, cells in table.rows), default=0)
    positions = [str(position) for position in range(len(table.columns) + 1, width + 1)]
    return [*table.columns, *_unclaimed(positions, table.columns)]


def _unclaimed(names: Iterable[str], own: Iterable[str]) -> list[str]:
    taken = set(map(name_key, own))
    free = []
    for name in names:
        candidate, number = name, 1
        while name_key(candidate) in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken.add(name_key(candidate))
        free.append(candidate)
    return free
