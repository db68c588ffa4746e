"""Which files of running text are for training, dev and test, by their names."""

import re
from collections import defaultdict
from dataclasses import replace

from regraft.corpus.files import File
from regraft.corpus.passages import Findings
from regraft.data.splits import Role, is_bare, role_of

WAY_OUT = "--no-splits trains on every file."
_PLAINLY_HELD = re.compile(r"^(dev|val|valid|test)[._-]|[._](dev|val|valid|test)(\.|$)", re.I)


def with_roles(files: list[File], findings: Findings) -> list[File]:
    """Each folder is judged alone, and the files that the user named are judged together."""
    groups: dict[int | None, list[int]] = defaultdict(list)
    for at, file in enumerate(files):
        groups[file.source if file.found else None].append(at)
    roles: dict[int, Role | None] = {}
    for places in groups.values():
        own = _roles([files[at] for at in places], alone=len(groups) == 1)
        roles.update(zip(places, own, strict=True))
    for at in sorted(at for at, role in roles.items() if role is None):
        findings.warn(files[at].name, f"not used, as other files are named for training. {WAY_OUT}")
    return [replace(file, role=roles[at]) for at, file in enumerate(files) if roles[at]]


def _roles(files: list[File], *, alone: bool) -> list[Role | None]:
    """A name counts where it is nothing but the split's, or where most files have such a name.

    So `dog-training.txt` among many articles is one more article. With no file for training, the
    name must also be plain: `wiki.test.raw`, and not `blood-test-2.txt`.
    """
    roles = [file.role or next(filter(None, map(role_of, file.path)), None) for file in files]
    usual = 2 * sum(map(bool, roles)) >= len(files)

    def counts(file: File) -> bool:
        plain = "train" in roles or any(map(_PLAINLY_HELD.search, file.path))
        return bool(file.role) or any(map(is_bare, file.path)) or (usual and plain)

    roles = [role if counts(file) else None for file, role in zip(files, roles, strict=True)]
    named = not any(file.found or file.role for file in files)
    if named and alone and all(role in ("dev", "test") for role in roles):
        return ["train"] * len(files)
    unused = files[0].found and "train" in roles
    return [role or (None if unused else "train") for role in roles]
