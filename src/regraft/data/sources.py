"""The one way in: anything that holds examples, opened as a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from regraft.core.errors import InputError, suggestion
from regraft.core.types import StrPath
from regraft.data.formats import read_text
from regraft.data.frames import read_frame
from regraft.data.streams import open_stream, unpacked_name
from regraft.data.table import Hints, Table


class Frame(Protocol):
    """A pandas or polars frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


Data: TypeAlias = StrPath | Frame | Mapping[str, Any] | Iterable[Any]
"""A path, "-" for standard input, a frame, a Dataset, a list of dicts or a dict of lists."""


def open_table(data: Data, hints: Hints) -> Table:
    if not isinstance(data, str | PathLike):
        return read_frame(data, hints)
    path = None if str(data) == "-" else existing(data)
    return read_text(open_stream(path, streaming=hints.streaming), hints)


def existing(name: StrPath) -> Path:
    path = Path(name).expanduser()
    if not path.exists():
        near = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"there is no such file.{suggestion(path.name, near)}", file=name)
    return path


def stem_of(data: Data) -> str:
    """A short name for a source: `tickets` for `data/tickets.csv.gz`."""
    if not isinstance(data, str | PathLike) or str(data) == "-":
        return "data"
    return Path(unpacked_name(Path(data).absolute().name)).stem or "data"


def several_sources(data: Data | Sequence[Data] | None) -> list[Data]:
    """A list of records is one source; a list of paths, frames or such lists is several."""
    if data is None:
        return []
    if isinstance(data, list | tuple) and all(map(_is_source, data)):
        return list(data)
    return [data]


def _is_source(item: Any) -> bool:
    if isinstance(item, Mapping):
        return all(isinstance(values, list) for values in item.values()) and not (
            {"tokens", "words"} & item.keys() and isinstance(next(iter(item.values()))[0], str)
        )
    return not isinstance(item, list | tuple) or all(isinstance(row, Mapping) for row in item)


@dataclass(frozen=True)
class Splits:
    train: Data
    dev: Sequence[Data] = ()
    tests: Sequence[Data] = ()
    notes: Sequence[str] = ()


def splits_of(data: Data) -> Splits:
    return Splits(data)
