"""Word vectors in the formats of GloVe, word2vec and fastText, read a line at a time."""

import codecs
import math
import re
import zipfile
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.data.streams import Stream
from regraft.text.normal import normal_form
from regraft.text.vocabulary import UNKNOWN, UNKNOWN_ID

LONGEST_LINE = 1 << 20
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,5})[ \t\r]*\n")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_EXPECTED = "Word vectors have a word on each line, then its numbers, parted by spaces."

_Entry = tuple[int, bytes, bytes]
"""The line (in a binary file, the entry's number), the word and its float32 vector."""


class WordVectors(NamedTuple):
    ids: dict[str, int]
    table: Array
    """The row of the unknown word is zero."""
    warnings: list[str]


class _Layout(NamedTuple):
    width: int
    stated_count: int | None
    binary: bool
    start: int
    """Where the vectors begin, in bytes."""


def holds_vectors(path: Path) -> bool:
    """For a file that nobody named. A few numbers after a word may well be some other table."""
    try:
        return path.is_file() and _layout(_open(path)).width >= 10
    except InputError:
        return False


def read_vectors(path: Path) -> WordVectors:
    """Of a word that is listed twice, the first vector is kept."""
    stream = _open(path)
    layout = _layout(stream)
    ids, values = {UNKNOWN: UNKNOWN_ID}, bytearray(4 * layout.width)
    left_out: dict[str, list[int]] = {}
    with stream.open() as file:
        first_line = file.read(layout.start).count(b"\n") + 1
        entries = (
            _binary_entries(file, layout.width, path)
            if layout.binary
            else _text_entries(file, layout.width, path, first_line)
        )
        for place, spelling, vector in entries:
            word = _decoded(spelling)
            if word and word not in ids:
                ids[word] = len(ids)
                values += vector
            else:
                cause = "repeat an earlier one" if word else "are blank or not UTF-8"
                left_out.setdefault(cause, []).append(place)
    if len(ids) == 1:
        raise InputError(f"holds no vectors. {_EXPECTED}", file=path)
    unit = "entry" if layout.binary else "line"
    warnings = [
        f"words that {cause} are left out: {len(places):,}, the first at {unit} {places[0]:,}."
        for cause, places in left_out.items()
    ]
    total = len(ids) - 1 + sum(map(len, left_out.values()))
    if layout.stated_count not in (None, total):
        warnings.append(
            f"its header states {layout.stated_count:,} vectors, and it holds {total:,}. "
            "All are read."
        )
    return WordVectors(ids, np.frombuffer(values, np.float32).reshape(len(ids), -1), warnings)


def _open(path: Path) -> Stream:
    @contextmanager
    def opener() -> Iterator[IO[bytes]]:
        with path.open("rb") as file:
            zipped = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            if not zipped:
                yield file
                return
            try:
                with zipfile.ZipFile(file) as archive, _only_member(archive, path) as member:
                    yield member
            except (zipfile.BadZipFile, RuntimeError) as error:
                raise InputError(
                    f"cannot be unpacked ({error}). Copy it again, or unpack it.", file=path
                ) from error

    return Stream(str(path), opener)


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    aside = re.compile(r"/$|(^|/)(\.|__MACOSX|readme|licen[sc]e)", re.IGNORECASE)
    names = [name for name in archive.namelist() if not aside.search(name)]
    if len(names) != 1:
        raise InputError(
            f"holds {len(names)} files ({', '.join(names[:6])}). Unpack the one that you want.",
            file=path,
        )
    return archive.open(names[0])


def _layout(stream: Stream) -> _Layout:
    head = stream.head
    if head.startswith(_FASTTEXT_MODEL):
        raise InputError("is a whole fastText model. Give its .vec file.", file=stream.name)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("is in UTF-16. Save it as UTF-8.", file=stream.name)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if (header := _HEADER.match(head, start)) and (width := int(header[2])):
        body = head[header.end() : header.end() + 4096 + 32 * width]
        written_out = _trailing_numbers(body.lstrip().partition(b"\n")[0]) >= width
        packed = _CONTROL.search(body) or not _decoded(body.partition(b" ")[2][: 4 * width])
        return _Layout(width, int(header[1]), bool(packed) and not written_out, header.end())
    if b"\r" in head and b"\n" not in head and not _CONTROL.search(head):
        raise InputError("ends its lines with CR alone. Save it with LF.", file=stream.name)
    # By a vote, as a word can itself end in a number.
    lines = [line for line in head[start:].split(b"\n", 20)[:20] if line.strip()]
    widths = Counter(map(_trailing_numbers, lines)).most_common(1)
    if not widths or not widths[0][0]:
        raise InputError(f"is not a file of word vectors. {_EXPECTED}", file=stream.name)
    return _Layout(widths[0][0], None, False, start)


def _text_entries(file: IO[bytes], width: int, path: Path, first_line: int) -> Iterator[_Entry]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), first_line):
        fields = line.rsplit(None, width)
        if not fields:
            continue
        if len(fields) == width and line[:1].isspace():  # The word was itself a space.
            fields.insert(0, b"")
        try:
            vector = array("f", map(float, fields[1:]))
        except ValueError:
            vector = array("f")
        word = fields[0].strip()
        if len(vector) != width or _ends_in_a_value(word) or len(line) == LONGEST_LINE:
            raise InputError(f"{_fault(line, width)} Mend or delete it.", file=path, line=number)
        if not math.isfinite(sum(vector)):
            raise InputError(
                "has a NaN or infinite value. Mend or delete it.", file=path, line=number
            )
        yield number, word, vector.tobytes()


def _ends_in_a_value(word: bytes) -> bool:
    """A word may hold spaces, as `. . .` and `Route 66` do, but `cat 0.25` is a number too many."""
    parts = word.split()
    return len(parts) > 1 and _is_number(parts[-1]) and re.search(rb"\.\d|\de", word) is not None


def _fault(line: bytes, width: int) -> str:
    if len(line) == LONGEST_LINE:
        return f"is longer than {LONGEST_LINE:,} bytes."
    fields = line.split()
    if len(fields) > width and (odd := [each for each in fields[-width:] if not _is_number(each)]):
        return f"has {odd[0][:40].decode(errors='replace')!r} where a number should be."
    return f"has {_trailing_numbers(line)} numbers after its word, where {width} are expected."


def _binary_entries(file: IO[bytes], width: int, path: Path) -> Iterator[_Entry]:
    size, buffer, start = 4 * width, b"", 0
    for number in count(1):
        space = buffer.find(b" ", start)
        if space < 0 or len(buffer) <= space + size:
            buffer, start = buffer[start:] + file.read(LONGEST_LINE), 0
            space = buffer.find(b" ")
            if not buffer.strip():
                return
        vector = buffer[space + 1 : space + 1 + size]
        if space < 0 or len(vector) < size:
            raise InputError(f"is cut off in entry {number:,}. Copy it again.", file=path)
        values = np.frombuffer(vector, "<f4")
        if not np.isfinite(values).all():
            raise InputError(
                f"entry {number:,} has a NaN or infinite value. The file is damaged, or its "
                "header states the wrong width.",
                file=path,
            )
        yield number, buffer[start:space].strip(), values.astype(np.float32).tobytes()
        start = space + 1 + size


def _trailing_numbers(line: bytes) -> int:
    return sum(1 for _ in takewhile(_is_number, line.split()[:0:-1]))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _decoded(spelling: bytes) -> str | None:
    """word2vec cuts long words short, even within a character."""
    try:
        return normal_form(spelling.decode())
    except UnicodeDecodeError:
        return None
