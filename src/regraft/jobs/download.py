"""`regraft download`: copy encoders to plain folders, for a machine with no network."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import atomic_folder, is_taken
from regraft.core.types import StrPath
from regraft.encoders.sources import (
    ORIGIN,
    Source,
    locate,
    read_json,
    with_variants,
    without_variants,
)
from regraft.jobs.arguments import several
from regraft.probing.shortlist import FOR_TEXTS, FOR_WORDS


def download(
    encoder: str | Sequence[str] | None = None,
    *,
    out: StrPath,
    allow_pickle: bool = False,
    quiet: bool = False,
) -> dict[str, Path]:
    """Copy each encoder, by default the English short lists, to a folder of its own in `out`.

    One that fails does not stop the others: the error comes at the end.
    """
    folders, failures = {}, []
    with progress.showing(not quiet):
        for name in several(encoder) or several(FOR_TEXTS + FOR_WORDS):
            try:
                with progress.step(f"{name}: downloading"):
                    source = locate(name, allow_pickle=allow_pickle)
                    folders[name] = _copy(source, Path(out).expanduser())
            except InputError as error:
                failures.append(f"{name}: {error}")
    if failures:
        done = f"\nThe other {len(folders)} are in {out}." if folders else ""
        raise InputError("\n".join(failures) + done)
    return folders


def _copy(source: Source, out: Path) -> Path:
    variants, name = without_variants(source.name)
    if (path := Path(name).expanduser()).exists():
        name = path.resolve().name
    title = with_variants(variants, name.rpartition("/")[2])
    folder = out / re.sub(r"[^\w.-]+", "-", title)
    if is_taken(folder):
        origin = read_json(folder / ORIGIN)
        if source.revision and (origin.get("name"), origin.get("revision")) == (
            with_variants(variants, name),
            source.revision,
        ):
            return folder
        raise InputError("holds something else, and is not overwritten.", file=folder)
    files = source.files()
    if missing := [file for file in files if not file.is_file()]:
        raise InputError("is missing.", file=missing[0])
    with atomic_folder(folder) as draft:
        for file in files:
            copy = draft / file.relative_to(source.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        source.write_origin(draft, verbatim=True)
    return folder
