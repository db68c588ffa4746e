"""A pipe or a terminal that can tell when its writer has paused.

Windows cannot poll a pipe, so a thread does the reading.
"""

import io
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from queue import Empty, Queue
from typing import IO, Any

_CHUNK_BYTES = 1 << 16
_OPENING_PAUSE = 0.5  # Seconds. Longer than the later ones, as the format is judged by the opening.
_PAUSE = 0.02


class Pipe(io.RawIOBase):
    """Gives a line at a time, so that no line waits unseen in a buffer further on."""

    def __init__(self, opener: Callable[[], AbstractContextManager[IO[bytes]]]) -> None:
        self._chunks: Queue[bytes | Exception] = Queue(2)
        self._arrived = bytearray()
        self._ended = False
        threading.Thread(target=_pump, args=(opener, self._chunks), daemon=True).start()

    def opening(self, size: int) -> tuple[bytes, bool]:
        """The first `size` bytes, left unread, and whether a pause cut them to fewer lines."""
        while len(self._arrived) < size and not self._ended:
            lines = self._arrived[: self._arrived.rfind(b"\n") + 1]
            if not self._receive(_OPENING_PAUSE if lines.strip() else None):
                return bytes(lines), True
        return bytes(self._arrived[:size]), False

    def waiting(self) -> bool:
        """Whether every whole line has been read, and the writer has paused."""
        while b"\n" not in self._arrived and len(self._arrived) < _CHUNK_BYTES and not self._ended:
            if not self._receive(_PAUSE):
                return True
        return False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._arrived and not self._ended:
            self._receive(None)
        size = self._arrived.find(b"\n", 0, len(buffer)) + 1 or min(len(buffer), len(self._arrived))
        buffer[:size] = self._arrived[:size]
        del self._arrived[:size]
        return size

    def _receive(self, patience: float | None) -> bool:
        while True:
            try:  # On Windows, Ctrl-C does not interrupt a wait.
                chunk = self._chunks.get(timeout=patience or _OPENING_PAUSE)
                break
            except Empty:
                if patience:
                    return False
        self._ended = isinstance(chunk, Exception) or not chunk
        if isinstance(chunk, Exception):
            raise chunk
        self._arrived += chunk
        return True


def _pump(
    opener: Callable[[], AbstractContextManager[IO[bytes]]], chunks: Queue[bytes | Exception]
) -> None:
    try:
        with opener() as file:
            # Python aborts at exit if a thread is still waiting inside a buffered reader.
            unbuffered = getattr(file, "raw", file)
            while chunk := unbuffered.read(_CHUNK_BYTES):
                chunks.put(chunk)
        chunks.put(b"")
    except Exception as error:
        chunks.put(error)
