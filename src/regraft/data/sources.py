"""The one way in: anything that holds examples, opened as a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from regraft.core.errors import InputError, suggestion
from regraft.core.types import StrPath
from regraft.core.wording import listed
from regraft.data import excel, hub, parquet
from regraft.data.filesets import are_aligned, companions, is_label_file, read_fileset
from regraft.data.folders import ZIP_MAGIC, Files, Folder, folder_in_archive, folder_on_disk
from regraft.data.formats import read_text
from regraft.data.frames import read_frame
from regraft.data.splits import ROLES, is_bare, role_of, split_folders, with_role
from regraft.data.streams import Stream, open_stream, unpacked_name
from regraft.data.table import Hints, Table


class Frame(Protocol):
    """A pandas or polars frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


@dataclass(frozen=True)
class Source:
    """Data that has been found, and the name that messages give it."""

    name: str | None
    content: Any
    """A stream, a folder, or something in memory."""


Data: TypeAlias = StrPath | Frame | Mapping[str, Any] | Iterable[Any] | Source
"""A path, "-" for standard input, a frame, a Dataset, a list of dicts or a dict of lists."""


@dataclass(frozen=True)
class SplitSources:
    train: Source
    dev: Sequence[Source] = ()
    tests: Sequence[Source] = ()
    unused: Sequence[str] = ()
    """Further parts for training or dev, and files that may be a split by another name."""


def open_table(data: Data, hints: Hints) -> Table:
    source = find_source(data, streaming=hints.streaming)
    content = source.content
    if parts := _parts(source):
        raise InputError(f"holds several splits: {listed(parts)}. Name one.", file=source.name)
    if isinstance(content, Folder):
        if len(content.files) != 1:
            return read_fileset(content, hints)
        stream = next(iter(content.files.values()))()
        if archive := folder_in_archive(stream):
            if len(archive.files) != 1:
                return read_fileset(archive, hints)
            stream = next(iter(archive.files.values()))()
        content = stream
    if not isinstance(content, Stream):
        return read_frame(content, hints, source.name)
    if content.head.startswith((ZIP_MAGIC, excel.OLD_MAGIC)):
        return excel.read_excel(content, hints)
    if content.head.startswith(parquet.MAGIC) and (
        b"\0" in content.head or content.suffix == ".parquet"
    ):
        return parquet.read_parquet(content, hints)
    return read_text(content, hints)


def is_binary(stream: Stream) -> bool:
    """Whether it starts as a workbook or a Parquet file does."""
    return stream.head.startswith((ZIP_MAGIC, excel.OLD_MAGIC, parquet.MAGIC))


def splits_of(data: Data) -> SplitSources:
    """The parts of a folder or a DatasetDict. Anything else is all for training."""
    source = find_source(data)
    parts = _parts(source)
    if not parts:
        return SplitSources(source)
    train, dev, tests = (with_role(parts, role) for role in ROLES)
    if not train and len(parts) == 1:
        return SplitSources(next(iter(parts.values())))
    if len(train) != 1 and sum(map(is_bare, train)) != 1:
        raise InputError(
            f"it is unclear which is the training data: {listed(train or parts)}. "
            "Name that one, and the others with --dev and --test.",
            file=source.name,
        )
    return SplitSources(
        parts[train[0]],
        [parts[name] for name in dev[:1]],
        [parts[name] for name in tests],
        [*train[1:], *dev[1:], *_unplaced(source, parts, train[0])],
    )


def _unplaced(source: Source, parts: Mapping[str, Source], train: str) -> list[str]:
    """Files of the training file's type whose names do not say what they are for."""
    if not isinstance(source.content, Folder) or len(parts[train].content.files) > 1:
        return []
    suffix = Path(unpacked_name(train)).suffix
    return [
        name
        for name in source.content.loose_files()
        if not role_of(name) and Path(unpacked_name(name)).suffix == suffix
    ]


def several_sources(data: Data | Sequence[Data] | None) -> list[Data]:
    """A list of records is one source; a list of paths, frames or such lists is several."""
    if data is None:
        return []
    if isinstance(data, list | tuple) and all(map(_is_source, data)):
        return list(data)
    return [data]


def stem_of(data: Data) -> str:
    """A short name for a source: `tickets` for `data/tickets.csv.gz`."""
    name = data.name if isinstance(data, Source) else data
    if not isinstance(name, str | PathLike) or str(name) == "-":
        return "data"
    return Path(unpacked_name(Path(name).resolve().name)).stem or "data"


def _is_source(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return all(isinstance(row, Mapping) for row in item)
    return not isinstance(item, Mapping)


def find_source(data: Data, *, streaming: bool = False, large: bool = False) -> Source:
    """What is `large` has no limit on its size, and is kept on disk if it must be kept."""
    if isinstance(data, Source):
        return data
    if not isinstance(data, str | PathLike):
        return Source(None, data)
    name = str(data)
    if name == "-":
        stream = open_stream(None, streaming=streaming, large=large)
        return Source(stream.name, folder_in_archive(stream) or stream)
    try:
        return Source(name, _at_path(name, streaming, large))
    except (OSError, RuntimeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot be read: {cause}.", file=name[:200]) from error


def _at_path(name: str, streaming: bool, large: bool) -> Any:
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    if not name or not path.exists():
        if hub.is_hub_name(name):
            return hub.load_named(name)
        raise InputError(
            f"there is no such file.{suggestion(path.name, _beside(path))}", file=name or "''"
        )
    if path.is_dir():
        saved = hub.is_saved_dataset(path)
        return hub.load_saved(path) if saved else folder_on_disk(path, large=large)
    stream = open_stream(path, streaming=streaming, large=large)
    if is_label_file(path.name) and not (streaming or large) and _holds_labels_alone(stream):
        together = companions(path.name, _beside(path))
        if are_aligned(together):
            files: Files = {(n,): partial(open_stream, path.with_name(n)) for n in together}
            return Folder(str(path.parent), files).only(together)
    return folder_in_archive(stream) or stream


def _holds_labels_alone(stream: Stream) -> bool:
    """Whether a file named for labels has so few different words that it cannot hold texts."""
    words = stream.head.split()
    return b"\t" not in stream.head and len(set(words)) <= len(stream.head.splitlines()) * 0.75


def _beside(path: Path) -> list[str]:
    return sorted(entry.name for entry in path.parent.iterdir()) if path.parent.is_dir() else []


def _parts(source: Source) -> dict[str, Source]:
    content = source.content
    if isinstance(content, Folder):
        parts = split_folders(content)
        whole = any(part.files.keys() == content.files.keys() for part in parts.values())
        return {} if whole else {name: Source(part.name, part) for name, part in parts.items()}
    if not isinstance(content, Mapping) or not content:
        return {}
    frames = all(hasattr(part, "columns") or hasattr(part, "features") for part in content.values())
    if frames or (with_role(map(str, content), "train") and all(role_of(str(k)) for k in content)):
        name = source.name or type(content).__name__
        return {str(key): Source(f"{name}/{key}", part) for key, part in content.items()}
    return {}
