"""The way in for running text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from regraft.core.errors import InputError
from regraft.core.progress import warn
from regraft.core.wording import listed
from regraft.corpus.files import File, find_files, sources_in, with_codes
from regraft.corpus.parts import Part, parts_of
from regraft.corpus.passages import Findings, Passage
from regraft.corpus.reading import TextReading
from regraft.corpus.roles import WAY_OUT, with_roles
from regraft.corpus.running import Document, RunningText, documents_of, passages_of
from regraft.data.naming import name_and_source
from regraft.data.sources import Data, stem_of
from regraft.data.splits import Role, is_bare

TextData = Data | Sequence[Data]
"""Paths, each perhaps as `NAME=PATH`, or texts or a table in memory."""

_INFERRED = TextReading()


def open_text(
    data: TextData,
    *,
    dev: TextData | None = None,
    test: TextData | None = None,
    reading: TextReading = _INFERRED,
) -> RunningText:
    """`dev` and `test` take the place of any such splits that `data` has."""
    findings = Findings()
    sources = _sources(data)
    name = _name(sources[0])
    files = find_files(sources, reading, findings)
    files = with_roles(files, findings) if reading.splits else _all_as(files, "train")
    if not any(file.role == "train" for file in files):
        raise InputError(
            f"has no text for training, only {listed(file.path[-1] for file in files)}. To train "
            "on one of those, name the file itself. Or give other text, and these with --dev "
            f"and --test. {WAY_OUT}",
            file=str(name_and_source(sources[0])[1]),
        )
    given: dict[Role, TextData | None] = {"dev": dev, "test": test}
    for role, own in given.items():
        if own_sources := sources_in(own):
            held = _held_out(find_files(own_sources, reading, findings), role)
            places = {Path(file.name).resolve() for file in held if file.on_disk()}
            others = (file for file in files if file.role != role)
            files = [file for file in others if Path(file.name).resolve() not in places] + held
    if not any(file.role == "train" for file in files):
        raise InputError(
            "is given as dev or test text too, which leaves none to train on.", file=name
        )
    if reading.codes:
        files = with_codes(files)
    elif reading.code is not None:
        findings.warn(name, "--code is not used, as no objective reads control codes.")
    parts = parts_of(files, reading, findings)
    return RunningText(name, parts, reading, findings)


def read_documents(data: TextData, reading: TextReading = _INFERRED) -> Iterator[Document]:
    """Every document, in order, whatever split it is named for. Warnings come at the end."""
    findings = Findings()
    files = find_files(_sources(data), reading, findings)
    parts = parts_of(with_codes(files) if reading.codes else files, reading, findings)

    def documents() -> Iterator[Document]:
        yield from documents_of(passages_of(parts, reading, findings))
        for message in findings.warnings():
            warn(message)

    return documents()


def read_split(
    data: TextData, reading: TextReading, findings: Findings, roles: Sequence[Role]
) -> Iterator[Document]:
    """Of a folder or a table with splits, the first of `roles` that it has. Of other text, all."""
    files = find_files(_sources(data), reading, findings)
    with_splits = with_roles(files, Findings()) if all(file.found for file in files) else []
    for role in roles:
        if own := [file for file in with_splits if file.role == role]:
            if len(own) < len(files):
                findings.warn(str(Path(own[0].name).parent), f"only its {role} files are read.")
            files = own
            break
    parts = parts_of(with_codes(files) if reading.codes else files, reading, findings)
    return documents_of(
        chain.from_iterable(_rows_of(part, reading, findings, roles) for part in parts)
    )


def _rows_of(
    part: Part, reading: TextReading, findings: Findings, roles: Sequence[Role]
) -> Iterator[Passage]:
    found: set[Role] = set()
    if part.is_table:
        found = {passage.origin.role for passage in part.passages(Findings())}
    role = next((each for each in roles if each in found), None) if len(found) > 1 else None
    if role:
        findings.warn(part.files[0].name, f"only its {role} rows are read.")
    passages = passages_of([part], reading, findings)
    return (passage for passage in passages if role in (None, passage.origin.role))


def _sources(data: TextData) -> list[Data]:
    if not (sources := sources_in(data)):
        raise InputError("no text was given.")
    return sources


def _held_out(files: list[File], role: Role) -> list[File]:
    """Of a folder with splits, only that split."""
    own = [file for file in with_roles(files, Findings()) if file.role == role]
    return own or _all_as(files, role)


def _all_as(files: list[File], role: Role) -> list[File]:
    return [replace(file, role=role) for file in files]


def _name(source: Data) -> str:
    """`wiki` for `wiki.train.raw`, and the folder's name for `train.en`."""
    _, source = name_and_source(source)
    name = stem_of(source).partition(".")[0]
    if is_bare(name) and isinstance(source, str | PathLike):
        return Path(source).resolve().parent.name or name
    return name or "data"
