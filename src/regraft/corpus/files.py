"""Finding the files of a corpus, and what their names say: split, language and control code."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from regraft.core.errors import InputError
from regraft.corpus.languages import language_named
from regraft.corpus.passages import Findings
from regraft.corpus.reading import TextReading
from regraft.data.filesets import name_parts
from regraft.data.folders import Folder, folder_in_archive
from regraft.data.naming import exists, name_and_source
from regraft.data.sources import Data, Source, find_source, several_sources, splits_of
from regraft.data.splits import Role, is_bare
from regraft.data.streams import Stream, unpacked_name
from regraft.data.text import Text

_NOT_TEXT = re.compile(
    r"(CONTENTS|COPYING|NOTICE|CITATION|MANIFEST)(\.\w+)?|(?i:readme|licen[cs]e)|dataset_info.*json"
)
_CATEGORY_LISTS = ("cats.txt", "categories.txt")
_ARCHIVES = (".tar", ".tgz", ".zip")
_PATH_LIKE = re.compile(r"[^\n]{0,250}(\.[A-Za-z]\w{0,8}|[/\\][^\s/\\]*)|-")


@dataclass(frozen=True, kw_only=True)
class File:
    """One file, or one table in memory."""

    name: str
    path: tuple[str, ...]
    """Within the folder or archive that was given."""
    content: Callable[[], Any]
    found: bool = False
    """It lay in a folder, and was not named by the user."""
    source: int = 0
    """Which of the user's paths it came from."""
    role: Role | None = None
    language: str | None = None
    code: str | None = None
    group: str | None = None
    """Shared by files that may translate each other."""

    def on_disk(self) -> Path | None:
        """The file itself, or the archive that holds it."""
        path = Path(self.name)
        return next((place for place in (path, *path.parents) if place.is_file()), None)


def sources_in(data: Data | Sequence[Data] | None) -> list[Data]:
    """A list of strings holds paths or texts."""
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, list | tuple) and data:
        if all(isinstance(item, str | None | float) for item in data):
            paths = sum(isinstance(item, str) and _is_path(item, len(data)) for item in data)
            return list(data) if 2 * paths > len(data) else [data]
        if all(isinstance(item, list | tuple) and item and type(item[0]) is str for item in data):
            return [data]
    return several_sources(data)


def _is_path(text: str, among: int) -> bool:
    terse = among <= 3 and len(text.split()) <= 3 and text.isascii() and text[-1:].isalnum()
    return terse or bool(_PATH_LIKE.fullmatch(text)) or exists(text)


def find_files(sources: Sequence[Data], reading: TextReading, findings: Findings) -> list[File]:
    files: list[File] = []
    names: list[str] = []
    for number, (name, source) in enumerate(map(name_and_source, sources)):
        own = _files_of(find_source(source, large=True), reading, findings)
        own = [replace(file, source=number) for file in own]
        if name and reading.codes:
            own = [replace(file, code=name) for file in own]
        elif name:
            group = f"{names.count(name)} named"
            own = [
                replace(file, language=name, group=f"{group} {file.path if file.found else ''}")
                for file in own
            ]
            names.append(name)
        files += own
    return _with_languages(files, reading)


def _files_of(source: Source, reading: TextReading, findings: Findings) -> list[File]:
    content = source.content
    if isinstance(content, Stream):
        return [File(name=content.name, path=(Path(content.name).name,), content=lambda: content)]
    if isinstance(content, Folder):
        files = _in_folder(content, (), reading, findings)
        if not files:
            raise InputError("holds no files of text.", file=source.name)
        return files
    splits = splits_of(source)
    parts: Mapping[Role, Sequence[Source]]
    parts = {"train": [splits.train], "dev": splits.dev, "test": splits.tests}
    return [
        _in_memory(part, role if splits.dev or splits.tests else None)
        for role, own in parts.items()
        for part in own
    ]


def _in_memory(source: Source, role: Role | None) -> File:
    name = source.name or f"the {type(source.content).__name__}"
    return File(name=name, path=("data",), content=lambda: source.content, role=role)


def _in_folder(
    folder: Folder, above: tuple[str, ...], reading: TextReading, findings: Findings
) -> list[File]:
    codes: dict[str, str] = {}
    files: list[File] = []
    for path, opener in folder.files.items():
        own = unpacked_name(path[-1])
        if own in _CATEGORY_LISTS and (listed := _categories(opener(), path[:-1], folder)):
            codes |= listed
        elif own.lower().endswith(_ARCHIVES) and (archive := folder_in_archive(opener())):
            files += _in_folder(archive, (*above, *path[:-1]), reading, findings)
        elif not _NOT_TEXT.fullmatch(own):
            name = str(Path(folder.name, *path))
            files.append(File(name=name, path=(*above, *path), content=opener, found=True))
    if not (codes and reading.codes):
        return files
    for file in files:
        if file.name not in codes:
            findings.warn(file.name, "left out, as the list of categories gives no control code.")
    return [replace(file, code=codes[file.name]) for file in files if file.name in codes]


def _categories(stream: Stream, beside: tuple[str, ...], folder: Folder) -> dict[str, str]:
    """From lines of a path and its category. Empty if the file is no such list."""
    codes = {}
    for line in Text(stream).lines():
        name, _, code = line.strip().partition("\t" if "\t" in line else " ")
        if code and (path := (*beside, *name.split("/"))) in folder.files:
            codes[str(Path(folder.name, *path))] = code.strip()
    return codes


def _with_languages(files: list[File], reading: TextReading) -> list[File]:
    """`it.txt` and `no/` name languages only where all of several files are named so."""

    def by_stem(file: File) -> tuple[str | None, str]:
        names = [*file.path[:-1], file.path[-1].partition(".")[0]]
        for place, name in enumerate(names):
            if language := language_named(name, reading.languages):
                return language, str([*file.path[:place], *file.path[place + 1 :]])
        return None, ""

    def by_suffix(file: File) -> tuple[str | None, str]:
        parts = unpacked_name(file.path[-1]).split(".")
        for place in range(len(parts) - 1, max(0, len(parts) - 3), -1):
            if language := language_named(parts[place], reading.languages):
                return language, str([PurePath(file.name).parent, parts[:place]])
        return None, ""

    stems = {by_stem(file)[0] for file in files}
    bare = None not in stems and len(stems) > 1
    named = []
    for file in files:
        language, group = by_suffix(file)
        if language is None and bare:
            language, group = by_stem(file)
        unsettled = language and not file.language
        named.append(replace(file, language=language, group=group) if unsettled else file)
    return named


def with_codes(files: list[File]) -> list[File]:
    """For files that have none yet: their subfolders' names if those differ, or else their own."""

    def subfolder(file: File) -> str | None:
        return next((n for n in file.path[:-1] if not is_bare(n) and n != file.language), None)

    def stem(file: File) -> str:
        name = PurePath(unpacked_name(file.path[-1])).stem
        for part in name_parts(name):
            if is_bare(part) or part == file.language:
                name = re.sub(rf"(^|[._ -]){re.escape(part)}(?=$|[._ -])", "", name)
        return name.strip("._ -") or Path(file.name).resolve().parent.name

    by_folder = len({subfolder(file) for file in files if not file.code} - {None}) > 1
    return [
        replace(file, code=file.code or (by_folder and subfolder(file)) or stem(file))
        for file in files
    ]
