"""A folder on disk or in an archive, as the files that it holds. Nothing is unpacked to disk."""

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

from regraft.core.errors import InputError
from regraft.data import limits
from regraft.data.excel import is_workbook
from regraft.data.streams import Stream, check_size, open_stream, stream_of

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


def folder_on_disk(path: Path) -> Folder:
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
                files[(*here.relative_to(path).parts, name)] = partial(open_stream, here / name)
        _check_count(len(files), str(path))
    return Folder(str(path), dict(sorted(files.items())))


def folder_in_archive(stream: Stream) -> Folder | None:
    """The files of a tar or zip archive, or None if the stream is neither."""
    is_zip = stream.head.startswith(ZIP_MAGIC)
    if not (is_zip or stream.head[257:263] in (b"ustar\0", b"ustar ")):
        return None
    files: Files = {}
    with _archive_errors(stream.name):
        content = io.BytesIO(stream.read())
        if is_zip and is_workbook(zipfile.ZipFile(content)):
            return None
        content.seek(0)
        for name, member in (_zip_members if is_zip else _tar_members)(content, stream.name):
            parts = PurePosixPath(name).parts
            if parts and all(map(_is_data, parts)):
                files[parts] = partial(stream_of, member, f"{stream.name}/{name}")
            _check_count(len(files), stream.name)
    folder = Folder(stream.name, dict(sorted(files.items())))
    while len(folder.subfolders()) == 1 and not folder.loose_files():
        folder = folder.inside(folder.subfolders()[0])
    return folder


def _zip_members(content: io.BytesIO, name: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(content) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, archive.read(member)


def _tar_members(content: io.BytesIO, name: str) -> Iterator[tuple[str, bytes]]:
    size = 0
    with tarfile.open(fileobj=content, mode="r:") as archive:
        for member in archive:
            size += member.size
            check_size(size, name)
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()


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
