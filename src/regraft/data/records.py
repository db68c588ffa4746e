"""Records with named, perhaps nested, fields as rows. `a.b` names a field inside another."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regraft.data import limits
from regraft.data.benchmarks import find_benchmark
from regraft.data.exports import find_export
from regraft.data.lookahead import Lookahead
from regraft.data.table import Cell, Hints, Notes, Row, Table, check_width

Record = tuple[int, Any]
_SAMPLE = 5000  # An export may open with many texts that nobody has annotated.


def table_of_records(records: Iterable[Record], format: str, hints: Hints, notes: Notes) -> Table:
    ahead = Lookahead(iter(records), hints.waiting, _SAMPLE)
    export = None if hints.verbatim else find_export([record for _, record in ahead.sample])
    benchmark = None if export else find_benchmark([record for _, record in ahead.sample[:1]])
    if benchmark:
        format = f"{format}, laid out as {benchmark.title}"
    paths = [name for name in hints.names if "." in name and not hints.verbatim]
    positions: dict[str, int] = {}
    columns: list[str] = []

    def rows() -> Iterator[Row]:
        for line, record in benchmark.flattened(ahead, notes) if benchmark else ahead:
            fields = _fields(record)
            if export:
                fields = export.simplify(fields, line, notes)
            flat = fields if hints.verbatim else _flat(fields, line, notes)
            for path in paths:
                if path not in flat and (found := _follow(fields, path)) is not None:
                    flat = {**flat, path: found}
            if not flat.keys() <= positions.keys():
                for name in flat:
                    if name not in positions:
                        positions[name] = len(columns)
                        columns.append(str(name))
                check_width(len(columns), notes)
            yield line, [flat.get(name) for name in positions]

    opening = Lookahead(rows(), ahead.waiting, _SAMPLE)  # Fills `columns`.
    return Table(
        format=f"{format}, from {export.tool}" if export else format,
        columns=columns,
        rows=iter(opening),
        waiting=opening.waiting,
        notes=notes,
        named=any(not name.isdigit() for name in columns),
        vouched=export is not None,
        stated=benchmark.stated if benchmark else None,
    )


def records_of_columns(columns: Mapping[Any, Any], notes: Notes) -> Iterator[Record]:
    if len({len(values) for values in columns.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(values):,}" for name, values in columns.items())
        raise notes.error(f"its columns differ in length: {sizes}.")
    rows = zip(*columns.values(), strict=True)
    return enumerate((dict(zip(columns, row, strict=True)) for row in rows), 1)


def _fields(record: Any) -> Mapping[str, Any]:
    if isinstance(record, dict):
        return record
    values = record if isinstance(record, list | tuple) else [record]
    return {str(position): value for position, value in enumerate(values, 1)}


def _flat(fields: Mapping[str, Any], line: int, notes: Notes, depth: int = 1) -> Mapping[str, Cell]:
    if depth > limits.NESTING:
        raise too_deep(notes, line)
    if dict not in map(type, fields.values()):
        return fields
    flat = {}
    for name, value in fields.items():
        if type(value) is dict:
            for inner, cell in _flat(value, line, notes, depth + 1).items():
                flat[f"{name}.{inner}"] = cell
        else:
            flat[name] = value
    return flat


def too_deep(notes: Notes, line: int | None) -> Exception:
    return notes.error(f"is nested deeper than the limit of {limits.NESTING}. Flatten it.", line)


def _follow(value: Any, path: str) -> Cell:
    """A step into a list is a position from 1, or a field to take from each item."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal():
            value = value[int(step) - 1] if 0 < int(step) <= len(value) else None
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            value = [item.get(step) for item in value]
        else:
            return None
    return value
