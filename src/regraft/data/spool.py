"""Bytes that can be read only once, or only in order, kept to be read again."""

import io
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import IO, Any

from regraft.core.errors import InputError

_IN_MEMORY_BYTES = 1 << 22


class Spool:
    """A temporary file with no name, which is gone when its last reader is."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def add(self, chunks: Iterable[bytes]) -> Callable[[], IO[bytes]]:
        """Gives a way to open what was added, as a file of its own."""
        start = self.file.seek(0, io.SEEK_END)
        for chunk in chunks:
            try:
                self.file.write(chunk)
            except OSError as error:
                raise InputError(
                    f"cannot hold the unpacked input ({error.strerror}). Set TMPDIR to a folder "
                    "with more room, or unpack the input yourself.",
                    file=tempfile.gettempdir(),
                ) from error
        size = self.file.tell() - start
        return lambda: io.BufferedReader(_Slice(self, start, size))


class _Slice(io.RawIOBase):
    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size = spool, start, size
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._size)[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._spool.file.seek(self._start + self._place)
        chunk = self._spool.file.read(max(0, min(len(buffer), self._size - self._place)))
        buffer[: len(chunk)] = chunk
        self._place += len(chunk)
        return len(chunk)
