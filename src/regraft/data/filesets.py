"""Several files as one table: a folder per class, a file per class, aligned files, or a corpus."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import PurePath

from regraft.core.errors import InputError
from regraft.core.wording import listed
from regraft.data.benchmarks import find_benchmark
from regraft.data.folders import Folder
from regraft.data.formats import CORPUS_SUFFIXES, read_text
from regraft.data.json_files import read_value
from regraft.data.records import Record, table_of_records
from regraft.data.streams import unpacked_name
from regraft.data.table import Cell, Hints, Notes, Row, Table, Unlabelled, column_names
from regraft.data.text import Text

_LABEL_PARTS = {"label", "labels", "tags", "y", "out"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xls", ".parquet", ".conll"}
_TABLE_SUFFIXES |= {".conllu", ".py", ".md"}
_MOST_CLASS_FILES = 200
_MOST_ALIGNED = 4


def name_parts(name: str) -> list[str]:
    return [part for part in re.split(r"[._ -]+", unpacked_name(name)) if part]


def is_label_file(name: str) -> bool:
    return is_plain(name) and not _LABEL_PARTS.isdisjoint(name_parts(name.lower()))


def is_plain(name: str) -> bool:
    return _suffix(name) not in _TABLE_SUFFIXES


def _suffix(name: str) -> str:
    return PurePath(unpacked_name(name)).suffix.lower()


def are_aligned(names: Sequence[str]) -> bool:
    plain = all(map(is_plain, names))
    return plain and 1 < len(names) <= _MOST_ALIGNED and any(map(is_label_file, names))


def companions(label_file: str, names: Sequence[str]) -> list[str]:
    """`labels.dev` goes with `s1.dev` and `s2.dev`: the names that differ only in that word."""
    own = name_parts(label_file)

    def matches(name: str) -> bool:
        parts = name_parts(name)
        return len(parts) == len(own) and all(
            mine == theirs or mine.lower() in _LABEL_PARTS
            for mine, theirs in zip(own, parts, strict=True)
        )

    return [name for name in names if is_plain(name) and matches(name)]


def read_fileset(folder: Folder, hints: Hints) -> Table:
    suffixes = {_suffix(parts[-1]) for parts in folder.files}
    if len(suffixes) == 1 and suffixes <= CORPUS_SUFFIXES.keys():
        return _joined(folder, hints)
    notes = Notes(folder.name)
    if _holds_records(folder):
        notes.unit = "file"
        return table_of_records(_records(folder, hints), "a JSON file for each text", hints, notes)
    loose = folder.loose_files()
    if folder.subfolders() or (hints.plain and not are_aligned(loose)):
        notes.unit = "file"
        rows, columns = _documents(folder, hints, notes), ["text", "label", "file"]
        format = "a folder per class" if folder.subfolders() else "a text per file"
    elif are_aligned(loose):
        rows, columns = _aligned(folder, hints, notes), _aligned_names(loose, notes)
        format = "line-aligned files"
    elif 1 < len(loose) <= _MOST_CLASS_FILES and all(map(is_plain, loose)):
        rows, columns = _lines_by_class(folder, hints, notes), ["text", "label", "file"]
        format = "a file per class"
        notes.unit = "row"
    else:
        raise notes.error(
            f"holds {listed(loose) or 'no files'}. Name one file, or lay the folder out "
            "with a file called train, or with a folder per class."
        )
    return Table(format=format, columns=columns, rows=rows, notes=notes)


def _holds_records(folder: Folder) -> bool:
    """Whether each file is one record of a benchmark, as RACE's are, whatever their suffix."""
    opener = next(iter(folder.files.values()), None)
    if opener is None or not opener().head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
        return False
    try:
        return find_benchmark([read_value(Text(opener(), None))]) is not None
    except InputError:
        return False


def _records(folder: Folder, hints: Hints) -> Iterator[Record]:
    for number, opener in enumerate(folder.files.values(), 1):
        yield number, read_value(Text(opener(), hints.encoding))


def _joined(folder: Folder, hints: Hints) -> Table:
    """A corpus that comes as a file for each text, as the Penn Treebank does."""
    tables = (read_text(opener(), hints) for opener in folder.files.values())
    first = next(tables)
    notes = Notes(folder.name, first.unit)

    def cells() -> Iterator[Sequence[Cell]]:
        for table in chain([first], tables):
            yield from (cells for _, cells in table.rows)
            for message in table.notes.messages():
                notes.say(message)

    return replace(first, rows=enumerate(cells(), 1), notes=notes)


def _distinctive(names: Sequence[str]) -> list[str]:
    """Each name without the parts at either end that all of them share."""
    names = [unpacked_name(name) for name in names]
    parts = [re.split(r"(?<=[._ -])|(?=[._ -])", name) for name in names]
    for end in (0, -1):
        while all(len(p) > 1 and p[end] == parts[0][end] for p in parts):
            for name in parts:
                del name[end]
    return ["".join(name) for name in parts]


def _aligned_names(files: Sequence[str], notes: Notes) -> list[str]:
    names = [name.removesuffix(".txt") for name in _distinctive(files)]
    return column_names(names, notes)


def _open(folder: Folder, name: str, hints: Hints, notes: Notes) -> Text:
    text = Text(folder.files[name,](), hints.encoding)
    for message in text.notes.messages():
        notes.say(message.replace(text.notes.source, name, 1))
    return text


def _aligned(folder: Folder, hints: Hints, notes: Notes) -> Iterator[Row]:
    names = folder.loose_files()
    files = [_open(folder, name, hints, notes).lines() for name in names]
    for number, lines in enumerate(zip_longest(*files), 1):
        if None in lines and any(line and line.strip() for line in lines):
            raise notes.error(
                f"{names[lines.index(None)]} ends here and the others go on. "
                "Line-aligned files need the same number of lines.",
                number,
            )
        if None not in lines:
            yield number, [line.rstrip("\r\n") for line in lines]


def _lines_by_class(folder: Folder, hints: Hints, notes: Notes) -> Iterator[Row]:
    names = folder.loose_files()
    number = 0
    for name, label in zip(names, _distinctive(names), strict=True):
        for line in _open(folder, name, hints, notes).lines():
            number += 1
            if line.strip():
                yield number, [line.rstrip("\r\n"), label, name]


def _documents(folder: Folder, hints: Hints, notes: Notes) -> Iterator[Row]:
    guessed, unread = [], []
    for number, (parts, opener) in enumerate(folder.files.items(), 1):
        name = "/".join(parts)
        label = parts[0] if parts[1:] else Unlabelled("the file is in no class's folder")
        if not is_plain(name) and not name.endswith((".md", ".py")):
            raise notes.error(
                f"holds tables such as {name}, so it is not a folder of texts. Name one file."
            )
        try:
            text = Text(opener(), hints.encoding)
            content = text.read()
        except InputError:
            unread.append(name)
            content = ""
        else:
            guessed += [f"{name} ({text.encoding})"] if text.notes.messages() else []
        yield number, [content, label, name]
    if guessed:
        notes.say(f"not UTF-8, so the encoding was guessed: {listed(guessed)}.")
    if unread:
        notes.say(f"not readable as text: {listed(unread)}.")
