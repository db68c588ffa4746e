"""Which of a folder's files, or of a data set's parts, are for training, dev and test."""

import re
from collections.abc import Iterable
from typing import Literal

from regraft.data.filesets import are_aligned, companions, is_label_file, name_parts
from regraft.data.folders import Folder

Role = Literal["train", "dev", "test"]
ROLES: tuple[Role, ...] = ("train", "dev", "test")
_WORDS: dict[Role, str] = {
    "train": "train|training",
    "dev": "dev|devel|development|val|valid|validation|trial|testa",
    "test": "test|testing|testb",
}
_CODE = (".py", ".ipynb", ".sh", ".log", ".md")
_PATTERNS = {role: re.compile(rf"(?<![a-z])(?:{words})(?![a-z])") for role, words in _WORDS.items()}


def role_of(name: str) -> Role | None:
    """In `test_data.train.csv`, the last such word decides."""
    found = [
        (m.start(), role) for role, words in _PATTERNS.items() for m in words.finditer(name.lower())
    ]
    return max(found)[1] if found else None


def split_folders(folder: Folder) -> dict[str, Folder]:
    """The files and subfolders that are named for a split, or nothing if none is for training.

    Line-aligned files make one part.
    """
    parts = {}
    loose = [name for name in folder.loose_files() if role_of(name) and not name.endswith(_CODE)]
    for name in filter(is_label_file, list(loose)):
        if name in loose and are_aligned(together := companions(name, loose)):
            parts[name] = folder.only(together)
            loose = [other for other in loose if other not in together]
    parts |= {name: folder.only([name]) for name in loose}
    if all(map(role_of, folder.subfolders())):
        parts |= {name: folder.inside(name) for name in folder.subfolders()}
    return parts if with_role(parts, "train") else {}


def with_role(names: Iterable[str], role: Role) -> list[str]:
    """The names for a split, with those that are nothing but its word first."""
    named = [name for name in names if role_of(name) == role]
    return sorted(named, key=lambda name: not is_bare(name))


def is_bare(name: str) -> bool:
    """Whether a name is like `train.csv`, with nothing but the split and a suffix."""
    first = name.partition(".")[0]
    return len(name_parts(first)) == 1 and any(
        w.fullmatch(first.lower()) for w in _PATTERNS.values()
    )
