"""A folder on disk or in an archive, as the files that it holds. No file is made from a member."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from regraft.core.errors import InputError
from regraft.data import limits
from regraft.data.excel import is_workbook
from regraft.data.spool import Spool
from regraft.data.streams import Stream, check_size, chunks_of, open_stream, stream_of

ZIP_MAGIC = b"PK\x03\x04"
_NOT_DATA = re.compile(
    r"\.|~\$|__MACOSX$|README|LICEN[CS]E|(?i:(readme|licen[cs]e)\.(md|txt)|thumbs\.db|desktop\.ini)"
)

Files = dict[tuple[str, ...], Callable[[], Stream]]


@dataclass(frozen=True)
class Folder:
    name: str
    files: Files
    """How to open each file, by its path inside, in sorted order."""

    def loose_files(self) -> list[str]:
        return [parts[0] for parts in self.files if len(parts) == 1]

    def subfolders(self) -> list[str]:
        return list(dict.fromkeys(parts[0] for parts in self.files if len(parts) > 1))

    def inside(self, subfolder: str) -> "Folder":
        files = {parts[1:]: file for parts, file in self.files.items() if parts[0] == subfolder}
        return Folder(str(Path(self.name, subfolder)), files)

    def only(self, names: Iterable[str]) -> "Folder":
        files: Files = {(name,): self.files[name,] for name in names}
        return Folder(str(Path(self.name, ", ".join(name for (name,) in files))), files)


def folder_on_disk(path: Path, *, large: bool = False) -> Folder:
    files: Files = {}
    visited: set[Path] = set()
    for parent, subfolders, names in os.walk(path, followlinks=True, onerror=_refuse):
        here = Path(parent)
        if here.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(here.resolve())
        subfolders[:] = filter(_is_data, subfolders)
        for name in filter(_is_data, names):
            if (here / name).is_file():
                opener = partial(open_stream, here / name, large=large)
                files[(*here.relative_to(path).parts, name)] = opener
        _check_count(len(files), str(path))
    return Folder(str(path), dict(sorted(files.items())))


def folder_in_archive(stream: Stream) -> Folder | None:
    """The files of a tar or zip archive, or None if the stream is neither."""
    is_zip = stream.head.startswith(ZIP_MAGIC)
    if not (is_zip or stream.head[257:263] in (b"ustar\0", b"ustar ")):
        return None
    files: Files = {}
    spool, size = Spool(), 0
    with _archive_errors(stream.name):
        content = Spool().add(stream.chunks())() if stream.large else io.BytesIO(stream.read())
        if is_zip and is_workbook(zipfile.ZipFile(content)):
            return None
        content.seek(0)
        for name, stated, member in (_zip_members if is_zip else _tar_members)(content):
            size += stated
            if not stream.large:
                check_size(size, stream.name)
            parts, shown = PurePosixPath(name).parts, f"{stream.name}/{name}"
            if not parts or not all(map(_is_data, parts)):
                continue
            if stream.large:
                files[parts] = partial(Stream, shown, spool.add(chunks_of(member)), large=True)
            else:
                files[parts] = partial(stream_of, member.read(), shown)
            _check_count(len(files), stream.name)
    folder = Folder(stream.name, dict(sorted(files.items())))
    while len(folder.subfolders()) == 1 and not folder.loose_files():
        folder = folder.inside(folder.subfolders()[0])
    return folder


def _zip_members(content: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(content) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                with archive.open(member) as file:
                    yield member.filename, member.file_size, file


def _tar_members(content: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(fileobj=content, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, member.size, file


@contextmanager
def _archive_errors(name: str) -> Iterator[None]:
    damaged = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
    try:
        yield
    except InputError:
        raise
    except (*damaged, RuntimeError, ValueError) as error:
        raise InputError(
            f"is cut off, damaged or locked ({error}). Save or pack it again.", file=name
        ) from error


def _is_data(name: str) -> bool:
    return not _NOT_DATA.match(name)


def _check_count(files: int, name: str) -> None:
    if files > limits.FILES:
        raise InputError(f"holds more than {limits.FILES:,} files. Use a sample.", file=name)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot be read: {error.strerror}.", file=error.filename) from error
