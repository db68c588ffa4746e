"""The bytes of a file or a pipe, unpacked."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePath
from typing import IO, Any

from regraft.core import world
from regraft.core.errors import InputError
from regraft.core.files import size_text
from regraft.data import limits
from regraft.data.lookahead import Waiting, never
from regraft.data.pipes import Pipe
from regraft.data.spool import Spool

STDIN = "standard input"
HEAD_BYTES = 1 << 17
_CHUNK_BYTES = 1 << 20
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Stream:
    """Shows its start, and can be read many times unless it is a pipe read `once`.

    A `large` one may be of any size, as long as it is not read whole.
    """

    def __init__(
        self, name: str, opener: Opener, *, once: bool = False, large: bool = False
    ) -> None:
        self.name = name
        self.suffix = PurePath(unpacked_name(name)).suffix.lower()
        self.once = once
        self.large = large
        self.waiting: Waiting = never
        self.paused = False
        """The head is short because the writer has paused, not because it has finished."""
        self._opener = opener
        with _read_errors(name):
            if once:
                self._open_pipe(Pipe(opener))
            else:
                with self.open() as file:
                    self.head = file.read(HEAD_BYTES)

    def _open_pipe(self, pipe: Pipe) -> None:
        self._rest: IO[bytes] = io.BufferedReader(pipe)
        opening, paused = pipe.opening(HEAD_BYTES)
        if _is_plain_text(opening):
            self.head, self.paused, self.waiting = opening, paused, pipe.waiting
        else:
            file = _unpacked(self._rest)
            self.head = file.read(HEAD_BYTES)
            self._rest = _replayed(self.head, file)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _read_errors(self.name):
            if self.once:
                yield self._rest
            else:
                with self._opener() as file:
                    yield _unpacked(file)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            yield from chunks_of(file) if self.large else _chunks(file, self.name)

    def read(self) -> bytes:
        with self.open() as file:
            return b"".join(_chunks(file, self.name))


def open_stream(path: Path | None, *, streaming: bool = False, large: bool = False) -> Stream:
    """The stream of a file, or of standard input for None."""
    name = STDIN if path is None else str(path)

    def opener() -> AbstractContextManager[IO[bytes]]:
        return nullcontext(sys.stdin.buffer) if path is None else path.open("rb")

    if path is not None and path.is_file():
        if not large:
            check_size(path.stat().st_size, name)
        return Stream(name, opener, large=large)
    if world.size() > 1:
        raise InputError(
            "can be read only once, and every process needs all of it. Save it as a file, or use "
            "one process.",
            file=name,
        )
    if large:
        with _read_errors(name), opener() as file:
            return Stream(name, Spool().add(chunks_of(file)), large=True)
    if not streaming:
        with _read_errors(name), opener() as file:
            return stream_of(b"".join(_chunks(file, name)), name)
    pipe = Stream(name, opener, once=True)
    return pipe if pipe.paused or len(pipe.head) == HEAD_BYTES else stream_of(pipe.read(), name)


def stream_of(content: bytes, name: str) -> Stream:
    return Stream(name, lambda: io.BytesIO(content))


def unpacked_name(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(PACKED_SUFFIXES) else name


def check_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(
            f"holds more than the limit of {size_text(limits.FILE_BYTES)}. "
            "Use a sample of it, or cut it into parts.",
            file=name,
        )


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def _chunks(file: IO[bytes], name: str) -> Iterator[bytes]:
    size = 0
    for chunk in chunks_of(file):
        size += len(chunk)
        check_size(size, name)
        yield chunk


def _is_plain_text(start: bytes) -> bool:
    return b"\0" not in start and not any(re.match(pattern, start) for pattern in _UNPACKERS)


@contextmanager
def _read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot be read: {error.strerror}.", file=name) from error
        raise InputError(
            f"is cut off or damaged ({error}). Copy or pack it again.", file=name
        ) from error


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    magic = file.read(8)
    whole = _replayed(magic, file)
    for pattern, unpack in _UNPACKERS.items():
        if re.match(pattern, magic):
            unpacked: IO[bytes] = unpack(whole)
            return unpacked
    return whole


def _replayed(start: bytes, rest: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Replay(start, rest), 1 << 16)


class _Replay(io.RawIOBase):
    """Gives again what was already taken from a pipe, then the rest of it."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start = io.BytesIO(start)
        self._read_rest = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._start.read(len(buffer)) or self._read_rest(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)
