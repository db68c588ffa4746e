"""The files of a BEIR data set: corpus.jsonl, queries.jsonl, and judgements in qrels/."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

from regraft.core.errors import InputError
from regraft.data.folders import Folder
from regraft.data.sources import Data, Source, find_source
from regraft.data.splits import ROLES, Role, role_of, with_role

_QRELS = "qrels"


class Beir(NamedTuple):
    name: str
    corpus: Source
    queries: Source
    judgements: dict[Role, Source]


def is_beir(data: object) -> bool:
    return isinstance(data, str | PathLike) and find_beir(data) is not None


def find_beir(data: Data) -> Beir | None:
    """From its folder or zip file, or from one file in its qrels/, which then stands alone."""
    if not isinstance(data, str | PathLike) or not str(data):
        return None
    path = root = Path(data).expanduser()
    try:
        if one_file := path.parent.name == _QRELS and path.is_file():
            root = path.parent.parent
        elif not ((path / _QRELS).is_dir() or (path.suffix == ".zip" and path.is_file())):
            return None
    except OSError:  # The readers say what is wrong with it.
        return None
    folder = find_source(root, large=True).content
    if isinstance(folder, Folder) and not folder.loose_files() and len(folder.subfolders()) == 1:
        folder = folder.inside(*folder.subfolders()) if root.is_file() else folder
    if not isinstance(folder, Folder) or _QRELS not in folder.subfolders():
        return None
    qrels = folder.inside(_QRELS)
    names = {role: name for role in ROLES for name in with_role(qrels.loose_files(), role)[:1]}
    if one_file:
        names = {role_of(path.name) or "train": path.name}
    elif not names:
        raise InputError(
            "has no file named train, dev or test. Give the one to use.", file=qrels.name
        )
    return Beir(
        root.resolve().name.removesuffix(".zip"),
        _named(folder, "corpus"),
        _named(folder, "queries"),
        {role: _source(qrels, name) for role, name in names.items()},
    )


def _named(folder: Folder, stem: str) -> Source:
    found = [name for name in folder.loose_files() if name.partition(".")[0] == stem]
    if not found:
        raise InputError(f"has qrels/ but no {stem}.jsonl. Put that beside it.", file=folder.name)
    return _source(folder, found[0])


def _source(folder: Folder, name: str) -> Source:
    part = folder.only([name])
    return Source(part.name, part)
