"""A stream of bytes as lines of text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from regraft.data import limits
from regraft.data.encodings import find_encoding
from regraft.data.streams import HEAD_BYTES, Stream
from regraft.data.table import Notes

_MARK = "\ufeff"
_OPENING_LINES = 2000


class Text:
    def __init__(
        self, stream: Stream, encoding: str | None = None, *, glance: bool = False
    ) -> None:
        self.notes = Notes(stream.name)
        self.suffix = stream.suffix
        self.once = stream.once
        self.paused = stream.paused
        self._stream = stream
        self.encoding, self._errors = (
            (encoding, "strict") if encoding else find_encoding(stream, self.notes, glance)
        )
        try:
            head = codecs.getincrementaldecoder(self.encoding)(self._errors).decode(stream.head)
        except UnicodeError as error:
            raise self._undecodable(error, stream.head) from error
        lines = io.StringIO(head.lstrip(_MARK), newline="").readlines()
        if len(stream.head) == HEAD_BYTES and len(lines) > 1:
            lines.pop()
        self.opening = lines[:_OPENING_LINES]
        """The first lines, with their ends."""

    def described(self, format: str) -> str:
        return format if self.encoding == "utf-8" else f"{format}, {self.encoding}"

    def lines(self) -> Iterator[str]:
        """Every line with its end. Joined files leave byte order marks at the start of some."""
        longest = limits.LINE_CHARACTERS
        with self._open() as file:
            number = 0
            while line := file.readline(longest):
                number += 1
                if len(line) == longest:
                    raise self.notes.error(
                        f"is longer than the limit of {longest:,} characters. Split it.", number
                    )
                if line[0] == _MARK and (number == 1 or line[1:2] not in "\t "):
                    line = line.lstrip(_MARK)
                yield line

    def stretches(self, most: int) -> Iterator[str]:
        """Lines of any length, in stretches of at most `most` characters."""
        with self._open() as file:
            while stretch := file.readline(most):
                yield stretch.lstrip(_MARK)

    def read(self) -> str:
        with self._open() as file:
            return file.read().lstrip(_MARK)

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        try:
            with self._stream.open() as file:
                yield io.TextIOWrapper(file, self.encoding, self._errors, newline="")
        except UnicodeError as error:
            raise self._undecodable(error, b"" if self.once else self._stream.read()) from error

    def _undecodable(self, error: UnicodeError, content: bytes) -> Exception:
        line = None
        try:
            content.decode(self.encoding, self._errors)
        except UnicodeDecodeError as located:
            line = content[: located.start].decode(self.encoding, "replace").count("\n") + 1
        except UnicodeError:
            line = 1
        return self.notes.error(
            f"is not valid {self.encoding} ({getattr(error, 'reason', error)}). "
            "It is damaged, or needs another --encoding.",
            line,
        )
