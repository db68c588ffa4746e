"""Tables in memory: pandas, polars, Arrow, a Hugging Face Dataset, lists and dicts.

Each is known by its methods, so none of those libraries is imported.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regraft.data import limits
from regraft.data.records import Record, records_of_columns, table_of_records, too_deep
from regraft.data.table import Cell, Hints, Notes, Table, column_names

_BATCH_ROWS = 4096


def read_frame(data: Any, hints: Hints, name: str | None = None) -> Table:
    kind = type(data).__name__
    notes = Notes(name or f"the {kind}", unit="row")
    records = ((row, plain(record, notes, row)) for row, record in _records(data, notes))
    return table_of_records(records, kind, hints, notes)


def _records(data: Any, notes: Notes) -> Iterable[Record]:
    if hasattr(data, "features") and hasattr(data, "with_format"):
        return enumerate(_dataset_rows(data), 1)
    if hasattr(data, "itertuples"):
        return enumerate(_pandas_rows(data, notes), 1)
    if hasattr(data, "collect_schema"):
        return enumerate(data.lazy().collect().iter_rows(named=True), 1)
    if hasattr(data, "to_batches"):
        return enumerate(arrow_rows(data.to_batches(_BATCH_ROWS)), 1)
    if isinstance(data, Mapping):
        if any(isinstance(v, str) or not hasattr(v, "__len__") for v in data.values()):
            raise notes.error("must map each column's name to a list of its values.")
        return records_of_columns(data, notes)
    if isinstance(data, Iterable) and not isinstance(data, bytes | bytearray):
        return enumerate(data, 1)
    raise notes.error("is not data. Pass a path, a DataFrame, a Dataset or a list of dicts.")


def arrow_rows(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        yield from batch.to_pylist()


def _pandas_rows(frame: Any, notes: Notes) -> Iterator[dict[str, Any]]:
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    numbered = list(frame.columns) == list(range(frame.shape[1]))
    names = column_names([None] * frame.shape[1] if numbered else frame.columns, notes)
    for row in frame.itertuples(index=False, name=None):
        yield dict(zip(names, row, strict=True))


def _dataset_rows(dataset: Any) -> Iterator[dict[str, Any]]:
    features = (dataset.features or {}).items()
    classes = {
        column: names
        for column, feature in features
        if (names := getattr(getattr(feature, "feature", feature), "names", None))
    }
    for batch in dataset.with_format(None).iter(_BATCH_ROWS):
        for row in zip(*batch.values(), strict=True):
            yield with_class_names(dict(zip(batch, row, strict=True)), classes)


def with_class_names(record: dict[str, Any], classes: Mapping[str, list[str]]) -> dict[str, Any]:
    """Swap class numbers for their names. A dataset marks a missing label with -1."""

    def name_of(value: Any, names: list[str]) -> Any:
        if isinstance(value, list):
            return [name_of(item, names) for item in value]
        return names[value] if isinstance(value, int) and 0 <= value < len(names) else None

    return record | {column: name_of(record.get(column), classes[column]) for column in classes}


def plain(value: Any, notes: Notes, row: int, depth: int = 0) -> Cell:
    """The value in Python's own types, with None for every mark of a missing one."""
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > limits.NESTING:
        raise too_deep(notes, row)
    if isinstance(value, Mapping):
        return {str(key): plain(item, notes, row, depth + 1) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return plain(value._asdict(), notes, row, depth + 1)
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, notes, row, depth + 1) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return plain(value.tolist(), notes, row, depth + 1)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return None if isinstance(value, float) and value != value else value
