"""Parquet, with the class names that Hugging Face keeps in its metadata."""

import json
from collections.abc import Iterator
from typing import Any

from regraft.core.extras import import_extra
from regraft.data.frames import arrow_rows, plain, with_class_names
from regraft.data.records import Record, table_of_records
from regraft.data.streams import Stream, check_size
from regraft.data.table import Hints, Notes, Table

MAGIC = b"PAR1"


def read_parquet(stream: Stream, hints: Hints) -> Table:
    notes = Notes(stream.name, unit="row")
    return table_of_records(_records(stream, notes), "Parquet", hints, notes)


def _records(stream: Stream, notes: Notes) -> Iterator[Record]:
    arrow = import_extra("pyarrow", "parquet", stream.name)
    parquet = import_extra("pyarrow.parquet", "parquet", stream.name)
    content = stream.read()
    try:
        file = parquet.ParquetFile(arrow.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), stream.name)
        classes = _class_names(file.schema_arrow.metadata or {})
        for row, record in enumerate(arrow_rows(_bounded(file, stream.name)), 1):
            yield row, plain(with_class_names(record, classes), notes, row)
    except (arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise notes.error(f"is cut off or damaged ({error}). Export it again.") from error


def _bounded(file: Any, name: str) -> Iterator[Any]:
    """A repeated value is stored once, so the stated size can be far below the true one."""
    size = 0
    for batch in file.iter_batches(1024):
        size += batch.nbytes
        check_size(size, name)
        yield batch


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        inner = {name: feature.get("feature", feature) for name, feature in features.items()}
        return {name: list(f["names"]) for name, f in inner.items() if f["_type"] == "ClassLabel"}
    except (KeyError, ValueError, TypeError, AttributeError):
        return {}
