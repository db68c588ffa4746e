"""Files to parts that can be read again and again: plain text, a table, or aligned files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from regraft.core.errors import InputError
from regraft.core.wording import counted, listed
from regraft.corpus.files import File
from regraft.corpus.languages import in_order, name_sides
from regraft.corpus.passages import Findings, Origin, Passage
from regraft.corpus.plain import aligned_passages, count_lines, prose_passages
from regraft.corpus.prose import find_prose
from regraft.corpus.reading import TextReading
from regraft.corpus.tables import find_columns, table_format, table_hints, table_passages
from regraft.data.formats import refuse_other_kinds
from regraft.data.sources import Source, is_binary, open_table
from regraft.data.streams import HEAD_BYTES, Stream, unpacked_name
from regraft.data.table import Table
from regraft.data.text import Text
from regraft.tasks.tables.survey import Survey

_PLAIN, _TYPED = "plain", "typed"
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19\ue000-\uf8ff]")
_ENOUGH_ALIKE = 30  # After so many plain files of one suffix, a folder's others are taken as plain.


class Part(NamedTuple):
    origin: Origin
    """The rows of a table may each differ from it."""
    passages: Callable[[Findings], Iterator[Passage]]
    files: Sequence[File]
    is_table: bool = False


def parts_of(files: list[File], reading: TextReading, findings: Findings) -> list[Part]:
    """Looks at the start of each file, and counts the lines of those that may be aligned."""
    formats = _formats(_in_languages(files, reading), reading, findings)
    parts = [
        Part(_origin(file), partial(_rows, file, format, reading), [file], is_table=True)
        for file, format in formats
        if format != _PLAIN
    ]
    plain = [file for file, format in formats if format == _PLAIN]
    if reading.text and not parts:
        raise InputError("is plain text, with no columns. Leave out --text.", file=plain[0].name)
    single: list[File] = []
    for group in _groups(_as_sides(plain, reading), reading):
        if len(group) > 1 and _are_aligned(group, reading, findings):
            targets = tuple(str(file.language) for file in group[1:])
            origin = _origin(group[0])._replace(targets=targets)
            parts.append(Part(origin, partial(_aligned, group, origin, reading), group))
        else:
            single += group
    kinds = Counter(_origin(file)._replace(code=None) for file in single)
    for file in single:
        alone = kinds[_origin(file)._replace(code=None)] == 1
        alone = alone or (reading.codes and not file.found)
        parts.append(Part(_origin(file), partial(_prose, file, reading, alone), [file]))
    return parts


def _origin(file: File) -> Origin:
    return Origin(file.role or "train", file.language, file.code)


def _in_languages(files: list[File], reading: TextReading) -> list[File]:
    wanted = reading.languages
    kept = [file for file in files if not wanted or file.language in (None, *wanted)]
    if not kept:
        found = listed(in_order((str(file.language) for file in files), ()))
        raise InputError(f"--language asks for {listed(wanted)}, and the text is in {found}.")
    return kept


def _formats(files: list[File], reading: TextReading, findings: Findings) -> list[tuple[File, str]]:
    """What is no text is refused, but if it only lies in a folder of texts it is passed over."""
    formats, errors = [], []
    plain: Counter[str] = Counter()
    for file in files:
        suffix = PurePath(unpacked_name(file.path[-1])).suffix
        try:
            format = _format(file, reading, file.found and plain[suffix] >= _ENOUGH_ALIKE)
            plain[suffix] += format == _PLAIN
            formats.append((file, format))
        except InputError as error:
            if not file.found:
                raise
            errors.append(error)
            findings.warn(file.name, f"left out: {str(error).removeprefix(f'{file.name}: ')}")
    if not formats:
        raise errors[0]
    return formats


def _format(file: File, reading: TextReading, no_table: bool) -> str:
    content = file.content()
    format = _TYPED
    if isinstance(content, Stream) and not is_binary(content):
        text = Text(content, reading.encoding, glance=True)
        start = "".join(text.opening)
        if len(content.head) < HEAD_BYTES and not start.strip():
            raise text.notes.error("is empty.")
        if len(_NOT_TEXT.findall(start[:2000])) > max(2, len(start[:2000]) // 20):
            raise text.notes.error("is not text. If it should be, name its --encoding.")
        refuse_other_kinds(text)
        format = _PLAIN if no_table else table_format(text, reading) or _PLAIN
    if format != _PLAIN:
        find_columns(Survey(_table(file, format, reading), streaming=True), reading)
    return format


def _as_sides(files: list[File], reading: TextReading) -> list[File]:
    """Where translations are needed, two files with no language are a source and its target."""
    by_role = Counter(file.role for file in files)
    if not reading.parallel or set(by_role.values()) != {2} or any(f.language for f in files):
        return files
    sides = {role: iter(name_sides(reading.languages)) for role in by_role}
    return [replace(file, language=next(sides[file.role]), group="pair") for file in files]


def _groups(files: list[File], reading: TextReading) -> Iterator[list[File]]:
    groups: dict[object, list[File]] = defaultdict(list)
    for number, file in enumerate(files):
        groups[(file.group, file.role) if file.group else number].append(file)
    for group in groups.values():
        by_language = {str(file.language): file for file in group}
        if len(group) > 1 and len(by_language) == len(group):
            yield [by_language[name] for name in in_order(by_language, reading.languages)]
        else:
            yield from ([file] for file in group)


def _are_aligned(group: list[File], reading: TextReading, findings: Findings) -> bool:
    counts = [count_lines(Text(file.content(), reading.encoding)) for file in group]
    if any(len(set(each)) == 1 for each in zip(*counts, strict=True)):
        return True
    other = next(place for place, count in enumerate(counts) if count[1] != counts[0][1])
    problem = (
        f"has {counted(counts[0][1], 'line')} and {group[other].name} has {counts[other][1]:,}"
    )
    if reading.parallel:
        raise InputError(
            f"{problem}. Parallel text needs each line's translation on the same line of the "
            "other file. Align them, or pick two that are aligned with --language.",
            file=group[0].name,
        )
    findings.warn(group[0].name, f"{problem}, so they are not read as translations.")
    return False


def _table(file: File, format: str, reading: TextReading) -> Table:
    hints = replace(table_hints(reading), format=None if format == _TYPED else format)
    return open_table(Source(file.name, file.content()), hints)


def _rows(file: File, format: str, reading: TextReading, findings: Findings) -> Iterator[Passage]:
    return table_passages(_table(file, format, reading), _origin(file), reading, findings)


def _text(stream: Stream, reading: TextReading, findings: Findings) -> Text:
    text = Text(stream, reading.encoding)
    findings.take(text.notes)
    return text


def _prose(file: File, reading: TextReading, alone: bool, findings: Findings) -> Iterator[Passage]:
    stream = file.content()
    text = _text(stream, reading, findings)
    long = len(stream.head) == HEAD_BYTES
    prose = find_prose(text.opening, reading.documents, alone=alone, long=long)
    findings.ways[str(prose)] += 1
    return prose_passages(text, prose, _origin(file))


def _aligned(
    group: list[File], origin: Origin, reading: TextReading, findings: Findings
) -> Iterator[Passage]:
    findings.ways["parallel text, aligned by line"] += len(group)
    texts = [_text(file.content(), reading, findings) for file in group]
    return aligned_passages(texts, origin, findings)
